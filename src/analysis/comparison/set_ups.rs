//! A program's set-ups against its own.

use super::risk::Risk;
use super::speedup::Speedup;
use crate::record::{Candidate, Measure, Record};

/// The measured candidates of a program's record. Their rounds are pairs.
pub struct SetUps<'a> {
    pub baseline: &'a Candidate,
    pub others: Vec<&'a Candidate>,
    pub measure: Measure,
    /// The chance that one interval misses.
    risk: f64,
}

impl<'a> SetUps<'a> {
    /// `None` unless it is of a program, whose own set-up was measured.
    pub fn from_record(record: &'a Record) -> Option<Self> {
        let (baseline, others) = record.candidates.split_first().filter(|(first, _)| first.is_measured())?;
        let others: Vec<_> = others.iter().filter(|other| other.is_measured()).collect();
        let risk = Risk::of_one_question(record, others.len());
        Some(Self { baseline, others, measure: record.program()?.measure, risk })
    }

    /// A candidate's speed-up over the baseline, in the measure that decides.
    pub fn gain(&self, candidate: &Candidate) -> Speedup {
        self.between(self.baseline, candidate, self.measure)
    }

    pub fn between(&self, baseline: &Candidate, candidate: &Candidate, measure: Measure) -> Speedup {
        let pairs = baseline.runs().zip(candidate.runs());
        Speedup::from_pairs(pairs.map(|(one, other)| (one.value(measure), other.value(measure))), self.risk)
    }
}
