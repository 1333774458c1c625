//! Which row to ship, where the rows differ in precision or accuracy.

use super::compare::Question;
use super::compared::{Compared, Row};
use crate::record::{Candidate, Loss, Record};
use crate::stats::shares;
use crate::text::distinct;
use crate::text::units::{self, count, counted, percent};

/// Whether the run asks that.
pub fn is_asked(record: &Record) -> bool {
    let marked = record.measured().filter(|candidate| candidate.accuracy.is_some());
    record.settings.max_drop.is_some()
        || record.measured().any(|candidate| candidate.model.conversion.is_some())
        || distinct(marked.map(|candidate| (&candidate.model.sha256, candidate.precision))).len() > 1
}

/// The fastest of these rows once warm. Of those that are level, it is the one that gives up least.
pub fn choice<'a>(compared: &Compared, rows: &[Row<'a>]) -> Row<'a> {
    let is_unbeaten = |row: &Row| !rows.iter().any(|&other| compared.beats(other, *row, Question::Steady));
    let level = compared.ranked(rows, Question::Steady).into_iter().filter(is_unbeaten);
    level.min_by_key(|row| (row.candidate.precision, row.candidate.model.conversion.is_some())).unwrap_or(rows[0])
}

/// Follows "Ship NAME: ". `rows` are those that may be recommended, and `all` includes the others.
pub fn why(compared: &Compared, chosen: Row, rows: &[Row], all: &[Row]) -> String {
    let candidate = chosen.candidate;
    let baseline = candidate.loss.as_ref().map(|loss| &loss.baseline);
    let baseline = baseline.or(candidate.agreement.as_ref().map(|found| &found.baseline));
    let reference = rows.iter().find(|row| Some(&row.candidate.name) == baseline);
    let others = || rows.iter().filter(|other| other.index != chosen.index);
    let beats = |other: &&Row| compared.beats(chosen, **other, Question::Steady);
    let next = others().min_by(|a, b| a.time(Question::Steady).total_cmp(&b.time(Question::Steady)));
    let against = reference.filter(beats).or(next.filter(beats));
    let speed = match against {
        _ if rows.len() == 1 && all.len() > 1 && baseline.is_none() => match compared.record.settings.max_drop {
            Some(limit) if all.iter().any(|row| row.candidate.is_within_drop().is_some()) => {
                format!("no other keeps its accuracy within {}", percent(limit))
            }
            _ => "the outputs of every other differ from its own".to_owned(),
        },
        Some(&other) => {
            format!("it is {} as fast as {} once warm", compared.compare(other, chosen).steady.times(), other.name())
        }
        None if all.len() == 1 => "it is the only candidate that was measured".to_owned(),
        None => "no other that keeps the answers is clearly faster once warm".to_owned(),
    };
    match &candidate.loss {
        Some(loss) if against.is_some() => format!("{speed}, and {}", in_words(loss)),
        Some(loss) => format!("{speed}, and it {}", in_words(loss)),
        None if candidate.model.conversion.is_some() => speed + ", but its accuracy was not measured",
        None => speed,
    }
}

/// The file to take, and what is not known of its accuracy.
pub fn reasons(compared: &Compared, chosen: &Candidate) -> Vec<String> {
    let (model, limit) = (&chosen.model, compared.record.settings.max_drop);
    let file = model
        .conversion
        .as_ref()
        .map(|_| format!("Its file is {} ({}), in the report's folder.", model.name, units::size(model.bytes)));
    let doubt = match (&chosen.loss, limit) {
        (Some(loss), Some(limit)) if loss.high > limit => {
            let needed = shares::pairs_to_bound(limit).max(loss.images as f64 * 2.0);
            let more =
                if limit > 0.0 { format!("; that takes at least {}", count(needed as u64)) } else { String::new() };
            Some(format!(
                "As measured it is within --max-drop {}, but {} cannot prove that{more}.",
                percent(limit),
                counted(loss.images, "image")
            ))
        }
        (Some(loss), None) if loss.top1 > 0.0 => Some("To set how much may be lost, add --max-drop 1%.".to_owned()),
        (None, _) if model.conversion.is_some() => Some(match &chosen.agreement {
            Some(found) => format!(
                "Its outputs are within {}% of those of {}. Check it on your own task.",
                units::figure(100.0 * found.max_rel_error),
                found.baseline
            ),
            None => "Its outputs could not be compared with the original's. Check it on your own task.".to_owned(),
        }),
        _ => None,
    };
    file.into_iter().chain(doubt).collect()
}

/// What accuracy and calibration rest on.
pub fn notes(rows: &[Row]) -> Vec<String> {
    let note = |row: &Row| {
        let calibration = row.candidate.model.conversion.as_ref()?.calibration.filter(|found| found.held_out)?;
        let counted_in = if row.candidate.accuracy.is_some() { " They count in top-1 and top-5 only." } else { "" };
        let images = counted(calibration.samples, "image");
        Some(format!("int8 was calibrated on {images}, and is judged on the others.{counted_in}"))
    };
    distinct(rows.iter().filter_map(note))
}

/// Follows "it".
pub fn in_words(loss: &Loss) -> String {
    let images = counted(loss.images, "image");
    match loss.against_truth {
        true => format!("loses {} of top-1 accuracy on {images} ({})", points(loss.top1), interval(loss)),
        false if loss.lost == 0 => format!("keeps the top label on all {images}"),
        false => format!("changes the top label on {} of {images} ({})", count(loss.lost as u64), points(loss.top1)),
    }
}

/// Such as "0.5%".
pub fn points(share: f64) -> String {
    format!("{:.1}%", (share * 1e3).round() / 10.0 + 0.0)
}

pub fn interval(loss: &Loss) -> String {
    format!("{} to {}", points(loss.low), points(loss.high))
}
