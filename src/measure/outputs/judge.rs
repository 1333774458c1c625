//! Collects each candidate's outputs, chooses the reference, and notes what is wrong with them.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use indicatif::ProgressBar;

use super::accuracy::Marks;
use super::agreement::{self, Outcome, Reference};
use super::case::Case;
use super::digest;
use crate::cache;
use crate::error::Result;
use crate::measure::process::{Context, Live, Runner};
use crate::model::{Element, Feed, Precision};
use crate::plan::{Conditions, Work};
use crate::record::{BlockKind, Candidate, EXPECTED, Obstacle, OutputFacts, Outsized};
use crate::text::{Millis, units};
use crate::vision::scores;
use crate::worker::protocol::{Outputs, Replay, Reply, Stage, Usage};

/// Fewer images are used when they take a candidate longer, or all the candidates more room.
const MOST_TIME: Duration = Duration::from_secs(15);
const MOST_BYTES: u64 = 1_000_000_000;
/// A coin that a model tosses can fall the same way a few times.
const MOST_REPEATS: usize = 12;
const REPEAT_TIME: Duration = Duration::from_millis(300);

/// Whom a candidate's outputs will be held against.
#[derive(Clone, Copy)]
pub struct Company {
    /// How many candidates do this work, itself included.
    rivals: usize,
    /// For its images, or its untimed sets.
    time: Duration,
}

impl Company {
    /// A replay's budget holds this time too. It cuts no variant short, which only its outputs can speak for.
    pub fn new(rivals: usize, has_variants: bool, conditions: &Conditions) -> Self {
        let share_ms =
            if has_variants { conditions.settings.timeout_ms } else { conditions.limit_ms / 6.0 / rivals as f64 };
        let share = conditions.replayed.as_ref().map(|_| units::duration(share_ms));
        Self { rivals, time: share.unwrap_or(MOST_TIME) }
    }

    /// A dozen settings may come, and the budget is for them all.
    pub fn in_a_search(budget_ms: Millis) -> Self {
        Self { rivals: 12, time: units::duration(budget_ms / 30.0).clamp(Duration::from_secs(1), MOST_TIME) }
    }
}

/// What one candidate gave.
pub struct Answers {
    index: usize,
    work: Arc<Work>,
    /// One for each set of inputs, then one for each later image or untimed set.
    cases: Vec<Case>,
    /// The outputs that changed when a call was repeated.
    varying: Vec<String>,
    marks: Option<Marks>,
}

impl Answers {
    pub fn collect(
        (index, runner): (usize, &mut Runner),
        live: &mut Live,
        Company { rivals, time }: Company,
        context: &Context,
        folder: &Path,
    ) -> Reply<Self> {
        let (work, conditions) = (Arc::clone(&runner.launch()?.work), &context.conditions);
        let (takes_images, begun) = (work.preprocess.is_some(), conditions.host.now());
        let unreadable = |cause| Stage::Input.said(cache::unwritable(folder, cause));
        // So far its calls have all had the one set of inputs, and a slow one is not made again for its outputs.
        let mut of_last_call = runner.is_slow() && work.sets.len() == 1 && runner.candidate.details.copies.is_none();
        let outsized = work.untimed.first().zip(work.recipe.outsized_share());
        if let Some((set, share)) = outsized {
            runner.candidate.details.outsized = Some(call_once(live, set, share)?);
            of_last_call = true;
        }
        let mut call = |name: &str, shape, image: Option<&Path>, set: Option<&Vec<Feed>>| {
            let of_last_call = std::mem::take(&mut of_last_call);
            let (file, image) = (folder.join(format!("outputs-{name}")), image.map(Path::to_owned));
            let forms = live.attempt(|worker, _| {
                worker.ask(Outputs { shape, set: set.cloned(), image, of_last_call, file: file.clone() })
            })?;
            Case::read(file, forms, shape == 0 && takes_images).map_err(unreadable)
        };
        let largest = outsized.map(|_| call("outsized", 0, None, None)).transpose()?;
        // That took the first set's place.
        let again = |shape: usize| work.sets.first().filter(|_| shape == 0 && outsized.is_some());
        let sets = (0..work.sets.len()).map(|shape| call(&shape.to_string(), shape, None, again(shape)));
        let (mut cases, mut varying) = (sets.collect::<Reply<Vec<_>>>()?, Vec::new());
        cases.extend(largest);
        // Without a random operator, only a change beyond rounding counts: a GPU adds in any order.
        let (is_random, precision) = (work.model.draws_random_numbers, runner.candidate.precision);
        let (repeats, tolerance) = if is_random {
            (MOST_REPEATS, 0.0)
        } else {
            (usize::from(!runner.is_slow()), conditions.tolerance.unwrap_or(0.0).max(precision.tolerance()))
        };
        let is_compared = rivals > 1 || !work.recipe.expected().is_empty();
        let repeats = if is_compared || is_random { repeats } else { 0 };
        for _ in 0..repeats {
            varying = agreement::changed(&cases[0], &call("again", 0, None, None)?, tolerance).map_err(unreadable)?;
            if !varying.is_empty() || conditions.host.now() - begun > REPEAT_TIME {
                break;
            }
        }
        let images = if takes_images && rivals > 1 { &conditions.image_set.timed[..] } else { &[] };
        let untimed = if rivals > 1 { &work.untimed[usize::from(outsized.is_some())..] } else { &[] };
        let later = images.iter().skip(1).map(|image| (Some(&**image), None));
        for (image, set) in later.chain(untimed.iter().map(|set| (None, Some(set)))) {
            let bytes = cases.iter().map(Case::bytes).sum::<u64>() * rivals as u64;
            if conditions.host.now() - begun > time || bytes > MOST_BYTES {
                break;
            }
            cases.push(call(&cases.len().to_string(), 0, image, set)?);
        }
        if !untimed.is_empty() {
            call("again", 0, None, work.sets.first())?;
        }
        Ok(Self { index, work, cases, varying, marks: None })
    }

