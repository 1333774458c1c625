//! Whether the leader of a model's search has won, and what cures a slow start beyond its settings.

use super::eligibility::{self, Exclusion};
use super::reason::Reason;
use super::warm_up;
use crate::analysis::figures::costs;
use crate::analysis::{Figures, Speedup, Verdict, Warmed};
use crate::record::{Candidate, Goal, Handover, Record, Replayed, Tuning};
use crate::stats::median;
use crate::text::Millis;

/// A smaller gain is not worth a line of settings.
pub const WORTHWHILE: f64 = 1.02;
/// A full confirmation has so many rounds.
pub const USUAL_ROUNDS: usize = 5;

/// The outcome of one search.
#[derive(Debug, Clone)]
pub struct Tuned {
    pub tuning: Tuning,
    pub replayed: Option<Replayed>,
    pub default: Candidate,
    /// It is the default itself, unless the leader was confirmed.
    pub winner: Candidate,
    /// The leader's speed-up over the default, from new processes.
    pub confirmation: Option<Speedup>,
    pub reason: Reason,
    pub effect: Effect,
    /// The time before is that of the one start that built the engine.
    pub is_uncached: bool,
    pub warm_up: Option<Warmed>,
    /// The processor's candidate, if it gives its first result clearly sooner than the winner.
    pub processor: Option<Candidate>,
    /// The processor answers until the winner is warm.
    pub hands_over: bool,
}

/// What the goal measures, with the default and with all that the winner's code does.
#[derive(Debug, Clone, Copy)]
pub enum Effect {
    Time { before_ms: Millis, after_ms: Millis },
    Memory { before_bytes: u64, after_bytes: u64 },
}

/// After a warm-up all settings make about the same first call, so the best is the one that is warm soonest.
pub fn measure_for(goal: Goal) -> Goal {
    if goal == Goal::FirstCall { Goal::FirstResult } else { goal }
}

pub fn speedup(goal: Goal, baseline: &Candidate, candidate: &Candidate) -> Speedup {
    Speedup::from_pairs(costs(goal, baseline).into_iter().zip(costs(goal, candidate)), 0.05)
}

impl Tuned {
    /// `None` unless the record is of a search whose default was measured.
    pub fn from_record(record: &Record) -> Option<Self> {
        let tuning = record.tuning()?;
        let measured = |index: usize| record.candidates.get(index).filter(|candidate| candidate.is_measured());
        let exclusion = |candidate| eligibility::exclusion(candidate, &record.candidates);
        let default = measured(tuning.default)?;

        let agrees = |leader: &Candidate| {
            leader.is_within_drop().unwrap_or(tuning.agreement.as_ref().is_none_or(|found| found.agrees))
        };
        let leader = tuning.leader.filter(|&index| index != tuning.default).and_then(measured);
        let leader = leader.filter(|&leader| agrees(leader) && exclusion(leader).is_none());
        let confirmation = leader.map(|leader| speedup(measure_for(tuning.goal), default, leader));
        let has_won = confirmation.is_some_and(|gain| gain.verdict == Verdict::Faster && gain.speedup >= WORTHWHILE);
        let winner = if has_won { leader? } else { default };

        let reason = match exclusion(default) {
            Some(Exclusion::NoOriginal) => Reason::NoOriginal,
            Some(_) => Reason::NoneEligible,
            None if has_won && tuning.goal == Goal::Memory => Reason::LessMemory,
            None if has_won => Reason::LessTime,
            None if tuning.tested == 0 => Reason::NoSettingTested,
            None => Reason::NoneFaster,
        };
        let [before, after] = [default, winner].map(|candidate| median(&costs(tuning.goal, candidate)));
        let effect = match tuning.goal {
            Goal::Memory => Effect::Memory { before_bytes: before as u64, after_bytes: after as u64 },
            _ => Effect::Time { before_ms: before, after_ms: after },
        };
        let mut tuned = Self {
            tuning: tuning.clone(),
            replayed: record.replayed().cloned(),
            default: default.clone(),
            winner: winner.clone(),
            confirmation,
            reason,
            effect,
            is_uncached: false,
            warm_up: None,
            processor: None,
            hands_over: false,
        };
        if tuning.goal.is_of_a_start() && tuned.reason.has_candidates() {
            tuned.cure_the_start(tuning.processor.and_then(measured));
            tuned.add_handovers(tuning.handovers.clone());
        }
        Some(tuned)
    }

