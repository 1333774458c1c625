//! Measures set-ups against each other, stage by stage, and drops the losers as it goes.

use super::testbed::{Criterion, Testbed};
use crate::analysis::{Speedup, Verdict};
use crate::decide::Exclusion;
use crate::decide::eligibility;
use crate::error::{Error, Result};
use crate::measure::{Effort, Lap, Next};
use crate::plan::{self, Wanted};
use crate::progress::Progress;
use crate::record::{Candidate, Ending, Goal, Trial};
use crate::stats::{FEWEST, log, median, trimmed_mean};
use crate::text::{Millis, counted, distinct, list};

/// From the second round on the slower half leaves, until so many are left.
const FINALISTS: usize = 3;
/// The search may be bold, since only the confirmation makes a claim.
const DROP_RISK: f64 = 0.2;
/// One round is enough to drop a set-up that is so far behind the leader.
const HOPELESS: f64 = 1.5;
/// A leader that is so far ahead of the default needs no more rounds to be worth a confirmation.
const WELL_AHEAD: f64 = 1.1;
/// The index of the set-up that the user has.
const DEFAULT: usize = 0;
/// A shorter start is not worth calls that are this much slower.
const SLOWER_CALLS: f64 = 1.25;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SearchStage {
    pub name: &'static str,
    /// The share of the budget that its rounds may take. What it leaves goes to the confirmation.
    pub share: f64,
    /// The share of the time before the confirmation by which it must be over.
    pub ends_by: f64,
}

/// An entrant that ran and agreed, with what the goal measures in each round.
#[derive(Clone)]
pub struct Ranked {
    pub entrant: Wanted,
    pub costs: Vec<f64>,
}

pub struct Race<T> {
    pub testbed: T,
    pub goal: Goal,
    pub progress: Progress,
    /// They are in the order of the testbed's set-ups. The first `defaults` of them run whatever the budget.
    entrants: Vec<Wanted>,
    pub defaults: usize,
    /// The indices of the providers that joined later. The record keeps their failures, as it does those of the defaults.
    pub providers: Vec<usize>,
    pub trials: Vec<Trial>,
    /// Roughly what the entrants that were not tried would have taken.
    pub missing_ms: Millis,
}

impl Ranked {
    fn against(&self, other: &Self) -> Speedup {
        Speedup::from_pairs(other.costs.iter().copied().zip(self.costs.iter().copied()), DROP_RISK)
    }

    /// The speed-up over the rounds that both took part in.
    pub fn gain_over(&self, other: &Self) -> f64 {
        self.against(other).speedup
    }
}

pub fn nothing_ran(trials: &[Trial]) -> Error {
    let reasons = distinct(trials.iter().filter_map(|trial| trial.reason.as_ref()));
    Error::unavailable(format!("nothing could be measured: {}", list(reasons.into_iter().take(3))))
}

impl<T: Testbed> Race<T> {
    /// Screens the `defaults`, which the testbed holds already.
    pub fn start(testbed: T, defaults: Vec<Wanted>, goal: Goal, progress: Progress) -> Result<Self> {
        let count = defaults.len();
        let mut race = Self {
            testbed,
            goal,
            progress,
            entrants: defaults.clone(),
            defaults: count,
            providers: Vec::new(),
            trials: Vec::new(),
            missing_ms: 0.0,
        };
        race.screen(&defaults)?;
        Ok(race)
    }

    pub fn index(&self, entrant: &Wanted) -> Option<usize> {
        self.entrants.iter().position(|known| known == entrant)
    }

    /// `None` unless the entrant has run.
    pub fn candidate(&self, entrant: &Wanted) -> Option<&Candidate> {
        let index = self.index(entrant).filter(|&index| self.has_run(index))?;
        Some(self.testbed.candidates()[index])
    }

    pub fn has_run(&self, index: usize) -> bool {
        self.testbed.has_tried(index) && self.testbed.candidates()[index].failure.is_none()
    }

    fn exclusion(&self, index: usize) -> Option<Exclusion> {
        let all = self.testbed.candidates();
        eligibility::exclusion(all[index], all.iter().copied())
    }

    pub fn may_win(&self, index: usize) -> bool {
        self.exclusion(index).is_none()
    }

    pub fn is_eligible(&self, entrant: &Wanted) -> bool {
        self.index(entrant).is_some_and(|index| self.may_win(index))
    }

    /// The time by which the whole search is to be over.
    pub fn limit_ms(&self) -> Millis {
        plan::limit_ms(self.testbed.budget_ms())
    }

