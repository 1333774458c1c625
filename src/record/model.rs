//! What a candidate ran, on which inputs, and what came out.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use crate::inputs::SizeRange;
use crate::model::{Element, Origin, Places, Precision};
use crate::text::{distinct, units};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelFacts {
    pub name: String,
    pub bytes: u64,
    /// The hash of its file, followed by those of its external weights in the order of their names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    pub nodes: usize,
    pub precision: Precision,
    pub untrained: bool,
    /// The share of its fp32 weights that are too small for a normal float.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denormals: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opset: Option<u32>,
    /// Where its file shows that a rewrite would help.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signs: Vec<Places>,
    pub inputs: Vec<InputFacts>,
    /// Sizes that neither the user nor the model gave.
    pub assumed: Vec<String>,
    /// Sizes that change with every warm call. The inputs' shapes are then their middle and their two ends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ranges: Vec<SizeRange>,
    /// In a replay, this is the share of the program's calls that each set of inputs stands for. It is empty if they
    /// are equal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub weights: Vec<f64>,
    pub preprocess: Option<String>,
    /// How epbench made it, if it did. Its file, called `name`, is then written to the report's private folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversion: Option<Conversion>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conversion {
    /// The name of the original model.
    pub from: String,
    pub calibration: Option<Calibration>,
    /// It finds the range of each tensor during a call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dynamic: bool,
}

/// Where a variant that is ruled out leaves its original, on its worst sample. Errors are shares of the values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Departure {
    /// The nodes at which the error grows, in the order in which they run.
    pub nodes: Vec<DepartingNode>,
    /// The error of the outputs.
    pub error: f64,
    /// The nodes to keep in fp32. It is empty if no short list was found that halves the error.
    pub keep: Vec<String>,
    pub error_if_kept: f64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DepartingNode {
    pub name: String,
    pub op: String,
    /// The error of its inputs, and that of its outputs.
    pub before: f64,
    pub after: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Calibration {
    pub samples: usize,
    pub of_images: bool,
    /// None of them judged it.
    pub held_out: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InputFacts {
    pub name: String,
    pub element: Element,
    /// More than one when calls rotate through them.
    pub shapes: Vec<Vec<usize>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The values that it got, if they are invented and steer the work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

/// What is known of a candidate's outputs, each by its name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OutputFacts {
    /// They hold no value in any of the timed calls.
    pub empty: Vec<String>,
    /// How many values are NaN or infinite, beyond those of the expected outputs.
    pub not_finite: BTreeMap<String, u64>,
    /// They change from call to call in the reference.
    pub random: Vec<String>,
    /// There was a reference, and these were not compared with it. A program has its models' names here.
    pub not_compared: BTreeMap<String, Obstacle>,
    /// The program's models that this set-up gives another provider.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub moved: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    OtherInputs,
    Random,
    Empty,
    NotFinite,
    NotATensor,
    NotExpected,
    /// These two are of a program's models.
    OtherCalls,
    NotKept,
}

/// How a candidate's outputs compare with a reference's on the same inputs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Agreement {
    /// The reference: a candidate's name, or [`EXPECTED`].
    pub baseline: String,
    /// For a program, this names the model that is furthest off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub agrees: bool,
    pub tolerance: f64,
    /// It is the user's, and not that of the precision.
    #[serde(default)]
    pub own_tolerance: bool,
    pub max_abs_error: f64,
    /// The largest error over the largest magnitude of that output, or of its part of it.
    pub max_rel_error: f64,
    /// The output whose part gave that error, where on the scale of the whole it is accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_part_of: Option<String>,
    /// The root of the mean squared error, over the standard deviation of the values, in the worst output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_to_spread: Option<f64>,
    pub cosine: f64,
    /// NaN or infinite values among its outputs.
    pub non_finite: u64,
    /// How the outputs differ, if that is in more than their values.
    pub mismatch: Option<String>,
    pub labels: Option<LabelAgreement>,
}

/// The reference that is no candidate.
pub const EXPECTED: &str = "the test data";

/// The numbers of images whose labels agree. Near-ties are not counted as compared.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LabelAgreement {
    pub images: usize,
    pub top1_compared: usize,
    pub top1_same: usize,
    pub top5_compared: usize,
    pub top5_same: usize,
}

