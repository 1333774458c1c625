//! Where the Windows and Linux loaders look for a library, in their order.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::binary::System;
use crate::doctor::installed::names::unversioned;
use crate::doctor::installed::{Installation, InstalledLibrary, Moment};
use crate::files;
use crate::runtime::locate;
use crate::text::distinct;

/// What the application's process brings to a search.
#[derive(Debug, Clone, Default)]
pub struct LoadingProcess {
    /// The folders of `--lib-dir`.
    pub lib_dirs: Vec<PathBuf>,
    /// The folders of the process's `PATH` or `LD_LIBRARY_PATH`.
    pub path: Vec<PathBuf>,
    /// These three are known only of a running application.
    pub loaded: Vec<PathBuf>,
    pub program: Option<PathBuf>,
    pub current_folder: Option<PathBuf>,
}

pub struct LibrarySearch<'a> {
    pub process: &'a LoadingProcess,
    system: System,
    /// The installation is for another system than this one, whose own folders are then left out.
    pub foreign: bool,
    pub program_folder: PathBuf,
    runtime_folder: PathBuf,
    /// A conda interpreter adds this folder by itself. On Windows, not every search looks there.
    environment: Option<PathBuf>,
    listings: RefCell<HashMap<PathBuf, HashMap<String, PathBuf>>>,
    cache: OnceCell<Vec<PathBuf>>,
}

impl<'a> LibrarySearch<'a> {
    pub fn new(process: &'a LoadingProcess, installation: &Installation) -> Self {
        let python = installation.python();
        let program = process.program.as_ref().or(installation.program.as_ref()).or(python.as_ref());
        let beside_program = program.map(|program| files::folder_of(program));
        let program_folder = beside_program.or(installation.portable_root()).unwrap_or(&installation.folder);
        Self {
            process,
            system: installation.system,
            foreign: Some(installation.system) != System::HOST || (!cfg!(windows) && !installation.runs_here()),
            program_folder: program_folder.to_owned(),
            runtime_folder: installation.folder.clone(),
            environment: installation.conda_libraries(),
            listings: RefCell::default(),
            cache: OnceCell::new(),
        }
    }

    /// Every file of that name that the loader would come to. `chain` is the library that asks,
    /// the one that asked for that, and so on.
    pub fn copies(&self, name: &str, chain: &[&InstalledLibrary], moment: Moment) -> Vec<PathBuf> {
        if self.system == System::Linux && name.contains('/') {
            return Some(PathBuf::from(name)).into_iter().filter(|path| path.exists()).collect();
        }
        let loaded = self.process.loaded.iter().filter(|path| self.is_loaded_as(path, name)).cloned();
        let in_folders = self.folders(chain, moment).into_iter().filter_map(|folder| self.file_in(&folder, name));
        let cached = self.cached().iter().filter(|path| path.ends_with(name)).cloned();
        let defaults = self.default_folders().into_iter().filter_map(|folder| self.file_in(&folder, name));
        distinct(loaded.chain(in_folders).chain(cached).chain(defaults))
    }

    /// The files on the way whose names, in lower case, are `wanted`.
    pub fn matching(&self, chain: &[&InstalledLibrary], moment: Moment, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let listed = self.folders(chain, moment).into_iter().flat_map(|folder| files::entries(&folder));
        let all = listed.chain(self.cached().iter().cloned());
        all.filter(|path| wanted(&files::name_of(path).to_lowercase())).collect()
    }

    /// A process's map holds `libcudnn.so.9.1.0` for what was asked for as `libcudnn.so.9`.
    fn is_loaded_as(&self, path: &Path, name: &str) -> bool {
        let file_name = files::name_of(path);
        match self.system {
            System::Windows => file_name.eq_ignore_ascii_case(name),
            System::Linux => {
                file_name == name
                    || (file_name.starts_with(&format!("{name}.")) && unversioned(&file_name) == unversioned(name))
            }
        }
    }

