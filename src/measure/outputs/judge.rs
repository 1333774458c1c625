//! Chooses the reference, and notes how far each candidate's outputs are from it.

use std::io;

use super::agreement::{self, OutputComparison, Reference, Tolerance};
use super::answers::{Answers, Limit};
use super::case::Case;
use super::digest;
use crate::cache;
use crate::error::Result;
use crate::measure::process::Runner;
use crate::plan::Conditions;
use crate::record::{EXPECTED, Obstacle, OutputFacts};
use crate::text::{count, counted};

/// Judges each against the best that did the same work: of the earliest of the `earlier` stages that has one,
/// or else among themselves. For each, it gives the index of the sample on which it is furthest off.
pub fn all(
    runners: &mut [Runner],
    earlier: &[Vec<Answers>],
    answers: &[Answers],
    conditions: &mut Conditions,
) -> Result<Vec<usize>> {
    let has_usual_inputs = answers.iter().any(|other| !other.work.inputs.is_apart());
    let mut worst = Vec::new();
    for answered in answers {
        let is_alike =
            |other: &&Answers| other.work.inputs == answered.work.inputs && other.work.load == answered.work.load;
        let mut stages = earlier.iter().map(Vec::as_slice).chain([answers]);
        let best = stages
            .find_map(|stage| stage.iter().filter(is_alike).min_by_key(|other| other.doubt(&runners[other.index])));
        let best = best.unwrap_or(answered);
        let case = compare(runners, [answered, best], has_usual_inputs, conditions);
        let case = case.map_err(|cause| cache::unwritable(conditions.scratch.path(), cause))?;
        worst.push(answered.sources.get(case).copied().unwrap_or(0));

        let name = runners[best.index].candidate.name.clone();
        let candidate = &mut runners[answered.index].candidate;
        if answered.unseen.is_none() {
            answered.gist.mark(candidate);
        }
        if best.index == answered.index {
            answered.gist.check_truth(&name, &mut conditions.warnings);
        } else {
            answered.gist.judge(&name, &best.gist, candidate, &mut conditions.warnings);
        }
    }
    Ok(worst)
}

/// Compares outputs value by value, and gives the index of the worst case.
fn compare(
    runners: &mut [Runner],
    [answers, best]: [&Answers; 2],
    has_usual_inputs: bool,
    conditions: &Conditions,
) -> io::Result<usize> {
    let files = answers.work.recipe.expected().iter().enumerate();
    let file = |number| conditions.scratch.path().join(format!("expected-{number}"));
    let expected = files.map(|(number, outputs)| Case::from_stored(outputs, file(number)));
    let expected = expected.collect::<io::Result<Vec<_>>>()?;
    let mut facts = OutputFacts { random: best.varying.clone(), ..answers.facts(&expected) };
    let candidate = &runners[answers.index].candidate;
    let other = &runners[best.index].candidate;
    let (name, cases) = if expected.is_empty() { (&other.name[..], &best.cases) } else { (EXPECTED, &expected) };
    let reference = Reference { name, cases, random: &best.varying, is_expected: !expected.is_empty() };

    let outlets = answers.work.model.outputs.iter();
    let mut outcome = OutputComparison::default();
    if reference.is_expected || best.index != answers.index {
        let other = if reference.is_expected { candidate } else { other };
        // The coarser of the two precisions decides what is accepted.
        let tolerance = Tolerance::new(conditions.tolerance, candidate.setup.precision.max(other.setup.precision));
        let has_labels = !candidate.model.untrained && !other.model.untrained && answers.gist.is_of_classes();
        outcome = agreement::compare(&reference, &answers.cases, tolerance, has_labels)?;
        let others =
            outlets.filter(|outlet| answers.cases[0].outputs.iter().all(|output| output.form.name != outlet.name));
        outcome.not_compared.extend(others.map(|outlet| (outlet.name.clone(), Obstacle::NotATensor)));
    } else if answers.work.inputs.is_apart() && has_usual_inputs {
        outcome.not_compared = outlets.map(|outlet| (outlet.name.clone(), Obstacle::OtherInputs)).collect();
    }

    let tolerance = Tolerance::new(conditions.tolerance, candidate.setup.precision);
    facts.digest =
        Some(digest::make(&answers.cases[0], &answers.work, &conditions.image_set.timed, tolerance, &answers.varying)?);
    facts.not_compared = outcome.not_compared;
    let candidate = &mut runners[answers.index].candidate;
    candidate.agreement = outcome.agreement;
    candidate.outputs = Some(facts);
    Ok(outcome.worst_case)
}

pub fn warn_of_unseen(runners: &[Runner], answers: &[Answers], conditions: &mut Conditions) {
    let all = answers.iter().filter_map(|answered| Some((answered, answered.unseen?)));
    let Some((answers, (unseen, limit))) = all.max_by_key(|(_, (unseen, _))| *unseen) else { return };
    let model = &runners[answers.index].candidate.workload.model;
    let all = answers.work.samples(&conditions.image_set).len();
    let why = match limit {
        Limit::Room => "more outputs would take over 1 GB",
        Limit::Budget => "a larger --budget has time for more",
        Limit::FirstPart => "those show a loss far beyond the limit",
        Limit::Time => "to use them all, give --max-drop",
    };
    let seen = count((all - unseen) as u64);
    let all = counted(all, "sample");
    conditions.warnings.add(format!("{model} is judged on {seen} of its {all}; {why}"));
}
