//! What is to be examined: a folder or a running application, and each runtime in it.

pub mod case;
pub mod running;
pub mod target;
