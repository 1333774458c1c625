//! Images in, labels out: the steps on either side of a classifier.

pub mod classes;
mod decode;
pub mod folder;
pub mod labels;
mod preprocess;
pub mod scores;

pub use decode::decode;
pub use preprocess::{Layout, Preprocess, Preset};

/// The photo that is used when the user gives none.
pub const SAMPLE_PHOTO: &[u8] = include_bytes!("../../models/chelsea.png");
