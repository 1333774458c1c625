//! How far a candidate departs from the reference on the user's inputs, in the terms of the model's task.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stats::shares::{self, Sampled};

/// The limit of a loss, unless `--max-drop` gives one.
pub const USUAL_DROP: f64 = 0.01;

/// What a model's output is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// One score for each class
    #[value(alias = "classify", alias = "classes")]
    Classification,
    /// A vector for each sample, or for each of its tokens
    #[value(alias = "embeddings")]
    Embedding,
    /// YOLO's boxes
    #[value(alias = "detect", alias = "detections")]
    Detection,
    /// Scores for each token
    #[value(alias = "tokens")]
    Token,
    /// Scores for each pixel
    #[value(alias = "pixels")]
    Pixel,
    /// Anything else; its quality is not judged
    #[default]
    Other,
}

/// Sample by sample, on those that calibrated nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Quality {
    pub kind: Kind,
    /// `--kind` did not give it.
    pub assumed: bool,
    /// The name of the reference.
    pub baseline: String,
    /// The outputs that were read as that kind. `left_out` has those that no measure covers.
    pub outputs: Vec<String>,
    pub left_out: Vec<String>,
    pub samples: usize,
    pub of_images: bool,
    /// A share of 1, and its 95% interval. Without them, `not_judged` says why.
    pub loss: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub not_judged: Option<NotJudged>,
    /// The loss is one of top-1 accuracy or of mAP. Otherwise every change counts as lost.
    pub against_truth: bool,
    pub max_drop: Option<f64>,
    /// If the interval leaves the limit unproved, about so many samples would prove it.
    pub needed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<LabelChanges>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choices: Option<ChoiceCounts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub embeddings: Option<Embeddings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boxes: Option<Boxes>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NotJudged {
    UnknownKind,
    NoMeasure,
    OtherShape,
    Malformed,
    InventedInputs,
    Untrained,
    Random,
    TooFewSamples,
    NothingFound,
}

/// How a classifier's labels for images differ from the reference's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LabelChanges {
    /// The images on which only the reference is right.
    pub lost: usize,
    /// The images on which only the candidate is right.
    pub gained: usize,
}

/// Top choices: of labels, tokens or pixels.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChoiceCounts {
    pub all: u64,
    pub changed: u64,
    /// The number of places where either model makes another choice than the reference's commonest, which is often the
    /// background.
    pub uncommon: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Embeddings {
    pub mean_cosine: f64,
    pub worst_cosine: f64,
    /// How many were sought for each sample, and the share of them that are kept.
    pub neighbours: usize,
    pub neighbours_kept: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Boxes {
    /// The number of boxes that the reference finds.
    pub reference: usize,
    pub lost: usize,
    pub new: usize,
    pub moved: usize,
}

impl Quality {
    pub fn with_labels(self, labels: LabelChanges, images: usize, against_truth: bool) -> Self {
        let LabelChanges { lost, gained } = labels;
        if images == 0 || lost.saturating_add(gained) > images {
            return self.unjudged(NotJudged::NothingFound);
        }
        let share = (lost as f64 - gained as f64) / images as f64;
        let variance = (lost + gained) as f64 / images as f64 - share.powi(2);
        let (low, high) = shares::paired_interval(lost, gained, images);
        let low = if against_truth { low } else { low.max(0.0) };

        let counted = Self { labels: Some(labels), samples: images, against_truth, ..self };
        counted.with_interval(Sampled { share, variance, samples: images }, (low, high))
    }

    pub fn unjudged(self, why: NotJudged) -> Self {
        Self { not_judged: Some(why), ..self }
    }

    pub fn with_loss(self, sampled: Option<Sampled>) -> Self {
        let Some(sampled) = sampled else { return self.unjudged(NotJudged::NothingFound) };
        let (low, high) = sampled.interval();
        let low = if self.against_truth { low } else { low.max(0.0) };
        self.with_interval(sampled, (low, high))
    }

    fn with_interval(self, sampled: Sampled, (low, high): (f64, f64)) -> Self {
        // An image in which nothing is found is no evidence.
        let scale = self.samples as f64 / sampled.samples.max(1) as f64;
        let needed = if high > self.limit() { sampled.samples_to_bound(self.limit()) } else { None };
        let needed = needed.map(|count| (count as f64 * scale).ceil() as u64);
        Self { loss: Some(sampled.share), low: Some(low), high: Some(high), needed, ..self }
    }

    pub fn limit(&self) -> f64 {
        self.max_drop.unwrap_or(USUAL_DROP)
    }

    /// What one sample is called.
    pub fn noun(&self) -> &'static str {
        if self.of_images { "image" } else { "sample" }
    }
}
