//! What happens once per candidate, outside the timed rounds: the first-ever start, and a
//! profiled one that shows who really did the work, what its copies cost and what came out.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::agreement::{self, Case};
use super::{Bench, Fault, Live, profile};
use crate::error::Result;
use crate::provider::{Device, GraphLevel, Provider};
use crate::record::{Block, BlockKind, Candidate, Status};
use crate::text::{list, printable, privacy};
use crate::worker::protocol::{Calls, Command, Failure, Reply, Stage};
use crate::{files, interrupt, progress};

/// Agreement uses fewer images when they take more than this.
const AGREEMENT_TIME: Duration = Duration::from_secs(15);
const AGREEMENT_BYTES: u64 = 500_000_000;
const PROFILE_WARMUP: usize = 3;
const PROFILED_CALLS: usize = 20;

impl Bench {
    pub fn prepare(&mut self) -> Result<()> {
        let mut baselines: Vec<(usize, Vec<Case>)> = Vec::new();
        for index in self.active() {
            interrupt::check()?;
            let Some(cases) = self.prepare_one(index)? else { continue };
            let entries = &self.plan.entries;
            let candidate = &entries[index].candidate;
            match baselines.iter().find(|(baseline, _)| entries[*baseline].candidate.workload == candidate.workload) {
                None => baselines.push((index, cases)),
                Some((baseline, expected)) => {
                    let found = agreement::compare(
                        (&entries[*baseline].candidate, expected),
                        (candidate, &cases),
                        self.plan.tolerance,
                    );
                    self.plan.entries[index].candidate.agreement =
                        found.map_err(|cause| crate::cache::unwritable(self.plan.scratch.path(), cause))?;
                    cases.iter().for_each(|case| drop(std::fs::remove_file(&case.file)));
                }
            }
        }
        Ok(())
    }

    /// The candidate's outputs, or `None` if it has dropped out.
    fn prepare_one(&mut self, index: usize) -> Result<Option<Vec<Case>>> {
        let folder = self.plan.scratch.subfolder(&format!("work-{index}"))?;
        let entry = &self.plan.entries[index];
        let name = printable(&entry.candidate.name);
        let builds = entry.spec.provider == &crate::provider::TENSORRT;
        let doing = format!(
            "{name}: first-ever start{}",
            if builds { ", building the engine (this can take minutes)" } else { "" }
        );
        let spinner = progress::elapsed(doing.clone());
        if builds && spinner.is_hidden() {
            progress::say(doing);
        }
        match self.prime(index, folder.join("optimised.onnx")).and_then(|()| self.inspect(index, folder)) {
            Ok(cases) => Ok(cases),
            Err(fault) => self.fail(index, fault).map(|()| None),
        }
    }

    fn prime(&mut self, index: usize, saved_model: PathBuf) -> Result<(), Fault> {
        let save_to = self.plan.entries[index].options.saved.then_some(saved_model);
        let mut live = self.start(index, |job| job.save_to = save_to.clone())?;
        let entry = &mut self.plan.entries[index];
        let (provider, options, details) = (entry.spec.provider, &entry.options, &mut entry.candidate.details);
        let new_shapes = (1..entry.candidate.model.turns()).map(Calls::new_shape).collect();
        live.attempt(|worker, round| {
            // Whatever another shape builds or compiles must be cached before the cold starts.
            round.blocks = worker.ask(Command::Run(new_shapes))?;
            if provider.device == Device::Nvidia {
                details.gpu = worker.ask(Command::GpuState { device_id: options.device_id() })?;
            }
            round.usage = worker.ask(Command::Usage)?;
            // Without a cache TensorRT would build its engine all over again.
            if save_to.is_none() && (provider != &crate::provider::TENSORRT || options.caches_engine()) {
                details.second_session = Some(worker.ask(Command::SecondSession)?);
            }
            worker.retire()
        })?;
        entry.candidate.priming = Some(live.finish());
        if let Some(launch) = &mut entry.launch {
            entry.candidate.details.cache_bytes = launch.surroundings.caches.as_deref().map_or(0, files::bytes_in);
            if let Some(saved) = save_to {
                (launch.job.model, launch.job.settings.level) = (saved, Some(GraphLevel::None));
            }
        }
        Ok(())
    }

