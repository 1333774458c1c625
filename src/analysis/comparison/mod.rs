//! Candidates against each other.

pub mod break_even;
pub mod compared;
pub mod pair;
pub mod risk;
pub mod set_ups;
pub mod speedup;
pub mod stopping;
