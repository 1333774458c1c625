//! One ONNX Runtime, and the application around it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::inventory::Inventory;
use crate::binary::{Arch, Binary, System};
use crate::files;
use crate::provider::{self, Provider};
use crate::runtime::locate;
use crate::runtime::pins::numbers;
use crate::text::pattern;

/// ONNX Runtime's files in one folder. A program that links the runtime statically has only providers.
#[derive(Debug, Clone)]
pub struct Installation {
    pub folder: PathBuf,
    pub system: System,
    pub arch: Arch,
    pub library: Option<PathBuf>,
    pub extension: Option<PathBuf>,
    /// What the runtime loads before any provider.
    pub bridge: Option<PathBuf>,
    pub providers: Vec<(&'static Provider, PathBuf)>,
    /// The Windows program that it belongs to.
    pub program: Option<PathBuf>,
}

pub fn is_part(name: &str) -> bool {
    let name = name.to_lowercase();
    !name.ends_with(".dylib")
        && (locate::is_runtime(&name) || locate::is_python_extension(&name) || name.contains("onnxruntime_providers_"))
}

/// A plugin is left out unless the doctor can tell whether the machine has its hardware.
pub fn is_probed(provider: &Provider) -> bool {
    !provider.is_plugin() || provider.packages.nvidia.is_some()
}

/// Every installation in the inventory, without those that only repeat another.
pub fn all(inventory: &Inventory) -> Vec<Installation> {
    let mut folders: BTreeMap<&Path, Vec<PathBuf>> = BTreeMap::new();
    for path in inventory.libraries.iter().filter(|(name, _)| is_part(name)).flat_map(|(_, copies)| copies) {
        folders.entry(files::folder_of(path)).or_default().push(path.clone());
    }
    // Cargo copies a program's libraries beside its tests and examples too.
    let is_copy = |folder: &Path| {
        (folder.ends_with("deps") || folder.ends_with("examples")) && folders.contains_key(files::folder_of(folder))
    };
    let distinct = folders.iter().filter(|(folder, _)| !is_copy(folder));
    distinct.filter_map(|(folder, parts)| Installation::from_parts(folder, parts, &inventory.programs)).collect()
}

impl Installation {
    fn from_parts(folder: &Path, parts: &[PathBuf], programs: &[PathBuf]) -> Option<Self> {
        let find = |wanted: &dyn Fn(&str) -> bool| {
            parts.iter().find(|part| wanted(&files::name_of(part).to_lowercase())).cloned()
        };
        let stemmed = |stem: &str| find(&|name| name.contains(&format!("{stem}.")));
        let library = find(&locate::is_runtime);
        let extension = find(&locate::is_python_extension);
        let with_file = |provider: &'static Provider| Some((provider, stemmed(provider.packages.library?)?));
        let providers: Vec<_> = provider::ALL.into_iter().filter_map(with_file).collect();
        // A plugin's package holds no runtime.
        let own_providers = providers.iter().filter(|(provider, _)| !provider.is_plugin());
        let main: Vec<_> = extension.iter().chain(&library).chain(own_providers.map(|(_, file)| file)).collect();
        let by_name = if files::name_of(main.first()?).contains(".so") { System::Linux } else { System::Windows };
        let binary = main.iter().find_map(|file| Binary::read(file).ok());
        let (system, arch) = binary.map_or((by_name, Arch::host()), |binary| (binary.system, binary.arch));
        let program = folder.ancestors().find_map(|above| main_program(above, programs));
        let program = if system == System::Windows && extension.is_none() { program } else { None };
        let bridge = stemmed("onnxruntime_providers_shared");
        let mut found =
            Self { folder: folder.to_owned(), system, arch, library, extension, bridge, providers, program };
        let installed =
            provider::ALL.into_iter().filter(|provider| is_probed(provider) && found.provider(provider).is_none());
        let installed: Vec<_> =
            installed.filter_map(|provider| Some((provider, found.plugin_in_packages(provider)?))).collect();
        found.providers.extend(installed);
        Some(found)
    }

    /// The library of a plugin that is installed in the same Python environment.
    pub fn plugin_in_packages(&self, provider: &Provider) -> Option<PathBuf> {
        let module = self.site_packages()?.join(provider.packages.plugin.as_ref()?.module);
        Some(module.join(self.system.library(provider.packages.library?))).filter(|file| file.is_file())
    }

    /// The file of that name that a plugin, or its Python module, loads from the plugin's own folder.
    pub fn loaded_by_plugin(&self, provider: &Provider, name: &str) -> Option<PathBuf> {
        let preloads = provider.packages.plugin.as_ref()?.preloads?;
        let folder = files::folder_of(self.provider(provider)?);
        if self.system == System::Windows {
            return Some(folder.join(name)).filter(|file| file.is_file());
        }
        if !name.starts_with(preloads) {
            return None;
        }
        self.plugin_in_packages(provider)?;
        files::entries(folder).into_iter().rfind(|file| files::name_of(file).starts_with(name))
    }

