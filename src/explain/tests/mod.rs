//! What is decided and said of made-up records.

mod capacity;
mod findings;
mod program;
mod recommendation;
mod regression;
mod replay;
mod shipping;
mod verdicts;
mod waste;

use crate::explain::{Explanation, Part};
use crate::record::Record;

fn explained(record: Record) -> Part {
    Explanation::new(vec![record]).parts.remove(0)
}

/// The recommendation and its reasons.
fn opening(record: Record) -> Vec<String> {
    let explanation = Explanation::new(vec![record]);
    [explanation.recommendation()]
        .into_iter()
        .chain(explanation.reasons().into_iter().map(ToString::to_string))
        .collect()
}
