//! Changes a program's sessions as epbench orders, in whatever language. What cannot be changed is left, and noted.

mod channel;
mod plan;

pub use self::channel::{ask, libraries, note};
pub use self::plan::{Plan, Steered};
