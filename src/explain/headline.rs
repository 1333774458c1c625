//! The sentence that says what to use and when.

use super::capacity::rates_in_words;
use super::part::{Part, find_row};
use super::quality;
use super::words::{self, load_title};
use crate::analysis::{Question, Row};
use crate::decide::{Caveat, Decision, Exclusion, Leaders, Program, Reason, Step};
use crate::record::quality::USUAL_DROP;
use crate::record::{Job, Standing};
use crate::stats::FEWEST;
use crate::text::{about, distinct, figure, list, list_some, percent, time};

pub fn say(decision: &Decision, parts: &[Part]) -> String {
    let part = &parts[0];
    let job = part.record.job();
    let slo = job.slo().map(|slo| slo.to_string()).unwrap_or_default();
    let chosen = decision.choice.as_ref().and_then(|name| find_row(parts, name));
    match (&decision.reason, chosen) {
        (Reason::NoneEligible, _) => "Use none of these, since none gives the expected outputs.".to_owned(),
        (Reason::NoOriginal, _) => {
            "epbench cannot tell what to use without the original model to compare with.".to_owned()
        }
        (Reason::NoBaseline, _) => {
            format!("epbench cannot tell what to use without the program's own set-up, {}.", decision.baseline)
        }
        (Reason::TooFewRounds, _) => format!("epbench cannot tell what to use from fewer than {FEWEST} rounds."),
        (Reason::NoDifference { among }, _) => {
            format!("No difference is clear. Use whichever is easier of {}.", list_some(among))
        }
        (Reason::TooSlow, _) => format!("No rate keeps {slo}: one call alone takes longer."),
        (Reason::NoRate, _) => format!("epbench cannot tell which rate keeps {slo}."),
        (Reason::ByLoad { loads }, _) => by_load(loads),
        (_, None) => "Nothing can be recommended, since nothing could be measured.".to_owned(),
        (_, Some(_)) if let Some(program) = &decision.program => for_a_program(decision, program, parts),
        (&Reason::HighestRate { rates }, Some(row)) => {
            let about = if rates.high.is_some() { "about " } else { "" };
            let on_device = if row.candidate.on_device { ", with its data kept on the device" } else { "" };
            let rates = rates_in_words(rates);
            let name = words::name(row);
            match &part.record.replayed {
                Some(seen) => format!(
                    "With {slo}, {name} makes {about}{rates} calls of {} a second{on_device}. That is the model's calls \
                     alone, without the program's own work, so the program serves fewer requests.",
                    seen.name
                ),
                None => format!(
                    "With {slo}, {name} serves {about}{rates} requests a second{on_device}, counting the model's calls alone."
                ),
            }
        }
        (_, Some(row)) if job == Job::Ship => {
            let is_judged = row.candidate.standing() != Standing::NotJudged;
            let quality = quality::sentence(" It", row.candidate).filter(|_| is_judged).unwrap_or_default();
            format!("{} {}{quality}", words::order("Ship", decision), for_one_row(decision, part, row))
        }
        (_, Some(row)) => format!("{} {}", words::order("Use", decision), for_one_row(decision, part, row)),
    }
}

/// Follows "Use", "Ship" or "Try".
fn for_one_row(decision: &Decision, part: &Part, row: Row) -> String {
    let name = words::name(row);
    let excludes =
        |wanted| decision.caveats.iter().any(|one| matches!(one, Caveat::Excluded { why, .. } if *why == wanted));
    match &decision.reason {
        Reason::BreakEven { steps } => {
            let named = |step: &Step| part.row(&step.candidate).map(words::name).unwrap_or_default();
            let steps = steps
                .windows(2)
                .map(|pair| format!("{} for fewer than about {} calls", named(&pair[0]), about(pair[1].from)));
            format!("{}, and {name} for more.", steps.collect::<Vec<_>>().join(", "))
        }
        Reason::FasterWarm { than, speedup } => {
            let start = match part.row(than) {
                Some(other) if part.beats(row, other, Question::FirstResult) => ", and starts sooner",
                Some(other) if part.beats(other, row, Question::FirstResult) => ", though it starts later",
                _ => "",
            };
            format!("{name}: it is {} as fast as {than} once warm{start}.", speedup.times())
        }
        Reason::StartsSooner => format!("{name}: it starts sooner, and no other is clearly faster once warm."),
        Reason::MostItems => {
            format!("{name}: it does the most items a second, about {}.", figure(row.items_per_second()))
        }
        Reason::NoneFaster => format!("{name}: no other that keeps the outputs is clearly faster once warm."),
        _ if excludes(Exclusion::LosesAccuracy) => {
            let limit = part.record.settings.max_drop.unwrap_or(USUAL_DROP);
            format!("{name}: no other keeps its quality within {}.", percent(limit))
        }
        _ if excludes(Exclusion::OutputsDiffer) || excludes(Exclusion::NotCompared) => {
            format!("{name}, the only candidate that is known to give the right outputs.")
        }
        _ if part.groups().len() > 1 => format!("{}, the only candidate that was measured.", row.candidate.label()),
        _ => format!("{name}, the only candidate that was measured."),
    }
}

