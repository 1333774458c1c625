//! The figures of a program's own runs, and each set-up against the program's own.

use super::comparison::risk::Risk;
use super::comparison::speedup::Speedup;
use super::figures::Estimate;
use crate::record::{Candidate, Measure, ModelRun, Record, Whole};
use crate::text::distinct;

/// Of any figure of a run. It holds bytes as it does times.
pub fn estimate(candidate: &Candidate, figure: impl Fn(&Whole) -> f64) -> Estimate {
    Estimate::from_values(candidate.runs().map(figure))
}

/// The same for one model, over the runs that had it.
pub fn of_model(candidate: &Candidate, name: &str, figure: impl Fn(&ModelRun) -> Option<f64>) -> Option<Estimate> {
    let values: Vec<_> = runs_of_model(candidate, name).filter_map(figure).collect();
    (!values.is_empty()).then(|| Estimate::from_values(values))
}

pub fn runs_of_model<'a>(candidate: &'a Candidate, name: &str) -> impl Iterator<Item = &'a ModelRun> {
    candidate.runs().flat_map(|run| &run.models).filter(move |model| model.name == name)
}

pub fn model_names<'a>(candidates: impl IntoIterator<Item = &'a Candidate>) -> Vec<&'a String> {
    distinct(candidates.into_iter().flat_map(Candidate::runs).flat_map(|run| &run.models).map(|model| &model.name))
}

/// The measured candidates of a program's record. Their rounds are pairs.
pub struct Field<'a> {
    pub baseline: &'a Candidate,
    pub others: Vec<&'a Candidate>,
    pub measure: Measure,
    /// The chance that one interval misses.
    risk: f64,
}

impl<'a> Field<'a> {
    /// `None` unless it is of a program, whose own set-up was measured.
    pub fn from_record(record: &'a Record) -> Option<Self> {
        let (baseline, others) = record.candidates.split_first().filter(|(first, _)| first.is_measured())?;
        let others: Vec<_> = others.iter().filter(|other| other.is_measured()).collect();
        let risk = Risk::for_pairs(record, others.len()).for_one_question();
        Some(Self { baseline, others, measure: record.subject.as_ref()?.measure, risk })
    }

    /// Over the baseline, in what the candidates are judged by.
    pub fn gain(&self, candidate: &Candidate) -> Speedup {
        self.between(self.baseline, candidate, self.measure)
    }

    pub fn between(&self, baseline: &Candidate, candidate: &Candidate, measure: Measure) -> Speedup {
        let pairs = baseline.runs().zip(candidate.runs());
        Speedup::from_pairs(pairs.map(|(one, other)| (one.value(measure), other.value(measure))), self.risk)
    }
}
