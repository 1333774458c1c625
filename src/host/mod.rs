//! The parent's side of a worker: starting it, its limits, and what it leaves behind.

mod clock;
mod launcher;
mod meter;
mod process;
#[cfg(test)]
pub mod scripted;
pub mod survey;
pub mod trace;
mod traits;

pub use self::launcher::{EndedWorker, Launcher};
pub use self::meter::Meter;
pub use self::traits::{Host, Surroundings, Worker};
