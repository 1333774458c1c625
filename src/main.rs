//! The `epbench` command.

fn main() -> std::process::ExitCode {
    epbench::run_cli()
}
