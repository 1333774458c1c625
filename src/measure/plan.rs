//! Checks a request and turns it into jobs. Bad input is refused before a runtime is fetched.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::process::{Launcher, Surroundings};
use super::request::{Load, Request};
use super::{images, machine};
use crate::cache::Scratch;
use crate::error::{Error, ErrorKind, Result};
use crate::model::feed::Feed;
use crate::model::shapes::{self, Wishes};
use crate::model::{Model, builtin};
use crate::provider::{self, Device, Options, Spec, shape_profiles};
use crate::record::{
    Candidate, DeviceFacts, Images, InputFacts, Machine, ModelFacts, Nvidia, RuntimeFacts, Settings, Status, Workload,
};
use crate::runtime::fetch::Fetcher;
use crate::runtime::{Choice, Runtime, Supply, nvidia};
use crate::text::distinct;
use crate::text::units::{Millis, millis};
use crate::vision::Preprocess;
use crate::worker::protocol::Job;
use crate::{files, progress};

const MOST_CANDIDATES: usize = 64;
/// TF32 came with Ampere.
const AMPERE: (u32, u32) = (8, 0);

pub struct Plan {
    pub entries: Vec<Entry>,
    pub images: Vec<PathBuf>,
    pub settings: Settings,
    pub tolerance: Option<f64>,
    pub machine: Machine,
    pub warnings: Vec<String>,
    pub command: Vec<String>,
    pub launcher: Launcher,
    pub scratch: Scratch,
}

/// One candidate: its record so far and, while it can be measured, how to start it.
pub struct Entry {
    pub candidate: Candidate,
    pub spec: Spec,
    pub options: Options,
    pub class_names: Vec<String>,
    /// The model's, with those in its loops and branches.
    pub all_nodes: usize,
    /// The time to a first result in the process that checked its placement.
    pub cold_start_ms: Millis,
    pub launch: Option<Launch>,
}

pub struct Launch {
    pub job: Job,
    pub surroundings: Surroundings,
    /// The part of the search path that the user gave.
    pub lib_dirs: Vec<PathBuf>,
    /// It has shape profiles that epbench added, and has not yet started with them.
    pub untried_profiles: bool,
}

/// A candidate whose input has been checked, and that has no runtime yet.
struct Draft {
    spec: Spec,
    options: Options,
    choice: Choice,
    model: Model,
    feeds: shapes::Feeds,
    preprocess: Option<Preprocess>,
    workload: Workload,
}

impl Plan {
    pub fn new(request: &Request) -> Result<Self> {
        let launcher = Launcher::new(request.worker.clone(), request.timeout)?;
        let lib_dirs = library_folders(&request.lib_dirs)?;
        let machine = machine::describe(machine::nvidia(
            &launcher,
            &Surroundings { search: lib_dirs.clone(), ..Surroundings::default() },
        ));
        let (scratch, mut warnings) = (Scratch::new()?, Vec::new());
        let drafts = drafts(request, &machine, &mut warnings)?;
        let uses_images = drafts.iter().any(|draft| draft.preprocess.is_some());
        let images = if uses_images { images::gather(request, &scratch, &mut warnings)? } else { Vec::new() };
        if cfg!(debug_assertions) && uses_images {
            warnings.push(
                "this is a debug build, whose image steps are many times slower; build with --release".to_owned(),
            );
        }
        let warnings = distinct(warnings);
        warnings.iter().for_each(progress::warn);
        let settings = Settings {
            budget_ms: millis(request.budget),
            rounds: request.rounds,
            timeout_ms: millis(request.timeout),
            gap_ms: request.gap.filter(|gap| !gap.is_zero()).map(millis),
            schedule: request.schedule,
            profile: request.profile,
            images: uses_images.then(|| Images { count: images.len(), bundled: request.image.path.is_none() }),
        };
        let fetcher = if request.offline { Fetcher::Offline } else { Fetcher::Careful };
        let supply = Supply { fetcher, lib_dirs, nvidia: machine.nvidia.clone(), cuda: request.cuda };
        let (tolerance, command) = (request.tolerance, request.command.clone());
        let mut plan =
            Self { entries: Vec::new(), images, settings, tolerance, machine, warnings, command, launcher, scratch };
        // Kept, so that a download is asked for, or fails, only once.
        let mut runtimes = HashMap::new();
        for draft in drafts {
            let (provider, device_id) = (draft.spec.provider, draft.options.device_id());
            let runtime =
                runtimes.entry(format!("{} {:?} {device_id}", provider.name, draft.choice)).or_insert_with(|| {
                    if request.specs.is_empty() && provider.device == Device::Nvidia && supply.nvidia.driver.is_none() {
                        return Err(Error::unavailable(nvidia::NO_DRIVER));
                    }
                    supply.runtime(provider, &draft.choice, device_id)
                });
            plan.add(draft, runtime.clone(), request)?;
        }
        Ok(plan)
    }

