//! Says why a candidate was not measured and what fixes it, with the doctor's help if it did not load.

use std::path::Path;

use super::cause::Cause;
use super::plan::Entry;
use crate::doctor::{self, Code, Finding};
use crate::files;
use crate::provider::{CPU, Device, Provider};
use crate::record::{Nvidia, Status};
use crate::runtime::nvidia::NO_DRIVER;
use crate::text::{list, pattern, privacy, shell, shorten};
use crate::worker::protocol::{Failure, Stage};

const LONGEST: usize = 600;

pub fn explain(failure: &Failure, log: &[String], entry: &Entry, nvidia: &Nvidia) -> (Status, String) {
    let (provider, said) = (entry.spec.provider, plain(&failure.message));
    let Some(launch) = &entry.launch else { return (Status::Failed, said) };
    let mut recognised = doctor::log::recognise(&format!("{}\n{}", log.join("\n"), failure.message), None);
    // A worker never falls back, so such a line is about single nodes.
    recognised.retain(|finding| finding.code != Code::CpuFallback);
    let no_driver = provider.device == Device::Nvidia && nvidia.driver.is_none();
    let cause = Cause::of(failure, log).filter(|cause| match cause {
        // Checking `device_id` already calls the driver, whose faults are not the option's.
        Cause::BadOption => recognised.is_empty(),
        Cause::NoGpu | Cause::NoSuchGpu => !no_driver,
        _ => true,
    });
    if let Some(cause) = cause {
        return with_fix(cause, &said, entry, nvidia);
    }
    // With no driver, the CUDA provider of runtime 1.20 crashes as it loads.
    let did_not_load = no_driver || matches!(failure.stage, Stage::Load | Stage::Provider);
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
        return (Status::Failed, said + advice(failure.stage, provider));
    }
    let (library, search) = (&launch.job.library, &launch.surroundings.search);
    let obstacles = doctor::obstacles(library, search, provider, nvidia);
    // CUDA itself has answered, so no missing file is the cause. The files may still say more of the versions.
    let is_the_card = |finding: &&Finding| !no_driver && matches!(finding.code, Code::Driver | Code::GpuArchitecture);
    if let Some(said) = recognised.first().filter(is_the_card) {
        let finding = obstacles.iter().find(is_the_card).unwrap_or(said);
        return (Status::Unavailable, format!("{} {}", finding.message, finding.fix.trim_end_matches('.')));
    }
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

fn with_fix(cause: Cause, said: &str, entry: &Entry, nvidia: &Nvidia) -> (Status, String) {
    const LESS: &str = "close other programs that use it, or give a smaller model, --batch or --shape";
    let provider = entry.spec.provider;
    let reason = match cause {
        Cause::NoAdapter => return (Status::Unavailable, said.to_owned()),
        Cause::NoSuchGpu if !nvidia.gpus.is_empty() => {
            let known = nvidia.gpus.iter().enumerate().map(|(id, gpu)| format!("device_id={id} ({})", gpu.name));
            format!("there is no GPU number {}; give one that CUDA has: {}", entry.options.device_id(), list(known))
        }
        Cause::NoGpu | Cause::NoSuchGpu => {
            let fix = "check that `nvidia-smi` lists the card, and that CUDA_VISIBLE_DEVICES does not hide it";
            return (Status::Unavailable, format!("no device: the driver is there, but CUDA finds no GPU; {fix}"));
        }
        Cause::GpuBusy => "the GPU is busy or unavailable (CUDA error 46), as it is while another program has it in \
             exclusive-process mode; close that program, which `nvidia-smi` names"
            .to_owned(),
        Cause::MemoryLimit => format!("out of GPU memory within gpu_mem_limit ({said}); raise that limit"),
        Cause::Memory if provider.device != Device::Host => format!("out of GPU memory ({said}); {LESS}"),
        Cause::Memory | Cause::HostMemory => format!("out of memory ({said}); {LESS}"),
        Cause::BadOption => format!("{} refused an option: {said}; correct it in --ep", provider.name),
        Cause::NoGraph => format!("{said}; this model cannot be replayed as a graph, so leave that option out"),
        Cause::ShapeProfiles => format!("{said}; give trt_profile_*_shapes that cover every such input, or none"),
        Cause::NoShapes => "TensorRT takes only part of this model, and needs the shapes between the parts; export it with \
             fixed sizes, or run `python -m onnxruntime.tools.symbolic_shape_infer --input MODEL --output NEW --auto_merge`"
            .to_owned(),
        Cause::Opset => format!("{said}; export the model again at an older opset, or try a newer --runtime"),
        Cause::UnknownOperator => format!("{said}; export the model without that operator, or try another --runtime"),
    };
    (Status::Failed, reason)
}

/// For a failure whose cause is not known.
fn advice(stage: Stage, provider: &Provider) -> &'static str {
    match stage {
        Stage::Session if provider == &CPU => "; export the model again, or try another --runtime",
        Stage::Session => "; if --ep cpu runs the model, try this provider with other options or another --runtime",
        Stage::Run => "; if the inputs are the cause, give real ones with --shape or --input",
        _ => "",
    }
}

/// The runtime's message without the source lines and C++ signatures that it wraps it in.
fn plain(message: &str) -> String {
    let place = pattern!(
        r"(?:[A-Za-z]:)?[\w./\\-]+\.(?:cc|h|cpp|cu):\d+ (?:[\w:<>*&, ]+\((?:[^()]|\([^()]*\))*\)(?: const)?(?: \[with [^\]]*\])? ?)?"
    );
    let message = pattern!(r" ; GPU=.*? ; line=\d+").replace_all(message, "");
    let words: Vec<_> = place.replace_all(&message, "").split_whitespace().map(str::to_owned).collect();
    shorten(words.join(" ").trim_end_matches(['.', ';', ' ']), LONGEST)
}
