//! Why a candidate was not measured and what fixes it: from the runtime's words, and from its files
//! if it did not load.

use std::path::Path;

use super::cause::Cause;
use super::finding::{self, Finding};
use super::{log, predict};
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
    let (known, said) = (*fault.failure.clone(), plain(&fault.failure.cause));
    let lacks_driver = setup.device.is_nvidia() && nvidia.driver.is_none();
    match known.code {
        Code::ProviderNotBuilt => return not_built(known, runtime),
        Code::NoDevice if lacks_driver => return no_driver(),
        // What a worker printed before it died may say more.
        Code::Unknown | Code::Crashed | Code::TimedOut => {}
        _ => return known,
    }
    let mut recognised = log::recognise(&format!("{}\n{}", fault.log.join("\n"), known.cause), None);
    // A worker never falls back, so such a line is about single nodes.
    recognised.retain(|finding| finding.code != finding::Code::CpuFallback);
    let cause = Cause::of(fault).filter(|cause| match cause {
        // Checking `device_id` already calls the driver, whose faults are not the option's.
        Cause::BadOption => recognised.is_empty(),
        Cause::NoGpu | Cause::NoSuchGpu => !lacks_driver,
        _ => true,
    });
    if let Some(cause) = cause {
        return with_fix(cause, &said, setup, nvidia);
    }
    if recognised.iter().any(|finding| finding.code == finding::Code::ProviderNotBuilt) {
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
        Binary::read(&runtime.library).err().filter(|_| known.code == Code::Crashed && System::HOST.is_some())
    {
        let failure = Code::NotLoaded.because(format!("cannot load {}: {why}", files::name_of(&runtime.library)));
        return failure.fix("install or copy it again");
    }
    let is_damaged = || {
        let obstacles = predict::obstacles(
            &runtime.library,
            &runtime.search,
            Provider::find(&setup.provider).unwrap_or(BASE),
            nvidia,
        );
        obstacles.iter().any(|finding| finding.code == finding::Code::DamagedFile)
    };
    let has_not_loaded =
        matches!(fault.stage, Stage::Load | Stage::Provider) || (known.code == Code::Crashed && is_damaged());
    // With no driver, the CUDA provider of runtime 1.20 crashes as it loads.
    if lacks_driver || has_not_loaded || !recognised.is_empty() {
        return Unloaded { setup, runtime, nvidia, lacks_driver }.failure(fault.stage, &recognised, said);
    }
    Failure { cause: said, fix: known.fix.clone().or_else(|| advice(fault.stage, setup)), ..known }
}

fn not_built(failure: Failure, runtime: &Runtime) -> Failure {
    failure.fix(match runtime.fetched {
        true => "give one that has it with --runtime",
        false => "give one that has it, or leave --runtime and ORT_DYLIB_PATH out",
    })
}

/// A provider that did not load.
struct Unloaded<'a> {
    setup: &'a Setup,
    runtime: &'a Runtime,
    nvidia: &'a Nvidia,
    lacks_driver: bool,
}

impl Unloaded<'_> {
    fn failure(&self, stage: Stage, recognised: &[Finding], said: String) -> Failure {
        let Self { setup, runtime, nvidia, lacks_driver } = *self;
        let plugin = setup.own.plugin.as_ref().filter(|_| stage != Stage::Load).map(|plugin| plugin.library.as_path());
        let provider = Provider::find(&setup.provider).unwrap_or(BASE);
        let obstacles = predict::obstacles(plugin.unwrap_or(&runtime.library), &runtime.search, provider, nvidia);
        // CUDA itself has answered, so no missing file is the cause. The files may still say more of the versions.
        let of_the_card = |finding: &Finding| match finding.code {
            finding::Code::Driver if !lacks_driver => Some(Code::Driver),
            finding::Code::GpuArchitecture if !lacks_driver => Some(Code::GpuArchitecture),
            _ => None,
        };
        let best = recognised.first().filter(|first| of_the_card(first).is_some()).into_iter();
        let best =
            best.flat_map(|first| obstacles.iter().chain([first])).find_map(|one| Some((of_the_card(one)?, one)));
        if let Some((code, finding)) = best {
            return code.because(&finding.message).fix(finding.fix.trim_end_matches('.'));
        }
        let causes: Vec<&Finding> = if obstacles.is_empty() { recognised } else { &obstacles }
            .iter()
            .filter(|finding| !(lacks_driver && finding.code == finding::Code::Driver))
            .collect();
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
            let command = "epbench doctor FOLDER";
            let failure = failure.fix(format!("for an application of your own, run `{command}`"));
            return Failure { command: Some(command.to_owned()), ..failure };
        }
        let shown = |path: &Path| privacy::scrub(&path.to_string_lossy());
        let given = self.runtime.lib_dirs.iter().flat_map(|folder| ["--lib-dir".to_owned(), shown(folder)]);
        failure.run(shell::command(["doctor".to_owned(), shown(examined)].into_iter().chain(given)), " for the fix")
    }
}

