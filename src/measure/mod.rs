//! From a plan to a record: prepare each candidate, then measure in rounds.

mod accuracy;
mod agreement;
mod bench;
mod capacity;
mod case;
mod digest;
mod error_scale;
mod field;
mod forecast;
mod judge;
mod pace;
mod placement;
mod prepare;
mod queue;
mod rates;
mod round;
mod rule;
mod runner;
#[cfg(test)]
mod tests;
mod turns;

pub use self::bench::Bench;
pub use self::field::Field;
pub use self::pace::Effort;
pub use self::rule::Next;
pub use self::runner::{Costs, Live};
