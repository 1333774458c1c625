//! `epbench with`

use std::ffi::OsString;
use std::path::PathBuf;

use super::outcome::Outcome;
use super::script;
use crate::cache::{self, Scratch};
use crate::error::{ErrorKind, Result};
use crate::explain::rewrite::what_changed;
use crate::flags::shared::Runtimes;
use crate::plan::Change;
use crate::progress::Progress::Stderr;
use crate::provider;
use crate::runtime::fetch::DownloadPolicy;
use crate::runtime::store::KEPT;
use crate::text::{Message, list_some, printable};
use crate::watch;
use crate::watch::steering::{Steering, Supplier};

#[derive(clap::Args)]
pub struct Args {
    /// The set-up, as for --ep: cuda, as-is:spin=0, or for one model cuda:for=large.onnx
    spec: String,
    /// Do not run it, but write a .bat or shell file that does
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    #[command(flatten)]
    runtimes: Runtimes,
    /// The program and its arguments, as you would type them
    #[arg(value_name = "COMMAND", required = true, last = true)]
    command: Vec<OsString>,
}

pub fn run(Args { spec, script, runtimes, command }: Args) -> Result<Outcome> {
    let specs = provider::typed_specs(std::slice::from_ref(&spec))?;
    let request = runtimes.into_request();
    let host = request.host()?;
    let (machine, mut supply) = request.survey(&*host)?;
    let changes = Change::together(&specs, request.runtime.as_deref(), &machine.nvidia)?;
    for doubt in specs.iter().flat_map(provider::doubts_about_keys) {
        Stderr.warn(doubt);
    }
    if let Some(file) = script {
        script::write(&file, &spec, &request, &command)?;
        Stderr.say(format!("Wrote {}. It runs the program with {spec}.", file.display()));
        return Ok(Outcome::Done);
    }
    if supply.fetcher.policy == DownloadPolicy::AskIfLarge {
        supply.fetcher.policy = DownloadPolicy::AskIfLargeOnATerminal;
    }
    let names: Vec<_> = changes.iter().map(|change| change.spec.without("for").name()).collect();
    let scratch = Scratch::new()?;
    let supplier = Supplier::new(changes, supply, &host, cache::folder(KEPT)?);
    let mut steering = Steering::new(scratch.path(), supplier, request.timeout())?;
    steering.progress = Stderr;
    let (watched, outcome) = watch::with::run(&command, &mut steering, machine)?;

    let exit = watched.exit.unwrap_or(0);
    for warning in &outcome.warnings {
        Stderr.warn(warning);
    }
    if let Some(failure) = outcome.failure {
        Stderr.say(format!("error: {spec} was not applied: {failure}"));
        return Ok(if exit == 0 { Outcome::Partly(ErrorKind::Unavailable) } else { Outcome::AsTheProgram(exit) });
    }
    if let Some(doubt) = outcome.doubt {
        Stderr.warn(doubt.to_string());
        return Ok(Outcome::AsTheProgram(exit));
    }
    if outcome.applied.iter().all(Vec::is_empty) {
        let errors = watched.errors.iter().map(ToString::to_string);
        let why = errors.chain(watched.notes.iter().map(|note| Message::from_stored(note).to_string()));
        let why = why.collect::<Vec<_>>().join(" ");
        Stderr.warn(format!("{spec} was not applied, because no ONNX Runtime session was seen. {why}"));
    }
    for rewrite in &outcome.rewrites {
        Stderr.say(printable(&what_changed(rewrite)));
    }
    for (name, models) in names.iter().zip(&outcome.applied).filter(|(_, models)| !models.is_empty()) {
        Stderr.say(format!("epbench ran {} with {name}.", list_some(models)));
    }
    Ok(Outcome::AsTheProgram(exit))
}
