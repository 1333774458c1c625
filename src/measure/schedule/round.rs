//! The schedule. Each round starts a new process per candidate; these then take short turns in
//! random order, so that the machine's drift hits them alike.

use std::ops::Range;

use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;

use crate::doctor;
use crate::error::Result;
use crate::failure::Code;
use crate::measure::process::{Context, Effort, Live, Pace, Runner, turns};
use crate::plan::Conditions;
use crate::record::{Round, Schedule};
use crate::text::distinct;
use crate::worker::protocol::{Fault, Reply, Usage};

/// A worker in the current round, and the candidate that it belongs to.
type Seat = (usize, Live);

/// The workers that are alive together.
struct Seating<'a> {
    runners: &'a mut [Runner],
    context: &'a mut Context,
    seats: Vec<Seat>,
    shared: bool,
    effort: Effort,
    pace: Pace,
    /// The numbers of its steady calls, where sizes are drawn for them.
    draws: Range<usize>,
}

/// The round of each candidate, or `None` if it could not be completed. It is to be kept for all or for none,
/// so that round `i` of each candidate is a pair.
pub fn run(
    runners: &mut [Runner],
    context: &mut Context,
    effort: Effort,
    done: usize,
    random: &mut Pcg64Mcg,
) -> Result<Option<Vec<(usize, Round)>>> {
    let pace = Pace::new(effort, runners, &context.conditions, done);
    let mut order: Vec<_> = (0..runners.len()).filter(|&index| runners[index].is_active()).collect();
    order.shuffle(random);
    let workload = |index: &usize| &runners[*index].candidate.workload;
    let parties: Vec<Vec<usize>> = match context.conditions.settings.schedule {
        Schedule::Sequential => order.iter().map(|&index| vec![index]).collect(),
        Schedule::Alternating => distinct(order.iter().map(workload))
            .iter()
            .map(|task| order.iter().copied().filter(|index| workload(index) == *task).collect())
            .collect(),
    };
    let draws = |party: &Vec<usize>| {
        let rivals = order.iter().filter(|index| workload(index) == workload(&party[0]));
        turns::draws(rivals.map(|&index| &runners[index]), pace)
    };
    let all_draws = parties.iter().map(draws).collect::<Vec<_>>();
    let mut rounds = Vec::new();
    for (party, draws) in parties.into_iter().zip(all_draws) {
        let table = Seating { runners, context, seats: Vec::new(), shared: party.len() > 1, effort, pace, draws };
        let Some(complete) = table.take_turns(&party, random)? else { return Ok(None) };
        rounds.extend(complete);
    }
    Ok(Some(rounds))
}

impl Seating<'_> {
    /// `None` if the workers cannot run together; the schedule has then changed.
    fn take_turns(mut self, party: &[usize], random: &mut Pcg64Mcg) -> Result<Option<Vec<(usize, Round)>>> {
        let Self { shared, effort, pace, .. } = self;
        for &index in party {
            let runner = &mut self.runners[index];
            let seated = (runner.start(self.context, |_| ()))
                .and_then(|mut live| turns::warm_up(runner, &mut live, pace).map(|()| live));
            if !self.settle(index, seated, !self.seats.is_empty())? {
                return Ok(None);
            }
        }
        let costs = self.seats.iter().filter_map(|(index, _)| self.runners[*index].costs());
        let (steady, count) = pace.steady(costs.max_by(|a, b| a.call_ms.total_cmp(&b.call_ms)).unwrap_or_default());
        let draws = self.draws.clone();
        for turn in 0..count {
            self.seats.shuffle(random);
            let [from, to] = [turn, turn + 1].map(|turn| draws.start + draws.len() * turn / count);
            if !self.each(|runner, live, _| turns::steady(runner, live, steady, from..to, shared))? {
                return Ok(None);
            }
        }
        let is_complete = self.each(|runner, live, conditions| {
            if effort == Effort::Verdict {
                turns::extras(runner, live, draws.clone(), pace, conditions)?;
            }
            runner.learn(live);
            live.attempt(|worker, round| worker.ask(Usage {}).map(|usage| round.usage = usage))
        })?;
        Ok(is_complete.then(|| self.seats.into_iter().map(|(index, live)| (index, live.finish())).collect()))
    }

    /// Gives every seat one turn. False as for [`Table::settle`].
    fn each(&mut self, turn: impl Fn(&mut Runner, &mut Live, &Conditions) -> Reply<()>) -> Result<bool> {
        for (index, mut live) in std::mem::take(&mut self.seats) {
            live.worker.resume();
            let outcome = turn(&mut self.runners[index], &mut live, &self.context.conditions).map(|()| live);
            if !self.settle(index, outcome, self.shared)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Seats a worker after its turn, or takes its candidate out. False if the fault may come from
    /// the others, which must then make way.
    fn settle(&mut self, index: usize, outcome: Result<Live, Fault>, has_company: bool) -> Result<bool> {
        match outcome {
            Ok(mut live) => {
                // An idle runtime keeps its threads spinning, and would slow whoever runs next.
                if self.shared {
                    live.worker.suspend();
                }
                self.seats.push((index, live));
            }
            Err(fault) => match doctor::crowding(&fault) {
                Some(cause) if has_company => {
                    stop_alternating(cause, self.context);
                    return Ok(false);
                }
                _ => drop(self.runners[index].fail(fault, self.context)?),
            },
        }
        Ok(true)
    }
}

/// Stops alternating if the workers would not fit, judged from their first processes with a fifth to spare.
pub fn check_memory(runners: &[Runner], context: &mut Context) {
    let active = || runners.iter().filter(|runner| runner.is_active());
    let free = context.conditions.host.free_memory();
    let gpus = &context.conditions.machine.nvidia.gpus;
    let fits = active().all(|Runner { candidate, .. }| {
        let together = || active().filter(|other| other.candidate.workload == candidate.workload);
        let host: u64 = together().filter_map(|other| other.rehearsal.as_ref()?.usage.peak_memory_bytes).sum();
        let card = candidate.setup.device.card;
        let on_same_card = together().map(|other| &other.candidate).filter(|other| other.setup.device.card == card);
        let device: u64 = on_same_card.filter_map(|other| other.details.gpu.as_ref()?.peak_memory_bytes).sum();
        let device_free = card.and_then(|card| gpus.get(card as usize)?.idle.free_memory_bytes).unwrap_or(u64::MAX);
        together().count() == 1 || (host <= free / 5 * 4 && device <= device_free / 5 * 4)
    });
    if !fits {
        stop_alternating(Code::OutOfMemory, context);
    }
}

fn stop_alternating(cause: Code, context: &mut Context) {
    let Conditions { settings, warnings, .. } = &mut context.conditions;
    if std::mem::replace(&mut settings.schedule, Schedule::Sequential) == Schedule::Alternating {
        let why = match cause {
            Code::GpuBusy => "the GPU is in exclusive-process mode, so the candidates",
            _ => "the candidates do not fit in memory together, so they",
        };
        warnings.add(format!("{why} run one at a time and the intervals are wider"));
    }
}
