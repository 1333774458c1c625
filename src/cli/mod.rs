//! The command line: one file per command.

mod capacity;
mod classify;
mod diff;
mod doctor;
mod flags;
mod model;
mod report;
mod run;
mod setup;
mod setup_nvidia;
mod tune;
mod watch;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::error::{Error, ErrorKind, Result};
use crate::model::locate;
use crate::os;
use crate::progress::Progress::Stderr;

/// Compares ONNX Runtime's execution providers from cold start to steady state, and says why one
/// does not load. With no command it runs a comparison.
#[derive(Parser)]
#[command(name = "epbench", version, args_conflicts_with_subcommands = true, max_term_width = 110, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Args,
}

const EXAMPLES: &str = "Examples:
  epbench                                  the default model on every provider here
  epbench best.onnx --ep cpu,cuda          your model on two providers
  epbench watch -- python app.py           where that program's time goes
  epbench doctor C:\\MyApp                  why that program's GPU provider does not load";

#[derive(Subcommand)]
enum Command {
    /// Compare providers on a model
    Run(run::Args),
    /// Make the reports again from stored results, or put several side by side
    Report(report::Args),
    /// Compare two stored results, and exit with 1 on a regression
    Diff(diff::Args),
    /// Search for the best settings, and print them as code
    Tune(tune::Args),
    /// Find how many requests a second keep a latency limit
    Capacity(capacity::Args),
    /// Run a Python program, say where its time goes, and keep what is needed to replay its models
    Watch(watch::Args),
    /// Print the top labels of images
    Classify(classify::Args),
    /// Say why a provider does not load in an application, or explain an error log
    Doctor(doctor::Args),
    /// Fetch runtimes and GPU libraries into the cache, list them or remove them
    Setup(setup::Args),
    /// Write a built-in model to a file
    Model(model::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// How a command that ran to its end turned out.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Outcome {
    Done,
    /// The answer is "no".
    No,
    /// Its output already says what went wrong.
    Partly(ErrorKind),
    /// It ran a program, which ended with this code.
    AsTheProgram(i32),
}

/// Runs the `epbench` command on this process's arguments. This is all that its `main` does.
pub fn run_cli() -> ExitCode {
    crate::serve_if_worker();
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let clicked = os::owns_its_window() && as_doctor(&mut arguments);
    let cli = Cli::parse_from(arguments);
    let code = match dispatch(cli.command.unwrap_or(Command::Run(cli.run))) {
        Ok(Outcome::Done) => 0,
        Ok(Outcome::No) => 1,
        Ok(Outcome::Partly(kind)) => kind.exit_code(),
        // Windows' codes are wider than a byte.
        Ok(Outcome::AsTheProgram(code)) => std::process::exit(code),
        Err(error) => {
            Stderr.say(format!("error: {error}"));
            error.kind().exit_code()
        }
    };
    if clicked {
        Stderr.say_apart("Press Enter to close this window.");
        let _ = std::io::stdin().read_line(&mut String::new());
    }
    ExitCode::from(code)
}

/// A double click gives no arguments, and a drop gives a path: both mean the doctor.
fn as_doctor(arguments: &mut Vec<OsString>) -> bool {
    let dropped = arguments.get(1).map(std::path::PathBuf::from);
    if dropped.as_ref().is_some_and(|path| !(path.is_absolute() && path.exists()))
        || arguments.iter().any(|argument| argument.to_string_lossy().starts_with('-'))
    {
        return false;
    }
    let words: &[&str] =
        match dropped.as_ref().and_then(|path| path.extension()).map(|ending| ending.to_ascii_lowercase()) {
            _ if dropped
                .as_ref()
                .is_some_and(|path| locate::is_named_like_a_model(path) || locate::has_test_data(path)) =>
            {
                &["run"]
            }
            Some(ending) if ending == "txt" || ending == "log" => &["doctor", "--log"],
            _ => &["doctor"],
        };
    arguments.truncate(2);
    arguments.splice(1..1, words.iter().map(OsString::from));
    true
}

fn dispatch(command: Command) -> Result<Outcome> {
    match command {
        Command::Run(args) => run::run(args),
        Command::Report(args) => report::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Tune(args) => tune::run(args),
        Command::Capacity(args) => capacity::run(args),
        Command::Watch(args) => watch::run(args),
        Command::Classify(args) => classify::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Setup(args) => setup::run(args),
        Command::Model(args) => model::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "epbench", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| Outcome::Done)
        }
    }
}

/// Writes results to stdout. A reader that has gone, as `head` does, is not an error.
fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::new(ErrorKind::Output, format!("cannot print the results: {cause}")))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn a_click_or_a_dropped_folder_means_the_doctor() {
        let rewritten = |given: &[&str]| {
            let mut arguments = std::iter::once(&"epbench").chain(given).map(OsString::from).collect();
            as_doctor(&mut arguments).then(|| arguments[1..].join(" ".as_ref()).into_string().unwrap())
        };
        let folder = env!("CARGO_MANIFEST_DIR");
        assert_eq!(rewritten(&[]).unwrap(), "doctor");
        assert_eq!(rewritten(&[folder]).unwrap(), format!("doctor {folder}"));
        assert_eq!(rewritten(&["run"]), None);
    }
}
