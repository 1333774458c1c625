//! Finds the images among the files and folders that a user names.

use std::io::Read;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::decode;
use crate::error::{Error, Result};

/// Files with these endings were meant as images, so one that cannot be read is named.
const ENDINGS: [&str; 12] = ["jpg", "jpeg", "jfif", "png", "webp", "bmp", "gif", "tif", "tiff", "heic", "heif", "avif"];

/// The file itself, or what looks like an image anywhere below a folder, in name order.
pub fn candidates(path: &Path) -> Result<Vec<PathBuf>> {
    if !std::fs::metadata(path).map_err(|cause| Error::unreadable(path, cause))?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    // Hidden entries include the "._photo.jpg" that macOS leaves beside each file.
    let visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    let mut images = Vec::new();
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && meant_as_image(entry.path()) => images.push(entry.into_path()),
            Ok(_) => {}
            Err(fault) if fault.loop_ancestor().is_some() => {}
            // A broken link or a locked folder may stand for a whole class. It is named when it is skipped.
            Err(fault) => images.extend(fault.path().map(Path::to_owned)),
        }
    }
    if images.is_empty() {
        return Err(Error::input(format!(
            "{} holds no images; give a JPEG, PNG, WebP or BMP file, or a folder of them",
            path.display()
        )));
    }
    Ok(images)
}

fn meant_as_image(path: &Path) -> bool {
    let has_signature = || {
        let mut head = [0; 16];
        std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok()
            && image::guess_format(&head).is_ok()
    };
    let by_ending =
        path.extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)));
    by_ending || (has_signature() && decode::open(path).is_ok())
}
