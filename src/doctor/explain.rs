//! Why a candidate was not measured and what fixes it: from the runtime's words, and from its files
//! if it did not load.

use std::path::Path;

use regex::Captures;

use super::checks::predict;
use super::finding::{InRun, Problem};
use super::log;
use crate::binary::{Binary, System};
use crate::failure::{Code, Failure};
use crate::machine::Nvidia;
use crate::provider::{BASE, Class, Provider, Setup};
use crate::runtime::Runtime;
use crate::runtime::nvidia::no_driver;
use crate::text::{list, pattern, privacy, shell, shorten};
use crate::worker::protocol::{Fault, Stage};
use crate::{files, model};

const LONGEST: usize = 600;

pub fn explain(fault: &Fault, setup: &Setup, runtime: &Runtime, nvidia: &Nvidia) -> Failure {
    let known = *fault.failure.clone();
    let said = shorten(&log::plain(&fault.failure.cause), LONGEST);
    let lacks_driver = setup.device.is_nvidia() && nvidia.driver.is_none();
    match known.code {
        Code::ProviderNotBuilt => return not_built(known, runtime),
        Code::NoDevice if lacks_driver => return no_driver(),
        // What a worker printed before it died may say more.
        Code::Unknown | Code::Crashed | Code::TimedOut => {}
        _ => return known,
    }
    let recognised = recognise(fault);
    let is_about_cards = |in_run: &InRun| matches!(in_run.code, Code::NoDevice | Code::NoSuchDevice);
    let in_run = recognised.first().and_then(|first| first.in_run);
    if let Some(in_run) = in_run.filter(|in_run| !(lacks_driver && is_about_cards(in_run))) {
        return with_fix(in_run, &said, setup, nvidia);
    }
    if recognised.iter().any(|finding| finding.code == Code::ProviderNotBuilt) {
        let failure = Code::ProviderNotBuilt.because(format!("this runtime was built without {}", setup.title()));
        return not_built(failure, runtime);
    }
    if fault.stage == Stage::Reload {
        let folders = [&runtime.search[..], &[files::folder_of(&runtime.library).to_owned()]].concat();
        let failure = Code::NotSaved.because(format!("{} saved the model, and cannot load it ({said})", setup.title()));
        return failure.fix(setup.lacks_to_reload(&folders).unwrap_or("leave saved=1 out"));
    }
    // The loader maps a truncated library without a word, and the process dies when it reads past the end.
    if let Some(why) =
        if known.code == Code::Crashed && System::HOST.is_some() { Binary::read(&runtime.library).err() } else { None }
    {
        let failure = Code::NotLoaded.because(format!("cannot load {}: {why}", files::name_of(&runtime.library)));
        return failure.fix("install or copy it again");
    }
    let is_damaged = || {
        let provider = Provider::find(&setup.provider).unwrap_or(BASE);
        let obstacles = predict::obstacles(&runtime.library, &runtime.search, provider, nvidia);
        obstacles.iter().any(|finding| finding.code == Code::DamagedFile)
    };
    let has_not_loaded =
        matches!(fault.stage, Stage::Load | Stage::Provider) || (known.code == Code::Crashed && is_damaged());
    if !lacks_driver && let Some(failure) = recognised.first().and_then(|first| as_it_ran(first, &said)) {
        return failure;
    }
    // With no driver, the CUDA provider of runtime 1.20 crashes as it loads.
    if lacks_driver || has_not_loaded || !recognised.is_empty() {
        return UnloadedProvider { setup, runtime, nvidia, lacks_driver }.failure(fault.stage, &recognised, said);
    }
    Failure { cause: said, fix: known.fix.clone().or_else(|| advice(fault.stage, setup)), ..known }
}

/// Why the other workers of a round may have caused it: they hold the GPU, or the memory.
pub fn crowding(fault: &Fault) -> Option<Code> {
    Some(recognise(fault).first().filter(|first| first.is_crowding)?.in_run?.code)
}

fn recognise(fault: &Fault) -> Vec<Problem> {
    let message = if fault.failure.code == Code::Unknown { &fault.failure.cause } else { "" };
    let recognised_now = log::recognise(message, None);
    // What it printed may say more: TensorRT only says that it failed, and prints that it lacked memory.
    let mut findings = match recognised_now.first() {
        Some(first) if first.in_run.is_some() => recognised_now,
        _ => log::recognise(&format!("{}\n{message}", fault.log.join("\n")), None),
    };
    // A worker never falls back, so such a line is about single nodes. The stage that failed is known.
    findings.retain(|finding| ![Code::CpuFallback, Code::SessionFailed].contains(&finding.code));
    findings
}

/// Explains what fails once the provider has loaded.
fn as_it_ran(finding: &Problem, said: &str) -> Option<Failure> {
    let code = match finding.code {
        Code::GpuFailure | Code::EngineBuild | Code::NodeFailed | Code::BadInput => finding.code,
        Code::BadModel => Code::Unknown,
        _ => return None,
    };
    let end: String = said.chars().skip(said.chars().count().saturating_sub(20)).collect();
    let words = if finding.message.contains(&end) { String::new() } else { format!(" It said: {said}.") };
    let cause = format!("{}.{words}", finding.message.trim_end_matches('.'));
    Some(code.because(cause).fix(finding.fix.replace("\n  ", " ").replace('\n', " ").trim_end_matches('.')))
}

fn not_built(failure: Failure, runtime: &Runtime) -> Failure {
    failure.fix(if runtime.fetched {
        "give one that has it with --runtime"
    } else {
        "give one that has it, or leave --runtime and ORT_DYLIB_PATH out"
    })
}

/// A provider that did not load.
struct UnloadedProvider<'a> {
    setup: &'a Setup,
    runtime: &'a Runtime,
    nvidia: &'a Nvidia,
    lacks_driver: bool,
}

