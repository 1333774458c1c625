//! Whether a candidate's outputs are right.

pub mod accuracy;
pub mod agreement;
pub mod case;
pub mod digest;
pub mod error_scale;
pub mod judge;
