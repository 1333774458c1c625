//! One installation under examination.

use std::path::Path;

use super::advice::Advice;
use super::finding::{Code, Finding, Severity};
use super::installation::Installation;
use super::inventory::Inventory;
use super::names::Family;
use super::search::{Process, Search};
use super::tree::{Link, Tree};
use super::{loading, releases};
use crate::provider::{CPU, CUDA, TENSORRT};
use crate::record::Nvidia;
use crate::runtime::nvidia::Needs;

pub struct Case<'a> {
    pub installation: &'a Installation,
    pub inventory: &'a Inventory,
    pub search: Search<'a>,
    pub tree: Tree,
    pub advice: Advice,
}

impl<'a> Case<'a> {
    pub fn new(installation: &'a Installation, inventory: &'a Inventory, process: &'a Process) -> Self {
        let search = Search::new(process, installation);
        let tree = Tree::of(installation, &search, inventory);
        // Only what the providers themselves name: a cuDNN for another CUDA must not count.
        let is_root = |link: &&Link| link.from.is_some_and(|from| tree.libraries[from].parent.is_none());
        let needs = Needs::of_names(tree.links.iter().filter(is_root).map(|link| &link.need.name));
        let folder = Some(crate::text::privacy::scrub(&installation.folder.to_string_lossy()));
        let advice = Advice { system: installation.system, needs, minor: installation.minor(), folder };
        Self { installation, inventory, search, tree, advice }
    }

    /// What the files and the driver show.
    pub fn findings(&self, nvidia: &Nvidia) -> Vec<Finding> {
        let mut findings = [loading::findings(self), releases::findings(self), self.driver(nvidia)].concat();
        // The GPU packages all hold the TensorRT provider, and most programs never ask for it.
        let has_tensorrt = self.tree.libraries.iter().any(|library| Family::of(&library.name) == Family::TensorRt);
        if !has_tensorrt && self.installation.provider(&CUDA).is_some() {
            for finding in findings.iter_mut().filter(|finding| finding.blocks == Some(&TENSORRT)) {
                finding.severity = finding.severity.max(Severity::Warning);
            }
        }
        findings.sort_by_key(|finding| (finding.severity, finding.code, finding.blocks != Some(&CPU)));
        let mut seen = std::collections::HashSet::new();
        findings.retain(|finding| {
            finding.subject.is_empty() || seen.insert((finding.code.name(), finding.subject.to_lowercase()))
        });
        findings
    }

    fn driver(&self, nvidia: &Nvidia) -> Vec<Finding> {
        let Some(cuda) = self.advice.needs.cuda.filter(|_| !self.search.foreign) else { return Vec::new() };
        let (fix, capability) =
            (super::advice::driver(Some(cuda)), nvidia.gpus.first().and_then(|gpu| gpu.compute_capability));
        let file =
            if self.installation.system == crate::binary::System::Windows { "nvcuda.dll" } else { "libcuda.so.1" };
        let finding = match (&nvidia.driver, capability) {
            (None, _) if nvidia.card_present => {
                Code::Driver.of(file, "This machine has an NVIDIA card, but no NVIDIA driver was found.", fix)
            }
            (None, _) => Code::Driver.of(
                file,
                "No NVIDIA driver was found, and no NVIDIA card either. CUDA and TensorRT need both.",
                fix,
            ),
            (Some(driver), _) if driver.cuda.0 < cuda => {
                let (major, minor) = driver.cuda;
                Code::Driver.of(file, format!("The NVIDIA driver is too old: it runs CUDA up to {major}.{minor}, and this runtime is built for CUDA {cuda}."), fix)
            }
            (_, Some((major, minor))) if cuda >= 13 && (major, minor) < crate::runtime::nvidia::TURING => {
                Code::GpuArchitecture.of(
                    "",
                    format!(
                        "CUDA {cuda} has no code for the {}, whose compute capability is {major}.{minor}.",
                        nvidia.gpus[0].name
                    ),
                    super::advice::OTHER_GPU_BUILD,
                )
            }
            _ => return Vec::new(),
        };
        vec![finding.blocking(&CUDA)]
    }

    /// Ties a finding to the provider that a link belongs to.
    pub fn about(&self, link: &Link, finding: Finding) -> Finding {
        let severity = if self.tree.is_optional(link) { Severity::Warning } else { Severity::Error };
        finding.at_most(severity).blocking(link.provider)
    }

    pub fn asker(&self, link: &Link) -> &str {
        link.from.map_or("The application", |from| &self.tree.libraries[from].name)
    }
}

pub fn folder(path: &Path) -> std::path::Display<'_> {
    crate::files::folder_of(path).display()
}
