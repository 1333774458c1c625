//! What a watched program's sessions and calls would cost on the candidates of a replay.

use super::comparison::compared::Row;
use crate::provider::Paid;
use crate::record::{BlockKind, Replayed, Round};
use crate::stats::mean;
use crate::text::{Millis, distinct};

/// What one model costs the program on one candidate, in each round.
pub struct Cost<'a> {
    pub row: Row<'a>,
    pub label: String,
    /// It counts on an engine cache that the program does not have.
    pub needs_cache: bool,
    /// Paid once in a process, however many models it has: for the runtime, and for this provider.
    load_ms: Vec<Millis>,
    pub once_ms: Vec<Millis>,
    pub own_ms: Vec<Millis>,
}

impl<'a> Cost<'a> {
    pub fn new(row: Row<'a>, seen: &Replayed) -> Self {
        let start = &row.figures.phases.start;
        let paid_once = row.figures.anatomy.iter().filter(|cause| cause.paid == Paid::Process);
        let once_ms = paid_once.map(|cause| cause.ms).sum::<Millis>() - start.load.ms;
        let once_share = (once_ms / (start.first_result.ms - start.load.ms).max(1e-9)).clamp(0.0, 1.0);
        let sessions = seen.created.max(1);
        // A forked process goes on with its parent's session.
        let processes = sessions.min(seen.processes.max(1) as u64) as f64;
        let calls = (seen.calls.saturating_add(sessions / 2) / sessions).max(1);

        let label = row.candidate.label();
        let needs_cache = row.candidate.setup.was_given_a_cache() && seen.engine_cache != Some(true);
        let mut cost = Self { row, label, needs_cache, load_ms: Vec::new(), once_ms: Vec::new(), own_ms: Vec::new() };
        for (round, process) in row.candidate.rounds.iter().zip(&row.figures.processes) {
            let load_ms = round.startup.load_ms;
            let once_ms = once_share * (process.first_result - load_ms);
            let session_ms = process.total(calls) + other_shapes_ms(row, round, calls, seen.shapes) - load_ms - once_ms;
            cost.load_ms.push(processes * load_ms);
            cost.once_ms.push(processes * once_ms);
            cost.own_ms.push(sessions as f64 * session_ms);
        }
        cost
    }

    /// The program's own set-up, if that keeps no engine: each session starts as the first ever did.
    pub fn without_cache(row: Row<'a>, seen: &Replayed) -> Option<Self> {
        let mut cost = Self::new(row, seen);
        let builds_ms = seen.created.max(1) as f64 * row.figures.first_ever_extra();
        if row.candidate.as_seen != Some(true) || !cost.needs_cache || builds_ms <= 0.0 {
            return None;
        }
        cost.label += " with its engine cache off";
        cost.needs_cache = false;
        cost.own_ms.iter_mut().for_each(|ms| *ms += builds_ms);
        Some(cost)
    }
}

/// How much a session's calls differ from as many of the replay's, since the program has more shapes than it.
fn other_shapes_ms(row: Row, round: &Round, calls: u64, shapes: usize) -> Millis {
    let model = &row.candidate.model;
    let turns = model.turns();
    let warm: Vec<_> =
        (0..turns).map(|turn| round.shape_median(BlockKind::Steady, turn, turns).unwrap_or(0.0)).collect();

    let shape_of = |turn: usize| model.inputs.iter().map(|input| input.shapes.get(turn)).collect::<Vec<_>>();
    let replayed = distinct((0..turns).map(shape_of)).len();
    let not_replayed = shapes.min(calls as usize).saturating_sub(replayed);
    let lost_ms: Millis = round.samples(BlockKind::NewShape).iter().zip(&warm[1..]).map(|(new, warm)| new - warm).sum();
    let new_shapes_ms = (lost_ms / (replayed - 1).max(1) as f64).max(0.0) * not_replayed as f64;

    // A long run has the first call's inputs once, and a replay has them in every turn.
    if model.weights.is_empty() && turns > 4 && calls > turns as u64 {
        let mean_ms = mean(&round.samples(BlockKind::Steady));
        return new_shapes_ms + (calls - 1) as f64 * mean_ms * (mean(&warm[1..]) / mean(&warm).max(1e-9) - 1.0);
    }
    new_shapes_ms
}

/// The program's time in ONNX Runtime in one round, with one cost for each of its models.
pub fn total_ms(mix: &[&Cost], round: usize) -> Millis {
    let load_ms = mix.iter().map(|cost| cost.load_ms[round]).fold(0.0, f64::max);
    let set_up = |provider: &String| {
        let users = mix.iter().filter(|cost| cost.row.candidate.provider == *provider);
        users.map(|cost| cost.once_ms[round]).fold(0.0, f64::max)
    };
    let providers = distinct(mix.iter().map(|cost| &cost.row.candidate.provider));
    load_ms + providers.into_iter().map(set_up).chain(mix.iter().map(|cost| cost.own_ms[round])).sum::<Millis>()
}
