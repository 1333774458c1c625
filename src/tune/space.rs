//! What there is to try.

use super::race::{Entrant, Standing};
use super::{Goal, WORTHWHILE};
use crate::error::Result;
use crate::measure::{Load, Request};
use crate::model::{Dim, Model, builtin};
use crate::provider::{Device, Options, Spec};
use crate::text::distinct;

const BATCHES: [usize; 3] = [1, 4, 16];
const CALLERS: [usize; 3] = [1, 2, 4];

/// The default load first.
pub fn loads(request: &Request, goal: Goal, cores: usize) -> Result<Vec<Load>> {
    let (mut batches, mut callers) =
        (distinct(request.batches.iter().copied().map(Some)), distinct(request.callers.clone()));
    if goal == Goal::Throughput {
        let name = request.models.first().cloned().unwrap_or(builtin::DEFAULT.into());
        let inputs = Model::open(&name, true, request.offline)?.inputs;
        let takes_batches = inputs.iter().any(|input| matches!(input.dims.as_deref(), Some([Dim::Free(_), ..])));
        if batches.is_empty() && takes_batches && request.wishes.shapes.is_empty() && request.wishes.files.is_empty() {
            batches = BATCHES.map(Some).into();
        }
        if callers.is_empty() {
            callers = CALLERS.into_iter().filter(|&callers| callers <= cores.max(2)).collect();
        }
    }
    batches.extend(batches.is_empty().then_some(None));
    callers.extend(callers.is_empty().then_some(1));
    Ok(batches.iter().flat_map(|&batch| callers.iter().map(move |&callers| Load { batch, callers })).collect())
}

/// Each provider under each load. Callers that each use every core only get in each other's way.
pub fn by_load(specs: &[Spec], loads: &[Load]) -> Vec<Entrant> {
    let under = |load: Load| {
        specs.iter().flat_map(move |spec| {
            let shares = load.callers > 1 && spec.provider.device == Device::Host && spec.get("threads").is_none();
            [spec.clone()]
                .into_iter()
                .chain(shares.then(|| spec.with("threads", "1")))
                .map(move |spec| Entrant::new(spec, load))
        })
    };
    loads.iter().copied().flat_map(under).filter(Entrant::is_possible).collect()
}

/// What the user gave, then `base`, then `base` with each change. Keys that the user set are left alone.
pub fn singles(base: &Entrant, given: &[Spec], goal: Goal, cores: usize, rotates: bool) -> Vec<Entrant> {
    let provider = base.spec.provider;
    let own =
        given.iter().find(|spec| **spec == base.spec || **spec == base.spec.without("threads")).unwrap_or(&base.spec);
    let counts = [1, 2, 4, cores / 4, cores / 2, cores]
        .into_iter()
        .filter(|&count| provider.device == Device::Host && (1..=cores).contains(&count));
    let knobs = provider.knobs.iter().chain(provider.start_knobs.iter().filter(|_| goal == Goal::FirstResult));
    let changes = counts.map(|count| format!("threads={count}")).chain(knobs.map(|&knob| knob.to_owned()));
    let set = Options::of(own).unwrap_or_default().session.provider;
    let is_fixed = |key: &str| own.get(key).is_some() || (set.contains_key(key) && provider.has_shorthand_for(key));
    let changed = changes.filter_map(|change| {
        change.split_once('=').filter(|(key, _)| !is_fixed(key)).map(|(key, value)| base.spec.with(key, value))
    });
    let specs =
        [own.clone(), base.spec.clone()].into_iter().chain(changed.filter(|spec| !rotates || !spec.uses_graph()));
    distinct(specs.map(|spec| Entrant::new(spec, base.load)).filter(Entrant::is_possible))
}

/// The leader with every other change that helped, if there is one.
pub fn together(bases: &[Entrant], ranked: &[Standing]) -> Option<Entrant> {
    let leader = &ranked.first()?.entrant;
    let extends = |base: &Entrant, other: &Entrant| {
        base.spec.provider == other.spec.provider
            && other.spec.pairs.iter().filter(|pair| !base.spec.pairs.contains(pair)).count() == 1
    };
    let base =
        ranked.iter().find(|standing| bases.contains(&standing.entrant) && extends(&standing.entrant, leader))?;
    let mut combined = leader.clone();
    for helped in
        ranked.iter().filter(|other| extends(&base.entrant, &other.entrant) && other.gain_over(base) >= WORTHWHILE)
    {
        for (key, value) in &helped.entrant.spec.pairs {
            if combined.spec.get(key).is_none() {
                combined.spec = combined.spec.with(key, value);
            }
        }
    }
    (combined != *leader).then_some(combined)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALONE: Load = Load { batch: None, callers: 1 };

    fn entrant(text: &str) -> Entrant {
        Entrant::new(Spec::parse_list(text).unwrap().remove(0), ALONE)
    }

    fn tried(text: &str, rotates: bool) -> String {
        let base = entrant(text);
        singles(&base, std::slice::from_ref(&base.spec), Goal::Latency, 8, rotates)
            .iter()
            .map(Entrant::name)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn what_the_user_set_is_left_alone() {
        assert!(
            tried("cpu", false).starts_with("cpu cpu:threads=1 cpu:threads=2 cpu:threads=4 cpu:threads=8 cpu:spin=0")
        );
        assert!(!tried("cpu:threads=3", false).contains("threads=1"));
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
        assert_eq!(together(&[entrant("cpu")], &ranked).unwrap().name(), "cpu:threads=1,spin=0");
        assert_eq!(together(&[entrant("cpu")], &ranked[2..]), None);
    }
}
