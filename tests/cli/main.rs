//! The real binary, on real runtimes and real loaders.

mod agreement;
mod capacity;
mod ceilings;
mod decisions;
mod diff;
mod doctor;
#[cfg(target_os = "linux")]
mod dressed;
#[cfg(target_os = "linux")]
mod failures;
mod front_door;
mod hub;
mod images;
mod inputs;
mod layout;
#[cfg(target_os = "linux")]
mod loaders;
mod manual;
mod models;
#[cfg(target_os = "linux")]
mod nvidia;
mod program;
#[cfg(target_os = "linux")]
mod providers;
mod quality;
mod reports;
mod rewrites;
mod run;
mod screen;
mod setup;
mod sharing;
mod shipping;
#[cfg(unix)]
mod snapshots;
mod support;
mod time;
mod tune;
mod watch;
mod webgpu;
#[cfg(target_os = "linux")]
mod windows;
