//! From a plan to a record: prepare each candidate, then measure in rounds.

mod bench;
mod capacity;
mod inside;
mod outputs;
mod pool;
mod process;
mod program;
mod schedule;
#[cfg(test)]
mod tests;

pub use self::bench::Bench;
pub use self::pool::Pool;
pub use self::process::{Costs, Effort, Live};
pub use self::program::{BASELINE, ProgramBench, Screened};
pub use self::schedule::rule::{Lap, Next};