    fn folders(&self, chain: &[&InstalledLibrary], moment: Moment) -> Vec<PathBuf> {
        let own_path = if self.foreign { [].iter() } else { self.process.path.iter() };
        let path = self.process.lib_dirs.iter().chain(own_path).cloned();
        match self.system {
            System::Windows => {
                // ONNX Runtime has a provider's imports sought beside the provider, and not beside the
                // program. What is opened later goes by the standard order again.
                let opened = if moment == Moment::Import {
                    chain.iter().find(|library| library.moment != Moment::Import)
                } else {
                    None
                };
                let first =
                    opened.filter(|library| library.moment == Moment::Start).map(|root| files::folder_of(&root.path));
                let first = std::iter::once(first.unwrap_or(&self.program_folder).to_owned());
                let mut standard = self.windows_folders();
                standard.extend(self.process.current_folder.clone());
                standard.retain(|folder| moment != Moment::GuardedUse || folder.ends_with("System32"));
                // A folder that was added in code serves Python's extensions and the guarded search, and no provider.
                let asks_for_added = opened.map_or(moment, |root| root.moment) == Moment::GuardedUse
                    || opened.is_some_and(|root| locate::is_python_extension(&root.name));
                let added = if asks_for_added { self.environment.clone() } else { None };
                first.chain(standard).chain(added).chain(path).collect()
            }
            System::Linux => {
                let runpath: Vec<_> =
                    chain.first().map(|asker| expand(asker, &asker.binary.runpath)).unwrap_or_default();
                // RPATH is inherited and comes first; RUNPATH replaces it, is not inherited, and comes last.
                let inherits = |library: &&&InstalledLibrary| runpath.is_empty() && library.binary.runpath.is_empty();
                let rpath = chain.iter().filter(inherits).flat_map(|library| expand(library, &library.binary.rpath));
                let programs = if runpath.is_empty() { self.environment.clone() } else { None };
                rpath.chain(programs).chain(path).chain(runpath.clone()).collect()
            }
        }
    }

    /// Whether another order of the search path would keep this file from being found first.
    pub fn finds_only_by_path(&self, file: &Path) -> bool {
        let is_its = |folder: &PathBuf| folder.canonicalize().ok() == files::folder_of(file).canonicalize().ok();
        let mut earlier = self.windows_folders();
        match self.system {
            System::Windows => {
                earlier.extend([self.program_folder.clone(), self.runtime_folder.clone()]);
                earlier.extend(self.process.current_folder.clone());
            }
            System::Linux => earlier.extend(self.environment.clone()),
        }
        self.process.lib_dirs.iter().chain(&self.process.path).any(is_its) && !earlier.iter().any(is_its)
    }

    pub fn windows_folders(&self) -> Vec<PathBuf> {
        let root =
            if cfg!(windows) && !self.foreign { std::env::var_os("SystemRoot").map(PathBuf::from) } else { None };
        root.map_or_else(Vec::new, |root| vec![root.join("System32"), root.join("System"), root])
    }

    fn default_folders(&self) -> Vec<PathBuf> {
        let triplet = format!("{}-linux-gnu", std::env::consts::ARCH);
        let all = [format!("/lib/{triplet}"), format!("/usr/lib/{triplet}")].into_iter();
        let all = all.chain(["/lib64", "/usr/lib64", "/lib", "/usr/lib"].map(str::to_owned));
        if self.system == System::Linux && !self.foreign { all.map(PathBuf::from).collect() } else { Vec::new() }
    }

    /// The files in the Linux loader's cache.
    fn cached(&self) -> &[PathBuf] {
        if self.system != System::Linux || self.foreign {
            return &[];
        }
        self.cache.get_or_init(|| {
            let list = |program| std::process::Command::new(program).arg("-p").output().ok();
            let listed = ["/sbin/ldconfig", "ldconfig"].into_iter().find_map(list).map(|output| output.stdout);
            let listed = String::from_utf8_lossy(&listed.unwrap_or_default()).into_owned();
            let paths = listed.lines().filter_map(|line| Some(PathBuf::from(line.split_once(" => ")?.1)));
            paths.filter(|path| path.exists()).collect()
        })
    }

    fn file_in(&self, folder: &Path, name: &str) -> Option<PathBuf> {
        if self.system == System::Linux {
            return Some(folder.join(name)).filter(|path| path.exists());
        }
        // Windows ignores letter case, and the disk that its files are examined on may not.
        let list =
            || files::entries(folder).into_iter().map(|path| (files::name_of(&path).to_lowercase(), path)).collect();
        let mut listings = self.listings.borrow_mut();
        let listing = listings.entry(folder.to_owned()).or_insert_with(list);
        listing.get(&name.to_lowercase()).filter(|path| path.is_file()).cloned()
    }
}

fn expand(library: &InstalledLibrary, folders: &[String]) -> Vec<PathBuf> {
    let origin = files::folder_of(&library.path).to_string_lossy();
    let expanded = folders.iter().map(|folder| folder.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin));
    // Resolved, so that a path with `..` in it is shown plainly.
    let plain = |folder: String| {
        if folder.contains("..") { Path::new(&folder).canonicalize().unwrap_or(folder.into()) } else { folder.into() }
    };
    expanded.filter(|folder| !folder.is_empty()).map(plain).collect()
}

pub fn folders_of(path: &std::ffi::OsStr) -> Vec<PathBuf> {
    std::env::split_paths(path).filter(|folder| !folder.as_os_str().is_empty()).collect()
}
