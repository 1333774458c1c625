//! Whether the leader of a search has won, and what cures a slow start beyond its settings.

use super::decision::{Caveat, Decision, Exclusion, ModelChoice, Program, Reason};
use super::{eligibility, replay, ship, warm_up};
use crate::analysis::figures::costs;
use crate::analysis::{Compared, Figures, Speedup, Verdict, Warmed};
use crate::record::{Candidate, Goal, Record, Trial, Tuning};
use crate::stats::median;
use crate::text::Millis;

/// A smaller gain is not worth a line of settings.
pub const WORTHWHILE: f64 = 1.02;
/// A full confirmation.
pub const USUAL_ROUNDS: usize = 5;

/// The outcome of one search.
pub struct Tuned<'a> {
    pub tuning: &'a Tuning,
    pub default: &'a Candidate,
    /// The default itself, unless the leader was confirmed.
    pub winner: &'a Candidate,
    /// The default against the leader, from new processes.
    pub confirmation: Option<Speedup>,
    pub reason: Reason,
    /// What the goal measures, with the default and with all that the code does. For memory they are bytes.
    pub before_ms: Millis,
    pub after_ms: Millis,
    /// `before_ms` is of the one start that built the engine.
    pub is_uncached: bool,
    pub warm_up: Option<Warmed>,
    /// Where it gives its first result clearly sooner than the winner.
    pub processor: Option<&'a Candidate>,
    /// It answers until the winner is warm.
    pub hands_over: bool,
}

pub fn decide(parts: &[&Compared]) -> Decision {
    let all: Vec<_> = parts.iter().filter_map(|part| Some((*part, Tuned::from_record(&part.record)?))).collect();
    // How often the program pays what the goal measures.
    let times = |part: &Compared, tuned: &Tuned| match &part.record.replayed {
        Some(_) if tuned.tuning.goal == Goal::Memory => 1.0,
        Some(seen) if tuned.tuning.goal.is_of_a_start() => seen.created as f64,
        Some(seen) => seen.calls as f64,
        None => 1.0,
    };
    let weight = |(part, tuned): &(&Compared, Tuned)| {
        (tuned.has_choice(), tuned.has_won(), times(part, tuned) * (tuned.before_ms - tuned.after_ms))
    };
    let Some((part, lead)) = all.iter().reduce(|a, b| if weight(b) > weight(a) { b } else { a }) else {
        return Decision::none(parts[0], Reason::NothingMeasured);
    };

    let mut decision = Decision::none(part, lead.reason.clone());
    if part.record.replayed.is_none() {
        decision.baseline.clone_from(&lead.default.name);
    } else if lead.has_choice() && lead.default.as_seen != Some(true) {
        decision.caveats.push(Caveat::BaselineNotMeasured);
    }
    decision.choice = lead.has_choice().then(|| lead.winner.name.clone());
    decision.gain = if lead.has_won() { lead.confirmation } else { None };
    decision
        .caveats
        .extend(all.iter().filter(|(_, tuned)| tuned.has_won()).flat_map(|(_, tuned)| ship::caveats(tuned.winner)));
    let untried = all.iter().map(|(_, tuned)| Trial::count_untried(&tuned.tuning.trials)).sum();
    if untried > 0 || all.iter().any(|(part, tuned)| tuned.is_doubtful() && part.record.rounds() < USUAL_ROUNDS) {
        // The models of a program share the budget equally.
        let enough_ms = all.len() as f64 * all.iter().map(|(_, tuned)| tuned.tuning.enough_ms).fold(0.0, f64::max);
        decision.caveats.push(Caveat::BudgetTooSmall { untried, enough_ms });
    }

    if let Some(seen) = &part.record.replayed {
        if all.len() < seen.models {
            decision.caveats.push(Caveat::ModelsMissing { covered: all.len(), all: seen.models });
        }
        decision.caveats.extend(replay::doubts(parts));
        // The models' peaks, each in a process of its own, do not add up to the program's.
        let adds_up = lead.tuning.goal != Goal::Memory && !decision.is_unlike_the_program();
        let sum = |ms: fn(&Tuned) -> Millis| {
            adds_up.then(|| all.iter().map(|(part, tuned)| times(part, tuned) * ms(tuned)).sum())
        };
        let choice = |(part, tuned): &(&Compared, Tuned)| ModelChoice {
            model: part.record.replayed.iter().map(|seen| seen.name.clone()).collect(),
            best: tuned.has_choice().then(|| tuned.winner.label()),
            totals: Vec::new(),
            candidate: tuned.winner.name.clone(),
        };
        let models = all.iter().map(choice).collect();
        let [before_ms, after_ms] = [sum(|tuned| tuned.before_ms), sum(|tuned| tuned.after_ms)];
        decision.program = Some(Program { before_ms, after_ms, models, ..Program::default() });
    }
    decision
}