fn by_load(loads: &[Leaders]) -> String {
    let workloads: Vec<_> = loads.iter().map(|load| &load.workload).collect();
    let places = |leaders: &[String]| {
        let own: Vec<_> = loads.iter().filter(|load| load.leaders == leaders).collect();
        let titles = own.iter().map(|load| load_title(&load.workload, &workloads, " with "));
        if own.len() == loads.len() { "every load".to_owned() } else { list_some(titles) }
    };
    let decided = distinct(loads.iter().map(|load| &load.leaders).filter(|leaders| !leaders.is_empty()));
    let uses: Vec<_> =
        decided.iter().map(|leaders| format!("{} for {}", leaders.join(" or "), places(leaders))).collect();
    if uses.is_empty() {
        "No difference is clear under any load. Use whichever is easier.".to_owned()
    } else if loads.iter().any(|load| load.leaders.is_empty()) {
        format!("Once warm, use {}. For {} no difference is clear.", uses.join(", and "), places(&[]))
    } else {
        format!("Once warm, use {}.", uses.join(", and "))
    }
}

fn for_a_program(decision: &Decision, program: &Program, parts: &[Part]) -> String {
    let (mix, run) = (mix(decision, program, parts), words::order("Run", decision));
    match (&decision.reason, decision.gain, program.before_ms.zip(program.after_ms)) {
        (Reason::BaselineExcluded, ..) => {
            format!("{run} {mix}: the program's own set-up failed, or gave other outputs.")
        }
        (Reason::OnlyCandidate, ..) => format!("Keep {mix}: nothing else was measured that gives the right outputs."),
        (_, Some(gain), Some((before_ms, after_ms))) => {
            let times = format!("from {} to {}, {} as fast", time(before_ms), time(after_ms), gain.times());
            format!("{run} {mix}: the program's time in ONNX Runtime falls {times}{}.", gain.in_brackets())
        }
        (_, Some(gain), None) => {
            format!("Try {mix}: in a replay that is {} as fast{}.", gain.times(), gain.in_brackets())
        }
        (_, None, None) => format!("In a replay, nothing else is clearly faster than {mix}."),
        _ => format!("Keep {mix}: with this program's calls, nothing else is clearly faster."),
    }
}

/// What a replay's gain comes to in the whole program.
pub fn effect_on_program(decision: &Decision, part: &Part) -> Option<String> {
    let (program, seen) = decision.program.as_ref().zip(part.record.replayed.as_ref())?;
    let saved_ms = program.seen_ms.min(seen.inside_ms) * (1.0 - program.after_ms? / program.before_ms?);
    let [whole, then] = [seen.wall_ms, seen.wall_ms - saved_ms].map(time);
    (decision.reason == Reason::LessTime && !seen.waits)
        .then(|| format!("The whole program would take about {then} in place of {whole}."))
}

/// Such as "det.onnx on cuda, and cls.onnx and rec.onnx on cpu".
pub fn mix(decision: &Decision, program: &Program, parts: &[Part]) -> String {
    let group = |label: &String| {
        let own: Vec<_> = program.models.iter().filter(|model| model.best.as_ref() == Some(label)).collect();
        let names = match own.len() {
            2 if program.models.len() == 2 => "both models".to_owned(),
            all @ 3.. if all == program.models.len() => format!("all {all} models"),
            _ => list(own.iter().map(|model| &model.model)),
        };
        let name = &own[0].candidate;
        let needs_cache = decision.caveats.contains(&Caveat::NeedsEngineCache { candidate: name.clone() });
        let cache = if needs_cache { " with its engine cache on" } else { "" };
        let is_software = find_row(parts, name).is_some_and(|row| row.candidate.is_on_software());
        format!("{names} on {label}{cache}{}", if is_software { words::SOFTWARE_DEVICE } else { "" })
    };
    let labels = distinct(program.models.iter().flat_map(|model| &model.best));
    labels.into_iter().map(group).collect::<Vec<_>>().join(", and ")
}
