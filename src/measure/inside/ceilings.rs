//! Measures the most that a candidate can do, through the runtime and with its own set-up.

use std::path::Path;
use std::time::Duration;

use crate::measure::process::{Context, Runner, placement};
use crate::model::Precision;
use crate::model::probes::{self, Probe};
use crate::provider::COMPILED;
use crate::record::{BlockKind, Operator};
use crate::text::Millis;
use crate::worker::protocol::{Calls, Reply, Stage};

/// The rows of the first MatMul, and of the largest.
const ROWS: [usize; 2] = [128, 32768];
/// A call this long leaves its start behind, on any device.
const LONG_MS: Millis = 25.0;
/// The rows of the sums. Their tensors have from 64 KB to 16 MB, since a small one stays in a cache.
const ROWS_OF_SUMS: [usize; 5] = [16, 64, 256, 1024, 4096];
const CALLS: Calls =
    Calls { kind: BlockKind::Rewarm, least: 3, most: 30, time: Duration::from_millis(150), gap: None, shape: None };

pub struct Prober<'a> {
    pub runner: &'a mut Runner,
    pub context: &'a mut Context,
    pub folder: &'a Path,
}

/// What an Add moves in a millisecond, after the bytes that it has. The smallest is first.
pub struct Bandwidths(Vec<(f64, f64)>);

impl Bandwidths {
    /// The best of the sizes that are not much smaller, so that a floor is never too high.
    pub fn for_a_node(&self, bytes: f64) -> f64 {
        let near = self.0.iter().filter(|(own, _)| 4.0 * own >= bytes).chain(self.0.last());
        near.map(|&(_, rate)| rate).fold(f64::MIN_POSITIVE, f64::max)
    }
}

impl Prober<'_> {
    pub fn flops_per_ms(&mut self, precision: Precision) -> Reply<f64> {
        let (mut rows, mut best) = (ROWS[0], 0.0);
        loop {
            let ms = self.fastest_calls(probes::products(rows, precision), &[rows])?[0];
            best = f64::max(best, probes::flops(rows) / ms);
            if ms >= LONG_MS || rows == ROWS[1] {
                return Ok(best);
            }
            rows = ((rows as f64 * LONG_MS / ms).min(ROWS[1] as f64) as usize).next_power_of_two().max(2 * rows);
        }
    }

    pub fn bandwidths(&mut self) -> Reply<Bandwidths> {
        let times = self.fastest_calls(probes::sums(), &ROWS_OF_SUMS)?;
        let rate = |(rows, ms)| (probes::bytes_of_a_sum(rows), probes::bytes(rows) / ms);
        Ok(Bandwidths(ROWS_OF_SUMS.into_iter().zip(times).map(rate).collect()))
    }

    /// Gives the fastest call with each number of rows. It fails if another provider did the work.
    fn fastest_calls(&mut self, Probe { model, marks }: Probe, rows: &[usize]) -> Reply<Vec<Millis>> {
        let file = self.folder.join("probe.onnx");
        std::fs::write(&file, model).map_err(|cause| Stage::Input.said(crate::cache::unwritable(&file, cause)))?;
        let mut live = self.runner.start(self.context, |task| {
            task.setup.drop_profiles();
            // A saved model is opened with no optimiser, and this one was never saved.
            task.setup.session.level = None;
            task.feeds = rows.iter().map(|&rows| probes::feeds(rows)).collect();
            (task.model, task.image, task.callers) = (file.clone(), None, 1);
            task.profile_to = Some(self.folder.join("probe"));
        })?;
        // The profiler would slow the timed calls.
        let (_, trace) = live.attempt(|worker, _| placement::end_profile(worker))?;
        let setup = &self.runner.candidate.setup;
        let is_its_work = |Operator { provider, op, .. }: &Operator| {
            *provider == setup.own.name && (op == COMPILED || marks.iter().any(|mark| op.contains(mark)))
        };
        if !trace.operators(&[], 0).iter().any(is_its_work) {
            return Err(Stage::Session.said(format!("{} does not take a large {}", setup.title(), marks[0])));
        }
        live.run((0..rows.len()).map(|set| Calls { shape: Some(set), ..CALLS }).collect())?;
        let fastest = |ms: &[Millis]| ms.iter().copied().fold(f64::MAX, f64::min).max(1e-6);
        Ok(live.round.blocks.iter().map(|block| fastest(&block.ms)).collect())
    }
}
