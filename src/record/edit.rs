//! What an edit of a program would gain, as measured on the kept calls of one of its models.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::finding_code::FindingCode;
use crate::text::Millis;

/// Another way of making the same calls.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Way {
    /// Each call is padded only to its longest row.
    Trimmed,
    /// The rows are also sorted by length before they are put into calls.
    Sorted,
    /// Each call has so many rows.
    Batched(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Twin {
    pub way: Way,
    /// The time of the model's calls as they are, over their time in this way. It is not the program's gain.
    pub speedup: f64,
    pub agrees: bool,
    pub max_rel_error: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    /// The finding that it cures, and the model that this is about.
    pub code: FindingCode,
    pub model: String,
    /// The wall time of that model's calls in the program.
    pub calls_ms: Millis,
    /// It is empty if the calls could not be made again, or their answers could not be compared.
    pub twins: Vec<Twin>,
}

impl Edit {
    /// The fastest way that gives the same answers.
    pub fn best(&self) -> Option<&Twin> {
        self.twins.iter().filter(|twin| twin.agrees).max_by(|one, other| one.speedup.total_cmp(&other.speedup))
    }
}
