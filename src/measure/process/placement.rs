//! The profiled start, which shows who really did the work.

use std::path::PathBuf;
use std::time::Duration;

use super::pace;
use super::runner::{Context, Live, Runner};
use crate::failure::{Code, Failure};
use crate::host::Worker;
use crate::host::trace::Trace;
use crate::provider::Provider;
use crate::record::{BlockKind, Candidate};
use crate::text::{distinct, list};
use crate::worker::protocol::{Calls, EndProfile, Reply, Stage};

/// The calls after the first that show a warm one: the second can still allocate.
const WARM_CALLS: Calls =
    Calls { kind: BlockKind::Rewarm, least: 1, most: 2, time: Duration::from_millis(300), gap: None, shape: Some(0) };

/// The trace of a candidate's first session.
pub struct Profile {
    pub trace: Trace,
    /// How many calls after the first had its shape.
    pub warm_calls: usize,
}

/// Starts a candidate with the profiler on, and records which provider got which nodes. It fails
/// if its own provider got none.
pub fn start_checked(
    runner: &mut Runner,
    index: usize,
    context: &mut Context,
    callers: usize,
) -> Reply<(Live, Profile)> {
    let prefix = context.conditions.scratch.path().join(format!("trace-{index}"));
    let mut live = runner.start(context, |task| (task.profile_to, task.callers) = (Some(prefix.clone()), callers))?;
    runner.learn(&live);
    let is_pressed = runner.costs().is_some_and(|costs| pace::is_pressing(costs, &context.conditions));
    live.run(if is_pressed && runner.is_slow() { Vec::new() } else { vec![WARM_CALLS] })?;
    runner.learn(&live);
    let warm_calls = live.round.samples(BlockKind::Rewarm).len();
    let all_nodes = runner.launch()?.work.model.all_nodes;
    let candidate = &mut runner.candidate;
    let trace = live.attempt(|worker, _| {
        let (_, trace) = end_profile(worker)?;
        candidate.operators = trace.operators(&[], all_nodes);
        for operator in candidate.operators.iter().filter(|operator| !operator.is_copy()) {
            *candidate.placement.entry(operator.provider.clone()).or_default() += operator.nodes;
        }
        fallback(candidate).map_or(Ok(trace), |failure| Err(Stage::Session.fault(failure)))
    })?;
    runner.pass_check();
    Ok((live, Profile { trace, warm_calls }))
}

pub fn end_profile(worker: &mut (dyn Worker + 'static)) -> Reply<(PathBuf, Trace)> {
    let file = worker.ask(EndProfile {})?;
    let trace = std::fs::File::open(&file).and_then(Trace::read).map_err(|cause| {
        Stage::Run.said(format!("its placement cannot be checked without the runtime's trace: {cause}"))
    })?;
    Ok((file, trace))
}

/// Why a candidate's timings would be another provider's, if they would.
fn fallback(candidate: &Candidate) -> Option<Failure> {
    let Candidate { setup, placement, .. } = candidate;
    if (placement.is_empty() && setup.is_base()) || placement.contains_key(&setup.own.name) {
        return None;
    }
    let others = list(placement.keys().map(|name| Provider::short_name(name)));
    let operators = list(distinct(candidate.left_behind().map(|operator| &operator.op)).into_iter().take(8));
    let instead = if others.is_empty() {
        "the model has nothing left to compute".to_owned()
    } else {
        format!("{others} ran them all ({operators})")
    };
    let failure = Code::NoNodes.because(format!("no nodes were placed on {}: {instead}", setup.title()));
    Some(failure.fix("export the model with operators and types that it supports"))
}
