//! The nodes of a process's last calls.

use std::fs::File;
use std::path::PathBuf;

use crate::host::trace::{NodeRun, Trace};
use crate::measure::process::{Live, placement};
use crate::record::ModelFacts;
use crate::worker::protocol::{Reply, Stage};

pub struct Traced {
    pub file: PathBuf,
    pub trace: Trace,
    /// The share that each of those calls has in a mean call.
    shares: Vec<f64>,
}

impl Traced {
    /// The last `calls` took the model's sets of inputs in turn, and each at least once.
    pub fn end(live: &mut Live, calls: usize, model: &ModelFacts) -> Reply<Self> {
        let (file, trace) = live.attempt(|worker, _| placement::end_profile(worker))?;
        let turns = model.turns();
        let weight = |set: usize| model.weights.get(set).copied().unwrap_or(1.0);
        let all: f64 = (0..turns).map(weight).sum();
        let share = |call: usize| weight(call % turns) / all / (call % turns..calls).step_by(turns).len() as f64;
        Ok(Self { file, trace, shares: (0..calls).map(share).collect() })
    }

    /// Gives each run of a node to `visit`, after the share of its call.
    pub fn each_node(&self, mut visit: impl FnMut(f64, NodeRun)) -> Reply<()> {
        let read = |file| self.trace.each_node(file, self.shares.len(), |call, node| visit(self.shares[call], node));
        File::open(&self.file).and_then(read).map_err(|cause| Stage::Run.said(format!("its trace is gone: {cause}")))
    }
}
