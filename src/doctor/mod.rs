//! Why a provider does not load: from a program's files, a live probe, an error log, or a run.

mod advice;
mod application;
mod checks;
mod diagnosis;
mod explain;
mod finding;
mod installed;
mod loader;
pub mod log;
mod ran;
mod watched;

use self::application::case::ApplicationCase;
use self::application::running;
pub use self::application::target::{Holds, Target, what_is_in};
pub use self::checks::probe::Probing;
use self::checks::probe::{self, Probe};
use self::checks::{nvidia, predict};
use self::diagnosis::{Diagnosis, Examined};
pub use self::explain::{crowding, explain};
use self::finding::{Problem, Severity};
use self::installed::inventory;
pub use self::ran::{ObservedRun, of_a_run};
pub use self::watched::{fallback, is_of_a_provider, lacks_libraries, remedy, serves_a_gpu};
use crate::error::Result;
use crate::failure::Code;
use crate::host::{Launcher, survey};
use crate::progress::Progress;
use crate::provider::Provider;
use crate::text::list;

pub fn examine(target: &Target, launcher: &Launcher, probing: Probing, progress: Progress) -> Result<Diagnosis> {
    let (_folder, surroundings) = probe::isolated([&target.process.lib_dirs[..], &target.process.path].concat())?;
    let nvidia = survey::nvidia(launcher, &surroundings);
    let mut findings = about_the_search(target);
    let mut runtimes = Vec::new();
    findings.extend(running::finding(&target.process, &target.installations));
    for case in target.cases() {
        let mut predicted = predict::findings(&case, &nvidia);
        let files_look_right = !predicted.iter().any(|finding| finding.is_error() && finding.code != Code::Driver);
        let probed = match probing {
            Probing::Nothing => Err("--no-probe was given"),
            _ if target.strays.contains(&case.installation.folder) => {
                Err("what only lies under the current folder is not run unless you give its path")
            }
            _ => probe::run(&case, launcher, progress, probing, files_look_right)?,
        };
        match &probed {
            Ok(probes) => probes.iter().for_each(|probe| reconcile(&mut predicted, probe, &case)),
            Err(why) => {
                let message = format!("Only files were checked in {}: {why}.", case.installation.folder.display());
                predicted.push(Code::NotChecked.of("", message, "").at_most(Severity::Note));
            }
        }
        findings.extend(predicted);
        runtimes.push(Examined::from_case(&case, probed.unwrap_or_default()));
    }
    findings.sort_by_key(|finding| (finding.severity, finding.code));
    Ok(Diagnosis::new(findings, runtimes))
}

/// What really happened outranks what the files predict.
fn reconcile(findings: &mut Vec<Problem>, probe: &Probe, case: &ApplicationCase) {
    let Ok(provider) = Provider::named(probe.provider) else { return };
    let predicted = |finding: &&mut Problem| {
        finding.concerns(provider) || (!probe.ran && finding.code == Code::ConflictingPackages)
    };
    let mut predicted: Vec<_> = findings.iter_mut().filter(predicted).collect();
    if probe.ran {
        for finding in predicted.iter_mut().filter(|finding| finding.is_error()) {
            finding.severity = Severity::Warning;
            finding.message += " A small model ran all the same.";
        }
    } else if !predicted.iter().any(|finding| finding.is_error() || nvidia::is_excused(finding, provider)) {
        let explained = match &probe.failure {
            Some(known) if known.code == Code::ProviderNotBuilt => log::not_built(&case.advice),
            Some(known) if known.code == Code::NoDevice => vec![Code::Driver.for_failure(provider, known)],
            _ => log::recognise(&probe.output.join("\n"), Some(&case.advice)),
        };
        let explained = if explained.is_empty() { vec![unexplained(probe)] } else { explained };
        findings.extend(explained.into_iter().map(|finding| finding.blocking(provider)));
    }
}

fn unexplained(probe: &Probe) -> Problem {
    let said = probe.output.last().map_or("another provider ran it instead", String::as_str);
    let message = format!("The files look right, but a small convolution failed on {}: {said}", probe.provider);
    Code::ProbeFailed.of("", message, "Add this output to your report of the problem; --json has all that was printed.")
}

fn about_the_search(target: &Target) -> Vec<Problem> {
    const MOST_SHOWN: usize = 5;
    let unread = crate::text::distinct(&target.inventory.unreadable).into_iter().take(MOST_SHOWN).map(|(path, why)| {
        Code::NotChecked.of(crate::files::name_of(path), format!("{} was not searched: {why}.", path.display()), "")
    });
    let cut_short = (target.inventory.entries >= inventory::MOST_ENTRIES).then(|| {
        let message = format!("The search stopped after {} files.", inventory::MOST_ENTRIES);
        Code::NotChecked.of("", message, "Give the program's own folder.")
    });
    let none = target.installations.is_empty().then(|| {
        let fix = "Give the folder of the program or of its Python environment, or drop it on epbench. For an \
            error message, give the file that holds it.";
        Code::NoRuntime.of("", "No ONNX Runtime for Windows or Linux was found.", fix)
    });
    let others = (!target.other_platforms.is_empty()).then(|| {
        let folders = list(target.other_platforms.iter().map(|other| other.folder.display().to_string()));
        Code::NotChecked
            .of("", format!("These runtimes are for other platforms: {folders}."), "To examine one, give its folder.")
            .at_most(Severity::Note)
    });
    let all = none.into_iter().chain(cut_short).chain(unread).chain(others);
    all.map(|finding| finding.at_most(Severity::Warning)).collect()
}
