//! What the driver and the card mean for an installation's NVIDIA providers.

use crate::binary::{GpuCode, System};
use crate::doctor::advice;
use crate::doctor::application::case::ApplicationCase;
use crate::doctor::finding::{MissingCause, Problem, Severity};
use crate::doctor::installed::Family;
use crate::failure::Code;
use crate::files;
use crate::machine::Nvidia;
use crate::provider::nvidia::{CUDA, TENSORRT};
use crate::provider::{NvidiaLibraries, Provider};
use crate::runtime::cards;
use crate::runtime::nvidia::{Needs, TURING};
use crate::text::{list, pattern};

pub const NO_PROVIDER: &str =
    "It has no CUDA provider. For an NVIDIA card, use onnxruntime-gpu or Microsoft.ML.OnnxRuntime.Gpu.\n";
/// TensorRT's builder resources from 10.14 on. A card takes the last of its major that is not above it.
const GENERATIONS: [u32; 8] = [75, 80, 86, 89, 90, 100, 110, 120];

pub fn findings(case: &ApplicationCase, nvidia: &Nvidia) -> Vec<Problem> {
    if case.search.foreign {
        return Vec::new();
    }
    let plugins = case.installation.providers.iter().filter_map(|(provider, _)| plugin(case, provider, nvidia));
    let findings = [driver(case, nvidia), architecture(case, nvidia), builder_resource(case, nvidia)];
    findings.into_iter().flatten().chain(plugins).collect()
}

/// The GPU packages all hold the TensorRT provider, and most programs never ask for it.
pub fn excuse_tensorrt(case: &ApplicationCase, findings: &mut [Problem]) {
    let has_tensorrt = case.tree.libraries.iter().any(|library| Family::from_name(&library.name) == Family::TensorRt);
    if !has_tensorrt && case.installation.provider(&CUDA).is_some() {
        for finding in findings.iter_mut().filter(|finding| finding.blocks == Some(&TENSORRT)) {
            finding.severity = Severity::Note;
            finding.message += " That matters only if the program asks for TensorRT.";
        }
    }
}

/// Whether it may have been excused, which it is not to those who ask for that provider.
pub fn is_excused(finding: &Problem, asked_for: &Provider) -> bool {
    asked_for == &TENSORRT && finding.blocks == Some(asked_for)
}

fn driver(case: &ApplicationCase, nvidia: &Nvidia) -> Option<Problem> {
    let cuda = case.advice.needs.cuda?;
    let file = if case.installation.system == System::Windows { "nvcuda.dll" } else { "libcuda.so.1" };
    let blame = |message: &str| Code::Driver.of(file, message, advice::driver(Some(cuda)));
    let finding = match &nvidia.driver {
        None if nvidia.card_present => blame("This machine has an NVIDIA card, but no NVIDIA driver was found."),
        None => blame("No NVIDIA driver was found, and no NVIDIA card either. CUDA and TensorRT need both."),
        Some(driver) if driver.cuda.0 < cuda => {
            let (major, minor) = driver.cuda;
            blame(&format!(
                "The NVIDIA driver is too old: it runs CUDA up to {major}.{minor}, \
                 and this runtime is built for CUDA {cuda}."
            ))
        }
        Some(_) => return None,
    };
    Some(finding.blocking(&CUDA))
}

pub fn gpu_code(case: &ApplicationCase) -> Option<GpuCode> {
    let file = case.installation.provider(&CUDA)?;
    case.tree.libraries.iter().find(|library| library.path == file)?.binary.gpu_code(file)
}

/// The cards that it is for, in words.
pub fn cards(code: &GpuCode) -> String {
    let dotted = |built: &u32| format!("{}.{}", built / 10, built % 10);
    let ptx = code.ptx.map(|oldest| format!("any from {} on, through PTX", dotted(&oldest)));
    let machine = |built| if code.exact.contains(built) { format!("exactly {}", dotted(built)) } else { dotted(built) };
    format!("compute capability {}", list(code.machine.iter().map(machine).chain(ptx)))
}

