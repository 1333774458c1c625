//! Gives each candidate a runtime: the user's own, or one fetched into the cache.

pub mod fetch;
pub mod locate;
pub mod nvidia;
pub mod pins;
pub mod store;

use std::path::{Path, PathBuf};

use self::fetch::Fetcher;
use self::nvidia::{CudaMajor, Needs};
use self::pins::Package;
use crate::error::{Error, Result};
use crate::provider::{self, Device, Provider, Registration};
use crate::record::Nvidia;
use crate::text::pattern;
use crate::{files, progress};

/// The oldest release that a worker can drive.
pub const OLDEST_MINOR: u32 = 15;

/// One ONNX Runtime library, with the provider libraries and search folders that go with it.
#[derive(Debug, Clone)]
pub struct Runtime {
    pub library: PathBuf,
    pub search: Vec<PathBuf>,
    pub plugin: Option<PathBuf>,
    pub fetched: bool,
}

/// Which runtime the user asked for.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Choice {
    #[default]
    Default,
    Version(String),
    Path(PathBuf),
}

impl Choice {
    pub fn parse(text: &str) -> Result<Self> {
        let path = files::resolve(text);
        if !text.is_empty() && path.exists() {
            return Ok(Self::Path(path));
        }
        match pattern!(r"^[vV]?(1\.(\d{1,3})(?:\.\d{1,3})?)$").captures(text.trim()) {
            Some(found) if found[2].parse().is_ok_and(|minor: u32| minor < 19) => Err(Error::input(format!(
                "ONNX Runtime {text} cannot be fetched: packages before 1.19 hold no library; unpack that release and give its folder to --runtime"
            ))),
            Some(found) => Ok(Self::Version(found[1].to_owned())),
            None => Err(Error::input(format!(
                "the runtime \"{text}\" does not exist; give an ONNX Runtime library, a folder that holds one, or a version such as 1.32.0"
            ))),
        }
    }

    /// `--runtime`, or else `ORT_DYLIB_PATH`.
    pub fn of(flag: Option<&str>) -> Result<Self> {
        match (flag, std::env::var("ORT_DYLIB_PATH").ok().filter(|path| !path.is_empty())) {
            (Some(text), _) => Self::parse(text),
            (None, Some(path)) => {
                Self::parse(&path).map_err(|error| Error::input(format!("ORT_DYLIB_PATH is set, but {error}")))
            }
            (None, None) => Ok(Self::Default),
        }
    }
}

/// Everything that decides where a runtime comes from.
#[derive(Debug)]
pub struct Supply {
    pub fetcher: Fetcher,
    pub lib_dirs: Vec<PathBuf>,
    pub nvidia: Nvidia,
    pub cuda: Option<CudaMajor>,
}

impl Supply {
    pub fn runtime(&self, provider: &Provider, choice: &Choice, device_id: u32) -> Result<Runtime> {
        let mut runtime = match choice {
            Choice::Path(path) => given(path, provider)?,
            Choice::Version(version) => self.fetched(provider, Some(version), device_id)?,
            Choice::Default => self.fetched(provider, None, device_id)?,
        };
        runtime.search.splice(0..0, self.lib_dirs.iter().cloned());
        if let (Registration::Plugin { package, .. }, Some(stem)) = (provider.registration, provider.library) {
            let nearby =
                std::iter::once(files::folder_of(&runtime.library)).chain(runtime.search.iter().map(PathBuf::as_path));
            runtime.plugin = locate::library_in(nearby, stem);
            if runtime.plugin.is_none() {
                let folders = self.fetcher.ensure(&[Package::newest(package)?], provider.name)?;
                runtime.plugin =
                    locate::library_in(locate::companion_folders(&folders[0]).iter().map(PathBuf::as_path), stem);
            }
        }
        Ok(runtime)
    }

