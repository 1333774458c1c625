//! The proof: one small convolution on each provider, with the application's own search path.

use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::TempDir;

use crate::binary::Binary;
use crate::doctor::application::case::ApplicationCase;
use crate::doctor::installed::installation::is_probed;
use crate::error::Result;
use crate::failure::Failure;
use crate::host::{EndedWorker, Host, Launcher, Surroundings, trace};
use crate::machine::Nvidia;
use crate::model::{Feed, Precision, graph};
use crate::progress::Progress;
use crate::provider::{self, BASE, Provider, Setup, Spec};
use crate::worker::plugin::no_device;
use crate::worker::protocol::{EndProfile, OLDEST_MINOR, Start, Task};
use crate::{cache, files};

const SCRIPT: &str = include_str!("probe.py");
/// The probe's exit code when a plugin offers no device.
const NO_DEVICE: u8 = 70;

#[derive(Debug, Clone, Serialize)]
pub struct Probe {
    pub provider: &'static str,
    /// The provider itself computed the convolution.
    pub ran: bool,
    /// What was printed, if it did not.
    pub output: Vec<String>,
    #[serde(skip)]
    pub failure: Option<Failure>,
}

/// How much of the application may be run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Probing {
    Nothing,
    /// The libraries are loaded in a process of epbench's own.
    Libraries,
    LibrariesAndPython,
}

enum Prober {
    Python(PathBuf),
    Worker(PathBuf),
}

/// A probe per provider, or why only files can be checked.
pub fn run(
    case: &ApplicationCase,
    launcher: &Launcher,
    progress: Progress,
    probing: Probing,
    files_are_sound: bool,
) -> Result<Result<Vec<Probe>, &'static str>> {
    let installation = case.installation;
    let is_runtime = |path: &PathBuf| Binary::read(path).is_ok_and(|binary| binary.exports.contains("OrtGetApiBase"));
    let prober = match (installation.python(), installation.library.clone().filter(is_runtime)) {
        _ if !installation.runs_here() => return Ok(Err("it is for another system than this one")),
        (Some(python), _) if probing == Probing::LibrariesAndPython => Prober::Python(python),
        (_, Some(_)) if case.advice.minor.is_some_and(|minor| minor < OLDEST_MINOR) => {
            return Ok(Err("epbench cannot drive a runtime before 1.15"));
        }
        (_, Some(library)) => Prober::Worker(library),
        (Some(_), _) => return Ok(Err("its Python is started only by `epbench doctor`")),
        _ => return Ok(Err("there is no runtime library or interpreter to run it with")),
    };
    let process = case.search.process;
    // The probe's own folder is not the program's. Putting that on the path would also serve imports
    // that Windows does not look for there, so it is done only once they are known to be found.
    let program = if cfg!(windows) && files_are_sound { Some(case.search.program_folder.clone()) } else { None };
    let preloaded = case.tree.libraries.iter().filter(|library| process.loaded.contains(&library.path));
    let preloaded = preloaded.map(|library| files::folder_of(&library.path).to_owned());
    let search =
        crate::text::distinct(preloaded.chain(program).chain(process.lib_dirs.clone()).chain(process.path.clone()));
    let mut probes = Vec::new();
    for provider in providers(case) {
        let _spinner = progress.elapsed(format!("running a convolution on {}", provider.name));
        let (folder, surroundings) = isolated(search.clone())?;
        let model = folder.path().join("probe.onnx");
        std::fs::write(&model, graph::convolution_probe()).map_err(|cause| cache::unwritable(&model, cause))?;
        let plugin = if provider.is_plugin() { installation.provider(provider) } else { None };
        let EndedWorker { outcome, printed: mut output } = match &prober {
            Prober::Python(python) => {
                let package = installation.plugin_in_packages(provider).and(provider.packages.plugin.as_ref());
                let mut command = std::process::Command::new(python);
                command.args(["-B", "-c", SCRIPT]).arg(&model).arg(provider.ort_name).args(plugin);
                command.args(package.map(|package| package.module));
                launcher.run_to_end(command, &surroundings)
            }
            Prober::Worker(library) => {
                let mut setup = provider::resolve(&Spec::plain(provider), Precision::Fp32, &Nvidia::default())?;
                setup.cache_in(folder.path());
                if let Some(library) = plugin {
                    setup.load_from(library.to_owned());
                }
                in_worker(launcher, &surroundings, task(library, setup, &model))
            }
        };
        crate::interrupt::check()?;
        let ran = outcome == Ok(0) && has_run(provider, folder.path());
        let needs = provider.packages.plugin.as_ref().map(|package| package.needs);
        // After any other exit, its last line is the error.
        let failure =
            if outcome == Ok(NO_DEVICE) { Some(no_device(provider.name, 0, &[], needs)) } else { outcome.err() };
        output.extend(failure.as_ref().map(Failure::to_string));
        probes.push(Probe { provider: provider.name, ran, output: if ran { Vec::new() } else { output }, failure });
    }
    Ok(Ok(probes))
}

/// Gives surroundings with only that search path, in an empty folder. It is not in the cache, since the doctor leaves
/// nothing behind.
pub fn isolated(search: Vec<PathBuf>) -> Result<(TempDir, Surroundings)> {
    let folder = tempfile::tempdir().map_err(|cause| cache::unwritable(&std::env::temp_dir(), cause))?;
    let caches = Some(folder.path().to_owned());
    Ok((folder, Surroundings { search, isolated: true, variables: Default::default(), caches }))
}

/// The runtime's own, those that have a library, and those that its imports betray.
fn providers(case: &ApplicationCase) -> Vec<&'static Provider> {
    let imports = |name: &str| case.tree.links.iter().any(|link| link.need.name.eq_ignore_ascii_case(name));
    let installed =
        case.installation.providers.iter().map(|(provider, _)| *provider).filter(|provider| is_probed(provider));
    let built_in = provider::ALL.into_iter().filter(|provider| provider.packages.import.is_some_and(imports));
    [BASE].into_iter().chain(installed).chain(built_in).collect()
}

/// Whether the traces in a folder show that the provider ran.
fn has_run(provider: &Provider, folder: &Path) -> bool {
    let traces =
        files::entries(folder).into_iter().filter(|file| file.extension().is_some_and(|ending| ending == "json"));
    let traces = traces.filter_map(|file| std::fs::File::open(file).and_then(trace::Trace::read).ok());
    traces.flat_map(|trace| trace.operators(&[], 1)).any(|operator| operator.provider == provider.ort_name)
}

fn task(library: &Path, setup: Setup, model: &Path) -> Box<Task> {
    Box::new(Task {
        library: library.to_owned(),
        setup,
        model: model.to_owned(),
        feeds: vec![vec![Feed::noise("images", &[1, 3, 8, 8])]],
        preload: Vec::new(),
        callers: 1,
        shared_session: false,
        image: None,
        profile_to: Some(model.with_file_name("trace")),
        logs_placement: false,
    })
}

fn in_worker(launcher: &Launcher, surroundings: &Surroundings, task: Box<Task>) -> EndedWorker {
    match launcher.spawn(surroundings, launcher.now()) {
        Err(fault) => EndedWorker { outcome: Err(*fault.failure), printed: Vec::new() },
        Ok(mut worker) => {
            let outcome = worker.ask(Start { task }).and_then(|_| worker.ask(EndProfile {}));
            EndedWorker { outcome: outcome.map(|_| 0).map_err(|fault| *fault.failure), printed: worker.last_lines() }
        }
    }
}
