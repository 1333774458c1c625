//! Collects a candidate's outputs: for each set of inputs, and then for each of the user's samples.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indicatif::ProgressBar;

use super::agreement;
use super::case::Case;
use super::quality::Gist;
use crate::cache;
use crate::decide::eligibility::is_variant;
use crate::failure::{Code, Failure};
use crate::measure::process::{Context, Live, Runner};
use crate::model::tensor::Form;
use crate::model::{Feed, Precision, RewriteStep};
use crate::plan::{Conditions, Sample, Work};
use crate::record::{BlockKind, OutputFacts, Outsized};
use crate::text::{Millis, units};
use crate::worker::protocol::{Fault, Outputs, Replay, Reply, Stage, Usage};

/// Where no quality is at stake, fewer samples are used when they take a candidate longer.
const MOST_TIME: Duration = Duration::from_secs(15);
/// All the candidates' outputs together may take so much room. Later samples leave only their gist.
const MOST_BYTES: u64 = 1_000_000_000;
/// So many samples are judged first. They show a large loss of quality as well as all would.
const FIRST_PART: usize = 2000;
/// A coin that a model tosses can fall the same way a few times.
const MOST_REPEATS: usize = 12;
const REPEAT_TIME: Duration = Duration::from_millis(300);

/// Whom a candidate's outputs will be held against.
#[derive(Clone, Copy)]
pub struct Company {
    /// How many candidates do this work, itself included.
    rivals: usize,
    /// The time that a candidate has for its samples, and what sets that.
    pub time: Duration,
    limit: Limit,
}

impl Company {
    /// A replay's budget holds this time too. It cuts no variant short, which only its outputs can speak for.
    pub fn new(rivals: &[&Runner], conditions: &Conditions) -> Self {
        let settings = &conditions.settings;
        let may_lose = |runner: &&Runner| {
            runner.is_other_export
                || is_variant(&runner.candidate)
                || runner.candidate.setup.precision > Precision::Tf32
        };
        let time = match conditions.replayed {
            _ if settings.max_drop.or(settings.max_slowdown).is_some() => Duration::MAX,
            Some(_) if !rivals.iter().any(|runner| is_variant(&runner.candidate)) => {
                units::duration(conditions.limit_ms / 10.0 / rivals.len().max(1) as f64)
            }
            _ if rivals.iter().any(may_lose) => Duration::MAX,
            _ => MOST_TIME,
        };
        Self {
            rivals: rivals.len(),
            time,
            limit: if conditions.replayed.is_some() { Limit::Budget } else { Limit::Time },
        }
    }

    /// A dozen settings may come, and the budget is for them all.
    pub fn in_a_search(budget_ms: Millis) -> Self {
        let time = units::duration(budget_ms / 30.0).clamp(Duration::from_secs(1), MOST_TIME);
        Self { rivals: 12, time, limit: Limit::Budget }
    }
}

/// What one candidate gave.
pub struct Answers {
    pub index: usize,
    pub work: Arc<Work>,
    /// One for each set of inputs, then one for each later sample that there is room for.
    pub cases: Vec<Case>,
    /// The index of each case's sample.
    pub sources: Vec<usize>,
    /// The outputs that changed when a call was repeated.
    pub varying: Vec<String>,
    pub gist: Gist,
    /// How many samples were left, and why.
    pub unseen: Option<(usize, Limit)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    Room,
    Time,
    Budget,
    /// The rest follow, unless these settle it.
    FirstPart,
}

/// Makes calls, and keeps their outputs in its folder.
struct SampleCaller<'a> {
    live: &'a mut Live,
    folder: &'a Path,
    takes_images: bool,
    /// The next outputs are those of the call that was made last.
    of_last_call: bool,
}