    fn add(&mut self, draft: Draft, runtime: Result<Runtime>, request: &Request) -> Result<()> {
        let Draft { spec, mut options, model, feeds, preprocess, workload, .. } = draft;
        let provider = spec.provider;
        let untried_profiles = provider == &provider::TENSORRT
            && runtime.is_ok()
            && self.add_shape_profiles(&mut options, &model, &feeds.sets);
        let gpu =
            self.machine.nvidia.gpus.get(options.device_id() as usize).filter(|_| provider.device == Device::Nvidia);
        let has_tf32 = gpu.and_then(|gpu| gpu.compute_capability).is_some_and(|capability| capability >= AMPERE);
        let candidate = Candidate {
            name: self.unique(name(&spec, &workload, request)),
            provider: provider.name.to_owned(),
            spec: spec.to_string(),
            requested: !request.specs.is_empty(),
            options: options.session.provider.clone(),
            precision: options.precision(provider, has_tf32).max(model.precision),
            on_device: options.on_device,
            device: gpu.map(|gpu| DeviceFacts { name: gpu.name.clone(), software: false }),
            model: facts(&model, &feeds.sets, feeds.assumed, preprocess.as_ref()),
            workload,
            ..Candidate::default()
        };
        let caches = self.scratch.subfolder(&format!("caches-{}", self.entries.len()))?;
        options.cache_in(provider, &caches);
        let mut entry = Entry {
            candidate,
            spec,
            options,
            class_names: model.metadata.names,
            all_nodes: model.all_nodes,
            cold_start_ms: 0.0,
            launch: None,
        };
        match runtime {
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                entry.give_up(Status::Unavailable, error.to_string())
            }
            Err(error) => return Err(error),
            Ok(Runtime { library, search, plugin, fetched }) => {
                entry.candidate.runtime =
                    RuntimeFacts { version: None, path: Some(library.to_string_lossy().into_owned()), fetched };
                let job = Job {
                    library,
                    plugin,
                    provider: provider.name.to_owned(),
                    settings: entry.options.session.clone(),
                    on_device: entry.options.on_device,
                    model: model.path,
                    feeds: feeds.sets,
                    callers: entry.candidate.workload.callers,
                    image: self.images.first().cloned().zip(preprocess),
                    profile_to: None,
                    save_to: None,
                };
                let surroundings = Surroundings { search, isolated: false, caches: Some(caches) };
                entry.launch = Some(Launch { job, surroundings, lib_dirs: request.lib_dirs.clone(), untried_profiles });
            }
        }
        self.entries.push(entry);
        Ok(())
    }

    /// Whether it has added any. The user's own are left alone.
    fn add_shape_profiles(&mut self, options: &mut Options, model: &Model, sets: &[Vec<Feed>]) -> bool {
        let dynamic = model.inputs.iter().enumerate().filter(|(_, input)| input.is_dynamic());
        let shapes_of = |position: usize| sets.iter().map(|set| &set[position].dims[..]).collect();
        let inputs: Vec<_> = dynamic.map(|(position, input)| (&input.name[..], shapes_of(position))).collect();
        let set = &mut options.session.provider;
        if inputs.is_empty() || set.keys().any(|key| shape_profiles::is_key(key)) {
            return false;
        }
        let Some(profiles) = shape_profiles::spanning(&inputs) else {
            self.warn(shape_profiles::ABSENT);
            return false;
        };
        set.extend(profiles);
        true
    }

    /// Says it now, and in the record, once.
    pub fn warn(&mut self, warning: &str) {
        if !self.warnings.iter().any(|said| said == warning) {
            progress::warn(warning);
            self.warnings.push(warning.to_owned());
        }
    }

    fn unique(&self, name: String) -> String {
        let taken = |name: &String| self.entries.iter().any(|entry| entry.candidate.name == *name);
        std::iter::once(name.clone())
            .chain((2..).map(|number| format!("{name}#{number}")))
            .find(|name| !taken(name))
            .unwrap_or_default()
    }
}

impl Entry {
    pub fn give_up(&mut self, status: Status, reason: String) {
        (self.candidate.status, self.candidate.reason, self.launch) = (status, Some(reason), None);
    }

    /// Takes back the shape profiles that epbench added, if it has never started with them, and
    /// whatever it has cached so far.
    pub fn drop_untried_profiles(&mut self) -> bool {
        let Some(launch) = self.launch.as_mut().filter(|launch| launch.untried_profiles) else { return false };
        launch.untried_profiles = false;
        for set in [&mut launch.job.settings.provider, &mut self.options.session.provider, &mut self.candidate.options]
        {
            set.retain(|key, _| !shape_profiles::is_key(key));
        }
        for path in launch.surroundings.caches.iter().flat_map(|folder| files::entries(folder)) {
            let _ = if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) };
        }
        true
    }
}

