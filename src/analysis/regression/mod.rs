//! Two records from different times, candidate by candidate.

pub mod facts;
pub mod falls;
pub mod gate;
pub mod memory;
pub mod outputs;
pub mod times;

pub use self::falls::Fall;
pub use self::gate::{Gate, Judgement, Phase};
pub use self::memory::Growth;
pub use self::outputs::Outputs;
pub use self::times::Change;
