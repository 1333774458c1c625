//! The command line: one file per command.

mod classify;
mod consent;
mod diff;
mod doctor;
mod finish;
mod front_door;
mod made;
mod measure;
mod model;
mod outcome;
mod path_kind;
mod program;
mod report;
mod script;
mod setup;
mod setup_nvidia;
mod watch;
mod with;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::outcome::{Outcome, print};
use crate::error::Result;
use crate::progress::Progress::Stderr;
use crate::{flags, os};

/// Says why ONNX Runtime is slow or a provider does not load, and what makes it faster.
#[derive(Parser)]
#[command(name = "epbench", version, args_conflicts_with_subcommands = true, max_term_width = 100)]
#[command(override_usage = USAGE, after_long_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Subcommands>,
    #[command(flatten)]
    run: flags::run::Args,
}

const USAGE: &str = "epbench [OPTIONS] [PATH... | -- PROGRAM...]    PATH: a model, a program's folder, a log
       epbench <COMMAND>";
const EXAMPLES: &str = "Examples:
  epbench                                  the default model on every provider here
  epbench best.onnx --ep cpu,cuda          your model on two providers
  epbench watch -- python app.py           where that program's time goes
  epbench --ep cuda -- python app.py       that program as it is, and on the GPU
  epbench tune -- python app.py            the best settings for that program
  epbench with cuda -- App.exe             that program on the GPU, with no change to it
  epbench C:\\MyApp                         why that program's GPU provider does not load
  epbench error.txt                        what that error means
  epbench doctor -- App.exe                why that program fails, from a run of it";

#[derive(Subcommand)]
enum Subcommands {
    /// Compare providers on a model or on a program (the default)
    Run(flags::run::Args),
    /// Make the reports again from stored results, or put several side by side
    Report(report::Args),
    /// Compare two stored results or captures, and exit with 1 on a regression
    Diff(diff::Args),
    /// Speed up a model or a program, and print the best settings as code
    Tune(flags::tune::Args),
    /// Find how many requests a second keep a latency limit
    Capacity(flags::capacity::Args),
    /// Run a program in any language, say what it costs, and keep its models for a replay
    Watch(watch::Args),
    /// Run a program once with another provider or other settings
    With(with::Args),
    /// Print the top labels of images
    Classify(classify::Args),
    /// Say why a program or its provider fails, from its files, its log or a run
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
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let clicked = os::owns_its_window() && is_a_click(&arguments);
    let code = match parse(arguments, clicked).and_then(dispatch) {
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

/// With no command, a path may be more than a model.
fn taking_any_path(models: clap::Arg) -> clap::Arg {
    let others = "Also results, a program's folder, a library or an error log: epbench chooses the command";
    let help = format!("{}\n\n{others}", models.get_long_help().map(ToString::to_string).unwrap_or_default());
    models.value_name("PATH").long_help(help)
}

/// A double click gives no arguments, and a drop gives full paths.
fn is_a_click(arguments: &[OsString]) -> bool {
    arguments.iter().skip(1).map(PathBuf::from).all(|path| path.is_absolute() && path.exists())
}

/// The command that was named, or else the one for the paths that were given.
fn parse(mut arguments: Vec<OsString>, clicked: bool) -> Result<Subcommands> {
    if clicked && arguments.len() == 1 {
        arguments.push("doctor".into());
    }
    // The flags may be those of the command that is yet to be chosen.
    let lenient = Cli::command().ignore_errors(true).try_get_matches_from(&arguments).unwrap_or_default();
    let has_program = lenient.try_contains_id("command").unwrap_or(false);
    let paths = if !has_program { lenient.try_get_many::<PathBuf>("models").ok().flatten() } else { None };
    let paths: Vec<_> = paths.into_iter().flatten().cloned().collect();

    let (arguments, opening) = front_door::choose(arguments, &paths, clicked)?;
    let command = with_short_help(Cli::command(), &["ep"]);
    let command = command.mut_args(|arg| if arg.get_id() == "models" { taking_any_path(arg) } else { arg });
    let matches = command.get_matches_from(arguments);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    Ok(match cli.command.unwrap_or(Subcommands::Run(cli.run)) {
        Subcommands::Doctor(args) if !paths.is_empty() => Subcommands::Doctor(args.starting_no_program()),
        Subcommands::Run(args) => Subcommands::Run(args.opening_with(opening)),
        command => command,
    })
}

fn dispatch(command: Subcommands) -> Result<Outcome> {
    match command {
        Subcommands::Run(args) => measure::run(args),
        Subcommands::Report(args) => report::run(args),
        Subcommands::Diff(args) => diff::run(args),
        Subcommands::Tune(args) => measure::tune(args),
        Subcommands::Capacity(args) => measure::capacity(args),
        Subcommands::Watch(args) => watch::run(args),
        Subcommands::With(args) => with::run(args),
        Subcommands::Classify(args) => classify::run(args),
        Subcommands::Doctor(args) => doctor::run(args),
        Subcommands::Setup(args) => setup::run(args),
        Subcommands::Model(args) => model::run(args),
        Subcommands::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "epbench", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| Outcome::Done)
        }
    }
}

#[cfg(test)]
mod tests;
