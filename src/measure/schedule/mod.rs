//! The order of a comparison: what comes before the rounds, each round, and when they end.

pub mod forecast;
pub mod laps;
pub mod prepare;
pub mod round;
pub mod rule;
