//! One candidate's processes, and the calls that each makes.

pub mod pace;
pub mod placement;
pub mod runner;
pub mod turns;

pub use self::pace::{Effort, Pace};
pub use self::placement::Profile;
pub use self::runner::{Context, Costs, Live, Runner};
