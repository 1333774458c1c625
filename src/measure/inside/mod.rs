//! `--profile`: what each node takes, what it would take at best, and why some ran elsewhere.

mod ceilings;
mod counting;
mod floors;
mod traced;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::counting::Counts;
use self::traced::Traced;
use super::process::{Context, Live, Runner};
use crate::provider::{BASE, COMPILED, Class};
use crate::record::floors::{Hidden, LeftNodes, WhyLeft};
use crate::record::{BlockKind, Candidate};
use crate::worker::protocol::{Calls, Reply};

/// These are the calls whose nodes are timed. The time also bounds the trace, which grows as fast as the profiler can
/// write.
const PROFILED_CALLS: Calls =
    Calls { kind: BlockKind::Rewarm, least: 1, most: 20, time: Duration::from_millis(150), gap: None, shape: None };
/// A graph is captured in one of the first few.
const CALLS_TO_CAPTURE: usize = 3;

/// Gives the file of the runtime's trace. It has a process of its own, since nodes that wait for their device would
/// spoil every other time.
pub fn examine(runner: &mut Runner, context: &mut Context, folder: &Path, counts: &mut Counts) -> Reply<PathBuf> {
    let blocking = runner.candidate.setup.blocking().filter(|_| !runner.candidate.setup.replays);
    let mut live = runner.start(context, |task| {
        (task.profile_to, task.callers, task.logs_placement) = (Some(folder.join("nodes")), 1, true);
        task.setup.variables.extend(blocking.map(|name| (name.to_owned(), "1".to_owned())));
    })?;
    let calls = time_nodes(&runner.candidate, &mut live)?;
    let traced = Traced::end(&mut live, calls, &runner.candidate.model)?;
    let reasons = std::mem::take(&mut live.beside_profile.left);
    drop(live);

    let all_nodes = runner.launch()?.work.model.all_nodes;
    runner.candidate.operators = traced.operators(all_nodes);
    runner.candidate.details.left = left_nodes(&traced, &reasons)?;
    // Callers that share a processor share its ceiling too.
    if runner.candidate.workload.callers == 1 {
        let hidden = hidden(&runner.candidate);
        match floors::find(runner, context, folder, &traced, hidden, counts) {
            Ok(floors) => runner.candidate.details.floors = Some(floors),
            Err(fault) if fault.is_interrupt() => return Err(fault),
            Err(fault) => context.conditions.warnings.add(format!(
                "epbench cannot tell how much faster {} could be: {}",
                runner.candidate.name, fault.failure.cause
            )),
        }
    }
    Ok(traced.file)
}

/// Gives the number of last calls that count.
fn time_nodes(Candidate { model, setup, .. }: &Candidate, live: &mut Live) -> Reply<usize> {
    // The second call with a shape can still allocate.
    let lead = if setup.replays { CALLS_TO_CAPTURE } else { model.turns() * (1 + usize::from(model.changes_shape())) };
    let turns = model.turns();
    let timed = Calls { least: turns, most: PROFILED_CALLS.most.max(turns), ..PROFILED_CALLS };
    live.run(vec![Calls::exactly(BlockKind::Rewarm, lead), timed])?;
    Ok(live.round.blocks.last().map_or(0, |block| block.ms.len()))
}

fn hidden(Candidate { setup, operators, .. }: &Candidate) -> Option<Hidden> {
    if setup.replays {
        Some(Hidden::Replayed)
    } else if operators.iter().any(|operator| operator.op == COMPILED) {
        Some(Hidden::Compiled)
    } else {
        (setup.device.class != Class::Cpu && setup.blocking().is_none()).then_some(Hidden::Queued)
    }
}

fn left_nodes(traced: &Traced, reasons: &[(String, WhyLeft)]) -> Reply<Vec<LeftNodes>> {
    let reasons: HashSet<_> = reasons.iter().map(|(what, why)| (what.as_str(), *why)).collect();
    let (mut left, mut seen) = (Vec::<LeftNodes>::new(), HashSet::new());
    if reasons.is_empty() {
        return Ok(left);
    }
    traced.each_node(|_, node| {
        // The trace gives a name to a node that has none in the log.
        let possible = [(node.name, WhyLeft::OnPurpose), (node.op, WhyLeft::NoKernel), ("", WhyLeft::OnPurpose)];
        let is_new = node.provider == BASE.ort_name && seen.insert(node.name.to_owned());
        let Some((_, why)) = possible.into_iter().find(|reason| is_new && reasons.contains(reason)) else { return };
        let element = node.inputs().and_then(|inputs| Some(inputs.first()?.element));
        match left.iter_mut().find(|known| (&*known.op, known.why, known.element) == (node.op, why, element)) {
            Some(known) => known.nodes += 1,
            None => left.push(LeftNodes { op: node.op.to_owned(), nodes: 1, why, element }),
        }
    })?;
    Ok(left)
}
