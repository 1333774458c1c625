//! Runs a program with the recorder, to watch it or to change its set-up, and turns what was seen into requests that replay it.

mod bytecode;
mod capture;
mod diagnosed;
mod events;
mod input;
mod kit;
mod launch;
mod lines;
mod load;
pub mod needless;
mod once;
mod opened;
mod printed;
mod python;
pub mod replay;
pub mod runs;
mod sampler;
mod selection;
mod stacks;
pub mod steering;
mod unseen;
pub mod with;

pub use self::capture::{is_capture, model};
pub use self::diagnosed::for_the_doctor;
pub use self::launch::WatchOptions;
pub use self::once::{Seen, run};
pub use self::opened::open;
