//! Two records from different times, candidate by candidate.

pub mod facts;
pub mod falls;
pub mod gate;
pub mod memory;
pub mod outputs;
pub mod times;

pub use self::falls::Fall;
pub use self::gate::{DiffLimits, Gated, Judgement};
pub use self::memory::MemoryChange;
pub use self::outputs::Outputs;
pub use self::times::TimeChange;
