//! The libraries, programs and packages that lie under some folders.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::runtime::locate;
use crate::text::pattern;
use crate::{cache, files};

/// Bounds the time that a whole disk, given by mistake, can take.
pub const MOST_ENTRIES: usize = 400_000;
const SKIPPED: [&str; 5] = [".git", "__pycache__", "incremental", ".fingerprint", "stubs"];

#[derive(Debug, Default)]
pub struct Inventory {
    /// Libraries and Python extensions, by their names in lower case.
    pub libraries: BTreeMap<String, Vec<PathBuf>>,
    /// The Windows programs that were found.
    pub programs: Vec<PathBuf>,
    /// The `.dist-info` folders of ONNX Runtime's Python packages.
    pub packages: Vec<PathBuf>,
    /// What could not be looked into, and why.
    pub unreadable: Vec<(PathBuf, String)>,
    pub entries: usize,
    links: HashSet<PathBuf>,
}

impl Inventory {
    pub fn add(&mut self, root: &Path, depth: usize) {
        let skipped = [cache::root(), "/proc".into(), "/sys".into(), "/dev".into()];
        let mut walk = WalkDir::new(root).follow_links(true).max_depth(depth).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next()
            && self.entries < MOST_ENTRIES
        {
            self.entries += 1;
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {
                    if entry.depth() > 0
                        && (skipped.iter().any(|skipped_folder| skipped_folder == entry.path()) || !self.enter(&entry))
                    {
                        walk.skip_current_dir();
                    }
                }
                Ok(entry) => self.add_file(entry.into_path()),
                // A link to nothing is usual, and the loader passes over it too.
                Err(error) if error.io_error().is_some_and(|cause| cause.kind() == std::io::ErrorKind::NotFound) => {}
                Err(error) => {
                    let why =
                        error.io_error().map_or("it is a link to a folder above it".to_owned(), |e| e.to_string());
                    self.unreadable.push((error.path().unwrap_or(root).to_owned(), why));
                }
            }
        }
    }

    fn enter(&mut self, folder: &DirEntry) -> bool {
        let name = folder.file_name().to_string_lossy();
        if pattern!(r"(?i)^onnxruntime.*\.dist-info$").is_match(&name) {
            self.packages.push(folder.path().to_owned());
        }
        // A virtual environment's lib64 is only another name for its lib.
        let is_new = |target: PathBuf| {
            let beside = files::folder_of(folder.path()).canonicalize().is_ok_and(|parent| target.starts_with(parent));
            !beside && self.links.insert(target)
        };
        !SKIPPED.contains(&name.as_ref())
            && (!folder.path_is_symlink() || folder.path().canonicalize().is_ok_and(is_new))
    }

    fn add_file(&mut self, path: PathBuf) {
        let name = files::name_of(&path).to_lowercase();
        if name.ends_with(".exe") {
            self.programs.push(path);
        } else if locate::is_library(&name) || locate::is_python_extension(&name) {
            let copies = self.libraries.entry(name).or_default();
            if !copies.contains(&path) {
                copies.push(path);
            }
        }
    }

    pub fn named(&self, name: &str) -> &[PathBuf] {
        self.libraries.get(&name.to_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// Adds the places where NVIDIA's installers put libraries without putting them on the search path.
    pub fn add_usual_places(&mut self) {
        let names = pattern!(r"(?i)^(CUDA_(PATH|HOME)|CUDNN_(PATH|HOME)|TENSORRT_(PATH|HOME|ROOT))");
        let variables = std::env::vars_os().filter(|(name, _)| names.is_match(&name.to_string_lossy()));
        let parents =
            std::env::var_os("ProgramFiles").map(PathBuf::from).into_iter().chain(["/usr/local".into(), "/opt".into()]);
        let installed = parents.flat_map(|parent| files::entries(&parent)).filter(|folder| {
            pattern!(r"(?i)^(cuda|cudnn|tensorrt|nvidia$|nvidia gpu)").is_match(&files::name_of(folder))
        });
        let mut found = Self::default();
        for folder in crate::text::distinct(variables.map(|(_, folder)| folder.into()).chain(installed)) {
            found.add(&folder, 6);
        }
        for path in found.libraries.into_values().flatten() {
            self.add_file(path);
        }
    }
}