    /// Adds its labels for every image, if accuracy is asked for.
    pub fn mark(&mut self, live: &mut Live, context: &mut Context, spinner: &ProgressBar) -> Reply<()> {
        let first = self.cases[0].outputs.first().map(|output| &output.form);
        // Wider whole numbers are indices, not scores.
        let scores =
            first.filter(|form| form.element.is_float() || matches!(form.element, Element::Uint8 | Element::Int8));
        let classes = scores.and_then(|form| scores::classes(&form.dims));
        self.marks = Marks::collect(live, (&self.work, classes), context, spinner)?;
        Ok(())
    }

    /// The least goes first. NaN is never right, and the model that was named is the original.
    fn doubt(&self, runner: &Runner) -> impl Ord + use<> {
        let (outputs, candidate) = (|| self.cases.iter().flat_map(|case| &case.outputs), &runner.candidate);
        let (has_nan, overflows) =
            (outputs().any(|output| output.nan > 0), outputs().any(|output| output.non_finite > 0));
        let is_unlike_the_program = candidate.as_seen == Some(false) && candidate.precision > Precision::Tf32;
        let Candidate { precision, setup, .. } = candidate;
        (has_nan, *precision, overflows, runner.is_other_export, is_unlike_the_program, !setup.is_base())
    }

    fn facts(&self, expected: &[Case]) -> OutputFacts {
        let mut facts = OutputFacts::default();
        for (number, case) in self.cases.iter().enumerate() {
            for (place, output) in case.outputs.iter().enumerate() {
                let wanted = expected.get(number).and_then(|case| case.outputs.get(place));
                let count = output.non_finite.saturating_sub(wanted.map_or(0, |wanted| wanted.non_finite));
                if count > 0 {
                    *facts.not_finite.entry(output.form.name.clone()).or_default() += count;
                }
            }
        }
        for (place, output) in self.cases[0].outputs.iter().enumerate() {
            let is_empty = |case: &Case| case.outputs.get(place).is_some_and(|output| output.form.count() == 0);
            // A decoder hands back the part of its cache that it does not use as nothing.
            if self.cases[..self.work.sets.len()].iter().all(is_empty) && !output.form.name.starts_with("present") {
                facts.empty.push(output.form.name.clone());
            }
        }
        facts
    }
}

fn call_once(live: &mut Live, set: &[Feed], share: f64) -> Reply<Outsized> {
    live.attempt(|worker, _| {
        let block = worker.ask(Replay { kind: BlockKind::NewShape, sets: vec![set.to_vec()], gap: None })?;
        Ok(Outsized { share, ms: block.ms.iter().sum(), peak_memory_bytes: worker.ask(Usage {})?.peak_memory_bytes })
    })
}

