//! Why a provider does not load: from an application's files, a live probe, or an error log.

mod advice;
mod case;
mod diagnosis;
mod finding;
mod installation;
mod inventory;
mod loading;
pub mod log;
mod names;
mod opened;
mod probe;
mod releases;
mod search;
mod target;
mod tree;

use std::path::Path;

pub use self::advice::Advice;
use self::case::Case;
pub use self::diagnosis::Diagnosis;
use self::diagnosis::Examined;
use self::finding::Severity;
pub use self::finding::{Code, Finding};
use self::probe::Probe;
pub use self::target::Target;
use crate::binary::Arch;
use crate::error::Result;
use crate::measure::machine;
use crate::measure::process::{Launcher, Surroundings};
use crate::provider::{CPU, CUDA, Provider, TENSORRT};
use crate::record::Nvidia;
use crate::text::list;

/// With `probing` off, nothing of the application is run.
pub fn examine(target: &Target, launcher: &Launcher, probing: bool) -> Result<Diagnosis> {
    let search = [&target.process.lib_dirs[..], &target.process.path].concat();
    let nvidia = machine::nvidia(launcher, &Surroundings { search, isolated: true, caches: None });
    let (mut findings, mut runtimes) = (about_the_search(target), Vec::new());
    for case in target.cases() {
        let mut own = case.findings(&nvidia);
        let probed = match probing {
            true => probe::run(
                &case,
                launcher,
                !own.iter().any(|finding| finding.is_error() && finding.code != Code::Driver),
            )?,
            false => Err("--no-probe was given"),
        };
        match &probed {
            Ok(probes) => probes.iter().for_each(|probe| reconcile(&mut own, probe, &case)),
            Err(why) => {
                let message = format!("Only files were checked in {}: {why}.", case.installation.folder.display());
                own.push(Code::NotChecked.of("", message, "").at_most(Severity::Note));
            }
        }
        findings.extend(own);
        runtimes.push(Examined::of(&case, probed.unwrap_or_default()));
    }
    Ok(Diagnosis::new(findings, runtimes))
}

/// The errors that the files show for one provider of a runtime, root cause first.
pub fn obstacles(library: &Path, search: &[std::path::PathBuf], provider: &Provider, nvidia: &Nvidia) -> Vec<Finding> {
    let Ok(target) = Target::find(Some(library), None, search.to_vec()) else { return Vec::new() };
    let findings = target.cases().flat_map(|case| case.findings(nvidia));
    // TensorRT's absence is only a warning to those who have not asked for it.
    let is_grave = |finding: &Finding| {
        finding.is_error()
            || (provider == &TENSORRT && finding.code == Code::MissingLibrary && finding.blocks == Some(provider))
    };
    findings.filter(|finding| is_grave(finding) && concerns(finding, provider)).collect()
}

impl Target {
    fn cases(&self) -> impl Iterator<Item = Case<'_>> {
        self.installations.iter().map(|installation| Case::new(installation, &self.inventory, &self.process))
    }

    /// What each installation that has this provider was built for, and its host as packages name it.
    pub fn builds(&self, provider: &Provider) -> Vec<(Advice, String)> {
        let host = |case: &Case| {
            let arch = match case.installation.arch {
                Arch::X64 => "x86_64",
                Arch::Arm64 => "aarch64",
                other => other.name(),
            };
            format!("{:?}-{arch}", case.installation.system).to_lowercase()
        };
        let having = self.cases().filter(|case| case.installation.provider(provider).is_some());
        having.map(|case| (case.advice.clone(), host(&case))).collect()
    }
}

fn concerns(finding: &Finding, provider: &Provider) -> bool {
    finding
        .blocks
        .is_some_and(|blocked| blocked == provider || blocked == &CPU || (blocked == &CUDA && provider == &TENSORRT))
}

/// What really happened outranks what the files predict.
fn reconcile(findings: &mut Vec<Finding>, probe: &Probe, case: &Case) {
    let Ok(provider) = Provider::named(probe.provider) else { return };
    let predicted = |finding: &&mut Finding| {
        concerns(finding, provider) || (!probe.ran && finding.code == Code::ConflictingPackages)
    };
    let mut predicted: Vec<_> = findings.iter_mut().filter(predicted).collect();
    if probe.ran {
        for finding in predicted.iter_mut().filter(|finding| finding.is_error()) {
            finding.severity = Severity::Warning;
            finding.message += " A small model ran all the same.";
        }
    } else if !predicted
        .iter()
        .any(|finding| finding.is_error() || (provider == &TENSORRT && finding.blocks == Some(provider)))
    {
        let mut explained = log::recognise(&probe.output.join("\n"), Some(&case.advice));
        if explained.is_empty() {
            let said = probe.output.last().map_or("another provider ran it instead", String::as_str);
            let message = format!("The files look right, but a small convolution failed on {}: {said}", provider.name);
            explained.push(Code::ProbeFailed.of(
                "",
                message,
                "Add this output to your report of the problem; --json has all that was printed.",
            ));
        }
        findings.extend(explained.into_iter().map(|finding| finding.blocking(provider)));
    }
}

fn about_the_search(target: &Target) -> Vec<Finding> {
    const MOST_SHOWN: usize = 5;
    let unread = crate::text::distinct(&target.inventory.unreadable).into_iter().take(MOST_SHOWN).map(|(path, why)| {
        Code::NotChecked.of(crate::files::name_of(path), format!("{} was not searched: {why}.", path.display()), "")
    });
    let cut_short = (target.inventory.entries >= inventory::MOST_ENTRIES).then(|| {
        Code::NotChecked.of(
            "",
            format!("The search stopped after {} files.", inventory::MOST_ENTRIES),
            "Give the application's own folder.",
        )
    });
    let none = target.installations.is_empty().then(|| {
        let fix = "Give the folder of the application or of its Python environment, or drop it on epbench. For an error message, use --log FILE.";
        Code::NoRuntime.of("", "No ONNX Runtime for Windows or Linux was found.", fix)
    });
    let others = (!target.other_platforms.is_empty()).then(|| {
        let folders = list(target.other_platforms.iter().map(|other| other.folder.display().to_string()));
        Code::NotChecked
            .of("", format!("These runtimes are for other platforms: {folders}."), "To examine one, give its folder.")
            .at_most(Severity::Note)
    });
    none.into_iter()
        .chain(cut_short)
        .chain(unread)
        .chain(others)
        .map(|finding| finding.at_most(Severity::Warning))
        .collect()
}