    /// The file that the application loads first.
    pub fn core(&self) -> Option<&PathBuf> {
        self.extension.as_ref().or(self.library.as_ref())
    }

    pub fn provider(&self, wanted: &Provider) -> Option<&Path> {
        self.providers.iter().find(|(provider, _)| *provider == wanted).map(|(_, file)| file.as_path())
    }

    pub fn runs_here(&self) -> bool {
        Some(self.system) == System::HOST && self.arch == Arch::host()
    }

    /// The application's folder, if this is one platform's share of a .NET or Node package.
    pub fn portable_root(&self) -> Option<&Path> {
        let named = |folder: &&Path| folder.ends_with("runtimes") || files::name_of(folder).starts_with("napi-v");
        self.folder.ancestors().skip(2).take(1).find(named)?.parent()
    }

    pub fn site_packages(&self) -> Option<&Path> {
        locate::site_packages(self.core()?)
    }

    /// The interpreter whose own package folder it is in. A folder that `pip --target` filled has none.
    pub fn python(&self) -> Option<PathBuf> {
        self.extension.as_ref()?;
        let packages = self.site_packages()?;
        if !files::name_of(packages).eq_ignore_ascii_case("site-packages") {
            return None;
        }
        let standard = packages.parent()?;
        let name = files::name_of(standard);
        let (prefix, locations) = match self.system {
            System::Windows if name.eq_ignore_ascii_case("lib") => {
                (standard.parent()?, ["Scripts/python.exe", "python.exe"].map(str::to_owned).to_vec())
            }
            System::Linux if pattern!(r"^python3\.\d+t?$").is_match(&name) => {
                (standard.parent()?.parent()?, vec![format!("bin/{name}")])
            }
            _ => return None,
        };
        // The marks by which Python finds its own home: of a virtual environment, an installation, an embedded copy.
        let is_embedded = |file: &PathBuf| pattern!(r"^python3\d+\.(zip|_pth)$").is_match(&files::name_of(file));
        let has_files = prefix.join("pyvenv.cfg").is_file() || standard.join("os.py").is_file();
        let has_marks = has_files || files::entries(prefix).iter().any(is_embedded);
        locations.iter().map(|location| prefix.join(location)).find(|program| has_marks && program.is_file())
    }

    /// Where its conda environment keeps libraries, if it is in one.
    pub fn conda_libraries(&self) -> Option<PathBuf> {
        let python = self.python()?;
        let prefix = python.ancestors().take(3).find(|up| up.join("conda-meta").is_dir())?;
        Some(if self.system == System::Windows { prefix.join("Library").join("bin") } else { prefix.join("lib") })
    }

    pub fn version(&self) -> Option<String> {
        let stated = || {
            let source = std::fs::read(self.site_packages()?.join("onnxruntime/__init__.py")).ok()?;
            let source = String::from_utf8_lossy(&source);
            Some(pattern!(r#"__version__\s*=\s*["'](\d[\w.]*)"#).captures(&source)?[1].to_owned())
        };
        stated().or_else(|| runtime_version(self.library.as_ref()?))
    }

    pub fn minor(&self) -> Option<u32> {
        numbers(&self.version()?).get(1).copied()
    }
}

fn main_program(folder: &Path, programs: &[PathBuf]) -> Option<PathBuf> {
    let is_helper = |name: &str| pattern!(r"(?i)^(epbench|unins|setup|vc_?redist|createdump|update)").is_match(name);
    programs.iter().find(|program| files::folder_of(program) == folder && !is_helper(&files::name_of(program))).cloned()
}

/// The release of one of ONNX Runtime's main libraries.
pub fn runtime_version(path: &Path) -> Option<String> {
    let binary = Binary::read(path).ok()?;
    let symbols = binary.versions.iter().find_map(|version| version.strip_prefix("VERS_")).map(str::to_owned);
    // A Windows file's third number is often the date of its build; the real one is among its strings.
    let resource = || {
        let [major, minor, ..] = binary.file_version?;
        let full = regex::bytes::Regex::new(&format!(r"(?-u)\x00{major}\.{minor}\.\d\x00")).ok()?;
        binary.strings(path, &full).pop().or(Some(format!("{major}.{minor}")))
    };
    let named = || library_version(path, &binary).map(|version| dotted(&version));
    symbols.or_else(resource).or_else(named)
}

/// A library's release, from its version resource or from the name of the file that it links to.
pub fn library_version(path: &Path, binary: &Binary) -> Option<Vec<u32>> {
    let named = || Some(numbers(files::name_of(&path.canonicalize().ok()?).split_once(".so.")?.1));
    let stated = binary.file_version.map(|version| version[..3].iter().copied().map(u32::from).collect());
    stated.or_else(named).filter(|version| version.len() > 1)
}

pub fn dotted(version: &[u32]) -> String {
    version.iter().map(u32::to_string).collect::<Vec<_>>().join(".")
}
