//! A model of the Windows and Linux loaders.

pub mod opened;
pub mod search;
pub mod tree;
