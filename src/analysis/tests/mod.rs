//! The analysis of made-up records.

mod anatomy;
mod findings;
mod program;
mod recommendation;
mod regression;
mod simulation;
mod verdicts;
