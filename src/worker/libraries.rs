//! Which libraries a step loads.

use std::path::PathBuf;

use crate::record::LoadedLibrary;
use crate::runtime::locate;
use crate::{files, os};

/// The libraries of this process at one moment. There are none where the system does not list them.
pub struct Libraries(Vec<PathBuf>);

impl Libraries {
    pub fn now() -> Self {
        let is_library = |file: &PathBuf| locate::is_library(&files::name_of(file));
        Self(os::loaded_libraries(std::process::id()).into_iter().flatten().filter(is_library).collect())
    }

    pub fn loaded_since(self) -> Vec<LoadedLibrary> {
        let bytes = |file: &PathBuf| file.metadata().map_or(0, |about| about.len());
        let described = |file: PathBuf| LoadedLibrary { name: files::name_of(&file), bytes: bytes(&file) };
        Self::now().0.into_iter().filter(|file| !self.0.contains(file)).map(described).collect()
    }
}