/// Judges each against the best that did the same work: of the earliest of the `earlier` stages that has one,
/// or else among themselves.
pub fn all(runners: &mut [Runner], earlier: &[Vec<Answers>], answers: &[Answers], context: &mut Context) -> Result<()> {
    let scratch = &context.conditions.scratch.path().to_owned();
    for own in answers {
        let is_alike = |other: &&Answers| other.work.inputs == own.work.inputs && other.work.load == own.work.load;
        let mut stages = earlier.iter().map(Vec::as_slice).chain([answers]);
        let best = stages
            .find_map(|stage| stage.iter().filter(is_alike).min_by_key(|other| other.doubt(&runners[other.index])));
        let best = best.unwrap_or(own);
        let files = own.work.recipe.expected().iter().enumerate();
        let expected =
            files.map(|(number, outputs)| Case::from_stored(outputs, scratch.join(format!("expected-{number}"))));
        let expected = expected.collect::<io::Result<Vec<_>>>().map_err(|cause| cache::unwritable(scratch, cause))?;
        let mut facts = OutputFacts { random: best.varying.clone(), ..own.facts(&expected) };
        let (candidate, other) = (&runners[own.index].candidate, &runners[best.index].candidate);
        let (name, cases) = if expected.is_empty() { (&other.name[..], &best.cases) } else { (EXPECTED, &expected) };
        let reference = Reference { name, cases, random: &best.varying, is_expected: !expected.is_empty() };
        let outlets = own.work.model.outputs.iter();
        let mut agreement = None;
        if reference.is_expected || best.index != own.index {
            let judge = if reference.is_expected { candidate } else { other };
            let outcome = against(&reference, (candidate, &own.cases), judge, context);
            Outcome { agreement, not_compared: facts.not_compared } =
                outcome.map_err(|cause| cache::unwritable(scratch, cause))?;
            let others =
                outlets.filter(|outlet| own.cases[0].outputs.iter().all(|output| output.form.name != outlet.name));
            facts.not_compared.extend(others.map(|outlet| (outlet.name.clone(), Obstacle::NotATensor)));
        } else if own.work.inputs.is_apart() && answers.iter().any(|other| !other.work.inputs.is_apart()) {
            facts.not_compared = outlets.map(|outlet| (outlet.name.clone(), Obstacle::OtherInputs)).collect();
        }
        let tolerance = context.conditions.tolerance.unwrap_or(candidate.precision.tolerance());
        let digest =
            digest::make(&own.cases[0], &own.work, &context.conditions.image_set.timed, tolerance, &own.varying);
        facts.digest = Some(digest.map_err(|cause| cache::unwritable(scratch, cause))?);
        let Conditions { settings, warnings, .. } = &mut context.conditions;
        let (compared, all) = (own.cases.len().min(best.cases.len()), own.work.sets.len() + own.work.untimed.len());
        if agreement.is_some() && !own.work.untimed.is_empty() && compared < all {
            let model = &candidate.workload.model;
            warnings.add(format!(
                "{model} is judged on {compared} of its {all} kept inputs; a larger --budget has time for more"
            ));
        }
        let is_believed = best.marks.as_ref().is_some_and(|marks| marks.is_believed(&other.name, warnings));
        let both = if best.index == own.index { None } else { own.marks.as_ref().zip(best.marks.as_ref()) };
        let loss = both.and_then(|(own, best)| own.loss((&other.name, best), is_believed, settings.max_drop));
        let candidate = &mut runners[own.index].candidate;
        (candidate.accuracy, candidate.loss) = (own.marks.as_ref().and_then(Marks::accuracy), loss);
        (candidate.agreement, candidate.outputs) = (agreement, Some(facts));
    }
    Ok(())
}

/// The coarser of the two precisions decides what is accepted.
fn against(
    reference: &Reference,
    (candidate, cases): (&Candidate, &[Case]),
    other: &Candidate,
    context: &Context,
) -> io::Result<Outcome> {
    let tolerance = context.conditions.tolerance.unwrap_or(candidate.precision.max(other.precision).tolerance());
    agreement::compare(reference, cases, tolerance, !candidate.model.untrained && !other.model.untrained)
}
