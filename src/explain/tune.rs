//! What a search for settings found.

use super::part::Part;
use super::words::{self, NOT_TESTED};
use super::{quality, replay};
use crate::analysis::Verdict;
use crate::analysis::figures::{costs, warmed};
use crate::decide::tuned::{Effect, Tuned, speedup};
use crate::decide::{Caveat, Decision, Reason};
use crate::record::{Candidate, Goal, Standing};
use crate::stats::median;
use crate::text::{distinct, size, small_percent, time};
use crate::tune::STOPS_PYTHON;

/// Gives the headline and the lines after it, if anything ran that may be recommended.
pub fn opening(decision: &Decision, parts: &[Part], goal: Goal) -> Option<(String, Vec<String>)> {
    match &decision.searches[..] {
        _ if !decision.reason.has_candidates() => None,
        [only] if only.replayed.is_none() => {
            let mut lines = lines(only);
            Some((lines.remove(0), lines))
        }
        _ if decision.choice.is_none() => Some((NOT_TESTED.to_owned(), Vec::new())),
        _ => Some(opening_for_a_capture(decision, parts, goal)),
    }
}

fn opening_for_a_capture(decision: &Decision, parts: &[Part], goal: Goal) -> (String, Vec<String>) {
    let what = match goal {
        Goal::FirstResult => "first results",
        Goal::FirstCall => "first calls",
        _ => "calls",
    };
    let mix = replay::mix(decision, parts);
    let better = better(goal);
    let headline = if decision.searches.iter().any(Tuned::improves) {
        format!("Try {mix}: in a replay, that made the {what} {better}.")
    } else if decision.caveats.contains(&Caveat::BaselineNotMeasured) {
        format!("With {mix}, no setting that was tried made the {what} {better} in a replay.")
    } else {
        format!("Keep {mix}: in a replay, nothing that was tried made the {what} {better}.")
    };

    // The headline speaks for the models that have nothing more.
    let has_more = |tuned: &&Tuned| tuned.has_won() || tuned.has_cure() || tuned.processor.is_some();
    let lines = decision.searches.iter().filter(has_more).flat_map(lines).chain([replay::ALONE.to_owned()]);
    (headline, distinct(lines))
}

/// Writes what the goal measures, before and after.
fn figures(effect: Effect) -> [String; 2] {
    match effect {
        Effect::Time { before_ms, after_ms } => [before_ms, after_ms].map(time),
        Effect::Memory { before_bytes, after_bytes } => [before_bytes, after_bytes].map(size),
    }
}

fn better(goal: Goal) -> &'static str {
    match goal {
        Goal::Cpu => "lighter on the processor",
        Goal::Memory => "lighter on memory",
        _ => "faster",
    }
}

/// Tells of one model's search. The first line says what to do.
fn lines(tuned: &Tuned) -> Vec<String> {
    let Tuned { tuning, winner, .. } = tuned;
    let who = &winner.name;
    let [before, after] = figures(tuned.effect);
    let warm_up = tuned.warm_up.map(|warmed| words::warm_up(warmed, winner));

    let mut lines = Vec::new();
    match (tuning.goal, warm_up) {
        (_, _)
            if let Some(processor) = &tuned.processor
                && tuned.hands_over =>
        {
            let wait = time(median(&tuning.handovers.iter().map(|one| one.wait_ms).collect::<Vec<_>>()));
            let times = format!("takes {after} instead of {before}, and {who} takes over {wait} later");
            lines.push(format!(
                "Answer from {} while {who} warms up: the first result then {times}.",
                processor.setup.provider
            ));
            if tuning.stops_python {
                lines.push(format!("That holds for Rust and C#. {STOPS_PYTHON}"));
            }
        }
        (Goal::FirstCall, Some(warm_up)) => lines.push(format!("{} {who} with a warm-up. {warm_up}", order(winner))),
        (Goal::FirstResult, warm_up) => {
            if tuned.is_uncached {
                let times = format!("takes {after}, against {before} in the one start that built it");
                lines.push(format!("{} {who} and keep its engine: the first result then {times}.", order(winner)));
            } else {
                lines.push(search(tuned));
            }
            lines.extend(
                warm_up.map(|warm_up| format!("{warm_up} That moves the wait to start-up, and does not shorten it.")),
            );
        }
        (Goal::FirstCall, None) => lines.extend([search(tuned), format!("Its first call takes {after}.")]),
        _ => {}
    }
    lines.extend(tuned.processor.as_ref().map(|processor| beside_the_processor(winner, processor)));
    if tuning.goal.is_of_a_start() && warmed::pays_for_each_change(winner) {
        lines.push(format!("Each change of shape slows a call, which no warm-up cures. {}", words::FEWER_SHAPES));
    }
    let of_the_search = search(tuned);
    let has_advice = tuning.goal.is_of_a_start() && !lines.contains(&of_the_search);
    lines.push(match tuned.reason {
        Reason::NoneFaster if has_advice => "No other setting that was tried is clearly better.".to_owned(),
        _ => of_the_search,
    });
    if let Some(device) = &tuning.device
        && winner.setup.is_base()
        && tuning.goal == Goal::FirstResult
    {
        lines.push(format!(
            "To answer from {} only until {device} is warm, tune {device} alone.",
            winner.setup.provider
        ));
    }
    distinct(lines)
}

