//! Measures sets of settings against each other, and drops the clear losers as it goes.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, RangeInclusive};
use std::time::{Duration, Instant};

use super::{Goal, Trial};
use crate::analysis::Verdict;
use crate::analysis::compare::Speedup;
use crate::analysis::copies::CopySplit;
use crate::analysis::figures::{Figures, per_second};
use crate::analysis::stats::{log, median, trimmed_mean};
use crate::error::{Error, Result};
use crate::measure::plan::Entry;
use crate::measure::{Bench, Budget, Load, Request};
use crate::progress;
use crate::provider::{Spec, shape_profiles};
use crate::record::{Agreement, Candidate, Ending, Record};
use crate::text::privacy::scrub;
use crate::text::units::{Millis, counted, millis};
use crate::text::{distinct, list};

const SEARCH_ROUNDS: RangeInclusive<usize> = 2..=12;
const CONFIRMATION_ROUNDS: RangeInclusive<usize> = 5..=24;
/// The search may be bold: only the confirmation makes a claim.
const DROP_RISK: f64 = 0.2;
/// So far behind the leader that one round shows it.
const HOPELESS: f64 = 2.2;

#[derive(Debug, Clone, PartialEq)]
pub struct Entrant {
    pub spec: Spec,
    pub load: Load,
}

/// An entrant that ran and agreed, with what the goal measures in each round.
pub struct Standing {
    pub entrant: Entrant,
    pub costs: Vec<Millis>,
}

pub struct Race<'a> {
    request: &'a Request,
    goal: Goal,
    spent: Duration,
    /// Each entrant that ran, with the options that its provider was given.
    ran: Vec<(Entrant, BTreeMap<String, String>)>,
    pub trials: Vec<Trial>,
}

impl Entrant {
    pub fn new(spec: Spec, load: Load) -> Self {
        Self { spec, load }
    }

    fn of(entry: &Entry) -> Self {
        let workload = &entry.candidate.workload;
        Self::new(entry.spec.clone(), Load { batch: workload.batch, callers: workload.callers })
    }

    /// A graph replays for one caller only.
    pub fn is_possible(&self) -> bool {
        self.load.callers == 1 || !self.spec.uses_graph()
    }

    /// Without its graph, if that is what keeps it from running.
    fn made_possible(mut self) -> Self {
        if !self.is_possible() {
            let provider = self.spec.provider;
            self.spec.pairs.retain(|pair| !Spec { provider, pairs: vec![pair.clone()] }.uses_graph());
        }
        self
    }

    pub fn name(&self) -> String {
        let batch = self.load.batch.map(|batch| format!(" batch={batch}")).unwrap_or_default();
        let callers = if self.load.callers > 1 { format!(" callers={}", self.load.callers) } else { String::new() };
        scrub(&format!("{}{batch}{callers}", self.spec))
    }

    fn costs(&self, candidate: &Candidate, goal: Goal) -> Vec<Millis> {
        let processes = Figures::of(candidate).map(|figures| figures.processes).unwrap_or_default();
        // Settings that keep data on the device are charged the copies that their timings leave out.
        let left_out = candidate.details.copies.as_ref().filter(|_| candidate.on_device);
        let copies_ms = left_out.map_or(0.0, |copies| CopySplit::timed(copies).copying_ms());
        let costs = processes.iter().zip(&candidate.rounds).map(|(process, round)| match goal {
            Goal::Latency => process.steady + copies_ms,
            Goal::FirstResult => process.first_result,
            Goal::Throughput => {
                let call = 1e3 / per_second(std::slice::from_ref(round), self.load.callers) + copies_ms;
                call / self.load.batch.unwrap_or(1) as f64
            }
        });
        costs.collect()
    }
}

impl Standing {
    fn against(&self, other: &Self, risk: f64) -> Speedup {
        Speedup::of(other.costs.iter().copied().zip(self.costs.iter().copied()), risk)
    }

    /// Over the rounds that both took part in.
    pub fn gain_over(&self, other: &Self) -> f64 {
        self.against(other, DROP_RISK).speedup
    }
}

impl<'a> Race<'a> {
    /// `given` is the user's own candidates, some of which may be known to be unavailable.
    pub fn new(request: &'a Request, goal: Goal, given: &Record) -> Self {
        let unavailable = given.candidates.iter().filter(|candidate| candidate.runtime.path.is_none());
        let reasons = distinct(unavailable.map(|candidate| (candidate.spec.clone(), candidate.reason.clone())));
        let trials =
            reasons.into_iter().map(|(name, reason)| Trial { name, stage: "set-up", ms: None, rounds: 0, reason });
        Self { request, goal, spent: Duration::ZERO, ran: Vec::new(), trials: trials.collect() }
    }

    pub fn has_run(&self, entrant: &Entrant) -> bool {
        self.ran.iter().any(|(known, _)| known == entrant)
    }

    /// The shape ranges that TensorRT was given.
    pub fn shape_profiles(&self, entrant: &Entrant) -> BTreeMap<String, String> {
        let options = self.ran.iter().filter(|(known, _)| known == entrant).flat_map(|(_, options)| options.clone());
        options.filter(|(key, _)| shape_profiles::is_key(key)).collect()
    }

    pub fn nothing_ran(&self) -> Error {
        let reasons = distinct(self.trials.iter().filter_map(|trial| trial.reason.as_ref()));
        Error::unavailable(format!("nothing could be measured: {}", list(reasons.into_iter().take(3))))
    }