    /// Gives the entrants' indices. Those that are new join the testbed.
    pub fn enter(&mut self, entrants: &[Wanted]) -> Result<Vec<usize>> {
        let new = distinct(entrants.iter().filter(|entrant| !self.entrants.contains(entrant)).cloned());
        if !new.is_empty() {
            self.testbed.add(&new)?;
            self.entrants.extend(new);
        }
        Ok(entrants.iter().filter_map(|entrant| self.index(entrant)).collect())
    }

    /// Enters and screens these whatever the budget, and gives their indices.
    pub fn screen(&mut self, entrants: &[Wanted]) -> Result<Vec<usize>> {
        let indices = self.enter(entrants)?;
        for &index in &indices {
            if !self.testbed.has_tried(index) {
                self.testbed.screen(index)?;
            }
        }
        self.testbed.judge()?;
        Ok(indices)
    }

    /// Sorts screened entrants by their first rounds, so that the best one's changes get tried first.
    pub fn by_promise(&mut self, goal: Goal, entrants: &[Wanted]) -> Result<Vec<Wanted>> {
        let indices = self.enter(entrants)?;
        self.testbed.line_up(&indices, true);
        let ranked = ranking(&self.testbed.candidates(), &self.entrants, self.testbed.criterion(goal), &indices);
        Ok(distinct(ranked.into_iter().map(|(_, one)| one.entrant).chain(entrants.iter().cloned())))
    }

    /// Tries the entrants in their order while there is time. Gives those that ran and agree, the best first.
    pub fn stage(&mut self, stage: SearchStage, goal: Goal, entrants: &[Wanted]) -> Result<Vec<Ranked>> {
        let indices = distinct(self.enter(entrants)?);
        let Some(&base) = indices.first() else { return Ok(Vec::new()) };
        self.progress.say(format!("Trying {} ({})", counted(indices.len(), "setting"), stage.name));
        for &index in &indices {
            if self.testbed.has_tried(index) {
                continue;
            }
            let ms = self.testbed.screening_ms(index);
            if self.testbed.spent_ms() + ms <= self.deadline_ms(stage) {
                self.testbed.screen(index)?;
            } else {
                self.missing_ms += ms;
            }
        }
        self.testbed.judge()?;

        let mut sound: Vec<_> = indices.iter().copied().filter(|&index| self.may_win(index)).collect();
        self.testbed.line_up(&sound, true);
        self.rank(stage, goal, &sound)?;
        self.note(stage.name, goal, &indices);

        let all = self.testbed.candidates();
        // A warm-up hides a slow start, and nothing hides slow calls.
        if self.goal == Goal::FirstCall && goal != self.goal {
            let warm = |index: usize| self.testbed.criterion(Goal::Latency).costs(all[index]).into_iter();
            sound.retain(|&index| Speedup::from_pairs(warm(index).zip(warm(base)), DROP_RISK).speedup <= SLOWER_CALLS);
        }
        let ranked = ranking(&all, &self.entrants, self.testbed.criterion(goal), &sound);
        Ok(ranked.into_iter().map(|(_, one)| one).collect())
    }

    /// A stage leaves room for the fewest rounds of a confirmation.
    fn deadline_ms(&self, stage: SearchStage) -> Millis {
        stage.ends_by * (self.limit_ms() - FEWEST as f64 * self.testbed.confirmation_ms())
    }

    /// Runs rounds among the leaders, as many of them as there is time for, until one is left.
    fn rank(&mut self, stage: SearchStage, goal: Goal, lined_up: &[usize]) -> Result<()> {
        let most_rounds @ 1.. = self.testbed.most_ranking_rounds() else { return Ok(()) };
        let time_ms = (self.testbed.budget_ms() * stage.share).min(self.deadline_ms(stage) - self.testbed.spent_ms());
        let round_ms: Vec<_> =
            (0..self.entrants.len()).map(|index| self.testbed.round_ms(index, Effort::Ranking)).collect();
        let criterion = self.testbed.criterion(goal);

        // A second round tells more than a longer list does.
        let first = ranking(&self.testbed.candidates(), &self.entrants, criterion, lined_up);
        let leave_within = |ms| leavers(&first, first.len(), &round_ms, ms);
        let Some(out) = leave_within(time_ms / 2.0).or_else(|| leave_within(time_ms)) else { return Ok(()) };
        for index in out {
            self.testbed.withdraw(index);
        }

        let entrants = &self.entrants;
        let ending =
            self.testbed.measure_until(Effort::Ranking, |all: &[&Candidate], active: &[usize], lap: Lap| {
                let ranked = ranking(all, entrants, criterion, active);
                let most = ranked.len().div_ceil(2).max(FINALISTS);
                match leavers(&ranked, most, &round_ms, time_ms - lap.elapsed_ms) {
                    Some(without) if lap.rounds < most_rounds => Next::Round { share: lap.share_of(time_ms), without },
                    _ => Next::End(Ending::Budget),
                }
            })?;
        if ending == Ending::Interrupted { Err(Error::interrupted()) } else { Ok(()) }
    }

