//! Chooses and fetches what goes with an NVIDIA card: a runtime with its libraries, or a plugin with its own.

use std::path::{Path, PathBuf};

use super::cards::{self, Card};
use super::fetch::{self, DownloadPolicy, FOLDER, Fetcher, Order};
use super::locate;
use super::nvidia::{CudaMajor, Needs, no_driver};
use super::pins::{self, Package};
use crate::binary::Binary;
use crate::error::Result;
use crate::failure::{Code, Failure};
use crate::machine::Nvidia;
use crate::progress::Progress;
use crate::provider::nvidia::{CUDA, PACKAGE};
use crate::provider::{NvidiaLibraries, Packages};
use crate::{cache, files};

/// Starts the name of a folder that was put together for an application.
const GATHERED: &str = "libraries";

/// The sets for one candidate.
pub struct Sets<'a> {
    pub fetcher: Fetcher,
    pub lib_dirs: &'a [PathBuf],
    pub nvidia: &'a Nvidia,
    /// The major version that `--cuda` gives.
    pub wanted: Option<CudaMajor>,
    pub python: Option<u32>,
    pub packages: &'a Packages,
    pub card: u32,
}

impl Sets<'_> {
    /// The folder of the runtime, then those of its libraries. With no `runtime`, it is chosen.
    pub fn fetch(&self, runtime: Option<Package>, order: Order) -> Result<Vec<PathBuf>> {
        let runtime = runtime.map_or_else(|| self.best_runtime(), Ok)?.for_python(self.python)?;
        let major = CudaMajor::of_runtime(&runtime);
        // `setup` chooses for the first card.
        let cuda = self.wanted.or((self.card > 0 && order.version.is_none()).then_some(major));
        let agreed = |needs: Needs| {
            let needs = self.to_fetch(needs);
            let packages = [vec![runtime.clone()], needs.packages_for(runtime.host)?].concat();
            if !packages.iter().all(fetch::is_cached) {
                self.allow(Card::of(self.nvidia, self.card).check(needs, Some(&runtime)))?;
            }
            // With a TensorRT of the user's own, CUDA's set is all that there is to fetch.
            let provider = if needs.tensorrt.is_some() { order.provider } else { CUDA.name };
            self.fetcher.agree(&packages, &Order { provider, cuda, ..order }).map(|()| packages)
        };
        let usual = Needs::usual(major, self.packages);
        let expected = (!fetch::is_cached(&runtime)).then(|| agreed(usual)).transpose()?;
        let library = locate::runtime(&self.fetcher.install(&runtime)?, self.packages, Progress::Silent)?;
        if self.nvidia.driver.is_some() && cards::code_of(&runtime).is_none() {
            self.allow(Card::of(self.nvidia, self.card).check_code_beside(&library))?;
        }
        // The provider file knows better than any table which majors it needs.
        let needs = Needs::of_folder(files::folder_of(&library), self.packages).unwrap_or(usual);
        let packages = match expected {
            Some(packages) if needs == usual => packages,
            _ => agreed(needs)?,
        };
        packages.iter().map(|package| self.fetcher.install(package)).collect()
    }

    /// The build of a plugin that suits the driver: one that is installed, or else the newest.
    pub fn plugin(&self, name: &str) -> Result<Package> {
        let driver = self.nvidia.driver.as_ref().map(|driver| driver.cuda.0);
        let suits = |major: &CudaMajor| match self.wanted {
            Some(wanted) => *major == wanted,
            None => *major == CudaMajor::Twelve || driver.is_none_or(|newest| *major as u32 <= newest),
        };
        let mut builds = CudaMajor::BEST_FIRST.into_iter().filter(suits);
        let build = |major: CudaMajor| Package::newest(&format!("{name}-cu{}", major as u32));
        if let Some(installed) = builds.clone().flat_map(build).find(fetch::is_cached) {
            return Ok(installed);
        }
        let major = builds.next().unwrap_or(CudaMajor::Twelve);
        let package = build(major)?;
        // Whoever asks for it by name before installing a driver will get a new one.
        if driver.is_some() || self.fetcher.policy != DownloadPolicy::Always {
            self.allow(cards::check_rtx(self.nvidia, major as u32))?;
        }
        Ok(package)
    }

    /// The runtime of a set that is installed and suits the card, or else of the best set.
    fn best_runtime(&self) -> Result<Package> {
        let host = pins::this_host();
        let card = Card::of(self.nvidia, self.card);
        let suited = self.wanted.map_or_else(|| card.suited(&host), |major| Ok(vec![major]));
        let installed = |major: &CudaMajor| {
            let libraries = self.to_fetch(Needs::usual(*major, self.packages)).packages_for(&host);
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
        let given = self.lib_dirs.iter().flat_map(|folder| files::entries(folder));
        let has_own = Needs::of_names(given.map(|file| files::name_of(&file))).tensorrt.is_some();
        if has_own { Needs { tensorrt: None, ..needs } } else { needs }
    }

    /// Refuses a download that cannot work here, unless `--cuda` insists on it.
    fn allow(&self, fit: Result<(), Failure>) -> Result<()> {
        match self.wanted {
            None if self.nvidia.driver.is_none() => Err(no_driver().into()),
            None => Ok(fit?),
            Some(_) => fit.or_else(|why| {
                self.fetcher.progress.warn(why.to_string());
                Ok(())
            }),
        }
    }
}

