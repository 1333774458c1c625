//! A few numbers that stand for a candidate's outputs, so that two records can tell whether those changed.
//!
//! Each value is added, with a sign, to one of a few sums, both chosen by its index (a count sketch: Charikar, Chen
//! and Farach-Colton 2002). The distance between two outputs' sums is then about that between the outputs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const SUMS: usize = 16;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Digest {
    /// A hash of the inputs of the call that gave these outputs.
    pub inputs: String,
    /// The error that its run accepted.
    pub tolerance: f64,
    /// It is the user's, and not that of the precision.
    pub own_tolerance: bool,
    pub outputs: Vec<Sketch>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sketch {
    pub name: String,
    pub dims: Vec<usize>,
    /// Its values are labels, indices or text, of which only equality counts.
    pub exact: bool,
    /// It changes from call to call.
    pub random: bool,
    pub not_finite: u64,
    /// How far its values lie from their mean.
    pub spread: f32,
    /// Each sum is divided by the root of the number of values.
    pub sums: Vec<f32>,
}

impl Sketch {
    /// The error as a share of the spread, or for exact values the share of them that differ.
    pub fn distance(&self, other: &Self) -> f64 {
        let squares =
            self.sums.iter().zip(&other.sums).map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum::<f64>();
        if self.exact { squares.min(1.0) } else { squares.sqrt() / f64::from(self.spread.max(other.spread)).max(1e-6) }
    }
}