impl Obstacle {
    /// Gives words that can follow "because".
    pub fn reason(self) -> &'static str {
        match self {
            Self::OtherInputs => "its model cannot take the inputs of the others",
            Self::Random => "they are random",
            Self::Empty => "they are empty",
            Self::NotFinite => "they hold NaN",
            Self::NotATensor => "they are sequences or maps",
            Self::NotExpected => "the test data lacks them",
            Self::OtherCalls => "no sampled call had the same inputs in both runs, and none could be made again",
            Self::NotKept => "they are too large, on a device, or no tensors",
        }
    }
}

impl ModelFacts {
    /// What tells it from another model, where there is no hash.
    pub fn identity(&self) -> String {
        format!("{} ({} bytes)", self.name, units::count(self.bytes))
    }

    pub fn short_hash(&self) -> Option<String> {
        self.sha256.as_ref().map(|sha256| sha256.chars().take(16).collect())
    }

    /// Writes all the inputs' shapes, as in `1x3x224x224` or `ids=1x8|1x16 mask=1x8|1x16`.
    pub fn shapes(&self) -> String {
        let of = |input: &InputFacts| {
            let shapes = self.shapes_of(input);
            if self.inputs.len() > 1 { format!("{}={shapes}", input.name) } else { shapes }
        };
        self.inputs.iter().map(of).collect::<Vec<_>>().join(" ")
    }

    /// Writes as much of [`Self::shapes`] as fits in a heading.
    pub fn some_shapes(&self) -> String {
        const SHOWN: usize = 3;
        let of = |input: &InputFacts| {
            let mut shapes = distinct(&input.shapes);
            shapes.sort();
            let shapes = match shapes[..] {
                _ if !self.ranges.is_empty() => self.shapes_of(input),
                [least, _, _, .., most] => format!("{} to {}", units::shape(least), units::shape(most)),
                _ => shapes.into_iter().map(|dims| units::shape(dims)).collect::<Vec<_>>().join("|"),
            };
            if self.inputs.len() > 1 { format!("{}={shapes}", input.name) } else { shapes }
        };
        let more =
            if self.inputs.len() > SHOWN { format!(" and {} more", self.inputs.len() - SHOWN) } else { String::new() };
        self.inputs.iter().take(SHOWN).map(of).collect::<Vec<_>>().join(" ") + &more
    }

    /// Writes one input's shapes, as in `1x8|1x16` or `1x8..16`.
    pub fn shapes_of(&self, input: &InputFacts) -> String {
        match &input.shapes[..] {
            [_, low, high] if !self.ranges.is_empty() && low != high => {
                let size = |(low, high)| if low == high { format!("{low}") } else { format!("{low}..{high}") };
                low.iter().zip(high).map(size).collect::<Vec<_>>().join("x")
            }
            [first, ..] if !self.changes_shape() || !self.ranges.is_empty() => units::shape(first),
            shapes => shapes.iter().map(|dims| units::shape(dims)).collect::<Vec<_>>().join("|"),
        }
    }

    /// The first of the shapes that the calls rotate through, if they do.
    pub fn first_of_several(&self) -> Option<String> {
        let mut first = self.changes_shape().then(|| self.clone())?;
        for input in &mut first.inputs {
            input.shapes.truncate(1);
        }
        Some(first.some_shapes())
    }

    /// How many sets of inputs there are. Without ranges, the calls rotate through them.
    pub fn turns(&self) -> usize {
        self.inputs.iter().map(|input| input.shapes.len()).max().unwrap_or(1).max(1)
    }

    /// Writes the top of each range, as in `width=1280`.
    pub fn largest_sizes(&self) -> String {
        crate::text::list(self.ranges.iter().map(|range| format!("{}={}", range.name, range.high)))
    }

    pub fn changes_shape(&self) -> bool {
        self.inputs.iter().any(|input| distinct(&input.shapes).len() > 1)
    }

    pub fn inputs_from(&self, origins: &[Origin]) -> Vec<&InputFacts> {
        self.inputs.iter().filter(|input| input.origin.is_some_and(|origin| origins.contains(&origin))).collect()
    }
}
