//! What the driver and the card mean for an installation's NVIDIA providers.

use super::advice;
use super::case::Case;
use super::finding::{Code, Finding, Severity};
use super::names::Family;
use crate::binary::System;
use crate::failure;
use crate::machine::Nvidia;
use crate::provider::nvidia::{CUDA, TENSORRT};
use crate::provider::{NvidiaLibraries, Provider};
use crate::runtime::cards;
use crate::runtime::nvidia::{Needs, TURING};

pub const NO_PROVIDER: &str =
    "It has no CUDA provider. For an NVIDIA card, use onnxruntime-gpu or Microsoft.ML.OnnxRuntime.Gpu.\n";

pub fn findings(case: &Case, nvidia: &Nvidia) -> Vec<Finding> {
    if case.search.foreign {
        return Vec::new();
    }
    let plugins = case.installation.providers.iter().filter_map(|(provider, _)| plugin(case, provider, nvidia));
    driver(case, nvidia).into_iter().chain(plugins).collect()
}

/// The GPU packages all hold the TensorRT provider, and most programs never ask for it.
pub fn excuse_tensorrt(case: &Case, findings: &mut [Finding]) {
    let has_tensorrt = case.tree.libraries.iter().any(|library| Family::of(&library.name) == Family::TensorRt);
    if !has_tensorrt && case.installation.provider(&CUDA).is_some() {
        for finding in findings.iter_mut().filter(|finding| finding.blocks == Some(&TENSORRT)) {
            finding.severity = finding.severity.max(Severity::Warning);
        }
    }
}

/// Whether it may have been excused, which it is not to those who ask for that provider.
pub fn is_excused(finding: &Finding, asked_for: &Provider) -> bool {
    asked_for == &TENSORRT && finding.blocks == Some(asked_for)
}

fn driver(case: &Case, nvidia: &Nvidia) -> Option<Finding> {
    let (cuda, gpu) = (case.advice.needs.cuda?, nvidia.gpus.first());
    let file = if case.installation.system == System::Windows { "nvcuda.dll" } else { "libcuda.so.1" };
    let blame = |message: &str| Code::Driver.of(file, message, advice::driver(Some(cuda)));
    let finding = match (&nvidia.driver, gpu.and_then(|gpu| Some((&gpu.name, gpu.compute_capability?)))) {
        (None, _) if nvidia.card_present => blame("This machine has an NVIDIA card, but no NVIDIA driver was found."),
        (None, _) => blame("No NVIDIA driver was found, and no NVIDIA card either. CUDA and TensorRT need both."),
        (Some(driver), _) if driver.cuda.0 < cuda => {
            let (major, minor) = driver.cuda;
            blame(&format!(
                "The NVIDIA driver is too old: it runs CUDA up to {major}.{minor}, \
                 and this runtime is built for CUDA {cuda}."
            ))
        }
        (_, Some((name, (major, minor)))) if cuda >= 13 && (major, minor) < TURING => {
            let message =
                format!("CUDA {cuda} has no code for the {name}, whose compute capability is {major}.{minor}.");
            Code::GpuArchitecture.of("", message, advice::OTHER_GPU_BUILD)
        }
        _ => return None,
    };
    Some(finding.blocking(&CUDA))
}

/// A plugin has a CUDA of its own, and takes fewer cards.
fn plugin(case: &Case, provider: &'static Provider, nvidia: &Nvidia) -> Option<Finding> {
    (provider.packages.nvidia == Some(NvidiaLibraries::Bundled)).then_some(())?;
    let imports = case.tree.links.iter().filter(|link| link.provider == provider).map(|link| &link.need.name);
    let unfit = cards::check_rtx(nvidia, Needs::of_names(imports).cuda.unwrap_or(0)).err()?;
    let code = if unfit.code == failure::Code::Driver { Code::Driver } else { Code::GpuArchitecture };
    Some(code.for_failure(provider, &unfit))
}
