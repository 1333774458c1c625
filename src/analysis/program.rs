//! The figures of a program's own runs.

use super::figures::Estimate;
use crate::record::{Candidate, ModelRun, ProgramRun};
use crate::stats::Median;
use crate::text::distinct;
use crate::text::units::Millis;

/// Gives the median of a size or a count over a candidate's runs, with its interval.
pub fn median_of(candidate: &Candidate, figure: impl Fn(&ProgramRun) -> f64) -> Median {
    Median::from_values(candidate.runs().map(figure))
}

/// Gives the median of a time over a candidate's runs, with its interval.
pub fn estimate(candidate: &Candidate, figure: impl Fn(&ProgramRun) -> Millis) -> Estimate {
    median_of(candidate, figure).into()
}

/// Gives the median of a figure of one model, over the runs that had that model.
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

/// Gives the providers that a candidate's models ran on.
pub fn providers(candidate: &Candidate) -> Vec<&String> {
    distinct(candidate.runs().flat_map(|run| &run.models).map(|model| &model.provider))
}
