//! The fetched packages as they lie in the cache.

use std::path::{Path, PathBuf};

use super::cards::Card;
use super::fetch::{FOLDER, Fetcher, Order};
use super::nvidia::Needs;
use super::{locate, pins};
use crate::error::{Error, Result};
use crate::provider::{self, Provider, Registration};
use crate::{cache, files};

/// Starts the name of a folder that was put together for an application.
const GATHERED: &str = "libraries";

/// Each installed package's folder.
pub fn installed() -> Vec<PathBuf> {
    files::entries(&cache::root().join(FOLDER)).into_iter().filter(|path| path.is_dir()).collect()
}

/// Whether a package is there for this provider in the first place: TensorRT does not own CUDA's.
pub fn belongs_to(folder: &Path, provider: &Provider) -> bool {
    let name = files::name_of(folder);
    let is = |package: &str| name.strip_prefix(package).is_some_and(|rest| rest.starts_with("-1."));
    match provider.registration {
        Registration::Plugin { package, .. } => name.starts_with(package),
        Registration::TensorRt => name.contains("tensorrt"),
        Registration::Cuda => is(provider.package) || name.starts_with("nvidia-") || name.starts_with(GATHERED),
        _ => is(provider.package) || (provider == &provider::OPENVINO && name.starts_with("openvino-")),
    }
}

/// Takes the folder's name away first, so that an interrupted removal leaves no half package.
pub fn remove(folder: &Path) -> Result<()> {
    let scratch = cache::Scratch::new()?;
    std::fs::rename(folder, scratch.path().join("removed")).map_err(|cause| cache::unwritable(folder, cause))
}

/// Fetches a set of NVIDIA's libraries, and gives one folder that holds them all.
pub fn for_application(needs: Needs, host: &str, provider: &str, card: Card) -> Result<PathBuf> {
    let packages = needs.packages_for(host)?;
    if host != pins::this_host() && packages.iter().any(pins::Package::is_source) {
        return Err(Error::unavailable(format!(
            "TensorRT can be fetched only on the system that it is for; run this command on {host}, or `epbench setup cuda --for` here"
        )));
    }
    let parts = [("cuda", needs.cuda), ("cudnn", needs.cudnn), ("tensorrt", needs.tensorrt)];
    let versions: String = parts.iter().filter_map(|(name, major)| Some(format!("-{name}{}", (*major)?))).collect();
    let target = cache::folder(FOLDER)?.join(format!("{GATHERED}{versions}-{host}"));
    if target.is_dir() {
        return Ok(target);
    }
    if host == pins::this_host() {
        card.check(needs, None)?;
    }
    let folders = Fetcher::Willing.ensure(&packages, &Order { provider, version: None, cuda: None })?;
    let scratch = cache::Scratch::new()?;
    let staged = scratch.subfolder(GATHERED)?;
    let places = folders.iter().flat_map(|folder| locate::companion_folders(folder));
    for library in
        places.flat_map(|place| files::entries(&place)).filter(|file| locate::is_library(&files::name_of(file)))
    {
        let link = staged.join(files::name_of(&library));
        // Links take no space; some file systems have none.
        if !link.exists() && std::fs::hard_link(&library, &link).is_err() {
            std::fs::copy(&library, &link).map_err(|cause| cache::unwritable(&link, cause))?;
        }
    }
    match std::fs::rename(staged, &target) {
        Err(cause) if !target.is_dir() => Err(cache::unwritable(&target, cause)),
        _ => Ok(target),
    }
}
