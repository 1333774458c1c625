//! A model that epbench made, and that computes what its original does.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Places, RewriteStep};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Rewrite {
    /// The name of the original model.
    pub from: String,
    /// The name of the new one, which is written to the report's private folder. It is null if nothing changed.
    pub file: Option<String>,
    pub changes: Vec<Places>,
    /// The steps that failed, or with which the answers were others.
    pub left_out: Vec<RewriteStep>,
}

impl Rewrite {
    pub fn has(&self, step: RewriteStep) -> bool {
        self.changes.iter().any(|change| change.step == step)
    }
}