impl UnloadedProvider<'_> {
    fn failure(&self, stage: Stage, recognised: &[Problem], said: String) -> Failure {
        let Self { setup, runtime, nvidia, lacks_driver } = *self;
        let plugin =
            if stage == Stage::Load { None } else { setup.own.plugin.as_ref().map(|plugin| plugin.library.as_path()) };
        let provider = Provider::find(&setup.provider).unwrap_or(BASE);
        let obstacles = predict::obstacles(plugin.unwrap_or(&runtime.library), &runtime.search, provider, nvidia);
        // CUDA itself has answered, so no missing file is the cause. The files may still say more of the versions.
        let is_of_the_card = |finding: &&Problem| matches!(finding.code, Code::Driver | Code::GpuArchitecture);
        if !lacks_driver && let Some(first) = recognised.first().filter(is_of_the_card) {
            let finding = obstacles.iter().find(is_of_the_card).unwrap_or(first);
            return finding.code.because(&finding.message).fix(finding.fix.trim_end_matches('.'));
        }
        let all = if obstacles.is_empty() { recognised } else { &obstacles };
        let causes: Vec<_> = all.iter().filter(|finding| !(lacks_driver && finding.code == Code::Driver)).collect();
        let missing = causes.iter().filter(|finding| finding.cause.is_some()).map(|finding| &finding.subject);
        let cause = match causes.first() {
            Some(first) if first.cause.is_some() => Some(format!("cannot find {}", list(missing))),
            Some(first) => Some(first.message.trim_end_matches('.').to_owned()),
            None => (!lacks_driver).then_some(said),
        };
        let causes: Vec<_> = lacks_driver.then(|| no_driver().cause).into_iter().chain(cause).collect();
        let code = if lacks_driver { Code::NoDriver } else { Code::NotLoaded };
        self.point_to_doctor(code.because(causes.join(", and ")), plugin.unwrap_or(files::folder_of(&runtime.library)))
    }

    fn point_to_doctor(&self, failure: Failure, examined: &Path) -> Failure {
        // Fetched libraries lie in many folders, which only `setup` knows.
        if self.runtime.fetched && self.setup.device.is_nvidia() {
            return failure.fix("for a program of your own, run `epbench doctor FOLDER`");
        }
        let shown = |path: &Path| privacy::scrub(&path.to_string_lossy());
        let given = self.runtime.lib_dirs.iter().flat_map(|folder| ["--lib-dir".to_owned(), shown(folder)]);
        failure.run(shell::command(["doctor".to_owned(), shown(examined)].into_iter().chain(given)), " for the fix")
    }
}

fn with_fix(in_run: &InRun, said: &str, setup: &Setup, nvidia: &Nvidia) -> Failure {
    let cards = nvidia.gpus.iter().enumerate().map(|(id, gpu)| format!("device_id={id} ({})", gpu.name));
    let cards = if nvidia.gpus.is_empty() { "it has none".to_owned() } else { list(cards) };
    let word = |name: &Captures| match &name[1] {
        "said" => said.to_owned(),
        "provider" => setup.title().to_string(),
        "id" => setup.device.id.unwrap_or(0).to_string(),
        "cards" => cards.clone(),
        "prefix" => setup.profile_prefix().unwrap_or_default().to_owned(),
        "memory" => if setup.device.class == Class::Gpu { "GPU memory" } else { "memory" }.to_owned(),
        "less" => "close other programs that use it, or give a smaller model, smaller inputs or fewer callers".into(),
        "operator" => match (is_custom(said), setup.session.custom_ops.is_empty()) {
            (true, true) => "it is a custom operator, so give its library with --custom-ops LIBRARY",
            (true, false) => "no library of --custom-ops has that operator, so give the one that does",
            (false, _) => "export the model without that operator, or try another --runtime",
        }
        .to_owned(),
        _ => name[0].to_owned(),
    };
    let fill = |text: &str| pattern!(r"\{(\w+)\}").replace_all(text, word).into_owned();
    in_run.code.because(fill(in_run.cause.as_deref().unwrap_or("{said}"))).fix(fill(&in_run.fix))
}

fn is_custom(said: &str) -> bool {
    let domain = pattern!(r"([\w.-]*):\w+\(-?\d+\) is not a registered function").captures(said);
    domain.is_some_and(|found| !model::is_built_in(&found[1]))
}

/// Gives advice on a failure whose cause is not known.
fn advice(stage: Stage, setup: &Setup) -> Option<String> {
    let advice = match stage {
        Stage::Session if setup.is_base() => "export the model again, or try another --runtime",
        Stage::Session => "if --ep cpu runs the model, try this provider with other options or another --runtime",
        Stage::Run => "if the inputs are the cause, correct --shape, --dim or --input",
        Stage::Process => "try another --runtime; its last lines are under `log` in result.json",
        Stage::Load | Stage::Provider | Stage::Reload | Stage::Input => return None,
    };
    Some(advice.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_printed_counts_for_crowding_unless_the_message_is_plain() {
        let cause =
            |message, printed: &str| crowding(&Fault { log: vec![printed.to_owned()], ..Stage::Session.said(message) });
        let no_engine = "TensorRT EP failed to create engine";
        let no_memory = "Error Code 2: OutOfMemory";
        assert_eq!(cause(no_engine, no_memory), Some(Code::OutOfMemory));
        assert_eq!(cause(no_engine, "failed to parse the cached profile"), None);
        assert_eq!(cause("Unknown provider option: \"x\"", no_memory), None);
        assert_eq!(crowding(&Stage::Process.fault(Code::Crashed.because("killed; perhaps out of memory"))), None);
    }
}
