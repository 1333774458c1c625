//! Finds the best settings for a model or for a program. The search is written once, over a `Testbed`.

mod changes;
mod code;
pub mod model;
pub mod program;
mod race;
mod search;
mod testbed;

pub use self::code::STOPS_PYTHON;
