//! A bench for a search: candidates join it in stages, and each is prepared once, in as few processes as can be.

use std::path::Path;

use indicatif::ProgressBar;

use super::bench::Bench;
use super::outputs::answers::{Answers, Company};
use super::outputs::judge;
use super::process::pace::DRAWS;
use super::process::{Context, Costs, Effort, Pace, Runner, turns};
use super::schedule::prepare;
use crate::cache::Scratch;
use crate::error::Result;
use crate::plan::Plan;
use crate::provider::Compiles;
use crate::record::Round;
use crate::text::Millis;
use crate::worker::protocol::{Reply, Usage};

pub struct Pool {
    /// Each candidate's first look, once it has had one.
    screens: Vec<Option<Round>>,
    /// The answers that have been judged, stage by stage, and those that are still to be.
    judged: Vec<Vec<Answers>>,
    unjudged: Vec<Answers>,
    pub bench: Bench,
    /// The folders of the later plans.
    scratches: Vec<Scratch>,
}

impl Pool {
    /// Off a terminal it says now and then how far it has got.
    pub fn new(plan: Plan) -> Self {
        let screens = vec![None; plan.entries.len()];
        let mut bench = Bench::new(plan);
        bench.context.pulse = bench.context.conditions.warnings.progress.pulse();
        Self { screens, judged: Vec::new(), unjudged: Vec::new(), bench, scratches: Vec::new() }
    }

    /// Adds a plan's candidates after those that are here.
    pub fn extend(&mut self, Plan { entries, conditions }: Plan) {
        self.bench.runners.extend(entries.into_iter().map(Runner::new));
        self.screens.resize(self.bench.runners.len(), None);
        self.scratches.push(conditions.scratch);
    }

    /// Whether it has been screened, or is known to fail.
    pub fn has_tried(&self, index: usize) -> bool {
        self.screens[index].is_some() || self.bench.candidate(index).failure.is_some()
    }

    /// Checks a candidate's placement, collects its outputs and times it, all in one process.
    pub fn screen(&mut self, index: usize) -> Result<()> {
        let Bench { runners, context, .. } = &mut self.bench;
        let runner = &mut runners[index];
        let (folder, spinner) = prepare::begin(&runner.candidate, index, context)?;
        match screen(runner, index, context, &folder, &spinner) {
            Ok((round, answers)) => {
                self.screens[index] = Some(round);
                self.unjudged.push(answers);
            }
            Err(fault) => drop(runner.fail(fault, context)?),
        }
        Ok(())
    }

    /// Holds the outputs of the newly screened against those of the earliest stage that did the same work.
    pub fn judge(&mut self) -> Result<()> {
        let answers = std::mem::take(&mut self.unjudged);
        judge::all(&mut self.bench.runners, &self.judged, &answers, &mut self.bench.context.conditions)?;
        if self.judged.is_empty() {
            judge::warn_of_unseen(&self.bench.runners, &answers, &mut self.bench.context.conditions);
        }
        self.judged.push(answers);
        Ok(())
    }

    /// Only these are measured from now on, if they have been screened. That may count as their first round.
    pub fn line_up(&mut self, indices: &[usize], screens_count: bool) {
        for (index, (runner, screen)) in self.bench.runners.iter_mut().zip(&self.screens).enumerate() {
            let screen = if indices.contains(&index) { screen.as_ref() } else { None };
            runner.candidate.rounds = if screens_count { screen.into_iter().cloned().collect() } else { Vec::new() };
            if screen.is_some() { runner.recall() } else { runner.withdraw() }
        }
    }

    pub fn withdraw(&mut self, index: usize) {
        self.bench.runners[index].withdraw();
    }

    /// What a candidate's steps take, once it has been screened.
    pub fn costs(&self, index: usize) -> Option<Costs> {
        self.screens[index].as_ref().and(self.bench.runners[index].costs())
    }

    /// Roughly how long one more process of it takes.
    pub fn process_ms(&self, index: usize, effort: Effort) -> Millis {
        let pace = Pace::new(effort, &[], &self.bench.context.conditions, 0);
        let candidate = self.bench.candidate(index);
        self.costs(index).map_or(0.0, |costs| pace.process_ms(candidate.setup.device.class, costs))
    }

    /// The time spent on building engines, which no budget can bound.
    pub fn building_ms(&self) -> Millis {
        self.bench.context.building_ms
    }
}

fn screen(
    runner: &mut Runner,
    index: usize,
    context: &mut Context,
    folder: &Path,
    spinner: &ProgressBar,
) -> Reply<(Round, Answers)> {
    let setup = &runner.candidate.setup;
    let is_primed = setup.saved || setup.compiles == Compiles::Engine;
    if is_primed {
        prepare::prime(runner, context, folder)?;
    }
    let pace = Pace::new(Effort::Ranking, &[], &context.conditions, 0);
    let callers = runner.candidate.workload.callers;
    let (mut live, _) = prepare::start_checked(runner, index, context, callers)?;
    live.run(turns::new_shapes(&runner.candidate.model, pace.gap))?;
    if runner.candidate.setup.on_device {
        prepare::split_copies(runner, &mut live)?;
    }
    let company = Company::in_a_search(context.conditions.settings.budget_ms);
    let answers = Answers::collect(index, runner, &mut live, company, context, folder, spinner)?;
    turns::warm_up(runner, &mut live, pace)?;
    let (block, count) = pace.steady(runner.costs().unwrap_or_default());
    for turn in 0..count {
        turns::steady(runner, &mut live, block, 1 + DRAWS * turn / count..1 + DRAWS * (turn + 1) / count, false)?;
    }
    runner.learn(&live);
    if is_primed {
        live.attempt(|worker, round| worker.ask(Usage {}).map(|usage| round.usage = usage))?;
        return Ok((live.finish(), answers));
    }
    let mut round = prepare::leave_caches(runner, live)?;
    runner.candidate.priming = Some(round.clone());
    runner.rehearsal = Some(round.clone());
    // That start made what later ones only load.
    if runner.candidate.details.cache_bytes > 0 {
        let live = runner.start(context, |_| ())?;
        runner.learn(&live);
        round.startup = live.finish().startup;
    }
    Ok((round, answers))
}
