//! The analysis of made-up records.

mod anatomy;
mod capacity;
mod findings;
mod program;
mod recommendation;
mod regression;
mod shipping;
mod simulation;
mod verdicts;
