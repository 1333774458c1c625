//! The proof: one small convolution on each provider, with the application's own search path.

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Serialize;

use super::case::Case;
use crate::binary::Binary;
use crate::error::Result;
use crate::measure::process::{Launcher, Surroundings};
use crate::measure::{Fault, profile};
use crate::model::feed::{Feed, Source};
use crate::model::{Element, graph};
use crate::provider::{self, Options, Provider, Spec};
use crate::runtime::OLDEST_MINOR;
use crate::worker::protocol::{Command, Job, Stage, Started};
use crate::{cache, files, progress};

const SCRIPT: &str = include_str!("probe.py");

#[derive(Debug, Clone, Serialize)]
pub struct Probe {
    pub provider: &'static str,
    /// The provider itself computed the convolution.
    pub ran: bool,
    /// What was printed, if it did not.
    pub output: Vec<String>,
}

enum Host {
    Python(PathBuf),
    Worker(PathBuf),
}

/// A probe per provider, or why only files can be checked.
pub fn run(case: &Case, launcher: &Launcher, files_are_sound: bool) -> Result<Result<Vec<Probe>, &'static str>> {
    let installation = case.installation;
    let is_runtime = |path: &PathBuf| Binary::read(path).is_ok_and(|binary| binary.exports.contains("OrtGetApiBase"));
    let host = match (installation.python(), installation.library.clone().filter(is_runtime)) {
        _ if !installation.runs_here() => return Ok(Err("it is for another system than this one")),
        (Some(python), _) => Host::Python(python),
        (_, Some(_)) if case.advice.minor.is_some_and(|minor| minor < OLDEST_MINOR) => {
            return Ok(Err("epbench cannot drive a runtime before 1.15"));
        }
        (_, Some(library)) => Host::Worker(library),
        _ => return Ok(Err("there is no runtime library or interpreter to run it with")),
    };
    let process = case.search.process;
    // The probe's own folder is not the program's. Putting that on the path would also serve imports
    // that Windows does not look for there, so it is done only once they are known to be found.
    let program = Some(case.search.program_folder.clone()).filter(|_| cfg!(windows) && files_are_sound);
    let preloaded = case.tree.libraries.iter().filter(|library| process.loaded.contains(&library.path));
    let preloaded = preloaded.map(|library| files::folder_of(&library.path).to_owned());
    let search =
        crate::text::distinct(preloaded.chain(program).chain(process.lib_dirs.clone()).chain(process.path.clone()));
    let has_directml = case.tree.links.iter().any(|link| link.need.name.eq_ignore_ascii_case("directml.dll"));
    let own =
        installation.providers.iter().map(|(provider, _)| *provider).filter(|provider| *provider != &provider::WEBGPU);
    let mut probes = Vec::new();
    for provider in std::iter::once(&provider::CPU).chain(own).chain(has_directml.then_some(&provider::DIRECTML)) {
        let _spinner = progress::elapsed(format!("running a convolution on {}", provider.name));
        // Not in the cache: the doctor leaves nothing behind.
        let folder = tempfile::tempdir().map_err(|cause| cache::unwritable(&std::env::temp_dir(), cause))?;
        let model = folder.path().join("probe.onnx");
        std::fs::write(&model, graph::convolution_probe()).map_err(|cause| cache::unwritable(&model, cause))?;
        let surroundings =
            Surroundings { search: search.clone(), isolated: true, caches: Some(folder.path().to_owned()) };
        let (failure, mut output) = match &host {
            Host::Python(python) => {
                let mut command = std::process::Command::new(python);
                command.args(["-B", "-c", SCRIPT]).arg(&model).arg(provider.ort_name).current_dir(folder.path());
                launcher.run_to_end(command, &surroundings)
            }
            Host::Worker(library) => in_worker(launcher, &surroundings, job(library, provider, &model)?),
        };
        crate::interrupt::check()?;
        let traces = files::entries(folder.path())
            .into_iter()
            .filter(|file| file.extension().is_some_and(|ending| ending == "json"));
        let trace: String = traces.filter_map(|file| std::fs::read_to_string(file).ok()).collect();
        let ran = failure.message.is_empty()
            && profile::operators(&trace, None, 1).iter().any(|operator| operator.provider == provider.ort_name);
        output.extend(Some(failure.message).filter(|message| !message.is_empty()));
        probes.push(Probe { provider: provider.name, ran, output: if ran { Vec::new() } else { output } });
    }
    Ok(Ok(probes))
}

fn job(library: &Path, provider: &'static Provider, model: &Path) -> Result<Job> {
    let feed = Feed {
        name: "images".to_owned(),
        element: Element::Float32,
        dims: vec![1, 3, 8, 8],
        source: Source::Generated,
    };
    let mut options = Options::of(&Spec::plain(provider))?;
    options.cache_in(provider, files::folder_of(model));
    Ok(Job {
        library: library.to_owned(),
        plugin: None,
        provider: provider.name.to_owned(),
        settings: options.session,
        on_device: false,
        model: model.to_owned(),
        feeds: vec![vec![feed]],
        callers: 1,
        image: None,
        profile_to: Some(model.with_file_name("trace")),
        save_to: None,
    })
}

/// The failure's message is empty if all went well.
fn in_worker(launcher: &Launcher, surroundings: &Surroundings, job: Job) -> Fault {
    match launcher.spawn(surroundings, Instant::now()) {
        Err(failure) => (failure, Vec::new()),
        Ok(mut worker) => {
            let ended = worker
                .ask::<Started>(Command::Start(Box::new(job)))
                .and_then(|_| worker.ask::<PathBuf>(Command::EndProfile));
            worker.fault(ended.err().unwrap_or(Stage::Run.failure("")))
        }
    }
}
