//! Changes a program's sessions as epbench orders, in whatever language. What cannot be changed is left, and noted.

mod channel;
mod kept_folder;
mod plan;
mod rebinding;
mod source;
#[cfg(test)]
mod tests;

pub use self::channel::{ask, libraries, note};
pub use self::plan::{Plan, Steered, Twins};
pub use self::rebinding::{Rebinding, copies_at_binding};