/// The cards that fail a test, in words. It is only a warning if another card passes.
fn unfit(nvidia: &Nvidia, is_fit: impl Fn((u32, u32)) -> bool) -> Option<(String, Severity)> {
    let cards = nvidia.gpus.iter().filter_map(|gpu| Some((&gpu.name, gpu.compute_capability?)));
    let unfit: Vec<_> = (cards.filter(|(_, capability)| !is_fit(*capability)))
        .map(|(name, (major, minor))| format!("the {name} (compute capability {major}.{minor})"))
        .collect();
    let severity = if unfit.len() < nvidia.gpus.len() { Severity::Warning } else { Severity::Error };
    (!unfit.is_empty()).then(|| (list(crate::text::distinct(unfit)), severity))
}

fn architecture(case: &ApplicationCase, nvidia: &Nvidia) -> Option<Problem> {
    let (message, severity) = match gpu_code(case) {
        Some(code) => {
            let (unfit, severity) = unfit(nvidia, |card| code.runs_on(card))?;
            (format!("The CUDA provider has no code for {unfit}, only for {}.", cards(&code)), severity)
        }
        // Whatever the provider holds, NVIDIA's own libraries have none.
        None => {
            let cuda = case.advice.needs.cuda.filter(|&cuda| cuda >= 13)?;
            let (unfit, severity) = unfit(nvidia, |card| card >= TURING)?;
            (format!("CUDA {cuda} has no code for {unfit}."), severity)
        }
    };
    Some(Code::GpuArchitecture.of("", message, advice::OTHER_GPU_BUILD).at_most(severity).blocking(&CUDA))
}

/// Applications often ship only some of them, to save gigabytes.
fn builder_resource(case: &ApplicationCase, nvidia: &Nvidia) -> Option<Problem> {
    let names: Vec<_> = case.tree.builder_resources.iter().map(|file| files::name_of(file).to_lowercase()).collect();
    let generation = pattern!(r"_(sm\d+|ptx)");
    // One with no generation in its name is for every card.
    if !names.iter().all(|name| generation.is_match(name)) {
        return None;
    }
    let any = names.first()?;
    let wanted = |(major, minor): (u32, u32)| {
        let fitting = GENERATIONS.iter().rfind(|&built| built / 10 == major && built % 10 <= minor);
        fitting.map(|built| generation.replace(any, format!("_sm{built}")).into_owned())
    };
    let (unfit, severity) = unfit(nvidia, |card| wanted(card).is_none_or(|file| names.contains(&file)))?;
    let file =
        nvidia.gpus.iter().filter_map(|gpu| wanted(gpu.compute_capability?)).find(|file| !names.contains(file))?;
    let message = format!(
        "TensorRT opens {file} to build an engine for {unfit}, and it was not found. Only these are there: {}.",
        list(crate::text::distinct(&names))
    );
    let fix = "Copy it from the same TensorRT release to the folder that holds the others.";
    let finding = Problem { cause: Some(MissingCause::Absent), ..Code::MissingLibrary.of(file, message, fix) };
    Some(finding.at_most(severity).blocking(&TENSORRT))
}

/// A plugin has a CUDA of its own, and takes fewer cards.
fn plugin(case: &ApplicationCase, provider: &'static Provider, nvidia: &Nvidia) -> Option<Problem> {
    if provider.packages.nvidia != Some(NvidiaLibraries::Bundled) {
        return None;
    }
    let imports = case.tree.links.iter().filter(|link| link.provider == provider).map(|link| &link.need.name);
    let unfit = cards::check_rtx(nvidia, Needs::of_names(imports).cuda.unwrap_or(0)).err()?;
    let code = if unfit.code == Code::Driver { Code::Driver } else { Code::GpuArchitecture };
    Some(code.for_failure(provider, &unfit))
}
