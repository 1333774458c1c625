//! What is decided and said of made-up records.

mod capacity;
mod findings;
mod program;
mod recommendation;
mod regression;
mod shipping;
mod verdicts;
