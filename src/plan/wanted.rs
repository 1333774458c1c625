//! The exact list of what is to be measured.

use super::replay::under;
use super::request::Request;
use crate::machine::Nvidia;
use crate::provider::{self, Spec};
use crate::text::distinct;

/// One candidate, for each model of a request.
#[derive(Debug, Clone, PartialEq)]
pub struct Wanted {
    pub spec: Spec,
    pub load: Load,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Load {
    pub batch: Option<usize>,
    pub callers: usize,
}

impl Load {
    /// Pairs each batch size with each number of callers. Either list may be empty, for its default.
    pub fn all(batches: &[usize], callers: &[usize]) -> Vec<Self> {
        let batches = if batches.is_empty() { vec![None] } else { distinct(batches.iter().copied().map(Some)) };
        let callers = if callers.is_empty() { vec![1] } else { distinct(callers.iter().copied()) };
        batches.iter().flat_map(|&batch| callers.iter().map(move |&callers| Self { batch, callers })).collect()
    }
}

impl Wanted {
    /// The spec with one caller, and the model's own batch size.
    pub fn alone(spec: Spec) -> Self {
        Self { spec, load: Load { batch: None, callers: 1 } }
    }

    /// Its name in a search, which spells out its spec and its load.
    pub fn name(&self) -> String {
        let Self { spec, load } = self;
        let batch = load.batch.map(|batch| format!(" batch={batch}")).unwrap_or_default();
        let callers = if load.callers > 1 { format!(" callers={}", load.callers) } else { String::new() };
        format!("{spec}{batch}{callers}")
    }

    /// Every spec of a request under every load.
    pub fn all(request: &Request, nvidia: &Nvidia) -> Vec<Self> {
        let defaults = provider::defaults(nvidia).into_iter().map(Spec::plain);
        let seen = request.replay.as_ref().and_then(|program| program.provider());
        let mut specs =
            if request.specs.is_empty() { distinct(seen.into_iter().chain(defaults)) } else { request.specs.clone() };
        if let Some(program) = &request.replay {
            for spec in &mut specs {
                let named = program.provider().map_or(spec.clone(), |seen_spec| spec.on(&seen_spec));
                *spec = under(&program.setup, &named, nvidia);
            }
        }
        let loads = Load::all(&request.batches, &request.callers);
        loads.into_iter().flat_map(|load| specs.iter().map(move |spec| Self { spec: spec.clone(), load })).collect()
    }

    /// A graph is replayed for one caller only.
    pub fn is_possible(&self) -> bool {
        self.load.callers == 1 || !self.spec.replays()
    }
}
