//! The raw samples of a comparison, with the model, machine and settings: format 1.
//!
//! Stored records must open in every later release. A new field needs a default.

mod accuracy;
mod candidate;
pub mod capacity;
pub mod digest;
pub mod file;
mod job;
pub mod load;
#[cfg(test)]
pub mod made_up;
mod model;
pub mod private;
pub mod quality;
mod run;
mod samples;
mod standing;
mod start_profile;
pub mod tuning;
pub mod watched;
mod whole;

pub use self::accuracy::{Accuracy, Loss, MeanPrecision};
pub use self::candidate::{Candidate, DeviceFacts, Operator, Outsized, RuntimeFacts, Status, Workload};
pub use self::capacity::Slo;
pub use self::job::Job;
pub use self::model::{
    Agreement, Calibration, Conversion, DepartingNode, Departure, EXPECTED, InputFacts, LabelAgreement, ModelFacts,
    Obstacle, OutputFacts,
};
pub use self::private::PRIVATE;
pub use self::quality::{Kind, Quality};
pub use self::run::{Ending, FORMAT, Images, Looks, OtherPrograms, Record, Schedule, Settings, now};
pub use self::samples::{Block, BlockKind, Copies, ImageTimes, Round, SecondSession, Startup, Usage};
pub use self::standing::Standing;
pub use self::start_profile::{LoadedLibrary, OperatorStart, SessionSteps, StartProfile};
pub use self::tuning::{Goal, Handover, Listings, Trial, Tuning};
pub use self::watched::{Replayed, Watched};
pub use self::whole::{ACTIVITIES, Measure, ModelRun, Subject, Times, Until, Whole, in_calls_ms};
