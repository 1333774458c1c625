//! A model's set-ups, each measured in worker processes.

use std::sync::Arc;
use std::time::Instant;

use crate::error::Result;
use crate::failure::Code;
use crate::host::Host;
use crate::measure::{Effort, Pool};
use crate::plan::{Entry, Plan, Request, Wanted};
use crate::record::{Candidate, Ending, Goal, Record};
use crate::text::{Millis, millis};
use crate::tune::testbed::{Criterion, RoundRule, Testbed};

pub struct Workers<'a> {
    pub request: &'a Request,
    pub pool: Pool,
    host: Arc<dyn Host>,
    goal: Goal,
    defaults: Vec<Wanted>,
    begun: Instant,
    /// The index of the last set-up to be screened, and how long that took.
    last_screen: (usize, Millis),
}

impl<'a> Workers<'a> {
    pub fn new(request: &'a Request, host: Arc<dyn Host>, goal: Goal, defaults: Vec<Wanted>) -> Result<Self> {
        let begun = host.now();
        let pool = Pool::new(plan(request, &host, &defaults, &[])?);
        Ok(Self { request, pool, host, goal, defaults, begun, last_screen: (0, 0.0) })
    }
}

fn plan(request: &Request, host: &Arc<dyn Host>, entrants: &[Wanted], said: &[String]) -> Result<Plan> {
    let mut plan = Plan::exactly(request, Arc::clone(host), entrants, said)?;
    for entry in &mut plan.entries {
        entry.candidate.name = entry.wanted.name();
    }
    Ok(plan)
}

impl Testbed for Workers<'_> {
    fn add(&mut self, entrants: &[Wanted]) -> Result<()> {
        // Inputs are chosen to suit every export in a plan, and must be the same as the defaults'.
        let list = [&self.defaults, entrants].concat();
        let begun = self.host.now();
        let mut plan = plan(self.request, &self.host, &list, self.pool.bench.warnings())?;
        plan.entries.drain(..self.defaults.len());
        // No budget can bound the converter.
        if entrants.iter().any(|entrant| entrant.spec.makes_a_model()) {
            self.begun += self.host.now() - begun;
        }
        for Entry { candidate, launch, .. } in &mut plan.entries {
            if !candidate.rewrites.is_empty() && !candidate.has_a_made_model() {
                *launch = Err(Code::NotConverted.because("the rewrite changed nothing"));
            }
        }
        self.pool.extend(plan);
        Ok(())
    }

    fn screen(&mut self, index: usize) -> Result<()> {
        let before_ms = self.spent_ms();
        self.pool.screen(index)?;
        if self.pool.costs(index).is_some() {
            self.last_screen = (index, self.spent_ms() - before_ms);
        }
        Ok(())
    }

    fn judge(&mut self) -> Result<()> {
        self.pool.judge()
    }

    fn line_up(&mut self, indices: &[usize], keeps_first: bool) {
        self.pool.line_up(indices, keeps_first);
    }

    fn withdraw(&mut self, index: usize) {
        self.pool.withdraw(index);
    }

    fn measure_until(&mut self, effort: Effort, mut rule: impl RoundRule) -> Result<Ending> {
        Ok(self.pool.bench.measure_until(effort, |bench, lap| rule(&bench.candidates(), &bench.active(), lap)))
    }

    fn candidates(&self) -> Vec<&Candidate> {
        self.pool.bench.candidates()
    }

    fn has_tried(&self, index: usize) -> bool {
        self.pool.has_tried(index)
    }

    fn record(&self, ending: Ending) -> Record {
        self.pool.bench.draft(ending)
    }

    fn criterion(&self, goal: Goal) -> Criterion {
        Criterion::OfAModel(goal)
    }

    fn budget_ms(&self) -> Millis {
        self.request.budget_ms(false)
    }

    fn spent_ms(&self) -> Millis {
        millis(self.host.now() - self.begun) - self.pool.building_ms()
    }

    /// It takes as long as the last one did, with its calls as much longer as its load is larger.
    fn screening_ms(&self, index: usize) -> Millis {
        const CALLS: f64 = 6.0;
        let (last, ms) = self.last_screen;
        let items = |index: usize| {
            let workload = &self.pool.bench.candidate(index).workload;
            (workload.batch.unwrap_or(1) * workload.callers) as f64
        };
        let turn_ms = self.pool.costs(last).unwrap_or_default().turn_ms();
        (ms + CALLS * turn_ms * (items(index) / items(last) - 1.0)).max(ms / 4.0)
    }

    fn round_ms(&self, index: usize, effort: Effort) -> Millis {
        self.pool.process_ms(index, effort)
    }

    /// The set-up with the longest process may well have the shortest calls, so there is room for that one.
    fn confirmation_ms(&self) -> Millis {
        let all = self.candidates();
        let longest_ms = (0..all.len()).map(|index| self.round_ms(index, Effort::Ranking)).fold(0.0, f64::max);
        let is_on_a_device = all[..self.defaults.len()].iter().any(|default| !default.setup.is_base());
        // The processor is measured beside a device's start, and may hand over to it.
        let beside_ms = if self.goal.is_of_a_start() && is_on_a_device { longest_ms / 2.0 } else { 0.0 };
        self.round_ms(0, Effort::Ranking) + longest_ms + beside_ms
    }
}
