//! Gives each candidate a runtime: the user's own, or one fetched into the cache.

pub mod cards;
pub mod fetch;
pub mod locate;
pub mod nvidia;
pub mod pins;
pub mod store;

use std::path::{Path, PathBuf};

use self::cards::Card;
use self::fetch::{Fetcher, Order};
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
        let version = if let Choice::Version(version) = choice { Some(&version[..]) } else { None };
        let order = Order { provider: provider.name, version, cuda: None };
        let mut runtime = match choice {
            Choice::Path(path) => given(path, provider)?,
            _ => self.fetched(provider, order, device_id)?,
        };
        runtime.search.splice(0..0, self.lib_dirs.iter().cloned());
        if let (Registration::Plugin { package, .. }, Some(stem)) = (provider.registration, provider.library) {
            let nearby =
                std::iter::once(files::folder_of(&runtime.library)).chain(runtime.search.iter().map(PathBuf::as_path));
            runtime.plugin = locate::library_in(nearby, stem);
            if runtime.plugin.is_none() {
                let folders = self.fetcher.ensure(&[Package::newest(package)?], &order)?;
                runtime.plugin =
                    locate::library_in(locate::companion_folders(&folders[0]).iter().map(PathBuf::as_path), stem);
            }
        }
        Ok(runtime)
    }

    fn fetched(&self, provider: &Provider, order: Order, device_id: u32) -> Result<Runtime> {
        if provider == &provider::COREML && !cfg!(target_os = "macos") {
            return Err(Error::unavailable("Core ML exists only on macOS"));
        }
        let package = match order.version {
            Some(version) => Package::at(provider.package, version)?,
            None if provider.device == Device::Nvidia => self.nvidia_runtime(provider, device_id)?,
            None => Package::newest(provider.package)?,
        };
        let folders = match provider.device {
            Device::Nvidia => self.with_nvidia_libraries(provider, package, order, device_id)?,
            _ => self.fetcher.ensure(&package.with_companions(), &order)?,
        };
        let library = locate::runtime(&folders[0], provider).map_err(|_| {
            let name = files::name_of(&folders[0]);
            Error::unavailable(format!("the cached runtime is damaged; run `epbench setup --remove {name}`"))
        })?;
        let mut search = vec![files::folder_of(&library).to_owned()];
        search.extend(folders.iter().flat_map(|folder| locate::companion_folders(folder)));
        Ok(Runtime { library, search, plugin: None, fetched: true })
    }

    /// The runtime of a set that is installed and suits the card, or else of the best set.
    fn nvidia_runtime(&self, provider: &Provider, device_id: u32) -> Result<Package> {
        let (host, card) = (pins::this_host(), Card::of(&self.nvidia, device_id));
        let suited = self.cuda.map_or_else(|| card.suited(&host), |major| Ok(vec![major]));
        let installed = |major: &CudaMajor| {
            let libraries = self.to_fetch(Needs::usual(*major, provider)).packages_for(&host);
            major.runtime(&host).is_ok_and(|runtime| fetch::is_cached(&runtime))
                && libraries.is_ok_and(|all| all.iter().all(fetch::is_cached))
        };
        // Where none suits, an installed set is still tried, so that its own error is seen.
        let choices = suited.clone().unwrap_or(CudaMajor::BEST_FIRST.into());
        match choices.into_iter().find(installed) {
            Some(major) => major.runtime(&host),
            None => suited?[0].runtime(&host),
        }
    }

    /// A TensorRT that was installed by hand, as it must be where its download fails, is not fetched.
    fn to_fetch(&self, needs: Needs) -> Needs {
        let own = self.lib_dirs.iter().flat_map(|folder| files::entries(folder));
        let has_own = Needs::of_names(own.map(|file| files::name_of(&file))).tensorrt.is_some();
        Needs { tensorrt: needs.tensorrt.filter(|_| !has_own), ..needs }
    }

    fn with_nvidia_libraries(
        &self,
        provider: &Provider,
        runtime: Package,
        order: Order,
        device_id: u32,
    ) -> Result<Vec<PathBuf>> {
        let major = CudaMajor::of_runtime(&runtime);
        // `setup` chooses for the first card.
        let cuda = self.cuda.or((device_id > 0 && order.version.is_none()).then_some(major));
        let agreed = |needs: Needs| {
            let needs = self.to_fetch(needs);
            let packages = [vec![runtime.clone()], needs.packages_for(runtime.host)?].concat();
            if !packages.iter().all(fetch::is_cached) {
                self.check_card(needs, &runtime, device_id)?;
            }
            // With a TensorRT of the user's own, CUDA's set is all that there is to fetch.
            let set = if needs.tensorrt.is_some() { provider } else { &provider::CUDA };
            self.fetcher.agree(&packages, &Order { provider: set.name, cuda, ..order }).map(|()| packages)
        };
        let usual = Needs::usual(major, provider);
        let expected = (!fetch::is_cached(&runtime)).then(|| agreed(usual)).transpose()?;
        // The provider file knows better than any table which majors it needs.
        let library = self.fetcher.install(&runtime).and_then(|folder| locate::runtime(&folder, provider))?;
        let needs = Needs::of_folder(files::folder_of(&library), provider).unwrap_or(usual);
        let packages = expected.filter(|_| needs == usual).map_or_else(|| agreed(needs), Ok)?;
        packages.iter().map(|package| self.fetcher.install(package)).collect()
    }

    /// Refuses a download that cannot work here, unless `--cuda` insists on it.
    fn check_card(&self, needs: Needs, runtime: &Package, device_id: u32) -> Result<()> {
        let fit = Card::of(&self.nvidia, device_id).check(needs, Some(runtime));
        match self.cuda {
            None if self.nvidia.driver.is_none() => Err(Error::unavailable(nvidia::NO_DRIVER)),
            None => fit,
            Some(_) => fit.or_else(|why| {
                progress::warn(why.to_string());
                Ok(())
            }),
        }
    }
}

fn given(path: &Path, provider: &Provider) -> Result<Runtime> {
    let library = locate::runtime(path, provider)?;
    let search = locate::site_packages(&library).map(locate::companion_folders).unwrap_or_default();
    Ok(Runtime { library, search, plugin: None, fetched: false })
}
