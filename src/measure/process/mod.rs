//! One candidate's processes, and the calls that each makes.

pub mod pace;
pub mod placement;
pub mod runner;
pub mod turns;
