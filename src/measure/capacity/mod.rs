//! `epbench capacity`: each candidate in turn serves requests, in a process of its own.

mod queue;
mod rates;

use std::sync::Arc;
use std::time::{Duration, Instant};

use self::queue::Queue;
use self::rates::Server;
use super::bench::Bench;
use super::process::{Context, Live, Runner, turns};
use crate::error::Result;
use crate::record::capacity::RateSearch;
use crate::record::{BlockKind, Ending, Record, Slo};
use crate::text::{Millis, figure, millis, printable, units};
use crate::worker::protocol::{Alone, Calls, Reply, Run, Serve, Served, WarmUp};

struct LiveServer<'a> {
    live: Live,
    context: &'a Context,
    name: String,
    begun: Instant,
    spinner: indicatif::ProgressBar,
}

impl Bench {
    /// The plan's budget is that of each search. Before them, one usual round checks placement and outputs.
    pub fn capacity(&mut self, slo: Slo) -> Result<Record> {
        let host = Arc::clone(&self.context.conditions.host);
        let progress = self.context.conditions.warnings.progress;
        let most_ms = self.settings().budget_ms * self.active().len() as f64;
        progress.say(format!("Expected to take up to {}, and the starts", units::roughly(most_ms)));
        self.context.pulse = progress.pulse();
        self.prepare()?;
        let mut ending = self.measure_rounds(1);
        let mut meter = host.meter();
        for index in self.active() {
            if ending == Ending::Interrupted {
                break;
            }
            match search(&mut self.runners[index], &mut self.context, slo) {
                Ok(found) => self.runners[index].candidate.capacity = Some(found),
                Err(fault) if fault.is_interrupt() => ending = Ending::Interrupted,
                Err(fault) => drop(self.fail(index, fault)?),
            }
            if let Some(meter) = &mut meter {
                meter.read(true);
            }
        }
        self.context.pulse = Default::default();
        let record = self.record(ending);
        Ok(Record { other_programs: meter.and_then(|meter| meter.found()), ..record })
    }
}

fn search(runner: &mut Runner, context: &mut Context, slo: Slo) -> Reply<RateSearch> {
    let budget_ms = context.conditions.settings.budget_ms;
    let callers = runner.candidate.workload.callers;
    let mut live = runner.start(context, |_| ())?;
    let begun = context.conditions.host.now();
    let time = units::duration(budget_ms / 40.0).min(Duration::from_secs(2));
    live.run(turns::new_shapes(&runner.candidate.model, None))?;
    let warm_up = WarmUp { patience: time, first_ms: live.round.startup.first_run_ms, ..WarmUp::WHOLE };
    live.attempt(|worker, _| worker.ask(warm_up))?;
    let calls = Calls { kind: BlockKind::Steady, least: 5, most: 5000, time, gap: None, shape: None };
    let alone = Queue { callers: 1, calls_ms: live.attempt(|worker, _| worker.ask(Alone { calls }))?.ms };
    let mut together = Queue { callers, calls_ms: alone.calls_ms.clone() };
    if callers > 1 {
        let blocks = live.attempt(|worker, _| worker.ask(Run { blocks: vec![calls] }))?;
        together.calls_ms = blocks.into_iter().flat_map(|block| block.ms).collect();
    }
    let name = printable(&runner.candidate.name);
    let spinner = context.conditions.warnings.progress.elapsed(String::new());
    rates::search(&mut LiveServer { live, context, name, begun, spinner }, [alone, together], slo, budget_ms)
}

impl Server for LiveServer<'_> {
    fn serve(&mut self, trial: Serve) -> Reply<Option<Vec<Served>>> {
        let rate = 1e3 * trial.due_ms.len() as f64 / trial.due_ms.last().map_or(1.0, |&ms| ms);
        let doing = format!("{}: {} requests a second", self.name, figure(rate));
        self.spinner.set_message(doing.clone());
        self.context.pulse.set(doing);
        let host = &self.context.conditions.host;
        let suspended = host.suspended();
        let served = self.live.attempt(|worker, _| worker.ask(trial))?;
        Ok((host.suspended() == suspended).then_some(served))
    }

    fn elapsed_ms(&self) -> Millis {
        millis(self.context.conditions.host.now() - self.begun)
    }
}
