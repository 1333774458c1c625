//! Says in one sentence why a candidate was not measured, with the doctor's diagnosis.

use std::path::Path;

use super::plan::Entry;
use crate::doctor::{self, Code, Finding};
use crate::files;
use crate::provider::Device;
use crate::record::{Nvidia, Status};
use crate::runtime::nvidia::NO_DRIVER;
use crate::text::{list, pattern, privacy, shell, shorten};
use crate::worker::protocol::{Failure, Stage};

const LONGEST: usize = 600;

pub fn explain(failure: &Failure, log: &[String], entry: &Entry, nvidia: &Nvidia) -> (Status, String) {
    let (provider, said) = (entry.spec.provider, plain(&failure.message));
    let Some(launch) = &entry.launch else { return (Status::Failed, said) };
    let recognised = doctor::log::recognise(&format!("{}\n{}", log.join("\n"), failure.message), None);
    // Checking `device_id` already calls the driver, whose absence is not the option's fault.
    if recognised.is_empty()
        && pattern!(
            r"(?i)unknown provider option|failed to parse|invalid (provider.)?option|unsupported \w+ (key|value)"
        )
        .is_match(&said)
    {
        return (Status::Failed, format!("{} refused an option: {said}; correct it in --ep", provider.name));
    }
    let did_not_load = matches!(failure.stage, Stage::Load | Stage::Provider);
    let has = |code| recognised.iter().any(|finding| finding.code == code);
    if has(Code::ProviderNotBuilt) {
        let fix = if entry.candidate.runtime.fetched {
            "give one that has it with --runtime"
        } else {
            "give one that has it, or leave --runtime and ORT_DYLIB_PATH out"
        };
        return (Status::Unavailable, format!("this runtime was built without {}; {fix}", provider.name));
    }
    if !did_not_load && recognised.is_empty() {
        return (Status::Failed, said + advice(failure.stage));
    }
    let (library, search) = (&launch.job.library, &launch.surroundings.search);
    let obstacles = doctor::obstacles(library, search, provider, nvidia);
    let no_driver = provider.device == Device::Nvidia && nvidia.driver.is_none();
    let causes: Vec<&Finding> = if obstacles.is_empty() { &recognised } else { &obstacles }
        .iter()
        .filter(|finding| !(no_driver && finding.code == Code::Driver))
        .collect();
    let missing: Vec<_> =
        causes.iter().filter(|finding| finding.cause.is_some()).map(|finding| &finding.subject).collect();
    let cause = match causes.first() {
        Some(first) if first.cause.is_some() => Some(format!("cannot find {}", list(missing))),
        Some(first) => Some(first.message.trim_end_matches('.').to_owned()),
        None => (!no_driver).then_some(said),
    };
    let causes: Vec<_> = no_driver.then(|| NO_DRIVER.to_owned()).into_iter().chain(cause).collect();
    // Fetched libraries lie in many folders, which only `setup` knows.
    let pointer = if entry.candidate.runtime.fetched && provider.device == Device::Nvidia {
        "for an application of your own, run `epbench doctor FOLDER`".to_owned()
    } else {
        let shown = |folder: &Path| privacy::scrub(&folder.to_string_lossy());
        let given = launch.lib_dirs.iter().flat_map(|folder| ["--lib-dir".to_owned(), shown(folder)]);
        let arguments = ["doctor".to_owned(), shown(files::folder_of(library))].into_iter().chain(given);
        format!("run `{}` for the fix", shell::command(arguments))
    };
    (Status::Unavailable, format!("{}; {pointer}", causes.join(", and ")))
}

fn advice(stage: Stage) -> &'static str {
    match stage {
        Stage::Session => "; export the model again at an older opset, or try another --runtime",
        Stage::Run => "; if the inputs are the cause, give real ones with --shape or --input",
        _ => "",
    }
}

/// The runtime's message without the source lines and C++ signatures that it wraps it in.
fn plain(message: &str) -> String {
    let place = pattern!(
        r"(?:[A-Za-z]:)?[\w./\\-]+\.(?:cc|h|cpp|cu):\d+ (?:[\w:<>*&, ]+\((?:[^()]|\([^()]*\))*\)(?: const)?(?: \[with [^\]]*\])? ?)?"
    );
    let words: Vec<_> = place.replace_all(message, "").split_whitespace().map(str::to_owned).collect();
    shorten(words.join(" ").trim_end_matches('.'), LONGEST)
}
