//! Whether a candidate's outputs are right.

pub mod agreement;
pub mod answers;
pub mod case;
pub mod departure;
pub mod digest;
pub mod error_scale;
pub mod judge;
mod quality;
