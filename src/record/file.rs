//! Reads `result.json`, however it was saved again.

use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::candidate::{Candidate, Status};
use super::migrations;
use super::private::Hidden;
use super::run::Record;
use super::samples::{BlockKind, Round};
use super::start_profile::StartProfile;
use super::stored::{FORMAT, StoredRecord};
use crate::error::{Error, Result};
use crate::text::pattern;
use crate::text::units::LONGEST_MS;

pub const NAME: &str = "result.json";
const LARGEST_BYTES: u64 = 2_000_000_000;

#[derive(Deserialize)]
struct Heading {
    format: Option<u64>,
    records: Option<IgnoredAny>,
    watched: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Several<T> {
    records: Vec<T>,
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
    let foreign = || format!("is not an epbench record; give the {NAME} of a run");
    if !text.trim_start().starts_with('{') {
        return Err(foreign());
    }
    let heading: Heading = serde_json::from_str(text).map_err(damaged)?;
    let records: Result<Vec<Record>, _> = match heading.format {
        None | Some(0) => return Err(foreign()),
        Some(newer) if newer > FORMAT.into() => {
            return Err(format!(
                "is in format {newer}, which is newer than this epbench reads (format {FORMAT}); update epbench"
            ));
        }
        _ if heading.watched.is_some() => {
            return Err(
                "is of a watched program, and compares nothing; give its folder in place of this file".to_owned()
            );
        }
        Some(1) => {
            let with_removed_fields = each(text, &heading)?.into_iter().zip(each(text, &heading)?);
            with_removed_fields.map(migrations::from_format_1).collect()
        }
        Some(_) => each::<StoredRecord>(text, &heading)?.into_iter().map(Record::try_from).collect(),
    };
    let records = records.map_err(damaged)?;

    if records.is_empty() || records.iter().any(|record| record.candidates.is_empty()) {
        return Err(damaged("it has no candidates"));
    }
    for record in &records {
        let is_of_a_program = record.program().is_some();
        if let Some(candidate) = record.candidates.iter().find(|candidate| !is_sound(candidate, is_of_a_program)) {
            return Err(damaged(format!("the samples of {} are missing or impossible", candidate.name)));
        }
    }
    Ok(records)
}

/// Reads each of the file's `records`, or else the file itself as one.
fn each<T: DeserializeOwned>(text: &str, heading: &Heading) -> Result<Vec<T>, String> {
    let all = match heading.records {
        Some(_) => serde_json::from_str(text).map(|several: Several<T>| several.records),
        None => serde_json::from_str(text).map(|record| vec![record]),
    };
    all.map_err(damaged)
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("is a damaged record ({cause}); copy it again or repeat the run")
}

fn is_sound(candidate: &Candidate, is_of_a_program: bool) -> bool {
    let has_steady = |round: &Round| round.blocks_of(BlockKind::Steady).any(|block| !block.ms.is_empty());
    let is_complete = |round: &Round| match &round.run {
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