    fn cure_the_start(&mut self, processor: Option<&Candidate>) {
        let Self { default, winner, effect: Effect::Time { before_ms, after_ms }, .. } = self else { return };
        self.warm_up = warm_up::advised(winner);
        if self.tuning.goal == Goal::FirstCall {
            *before_ms = median(&Warmed::before(default));
            *after_ms = self.warm_up.map_or(median(&Warmed::before(winner)), |warmed| warmed.ms);
        } else {
            // epbench keeps this cache, and a program that does not ask for it starts as for the first time ever.
            let has_cache = self.replayed.as_ref().is_some_and(|seen| seen.engine_cache == Some(true));
            if let Some(first_ever) = &default.priming
                && default.setup.was_given_a_cache()
                && !has_cache
            {
                *before_ms = first_ever.startup.first_result_ms();
                self.is_uncached = true;
            }
            // The result comes after the warm-up, whose first shape a start holds already.
            if let Some((warmed, figures)) = self.warm_up.zip(Figures::from_candidate(winner)) {
                *after_ms += figures.total(warmed.calls() as u64 + 1) - figures.total(1);
            }
        }

        if let Some(processor) = processor
            && !winner.setup.is_base()
            && speedup(Goal::FirstResult, winner, processor).verdict == Verdict::Faster
        {
            self.processor = Some(processor.clone());
        }
    }

    /// The processor's start is known to be clearly shorter. These show whether it stays so in a program that hands over.
    pub fn add_handovers(&mut self, handovers: Vec<Handover>) {
        let starts: Vec<_> = handovers.iter().map(|handover| handover.first_result_ms).collect();
        self.tuning.handovers = handovers;
        if let Effect::Time { after_ms, .. } = &mut self.effect
            && !starts.is_empty()
            && costs(Goal::FirstResult, &self.winner).iter().all(|&ms| ms > median(&starts))
        {
            *after_ms = median(&starts);
            self.hands_over = true;
        }
    }

    /// Whether it is worth measuring a start that the processor answers for.
    pub fn may_hand_over(&self) -> bool {
        let is_slower_warm = |processor| speedup(Goal::Latency, &self.winner, processor).verdict == Verdict::Slower;
        self.tuning.goal == Goal::FirstResult
            && !self.winner.setup.on_device
            && self.processor.as_ref().is_some_and(|processor| !processor.disagrees() && is_slower_warm(processor))
    }

    pub fn has_won(&self) -> bool {
        matches!(self.reason, Reason::LessTime | Reason::LessMemory)
    }

    /// The winner's speed-up, unless the winner is the default.
    pub fn gain(&self) -> Option<Speedup> {
        if self.has_won() { self.confirmation } else { None }
    }

    pub fn has_cure(&self) -> bool {
        self.warm_up.is_some() || self.hands_over || self.is_uncached
    }

    pub fn has_choice(&self) -> bool {
        self.has_cure() || self.has_won() || self.reason == Reason::NoneFaster
    }

    /// Whether its settings or its cure make anything better.
    pub fn improves(&self) -> bool {
        self.has_won() || matches!(self.effect, Effect::Time { before_ms, after_ms } if after_ms < before_ms)
    }

    /// Whether its code does more than the watched program does, or than the plainest session.
    pub fn changes_something(&self) -> bool {
        let Candidate { setup, spec, as_seen, .. } = &self.winner;
        let has_settings = *spec != setup.provider || setup.session != Default::default() || setup.was_given_a_cache();
        self.has_won() || self.has_cure() || as_seen.map_or(has_settings, |as_seen| !as_seen)
    }

    /// Whether more rounds might confirm the leader.
    pub fn is_doubtful(&self) -> bool {
        self.confirmation.is_some_and(|gain| gain.verdict == Verdict::Undecided && gain.speedup >= WORTHWHILE)
    }
}
