//! Turns what the user pointed at into the installations to examine.

use std::path::{Path, PathBuf};

use super::case::ApplicationCase;
use super::running;
use crate::binary::{Arch, Binary, System};
use crate::doctor::advice::Advice;
use crate::doctor::installed::{Installation, Inventory, installation};
use crate::doctor::loader::search::{LoadingProcess, folders_of};
use crate::error::{Error, Result};
use crate::provider::Provider;
use crate::runtime::locate;
use crate::text::distinct;
use crate::{files, os};

const ANY_DEPTH: usize = 40;
/// The current folder may be a whole home folder.
const CURRENT_FOLDER_DEPTH: usize = 7;

pub struct Target {
    pub installations: Vec<Installation>,
    /// A portable package's runtimes for other platforms.
    pub other_platforms: Vec<Installation>,
    /// The folders of those that nobody named, and that only lie under the current folder.
    pub strays: Vec<PathBuf>,
    pub inventory: Inventory,
    pub process: LoadingProcess,
}

impl Target {
    pub fn find(path: Option<&Path>, pid: Option<u32>, lib_dirs: Vec<PathBuf>) -> Result<Self> {
        let own_path = std::env::var_os(os::SEARCH_PATH).map(|path| folders_of(&path)).unwrap_or_default();
        // A relative one is the current folder's, which counts only once the user has named something.
        let own_path = own_path.into_iter().filter(|folder| folder.is_absolute() || path.is_some());
        let own_path = own_path.map(|folder| files::resolve(&folder)).collect();
        let process = LoadingProcess {
            lib_dirs,
            ..pid.map_or(Ok(LoadingProcess { path: own_path, ..LoadingProcess::default() }), running::process)?
        };
        let mut inventory = Inventory::default();
        let path = path.map(files::resolve);
        let in_use: Vec<_> =
            process.loaded.iter().filter(|file| installation::is_part(&files::name_of(file))).collect();
        let mut named = None;
        match &path {
            Some(path) if path.is_dir() => {
                std::fs::read_dir(path).map_err(|cause| Error::unreadable(path, cause))?;
                inventory.add(path, ANY_DEPTH);
            }
            Some(path) => inventory.add(files::folder_of(path), if is_program(path) { ANY_DEPTH } else { 1 }),
            None if !in_use.is_empty() => in_use.iter().for_each(|file| inventory.add(files::folder_of(file), 1)),
            None if pid.is_some() => process.program.iter().for_each(|file| inventory.add(files::folder_of(file), 4)),
            None => {
                for folder in &environments() {
                    inventory.add(folder, ANY_DEPTH);
                }
                let conda = std::env::var_os("CONDA_PREFIX").filter(|prefix| !prefix.is_empty()).map(PathBuf::from);
                let libraries =
                    conda.iter().flat_map(|prefix| [prefix.join("lib"), prefix.join("Library").join("bin")]);
                for folder in libraries {
                    inventory.add(&folder, 1);
                }
                let system = std::env::var_os("SystemRoot").map(PathBuf::from);
                let lower = |path: &PathBuf| path.to_string_lossy().to_lowercase();
                let is_system =
                    |folder: &PathBuf| system.as_ref().is_some_and(|system| lower(folder).starts_with(&lower(system)));
                let folders = process.lib_dirs.iter().chain(&process.path);
                for folder in folders.filter(|folder| !is_system(folder)) {
                    inventory.add(folder, 1);
                }
                named = Some(installation::all(&inventory));
                inventory.add(&files::resolve("."), CURRENT_FOLDER_DEPTH);
            }
        }
        let mut installations = installation::all(&inventory);
        if let Some(file) = path.filter(|path| !path.is_dir() && !is_program(path)) {
            installations = vec![of_file(&file, installations)?];
        }
        let is_stray =
            |folder: &PathBuf| named.as_ref().is_some_and(|named| named.iter().all(|one| one.folder != *folder));
        let strays = installations.iter().map(|one| one.folder.clone()).filter(is_stray).collect();
        // Where a library may lie that the loader does not find.
        for installation in &installations {
            let packages = installation.site_packages();
            let torch = packages.map(|packages| packages.join("torch").join("lib"));
            let companions = packages.iter().flat_map(|packages| locate::companion_folders(packages));
            for folder in companions.chain(torch).chain(installation.conda_libraries()) {
                inventory.add(&folder, 1);
            }
            for folder in packages.into_iter().chain(installation.portable_root()) {
                inventory.add(folder, 1);
            }
        }
        for folder in &process.lib_dirs {
            inventory.add(folder, 4);
        }
        if let Some(folder) = &process.current_folder {
            inventory.add(folder, 1);
        }
        inventory.add_usual_places();
        let all = installations.clone();
        let (installations, other_platforms) = installations.into_iter().partition(|one| is_meant(one, &all));
        Ok(Self { installations, other_platforms, strays, inventory, process })
    }