impl SampleCaller<'_> {
    fn call(&mut self, name: &str, shape: usize, set: Option<&Vec<Feed>>) -> Reply<Case> {
        let asked = self.request(name, shape, None, set);
        let file = asked.file.clone();
        let forms = self.live.attempt(|worker, _| worker.ask(asked))?;
        self.read(file, forms, shape)
    }

    /// An image that cannot be read gives its failure, and the worker lives on.
    fn call_with(&mut self, Sample { index, set, image, .. }: &Sample) -> Reply<Result<Case, Failure>> {
        let asked = self.request(&format!("sample-{index}"), 0, image.cloned(), image.is_none().then_some(set));
        let file = asked.file.clone();
        let forms = self.live.attempt(|worker, _| match worker.ask(asked) {
            Err(Fault { stage: Stage::Input, failure, .. }) if image.is_some() && failure.code == Code::BadInput => {
                Ok(Err(failure))
            }
            reply => reply.map(Ok),
        })?;
        match forms {
            Ok(forms) => self.read(file, forms, 0).map(Ok),
            Err(failure) => Ok(Err(*failure)),
        }
    }

    fn request(&mut self, name: &str, shape: usize, image: Option<PathBuf>, set: Option<&Vec<Feed>>) -> Outputs {
        let of_last_call = std::mem::take(&mut self.of_last_call);
        let file = self.folder.join(format!("outputs-{name}"));
        Outputs { shape, set: set.cloned(), image, of_last_call, file }
    }

    fn read(&self, file: PathBuf, forms: Vec<Form>, shape: usize) -> Reply<Case> {
        Case::read(file, forms, shape == 0 && self.takes_images).map_err(|cause| self.unreadable(cause))
    }

    fn unreadable(&self, cause: io::Error) -> Fault {
        Stage::Input.said(cache::unwritable(self.folder, cause))
    }
}

impl Answers {
    pub fn collect(
        index: usize,
        runner: &mut Runner,
        live: &mut Live,
        company: Company,
        context: &mut Context,
        folder: &Path,
        spinner: &ProgressBar,
    ) -> Reply<Self> {
        let work = Arc::clone(&runner.launch()?.work);
        let conditions = &mut context.conditions;
        let begun = conditions.host.now();
        // So far its calls have all had the one set of inputs, and a slow one is not made again for its outputs.
        let mut of_last_call = runner.is_slow() && work.sets.len() == 1 && runner.candidate.details.copies.is_none();
        let outsized = work.untimed.first().zip(work.recipe.outsized_share());
        if let Some((set, share)) = outsized {
            runner.candidate.details.outsized = Some(call_once(live, set, share)?);
            of_last_call = true;
        }
        let mut caller = SampleCaller { live, folder, takes_images: work.preprocess.is_some(), of_last_call };
        let largest = outsized.map(|_| caller.call("outsized", 0, None)).transpose()?;
        // That took the first set's place.
        let again = |shape: usize| if shape == 0 && outsized.is_some() { work.sets.first() } else { None };
        let sets = (0..work.sets.len()).map(|shape| caller.call(&shape.to_string(), shape, again(shape)));
        let mut cases = sets.collect::<Reply<Vec<_>>>()?;
        let mut varying = Vec::new();
        cases.extend(largest);

        // Without a random operator, only a change beyond rounding counts: a GPU adds in any order.
        let is_random = work.model.draws_random_numbers;
        let precision = runner.candidate.setup.precision;
        let (repeats, tolerance) = if is_random {
            (MOST_REPEATS, 0.0)
        } else {
            (usize::from(!runner.is_slow()), conditions.tolerance.unwrap_or(0.0).max(precision.tolerance()))
        };
        let is_compared = company.rivals > 1 || !work.recipe.expected().is_empty();
        for _ in 0..if is_compared || is_random { repeats } else { 0 } {
            let again = caller.call("again", 0, None)?;
            varying = agreement::changed(&cases[0], &again, tolerance).map_err(|cause| caller.unreadable(cause))?;
            if !varying.is_empty() || conditions.host.now() - begun > REPEAT_TIME {
                break;
            }
        }

        let gist = spinner.suspend(|| Gist::new(&work, &cases[0], conditions));
        let gist = gist.map_err(|cause| caller.unreadable(cause))?;
        let mut answers = Self { index, work, cases, sources: Vec::new(), varying, gist, unseen: None };
        if is_compared || answers.gist.has_truth() {
            answers.add_samples(&mut caller, company, context, spinner)?;
        }
        Ok(answers)
    }

    pub fn has_paused(&self) -> bool {
        matches!(self.unseen, Some((_, Limit::FirstPart)))
    }

    /// Adds the samples that follow the first part.
    pub fn go_on(
        &mut self,
        live: &mut Live,
        company: Company,
        context: &mut Context,
        folder: &Path,
        spinner: &ProgressBar,
    ) -> Reply<()> {
        if !self.has_paused() {
            return Ok(());
        }
        let takes_images = self.work.preprocess.is_some();
        self.add_samples(
            &mut SampleCaller { live, folder, takes_images, of_last_call: false },
            company,
            context,
            spinner,
        )
    }

