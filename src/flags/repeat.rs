//! Commands that go on from a stored run.

use clap::parser::ValueSource;
use clap::{Arg, Args, Command};

use super::shared::Runtimes;
use super::{capacity, run, tune};
use crate::provider::Spec;
use crate::record::{Candidate, Goal, Job, Record};
use crate::text::{distinct, json, shell};

const ROUNDS_TO_SETTLE: &str = "10";

/// Repeats the run with these flags, each in place of any that it had. Those of `without` are left out.
pub fn again(record: &Record, with: &[[&str; 2]], without: &[&str]) -> String {
    let is_kept = |flag: &str| !without.contains(&flag) && with.iter().all(|[added, _]| *added != flag || flag == "ep");
    let Typed { name, models, flags, program } = Typed::parse(record, is_kept);
    let added = with.iter().flat_map(|[flag, value]| [format!("--{flag}"), (*value).to_owned()]);
    shell::command(name.into_iter().chain(models).chain(added).chain(flags).chain(program))
}

/// Repeats the run with these words at its end, so that a new candidate comes after the others.
pub fn followed_by(record: &Record, words: &[&str]) -> String {
    let Typed { name, models, flags, .. } = Typed::parse(record, |_| true);
    shell::command(name.into_iter().chain(models).chain(flags).chain(words.iter().map(|&word| word.to_owned())))
}

/// Repeats the run with enough rounds to prove or refute a slowdown that is far over the limit.
pub fn to_settle(record: &Record) -> String {
    again(record, &[["rounds", ROUNDS_TO_SETTLE]], &["budget"])
}

/// One run of the record's program with that set-up.
pub fn with(record: &Record, spec: &str) -> String {
    let Typed { flags, program, .. } = Typed::parse(record, takes::<Runtimes>);
    shell::command(["with", spec].map(str::to_owned).into_iter().chain(flags).chain(program))
}

/// The comparison of the record's program with that set-up, over enough rounds to settle it.
pub fn compare_program(record: &Record, spec: &str) -> String {
    let Typed { flags, program, .. } = Typed::parse(record, is_for_a_search);
    shell::command(
        ["--ep", spec, "--rounds", ROUNDS_TO_SETTLE].map(str::to_owned).into_iter().chain(flags).chain(program),
    )
}

/// The search for the settings of the record's program.
pub fn tune_program(record: &Record) -> String {
    let Typed { flags, program, .. } = Typed::parse(record, is_for_a_search);
    shell::command(["tune".to_owned()].into_iter().chain(flags).chain(program))
}

/// A replay's comparison or search, on the program of that title.
pub fn on_the_program(record: &Record, title: &str) -> String {
    let is_kept = |flag: &str| takes::<Runtimes>(flag) || ["goal", "tolerance"].contains(&flag);
    let Typed { flags, .. } = Typed::parse(record, is_kept);
    let Typed { flags: named, .. } = Typed::parse(record, |flag| flag == "ep");
    // A program takes no lower precision, and has its own set-up as the baseline.
    let specs = named.iter().filter_map(|text| Spec::parse_list(text).ok()).flatten();
    let is_own = |spec: &Spec| {
        record.candidates.iter().any(|candidate| candidate.as_seen == Some(true) && candidate.label() == spec.name())
    };
    let specs = specs.filter(|spec| !spec.lowers_precision() && !spec.sets("model") && !is_own(spec));
    let specs = specs.flat_map(|spec| ["--ep".to_owned(), spec.to_string()]);
    let program = ["--"].into_iter().chain(if title.is_empty() { "COMMAND" } else { title }.splitn(2, ' '));
    let name = record.tuning().into_iter().map(|_| "tune".to_owned());
    shell::command(name.chain(specs).chain(flags).chain(program.map(str::to_owned)))
}

fn takes<A: Args>(flag: &str) -> bool {
    A::augment_args(Command::new("")).get_arguments().any(|arg| arg.get_long() == Some(flag))
}

/// Whether it says what is run and where.
fn is_for_a_search(flag: &str) -> bool {
    takes::<tune::Args>(flag) && !["ep", "goal", "budget", "batch", "concurrency"].contains(&flag)
}

/// The search for that goal, with one candidate's model and load, and the flags that say what is run and where.
pub fn tune(record: &Record, goal: Option<Goal>, candidate: &Candidate) -> String {
    let Typed { models, flags, .. } = Typed::parse(record, is_for_a_search);
    let all = distinct(record.candidates.iter().map(|other| &other.workload.model));
    let index = all.iter().position(|&name| *name == candidate.workload.model).unwrap_or(0);

    let mut words = vec!["tune".to_owned()];
    words.extend(goal.into_iter().flat_map(|goal| ["--goal".to_owned(), json::name(goal)]));
    words.extend(distinct(models).into_iter().nth(index));
    // A search recommends a variant only beside its original.
    if candidate.has_a_made_model() && record.replayed().is_none() {
        words.extend(["--ep".to_owned(), candidate.setup.provider.clone()]);
    }
    words.extend(["--ep".to_owned(), candidate.spec.clone()]);
    words.extend(candidate.workload.batch.into_iter().flat_map(|batch| ["--batch".to_owned(), batch.to_string()]));
    shell::command(words.into_iter().chain(flags))
}

/// A stored command in its parts.
struct Typed {
    name: Option<String>,
    models: Vec<String>,
    flags: Vec<String>,
    /// The program's command, with the `--` before it.
    program: Vec<String>,
}

impl Typed {
    fn parse(record: &Record, is_kept: impl Fn(&str) -> bool) -> Self {
        let command = match record.job {
            Job::Capacity(_) => capacity::Args::augment_args(Command::new("capacity")),
            Job::Tune(_) => tune::Args::augment_args(Command::new("tune")),
            Job::Compare | Job::Ship => run::Args::augment_args(Command::new("run")),
        };
        let name = record.command.first().filter(|&word| word == command.get_name()).cloned();
        let words = &record.command[usize::from(name.is_some())..];
        let program =
            record.program().into_iter().flat_map(|program| [vec!["--".to_owned()], program.command.clone()].concat());
        let mut typed = Self { name, models: Vec::new(), flags: Vec::new(), program: program.collect() };
        let Ok(found) = command.clone().no_binary_name(true).try_get_matches_from(words) else { return typed };

        let was_typed = |arg: &&Arg| found.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine);
        for arg in command.get_arguments().filter(was_typed) {
            let values = found.get_raw(arg.get_id().as_str()).into_iter().flatten();
            let values = values.map(|value| value.to_string_lossy().into_owned());
            match arg.get_long() {
                None if record.program().is_some() => {}
                None => typed.models.extend(values),
                Some(flag) if !is_kept(flag) || flag == "details" => {}
                Some(flag) if !arg.get_action().takes_values() => typed.flags.push(format!("--{flag}")),
                Some(flag) => typed.flags.extend(values.flat_map(|value| [format!("--{flag}"), value])),
            }
        }
        typed
    }
}
