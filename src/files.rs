//! Paths as users give them, and writes that leave a whole file or none.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, PersistError};

use crate::recorder::renaming::patiently;
pub use crate::recorder::renaming::rename;
use crate::text::privacy;

/// Makes a path absolute. Shared commands hold `~` or `%USERPROFILE%` in places where a shell
/// leaves them alone, and `USER` for a folder of that name, so they are expanded here.
pub fn resolve(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    let under_home = ["~", "%USERPROFILE%"].iter().find_map(|home| path.strip_prefix(home).ok());
    let expanded = match (under_home, std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    };
    let restored =
        if expanded.exists() { None } else { expanded.to_str().map(|path| PathBuf::from(privacy::restore(path))) };
    let found = restored.filter(|path| path.exists()).unwrap_or(expanded);
    std::path::absolute(&found).unwrap_or(found)
}

/// Finds a program as the shell does. cmd.exe looks in the current folder first, and finds a .bat by its bare name.
pub fn find_program(name: &std::ffi::OsStr) -> Option<PathBuf> {
    let here = resolve(".");
    let looks_here = cfg!(windows) && std::env::var_os("NoDefaultCurrentDirectoryInExePath").is_none();
    let found_here = looks_here.then(|| which::which_in(Path::new(".").join(name), None::<&str>, &here).ok());
    let on_the_path = || which::which_in(name, std::env::var_os("PATH"), ".").ok();
    let as_shared = || Some(resolve(name)).filter(|file| !Path::new(name).exists() && file.is_file());
    found_here.flatten().or_else(on_the_path).or_else(as_shared)
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Its path from that folder, unless it lies elsewhere or leaves the folder on its way.
pub fn within<'a>(path: &'a Path, folder: &Path) -> Option<&'a Path> {
    let rest = path.strip_prefix(folder).ok()?;
    rest.components().all(|part| part != std::path::Component::ParentDir).then_some(rest)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The entries of a folder in name order; none if it cannot be read.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The size of all the files at any depth.
pub fn bytes_in(folder: &Path) -> u64 {
    let found = walkdir::WalkDir::new(folder).into_iter().flatten().filter_map(|file| file.metadata().ok());
    found.filter(|file| file.is_file()).map(|file| file.len()).sum()
}

/// Writes `path` atomically, replacing any file of that name.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with(path, |file| file.write_all(bytes))
}

pub fn replace_with(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    persist(staged(path, write)?, path)
}

/// Gives a staged file its name, in place of any file that has it.
pub fn persist(staged: NamedTempFile, path: &Path) -> io::Result<()> {
    with_patience(staged, |staged| staged.persist(path))
}

fn with_patience(staged: NamedTempFile, name: impl Fn(NamedTempFile) -> Result<File, PersistError>) -> io::Result<()> {
    let mut staged = Some(staged);
    patiently(|| {
        let Some(Err(failure)) = staged.take().map(&name) else { return Ok(()) };
        staged = Some(failure.file);
        Err(failure.error)
    })
}

/// Writes `path` atomically, and fails if it exists.
pub fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    with_patience(staged(path, |file| file.write_all(bytes))?, |staged| staged.persist_noclobber(path))
}

/// A file that goes when it is dropped, unless it is given its name.
pub fn stage_in(folder: &Path) -> io::Result<NamedTempFile> {
    // Opened by hand to get the usual permissions: these files are meant to be shared.
    tempfile::Builder::new().make_in(folder, |name| File::create_new(name))
}

fn staged(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<NamedTempFile> {
    let mut file = stage_in(folder_of(path))?;
    let mut buffered = io::BufWriter::new(file.as_file_mut());
    write(&mut buffered)?;
    buffered.into_inner()?;
    file.as_file().sync_all()?;
    Ok(file)
}
