//! Measures sets of settings against each other, and drops the clear losers as it goes.

use std::sync::Arc;

use super::allowance::{Allowance, Stage};
use crate::analysis::figures::costs;
use crate::analysis::{Speedup, Verdict};
use crate::decide::Exclusion;
use crate::decide::eligibility::{self, is_variant};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::measure::{Bench, Effort, Next, Pool};
use crate::plan::{Entry, Plan, Request, Wanted};
use crate::record::{Candidate, Ending, Goal, Trial};
use crate::stats::{FEWEST, log, median, trimmed_mean};
use crate::text::{Millis, counted, distinct, list};

const MOST_ROUNDS: usize = 12;
/// The search may be bold: only the confirmation makes a claim.
const DROP_RISK: f64 = 0.2;
/// So far behind the leader that one round shows it.
const HOPELESS: f64 = 2.2;
/// A shorter start is not worth calls that are this much slower.
const SLOWER_CALLS: f64 = 1.25;

/// An entrant that ran and agreed, with what the goal measures in each round.
#[derive(Clone)]
pub struct Standing {
    pub entrant: Wanted,
    pub costs: Vec<Millis>,
}

pub struct Race<'a> {
    pub request: &'a Request,
    host: Arc<dyn Host>,
    pub goal: Goal,
    pub allowance: Allowance,
    pub pool: Pool,
    /// By their place in the pool. The first `defaults` of them are what the user gave.
    entrants: Vec<Wanted>,
    pub defaults: usize,
    /// The place of the last to be screened, and how long that took.
    last_screen: (usize, Millis),
    pub trials: Vec<Trial>,
    /// Roughly what the entrants that were not tried would have taken.
    pub missing_ms: Millis,
}

pub fn name(Wanted { spec, load }: &Wanted) -> String {
    let batch = load.batch.map(|batch| format!(" batch={batch}")).unwrap_or_default();
    let callers = if load.callers > 1 { format!(" callers={}", load.callers) } else { String::new() };
    format!("{spec}{batch}{callers}")
}

impl Standing {
    fn against(&self, other: &Self, risk: f64) -> Speedup {
        Speedup::from_pairs(other.costs.iter().copied().zip(self.costs.iter().copied()), risk)
    }

    /// Over the rounds that both took part in.
    pub fn gain_over(&self, other: &Self) -> f64 {
        self.against(other, DROP_RISK).speedup
    }
}

/// The user's own candidates that are known to be unavailable.
pub fn unavailable(given: &[Entry], measure: Goal) -> Vec<Trial> {
    let unavailable = given.iter().filter_map(|entry| Some((&entry.candidate.spec, entry.launch.as_ref().err()?)));
    let trials = distinct(unavailable).into_iter().map(|(spec, failure)| {
        let reason = Some(failure.to_string());
        Trial { name: spec.clone(), stage: "set-up".to_owned(), measure, reason, ..Trial::default() }
    });
    trials.collect()
}

pub const NO_ROOM: &str = "not tried: the budget had no room for it";

pub fn why_excluded(exclusion: Exclusion) -> String {
    let was_not_compared = matches!(exclusion, Exclusion::NoOriginal | Exclusion::NotCompared);
    if was_not_compared { "its outputs were not compared" } else { "its outputs differ" }.to_owned()
}

pub fn nothing_ran(trials: &[Trial]) -> Error {
    let reasons = distinct(trials.iter().filter_map(|trial| trial.reason.as_ref()));
    Error::unavailable(format!("nothing could be measured: {}", list(reasons.into_iter().take(3))))
}

impl<'a> Race<'a> {
    /// Screens the `defaults`, whatever the budget.
    pub fn new(
        request: &'a Request,
        host: Arc<dyn Host>,
        allowance: Allowance,
        goal: Goal,
        defaults: &[Wanted],
    ) -> Result<Self> {
        let pool = Pool::new(plan(request, &host, defaults, &[])?);
        let mut race = Self {
            request,
            host,
            goal,
            allowance,
            pool,
            entrants: defaults.to_vec(),
            defaults: defaults.len(),
            last_screen: (0, 0.0),
            trials: Vec::new(),
            missing_ms: 0.0,
        };
        (0..defaults.len()).try_for_each(|place| race.screen(place))?;
        race.pool.judge()?;
        Ok(race)
    }

    pub fn place(&self, entrant: &Wanted) -> Option<usize> {
        self.entrants.iter().position(|known| known == entrant)
    }

    /// `None` unless it has run.
    pub fn candidate(&self, entrant: &Wanted) -> Option<&Candidate> {
        let place = self.place(entrant).filter(|&place| self.pool.has_tried(place))?;
        Some(self.pool.bench.candidate(place)).filter(|candidate| candidate.failure.is_none())
    }

    fn exclusion(&self, place: usize) -> Option<Exclusion> {
        eligibility::exclusion(self.pool.bench.candidate(place), self.pool.bench.candidates())
    }

    pub fn may_win(&self, place: usize) -> bool {
        self.exclusion(place).is_none()
    }

