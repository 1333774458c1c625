//! Reads `result.json`, however it was saved again.

use std::io::Read;
use std::path::Path;

use serde::Deserialize;

use super::candidate::{Candidate, Status};
use super::private::Hidden;
use super::quality::Quality;
use super::run::{FORMAT, Record};
use super::samples::{BlockKind, Round};
use super::start_profile::StartProfile;
use crate::error::{Error, Result};
use crate::failure::{Code, Failure};
use crate::provider;
use crate::text::pattern;
use crate::text::units::LONGEST_MS;

pub const NAME: &str = "result.json";
const LARGEST_BYTES: u64 = 2_000_000_000;

#[derive(Deserialize)]
struct Heading {
    format: Option<u64>,
    #[serde(default)]
    records: Vec<serde::de::IgnoredAny>,
    watched: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Several {
    records: Vec<Record>,
}

/// Whether a file that begins like this is one of epbench's, whatever its name.
pub fn begins_one(head: &str) -> bool {
    pattern!(r#"\A\s*\{\s*"format"\s*:\s*\d+\s*,\s*"(job|recommendation|verdict|epbench|records)""#).is_match(head)
}

/// The records in a file, or in the `result.json` of a folder. A side-by-side report holds several.
pub fn read(path: &Path) -> Result<Vec<Record>> {
    let path = &if path.is_dir() { path.join(NAME) } else { path.to_owned() };
    let refuse = |why: String| Error::input(format!("{} {why}", path.display()));
    let unreadable = |cause| Error::unreadable(path, cause);
    let file = std::fs::File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > LARGEST_BYTES {
        return Err(refuse(format!("is above the 2 GB limit for a record; give the {NAME} of a run")));
    }
    let mut bytes = Vec::new();
    file.take(LARGEST_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
    let hidden = if path.ends_with(NAME) { Hidden::open(crate::files::folder_of(path)) } else { Hidden::default() };
    let mut records = parse(&hidden.put_into_text(&crate::text::decode(&bytes))).map_err(refuse)?;
    hidden.put_programs_into(&mut records);
    Ok(records)
}

fn parse(text: &str) -> Result<Vec<Record>, String> {
    let damaged =
        |cause: &dyn std::fmt::Display| format!("is a damaged record ({cause}); copy it again or repeat the run");
    let foreign = || format!("is not an epbench record; give the {NAME} of a run");
    if !text.trim_start().starts_with('{') {
        return Err(foreign());
    }
    let heading: Heading = serde_json::from_str(text).map_err(|cause| damaged(&cause))?;
    let records = match (heading.format, heading.records.len()) {
        (None | Some(0), _) => return Err(foreign()),
        (Some(newer), _) if newer > FORMAT.into() => {
            return Err(format!(
                "is in format {newer}, which is newer than this epbench reads (format {FORMAT}); update epbench"
            ));
        }
        _ if heading.watched.is_some() => {
            return Err(
                "is of a watched program, and compares nothing; give its folder in place of this file".to_owned()
            );
        }
        (_, 2..) => serde_json::from_str(text).map(|several: Several| several.records),
        _ => serde_json::from_str(text).map(|record| vec![record]),
    };
    let mut records = records.map_err(|cause| damaged(&cause))?;
    records.iter_mut().for_each(upgrade);
    if records.is_empty() || records.iter().any(|record| record.candidates.is_empty()) {
        return Err(damaged(&"it has no candidates"));
    }
    let unsound =
        |record: &Record| record.candidates.iter().find(|own| !is_sound(own, record.subject.is_some())).cloned();
    match records.iter().find_map(unsound) {
        Some(candidate) => Err(damaged(&format!("the samples of {} are missing or impossible", candidate.name))),
        None => Ok(records),
    }
}

/// Gives each candidate the `setup`, `failure`, `as_seen`, `quality`, `own_tolerance` and `moved` that early records
/// lack. The first two repeat older fields, which count where a program has edited them.
fn upgrade(record: &mut Record) {
    let flags = || record.command.iter().take_while(|word| *word != "--");
    let has_own_tolerance = flags().any(|word| word.split('=').next() == Some("--tolerance"));
    let own_run = record.candidates.first().and_then(|baseline| baseline.runs().next().cloned());
    for candidate in &mut record.candidates {
        let moved = candidate.runs().next().zip(own_run.as_ref()).map(|(run, own)| run.moved_since(own));
        if let Some((facts, moved)) = candidate.outputs.as_mut().filter(|facts| facts.moved.is_empty()).zip(moved) {
            facts.moved = moved;
        }
        if let (Some(loss), None) = (&candidate.loss, &candidate.quality) {
            candidate.quality = Some(Quality::from_labels(loss, record.settings.max_drop));
        }
        candidate.agreement.iter_mut().for_each(|found| found.own_tolerance |= has_own_tolerance);
        let digest = candidate.outputs.iter_mut().flat_map(|outputs| &mut outputs.digest);
        digest.for_each(|digest| digest.own_tolerance |= has_own_tolerance);
        if let (Some(seen), None) = (&record.replayed, candidate.as_seen) {
            candidate.as_seen = Some(candidate.label() == provider::Provider::short_name(&seen.provider));
        }
        let Candidate { provider, spec, options, model, setup, reason, failure, .. } = candidate;
        if setup.provider != *provider || setup.own.options != *options {
            *setup = provider::recall(provider, spec, options, model.precision, &record.machine.nvidia);
        }
        if failure.as_ref().map(Failure::to_string) != *reason {
            *failure = reason.as_ref().map(|reason| {
                let command = pattern!("`(epbench (?:setup|doctor)[^`]*)`").captures(reason);
                Failure { command: command.map(|found| found[1].to_owned()), ..Code::Unknown.because(reason) }
            });
        }
    }
}

fn is_sound(candidate: &Candidate, is_of_a_program: bool) -> bool {
    let has_steady = |round: &Round| round.blocks_of(BlockKind::Steady).any(|block| !block.ms.is_empty());
    let is_complete = |round: &Round| match &round.whole {
        Some(run) => is_of_a_program && run.is_possible(),
        None => !is_of_a_program && has_steady(round),
    };
    let complete = candidate.status != Status::Measured
        || (!candidate.rounds.is_empty() && candidate.rounds.iter().all(is_complete));
    complete
        && candidate
            .details
            .outsized
            .is_none_or(|call| (0.0..=1.0).contains(&call.share) && (0.0..LONGEST_MS).contains(&call.ms))
        && candidate.details.start.as_ref().is_none_or(StartProfile::is_possible)
        && candidate.rounds.iter().chain(&candidate.priming).all(has_possible_times)
}

fn has_possible_times(round: &Round) -> bool {
    let start = &round.startup;
    let images = round.images.iter().chain(&start.first_image).flat_map(|image| image.steps());
    let calls = round.blocks.iter().flat_map(|block| block.ms.iter().chain(&block.start_ms)).copied();
    let steps = [start.load_ms, start.provider_ms, start.session_ms, start.first_run_ms];
    let mut times = steps.into_iter().chain(start.libraries_ms).chain(images).chain(calls);
    round.blocks.iter().all(|block| block.ms.len() == block.start_ms.len())
        && times.all(|ms| (0.0..LONGEST_MS).contains(&ms))
}
