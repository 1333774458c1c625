//! What a program's own runs say.

use super::findings::{outputs, trust};
use super::notes::Note;
use super::words;
use crate::analysis::SetUps;
use crate::analysis::program::median_of;
use crate::decide::{Decision, Reason};
use crate::record::{Candidate, Finding, FindingCode, Measure, Obstacle, Record, Trial, Until};
use crate::text::{counted, distinct, list_some, size, small_percent, time};

/// `None` where there is no choice.
pub fn opening(decision: &Decision, record: &Record) -> Option<(String, Vec<String>)> {
    let set_ups = SetUps::from_record(record)?;
    let Some((choice, effect)) = chosen(decision, record).zip(effect(decision, record)) else {
        let better = match set_ups.measure {
            Measure::Time | Measure::Call => "is clearly faster",
            Measure::Cpu => "clearly uses less processor time",
            Measure::Memory => "clearly uses less memory",
        };
        let untried = record.tuning().map_or(0, |tuning| Trial::count_untried(&tuning.trials));
        let why = match decision.reason {
            Reason::NoneFaster if untried > 0 => {
                let left = counted(untried, "more setting");
                return Some((
                    format!("The search is not complete: so far nothing {better}, with {left} to try."),
                    Vec::new(),
                ));
            }
            Reason::NoneFaster if decision.may_be_faster() => {
                return Some(("epbench cannot tell yet whether a change helps.".to_owned(), Vec::new()));
            }
            Reason::NoSettingTested => return Some((words::NOT_TESTED.to_owned(), Vec::new())),
            Reason::OnlyCandidate => "nothing else was measured that is known to give the same answers".to_owned(),
            Reason::NoneFaster => format!("nothing that was tried {better} with the same answers"),
            _ => return None,
        };
        return Some((format!("Keep the program as it is: {why}."), Vec::new()));
    };

    let agreement = choice.agreement.as_ref().map(|found| match found.max_rel_error {
        0.0 => "In a sample of its calls, the outputs stay the same.".to_owned(),
        error => format!("In a sample of its calls, the outputs change by {} at most.", small_percent(error)),
    });
    let headline = format!("{} the program with {}: {effect}.", words::order("Run", decision), choice.name);
    Some((headline, agreement.into_iter().collect()))
}

/// Says that no setting helped, for a report that leads with an edit.
pub fn of_settings(decision: &Decision, record: &Record) -> Option<String> {
    (chosen(decision, record).is_none() && decision.reason == Reason::NoneFaster)
        .then(|| "No setting or provider that was tried is clearly faster.".to_owned())
}

/// Says what the chosen set-up does for the program, as in "it takes 2 s in place of 3 s".
pub fn effect(decision: &Decision, record: &Record) -> Option<String> {
    let set_ups = SetUps::from_record(record)?;
    let (choice, gain) = chosen(decision, record).zip(decision.gain)?;
    let both = |figure: fn(&_) -> f64| [set_ups.baseline, choice].map(|candidate| median_of(candidate, figure).value);
    let [before, after] =
        [set_ups.baseline, choice].map(|candidate| time(median_of(candidate, |run| run.value(set_ups.measure)).value));
    let times = format!("{after} in place of {before}, {}{}", words::gain(gain, set_ups.measure), gain.in_brackets());
    Some(match (set_ups.measure, record.program()?.until) {
        (Measure::Time, Until::Load) => format!("its load takes {times}"),
        (Measure::Time, _) => format!("it takes {times}"),
        (Measure::Call, _) => format!("its mean call takes {times}"),
        (Measure::Cpu, _) => format!("its processor time is {times}"),
        (Measure::Memory, _) => {
            let [peaks, ends] = [both(|run| run.peak_bytes as f64), both(|run| run.final_bytes as f64)]
                .map(|pair| pair.map(|bytes| size(bytes as u64)))
                .map(|[before, after]| format!("{after} in place of {before}"));
            format!("it peaks at {peaks}, and ends with {ends}")
        }
    })
}

/// `None` unless it is another set-up than the program's own.
pub fn chosen<'a>(decision: &Decision, record: &'a Record) -> Option<&'a Candidate> {
    record
        .candidates
        .iter()
        .find(|candidate| decision.choice.as_ref() == Some(&candidate.name) && candidate.name != decision.baseline)
}

pub fn findings(record: &Record) -> Vec<Finding> {
    let differs = |candidate: &Candidate| {
        let evidence = outputs::difference(candidate.agreement.as_ref().filter(|found| !found.agrees)?);
        let advice = "It is not recommended. If the program's results are right all the same, raise --tolerance.";
        Some(Finding::new(FindingCode::OutputsDiffer, &candidate.name, None, evidence, advice))
    };
    let busy = trust::busy(record).map(|seen| {
        let about = record.candidates.first().map_or("", |first| &first.name);
        Finding { needs_name: false, ..Finding::new(FindingCode::MachineBusy, about, None, seen.evidence, seen.advice) }
    });
    record.measured().filter_map(differs).chain(busy).collect()
}

pub fn notes(record: &Record) -> Vec<Note> {
    let mut notes = Vec::new();
    let obstacles = |candidate: &Candidate| {
        candidate.outputs.iter().flat_map(|facts| facts.not_compared.clone()).collect::<Vec<_>>()
    };
    for obstacle in distinct(record.measured().flat_map(obstacles).map(|(_, obstacle)| obstacle)) {
        let models = |candidate: &Candidate| {
            let met = obstacles(candidate).into_iter().filter(|(_, met): &(String, Obstacle)| *met == obstacle);
            list_some(met.map(|(model, _)| model))
        };
        for names in distinct(record.measured().map(models).filter(|names| !names.is_empty())) {
            let who = list_some(
                record.measured().filter(|candidate| models(candidate) == names).map(|candidate| &candidate.name),
            );
            let why = obstacle.reason();
            notes.push(Note::warning(format!("{who}: outputs of {names} were not compared, because {why}.")));
        }
    }
    let versions = distinct(record.measured().filter_map(|candidate| candidate.runtime.version.as_ref()));
    if versions.len() > 1 {
        notes.push(Note::warning(words::runtimes_differ(&versions)));
    }
    let until = match record.program().map(|subject| subject.until) {
        Some(Until::Duration) => {
            "Each run was stopped after the stated time, so its calls are judged, and not its length."
        }
        Some(Until::Load) => "A run's time is that of the load command. The other figures include the program's start.",
        _ => "Each figure is of whole runs of the program, with the recorder in it.",
    };
    notes.push(Note::aside(until));
    notes
}

pub fn cost(measure: Measure, factor: f64) -> String {
    let times = format!("{factor:.1}x");
    match measure {
        Measure::Time => format!("In return it takes {times} as long."),
        Measure::Call => format!("In return its calls take {times} as long."),
        Measure::Cpu => format!("In return it uses {times} the processor time."),
        Measure::Memory => format!("In return it uses {times} the memory."),
    }
}
