//! The part of a capture's folder that is the user's own: real paths, inputs and models.

use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, Result};
use crate::record::{FORMAT, Watched};
use crate::{files, text};

pub const PRIVATE: &str = "private";
pub const EVENTS: &str = "events";
pub const INPUTS: &str = "inputs";
pub const MODELS: &str = "models";
const NAME: &str = "capture.json";

/// Gives its full path.
pub fn create(folder: &Path) -> Result<PathBuf> {
    let private = files::resolve(folder).join(PRIVATE);
    if private.exists() {
        let message =
            format!("{} exists, and is never overwritten; choose another folder with --out", private.display());
        return Err(Error::new(ErrorKind::Output, message));
    }
    let made = [EVENTS, INPUTS, MODELS].iter().try_for_each(|name| std::fs::create_dir_all(private.join(name)));
    // The recorder also tells by this file's time which files are newer than the program.
    made.and_then(|()| std::fs::write(private.join(".gitignore"), "*\n"))
        .map_err(|cause| Error::unwritable(&private, cause))?;
    Ok(private)
}

/// Also removes the inputs that no replay will use.
pub fn save(private: &Path, watched: &Watched) -> Result<()> {
    let samples = || watched.sessions.iter().flat_map(|session| &session.samples);
    for file in files::entries(&private.join(INPUTS)) {
        if !samples().any(|sample| sample.file == Some(files::name_of(&file))) {
            let _ = std::fs::remove_file(file);
        }
    }
    let path = private.join(NAME);
    files::replace(&path, text::json::text(watched).as_bytes()).map_err(|cause| Error::unwritable(&path, cause))
}

/// `None` if it is not a capture's folder.
pub fn open(folder: &Path) -> Result<Option<Watched>> {
    let path = folder.join(PRIVATE).join(NAME);
    if !path.is_file() {
        return match folder.join("timeline.png").is_file() {
            true => Err(Error::input(format!(
                "{} holds a watched program's reports without its {PRIVATE} folder, which a replay needs; watch the \
                 program again",
                folder.display()
            ))),
            false => Ok(None),
        };
    }
    let bytes = std::fs::read(&path).map_err(|cause| Error::unreadable(&path, cause))?;
    match serde_json::from_str::<Watched>(&text::decode(&bytes)) {
        Ok(watched) if watched.format <= FORMAT => Ok(Some(watched)),
        Ok(_) => Err(Error::input(format!("{} is from a newer epbench; update this one", path.display()))),
        Err(cause) => Err(Error::input(format!("{} is damaged ({cause}); watch the program again", path.display()))),
    }
}
