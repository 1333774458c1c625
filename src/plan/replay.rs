//! How a watched program sets up one of its models, laid under each candidate.

use std::path::PathBuf;

use crate::machine::Nvidia;
use crate::model::Precision;
use crate::provider::{self, Spec};
use crate::record::Replayed;
use crate::recorder::SessionSetup;
use crate::text::pattern;

#[derive(Debug, Clone)]
pub struct Replay {
    pub setup: SessionSetup,
    /// The program's own runtime, and the providers that it serves.
    pub runtime: Option<(PathBuf, Vec<String>)>,
    pub replayed: Replayed,
    pub is_in_python: bool,
    /// The rows of each of its calls, if several calls could share a batch.
    pub rows: Option<usize>,
    /// How the replay differs from the program.
    pub warnings: Vec<String>,
}

impl Replay {
    /// The provider that the program ran on.
    pub fn provider(&self) -> Option<Spec> {
        Spec::parse_one(&self.replayed.provider)
    }

    /// The program's own, if it has this provider.
    pub fn runtime_for(&self, spec: &Spec) -> Option<&str> {
        let (library, serves) = self.runtime.as_ref()?;
        if serves.iter().any(|name| name == spec.ort_name()) { library.to_str() } else { None }
    }

    /// Whether a spec that the program's options lie under changes none of them.
    pub fn is_as_seen(&self, spec: &Spec, nvidia: &Nvidia) -> bool {
        let resolve = |spec: &Spec| provider::resolve(spec, Precision::Fp32, nvidia).ok();
        let has_other_files = spec.sets("model") || spec.sets("runtime") || spec.makes_a_model();
        !has_other_files
            && self.provider().is_some_and(|seen| resolve(&under(&self.setup, &seen, nvidia)) == resolve(spec))
    }
}

/// The spec of a session that runs on that provider.
pub fn own_spec(setup: &SessionSetup, provider: &str, nvidia: &Nvidia) -> Option<Spec> {
    Some(under(setup, &Spec::parse_one(provider)?, nvidia))
}

/// A spec with a program's options under it. What the spec sets itself stays. Its name stays too.
pub fn under(setup: &SessionSetup, spec: &Spec, nvidia: &Nvidia) -> Spec {
    let asked = setup.requested.iter().filter(|asked| asked.name == spec.ort_name());
    let options = setup.options.iter().chain(asked.flat_map(|asked| &asked.options));
    // Addresses in the program's memory, and its files: a replay has caches of its own, and they are on.
    let is_its_alone = pattern!(
        r"(?i)user_\w*stream|^gpu_external_|^context$|^ep\.context_|cache_?(path|dir|enable)|dump|_folder_path$"
    );
    let options = options.filter(|(key, value)| !is_its_alone.is_match(key) && !value.is_empty());
    let mut merged = spec.clone();
    for (key, value) in options {
        let with = merged.with(key, value);
        if !merged.sets(key) && provider::resolve(&with, Precision::Fp32, nvidia).is_ok() {
            merged = with;
        }
    }
    if merged == *spec { merged } else { merged.with("label", &spec.name()) }
}