/// Whether a folder of the cache is there for these libraries in the first place: TensorRT does not own CUDA's.
pub fn owns(libraries: NvidiaLibraries, folder: &Path) -> bool {
    let name = files::name_of(folder);
    let is_gathered = name.starts_with(GATHERED);
    match libraries {
        NvidiaLibraries::Cuda => name.starts_with(PACKAGE) || name.starts_with("nvidia-") || is_gathered,
        NvidiaLibraries::CudaAndTensorRt => name.starts_with("tensorrt") || (is_gathered && name.contains("tensorrt")),
        NvidiaLibraries::Bundled => false,
    }
}

/// Fetches a set of NVIDIA's libraries, and gives one folder that holds them all.
pub fn for_application(needs: Needs, host: &str, provider: &str, card: Card, fetcher: Fetcher) -> Result<PathBuf> {
    let packages = needs.packages_for(host)?;
    if host != pins::this_host() && packages.iter().any(pins::Package::is_source) {
        let fix = format!("run this command on {host}, or `epbench setup cuda --for` here");
        let cause = "TensorRT can be fetched only on the system that it is for";
        return Err(Code::NoPackage.because(cause).fix(fix).into());
    }
    let parts = [("cuda", needs.cuda), ("cudnn", needs.cudnn), ("tensorrt", needs.tensorrt)];
    let versions: String = parts.iter().filter_map(|(name, major)| Some(format!("-{name}{}", (*major)?))).collect();
    let target = cache::folder(FOLDER)?.join(format!("{GATHERED}{versions}-{host}"));
    let is_sound = |file: &PathBuf| Binary::read(file).is_ok();
    if target.is_dir() && files::entries(&target).iter().all(is_sound) {
        return Ok(target);
    }
    if host == pins::this_host() {
        card.check(needs, None)?;
    }
    let folders = fetcher.ensure(&packages, &Order { provider, version: None, cuda: None })?;
    let scratch = cache::Scratch::new()?;
    let staged = scratch.subfolder(GATHERED)?;
    let companions = folders.iter().flat_map(|folder| locate::companion_folders(folder));
    for library in companions
        .flat_map(|companion| files::entries(&companion))
        .filter(|file| locate::is_library(&files::name_of(file)))
    {
        let link = staged.join(files::name_of(&library));
        // Links take no space; some file systems have none.
        if !link.exists() && std::fs::hard_link(&library, &link).is_err() {
            std::fs::copy(&library, &link).map_err(|cause| cache::unwritable(&link, cause))?;
        }
    }
    if target.is_dir() && !files::entries(&target).iter().all(is_sound) {
        cache::remove(&target)?;
    }
    match files::rename(&staged, &target) {
        Err(cause) if !target.is_dir() => Err(cache::unwritable(&target, cause)),
        _ => Ok(target),
    }
}
