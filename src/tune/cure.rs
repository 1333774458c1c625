//! What a slow start is cured by beyond its settings, and its time before and after, from new processes.

use super::code;
use super::goal::Goal;
use super::race::{Race, name};
use crate::analysis::warmed::{self, FEWER_SHAPES, Warmed};
use crate::analysis::{Figures, Speedup, Verdict};
use crate::error::Result;
use crate::measure::Effort;
use crate::plan::Wanted;
use crate::record::Candidate;
use crate::stats::median;
use crate::text::units::{Millis, time};

/// A first call that is slower than the next by less is not worth code.
const WORTH_A_WARM_UP: f64 = 1.25;
const MOST_HANDOVERS: usize = 5;

pub struct Cure {
    pub before_ms: Millis,
    pub after_ms: Millis,
    pub warm_up: Option<Warmed>,
    /// The processor answers until the winner is warm.
    pub hands_over: bool,
    pub lines: Vec<String>,
}

/// All took turns in the same rounds. `default` and `cured` are one if no setting won.
pub fn of(
    race: &mut Race,
    winner: &Wanted,
    (default, cured): (&Candidate, &Candidate),
    processor: Option<&Candidate>,
) -> Result<Cure> {
    let (warmed, first_calls) = (Warmed::of(cured), Warmed::before(cured));
    let gain = Speedup::of(first_calls.iter().copied().zip(warmed.after(cured)), 0.05);
    let warm_up = Some(warmed).filter(|_| gain.verdict == Verdict::Faster && gain.speedup >= WORTH_A_WARM_UP);
    let mut cure = match race.goal {
        Goal::FirstCall => first_call(winner, (default, cured), warm_up),
        _ => first_result(race, winner, (default, cured), warm_up),
    };
    if let Some(processor) = processor.filter(|_| !cured.setup.is_base()) {
        beside_the_processor(race, winner, [cured, processor], &mut cure)?;
    }
    if warmed::pays_for_each_change(cured) {
        cure.lines.push(format!(
            "A call is slower whenever its shape is not the last one, which no warm-up cures. {FEWER_SHAPES}"
        ));
    }
    Ok(cure)
}

fn first_call(winner: &Wanted, (default, cured): (&Candidate, &Candidate), warm_up: Option<Warmed>) -> Cure {
    let (before_ms, unwarmed, who) = (median(&Warmed::before(default)), median(&Warmed::before(cured)), name(winner));
    let line = match warm_up {
        Some(warmed) => format!("Use {who}, whose first call is slow. {}", warmed.cures(cured, "that call", before_ms)),
        None => format!(
            "Use {who} with no warm-up: its first call takes {}, and later ones are not clearly faster.",
            time(unwarmed)
        ),
    };
    Cure {
        before_ms,
        after_ms: warm_up.map_or(unwarmed, |warmed| warmed.ms),
        warm_up,
        hands_over: false,
        lines: vec![line],
    }
}

fn first_result(
    race: &Race,
    winner: &Wanted,
    (default, cured): (&Candidate, &Candidate),
    warm_up: Option<Warmed>,
) -> Cure {
    let start = |candidate| median(&Goal::FirstResult.costs(candidate));
    // epbench keeps this cache, and a program that does not ask for it starts as for the first time ever.
    let has_it = race.program().is_some_and(|program| program.engine_cache == Some(true));
    let uncached = default
        .priming
        .as_ref()
        .filter(|_| default.setup.was_given_a_cache() && !has_it)
        .map(|round| round.startup.first_result_ms());
    // The answer comes after the warm-up, whose first shape a start holds already.
    let warming = warm_up
        .zip(Figures::of(cured))
        .map_or(0.0, |(warmed, figures)| figures.total(warmed.calls() as u64 + 1) - figures.total(1));
    let (before_ms, after_ms) = (uncached.unwrap_or(start(default)), start(cured) + warming);
    let (who, before, after) = (name(winner), time(before_ms), time(after_ms));
    let mut lines = vec![match uncached {
        Some(_) => format!(
            "Use {who} and keep its engine: the first answer then takes {after}, against {before} in the one start that built it."
        ),
        None if default.spec == cured.spec => format!("Use {who}, whose first answer takes {after}."),
        None => format!("Use {who}: the first answer then takes {after}, against {before} with {}.", default.spec),
    }];
    lines.extend(warm_up.map(|warmed| {
        let cures = warmed.cures(cured, "its first call", median(&Warmed::before(cured)));
        format!("{cures} That moves the wait to start-up, and does not shorten it.")
    }));
    Cure { before_ms, after_ms, warm_up, hands_over: false, lines }
}

/// Says if the processor answers sooner, and lets it answer meanwhile where that wins.
fn beside_the_processor(race: &mut Race, winner: &Wanted, [own, base]: [&Candidate; 2], cure: &mut Cure) -> Result<()> {
    let against = |goal: Goal| Speedup::of(goal.costs(own).into_iter().zip(goal.costs(base)), 0.05).verdict;
    if against(Goal::FirstResult) != Verdict::Faster {
        return Ok(());
    }
    let [(own_ms, own_warm), (base_ms, base_warm)] = [own, base]
        .map(|candidate| (Goal::FirstResult.costs(candidate), time(median(&Goal::Latency.costs(candidate)))));
    let (who, other) = (name(winner), &base.provider);
    let sooner = format!(
        "{other} answers sooner from the program's start: {} against {}",
        time(median(&base_ms)),
        time(median(&own_ms))
    );
    let line = match against(Goal::Latency) {
        _ if own.disagrees() || base.disagrees() => format!("{sooner}. The outputs of {who} and {other} differ."),
        Verdict::Slower => format!("{sooner}. Once warm it takes {base_warm} a call, and {who} {own_warm}."),
        _ => format!("{sooner}. {who} is not clearly faster once warm either, so consider {other} alone."),
    };
    let stops_python = code::stops_python(own);
    let may_hand_over = race.goal == Goal::FirstResult
        // A watched program is in Python.
        && !(stops_python && race.program().is_some())
        && against(Goal::Latency) == Verdict::Slower
        && !own.disagrees()
        && !base.disagrees();
    let (place, mut starts) = (race.enter(std::slice::from_ref(winner))?[0], Vec::new());
    for done in (0..MOST_HANDOVERS).filter(|_| may_hand_over && !own.on_device) {
        if done > 0 && race.spent_ms() + race.pool.process_ms(place, Effort::Verdict) > race.allowance.ceiling_ms() {
            break;
        }
        match race.pool.bench.hand_over(place) {
            Ok(times) => starts.push(times),
            Err(fault) => return race.pool.bench.fail(place, fault).map(|_| cure.lines.push(line)),
        }
    }
    // The processor's start is known to be clearly shorter. These show that it stays so in such a program.
    let (answers, waits): (Vec<_>, Vec<_>) = starts.into_iter().unzip();
    if answers.is_empty() || own_ms.iter().any(|&own| own <= median(&answers)) {
        cure.lines.push(line);
        return Ok(());
    }
    (cure.after_ms, cure.hands_over) = (median(&answers), true);
    let [before, after, wait] = [cure.before_ms, cure.after_ms, median(&waits)].map(time);
    let opening = format!(
        "Answer from {other} while {who} warms up: the first answer then takes {after} instead of {before}, and {who} takes over {wait} later."
    );
    cure.lines = vec![
        opening,
        format!("{other} answers sooner, and {who} is faster once warm: {own_warm} a call against {base_warm}."),
    ];
    cure.lines.extend(stops_python.then(|| format!("That holds for Rust and C#. {}", code::STOPS_PYTHON)));
    Ok(())
}
