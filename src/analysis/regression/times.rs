//! One time, old against new.
//!
//! The rounds are not pairs, and the machine's state between them shows in neither's interval.
//! A slowdown is beyond the noise only if the low end of its interval is above an allowance for that.

use serde::Serialize;

use super::gate::{DiffLimits, Gated, Judgement, is_far_over};
use crate::analysis::figures::{Estimate, Figures};
use crate::record::{BlockKind, Candidate};
use crate::stats::{self, log};
use crate::text::Millis;

/// One stall of the machine adds this much to a single step, and can double a short one or a tail.
const STALL_MS: Millis = 50.0;

#[derive(Debug, Serialize)]
pub struct TimeChange {
    pub candidate: String,
    pub phase: Gated,
    pub old_ms: Millis,
    pub new_ms: Millis,
    /// The new time over the old, less one, and its 95% interval.
    pub slowdown: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub judgement: Judgement,
}

/// Gives the time of a phase. There is none for a phase that is no time, or for a p99 of too few calls.
pub fn estimate(phase: Gated, candidate: &Candidate, figures: &Figures) -> Option<Estimate> {
    let start = &figures.phases.start;
    Some(match phase {
        Gated::Load => start.load,
        Gated::Provider => start.provider,
        Gated::Session => start.session,
        Gated::FirstRun => start.first_run,
        Gated::FirstCall => start.first_call,
        Gated::FirstResult => start.first_result,
        Gated::Steady => figures.phases.steady,
        Gated::P99 => {
            let processes: Vec<_> = candidate.rounds.iter().map(|round| round.samples(BlockKind::Steady)).collect();
            let (low, high) = stats::tail_interval(&processes, 0.99).unzip();
            Estimate { ms: figures.latency.p99?, low, high }
        }
        Gated::Memory | Gated::Outputs | Gated::Rate | Gated::Accuracy => return None,
        Gated::Whole | Gated::Runtime | Gated::Cpu => return None,
    })
}

impl TimeChange {
    /// Whether it fails only because it is so large.
    pub fn is_unproved(&self, gate: &DiffLimits) -> bool {
        self.judgement == Judgement::Regression && self.low.is_none_or(|low| low <= gate.allowance)
    }

    /// Judges two runs that have no interval, each of which may be off by the allowance.
    pub fn of_single_runs(&self, gate: &DiffLimits) -> Judgement {
        let gates = gate.phases.contains(&self.phase) && self.slowdown > gate.max_slowdown;
        let noise = 2.0 * gate.allowance;
        match self.slowdown {
            slowdown if slowdown > noise && gates => Judgement::Regression,
            slowdown if slowdown > noise => Judgement::Slower,
            slowdown if slowdown > gate.allowance && gates => Judgement::NotJudged,
            slowdown if (1.0 + slowdown) * (1.0 + noise) < 1.0 => Judgement::Faster,
            _ => Judgement::WithinNoise,
        }
    }

    /// The interval is recovered from those of the two medians (Zou and Donner 2008).
    pub fn between(candidate: &str, phase: Gated, old: Estimate, new: Estimate, gate: &DiffLimits) -> Self {
        let centre = log(new.ms) - log(old.ms);
        let reach = |of_old: Option<Millis>, of_new: Option<Millis>| {
            Some((log(of_old?) - log(old.ms)).hypot(log(of_new?) - log(new.ms)))
        };
        let share = |logarithm: f64| logarithm.min(100.0).exp_m1();
        let low = reach(old.high, new.low).map(|reach| share(centre - reach));
        let high = reach(old.low, new.high).map(|reach| share(centre + reach));
        let gates = gate.phases.contains(&phase) && share(centre) > gate.max_slowdown;
        // The warm call is a median of many, which no stall moves.
        let unstalled_ms = if phase == Gated::Steady { new.ms } else { (new.ms - STALL_MS).max(new.ms / 5.0) };
        let limit = gate.max_slowdown.max(gate.allowance);
        let judgement = match low.zip(high) {
            _ if gates && is_far_over(share(log(unstalled_ms) - log(old.ms)), limit) => Judgement::Regression,
            None => Judgement::TooFewRounds,
            Some((low, _)) if low > gate.allowance && gates => Judgement::Regression,
            Some((low, _)) if low > gate.allowance => Judgement::Slower,
            Some(_) if gates && share(centre) > gate.allowance => Judgement::NotJudged,
            Some((_, high)) if (1.0 + high) * (1.0 + gate.allowance) < 1.0 => Judgement::Faster,
            Some(_) => Judgement::WithinNoise,
        };
        let candidate = candidate.to_owned();
        let slowdown = share(centre);
        Self { candidate, phase, old_ms: old.ms, new_ms: new.ms, slowdown, low, high, judgement }
    }
}
