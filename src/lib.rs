//! Compares ONNX Runtime's execution providers, from cold start to steady state.
//!
//! A [`Comparison`] runs each round in a new worker process and gives a [`Report`]:
//!
//! ```no_run
#![doc = include_str!("../examples/compare.rs")]
//! ```
//!
//! Run it with `cargo run --release --example compare`. The [`mod@bench`] module times single
//! phases for a harness such as Criterion.

mod analysis;
pub mod bench;
mod binary;
mod cache;
mod cli;
mod comparison;
mod convert;
mod decide;
mod doctor;
mod error;
mod explain;
mod failure;
mod files;
mod flags;
mod host;
mod inputs;
mod interrupt;
mod machine;
mod measure;
mod model;
mod os;
mod plan;
mod progress;
mod provider;
mod record;
#[allow(dead_code, reason = "some of it is for the writer")]
#[path = "../recorder/format.rs"]
mod recorder;
mod report;
mod runtime;
mod stats;
mod text;
mod tune;
mod vision;
mod watch;
mod worker;

pub use cli::run_cli;
pub use comparison::Comparison;
pub use error::{Error, ErrorKind};
pub use report::Report;
pub use worker::serve_if_worker;
