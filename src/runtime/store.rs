//! The fetched packages as they lie in the cache.

use std::path::{Path, PathBuf};

use super::cuda_sets;
use super::fetch::FOLDER;
use crate::provider::Packages;
use crate::{cache, files};

/// The cache's folder of converted models.
pub const VARIANTS: &str = "variants";

/// The cache's folder of the engines and saved models of `epbench with`.
pub const KEPT: &str = "kept";

/// The folder of each installed package, each converted model, and each model that has something kept.
pub fn installed() -> Vec<PathBuf> {
    let entries = [FOLDER, VARIANTS, KEPT].into_iter().flat_map(|name| files::entries(&cache::root().join(name)));
    entries.filter(|path| path.is_dir()).collect()
}

/// Whether a package is there for this provider in the first place.
pub fn belongs_to(folder: &Path, packages: &Packages) -> bool {
    let name = files::name_of(folder);
    let is = |package: &str| {
        let version = name.strip_prefix(package).and_then(|rest| rest.strip_prefix('-'));
        version.is_some_and(|version| version.starts_with(char::is_numeric))
    };
    match (&packages.plugin, packages.nvidia) {
        (Some(plugin), _) => name.starts_with(plugin.name),
        (None, Some(libraries)) => cuda_sets::owns(libraries, folder),
        (None, None) => packages.runtime.into_iter().chain(packages.companion.as_ref().map(|with| with.name)).any(is),
    }
}
