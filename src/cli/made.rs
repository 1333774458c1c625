//! Leaves the models that epbench made beside their report.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::convert::Shelf;
use crate::error::{Error, Result};
use crate::files;
use crate::record::{Candidate, private};
use crate::report::Report;
use crate::text::distinct;

/// They hold the user's weights, so they go into the private folder.
pub fn save_with_report(report: &Report, folder: PathBuf) -> Result<PathBuf> {
    let folder = report.save_in(folder)?;
    let records = report.records();
    let candidates = records.iter().flat_map(|record| &record.candidates);
    for name in distinct(candidates.flat_map(Candidate::made_models)) {
        let shelf = Shelf::of(name)?;
        for file in shelf.model()?.weights.into_iter().chain([shelf.file()]) {
            let path = private::folder_in(&folder)?.join(file.strip_prefix(&shelf.folder).unwrap_or(name.as_ref()));
            copy(&file, &path).map_err(|cause| Error::unwritable(&path, cause))?;
        }
    }
    Ok(folder)
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::create_dir_all(files::folder_of(to))?;
    files::replace_with(to, |file| io::copy(&mut File::open(from)?, file).map(drop))
}
