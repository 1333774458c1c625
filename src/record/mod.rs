//! The raw samples of a comparison, with the model, machine and settings.
//!
//! Stored records must open in every later release. A new field needs a default, and any other change a migration.

mod accuracy;
mod candidate;
pub mod capacity;
pub mod digest;
pub mod edit;
pub mod file;
mod finding;
mod finding_code;
pub mod floors;
mod job;
pub mod load;
#[cfg(test)]
pub mod made_up;
mod migrations;
mod model;
pub mod own_code;
pub mod private;
mod program;
pub mod quality;
mod rewrite;
mod run;
mod samples;
mod standing;
mod start_profile;
pub mod stored;
mod subject;
pub mod tuning;
pub mod watched;

pub use self::accuracy::{Accuracy, MeanPrecision};
pub use self::candidate::{Candidate, DeviceFacts, Operator, Outsized, RuntimeFacts, Status, Workload};
pub use self::capacity::Slo;
pub use self::finding::Finding;
pub use self::finding_code::FindingCode;
pub use self::job::Job;
pub use self::model::{
    Agreement, Calibration, Conversion, DepartingNode, Departure, EXPECTED, InputFacts, LabelAgreement, ModelFacts,
    Obstacle, OutputFacts,
};
pub use self::private::PRIVATE;
pub use self::program::{ACTIVITIES, Measure, ModelRun, ProgramRun, Times, Until, in_calls_ms};
pub use self::quality::{Kind, Quality};
pub use self::rewrite::Rewrite;
pub use self::run::{Ending, Images, Looks, OtherPrograms, Record, Schedule, Settings, now};
pub use self::samples::{Block, BlockKind, Copies, ImageTimes, Round, SecondSession, Startup, Usage};
pub use self::standing::Standing;
pub use self::start_profile::{LoadedLibrary, OperatorStart, SessionSteps, StartProfile};
pub use self::subject::{MeasuredProgram, Replayed, Subject};
pub use self::tuning::{Goal, Handover, Listings, Trial, Tuning};
pub use self::watched::Watched;
