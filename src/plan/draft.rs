//! Candidates whose input has been checked, and that have no runtime yet.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::request::Request;
use super::wanted::Wanted;
use super::work::Work;
use crate::error::{Error, Result};
use crate::machine::{Machine, Nvidia};
use crate::model::{Element, builtin, locate};
use crate::progress::Warnings;
use crate::provider::{self, Setup, Spec};
use crate::record::{Job, Workload};
use crate::runtime::Choice;
use crate::text::{distinct, quoted};

const MOST_CANDIDATES: usize = 64;

#[derive(Clone)]
pub struct Draft {
    pub wanted: Wanted,
    /// The row's name, without its workload.
    pub name: String,
    pub setup: Setup,
    pub choice: Choice,
    pub work: Arc<Work>,
    pub workload: Workload,
    /// The index of the candidate whose padded twin it is.
    pub pads: Option<usize>,
}

pub fn all(request: &Request, list: &[Wanted], machine: &Machine, warnings: &mut Warnings) -> Result<Vec<Draft>> {
    let models =
        if request.models.is_empty() { vec![builtin::DEFAULT.into()] } else { distinct(request.models.clone()) };
    // Where sizes change with every call, each candidate is also measured at the largest.
    let has_twins = request.job == Job::Compare
        && request.replay.is_none()
        && !request.image.required
        && request.overrides.changes_sizes();
    let count = models.len() * list.len() * (1 + usize::from(has_twins));
    if count > MOST_CANDIDATES {
        return Err(Error::input(format!(
            "that is {count} candidates, and the limit is {MOST_CANDIDATES}; split them over several runs"
        )));
    }
    let mut drafts = Vec::new();
    for name in &models {
        // Exports in different folders are often all called best.onnx.
        let has_namesake = models.iter().filter(|other| other.file_name() == name.file_name()).count() > 1;
        drafts.extend(for_model(request, name, has_namesake, list, machine, warnings)?);
    }
    if has_twins {
        for index in 0..drafts.len() {
            let work = Arc::new(drafts[index].work.padded()?);
            drafts.push(Draft { work, pads: Some(index), ..drafts[index].clone() });
        }
    }
    Ok(drafts)
}

fn for_model(
    request: &Request,
    name: &Path,
    has_namesake: bool,
    list: &[Wanted],
    machine: &Machine,
    warnings: &mut Warnings,
) -> Result<Vec<Draft>> {
    let dynamic = !request.overrides.is_empty() || list.iter().any(|wanted| wanted.load.batch.is_some());
    let open = |name: &Path| locate::open(name, dynamic, request.offline, request.progress);
    let file = |wanted: &Wanted| wanted.spec.get("model").map_or(name.to_owned(), PathBuf::from);
    let main = open(name)?;
    let mut files = distinct(list.iter().map(file));
    files.sort_by_key(|file| file != name);
    let exports = files.iter().map(|file| if file == name { Ok(main.clone()) } else { open(file) });
    let mut exports = exports.collect::<Result<Vec<_>>>()?;
    // A folder's test data also serves when every candidate names an export of its own.
    exports.iter_mut().for_each(|export| export.test_data = main.test_data.clone().or(export.test_data.take()));
    let mut overrides = request.overrides.clone();
    let takes_tokens = main.inputs.iter().all(|input| input.element != Element::Text);
    if let Some(sentences) = overrides.sentences.as_mut().filter(|given| given.tokenizer.is_none() && takes_tokens) {
        sentences.tokenizer = locate::tokenizer(name, &main, request.offline, request.progress)?;
    }
    let mut works = Vec::new();
    for load in distinct(list.iter().map(|wanted| wanted.load)) {
        let all = Work::all(&exports, load, request, &overrides, warnings)?;
        all.iter().try_for_each(|work| check_max_drop(work, request))?;
        all.iter().try_for_each(|work| work.check_memory(machine.memory_bytes))?;
        works.extend(files.iter().zip(all.into_iter().map(Arc::new)));
    }
    let title = if has_namesake { name.to_string_lossy().into_owned() } else { main.name.clone() };
    let draft = |(wanted, work): (&Wanted, &Arc<Work>)| {
        let Wanted { spec, load } = wanted;
        let runtime = spec.get("runtime").or_else(|| request.replay.as_ref()?.runtime_for(spec));
        let choice = runtime.map_or_else(|| Choice::of(request.runtime.as_deref()), Choice::parse)?;
        // Whether a plugin can keep data on its device is known only once it has loaded.
        let known = if spec.is_any_plugin() { spec.without("io") } else { spec.clone() };
        let setup = resolve(&known, work, &machine.nvidia)?;
        let shared_session = request.shared_session && load.callers > 1;
        let workload = Workload { model: title.clone(), batch: load.batch, callers: load.callers, shared_session };
        let work = Arc::clone(work);
        Ok(Draft { wanted: wanted.clone(), name: spec.name(), setup, choice, work, workload, pads: None })
    };
    let work_of = |wanted: &Wanted| {
        works.iter().find(|(export_file, work)| **export_file == file(wanted) && work.load == wanted.load)
    };
    list.iter().filter_map(|wanted| Some((wanted, &work_of(wanted)?.1))).map(draft).collect()
}

/// One of a watched program's models may lack real inputs, and is then not judged.
fn check_max_drop(work: &Work, request: &Request) -> Result<()> {
    match work.invented_inputs(request.image.path.is_some()) {
        Some(names) if request.max_drop.is_some() && request.replay.is_none() => Err(Error::input(format!(
            "--max-drop is measured on your own data, and none was given for {}; give --image FOLDER, --text FILE, or \
             --input with a folder of samples",
            quoted(&names)
        ))),
        _ => Ok(()),
    }
}

pub fn resolve(spec: &Spec, work: &Work, nvidia: &Nvidia) -> Result<Setup> {
    if spec.is_as_is() || spec.sets("for") {
        let word = if spec.is_as_is() { spec.provider.name } else { "for=" };
        return Err(Error::input(format!("{word} is for a program; give its command after --, or name a provider")));
    }
    let setup = provider::resolve(spec, work.model.precision, nvidia)?;
    if setup.replays && (work.sets.len() > 1 || work.load.callers > 1) {
        let other = if work.load.callers > 1 { "--concurrency" } else { "the other shapes or samples" };
        return Err(Error::input(format!(
            "a graph replays one shape for one caller; leave out the graph of {spec}, or {other}"
        )));
    }
    Ok(setup)
}

impl Draft {
    /// Gives the row's name, with whichever parts of the workload vary in this run.
    pub fn full_name(&self, request: &Request) -> String {
        let Workload { model, batch, callers, .. } = &self.workload;
        let parts = [
            Some(self.name.clone()),
            self.pads.map(|_| "padded".to_owned()),
            (request.models.len() > 1).then(|| model.clone()),
            (request.batches.len() > 1).then(|| format!("batch={}", batch.unwrap_or(1))),
            (request.callers.len() > 1).then(|| format!("callers={callers}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}
