//! Record in, numbers out. Nothing here reads a clock, a file or the machine.

pub mod capacity;
pub mod comparison;
pub mod figures;
pub mod program;
pub mod regression;
#[cfg(test)]
mod tests;

pub use self::comparison::compared::{Compared, Row};
pub use self::comparison::pair::Question;
pub use self::comparison::speedup::{Speedup, Verdict};
pub use self::figures::{Estimate, Figures};
