//! What there is to try on a model.

use crate::error::Result;
use crate::model::{Dim, builtin, locate};
use crate::plan::{Entry, Load, Plan, Request, Wanted, rewrites};
use crate::provider::{Class, Provider, Spec};
use crate::record::Goal;
use crate::text::distinct;
use crate::tune::changes::{LESS_CPU, LESS_MEMORY, owned, thread_counts};

const BATCHES: [usize; 3] = [1, 4, 16];
/// So many of a watched program's calls are joined.
const CALLS_TO_A_BATCH: [usize; 4] = [1, 4, 16, 64];
const CALLERS: [usize; 3] = [1, 2, 4];

pub struct Space {
    given: Vec<GivenSpec>,
    /// The default load first.
    loads: Vec<Load>,
    goal: Goal,
    cores: usize,
    /// The calls take several shapes in turn.
    rotates: bool,
}

/// One of the user's own candidates.
#[derive(PartialEq)]
struct GivenSpec {
    spec: Spec,
    /// The part of it that the user typed. What a watched program set is open to the search.
    fixed: Spec,
    /// A plugin that was given as a file has the provider that it turned out to be.
    provider: &'static Provider,
    /// It may compute on the processor.
    has_threads: bool,
    /// The changes to its model that may help.
    rewrites: Vec<String>,
}

impl GivenSpec {
    fn from_entry(entry: &Entry, request: &Request, goal: Goal) -> Self {
        let spec = entry.wanted.spec.without("label");
        let setup = &entry.candidate.setup;
        let provider = Provider::find(&setup.provider).unwrap_or(spec.provider);
        let mut fixed = spec.clone();
        fixed.pairs.retain(|(key, _)| request.specs.iter().any(|typed| typed.is_of(&spec) && typed.sets(key)));
        let has_threads = matches!(setup.device.class, Class::Cpu | Class::Unknown);
        let rewrites = rewrites::worth_trying(&entry.model, setup.is_base(), goal.is_of_a_start());
        Self { spec, fixed, provider, has_threads, rewrites }
    }
}

fn loads(request: &Request, goal: Goal, cores: usize) -> Result<Vec<Load>> {
    let mut batches = request.batches.clone();
    let mut callers = request.callers.clone();
    if goal == Goal::Throughput {
        let name = request.models.first().cloned().unwrap_or(builtin::DEFAULT.into());
        let model = locate::open(&name, true, request.offline, request.progress)?;
        let takes_batches = model.inputs.iter().any(|input| matches!(input.dims.as_deref(), Some([Dim::Free(_), ..])));
        if batches.is_empty() && takes_batches && request.overrides.is_empty() && model.test_data.is_none() {
            batches = BATCHES.into();
        }
        if let Some(rows) = request.replay.as_ref().and_then(|replay| replay.rows) {
            batches = CALLS_TO_A_BATCH.map(|calls| calls * rows).into();
        }
        if callers.is_empty() && !request.overrides.changes_sizes() {
            callers = CALLERS.into_iter().filter(|&callers| callers <= cores.max(2)).collect();
        }
    }
    // Where the budget ends the list, batches have been tried, which gain more than callers do.
    let mut loads = Load::all(&batches, &callers);
    loads.sort_by_key(|load| callers.iter().position(|&callers| callers == load.callers));
    Ok(loads)
}

impl Space {
    pub fn new(plan: &Plan, request: &Request, goal: Goal) -> Result<Self> {
        let cores = plan.conditions.machine.logical_cores;
        let usable = plan.entries.iter().filter(|entry| entry.launch.is_ok());
        let given = distinct(usable.map(|entry| GivenSpec::from_entry(entry, request, goal)));
        let rotates = plan.entries.iter().any(|entry| entry.candidate.model.turns() > 1);
        Ok(Self { given, loads: loads(request, goal, cores)?, goal, cores, rotates })
    }

    /// Each of the user's candidates, under the first load that it can take.
    pub fn defaults(&self) -> Vec<Wanted> {
        let default = |given: &GivenSpec| {
            self.loads.iter().map(|&load| Wanted { spec: given.spec.clone(), load }).find(Wanted::is_possible)
        };
        self.given.iter().filter_map(default).collect()
    }

    pub fn has_several_loads(&self) -> bool {
        self.loads.len() > 1
    }

    /// Each provider under each load. Callers that each use every core only get in each other's way.
    pub fn by_load(&self) -> Vec<Wanted> {
        let mut all = Vec::new();
        for &load in &self.loads {
            for GivenSpec { spec, has_threads, .. } in &self.given {
                all.push(Wanted { spec: spec.clone(), load });
                if load.callers > 1 && *has_threads && !spec.sets("threads") {
                    all.push(Wanted { spec: spec.with("threads", "1"), load });
                }
            }
        }
        all.into_iter().filter(Wanted::is_possible).collect()
    }

    /// What the user gave, then `base`, then `base` with each change. Keys that the user set are left alone.
    pub fn singles(&self, base: &Wanted) -> Vec<Wanted> {
        let origin = |spec: Spec| self.given.iter().find(|given| given.spec == spec);
        let Some(given) = origin(base.spec.clone()).or(origin(base.spec.without("threads"))) else { return Vec::new() };
        let Self { goal, cores, rotates, .. } = *self;
        let Provider { knobs, start_knobs, .. } = *given.provider;

        let threads = if given.has_threads { thread_counts(cores) } else { Vec::new() };
        // Where the budget ends the list, the likeliest have been tried.
        let changes = match goal {
            Goal::Memory => [owned(&LESS_MEMORY), owned(start_knobs)].concat(),
            Goal::Cpu => [owned(&LESS_CPU), threads, owned(knobs)].concat(),
            _ if goal.is_of_a_start() && !start_knobs.is_empty() => [owned(start_knobs), threads].concat(),
            _ => [threads, owned(knobs)].concat(),
        };
        let mut specs = vec![given.spec.clone(), base.spec.clone()];
        let rewrites = if goal == Goal::Memory { &[][..] } else { &given.rewrites };
        for change in rewrites.iter().chain(&changes) {
            if let Some((key, value)) = change.split_once('=')
                && !given.fixed.sets(key)
            {
                specs.extend(Some(base.spec.with(key, value)).filter(|spec| !rotates || !spec.replays()));
            }
        }
        distinct(specs.into_iter().map(|spec| Wanted { spec, load: base.load }).filter(Wanted::is_possible))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tried(text: &str, rotates: bool) -> String {
        let base = Wanted::alone(Spec::parse_one(text).unwrap());
        let spec = base.spec.clone();
        let has_threads = text.starts_with("cpu");
        let given =
            vec![GivenSpec { fixed: spec.clone(), provider: spec.provider, spec, has_threads, rewrites: Vec::new() }];
        let space = Space { given, loads: vec![base.load], goal: Goal::Latency, cores: 8, rotates };
        space.singles(&base).iter().map(Wanted::name).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn what_the_user_set_is_left_alone() {
        assert!(
            tried("cpu", false).starts_with("cpu cpu:threads=1 cpu:threads=2 cpu:threads=4 cpu:threads=8 cpu:spin=0")
        );
        assert!(!tried("cpu:threads=3", false).contains("threads=1"));
        assert!(!tried("cpu:intra_op_num_threads=3", false).contains("threads=1"));
        assert!(!tried("trt:fp16=0", false).contains("trt_fp16_enable"));
    }

    #[test]
    fn a_graph_is_tried_only_for_one_shape() {
        assert!(tried("cuda", false).contains("enable_cuda_graph=1") && !tried("cuda", true).contains("graph"));
    }
}
