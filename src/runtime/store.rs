//! The fetched packages as they lie in the cache.

use std::path::{Path, PathBuf};

use super::fetch::FOLDER;
use super::{cuda_sets, locate};
use crate::error::Result;
use crate::provider::Packages;
use crate::text::units;
use crate::{cache, files};

/// Each installed package's folder.
pub fn installed() -> Vec<PathBuf> {
    files::entries(&cache::root().join(FOLDER)).into_iter().filter(|path| path.is_dir()).collect()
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

/// What is wrong with a package's libraries, by the sizes in the wheel's own list of its files.
pub fn damage(folder: &Path) -> Option<String> {
    let lists = files::entries(folder)
        .into_iter()
        .filter(|entry| entry.extension().is_some_and(|ending| ending == "dist-info"));
    let lists =
        lists.filter_map(|about| csv::ReaderBuilder::new().has_headers(false).from_path(about.join("RECORD")).ok());
    let mut listed = lists.flat_map(|list| list.into_deserialize::<(String, String, u64)>().flatten());
    listed.find_map(|(file, _, bytes)| {
        let (name, path) = (files::name_of(file.as_ref()), folder.join(&file));
        // What lay outside the package was put elsewhere.
        (locate::is_library(&name) && !file.starts_with("..")).then_some(())?;
        match path.metadata().map(|about| about.len()) {
            Ok(found) if found == bytes => None,
            Ok(found) => Some(format!("{name} has {} of its {} bytes", units::count(found), units::count(bytes))),
            Err(_) => Some(format!("{name} is missing")),
        }
    })
}

/// Takes the folder's name away first, so that an interrupted removal leaves no half package.
pub fn remove(folder: &Path) -> Result<()> {
    let scratch = cache::Scratch::new()?;
    std::fs::rename(folder, scratch.path().join("removed")).map_err(|cause| cache::unwritable(folder, cause))
}
