//! How a command ends: what it prints, and its exit code.

use std::io::Write;

use crate::error::{Error, ErrorKind, Result};

/// How a command that ran to its end turned out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outcome {
    Done,
    /// The answer is "no".
    No,
    /// Its output already says what went wrong.
    Partly(ErrorKind),
    /// It ran a program, which ended with this code.
    AsTheProgram(i32),
}

/// Writes results to stdout. A reader that has gone, as `head` does, is not an error.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::new(ErrorKind::Output, format!("cannot print the results: {cause}")))
        }
        _ => Ok(()),
    }
}
