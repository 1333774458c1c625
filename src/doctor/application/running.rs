//! A running application: what it brings to a search, and what the libraries that it has loaded show.

use std::path::{Path, PathBuf};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, UpdateKind};

use crate::doctor::finding::{Problem, Severity};
use crate::doctor::installed::{Installation, installation};
use crate::doctor::loader::search::{LoadingProcess, folders_of};
use crate::error::{Error, Result};
use crate::failure::Code;
use crate::provider::{self, Provider};
use crate::text::list;
use crate::{files, os};

pub fn process(pid: u32) -> Result<LoadingProcess> {
    let refuse = |why: &dyn std::fmt::Display| {
        Error::input(format!(
            "cannot examine process {pid}: {why}; check the number, and run the doctor as the user who started it"
        ))
    };
    let mut system = sysinfo::System::new().map_err(|cause| refuse(&cause))?;
    let always = UpdateKind::Always;
    let wanted = ProcessRefreshKind::nothing().with_environ(always).with_exe(always).with_cwd(always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[Pid::from_u32(pid)]), false, wanted);
    let process = system.process(Pid::from_u32(pid)).ok_or_else(|| refuse(&"there is no such process"))?;
    let path = process.environ().iter().find_map(|entry| {
        let (name, value) = entry.to_str()?.split_once('=')?;
        name.eq_ignore_ascii_case(os::SEARCH_PATH).then(|| folders_of(value.as_ref()))
    });
    let current_folder = process.cwd().map(Path::to_owned);
    let placed = |folder: PathBuf| current_folder.as_ref().map_or(folder.clone(), |current| current.join(folder));
    Ok(LoadingProcess {
        path: path.into_iter().flatten().map(placed).collect(),
        loaded: os::loaded_libraries(pid).map_err(|cause| refuse(&cause))?,
        program: process.exe().map(Path::to_owned),
        current_folder,
        ..LoadingProcess::default()
    })
}

/// The providers whose libraries are in the process.
pub fn providers(process: &LoadingProcess) -> Vec<&'static Provider> {
    let names: Vec<_> = process.loaded.iter().map(|file| files::name_of(file).to_lowercase()).collect();
    let is_loaded = |provider: &&Provider| {
        let start = provider.packages.library.map(|stem| format!("{stem}."));
        let signs: Vec<_> = start.as_deref().into_iter().chain(provider.packages.import).collect();
        names.iter().any(|name| signs.iter().any(|sign| name.contains(sign)))
    };
    provider::ALL.into_iter().filter(is_loaded).collect()
}

/// `None` if no application is running.
pub fn finding(process: &LoadingProcess, installations: &[Installation]) -> Option<Problem> {
    if process.loaded.is_empty() {
        return None;
    }
    let loaded = providers(process);
    let names = |providers: &[&Provider]| list(providers.iter().map(|provider| provider.name));
    let idle = installations.iter().flat_map(|one| &one.providers).map(|(provider, _)| *provider);
    let idle = crate::text::distinct(idle.filter(|provider| !loaded.contains(provider)));
    let has_runtime = process.loaded.iter().any(|file| installation::is_part(&files::name_of(file)));
    let note = |message: &str, fix: &str| Code::InUse.of("", message, fix).at_most(Severity::Note);
    Some(match (has_runtime, &loaded[..], &idle[..]) {
        (false, ..) => note(
            "The process has loaded no library of ONNX Runtime. It has not used it yet, has it built in, or leaves \
             the work to another process, as a launcher does.",
            "Ask again while it runs a model, or give the number of the process that it started.",
        ),
        (_, [], []) => note(
            "The process has loaded no provider's library, and its runtime comes with none. Its sessions run on the \
             CPU, unless a provider is built into the runtime itself.",
            "",
        ),
        (_, [], idle) => {
            let message = format!(
                "The process has loaded no provider's library, so no session of it has run on {}: so far it uses the \
                 CPU. Either it has not asked for that provider, or the library did not load.",
                names(idle)
            );
            let fix = "If an error is listed here, fix that. If not, give the provider when the session is created, \
                and ask again once it has been.";
            Code::CpuFallback.of("", message, fix).at_most(Severity::Warning)
        }
        (_, loaded, idle) => {
            let others = if idle.is_empty() { String::new() } else { format!(" It has not used {}.", names(idle)) };
            let message = format!(
                "The process has loaded the provider library of {}, and all that this imports. That does not prove \
                 that a session runs there: a library stays loaded when its device then fails.{others}",
                names(loaded)
            );
            note(&message, "To be sure, look for the process in the GPU's monitor, such as `nvidia-smi`.")
        }
    })
}
