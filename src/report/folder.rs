//! The folder for a run's files. An earlier run is never written over.

use std::io::ErrorKind::AlreadyExists;
use std::path::{Path, PathBuf};

use super::document::Document;
use super::write::{html, markdown};
use crate::error::{Error, ErrorKind, Result};
use crate::files;
use crate::record::file::NAME;

pub const PAGE: &str = "report.html";
pub const SUMMARY: &str = "summary.md";

/// What went wrong in making a file's contents.
pub type Made<T> = Result<T, Box<dyn std::error::Error>>;

/// The given folder, or a new one in `results/`, shown to be writable.
pub fn claim(given: Option<&Path>) -> Result<PathBuf> {
    let Some(folder) = given else { return new_in(Path::new("results")) };
    if folder.join(NAME).exists() {
        let message = format!(
            "{} already holds a {NAME}, which is never overwritten; choose another folder with --out",
            folder.display()
        );
        return Err(Error::new(ErrorKind::Output, message));
    }
    std::fs::create_dir_all(folder)
        .and_then(|()| tempfile::tempfile_in(folder))
        .map_err(|cause| Error::unwritable(folder, cause))?;
    Ok(folder.to_owned())
}

/// A new folder, named after the time in UTC.
pub fn new_in(parent: &Path) -> Result<PathBuf> {
    std::fs::create_dir_all(parent).map_err(|cause| Error::unwritable(parent, cause))?;
    let stamp = crate::record::now().replace([':', 'Z'], "").replace('T', "-");
    let mut folder = parent.join(&stamp);
    let mut number = 1;
    while let Err(cause) = std::fs::create_dir(&folder) {
        if cause.kind() != AlreadyExists {
            return Err(Error::unwritable(&folder, cause));
        }
        number += 1;
        folder = parent.join(format!("{stamp}-{number}"));
    }
    Ok(folder)
}

pub fn write(folder: &Path, name: &str, bytes: Made<Vec<u8>>) -> Result<()> {
    let path = folder.join(name);
    bytes.and_then(|bytes| Ok(files::replace(&path, &bytes)?)).map_err(|cause| Error::unwritable(&path, cause))
}

/// Writes a document as `summary.md` and as the page.
pub fn write_document(folder: &Path, document: Made<Document>) -> Result<()> {
    let document = document.map_err(|cause| Error::unwritable(&folder.join(PAGE), cause))?;
    write(folder, SUMMARY, Ok(markdown::write(&document).into()))?;
    write(folder, PAGE, html::write(&document).map(Into::into).map_err(Into::into))
}