    fn fetched(&self, provider: &Provider, version: Option<&str>, device_id: u32) -> Result<Runtime> {
        if provider == &provider::COREML && !cfg!(target_os = "macos") {
            return Err(Error::unavailable("Core ML exists only on macOS"));
        }
        let package = match version {
            Some(version) => Package::at(provider.package, version)?,
            None if provider.device == Device::Nvidia => self.nvidia_runtime(provider, device_id)?,
            None => Package::newest(provider.package)?,
        };
        let folders = match provider.device {
            Device::Nvidia => self.with_nvidia_libraries(provider, package)?,
            _ => self.fetcher.ensure(&package.with_companions(), provider.name)?,
        };
        let library = locate::runtime(&folders[0], provider).map_err(|_| {
            let name = files::name_of(&folders[0]);
            Error::unavailable(format!("the cached runtime is damaged; run `epbench setup --remove {name}`"))
        })?;
        let mut search = vec![files::folder_of(&library).to_owned()];
        search.extend(folders.iter().flat_map(|folder| locate::companion_folders(folder)));
        Ok(Runtime { library, search, plugin: None, fetched: true })
    }

    /// The runtime of a set that is installed and suits the driver, or else of the best set.
    fn nvidia_runtime(&self, provider: &Provider, device_id: u32) -> Result<Package> {
        let suited = self.cuda.map_or_else(|| CudaMajor::suited(&self.nvidia, device_id), |major| Ok(vec![major]));
        let installed = |major: &CudaMajor| {
            let libraries = self.packages(Needs::usual(*major, provider));
            major.runtime().is_ok_and(|runtime| fetch::is_cached(&runtime))
                && libraries.is_ok_and(|all| all.iter().all(fetch::is_cached))
        };
        // With no driver an installed set is still tried, so that its own error is seen.
        let choices = suited.clone().unwrap_or(vec![CudaMajor::Thirteen, CudaMajor::Twelve]);
        match choices.into_iter().find(installed) {
            Some(major) => major.runtime(),
            None => suited?[0].runtime(),
        }
    }

    /// A TensorRT that was installed by hand, as it must be where its download fails, is not fetched.
    fn packages(&self, needs: Needs) -> Result<Vec<Package>> {
        let own = self.lib_dirs.iter().flat_map(|folder| files::entries(folder));
        let has_own = Needs::of_names(own.map(|file| files::name_of(&file))).tensorrt.is_some();
        Needs { tensorrt: needs.tensorrt.filter(|_| !has_own), ..needs }.packages_for(&pins::this_host())
    }

    fn with_nvidia_libraries(&self, provider: &Provider, runtime: Package) -> Result<Vec<PathBuf>> {
        let usual = Needs::usual(CudaMajor::of_runtime(&runtime), provider);
        let expected = [vec![runtime.clone()], self.packages(usual)?].concat();
        if self.nvidia.driver.is_none() && self.cuda.is_none() && !expected.iter().all(fetch::is_cached) {
            return Err(Error::unavailable(nvidia::NO_DRIVER));
        }
        // With a TensorRT of the user's own, CUDA's set is all that there is to fetch.
        let agree = |packages: &[Package]| {
            let set = if packages.iter().any(Package::is_source) { provider } else { &provider::CUDA };
            self.fetcher.agree(packages, set.name)
        };
        agree(&expected)?;
        let mut folders = vec![self.fetcher.install(&runtime)?];
        // The provider file knows better than any table which majors it needs.
        let needs =
            Needs::of_folder(files::folder_of(&locate::runtime(&folders[0], provider)?), provider).unwrap_or(usual);
        let libraries = self.packages(needs)?;
        if libraries.iter().any(|package| !expected.contains(package)) {
            progress::say(format!("{runtime} needs {needs}."));
            agree(&libraries)?;
        }
        for package in &libraries {
            folders.push(self.fetcher.install(package)?);
        }
        Ok(folders)
    }
}

fn given(path: &Path, provider: &Provider) -> Result<Runtime> {
    let library = locate::runtime(path, provider)?;
    let search = locate::site_packages(&library).map(locate::companion_folders).unwrap_or_default();
    Ok(Runtime { library, search, plugin: None, fetched: false })
}