    pub fn cases(&self) -> impl Iterator<Item = ApplicationCase<'_>> {
        self.installations.iter().map(|installation| ApplicationCase::new(installation, &self.inventory, &self.process))
    }

    /// What each installation that has this provider was built for, and its host as packages name it.
    pub fn builds(&self, provider: &Provider) -> Vec<(Advice, String)> {
        let host = |case: &ApplicationCase| {
            let arch = match case.installation.arch {
                Arch::X64 => "x86_64",
                Arch::Arm64 => "aarch64",
                other => other.name(),
            };
            format!("{:?}-{arch}", case.installation.system).to_lowercase()
        };
        let having = self.cases().filter(|case| case.installation.provider(provider).is_some());
        having.map(|case| (case.advice.clone(), host(&case))).collect()
    }
}

/// What a folder has for the doctor.
pub enum Holds {
    Runtime,
    /// Programs or libraries, among which the runtime may be what is missing.
    OtherCode,
    Nothing,
}

pub fn what_is_in(folder: &Path) -> Holds {
    let mut inventory = Inventory::default();
    inventory.add(folder, ANY_DEPTH);
    let is_started = |file: &PathBuf| file.ends_with("pyvenv.cfg") || (file.is_file() && is_program(file));
    if inventory.libraries.keys().any(|name| installation::is_part(name)) {
        Holds::Runtime
    } else if !inventory.libraries.is_empty()
        || !inventory.programs.is_empty()
        || files::entries(folder).iter().any(is_started)
    {
        Holds::OtherCode
    } else {
        Holds::Nothing
    }
}

fn is_program(path: &Path) -> bool {
    let name = files::name_of(path).to_lowercase();
    !locate::is_library(&name) && !locate::is_python_extension(&name) && Binary::read(path).is_ok()
}

/// The installation that a file belongs to. Any other library is examined by itself.
fn of_file(file: &Path, beside: Vec<Installation>) -> Result<Installation> {
    std::fs::metadata(file).map_err(|cause| Error::unreadable(file, cause))?;
    let name = files::name_of(file);
    if let Some(installation) = beside.into_iter().next()
        && installation::is_part(&name)
    {
        return Ok(installation);
    }
    let (system, arch) = match Binary::read(file) {
        Ok(binary) => (binary.system, binary.arch),
        Err(_) if locate::is_library(&name) => (System::HOST.unwrap_or(System::Linux), Arch::host()),
        Err(why) => {
            return Err(Error::input(format!(
                "cannot examine {}: {why}; give the program's folder, or error text with --log",
                file.display()
            )));
        }
    };
    let folder = files::folder_of(file).to_owned();
    let library = Some(file.to_owned());
    Ok(Installation {
        folder,
        system,
        arch,
        library,
        extension: None,
        bridge: None,
        providers: Vec::new(),
        program: None,
    })
}

/// Whether this is the runtime of a portable package that its program, or else this machine, would load.
fn is_meant(installation: &Installation, all: &[Installation]) -> bool {
    let Some(root) = installation.portable_root() else { return true };
    let siblings = || all.iter().filter(|other| other.portable_root() == Some(root));
    let program = siblings().find_map(|other| Binary::read(other.program.as_ref()?).ok());
    let system = program.as_ref().map(|program| program.system).or(System::HOST);
    let arch = program.filter(|program| !program.managed).map_or(Arch::host(), |program| program.arch);
    let best =
        siblings().max_by_key(|other| (Some(other.system) == system, other.arch == arch, other.arch == Arch::X64));
    best.is_some_and(|best| best.folder == installation.folder)
}

/// The active environment, or else the package folders of the Python on the search path.
fn environments() -> Vec<PathBuf> {
    let active =
        ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os).find(|folder| !folder.is_empty());
    let pythons = ["python", "python3"].into_iter().filter_map(|name| which::which(name).ok());
    let prefixes: Vec<PathBuf> = match active {
        Some(folder) => vec![folder.into()],
        None => {
            let in_folder =
                pythons.flat_map(|python| python.ancestors().skip(1).take(2).map(Path::to_owned).collect::<Vec<_>>());
            in_folder
                .chain([files::resolve("~/.local")])
                .chain(std::env::var_os("APPDATA").map(PathBuf::from))
                .collect()
        }
    };
    let mut folders = Vec::new();
    for prefix in distinct(prefixes) {
        let versioned =
            [prefix.join("lib"), prefix.join("Python")].into_iter().flat_map(|parent| files::entries(&parent));
        let versioned = versioned.filter(|folder| files::name_of(folder).to_lowercase().starts_with("python"));
        let packages = versioned
            .chain([prefix.join("Lib")])
            .flat_map(|parent| ["site-packages", "dist-packages"].map(|name| parent.join(name)));
        folders.extend(packages.map(|packages| packages.join("onnxruntime")).filter(|folder| folder.is_dir()));
    }
    folders
}