    /// Adds a trial for each of these.
    pub fn note(&mut self, stage: &str, goal: Goal, indices: &[usize]) {
        let criterion = self.testbed.criterion(goal);
        for &index in indices {
            let candidate = self.testbed.candidates()[index];
            let untried = !self.testbed.has_tried(index);
            let reason = match (&candidate.failure, self.exclusion(index)) {
                (Some(failure), _) => Some(failure.to_string()),
                _ if untried => Some("not tried: the budget had no room for it".to_owned()),
                (_, Some(Exclusion::NoOriginal | Exclusion::NotCompared)) => {
                    Some("its outputs were not compared".to_owned())
                }
                (_, Some(_)) => Some("its outputs differ".to_owned()),
                (_, None) => None,
            };
            let name = candidate.name.clone();
            let trial = Trial { name, stage: stage.to_owned(), measure: goal, reason, untried, ..Trial::default() };
            let trial = with_its_figure(trial, candidate, criterion);
            if trial.reason.is_some() || trial.rounds > 0 {
                self.trials.push(trial);
            }
        }
    }
}

fn with_its_figure(trial: Trial, candidate: &Candidate, criterion: Criterion) -> Trial {
    let costs = criterion.costs(candidate);
    let trial = Trial { rounds: costs.len(), ..trial };
    match criterion {
        _ if costs.is_empty() => trial,
        Criterion::OfAModel(Goal::Memory) => Trial { bytes: Some(median(&costs) as u64), ..trial },
        Criterion::OfAModel(_) => Trial { ms: Some(median(&costs)), ..trial },
        Criterion::OfAProgram(measure) => {
            let mut runs: Vec<_> = candidate.runs().collect();
            runs.sort_by(|a, b| a.value(measure).total_cmp(&b.value(measure)));
            Trial { run: Some(runs[(runs.len() - 1) / 2].clone()), ..trial }
        }
    }
}

/// Who leaves before the next round: the clear losers, and those beyond the `most` best or beyond the time that is left.
/// `None` once no two would stay, or only a leader and a default that it is well ahead of: the confirmation is of those.
fn leavers(ranked: &[(usize, Ranked)], most: usize, round_ms: &[Millis], mut left_ms: Millis) -> Option<Vec<usize>> {
    let (_, leader) = ranked.first()?;
    let mut out = Vec::new();
    let mut has_a_rival = false;
    for (position, (index, one)) in ranked.iter().enumerate() {
        let lead = leader.against(one);
        let has_lost = position >= most || lead.verdict == Verdict::Faster || lead.speedup > HOPELESS;
        if !has_lost {
            left_ms -= round_ms[*index];
        }
        if has_lost || left_ms < 0.0 {
            out.push(*index);
        } else {
            has_a_rival |= position > 0 && (*index != DEFAULT || lead.speedup < WELL_AHEAD);
        }
    }
    (has_a_rival && ranked.len() - out.len() > 1).then_some(out)
}

/// Ranks those of `indices` that have rounds: the longest in the race first, and then the cheapest.
fn ranking(all: &[&Candidate], entrants: &[Wanted], criterion: Criterion, indices: &[usize]) -> Vec<(usize, Ranked)> {
    let with_costs =
        |&index: &usize| (index, Ranked { entrant: entrants[index].clone(), costs: criterion.costs(all[index]) });
    let mut ranked: Vec<_> = indices.iter().map(with_costs).filter(|(_, one)| !one.costs.is_empty()).collect();
    let typical = |one: &Ranked| trimmed_mean(&one.costs.iter().map(|cost| log(*cost)).collect::<Vec<_>>());
    ranked.sort_by(|(_, a), (_, b)| b.costs.len().cmp(&a.costs.len()).then(typical(a).total_cmp(&typical(b))));
    ranked
}
