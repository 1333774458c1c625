//! The nodes of a process's last calls.

use std::fs::File;
use std::path::PathBuf;

use crate::host::trace::{NodeRun, Trace};
use crate::measure::process::{Live, placement};
use crate::record::{ModelFacts, Operator};
use crate::worker::protocol::{Reply, Stage};

pub struct Traced {
    pub file: PathBuf,
    trace: Trace,
    /// The share that each of those calls has in a mean call.
    shares: Vec<f64>,
}

impl Traced {
    /// The last `calls` took the model's sets of inputs in turn, and each at least once. Only the faster half of a set's
    /// calls count, since one stall would else make a node the slowest.
    pub fn end(live: &mut Live, calls: usize, model: &ModelFacts) -> Reply<Self> {
        let (file, trace) = live.attempt(|worker, _| placement::end_profile(worker))?;
        let (turns, times) = (model.turns(), trace.last_calls_ms(calls));
        let weight = |set: usize| model.weights.get(set).copied().unwrap_or(1.0);
        let all: f64 = (0..turns).map(weight).sum();
        let mut shares = vec![0.0; times.len()];
        for set in 0..turns {
            let mut own: Vec<_> = (set..times.len()).step_by(turns).collect();
            own.sort_by(|&one, &other| times[one].total_cmp(&times[other]));
            own.truncate(own.len().div_ceil(2));
            own.iter().for_each(|&call| shares[call] = weight(set) / all / own.len() as f64);
        }
        Ok(Self { file, trace, shares })
    }

    pub fn operators(&self, model_nodes: usize) -> Vec<Operator> {
        self.trace.operators(&self.shares, model_nodes)
    }

    /// Gives each run of a node to `visit`, after the share of its call.
    pub fn each_node(&self, visit: impl FnMut(f64, NodeRun)) -> Reply<()> {
        let read = |file| self.trace.each_node(file, &self.shares, visit);
        File::open(&self.file).and_then(read).map_err(|cause| Stage::Run.said(format!("its trace is gone: {cause}")))
    }
}
