//! What epbench asks of the recorder. It is read as the library loads, since a program may clear its environment.

use std::env::var_os;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::format::{Keeps, variable};

pub struct Settings {
    pub folder: PathBuf,
    pub keeps: Keeps,
    pub steering: Option<PathBuf>,
    pub watches_native: bool,
    pub missed: Option<PathBuf>,
}

/// `None` in a process that is not watched.
pub fn get() -> Option<&'static Settings> {
    static SETTINGS: LazyLock<Option<Settings>> = LazyLock::new(|| {
        // This library has a standard library of its own, so the program's panics are still printed.
        #[cfg(not(test))]
        std::panic::set_hook(Box::new(|_| {}));
        let keeps = var_os(variable::KEEPS).and_then(|keeps| serde_json::from_str(keeps.to_str()?).ok());
        Some(Settings {
            folder: var_os(variable::FOLDER)?.into(),
            keeps: keeps.unwrap_or_default(),
            steering: var_os(variable::STEERING).map(Into::into),
            watches_native: var_os(variable::NATIVE).is_some_and(|value| value == "1"),
            missed: var_os(variable::MISSED).map(Into::into),
        })
    });
    SETTINGS.as_ref()
}

pub fn keeps() -> Keeps {
    get().map(|settings| settings.keeps).unwrap_or_default()
}
