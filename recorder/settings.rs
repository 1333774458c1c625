//! What epbench asks of the recorder. It is read as the library loads, since a program may clear its environment.

use std::env::var_os;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::format::variable;

pub struct Settings {
    pub folder: PathBuf,
    pub keeps_inputs: bool,
    pub watches_native: bool,
    pub missed: Option<PathBuf>,
}

/// `None` in a process that is not watched.
pub fn get() -> Option<&'static Settings> {
    static SETTINGS: LazyLock<Option<Settings>> = LazyLock::new(|| {
        // This library has a standard library of its own, so the program's panics are still printed.
        std::panic::set_hook(Box::new(|_| {}));
        let is_on = |name| var_os(name).is_some_and(|value| value == "1");
        Some(Settings {
            folder: var_os(variable::FOLDER)?.into(),
            keeps_inputs: is_on(variable::KEEPS_INPUTS),
            watches_native: is_on(variable::NATIVE),
            missed: var_os(variable::MISSED).map(Into::into),
        })
    });
    SETTINGS.as_ref()
}
