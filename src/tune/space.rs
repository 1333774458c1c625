//! What there is to try.

use super::goal::Goal;
use super::race::Standing;
use crate::error::Result;
use crate::model::{Dim, builtin, locate};
use crate::plan::{Entry, Load, Request, Wanted};
use crate::provider::{Class, Provider, Spec};
use crate::text::distinct;

/// A smaller gain is not worth a line of settings.
pub const WORTHWHILE: f64 = 1.02;
const BATCHES: [usize; 3] = [1, 4, 16];
const CALLERS: [usize; 3] = [1, 2, 4];

/// One of the user's own candidates.
#[derive(PartialEq)]
pub struct Given {
    pub spec: Spec,
    /// The part of it that the user typed. What a watched program set is open to the search.
    fixed: Spec,
    /// For a plugin that was given as a file, the provider that it turned out to be.
    provider: &'static Provider,
    /// It may compute on the processor.
    has_threads: bool,
}

impl Given {
    pub fn of(entry: &Entry, request: &Request) -> Self {
        let (spec, setup) = (entry.wanted.spec.without("label"), &entry.candidate.setup);
        let provider = Provider::find(&setup.provider).unwrap_or(spec.provider);
        let mut fixed = spec.clone();
        fixed.pairs.retain(|(key, _)| request.specs.iter().any(|typed| typed.is_of(&spec) && typed.sets(key)));
        Self { spec, fixed, provider, has_threads: matches!(setup.device.class, Class::Cpu | Class::Unknown) }
    }
}

/// The default load first.
pub fn loads(request: &Request, goal: Goal, cores: usize) -> Result<Vec<Load>> {
    let (mut batches, mut callers) = (request.batches.clone(), request.callers.clone());
    if goal == Goal::Throughput {
        let name = request.models.first().cloned().unwrap_or(builtin::DEFAULT.into());
        let model = locate::open(&name, true, request.offline, request.progress)?;
        let takes_batches = model.inputs.iter().any(|input| matches!(input.dims.as_deref(), Some([Dim::Free(_), ..])));
        if batches.is_empty() && takes_batches && request.overrides.is_empty() && model.test_data.is_none() {
            batches = BATCHES.into();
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

/// Each provider under each load. Callers that each use every core only get in each other's way.
pub fn by_load(given: &[Given], loads: &[Load]) -> Vec<Wanted> {
    let under = |load: Load| {
        given.iter().flat_map(move |Given { spec, has_threads, .. }| {
            let shares = load.callers > 1 && *has_threads && !spec.sets("threads");
            let specs = [spec.clone()].into_iter().chain(shares.then(|| spec.with("threads", "1")));
            specs.map(move |spec| Wanted { spec, load })
        })
    };
    loads.iter().copied().flat_map(under).filter(Wanted::is_possible).collect()
}

/// What the user gave, then `base`, then `base` with each change. Keys that the user set are left alone.
pub fn singles(base: &Wanted, given: &[Given], goal: Goal, cores: usize, rotates: bool) -> Vec<Wanted> {
    let origin = |spec: Spec| given.iter().find(|given| given.spec == spec);
    let Some(Given { spec: own, fixed, provider, has_threads }) =
        origin(base.spec.clone()).or(origin(base.spec.without("threads")))
    else {
        return Vec::new();
    };
    let counts =
        [1, 2, 4, cores / 4, cores / 2, cores].into_iter().filter(|count| *has_threads && (1..=cores).contains(count));
    let knobs =
        if goal.is_of_a_start() && !provider.start_knobs.is_empty() { provider.start_knobs } else { provider.knobs }
            .iter();
    let changes = counts.map(|count| format!("threads={count}")).chain(knobs.map(|&knob| knob.to_owned()));
    let changed = changes.filter_map(|change| {
        change.split_once('=').filter(|(key, _)| !fixed.sets(key)).map(|(key, value)| base.spec.with(key, value))
    });
    let specs = [own.clone(), base.spec.clone()].into_iter().chain(changed.filter(|spec| !rotates || !spec.replays()));
    distinct(specs.map(|spec| Wanted { spec, load: base.load }).filter(Wanted::is_possible))
}

/// The leader with every other change that helped, if there is one.
pub fn together(bases: &[Wanted], ranked: &[Standing], goal: Goal) -> Option<Wanted> {
    let leader = &ranked.first()?.entrant;
    let extends = |base: &Wanted, other: &Wanted| {
        base.spec.is_of(&other.spec)
            && other.spec.pairs.iter().filter(|pair| !base.spec.pairs.contains(pair)).count() == 1
    };
    let base =
        ranked.iter().find(|standing| bases.contains(&standing.entrant) && extends(&standing.entrant, leader))?;
    // Starts are single samples, whose luck alone makes a few percent.
    let least = if goal.is_of_a_start() { 1.05 } else { WORTHWHILE };
    let mut combined = leader.clone();
    for helped in ranked.iter().filter(|other| extends(&base.entrant, &other.entrant) && other.gain_over(base) >= least)
    {
        let is_new = |pair: &&(String, String)| !base.entrant.spec.pairs.contains(pair);
        for (key, value) in helped.entrant.spec.pairs.iter().filter(is_new) {
            if !combined.spec.pairs.iter().filter(is_new).any(|(changed, _)| changed == key) {
                combined.spec = combined.spec.with(key, value);
            }
        }
    }
    (combined != *leader).then_some(combined)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tune::race::name;

    const ALONE: Load = Load { batch: None, callers: 1 };

    fn entrant(text: &str) -> Wanted {
        Wanted { spec: Spec::parse_list(text).unwrap().remove(0), load: ALONE }
    }

    fn tried(text: &str, rotates: bool) -> String {
        let base = entrant(text);
        let given = Given {
            spec: base.spec.clone(),
            fixed: base.spec.clone(),
            provider: base.spec.provider,
            has_threads: text.starts_with("cpu"),
        };
        singles(&base, &[given], Goal::Latency, 8, rotates).iter().map(name).collect::<Vec<_>>().join(" ")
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

    #[test]
    fn the_changes_that_helped_are_combined() {
        let times =
            [("cpu:threads=1", 5.0), ("cpu:threads=2", 6.0), ("cpu:spin=0", 8.0), ("cpu", 10.0), ("cpu:saved=1", 11.0)];
        let ranked = times.map(|(spec, ms)| Standing { entrant: entrant(spec), costs: vec![ms; 3] });
        assert_eq!(name(&together(&[entrant("cpu")], &ranked, Goal::Latency).unwrap()), "cpu:threads=1,spin=0");
        assert_eq!(together(&[entrant("cpu")], &ranked[2..], Goal::Latency), None);
    }
}
