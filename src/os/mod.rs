//! The few things that the standard library does not do alike on every platform.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

#[cfg_attr(unix, path = "front/unix.rs")]
#[cfg_attr(windows, path = "front/windows.rs")]
mod front;

pub use front::*;
pub use platform::*;

/// The variable that holds the library search path.
pub const SEARCH_PATH: &str = if cfg!(windows) {
    "PATH"
} else if cfg!(target_os = "macos") {
    "DYLD_LIBRARY_PATH"
} else {
    "LD_LIBRARY_PATH"
};

/// A graphics adapter that Direct3D can use.
#[derive(Debug)]
pub struct Adapter {
    /// Its place in DXGI's plain list, which is its `device_id`.
    pub id: u32,
    pub name: String,
    pub software: bool,
}

/// An error with its causes: the loader's own words are in the last.
fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
