//! Finds the best settings for a model, or for each model of a watched program.

mod allowance;
mod code;
mod confirm;
mod cure;
mod goal;
mod model;
pub mod program;
mod race;
mod space;
#[cfg(test)]
mod tests;

pub use self::goal::Goal;
pub use self::model::{Tuning, run};