    /// Starts a candidate with the profiler on, and records which provider got which nodes.
    /// `None` if its own provider got none: it has then dropped out.
    pub fn start_checked(&mut self, index: usize) -> Result<Option<Live>, Fault> {
        let prefix = self.plan.scratch.path().join(format!("trace-{index}"));
        let mut live = self.start(index, |job| (job.profile_to, job.callers) = (Some(prefix.clone()), 1))?;
        let calls = self.plan.settings.profile.then_some(PROFILED_CALLS);
        let trace = live.attempt(|worker, _| {
            if let Some(calls) = calls {
                worker
                    .ask::<Vec<Block>>(Command::Run(vec![Calls::exactly(BlockKind::Rewarm, PROFILE_WARMUP + calls)]))?;
            }
            let path: PathBuf = worker.ask(Command::EndProfile)?;
            let bytes = std::fs::read(&path).map_err(|cause| {
                Stage::Run.failure(format!("its placement cannot be checked without the runtime's trace: {cause}"))
            })?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        })?;
        let entry = &mut self.plan.entries[index];
        entry.cold_start_ms = live.round.startup.first_result_ms();
        let candidate = &mut entry.candidate;
        candidate.operators = profile::operators(&trace, calls, entry.all_nodes);
        for operator in candidate.operators.iter().filter(|operator| !operator.is_copy()) {
            *candidate.placement.entry(operator.provider.clone()).or_default() += operator.nodes;
        }
        if let Some(reason) = fallback(candidate, entry.spec.provider) {
            candidate.log = live.worker.fault(Stage::Session.failure("")).1;
            entry.give_up(Status::Failed, reason);
            return Ok(None);
        }
        self.traces.extend(calls.map(|_| (index, privacy::scrub(&trace))));
        Ok(Some(live))
    }

    fn inspect(&mut self, index: usize, folder: PathBuf) -> Result<Option<Vec<Case>>, Fault> {
        let Some(mut live) = self.start_checked(index)? else { return Ok(None) };
        let entry = &mut self.plan.entries[index];
        // Not in the first-ever start, whose calls are slowed while a driver is still writing its caches.
        if entry.spec.provider.device != Device::Host {
            let on_device = entry.options.on_device;
            entry.candidate.details.copies = live.attempt(|worker, _| match worker.ask(Command::Copies) {
                // A model that cannot be bound to the device can still be timed.
                Err(Failure { stage: Stage::Run | Stage::Provider | Stage::Input, .. }) if !on_device => Ok(None),
                other => other.map(Some),
            })?;
        }
        let entry = &self.plan.entries[index];
        let rivals = self
            .active()
            .iter()
            .filter(|&&other| self.plan.entries[other].candidate.workload == entry.candidate.workload)
            .count();
        if rivals < 2 {
            return Ok(Some(Vec::new()));
        }
        let takes_images = entry.candidate.model.preprocess.is_some();
        let later_images =
            self.plan.images.iter().skip(1).filter(|_| takes_images).map(|image| (0, Some(image.clone())));
        let inputs = (0..entry.candidate.model.turns()).map(|shape| (shape, None)).chain(later_images);
        live.attempt(|worker, _| -> Reply<_> {
            let (begun, mut cases) = (Instant::now(), Vec::<Case>::new());
            for (shape, image) in inputs {
                if image.is_some()
                    && (begun.elapsed() > AGREEMENT_TIME
                        || cases.iter().map(Case::bytes).sum::<u64>() > AGREEMENT_BYTES)
                {
                    break;
                }
                let file = folder.join(format!("outputs-{}", cases.len()));
                let outputs = worker.ask(Command::Outputs { shape, image, file: file.clone() })?;
                cases.push(Case { file, outputs, is_photo: shape == 0 && takes_images });
            }
            Ok(Some(cases))
        })
    }
}

/// Why a candidate's timings would be another provider's, if they would.
fn fallback(candidate: &Candidate, provider: &Provider) -> Option<String> {
    let nothing_to_run = candidate.placement.is_empty() && provider == &crate::provider::CPU;
    if nothing_to_run || candidate.placement.contains_key(provider.ort_name) {
        return None;
    }
    let others = list(candidate.placement.keys().map(|name| Provider::short_name(name)));
    let operators =
        list(crate::text::distinct(candidate.left_behind().map(|operator| &operator.op)).into_iter().take(8));
    let instead = if others.is_empty() {
        "the model has nothing left to compute".to_owned()
    } else {
        format!("{others} ran them all ({operators})")
    };
    Some(format!(
        "no nodes were placed on {}: {instead}; export the model with operators and types that it supports",
        provider.name
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tensorrt_falling_to_cuda_is_a_fallback() {
        let placed = |name: &str| Candidate {
            provider: "tensorrt".into(),
            placement: [(name.into(), 3)].into(),
            ..Candidate::default()
        };
        let reason = fallback(&placed("CUDAExecutionProvider"), &crate::provider::TENSORRT).unwrap();
        assert!(reason.starts_with("no nodes were placed on tensorrt: cuda ran them all"), "{reason}");
        assert_eq!(fallback(&placed("TensorrtExecutionProvider"), &crate::provider::TENSORRT), None);
    }
}
