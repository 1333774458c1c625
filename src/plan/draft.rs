//! Candidates whose input has been checked, and that have no runtime yet.

use std::path::Path;
use std::rc::Rc;

use super::request::Request;
use super::wanted::Wanted;
use super::work::Work;
use crate::error::{Error, Result};
use crate::machine::{Machine, Nvidia};
use crate::model::{Model, builtin};
use crate::progress::Warnings;
use crate::provider::{self, Setup, Spec};
use crate::record::Workload;
use crate::runtime::Choice;
use crate::text::distinct;

const MOST_CANDIDATES: usize = 64;

pub struct Draft {
    pub wanted: Wanted,
    /// The row's name, without its workload.
    pub name: String,
    pub setup: Setup,
    pub choice: Choice,
    pub work: Rc<Work>,
    pub workload: Workload,
}

pub fn all(request: &Request, list: &[Wanted], machine: &Machine, warnings: &mut Warnings) -> Result<Vec<Draft>> {
    let models =
        if request.models.is_empty() { vec![builtin::DEFAULT.into()] } else { distinct(request.models.clone()) };
    let count = models.len() * list.len();
    if count > MOST_CANDIDATES {
        return Err(Error::input(format!(
            "that is {count} candidates, and the limit is {MOST_CANDIDATES}; split them over several runs"
        )));
    }
    let has_batch = list.iter().any(|wanted| wanted.load.batch.is_some());
    let dynamic = has_batch || !request.wishes.shapes.is_empty() || !request.wishes.files.is_empty();
    let open = |name: &Path| Model::open(name, dynamic, request.offline, request.progress);
    let mut drafts: Vec<Draft> = Vec::new();
    for name in &models {
        let (main, first) = (open(name)?, drafts.len());
        // Exports in different folders are often all called best.onnx.
        let namesakes = models.iter().filter(|other| other.file_name() == name.file_name()).count();
        let title = if namesakes > 1 { name.to_string_lossy().into_owned() } else { main.name.clone() };
        for wanted @ &Wanted { ref spec, load } in list {
            let choice = spec.get("runtime").map_or_else(|| Choice::of(request.runtime.as_deref()), Choice::parse)?;
            let is_same =
                |other: &&Draft| other.work.load == load && other.wanted.spec.get("model") == spec.get("model");
            let work = match drafts[first..].iter().find(is_same) {
                Some(other) => Rc::clone(&other.work),
                None => {
                    let model = spec.get("model").map_or_else(|| Ok(main.clone()), |name| open(name.as_ref()))?;
                    Rc::new(Work::new(model, load, request, machine.memory_bytes, warnings)?)
                }
            };
            // Whether a plugin can keep data on its device is known only once it has loaded.
            let known = if spec.is_any_plugin() { spec.without("io") } else { spec.clone() };
            let setup = resolve(&known, &work, &machine.nvidia)?;
            let workload = Workload { model: title.clone(), batch: load.batch, callers: load.callers };
            drafts.push(Draft { wanted: wanted.clone(), name: spec.name(), setup, choice, work, workload });
        }
    }
    Ok(drafts)
}

pub fn resolve(spec: &Spec, work: &Work, nvidia: &Nvidia) -> Result<Setup> {
    let setup = provider::resolve(spec, work.model.precision, nvidia)?;
    if setup.replays && (work.feeds.sets.len() > 1 || work.load.callers > 1) {
        let other = if work.load.callers > 1 { "--concurrency" } else { "the other shapes" };
        return Err(Error::input(format!(
            "a graph replays one shape for one caller; leave out the graph of {spec}, or {other}"
        )));
    }
    Ok(setup)
}

impl Draft {
    /// With whichever parts of the workload vary in this run.
    pub fn full_name(&self, request: &Request) -> String {
        let Workload { model, batch, callers } = &self.workload;
        let parts = [
            Some(self.name.clone()),
            (request.models.len() > 1).then(|| model.clone()),
            batch.filter(|_| request.batches.len() > 1).map(|batch| format!("batch={batch}")),
            (request.callers.len() > 1).then(|| format!("callers={callers}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}
