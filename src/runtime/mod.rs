//! Gives each candidate a runtime and a plugin: the user's own, or fetched into the cache.

pub mod cards;
mod choice;
pub mod cuda_sets;
mod damage;
pub mod fetch;
pub mod keys;
pub mod locate;
pub mod nvidia;
pub mod pins;
pub mod shipped;
pub mod store;

use std::path::PathBuf;

pub use self::choice::Choice;
use self::cuda_sets::Sets;
use self::fetch::{Fetcher, Order};
use self::nvidia::CudaMajor;
use self::pins::Package;
use crate::error::Result;
use crate::failure::{Code, Failure};
use crate::files;
use crate::machine::Nvidia;
use crate::provider::{PLAIN_RUNTIME, Setup};

/// One ONNX Runtime library, and the folders in which it finds the others.
#[derive(Debug, Clone)]
pub struct Runtime {
    pub library: PathBuf,
    pub search: Vec<PathBuf>,
    /// The part of `search` that the user gave.
    pub lib_dirs: Vec<PathBuf>,
    pub fetched: bool,
}

/// Everything that decides where a runtime comes from.
#[derive(Debug, Clone)]
pub struct Supply {
    pub fetcher: Fetcher,
    pub lib_dirs: Vec<PathBuf>,
    pub nvidia: Nvidia,
    pub cuda: Option<CudaMajor>,
    /// The minor version of a Python that is to import the runtime.
    pub python: Option<u32>,
}

impl Supply {
    pub fn runtime(&self, setup: &Setup, choice: &Choice) -> Result<Runtime> {
        let (library, beside) = match choice {
            Choice::Path(path) => {
                let library = locate::runtime(path, setup.packages(), self.fetcher.progress)?;
                let search = locate::site_packages(&library).map(locate::companion_folders).unwrap_or_default();
                (library, search)
            }
            _ => {
                let folders =
                    self.fetched(setup, Order { provider: &setup.provider, version: choice.version(), cuda: None })?;
                let found = locate::runtime(&folders[0], setup.packages(), self.fetcher.progress);
                let library = found.map_err(|_| damaged("runtime", &folders[0]))?;
                let companions = folders.iter().flat_map(|folder| locate::companion_folders(folder));
                let search = [files::folder_of(&library).to_owned()].into_iter().chain(companions).collect();
                (library, search)
            }
        };
        let lib_dirs = self.lib_dirs.clone();
        let fetched = !matches!(choice, Choice::Path(_));
        Ok(Runtime { library, search: [lib_dirs.clone(), beside].concat(), lib_dirs, fetched })
    }

    /// The library of a provider that comes as a plugin: near the runtime, or else fetched.
    pub fn plugin(&self, setup: &Setup, choice: &Choice, near: Option<&Runtime>) -> Result<Option<PathBuf>> {
        let packages = setup.packages();
        let Some((plugin, stem)) = packages.plugin.as_ref().zip(packages.library) else { return Ok(None) };
        let nearby = near.iter().flat_map(|runtime| {
            std::iter::once(files::folder_of(&runtime.library)).chain(runtime.search.iter().map(PathBuf::as_path))
        });
        if let Some(library) = locate::library_in(nearby, stem) {
            return Ok(Some(library));
        }
        let package = match packages.nvidia {
            Some(_) => self.sets(setup).plugin(plugin.name)?,
            None => Package::newest(plugin.name)?,
        };
        let order = Order { provider: &setup.provider, version: choice.version(), cuda: self.cuda };
        let folder = self.fetcher.ensure(&[package], &order)?.remove(0);
        let library = locate::library_in(locate::companion_folders(&folder).iter().map(PathBuf::as_path), stem);
        let library = library.ok_or_else(|| damaged("plugin", &folder))?;
        // For the code that `tune` prints. A run makes its own, should the cache be read-only.
        let _ = locate::link_sonames(files::folder_of(&library), files::folder_of(&library));
        Ok(Some(library))
    }

    /// The folder of the runtime, then those of the libraries that go with it.
    fn fetched(&self, setup: &Setup, order: Order) -> Result<Vec<PathBuf>> {
        let packages = setup.packages();
        if let Some((_, refusal)) = packages.only_on.filter(|(system, _)| *system != std::env::consts::OS) {
            return Err(Code::NoPackage.because(refusal).into());
        }
        let name = packages.runtime.unwrap_or(PLAIN_RUNTIME);
        let named = order.version.map(|version| Package::at(name, version)).transpose()?;
        if packages.nvidia.is_some() && packages.plugin.is_none() {
            return self.sets(setup).fetch(named, order);
        }
        let package = named.map_or_else(|| Package::newest(name), Ok)?.for_python(self.python)?;
        self.fetcher.ensure(&package.with_companion(packages), &order)
    }

    fn sets(&self, setup: &Setup) -> Sets<'_> {
        let Self { fetcher, lib_dirs, nvidia, cuda, python } = self;
        let packages = setup.packages();
        let card = setup.device.card.unwrap_or(0);
        Sets { fetcher: *fetcher, lib_dirs, nvidia, wanted: *cuda, python: *python, packages, card }
    }
}

fn damaged(what: &str, folder: &std::path::Path) -> Failure {
    let command = format!("epbench setup --remove {}", files::name_of(folder));
    Code::NotInstalled.because(format!("the cached {what} is damaged")).run(command, "")
}
