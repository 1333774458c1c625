//! The analysis of made-up records.

mod anatomy;
mod simulation;
