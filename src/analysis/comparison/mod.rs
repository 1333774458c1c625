//! Candidates against each other.

pub mod break_even;
pub mod compared;
pub mod field;
pub mod pair;
pub mod risk;
pub mod speedup;
pub mod stopping;
