//! What a search for settings found.

use super::part::Part;
use super::quality;
use super::words::{self, NOT_TESTED};
use crate::analysis::Verdict;
use crate::analysis::figures::{costs, warmed};
use crate::decide::tune::{Tuned, speedup};
use crate::decide::{Caveat, Decision, Reason};
use crate::record::{Candidate, Goal, Standing};
use crate::stats::median;
use crate::text::{distinct, size, small_percent, time};
use crate::tune::STOPS_PYTHON;

/// The headline, and the lines after it.
pub fn opening(decision: &Decision, parts: &[Part], goal: Goal) -> (String, Vec<String>) {
    let tuned = parts.iter().filter_map(|part| Tuned::from_record(&part.record));
    // A program's headline says it for the models that have nothing more.
    let has_more =
        |tuned: &Tuned| decision.program.is_none() || tuned.has_won() || tuned.has_cure() || tuned.processor.is_some();
    let has_gain = tuned.clone().any(|tuned| tuned.has_won() || tuned.after_ms < tuned.before_ms);
    let mut lines: Vec<_> = tuned.filter(has_more).flat_map(|tuned| self::lines(&tuned)).collect();
    let Some(program) = &decision.program else { return (lines.remove(0), lines) };

    let (what, rest) = match goal {
        Goal::FirstResult => {
            ("first results", "Each was timed in a process of its own, and later calls are not counted.")
        }
        Goal::FirstCall => ("first calls", "That is after any warm-up, which the program has to make."),
        Goal::Latency | Goal::Throughput => ("calls", "Start-up is not counted: a replay weighs that too."),
        Goal::Cpu => ("calls", "That is processor time. Start-up is not counted."),
        Goal::Memory => ("calls", "Each model's memory was measured in a process of its own."),
    };
    let mix = super::headline::mix(decision, program, parts);
    let better = better(goal);
    let headline = if decision.choice.is_none() {
        return (NOT_TESTED.to_owned(), Vec::new());
    } else if let Some((before_ms, after_ms)) =
        program.before_ms.zip(program.after_ms).filter(|(before, after)| after < before)
    {
        format!(
            "{} {mix}: the program's {what} take {} in place of {}.",
            words::order("Run", decision),
            time(after_ms),
            time(before_ms)
        )
    } else if has_gain {
        format!("Try {mix}: in a replay, that made the program's {what} {better}.")
    } else if decision.is_unlike_the_program() {
        format!("In a replay, nothing that was tried made the {what} of {mix} {better}.")
    } else if decision.caveats.contains(&Caveat::BaselineNotMeasured) {
        format!("With {mix}, no setting that was tried made the program's {what} {better}.")
    } else {
        format!("Keep {mix}: nothing that was tried made the program's {what} {better}.")
    };
    lines.push(rest.to_owned());
    (headline, distinct(lines))
}

fn better(goal: Goal) -> &'static str {
    match goal {
        Goal::Cpu => "lighter on the processor",
        Goal::Memory => "lighter on memory",
        _ => "faster",
    }
}

/// For one model. The first says what to do.
pub fn lines(tuned: &Tuned) -> Vec<String> {
    let Tuned { tuning, winner, .. } = *tuned;
    let who = &winner.name;
    let [before, after] = [tuned.before_ms, tuned.after_ms].map(time);
    let warm_up = tuned.warm_up.map(|warmed| words::warm_up(warmed, winner));

    let mut lines = Vec::new();
    match (tuning.goal, warm_up) {
        (_, _)
            if let Some(processor) = tuned.processor
                && tuned.hands_over =>
        {
            let wait = time(median(&tuning.handovers.iter().map(|one| one.wait_ms).collect::<Vec<_>>()));
            let times = format!("takes {after} instead of {before}, and {who} takes over {wait} later");
            lines.push(format!(
                "Answer from {} while {who} warms up: the first result then {times}.",
                processor.provider
            ));
            lines.extend(tuning.stops_python.then(|| format!("That holds for Rust and C#. {STOPS_PYTHON}")));
        }
        (Goal::FirstCall, Some(warm_up)) => {
            lines.push(format!("{} {who}, whose first call is slow. {warm_up}", order(winner)))
        }
        (Goal::FirstResult, warm_up) => {
            lines.push(match tuned.is_uncached {
                true => format!("{} {who} and keep its engine: the first result then takes {after}, against {before} in the one start that built it.", order(winner)),
                false => search(tuned),
            });
            lines.extend(
                warm_up.map(|warm_up| format!("{warm_up} That moves the wait to start-up, and does not shorten it.")),
            );
        }
        (Goal::FirstCall, None) => lines.extend([search(tuned), format!("Its first call takes {after}.")]),
        _ => {}
    }
    lines.extend(tuned.processor.map(|processor| beside_the_processor(winner, processor)));
    if tuning.goal.is_of_a_start() && warmed::pays_for_each_change(winner) {
        lines.push(format!("Each change of shape slows a call, which no warm-up cures. {}", words::FEWER_SHAPES));
    }
    lines.push(search(tuned));
    if let Some(device) = &tuning.device
        && winner.setup.is_base()
        && tuning.goal == Goal::FirstResult
    {
        lines.push(format!("To answer from {} only until {device} is warm, tune {device} alone.", winner.provider));
    }
    distinct(lines)
}

fn order(winner: &Candidate) -> &'static str {
    if winner.is_in_doubt() { "Try" } else { "Use" }
}

fn search(tuned: &Tuned) -> String {
    let default = &tuned.default.name;
    let to_start = if tuned.tuning.goal.is_of_a_start() { " to start" } else { "" };
    let [before, after] = [tuned.before_ms, tuned.after_ms];
    let (than, figures) = match tuned.tuning.goal {
        Goal::Cpu => (
            "lighter on the processor than",
            format!(" A call takes {} of processor time in place of {}.", time(after), time(before)),
        ),
        Goal::Memory => (
            "lighter on memory than",
            format!(" Its peak is {} in place of {}.", size(after as u64), size(before as u64)),
        ),
        _ => (&*format!("as fast{to_start} as"), String::new()),
    };
    let gain = tuned.confirmation.map(|gain| format!("{} {than} {default}{}", gain.times(), gain.in_brackets()));
    let keep = if tuned.default.as_seen == Some(false) { "The default settings are best for" } else { "Keep" };
    match (&tuned.reason, gain) {
        (Reason::LessTime | Reason::LessMemory, Some(gain)) => {
            let (winner, found) = (tuned.winner, tuned.tuning.agreement.as_ref());
            let outputs = match winner.measured_quality().filter(|_| winner.standing() != Standing::Agrees) {
                Some(own) => format!("it {}", quality::loss(own)),
                None => found.map_or("its outputs were not compared".to_owned(), |found| {
                    format!("its outputs are within {}", small_percent(found.max_rel_error))
                }),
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
    let (who, other) = (&winner.name, &processor.provider);
    let sooner = format!("{other} gives its first result sooner: {other_start} against {own_start}.");
    match speedup(Goal::Latency, winner, processor).verdict {
        _ if processor.disagrees() => sooner,
        Verdict::Slower => format!("{sooner} Its warm call takes {other_call}, against {own_call} on {who}."),
        _ => format!("{sooner} {who} is not clearly faster once warm either, so consider {other} alone."),
    }
}