    pub fn is_eligible(&self, entrant: &Wanted) -> bool {
        self.place(entrant).is_some_and(|place| self.may_win(place))
    }

    /// The one of these that others have to beat: the watched program's own set-up, or else the first original.
    pub fn baseline(&mut self, entrants: &[Wanted]) -> Result<Wanted> {
        let order = |entrant: &Wanted, own: &Candidate| {
            (!self.is_eligible(entrant), own.as_seen != Some(true), is_variant(own))
        };
        let ran = entrants.iter().filter_map(|entrant| Some((entrant, order(entrant, self.candidate(entrant)?))));
        let baseline = ran.min_by_key(|(_, order)| *order).map(|(entrant, _)| entrant.clone());
        if !baseline.as_ref().is_some_and(|baseline| self.is_eligible(baseline)) {
            self.note("set-up", self.goal, &(0..self.defaults).collect::<Vec<_>>());
        }
        baseline.ok_or_else(|| nothing_ran(&self.trials))
    }

    /// How many entrants have been screened.
    pub fn tested(&self) -> usize {
        (0..self.entrants.len()).filter(|&place| self.pool.has_tried(place)).count()
    }

    pub fn spent_ms(&self) -> Millis {
        self.allowance.spent_ms(&self.pool)
    }

    /// Their places. Those that are new join the pool.
    pub fn enter(&mut self, entrants: &[Wanted]) -> Result<Vec<usize>> {
        let new = distinct(entrants.iter().filter(|entrant| !self.entrants.contains(entrant)).cloned());
        if !new.is_empty() {
            // Inputs are chosen to suit every export in a plan, and must be the same as the defaults'.
            let list = [&self.entrants[..self.defaults], &new].concat();
            let mut plan = plan(self.request, &self.host, &list, self.pool.bench.warnings())?;
            plan.entries.drain(..self.defaults);
            self.pool.extend(plan);
            self.entrants.extend(new);
        }
        Ok(entrants.iter().filter_map(|entrant| self.place(entrant)).collect())
    }

    pub fn screen(&mut self, place: usize) -> Result<()> {
        if !self.pool.has_tried(place) {
            let before_ms = self.spent_ms();
            self.pool.screen(place)?;
            if self.pool.costs(place).is_some() {
                self.last_screen = (place, self.spent_ms() - before_ms);
            }
        }
        Ok(())
    }

    /// These entrants, those that have looked best so far first, so that theirs are the changes that get tried.
    pub fn by_promise(&mut self, goal: Goal, entrants: &[Wanted]) -> Result<Vec<Wanted>> {
        let places = self.enter(entrants)?;
        self.pool.line_up(&places, true);
        let ranked = standings(&self.pool.bench, &self.entrants, goal, places).into_iter();
        Ok(distinct(ranked.map(|(_, standing)| standing.entrant).chain(entrants.iter().cloned())))
    }

    /// The entrants that ran and agree, best first. They are tried in their order, while there is time.
    pub fn search(&mut self, stage: Stage, goal: Goal, entrants: &[Wanted]) -> Result<Vec<Standing>> {
        let places = distinct(self.enter(entrants)?);
        let Some(&base) = places.first() else { return Ok(Vec::new()) };
        self.request.progress.say(format!("Trying {} ({})", counted(places.len(), "setting"), stage.name));
        for &place in &places {
            let ms = self.screening_ms(place);
            if self.pool.has_tried(place) || self.spent_ms() + ms <= self.deadline_ms(stage) {
                self.screen(place)?;
            } else {
                self.missing_ms += ms;
            }
        }
        self.pool.judge()?;
        let sound: Vec<_> = places.iter().copied().filter(|&place| self.may_win(place)).collect();
        self.pool.line_up(&sound, true);
        self.rank(stage, goal)?;
        self.note(stage.name, goal, &places);
        // A warm-up hides a slow start, and nothing hides slow calls.
        let bench = &self.pool.bench;
        let warm = |place: usize| costs(Goal::Latency, bench.candidate(place)).into_iter();
        let is_for_a_warm_up = self.goal == Goal::FirstCall && goal != self.goal;
        let slowdown = |place| Speedup::from_pairs(warm(place).zip(warm(base)), DROP_RISK).speedup;
        let slows = |place| is_for_a_warm_up && slowdown(place) > SLOWER_CALLS;
        let ranked = standings(bench, &self.entrants, goal, sound.into_iter().filter(|&place| !slows(place)));
        Ok(ranked.into_iter().map(|(_, standing)| standing).collect())
    }

    /// Like the last, with its calls as much longer as the load is larger.
    fn screening_ms(&self, place: usize) -> Millis {
        const CALLS: f64 = 6.0;
        let (last, ms) = self.last_screen;
        let items =
            |place: usize| (self.entrants[place].load.batch.unwrap_or(1) * self.entrants[place].load.callers) as f64;
        let turn_ms = self.pool.costs(last).unwrap_or_default().turn_ms();
        (ms + CALLS * turn_ms * (items(place) / items(last) - 1.0)).max(ms / 4.0)
    }

