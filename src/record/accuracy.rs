//! How often a model is right by the user's labels.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A classifier's accuracy on every image whose folder names a class. The shares are of 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Accuracy {
    pub images: usize,
    pub top1: f64,
    pub top5: f64,
}

/// A detector's mAP as COCO defines it, on every image. The shares are of 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MeanPrecision {
    pub images: usize,
    pub map50: f64,
    pub map50_95: f64,
}
