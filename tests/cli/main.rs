//! The real binary, on real runtimes and real loaders.

#[cfg(target_os = "linux")]
mod coreml;
mod diff;
mod doctor;
#[cfg(target_os = "linux")]
mod failures;
mod images;
#[cfg(target_os = "linux")]
mod loaders;
mod models;
#[cfg(target_os = "linux")]
mod nvidia;
mod reports;
mod run;
mod setup;
#[cfg(unix)]
mod snapshots;
mod support;
mod tune;
mod webgpu;
#[cfg(target_os = "linux")]
mod windows;
