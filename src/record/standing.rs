//! The one rule for what a candidate's outputs are known to be worth.

use schemars::JsonSchema;
use serde::Serialize;

use super::candidate::Candidate;
use super::quality::Quality;
use crate::model::Precision;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    /// It is the reference, or nothing could be compared.
    NotCompared,
    /// Its error is within fp32's tolerance, or the user's own.
    Agrees,
    /// The whole interval of its loss is within the limit.
    KeepsQuality,
    /// The interval reaches over the limit.
    Unproved,
    /// Only the wide tolerance of a lower precision speaks for it.
    NotJudged,
    LosesQuality,
    Differs,
}

impl Candidate {
    /// `--max-drop` stands in for the tolerance, but covers no other shape or NaN.
    pub fn standing(&self) -> Standing {
        let found = self.agreement.as_ref();
        let is_within_drop = self.is_within_drop();
        match (is_within_drop, found) {
            (Some(false), _) => return Standing::LosesQuality,
            (None, Some(found)) if !found.agrees => return Standing::Differs,
            _ => {}
        }

        let agreeing = found.filter(|found| found.agrees);
        let is_tight = agreeing.is_some_and(|found| found.max_rel_error <= Precision::Fp32.tolerance());
        let is_tolerated = agreeing.is_some_and(|found| found.own_tolerance);
        if is_tight || (is_tolerated && is_within_drop.is_none()) {
            return Standing::Agrees;
        }

        match &self.quality {
            Some(quality @ Quality { low: Some(low), high: Some(high), .. }) => {
                if *low > quality.limit() {
                    Standing::LosesQuality
                } else if *high > quality.limit() {
                    Standing::Unproved
                } else if quality.left_out.is_empty() || is_tolerated {
                    Standing::KeepsQuality
                } else {
                    Standing::NotJudged
                }
            }
            _ if found.is_some() => Standing::NotJudged,
            _ => Standing::NotCompared,
        }
    }

    /// Whether its outputs rule it out.
    pub fn disagrees(&self) -> bool {
        matches!(self.standing(), Standing::Differs | Standing::LosesQuality)
    }

    /// Whether a recommendation of it needs a warning. TF32 gets none unasked, since NVIDIA's cards use it by default.
    pub fn is_in_doubt(&self) -> bool {
        let has_limit = self.quality.as_ref().is_some_and(|quality| quality.max_drop.is_some());
        matches!(self.standing(), Standing::Unproved | Standing::NotJudged)
            && (has_limit || self.setup.precision > Precision::Tf32)
    }

    /// Whether its outputs have another shape than the reference's, or other NaNs.
    pub fn is_malformed(&self) -> bool {
        self.agreement.as_ref().is_some_and(|found| found.mismatch.is_some())
    }

    /// `None` unless `--max-drop` was given, and decides whether it may be recommended.
    pub fn is_within_drop(&self) -> Option<bool> {
        if self.is_malformed() {
            return None;
        }
        let quality = self.quality.as_ref()?;
        // 1 of 100 is within 1%, however the two were rounded.
        Some(quality.loss? <= quality.max_drop? + 1e-12)
    }

    /// `None` unless its loss was measured.
    pub fn measured_quality(&self) -> Option<&Quality> {
        self.quality.as_ref().filter(|quality| quality.loss.is_some())
    }

    /// What every table and chart says after the name of a candidate that is ruled out.
    pub fn flag(&self) -> &'static str {
        match self.standing() {
            Standing::LosesQuality => " (loses quality)",
            Standing::Differs => " (outputs differ)",
            _ => "",
        }
    }
}
