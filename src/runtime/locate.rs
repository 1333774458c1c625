//! Finds runtimes and their companion libraries on disk.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::binary::{Binary, System};
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::provider::{self, Packages};
use crate::text::{distinct, pattern};
use crate::{files, os};

pub fn is_runtime(file_name: &str) -> bool {
    pattern!(r"^(?:(?i:onnxruntime\.dll)|libonnxruntime\.so[.\d]*|libonnxruntime[.\d]*\.dylib)$").is_match(file_name)
}

pub fn is_python_extension(file_name: &str) -> bool {
    pattern!(r"^onnxruntime_pybind11_state.*\.(?:so|pyd)$").is_match(file_name)
}

pub fn is_library(file_name: &str) -> bool {
    pattern!(r"(?i)\.(?:dll|dylib|so(?:\.\d+)*)$").is_match(file_name)
}

/// The runtime library at or below `path` that best suits this machine and the provider.
pub fn runtime(path: &Path, packages: &Packages, progress: Progress) -> Result<PathBuf> {
    let refuse = |why: &str| Err(Error::input(format!("{} {why}", path.display())));
    if path.is_file() {
        return match Binary::read(path) {
            Err(why) if System::HOST.is_some() => {
                refuse(&format!("cannot be a runtime: {why}; give the ONNX Runtime library or its folder"))
            }
            Ok(binary) if !binary.runs_here() => refuse(&format!(
                "is for {:?} on {}; give the library for this machine",
                binary.system,
                binary.arch.name()
            )),
            _ => Ok(path.to_owned()),
        };
    }
    let named = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        (is_runtime(&name) || is_python_extension(&name)) && entry.path().is_file()
    };
    let found =
        WalkDir::new(path).sort_by_file_name().into_iter().flatten().filter(named).map(walkdir::DirEntry::into_path);
    let (libraries, extensions): (Vec<_>, Vec<_>) = found.partition(|file| is_runtime(&files::name_of(file)));
    // A .NET folder holds a runtime for every platform. One that cannot be read is left for the loader to refuse.
    let native = |file: &&PathBuf| {
        files::name_of(file).to_lowercase().contains(DLL_SUFFIX)
            && Binary::read(file).map_or(true, |binary| binary.runs_here())
    };
    let has_provider =
        |file: &PathBuf| packages.library.is_some_and(|stem| library_in([files::folder_of(file)], stem).is_some());
    let mut usable: Vec<_> = libraries.iter().filter(native).collect();
    usable.sort_by_key(|file| {
        (!has_provider(file), !file.to_string_lossy().contains(dotnet_arch()), file.components().count())
    });
    match usable.first() {
        Some(&chosen) => {
            if distinct(usable.iter().map(|file| file.metadata().map(|about| about.len()).ok())).len() > 1 {
                progress.warn(format!("{} holds several runtimes; using {}", path.display(), chosen.display()));
            }
            Ok(chosen.clone())
        }
        None if !libraries.is_empty() => {
            refuse("holds ONNX Runtime only for other platforms; give one for this machine")
        }
        None if !extensions.is_empty() => refuse(
            "holds only ONNX Runtime's Python extension, as packages before 1.19 do; upgrade the package, or unpack \
             that release's C library and give its folder",
        ),
        None => refuse(&format!(
            "holds no {DLL_PREFIX}onnxruntime{DLL_SUFFIX}; give a folder that does, or a version such as 1.32.0"
        )),
    }
}

/// How .NET names this processor's folder, which is all there is to go by on macOS.
fn dotnet_arch() -> &'static str {
    if cfg!(target_arch = "aarch64") { "-arm64" } else { "-x64" }
}

/// The first of `folders` to hold this platform's library of that stem.
pub fn library_in<'a>(folders: impl IntoIterator<Item = &'a Path>, stem: &str) -> Option<PathBuf> {
    folders.into_iter().map(|folder| folder.join(format!("{DLL_PREFIX}{stem}{DLL_SUFFIX}"))).find(|file| file.is_file())
}

/// The folder of Python packages, if the library is `onnxruntime/capi/...` in one.
pub fn site_packages(library: &Path) -> Option<&Path> {
    library.parent().filter(|folder| folder.ends_with("onnxruntime/capi"))?.parent()?.parent()
}

/// Where the plugins under `packages`, and the packages that providers need, keep their libraries.
pub fn companion_folders(packages: &Path) -> Vec<PathBuf> {
    let files = (provider::ALL.into_iter().map(|provider| &provider.packages))
        .filter_map(|packages| packages.plugin.as_ref().map(|plugin| plugin.module).or(packages.folder))
        .flat_map(|name| WalkDir::new(packages.join(name)).max_depth(4).sort_by_file_name().into_iter().flatten());
    let libraries = files.filter(|entry| is_library(&entry.file_name().to_string_lossy()));
    // Rebuilt from its parts, so that a Windows path shows one kind of slash.
    distinct(libraries.map(|entry| files::folder_of(entry.path()).components().collect()))
}

/// The names under which a library such as `libx.so.1.7.1` is asked for. A wheel can hold no links, so
/// those that `folder` lacks are made in `private`, which is to be searched as well.
pub fn link_sonames(folder: &Path, private: &Path) -> std::io::Result<()> {
    for library in files::entries(folder) {
        let name = files::name_of(&library);
        let Some(found) = pattern!(r"^((.+\.so)\.\d+)\.[\d.]+$").captures(&name) else { continue };
        for link in [&found[1], &found[2]] {
            if !folder.join(link).exists() && !private.join(link).exists() {
                os::link(&library, &private.join(link))?;
            }
        }
    }
    Ok(())
}