fn order(winner: &Candidate) -> &'static str {
    if winner.is_in_doubt() { "Try" } else { "Use" }
}

fn search(tuned: &Tuned) -> String {
    let default = &tuned.default.name;
    let to_start = if tuned.tuning.goal.is_of_a_start() { " to start" } else { "" };
    let [before, after] = figures(tuned.effect);
    let (than, figures) = match tuned.tuning.goal {
        Goal::Cpu => {
            ("lighter on the processor than", format!(" A call takes {after} of processor time in place of {before}."))
        }
        Goal::Memory => ("lighter on memory than", format!(" Its peak is {after} in place of {before}.")),
        _ => (&*format!("as fast{to_start} as"), String::new()),
    };
    let gain = tuned.confirmation.map(|gain| format!("{} {than} {default}{}", gain.times(), gain.in_brackets()));
    let keep = if tuned.default.as_seen == Some(false) { "The default settings are best for" } else { "Keep" };
    match (&tuned.reason, gain) {
        (Reason::LessTime | Reason::LessMemory, Some(gain)) => {
            let winner = &tuned.winner;
            let outputs = match (winner.measured_quality(), &tuned.tuning.agreement) {
                (Some(quality), _) if winner.standing() != Standing::Agrees => format!("it {}", quality::loss(quality)),
                (_, Some(found)) => format!("its outputs are within {}", small_percent(found.max_rel_error)),
                (_, None) => "its outputs were not compared".to_owned(),
            };
            format!("{} {}: it is {gain}, and {outputs}.{figures}", order(winner), winner.name)
        }
        (Reason::NoneFaster, Some(gain)) => {
            format!("{keep} {default}: the leader of the search was only {gain} when it was measured again.")
        }
        (Reason::NoneFaster, None) => {
            format!(
                "{keep} {default}: no setting that was tried is clearly {} with the same outputs.",
                better(tuned.tuning.goal)
            )
        }
        (Reason::NoSettingTested, _) => NOT_TESTED.to_owned(),
        _ => format!("{default} is not recommended, because its outputs are not known to be right."),
    }
}

fn beside_the_processor(winner: &Candidate, processor: &Candidate) -> String {
    let typical = |goal| [winner, processor].map(|candidate| time(median(&costs(goal, candidate))));
    let [own_start, other_start] = typical(Goal::FirstResult);
    let [own_call, other_call] = typical(Goal::Latency);
    let who = &winner.name;
    let other = &processor.setup.provider;
    let sooner = format!("{other} gives its first result sooner: {other_start} against {own_start}.");
    match speedup(Goal::Latency, winner, processor).verdict {
        _ if processor.disagrees() => sooner,
        Verdict::Slower => format!("{sooner} Its warm call takes {other_call}, against {own_call} on {who}."),
        _ => format!("{sooner} {who} is not clearly faster once warm either, so consider {other} alone."),
    }
}