    /// The entrants that ran and agree, best first. Of each load, outputs are held against the first's.
    pub fn search(&mut self, stage: &'static str, entrants: &[Entrant], share: f64) -> Result<Vec<Standing>> {
        if entrants.is_empty() {
            return Ok(Vec::new());
        }
        progress::say(format!("Trying {} ({stage})", counted(distinct(entrants).len(), "setting")));
        let (mut bench, entrants) = self.prepare(entrants)?;
        let goal = self.goal;
        self.measure(&mut bench, self.request.budget.mul_f64(share), SEARCH_ROUNDS, |bench| {
            let active = standings(bench, &entrants, goal, &bench.active());
            for (index, standing) in active.iter().skip(1) {
                let lead = active[0].1.against(standing, DROP_RISK);
                if lead.verdict == Verdict::Faster || lead.speedup > HOPELESS {
                    bench.plan.entries[*index].launch = None;
                }
            }
            bench.active().len() > 1
        })?;
        self.note(stage, &bench, &entrants);
        let all: Vec<_> = (0..entrants.len()).collect();
        Ok(standings(&bench, &entrants, goal, &all).into_iter().map(|(_, standing)| standing).collect())
    }

    /// One test, at a number of rounds that the data does not choose. `None` if either fails now.
    pub fn confirm(&mut self, default: &Entrant, best: &Entrant) -> Result<Option<(Speedup, Option<Agreement>)>> {
        progress::say(format!("Confirming {} on new measurements", best.name()));
        // Outputs can be compared only under the same load.
        let reference = Entrant::new(default.spec.clone(), best.load).made_possible();
        let (mut bench, entrants) = self.prepare(&[default.clone(), reference, best.clone()])?;
        for (entry, entrant) in bench.plan.entries.iter_mut().zip(&entrants) {
            entry.launch.take_if(|_| entrant != default && entrant != best);
        }
        let left = self.request.budget.saturating_sub(self.spent);
        self.measure(&mut bench, left, CONFIRMATION_ROUNDS, |bench| bench.active().len() > 1)?;
        self.note("confirmation", &bench, &entrants);
        let both = standings(&bench, &entrants, self.goal, &bench.active());
        let find = |wanted: &Entrant| both.iter().find(|(_, standing)| standing.entrant == *wanted);
        Ok(find(best).zip(find(default)).and_then(|((index, best), (_, default))| {
            let agreement = bench.record(Ending::Rounds).candidates.swap_remove(*index).agreement;
            let is_checked = agreement.is_some() || best.entrant.spec == default.entrant.spec;
            is_checked.then(|| (best.against(default, 0.05), agreement))
        }))
    }

    /// A bench of just these entrants, and the entrant of each of its entries.
    fn prepare(&self, wanted: &[Entrant]) -> Result<(Bench, Vec<Entrant>)> {
        let mut bench = Bench::new(&Request {
            specs: distinct(wanted.iter().map(|entrant| entrant.spec.clone())),
            batches: distinct(wanted.iter().filter_map(|entrant| entrant.load.batch)),
            callers: distinct(wanted.iter().map(|entrant| entrant.load.callers)),
            only: Some(wanted.iter().map(|entrant| (entrant.spec.clone(), entrant.load)).collect()),
            ..self.request.clone()
        })?;
        bench.prepare()?;
        let entrants = bench.plan.entries.iter().map(Entrant::of).collect();
        bench.plan.entries.iter_mut().filter(|entry| entry.candidate.disagrees()).for_each(|entry| entry.launch = None);
        Ok((bench, entrants))
    }

    fn measure(
        &mut self,
        bench: &mut Bench,
        budget: Duration,
        rounds: RangeInclusive<usize>,
        mut goes_on: impl FnMut(&mut Bench) -> bool,
    ) -> Result<()> {
        let (begun, budget) = (Instant::now(), Budget::new(millis(budget)));
        let ending = bench.measure_until(|bench, done| {
            let is_over = done >= *rounds.end() || (done >= *rounds.start() && budget.is_used_up(done));
            if goes_on(bench) && !is_over {
                ControlFlow::Continue(budget.spent())
            } else {
                ControlFlow::Break(Ending::Budget)
            }
        });
        self.spent += begun.elapsed();
        if ending == Ending::Interrupted { Err(Error::interrupted()) } else { Ok(()) }
    }

    fn note(&mut self, stage: &'static str, bench: &Bench, entrants: &[Entrant]) {
        for (Entry { candidate, .. }, entrant) in bench.plan.entries.iter().zip(entrants) {
            let costs = entrant.costs(candidate, self.goal);
            let reason =
                candidate.reason.as_deref().or(candidate.disagrees().then_some("its outputs differ")).map(scrub);
            if reason.is_none() && costs.is_empty() {
                continue;
            }
            self.ran.extend(candidate.reason.is_none().then(|| (entrant.clone(), candidate.options.clone())));
            let ms = (!costs.is_empty()).then(|| median(&costs));
            self.trials.push(Trial { name: entrant.name(), stage, ms, rounds: costs.len(), reason });
        }
    }
}

/// Those of the entries that have rounds, best first: the longest in the race, then the cheapest.
fn standings(bench: &Bench, entrants: &[Entrant], goal: Goal, indices: &[usize]) -> Vec<(usize, Standing)> {
    let standing = |&index: &usize| {
        let costs = entrants[index].costs(&bench.plan.entries[index].candidate, goal);
        (!costs.is_empty()).then(|| (index, Standing { entrant: entrants[index].clone(), costs }))
    };
    let mut standings: Vec<_> = indices.iter().filter_map(standing).collect();
    let typical = |standing: &Standing| trimmed_mean(&standing.costs.iter().map(|ms| log(*ms)).collect::<Vec<_>>());
    standings.sort_by(|(_, a), (_, b)| b.costs.len().cmp(&a.costs.len()).then(typical(a).total_cmp(&typical(b))));
    standings
}
