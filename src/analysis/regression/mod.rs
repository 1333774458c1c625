//! Two records from different times, candidate by candidate.

pub mod facts;
pub mod falls;
pub mod gate;
pub mod memory;
pub mod outputs;
pub mod times;
