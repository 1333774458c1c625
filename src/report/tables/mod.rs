//! The figures of a result, as tables.

pub mod details;
pub mod machine;
pub mod main;
pub mod program;
