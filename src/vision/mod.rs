//! Images in, labels or boxes out: the steps on either side of a classifier or a detector.

pub mod box_labels;
pub mod boxes;
pub mod classes;
mod decode;
pub mod folder;
pub mod labels;
pub mod mean_precision;
mod preprocess;
pub mod scores;

pub use decode::{decode, upright_size};
pub use preprocess::{Layout, Preprocess, Preset};

/// The photo that is used when the user gives none.
pub const SAMPLE_PHOTO: &[u8] = include_bytes!("../../models/chelsea.png");