    /// It leaves room for the fewest rounds of a confirmation, whoever wins.
    fn deadline_ms(&self, stage: Stage) -> Millis {
        let process_ms = |place| self.pool.process_ms(place, Effort::Ranking);
        let costliest = (0..self.entrants.len()).map(process_ms).fold(0.0, f64::max);
        let is_on_a_device = (0..self.defaults).any(|place| !self.pool.bench.candidate(place).setup.is_base());
        // The processor is measured beside a device's start, and may hand over to it.
        let beside = if self.goal.is_of_a_start() && is_on_a_device { costliest / 2.0 } else { 0.0 };
        self.allowance.deadline_ms(stage, FEWEST as f64 * (process_ms(0) + costliest + beside))
    }

    /// Rounds among the leaders, as many of them as there is time for, until one is left.
    fn rank(&mut self, stage: Stage, goal: Goal) -> Result<()> {
        let time_ms = (self.allowance.budget_ms * stage.share).min(self.deadline_ms(stage) - self.spent_ms());
        let process_ms: Vec<_> =
            (0..self.entrants.len()).map(|place| self.pool.process_ms(place, Effort::Ranking)).collect();
        let entrants = &self.entrants;
        // `None` once there is nothing left to learn, or no time for it.
        let leaving = |bench: &Bench, mut left_ms: Millis| {
            let active = standings(bench, entrants, goal, bench.active());
            let is_out = |(place, standing): &&(usize, Standing)| {
                let lead = active[0].1.against(standing, DROP_RISK);
                let has_lost = lead.verdict == Verdict::Faster || lead.speedup > HOPELESS;
                left_ms -= if has_lost { 0.0 } else { process_ms[*place] };
                has_lost || left_ms < 0.0
            };
            let out: Vec<_> = active.iter().filter(is_out).map(|(place, _)| *place).collect();
            (active.len() - out.len() > 1).then_some(out)
        };
        // A second round tells more than a longer list does.
        let Some(out) = leaving(&self.pool.bench, time_ms / 2.0).or_else(|| leaving(&self.pool.bench, time_ms)) else {
            return Ok(());
        };
        out.into_iter().for_each(|place| self.pool.withdraw(place));
        let ending = self.pool.bench.measure_until(Effort::Ranking, |bench, lap| {
            match leaving(bench, time_ms - lap.elapsed_ms) {
                Some(without) if lap.rounds < MOST_ROUNDS => Next::Round { share: lap.share_of(time_ms), without },
                _ => Next::End(Ending::Budget),
            }
        });
        if ending == Ending::Interrupted { Err(Error::interrupted()) } else { Ok(()) }
    }

    /// Adds a trial for each of these.
    pub fn note(&mut self, stage: &str, goal: Goal, places: &[usize]) {
        for &place in places {
            let candidate = self.pool.bench.candidate(place);
            let costs = costs(goal, candidate);
            let untried = !self.pool.has_tried(place);
            let reason = match self.exclusion(place) {
                _ if candidate.reason.is_some() => candidate.reason.clone(),
                _ if untried => Some(NO_ROOM.to_owned()),
                exclusion => exclusion.map(why_excluded),
            };
            if reason.is_some() || !costs.is_empty() {
                let typical = (!costs.is_empty()).then(|| median(&costs));
                let (ms, bytes) =
                    if goal == Goal::Memory { (None, typical.map(|bytes| bytes as u64)) } else { (typical, None) };
                let name = name(&self.entrants[place]);
                let (stage, rounds) = (stage.to_owned(), costs.len());
                self.trials.push(Trial { name, stage, measure: goal, ms, bytes, whole: None, rounds, reason, untried });
            }
        }
    }
}

fn plan(request: &Request, host: &Arc<dyn Host>, entrants: &[Wanted], said: &[String]) -> Result<Plan> {
    let mut plan = Plan::exactly(request, Arc::clone(host), entrants, said)?;
    plan.entries.iter_mut().for_each(|entry| entry.candidate.name = name(&entry.wanted));
    Ok(plan)
}

/// Those of `places` that have rounds, best first: the longest in the race, then the cheapest.
fn standings(
    bench: &Bench,
    entrants: &[Wanted],
    goal: Goal,
    places: impl IntoIterator<Item = usize>,
) -> Vec<(usize, Standing)> {
    let standing = |place: usize| {
        let costs = costs(goal, bench.candidate(place));
        (!costs.is_empty()).then(|| (place, Standing { entrant: entrants[place].clone(), costs }))
    };
    let mut standings: Vec<_> = places.into_iter().filter_map(standing).collect();
    let typical = |standing: &Standing| trimmed_mean(&standing.costs.iter().map(|ms| log(*ms)).collect::<Vec<_>>());
    standings.sort_by(|(_, a), (_, b)| b.costs.len().cmp(&a.costs.len()).then(typical(a).total_cmp(&typical(b))));
    standings
}
