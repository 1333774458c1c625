//! Finds the best settings for a model, for each model of a watched program, or for a program itself.

mod allowance;
mod code;
mod confirm;
mod listing;
pub mod program;
mod race;
mod record;
mod search;
mod space;
#[cfg(test)]
mod tests;

pub use self::code::STOPS_PYTHON;
pub use self::search::{run, usual_goal};
