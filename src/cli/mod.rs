//! The command line: one file per command.

mod classify;
mod diff;
mod doctor;
mod finish;
mod measure;
mod model;
mod outcome;
mod program;
mod report;
mod script;
mod setup;
mod setup_nvidia;
mod watch;
mod with;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::outcome::{Outcome, print};
use crate::error::Result;
use crate::model::locate;
use crate::progress::Progress::Stderr;
use crate::{flags, os};

/// Compares ONNX Runtime's execution providers, and says why one is slow or does not load.
#[derive(Parser)]
#[command(name = "epbench", version, args_conflicts_with_subcommands = true, max_term_width = 100)]
#[command(override_usage = USAGE, after_long_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: flags::run::Args,
}

const USAGE: &str = "epbench [OPTIONS] [MODEL... | -- PROGRAM...]    such as: epbench best.onnx --ep cpu,cuda
       epbench <COMMAND>";
const EXAMPLES: &str = "Examples:
  epbench                                  the default model on every provider here
  epbench best.onnx --ep cpu,cuda          your model on two providers
  epbench watch -- python app.py           where that program's time goes
  epbench --ep cuda -- python app.py       that program as it is, and on the GPU
  epbench tune -- python app.py            the best settings for that program
  epbench with cuda -- App.exe             that program on the GPU, with no change to it
  epbench doctor C:\\MyApp                  why that program's GPU provider does not load";

#[derive(Subcommand)]
enum Command {
    /// Compare providers on a model or on a program (the default)
    Run(flags::run::Args),
    /// Make the reports again from stored results, or put several side by side
    Report(report::Args),
    /// Compare two stored results or captures, and exit with 1 on a regression
    Diff(diff::Args),
    /// Search for the best settings, and print them as code
    Tune(flags::tune::Args),
    /// Find how many requests a second keep a latency limit
    Capacity(flags::capacity::Args),
    /// Run a program in any language, say what it costs, and keep its models for a replay
    Watch(watch::Args),
    /// Run a program once with another provider or other settings
    With(with::Args),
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

/// Runs the `epbench` command on this process's arguments. This is all that its `main` does.
pub fn run_cli() -> ExitCode {
    crate::serve_if_worker();
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let clicked = os::owns_its_window() && as_doctor(&mut arguments);
    let matches = with_short_help(Cli::command(), &["ep"]).get_matches_from(arguments);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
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

/// `-h` lists only these of a command's flags, if it has many. `--help` lists them all.
fn with_short_help(command: clap::Command, shown: &[&str]) -> clap::Command {
    const USUAL: [&str; 11] =
        ["models", "model", "command", "images", "ep", "goal", "slo", "image", "budget", "details", "json"];
    if command.get_arguments().count() <= 12 {
        return command;
    }
    let shorten = |arg: clap::Arg| {
        let is_hidden = !shown.contains(&arg.get_id().as_str());
        arg.hide_short_help(is_hidden)
    };
    command.mut_args(shorten).mut_subcommands(|command| with_short_help(command, &USUAL))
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
        Command::Run(args) => measure::run(args),
        Command::Report(args) => report::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Tune(args) => measure::tune(args),
        Command::Capacity(args) => measure::capacity(args),
        Command::Watch(args) => watch::run(args),
        Command::With(args) => with::run(args),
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
