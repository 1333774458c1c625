//! Checks a request and turns it into an exact list of setups. Bad input is refused before a runtime is fetched.

pub mod calibration;
mod change;
mod command;
mod custom_ops;
mod draft;
mod images;
mod program;
mod replay;
mod request;
pub mod rewrites;
mod runtimes;
mod samples;
mod variants;
mod wanted;
mod work;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

pub use self::change::Change;
pub use self::command::{Program, is_a_model, title};
use self::custom_ops::CustomOps;
use self::draft::Draft;
pub use self::images::ImageSet;
pub use self::program::ProgramPlan;
pub use self::replay::{Replay, own_spec, under};
pub use self::request::{ImageRequest, REPLAY_BUDGET_MS, Request, library_folders, limit_ms};
use self::runtimes::RuntimeFinder;
pub use self::samples::Sample;
use self::variants::{Means, Variants};
pub use self::wanted::{Load, Wanted};
pub use self::work::Work;
use crate::cache::Scratch;
use crate::convert::Converter;
use crate::error::Result;
use crate::failure::Failure;
use crate::host::Host;
use crate::machine::{Machine, Nvidia};
use crate::model::{Model, Precision};
use crate::progress::Warnings;
use crate::provider::{NO_PROFILES, Profiles};
use crate::record::{Candidate, DeviceFacts, Images, Job, Kind, Replayed, RuntimeFacts, Settings};
use crate::runtime::Runtime;
use crate::text::{Millis, numbered};
use crate::worker::protocol::Task;

pub struct Plan {
    pub entries: Vec<Entry>,
    pub conditions: Conditions,
}

/// What all the candidates share.
pub struct Conditions {
    pub host: Arc<dyn Host>,
    pub image_set: ImageSet,
    pub settings: Settings,
    /// The most that the first few rounds may take, whatever the budget.
    pub limit_ms: Millis,
    pub tolerance: Option<f64>,
    pub kind: Option<Kind>,
    pub converter: Converter,
    pub machine: Machine,
    pub warnings: Warnings,
    pub command: Vec<String>,
    pub job: Job,
    pub replayed: Option<Replayed>,
    pub scratch: Scratch,
}

/// One candidate: the beginning of its record, and how to start it or why it cannot be.
pub struct Entry {
    pub wanted: Wanted,
    pub candidate: Candidate,
    pub model: Arc<Model>,
    pub launch: Result<Launch, Failure>,
}

pub struct Launch {
    pub task: Task,
    pub runtime: Runtime,
    /// A private folder for on-disk caches.
    pub caches: PathBuf,
    pub work: Arc<Work>,
    /// It has shape profiles that epbench added, and has not yet started with them.
    pub untried_profiles: bool,
}

impl Plan {
    /// Every spec of the request under every load.
    pub fn new(request: &Request, host: Arc<dyn Host>) -> Result<Self> {
        let mut plan =
            Self::build(request, host, !request.specs.is_empty(), &[], |nvidia| Wanted::all(request, nvidia))?;
        let is_alone = plan.entries.iter().filter(|entry| entry.launch.is_ok()).count() == 1;
        plan.conditions.settings.budget_ms = request.budget_ms(is_alone);
        let mut hashes = HashMap::new();
        for Entry { candidate, model, .. } in &mut plan.entries {
            candidate.model.sha256 = Some(hashes.entry(model.path.clone()).or_insert_with(|| model.sha256()).clone()?);
        }
        Ok(plan)
    }

    /// Plans just these, in this order, whatever specs and loads the request has. Their models are not hashed. The
    /// warnings in `said` are not given again.
    pub fn exactly(request: &Request, host: Arc<dyn Host>, list: &[Wanted], said: &[String]) -> Result<Self> {
        Self::build(request, host, true, said, |_| list.to_vec())
    }