fn with_fix(cause: Cause, said: &str, setup: &Setup, nvidia: &Nvidia) -> Failure {
    const LESS: &str = "close other programs that use it, or give a smaller model, smaller inputs or fewer callers";
    match cause {
        Cause::NoSuchGpu if !nvidia.gpus.is_empty() => {
            let known = nvidia.gpus.iter().enumerate().map(|(id, gpu)| format!("device_id={id} ({})", gpu.name));
            let failure =
                Code::NoSuchDevice.because(format!("there is no GPU number {}", setup.device.id.unwrap_or(0)));
            failure.fix(format!("give one that CUDA has: {}", list(known)))
        }
        Cause::NoGpu | Cause::NoSuchGpu => Code::NoDevice
            .because("no device: the driver is there, but CUDA finds no GPU")
            .fix("check that `nvidia-smi` lists the card, and that CUDA_VISIBLE_DEVICES does not hide it"),
        Cause::GpuBusy => Code::GpuBusy
            .because(
                "the GPU is busy or unavailable (CUDA error 46), as it is while another program has it in \
                 exclusive-process mode",
            )
            .fix("close that program, which `nvidia-smi` names"),
        Cause::MemoryLimit => Code::OutOfMemory
            .because(format!("out of GPU memory within gpu_mem_limit ({said})"))
            .fix("raise that limit"),
        Cause::Memory if setup.device.class == Class::Gpu => {
            Code::OutOfMemory.because(format!("out of GPU memory ({said})")).fix(LESS)
        }
        Cause::Memory | Cause::HostMemory => Code::OutOfMemory.because(format!("out of memory ({said})")).fix(LESS),
        Cause::BadOption => {
            Code::BadOption.because(format!("{} refused an option: {said}", setup.title())).fix("correct it in --ep")
        }
        Cause::NoGraph => {
            Code::NoGraph.because(said).fix("this model cannot be replayed as a graph, so leave that option out")
        }
        Cause::ShapeProfiles => Code::ShapeProfiles.because(said).fix(format!(
            "give {}*_shapes that cover every such input, or none",
            setup.profile_prefix().unwrap_or_default()
        )),
        Cause::NoShapes => Code::ShapeProfiles
            .because("TensorRT takes only part of this model, and needs the shapes between the parts")
            .fix(
                "export it with fixed sizes, or run \
                 `python -m onnxruntime.tools.symbolic_shape_infer --input MODEL --output NEW --auto_merge`",
            ),
        Cause::OldRuntime => Code::OldRuntime.because(said).fix("give a newer --runtime"),
        Cause::Opset => {
            Code::ModelTooNew.because(said).fix("export the model again at an older opset, or try a newer --runtime")
        }
        Cause::UnknownOperator if is_custom(said) => {
            Code::UnknownOperator.because(said).fix(match setup.session.custom_ops.is_empty() {
                true => "it is a custom operator, so give its library with --custom-ops LIBRARY",
                false => "no library of --custom-ops has that operator, so give the one that does",
            })
        }
        Cause::UnknownOperator => {
            Code::UnknownOperator.because(said).fix("export the model without that operator, or try another --runtime")
        }
    }
}

fn is_custom(said: &str) -> bool {
    let domain = pattern!(r"([\w.-]*):\w+\(-?\d+\) is not a registered function").captures(said);
    domain.is_some_and(|found| !model::is_built_in(&found[1]))
}

/// For a failure whose cause is not known.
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

/// The runtime's message without the source lines and C++ signatures that it wraps it in.
fn plain(message: &str) -> String {
    let place = pattern!(
        r"(?x) (?:[A-Za-z]:)? [\w./\\-]+ \.(?:cc|h|cpp|cu) :\d+ \x20
          (?: [\w:<>*&,\x20]+ \( (?:[^()]|\([^()]*\))* \) (?:\x20const)? (?:\x20\[with\x20[^\]]*\])? \x20? )?"
    );
    let message = pattern!(r" ; GPU=.*? ; line=\d+").replace_all(message, "");
    let words: Vec<_> = place.replace_all(&message, "").split_whitespace().map(str::to_owned).collect();
    shorten(words.join(" ").trim_end_matches(['.', ';', ' ']), LONGEST)
}
