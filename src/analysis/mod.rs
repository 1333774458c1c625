//! Record in, numbers out. Nothing here reads a clock, a file or the machine.

pub mod capacity;
pub mod comparison;
pub mod figures;
pub mod program;
pub mod regression;
#[cfg(test)]
mod tests;

pub use self::capacity::Rates;
pub use self::comparison::break_even::{BreakEven, Payoff};
pub use self::comparison::compared::{Compared, Row};
pub use self::comparison::pair::{Question, RowPair};
pub use self::comparison::set_ups::SetUps;
pub use self::comparison::speedup::{Speedup, Verdict};
pub use self::figures::anatomy::Cause;
pub use self::figures::copies::Mismatch;
pub use self::figures::warmed::Warmed;
pub use self::figures::{Estimate, Figures, Phases, StartPhases};