    fn add_samples(
        &mut self,
        caller: &mut SampleCaller,
        company: Company,
        context: &mut Context,
        spinner: &ProgressBar,
    ) -> Reply<()> {
        let Context { conditions: Conditions { image_set, warnings, host, .. }, pulse, .. } = context;
        let work = &self.work;
        let begun = host.now();
        let doing = spinner.message();
        let has_truth = self.gist.has_truth();
        let time = if has_truth && company.limit == Limit::Time { Duration::MAX } else { company.time };
        let mut samples = work.samples(image_set);
        let mut called = if caller.takes_images { 1 } else { self.cases.len() };
        let left = self.unseen.take().map(|(left, _)| left);
        // Samples may lie in the order of their classes or their subjects, and not all may be used.
        if caller.takes_images {
            samples.retain(|sample| has_truth || sample.role.judges());
            samples.sort_by_key(|sample| (sample.image != image_set.timed.first(), sample.index.reverse_bits()));
        } else {
            // Those that have been called stay in front.
            let first = work.sets.len() + usize::from(work.recipe.outsized_share().is_some());
            samples.sort_by_key(|sample| (sample.index.min(first), sample.index.reverse_bits()));
        }
        if let Some(left) = left {
            called = samples.len() - left;
        } else {
            let source = |case: usize| if caller.takes_images { samples[0].index } else { case };
            self.sources = (0..self.cases.len()).map(source).collect();
            for (sample, case) in samples.iter().zip(&self.cases).take(called) {
                self.gist.add(sample, case, work).map_err(|cause| caller.unreadable(cause))?;
            }
        }
        let may_pause = left.is_none() && time == Duration::MAX && !has_truth && self.gist.has_measure();

        let mut bytes: u64 = self.cases.iter().map(Case::bytes).sum();
        for (done, sample @ Sample { index, image, role, .. }) in samples.iter().enumerate().skip(called) {
            let has_room = bytes * company.rivals as u64 <= MOST_BYTES;
            let is_late = host.now() - begun > time;
            if is_late || !(has_room || self.gist.has_measure()) {
                self.unseen = Some((samples.len() - done, if is_late { company.limit } else { Limit::Room }));
                break;
            }
            if may_pause && done == FIRST_PART && samples.len() >= 2 * FIRST_PART {
                self.unseen = Some((samples.len() - done, Limit::FirstPart));
                break;
            }
            spinner.set_message(format!("{doing}; sample {} of {}", done + 1, samples.len()));
            pulse.set(spinner.message());
            let case = match caller.call_with(sample)? {
                Ok(case) => case,
                Err(failure) => {
                    spinner.suspend(|| warnings.add(format!("skipped: {failure}")));
                    continue;
                }
            };
            self.gist.add(sample, &case, work).map_err(|cause| caller.unreadable(cause))?;
            if has_room && (role.judges() || image.is_none()) {
                bytes += case.bytes();
                self.cases.push(case);
                self.sources.push(*index);
            }
        }
        if !caller.takes_images && samples.len() > called {
            caller.call("again", 0, work.sets.first())?;
        }
        Ok(())
    }

    /// The least goes first. NaN is never right, and the model that was named is the original.
    pub fn doubt(&self, runner: &Runner) -> impl Ord + use<> {
        let outputs = || self.cases.iter().flat_map(|case| &case.outputs);
        let candidate = &runner.candidate;
        let has_nan = outputs().any(|output| output.nan > 0);
        let overflows = outputs().any(|output| output.non_finite > 0);
        let is_unlike_the_program = candidate.as_seen == Some(false) && candidate.setup.precision > Precision::Tf32;
        let setup = &candidate.setup;
        // In fp32 it is finer than its original, and must still give that one's answers.
        let is_widened = candidate.rewrites.iter().any(|rewrite| rewrite.has(RewriteStep::Fp32));
        (
            has_nan,
            is_widened,
            setup.precision,
            overflows,
            runner.is_other_export,
            is_unlike_the_program,
            !setup.is_base(),
        )
    }

    pub fn facts(&self, expected: &[Case]) -> OutputFacts {
        let mut facts = OutputFacts::default();
        for (number, case) in self.cases.iter().enumerate() {
            for (index, output) in case.outputs.iter().enumerate() {
                let wanted = expected.get(number).and_then(|case| case.outputs.get(index));
                let count = output.non_finite.saturating_sub(wanted.map_or(0, |wanted| wanted.non_finite));
                if count > 0 {
                    *facts.not_finite.entry(output.form.name.clone()).or_default() += count;
                }
            }
        }
        for (index, output) in self.cases[0].outputs.iter().enumerate() {
            let is_empty = |case: &Case| case.outputs.get(index).is_some_and(|output| output.form.count() == 0);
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