pub fn library_folders(given: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let check = |path: &PathBuf| match files::resolve(path) {
        folder if folder.is_dir() => Ok(folder),
        _ => Err(Error::input(format!(
            "--lib-dir {} is not a folder; give the folder that holds the libraries",
            path.display()
        ))),
    };
    given.iter().map(check).collect()
}

pub fn default_specs(nvidia: &Nvidia) -> Vec<Spec> {
    let openvino = (cfg!(target_arch = "x86_64") && !nvidia.card_present).then_some(&provider::OPENVINO);
    [&provider::CPU]
        .into_iter()
        .chain(openvino)
        .chain([&provider::CUDA, &provider::TENSORRT])
        .map(Spec::plain)
        .collect()
}

fn drafts(request: &Request, machine: &Machine, warnings: &mut Vec<String>) -> Result<Vec<Draft>> {
    fn or_default<T: Clone + PartialEq>(given: impl IntoIterator<Item = T>, default: T) -> Vec<T> {
        Some(distinct(given)).filter(|given| !given.is_empty()).unwrap_or(vec![default])
    }
    let specs = if request.specs.is_empty() { default_specs(&machine.nvidia) } else { request.specs.clone() };
    let models = or_default(request.models.iter().cloned(), builtin::DEFAULT.into());
    let batches = or_default(request.batches.iter().copied().map(Some), None);
    let callers = or_default(request.callers.iter().copied(), 1);
    let loads = batches.iter().flat_map(|&batch| callers.iter().map(move |&callers| Load { batch, callers }));
    let mut pairs: Vec<_> = loads.flat_map(|load| specs.iter().map(move |spec| (spec.clone(), load))).collect();
    pairs.retain(|pair| request.only.as_ref().is_none_or(|only| only.contains(pair)));
    let count = models.len() * pairs.len();
    if count > MOST_CANDIDATES {
        return Err(Error::input(format!(
            "that is {count} candidates, and the limit is {MOST_CANDIDATES}; split them over several runs"
        )));
    }
    let dynamic = !(request.batches.is_empty() && request.wishes.shapes.is_empty() && request.wishes.files.is_empty());
    let open = |name: &Path| Model::open(name, dynamic, request.offline);
    let mut drafts = Vec::new();
    for name in &models {
        let main = open(name)?;
        // Exports in different folders are often all called best.onnx.
        let namesakes = models.iter().filter(|other| other.file_name() == name.file_name()).count();
        let title = if namesakes > 1 { name.to_string_lossy().into_owned() } else { main.name.clone() };
        for (spec, Load { batch, callers }) in pairs.iter().cloned() {
            let options = Options::of(&spec)?;
            let choice = spec.get("runtime").map_or_else(|| Choice::of(request.runtime.as_deref()), Choice::parse)?;
            let model = spec.get("model").map_or_else(|| Ok(main.clone()), |name| open(name.as_ref()))?;
            let wishes = Wishes { batch, ..request.wishes.clone() };
            let mut feeds = shapes::resolve(&model, &wishes, machine.memory_bytes / callers as u64)?;
            if options.uses_graph() && (feeds.sets.len() > 1 || callers > 1) {
                let other = if callers > 1 { "--concurrency" } else { "the other shapes" };
                return Err(Error::input(format!(
                    "a graph replays one shape for one caller; leave out the graph of {spec}, or {other}"
                )));
            }
            let preprocess = images::attach(&model, &request.image, &mut feeds.sets[0], warnings)?;
            let workload = Workload { model: title.clone(), batch, callers };
            drafts.push(Draft { spec, options, choice, model, feeds, preprocess, workload });
        }
    }
    Ok(drafts)
}

/// The spec's name, and whichever parts of the workload vary in this run.
fn name(spec: &Spec, workload: &Workload, request: &Request) -> String {
    let parts = [
        Some(spec.name()),
        (request.models.len() > 1).then(|| workload.model.clone()),
        workload.batch.filter(|_| request.batches.len() > 1).map(|batch| format!("batch={batch}")),
        (request.callers.len() > 1).then(|| format!("callers={}", workload.callers)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn facts(model: &Model, sets: &[Vec<Feed>], assumed: Vec<String>, preprocess: Option<&Preprocess>) -> ModelFacts {
    let input = |(position, feed): (usize, &Feed)| InputFacts {
        name: feed.name.clone(),
        element: feed.element,
        shapes: sets.iter().map(|set| set[position].dims.clone()).collect(),
    };
    ModelFacts {
        name: model.name.clone(),
        bytes: model.bytes,
        nodes: model.nodes,
        precision: model.precision,
        untrained: model.metadata.untrained,
        inputs: sets[0].iter().enumerate().map(input).collect(),
        assumed,
        preprocess: preprocess.map(|preprocess| preprocess.preset.name()),
    }
}
