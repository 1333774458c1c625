//! What a rule looks at, and what it answers with.

use crate::analysis::comparison::compared::{Compared, Row};
use crate::analysis::comparison::speedup::{Speedup, Verdict};
use crate::analysis::figures::level;
use crate::provider::Setup;
use crate::record::BlockKind;
use crate::text::{Message, Millis};

/// A cost per call is ranked against a one-off cost over this many calls.
const CALLS_AT_STAKE: f64 = 1000.0;
/// A slowdown below this is not worth a finding.
pub const NOTABLE: f64 = 1.25;

pub struct Evidence {
    pub at_stake_ms: Option<Millis>,
    pub evidence: String,
    pub advice: Message,
}

/// A row, and the others that do the same work.
pub struct RowInContext<'a> {
    pub compared: &'a Compared,
    pub row: Row<'a>,
    pub rivals: Vec<Row<'a>>,
}

impl RowInContext<'_> {
    pub fn steady(&self) -> Millis {
        self.row.figures.phases.steady.ms
    }

    /// How much slower steady calls are than the reference calls of the same process, if notably.
    pub fn slower_than(&self, reference: BlockKind) -> Option<f64> {
        let model = &self.row.candidate.model;
        let pair = |round| level(round, BlockKind::Steady, model).zip(level(round, reference, model));
        let pairs = self.row.candidate.rounds.iter().filter_map(pair);
        let ratio = Speedup::from_pairs(pairs, 0.05);
        (ratio.verdict == Verdict::Faster && ratio.speedup >= NOTABLE).then_some(ratio.speedup)
    }

    /// Reports on the searches conflict, so it is to be measured, not set.
    pub fn or_convolution_search(&self, advice: &str) -> String {
        let setup = &self.row.candidate.setup;
        let searches_otherwise = |other: &Setup| other.provider == setup.provider && other.other_search().is_none();
        let is_measured = self.rivals.iter().any(|rival| searches_otherwise(&rival.candidate.setup));
        match setup.other_search() {
            Some(option) if !is_measured => {
                format!("{advice} Another convolution search may help too: add --ep {}:{option}.", setup.provider)
            }
            _ => advice.to_owned(),
        }
    }
}

pub fn once(at_stake_ms: Millis, evidence: String, advice: impl Into<Message>) -> Option<Evidence> {
    Some(Evidence { at_stake_ms: Some(at_stake_ms), evidence, advice: advice.into() })
}

pub fn per_call(at_stake_ms: Millis, evidence: String, advice: impl Into<Message>) -> Option<Evidence> {
    once(at_stake_ms * CALLS_AT_STAKE, evidence, advice)
}

/// Makes a finding that casts doubt on the figures or the outputs. No time outweighs it.
pub fn doubt(evidence: String, advice: impl Into<Message>) -> Option<Evidence> {
    Some(Evidence { at_stake_ms: None, evidence, advice: advice.into() })
}
