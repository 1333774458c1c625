//! `run --max-slowdown`: each candidate against the baseline that it took turns with.

use schemars::JsonSchema;
use serde::Serialize;

use super::quality;
use crate::analysis::RowPair;
use crate::analysis::comparison::compared::Compared;
use crate::analysis::comparison::pair::with_baseline;
use crate::analysis::comparison::speedup::Verdict;
use crate::analysis::regression::gate::is_far_over;
use crate::decide::eligibility;
use crate::flags::repeat::to_settle;
use crate::record::{Candidate, Standing};
use crate::stats::FEWEST;
use crate::text::{list, percent, points, signed_percent};

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Gate {
    pub max_slowdown: f64,
    /// A sentence for each.
    pub failures: Vec<String>,
    pub not_judged: Vec<String>,
    /// A sentence for each candidate whose outputs passed.
    pub passed: Vec<String>,
}

impl Gate {
    pub fn judge(compared: &Compared) -> Option<Self> {
        let limit = compared.record.settings.max_slowdown?;
        let mut gate = Self { max_slowdown: limit, failures: Vec::new(), not_judged: Vec::new(), passed: Vec::new() };
        for row in compared.rows() {
            gate.add_outputs(row.candidate);
        }
        let is_asked_for = |pair: &&RowPair| compared.record.candidates[pair.pair.1].pads.is_none();
        let pairs: Vec<_> = with_baseline(&compared.comparisons).filter(is_asked_for).collect();
        for &RowPair { baseline, candidate, steady, .. } in &pairs {
            let slowdown = |speedup: f64| speedup.recip() - 1.0;
            let bounds = steady.low.zip(steady.high).map(|(low, high)| [high, low].map(slowdown).map(signed_percent));
            let bounds = bounds.map(|[low, high]| format!(" ({low} to {high})")).unwrap_or_default();
            let change = format!("{}{bounds} against that of {baseline}", signed_percent(slowdown(steady.speedup)));
            let is_over = slowdown(steady.speedup) > limit;
            match steady.verdict {
                Verdict::Slower if is_over => gate.failures.push(format!("The warm call of {candidate} is {change}.")),
                _ if is_far_over(slowdown(steady.speedup), limit) => {
                    let settle = to_settle(&compared.record);
                    let words = format!(
                        "The warm call of {candidate} is {change}. That is not proved, but it is far beyond noise. To settle it:"
                    );
                    gate.failures.push(format!("{words} `{settle}`"));
                }
                _ if steady.low.is_none() => gate
                    .not_judged
                    .push(format!("The warm call of {candidate} is {change}, in fewer than {FEWEST} rounds.")),
                _ if is_over => {
                    gate.not_judged.push(format!("The warm call of {candidate} is {change}, which may be noise."))
                }
                _ => {}
            }
        }
        let is_unchecked = |pair: &&&RowPair| {
            let both = [pair.pair.0, pair.pair.1].map(|index| &compared.record.candidates[index]);
            both.iter().all(|candidate| candidate.agreement.is_none())
                || both.iter().any(|candidate| !eligibility::unchecked(candidate).is_empty())
        };
        let unchecked = list(pairs.iter().filter(is_unchecked).map(|pair| &pair.candidate));
        if !unchecked.is_empty() {
            gate.not_judged.push(format!("The outputs of {unchecked} were not compared, or not all of them."));
        }
        if pairs.is_empty() {
            gate.not_judged.push("No candidate was measured beside a baseline.".to_owned());
        }
        Some(gate)
    }

    fn add_outputs(&mut self, candidate: &Candidate) {
        let name = &candidate.name;
        match (candidate.standing(), &candidate.quality, &candidate.agreement) {
            (Standing::Agrees | Standing::KeepsQuality, ..) => self.passed.extend(quality::sentence(name, candidate)),
            (Standing::Unproved | Standing::NotJudged, ..) => self.not_judged.extend(quality::doubt(candidate)),
            (Standing::LosesQuality, Some(quality), _) => {
                let [lost, limit] = [points(quality.loss.unwrap_or(0.0)), percent(quality.limit())];
                self.failures.push(format!("{name} loses {lost} of its quality, and {limit} is accepted."));
            }
            (Standing::Differs, _, Some(found)) => {
                self.failures.push(format!("The outputs of {name} differ from those of {}.", found.baseline));
            }
            _ => {}
        }
    }

    pub fn sentence(&self) -> String {
        let gate = format!("The gate of {}", percent(self.max_slowdown));
        match (&self.failures[..], &self.not_judged[..]) {
            ([], []) => format!("{gate} passed. {}", self.passed.join(" ")).trim_end().to_owned(),
            ([], doubts) => format!("{gate} is not judged. {}", doubts.join(" ")),
            (failures, _) => format!("{gate} failed. {}", failures.join(" ")),
        }
    }
}
