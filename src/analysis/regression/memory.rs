//! Peak memory, old against new. It does not drift with the machine, so it has no allowance.

use serde::Serialize;

use super::gate::{Judgement, is_far_over};
use crate::record::Candidate;
use crate::stats::{quantile, sorted};

#[derive(Debug, Serialize)]
pub struct MemoryChange {
    pub candidate: String,
    /// `host` or `gpu`, and for a program `peak` or `final`.
    pub kind: &'static str,
    /// The median over processes.
    pub old_bytes: u64,
    pub new_bytes: u64,
    /// The new over the old, less one.
    pub growth: f64,
    pub judgement: Judgement,
}

/// Each kind of memory that both records know.
pub fn growth(before: &Candidate, after: &Candidate, limit: f64) -> Vec<MemoryChange> {
    type Peaks = fn(&Candidate) -> Vec<u64>;
    let kinds: [(_, Peaks); 4] = [
        ("peak", |candidate| candidate.runs().map(|run| run.peak_bytes).collect()),
        ("final", |candidate| candidate.runs().map(|run| run.final_bytes).collect()),
        ("host", |candidate| candidate.rounds.iter().filter_map(|round| round.usage.peak_memory_bytes).collect()),
        ("gpu", |candidate| candidate.details.gpu.iter().filter_map(|gpu| gpu.peak_memory_bytes).collect()),
    ];
    let growth = |(kind, peaks): (&'static str, Peaks)| {
        let [old, new] = [before, after]
            .map(|candidate| sorted(&peaks(candidate).into_iter().map(|bytes| bytes as f64).collect::<Vec<_>>()));
        let is_apart = new.first()? > old.last()?;
        let [old, new] = [old, new].map(|peaks| quantile(&peaks, 0.5).max(1.0));
        let judgement = match new / old - 1.0 > limit {
            true if is_apart || is_far_over(new / old - 1.0, limit) => Judgement::Regression,
            true => Judgement::NotJudged,
            false if old / new - 1.0 > limit && before.runs().next().is_some() => Judgement::Smaller,
            false => Judgement::WithinLimit,
        };
        let candidate = after.name.clone();
        let growth = new / old - 1.0;
        Some(MemoryChange { candidate, kind, old_bytes: old as u64, new_bytes: new as u64, growth, judgement })
    };
    kinds.into_iter().filter_map(growth).collect()
}
