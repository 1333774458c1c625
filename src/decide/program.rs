//! Which set-up a program should run with, by its own runs. It keeps its own unless another is clearly better.

use super::decision::{Caveat, Decision};
use super::eligibility;
use super::reason::Reason;
use super::tuned::{USUAL_ROUNDS, WORTHWHILE};
use crate::analysis::{Compared, SetUps, Speedup, Verdict};
use crate::record::{Candidate, Ending, Measure, Trial};
use crate::stats::FEWEST;

/// A winner's whole interval is above this. Runs are far apart in time, so drift cancels less than between turns.
const SURELY: f64 = 1.01;
/// A choice that is worse by this factor in something else says so.
const COSTLY: f64 = 1.1;
/// An undecided gain is worth more rounds from here on.
const PROMISING: f64 = 1.05;

pub fn decide(compared: &Compared) -> Decision {
    let record = &compared.record;
    let Some(set_ups) = SetUps::from_record(record) else { return Decision::none(compared, Reason::NothingMeasured) };
    let eligible = set_ups.others.iter().filter(|other| eligibility::exclusion(other, &record.candidates).is_none());
    let mut gains: Vec<_> = eligible.map(|&other| (other, set_ups.gain(other))).collect();
    gains.sort_by(|(_, one), (_, other)| other.speedup.total_cmp(&one.speedup));
    let is_a_winner = |(_, gain): &&(&Candidate, Speedup)| has_won(*gain);
    let winner = gains.iter().find(is_a_winner).copied();

    let reason = match (record.tuning(), winner) {
        (_, Some(_)) if set_ups.measure == Measure::Memory => Reason::LessMemory,
        (_, Some(_)) => Reason::LessTime,
        _ if !gains.is_empty() && record.rounds() < FEWEST => Reason::TooFewRounds,
        (Some(tuning), _) if tuning.tested == 0 => Reason::NoSettingTested,
        (None, _) if gains.is_empty() => Reason::OnlyCandidate,
        _ => Reason::NoneFaster,
    };
    let mut decision = Decision::none(compared, reason);
    if let Some((choice, gain)) = winner {
        decision.choice = Some(choice.name.clone());
        decision.gain = Some(gain);
        decision.caveats.extend(costs(&set_ups, choice));
        let is_level = |other: &Candidate| set_ups.between(other, choice, set_ups.measure).verdict != Verdict::Faster;
        let level = gains.iter().filter(is_a_winner).skip(1).filter(|(other, _)| is_level(other));
        let with: Vec<_> = level.map(|(other, _)| other.name.clone()).collect();
        if !with.is_empty() {
            decision.caveats.push(Caveat::Tied { with });
        }
    } else if matches!(decision.reason, Reason::OnlyCandidate | Reason::NoneFaster) {
        decision.choice = Some(set_ups.baseline.name.clone());
        let promising = gains.first().filter(|(_, gain)| gain.speedup >= PROMISING && record.ending != Ending::Clear);
        let may_be =
            |&(other, speedup): &(&Candidate, _)| Caveat::MayBeFaster { candidates: vec![other.name.clone()], speedup };
        decision.caveats.extend(promising.map(may_be));
    }

    if let Some(tuning) = record.tuning() {
        let untried = Trial::count_untried(&tuning.trials);
        let is_doubtful = winner.is_none() && !gains.is_empty() && record.rounds() < USUAL_ROUNDS;
        if untried > 0 || is_doubtful {
            decision.caveats.push(Caveat::BudgetTooSmall { untried, enough_ms: tuning.enough_ms });
        }
    }
    decision
}

pub fn has_won(gain: Speedup) -> bool {
    gain.low > Some(SURELY) && gain.speedup >= WORTHWHILE
}

/// What the choice clearly loses, of all that was not the goal.
fn costs(set_ups: &SetUps, choice: &Candidate) -> Vec<Caveat> {
    let time = if set_ups.baseline.runs().any(|run| run.exit.is_none()) { Measure::Call } else { Measure::Time };
    let cost = |measure: Measure| {
        let speedup = set_ups.between(choice, set_ups.baseline, measure);
        let is_clear = speedup.verdict == Verdict::Faster && speedup.speedup >= COSTLY;
        is_clear.then_some(Caveat::Costs { measure, factor: speedup.speedup })
    };
    [time, Measure::Cpu, Measure::Memory]
        .into_iter()
        .filter(|&measure| measure != set_ups.measure)
        .filter_map(cost)
        .collect()
}
