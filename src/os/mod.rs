//! The few things that the standard library does not do alike on every platform.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

#[cfg_attr(unix, path = "running/unix.rs")]
#[cfg_attr(windows, path = "running/windows.rs")]
mod running;

pub use platform::*;
pub use running::*;

/// The variable that holds the library search path.
pub const SEARCH_PATH: &str = if cfg!(windows) {
    "PATH"
} else if cfg!(target_os = "macos") {
    "DYLD_LIBRARY_PATH"
} else {
    "LD_LIBRARY_PATH"
};

/// How a program ended, and when. 128 and a signal's number stand for that signal.
#[derive(Debug, Clone, Copy)]
pub struct Exit {
    pub code: i32,
    pub at: std::time::Instant,
}

/// The value of a variable that lists folders, with these in front of those that it has.
pub fn with_folders_first(
    variable: &str,
    folders: impl IntoIterator<Item = std::path::PathBuf>,
) -> Result<std::ffi::OsString, std::env::JoinPathsError> {
    let value = std::env::var_os(variable).filter(|path| !path.is_empty());
    std::env::join_paths(folders.into_iter().chain(value.iter().flat_map(std::env::split_paths)))
}

/// A graphics adapter that Direct3D can use.
#[derive(Debug)]
pub struct Adapter {
    /// Its index in DXGI's plain list, which is its `device_id`.
    pub id: u32,
    pub name: String,
    pub software: bool,
}

/// An error with its causes: the loader's own words are in the last.
fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
