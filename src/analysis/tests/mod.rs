//! The analysis of made-up records.

mod findings;
mod regression;
mod simulation;
mod verdicts;
