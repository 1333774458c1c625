//! What an installation's files and the driver show, with nothing run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{loading, nvidia, releases};
use crate::doctor::application::case::ApplicationCase;
use crate::doctor::application::target::Target;
use crate::doctor::finding::Problem;
use crate::failure::Code;
use crate::machine::Nvidia;
use crate::provider::{BASE, Provider};

pub fn findings(case: &ApplicationCase, machine: &Nvidia) -> Vec<Problem> {
    let mut findings = [loading::findings(case), releases::findings(case), nvidia::findings(case, machine)].concat();
    nvidia::excuse_tensorrt(case, &mut findings);
    findings.sort_by_key(|finding| (finding.severity, finding.code, finding.blocks != Some(BASE)));
    let mut seen = HashSet::new();
    findings
        .retain(|finding| finding.subject.is_empty() || seen.insert((finding.code, finding.subject.to_lowercase())));
    findings
}

/// The errors that keep one provider of a runtime or of a plugin's library from loading, root cause first.
pub fn obstacles(library: &Path, search: &[PathBuf], provider: &Provider, machine: &Nvidia) -> Vec<Problem> {
    obstacles_beside(&[], library, search, provider, machine)
}

/// Finds the obstacles in a process that has `loaded` these libraries already.
pub fn obstacles_beside(
    loaded: &[PathBuf],
    library: &Path,
    search: &[PathBuf],
    provider: &Provider,
    machine: &Nvidia,
) -> Vec<Problem> {
    let Ok(mut target) = Target::find(Some(library), None, search.to_vec()) else { return Vec::new() };
    target.process.loaded = loaded.to_vec();
    let is_grave = |finding: &Problem| {
        finding.is_error() || (finding.code == Code::MissingLibrary && nvidia::is_excused(finding, provider))
    };
    let findings = target.cases().flat_map(|case| findings(&case, machine));
    findings.filter(|finding| is_grave(finding) && finding.concerns(provider)).collect()
}