/// After a warm-up all settings make about the same first call, so the best is the one that is warm soonest.
pub fn measure_for(goal: Goal) -> Goal {
    if goal == Goal::FirstCall { Goal::FirstResult } else { goal }
}

pub fn speedup(goal: Goal, baseline: &Candidate, candidate: &Candidate) -> Speedup {
    Speedup::from_pairs(costs(goal, baseline).into_iter().zip(costs(goal, candidate)), 0.05)
}

impl<'a> Tuned<'a> {
    /// `None` unless it is of a model's search whose default was measured.
    pub fn from_record(record: &'a Record) -> Option<Self> {
        let tuning = record.tuning.as_ref().filter(|_| record.subject.is_none())?;
        let measured = |place: usize| record.candidates.get(place).filter(|candidate| candidate.is_measured());
        let exclusion = |candidate| eligibility::exclusion(candidate, &record.candidates);
        let default = measured(tuning.default)?;
        let agrees = |leader: &Candidate| {
            leader.is_within_drop().unwrap_or(tuning.agreement.as_ref().is_none_or(|found| found.agrees))
        };
        let leader = tuning.leader.filter(|&place| place != tuning.default).and_then(measured);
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
        let [before_ms, after_ms] = [default, winner].map(|candidate| median(&costs(tuning.goal, candidate)));
        let mut tuned = Self {
            tuning,
            default,
            winner,
            confirmation,
            reason,
            before_ms,
            after_ms,
            is_uncached: false,
            warm_up: None,
            processor: None,
            hands_over: false,
        };
        if tuning.goal.is_of_a_start() && tuned.reason.has_candidates() {
            tuned.cure_the_start(record, tuning.processor.and_then(measured));
        }
        Some(tuned)
    }

    fn cure_the_start(&mut self, record: &Record, processor: Option<&'a Candidate>) {
        let Self { tuning, default, winner, .. } = *self;
        self.warm_up = warm_up::advised(winner);
        if tuning.goal == Goal::FirstCall {
            self.before_ms = median(&Warmed::before(default));
            self.after_ms = self.warm_up.map_or(median(&Warmed::before(winner)), |warmed| warmed.ms);
        } else {
            // epbench keeps this cache, and a program that does not ask for it starts as for the first time ever.
            let has_cache = record.replayed.as_ref().is_some_and(|seen| seen.engine_cache == Some(true));
            if let Some(first_ever) = &default.priming
                && default.setup.was_given_a_cache()
                && !has_cache
            {
                self.before_ms = first_ever.startup.first_result_ms();
                self.is_uncached = true;
            }
            // The result comes after the warm-up, whose first shape a start holds already.
            if let Some((warmed, figures)) = self.warm_up.zip(Figures::from_candidate(winner)) {
                self.after_ms += figures.total(warmed.calls() as u64 + 1) - figures.total(1);
            }
        }

        let is_sooner =
            |processor: &&Candidate| speedup(Goal::FirstResult, winner, processor).verdict == Verdict::Faster;
        self.processor = if winner.setup.is_base() { None } else { processor.filter(is_sooner) };
        // The processor's start is known to be clearly shorter. These show that it stays so in such a program.
        let starts: Vec<_> = tuning.handovers.iter().map(|handover| handover.first_result_ms).collect();
        if !starts.is_empty() && costs(Goal::FirstResult, winner).iter().all(|&own| own > median(&starts)) {
            self.after_ms = median(&starts);
            self.hands_over = true;
        }
    }

    /// Whether it is worth measuring a start that the processor answers for.
    pub fn may_hand_over(&self) -> bool {
        let is_slower_warm = |processor| speedup(Goal::Latency, self.winner, processor).verdict == Verdict::Slower;
        self.tuning.goal == Goal::FirstResult
            && !self.winner.on_device
            && self.processor.is_some_and(|processor| !processor.disagrees() && is_slower_warm(processor))
    }

    pub fn has_won(&self) -> bool {
        matches!(self.reason, Reason::LessTime | Reason::LessMemory)
    }

    pub fn has_cure(&self) -> bool {
        self.warm_up.is_some() || self.hands_over || self.is_uncached
    }

    pub fn has_choice(&self) -> bool {
        self.has_cure() || self.has_won() || self.reason == Reason::NoneFaster
    }

    /// Whether its code does more than the watched program does, or than the plainest session.
    pub fn changes_something(&self) -> bool {
        let Candidate { setup, spec, provider, as_seen, .. } = self.winner;
        let has_settings = spec != provider || setup.session != Default::default() || setup.was_given_a_cache();
        self.has_won() || self.has_cure() || as_seen.map_or(has_settings, |as_seen| !as_seen)
    }

    fn is_doubtful(&self) -> bool {
        self.confirmation.is_some_and(|gain| gain.verdict == Verdict::Undecided && gain.speedup >= WORTHWHILE)
    }
}
