//! How often a model is right by the user's labels, and the labels that a classifier loses against the reference.

use serde::{Deserialize, Serialize};

use crate::stats::shares;

/// On every image whose folder names a class. The shares are of 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Accuracy {
    pub images: usize,
    pub top1: f64,
    pub top5: f64,
}

/// A detector's mAP as COCO defines it, on every image. The shares are of 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct MeanPrecision {
    pub images: usize,
    pub map50: f64,
    pub map50_95: f64,
}

/// Image by image, on those that calibrated nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    /// The reference's name.
    pub baseline: String,
    /// Without the true classes, every changed label counts as lost.
    pub against_truth: bool,
    pub images: usize,
    /// Images on which only the reference is right.
    pub lost: usize,
    /// Those on which only the candidate is.
    pub gained: usize,
    /// The share of top-1 accuracy that is lost, and its 95% interval.
    pub top1: f64,
    pub low: f64,
    pub high: f64,
    /// Whether that is within `--max-drop`, if it was given.
    pub accepted: Option<bool>,
}

impl Loss {
    /// Each pair says whether the reference is right on an image, and whether the candidate is.
    pub fn of(baseline: &str, against_truth: bool, pairs: &[(bool, bool)], limit: Option<f64>) -> Option<Self> {
        let [lost, gained] =
            [(true, false), (false, true)].map(|kind| pairs.iter().filter(|&&pair| pair == kind).count());
        let images = Some(pairs.len()).filter(|&images| images > 0)?;
        let top1 = (lost as f64 - gained as f64) / images as f64;
        let (low, high) = shares::paired_interval(lost, gained, images);
        Some(Self {
            baseline: baseline.to_owned(),
            against_truth,
            images,
            lost,
            gained,
            top1,
            low: if against_truth { low } else { low.max(0.0) },
            high,
            // 1 of 100 is within 1%, however the two were rounded.
            accepted: limit.map(|limit| top1 <= limit + 1e-12),
        })
    }
}
