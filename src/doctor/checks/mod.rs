//! What can be wrong with one runtime: from its files, and from a live probe.

pub mod loading;
pub mod nvidia;
pub mod predict;
pub mod probe;
pub mod releases;
