//! Has a classifier label every image, and holds that against the folders' names and the reference.

use std::path::Path;

use indicatif::ProgressBar;

use crate::failure::Code;
use crate::measure::process::{Context, Live};
use crate::plan::{Conditions, Work};
use crate::progress::Warnings;
use crate::record::{Accuracy, Loss};
use crate::text::{count, counted, list_some, whole_percent};
use crate::vision::classes::Truth;
use crate::worker::protocol::{Classify, Reply, Stage};

const TOP: usize = 5;
/// A reference that is right less often has the wrong labels or preprocessing, and nothing to lose.
const LEAST_BELIEVED: f64 = 0.25;

/// One candidate's answers.
pub struct Marks {
    /// For each image; `None` where it cannot be read.
    answers: Vec<Option<Answer>>,
    classes: usize,
}

struct Answer {
    /// Empty where the scores are NaN, which is never right.
    likeliest: Vec<usize>,
    truth: Vec<usize>,
    judges: bool,
}

impl Answer {
    fn is_right(&self, top: usize) -> bool {
        self.likeliest.iter().take(top).any(|class| self.truth.contains(class))
    }
}

impl Marks {
    /// `None` if nothing asks for them. `classes` is `None` unless the first output is one score for each.
    pub fn collect(
        live: &mut Live,
        (work, classes): (&Work, Option<usize>),
        Context { conditions, pulse, .. }: &mut Context,
        spinner: &ProgressBar,
    ) -> Reply<Option<Self>> {
        let Some((truth, classes)) = spinner.suspend(|| truth_for(work, classes, conditions)) else { return Ok(None) };
        let (Conditions { image_set, warnings, .. }, mut answers) = (conditions, Vec::new());
        let doing = spinner.message();
        for (image, truth) in image_set.all.iter().zip(truth.classes) {
            spinner.set_message(format!("{doing}; labelling image {} of {}", answers.len() + 1, image_set.all.len()));
            pulse.set(spinner.message());
            let likeliest = likeliest(live, image)?.map_err(|why| spinner.suspend(|| warnings.add(why)));
            answers.push(likeliest.ok().map(|likeliest| Answer { likeliest, truth, judges: image_set.judges(image) }));
        }
        Ok(Some(Self { answers, classes }))
    }

    pub fn accuracy(&self) -> Option<Accuracy> {
        let labelled = || self.answers.iter().flatten().filter(|answer| !answer.truth.is_empty());
        let images = labelled().count();
        let [top1, top5] =
            [1, TOP].map(|top| labelled().filter(|one| one.is_right(top)).count() as f64 / images as f64);
        (images > 0).then_some(Accuracy { images, top1, top5 })
    }

    pub fn loss(&self, (name, reference): (&str, &Self), is_believed: bool, limit: Option<f64>) -> Option<Loss> {
        let both = reference.answers.iter().zip(&self.answers).filter_map(|(one, own)| one.as_ref().zip(own.as_ref()));
        let both = || both.clone().filter(|(_, own)| own.judges);
        let labelled = both().filter(|(one, _)| !one.truth.is_empty());
        let is_right =
            |answer: &Answer, truth: &[usize]| answer.likeliest.first().is_some_and(|top| truth.contains(top));
        let by_truth: Vec<_> = labelled.map(|(one, own)| (one.is_right(1), is_right(own, &one.truth))).collect();
        if is_believed && !by_truth.is_empty() {
            return Loss::of(name, true, &by_truth, limit);
        }
        let is_same = |(one, own): (&Answer, &Answer)| is_right(own, one.likeliest.get(..1).unwrap_or_default());
        Loss::of(name, false, &both().map(|pair| (true, is_same(pair))).collect::<Vec<_>>(), limit)
    }

    /// Whether it is right so often that the folders can be taken for the truth.
    pub fn is_believed(&self, name: &str, warnings: &mut Warnings) -> bool {
        let Some(Accuracy { top1, .. }) = self.accuracy() else { return false };
        let is_believed = top1 >= LEAST_BELIEVED.max(1.1 / self.classes as f64);
        if !is_believed {
            warnings.add(format!(
                "{name} is right on only {} of the images, so a loss counts changed labels instead; check the folders' \
                 names, --labels and --preprocess",
                whole_percent(top1)
            ));
        }
        is_believed
    }
}

/// Or the warning for an image that cannot be read.
fn likeliest(live: &mut Live, image: &Path) -> Reply<Result<Vec<usize>, String>> {
    live.attempt(|worker, _| match worker.ask(Classify { image: image.to_owned(), top: TOP }) {
        Ok(ranking) => Ok(Ok(ranking.likeliest.iter().map(|score| score.class).collect())),
        Err(fault) if fault.stage != Stage::Input => Err(fault),
        Err(fault) if fault.failure.code == Code::BadInput => Ok(Err(format!("skipped: {}", fault.failure))),
        Err(_) => Ok(Ok(Vec::new())),
    })
}

/// With the number of classes. It says why accuracy that seems to be asked for cannot be given.
fn truth_for(work: &Work, classes: Option<usize>, conditions: &mut Conditions) -> Option<(Truth, usize)> {
    let (Conditions { image_set, warnings, settings, .. }, model) = (conditions, &work.model);
    let (root, has_limit) = (image_set.root.as_ref()?, settings.max_drop.is_some());
    let Some(classes) = classes.filter(|_| work.preprocess.is_some() && !model.metadata.untrained) else {
        let why = if model.metadata.untrained { "is untrained" } else { "gives no score for each class" };
        if has_limit || (classes.is_some() && image_set.has_subfolders()) {
            warnings.add(format!("no accuracy is measured, because the model {why}; its outputs' tolerance decides"));
        }
        return None;
    };
    let mut names = image_set.labels.as_ref().unwrap_or(&model.metadata.names).as_slice();
    if !names.is_empty() && names.len() != classes {
        let labels = counted(names.len(), "label");
        warnings.add(format!(
            "{labels} are not used, since the model has {classes} classes; give --labels one name per class"
        ));
        names = &[];
    }
    let truth = Truth::from_folders(root, &image_set.all, names, classes);
    let (labelled, folders) = (truth.labelled(), list_some(truth.unmatched.iter().map(|name| format!("\"{name}\""))));
    let fix = match names {
        [] => "the model names no classes, so give their names with --labels FILE".to_owned(),
        names => format!("the labels are {}; rename the folders, or give --labels FILE", list_some(names)),
    };
    let all = image_set.all.len();
    let left_out = format!("accuracy leaves out {} of {}", count((all - labelled) as u64), counted(all, "image"));
    match (labelled, truth.unmatched.is_empty()) {
        (0, true) => {}
        (0, false) => {
            warnings.add(format!("no accuracy is measured, because no label matches the folders {folders}: {fix}"))
        }
        (_, false) => warnings.add(format!("{left_out}, because no label matches the folders {folders}: {fix}")),
        (_, true) if labelled < image_set.all.len() => {
            warnings.add(format!("{left_out}, which lie in no class's folder"))
        }
        (_, true) => {}
    }
    (labelled > 0 || has_limit).then_some((truth, classes))
}
