//! The sentence that says what to use and when.

use super::capacity::rates_in_words;
use super::part::{Part, find_row};
use super::quality;
use super::words::{self, load_title};
use crate::analysis::{Question, Row};
use crate::decide::{Caveat, Decision, Exclusion, Leaders, Reason, Stretch};
use crate::record::quality::USUAL_DROP;
use crate::record::{Job, Standing};
use crate::stats::FEWEST;
use crate::text::{about, distinct, figure, list_some, percent};

pub fn say(decision: &Decision, parts: &[Part]) -> String {
    let part = &parts[0];
    let job = &part.record.job;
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
            format!("No difference is clear between {}. Use whichever is easier.", list_some(among))
        }
        (Reason::TooSlow, _) => format!("No rate keeps {slo}: one call alone takes longer."),
        (Reason::NoRate, _) => format!("epbench cannot tell which rate keeps {slo}."),
        (Reason::ByLoad { loads }, _) => by_load(loads),
        (_, None) => "Nothing can be recommended, since nothing could be measured.".to_owned(),
        (&Reason::HighestRate { rates }, Some(row)) => {
            let about = if rates.high.is_some() { "about " } else { "" };
            let on_device = if row.candidate.setup.on_device { ", with its data kept on the device" } else { "" };
            let rates = rates_in_words(rates);
            let name = words::name(row);
            match part.record.replayed() {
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
        (_, Some(row)) if *job == Job::Ship => {
            let quality = match row.candidate.standing() {
                Standing::NotJudged => String::new(),
                _ => quality::sentence(" It", row.candidate).unwrap_or_default(),
            };
            format!("{} {}{quality}", words::order("Ship", decision), for_one_row(decision, part, row))
        }
        (_, Some(row)) => format!("{} {}", words::order("Use", decision), for_one_row(decision, part, row)),
    }
}

/// Gives the words that follow "Use", "Ship" or "Try".
fn for_one_row(decision: &Decision, part: &Part, row: Row) -> String {
    let name = words::name(row);
    let excludes =
        |wanted| decision.caveats.iter().any(|one| matches!(one, Caveat::Excluded { why, .. } if *why == wanted));
    match &decision.reason {
        Reason::BreakEven { steps } => {
            let named = |step: &Stretch| part.row(&step.candidate).map(words::name).unwrap_or_default();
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
    let loads_of = |leaders: &[String]| {
        let led: Vec<_> = loads.iter().filter(|load| load.leaders == leaders).collect();
        let titles = led.iter().map(|load| load_title(&load.workload, &workloads, " with "));
        if led.len() == loads.len() { "every load".to_owned() } else { list_some(titles) }
    };
    let decided = distinct(loads.iter().map(|load| &load.leaders).filter(|leaders| !leaders.is_empty()));
    let uses: Vec<_> =
        decided.iter().map(|leaders| format!("{} for {}", leaders.join(" or "), loads_of(leaders))).collect();
    if uses.is_empty() {
        "No difference is clear under any load. Use whichever is easier.".to_owned()
    } else if loads.iter().any(|load| load.leaders.is_empty()) {
        format!("Once warm, use {}. For {} no difference is clear.", uses.join(", and "), loads_of(&[]))
    } else {
        format!("Once warm, use {}.", uses.join(", and "))
    }
}