    /// `requested` is whether the providers were named, and are not just those tried by default.
    fn build(
        request: &Request,
        host: Arc<dyn Host>,
        requested: bool,
        said: &[String],
        list: impl FnOnce(&Nvidia) -> Vec<Wanted>,
    ) -> Result<Self> {
        let (machine, supply) = request.survey(&*host)?;
        let progress = request.progress;
        let scratch = Scratch::new()?;
        let mut warnings = Warnings { progress, said: said.to_vec() };
        for warning in request.replay.iter().flat_map(|program| &program.warnings) {
            warnings.add(warning);
        }
        for doubt in request.specs.iter().flat_map(crate::provider::doubts_about_keys) {
            warnings.add(doubt);
        }

        let custom_ops = CustomOps::check(&request.custom_ops)?;
        let drafts = draft::all(request, &list(&machine.nvidia), &machine, &mut warnings)?;
        let uses_images = drafts.iter().any(|draft| draft.work.preprocess.is_some());
        let calibrates = drafts.iter().any(|draft| draft.work.calibrates);
        let image_set = if uses_images {
            ImageSet::gather(request, calibrates, &scratch, &mut warnings)?
        } else {
            ImageSet::default()
        };

        let images =
            uses_images.then(|| Images { count: image_set.timed.len(), bundled: request.image.path.is_none() });
        let settings = Settings { images, ..request.settings() };
        let fetcher = supply.fetcher;
        let mut finder = RuntimeFinder { supply, host: &*host, requested, found: HashMap::new() };
        let conditions = Conditions {
            host: Arc::clone(&host),
            image_set,
            settings,
            limit_ms: request.limit_ms(),
            job: request.job.clone(),
            tolerance: request.tolerance,
            kind: request.kind,
            converter: Converter::new(fetcher, request.timeout()),
            machine,
            warnings,
            command: request.command.clone(),
            replayed: request.replay.as_ref().map(|program| program.replayed.clone()),
            scratch,
        };
        let mut variants = Variants::default();

        let mut plan = Self { entries: Vec::new(), conditions };
        for mut draft in drafts {
            let launch = match plan.launch(&mut draft, &mut finder, &mut variants, &custom_ops) {
                Ok(launch) => Ok(launch),
                Err(error) => Err(error.into_absence()?),
            };
            plan.add(draft, launch, request, requested);
        }
        Ok(plan)
    }

    fn launch(
        &mut self,
        draft: &mut Draft,
        finder: &mut RuntimeFinder,
        variants: &mut Variants,
        custom_ops: &CustomOps,
    ) -> Result<Launch> {
        let Conditions { scratch, warnings, image_set, replayed, converter, .. } = &mut self.conditions;
        let [links, caches] =
            ["links", "caches"].map(|name| scratch.subfolder(&format!("{name}-{}", self.entries.len())));
        let runtime = finder.runtime_for(draft, &links?, warnings)?;
        let caches = caches?;
        let is_one_of_several = replayed.as_ref().is_some_and(|seen| seen.models > 1);
        let libraries: Vec<_> = custom_ops.libraries.iter().map(Into::into).collect();
        let means = Means { converter, image_set, custom_ops: &libraries, warnings, is_one_of_several };
        variants.apply(draft, means)?;
        let Draft { wanted, setup, work, workload, .. } = draft;
        setup.session.custom_ops.clone_from(&custom_ops.libraries);
        // A watched program's own set-up is replayed as it is.
        if work.model.precision == Precision::Int8 && (replayed.is_none() || wanted.spec.lowers_precision()) {
            setup.leave_biases_alone();
        }
        let profiles = setup.add_profiles(&work.model, &work.all_sets());
        if profiles == Profiles::Impossible {
            warnings.add(NO_PROFILES);
        }
        let mut task = Task {
            library: runtime.library.clone(),
            setup: setup.clone(),
            model: work.model.path.clone(),
            feeds: work.sets.clone(),
            preload: custom_ops.preload.clone(),
            callers: work.load.callers,
            shared_session: workload.shared_session,
            image: image_set.timed.first().cloned().zip(work.preprocess.clone()),
            profile_to: None,
            logs_placement: false,
        };
        // The record's setup has no folder that is gone when it is read.
        task.setup.cache_in(&caches);
        Ok(Launch { task, runtime, caches, work: Arc::clone(work), untried_profiles: profiles == Profiles::Added })
    }

    fn add(&mut self, draft: Draft, launch: Result<Launch, Failure>, request: &Request, requested: bool) {
        let name = numbered(draft.full_name(request), |name| self.entries.iter().any(|one| one.candidate.name == name));
        let Draft { wanted, setup, work, workload, pads, .. } = draft;
        let gpu = setup.device.card.and_then(|card| self.conditions.machine.nvidia.gpus.get(card as usize));
        let runtime = launch.as_ref().map(|Launch { runtime, .. }| RuntimeFacts {
            version: None,
            path: Some(runtime.library.to_string_lossy().into_owned()),
            fetched: runtime.fetched,
        });
        let nvidia = &self.conditions.machine.nvidia;
        let as_seen =
            request.replay.as_ref().map(|seen| wanted.load.callers == 1 && seen.is_as_seen(&wanted.spec, nvidia));
        let candidate = Candidate {
            name,
            setup,
            spec: wanted.spec.to_string(),
            requested,
            as_seen,
            runtime: runtime.unwrap_or_default(),
            device: gpu.map(|gpu| DeviceFacts { name: gpu.name.clone(), software: false }),
            model: work.facts(),
            rewrites: work.rewrite.iter().cloned().collect(),
            workload,
            pads,
            ..Candidate::default()
        };
        self.entries.push(Entry { wanted, candidate, model: Arc::clone(&work.model), launch });
    }
}
