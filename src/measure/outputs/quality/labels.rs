//! An image classifier's labels, held against the folders' names and against the reference's.

use std::io;

use super::items::Items;
use super::kind;
use crate::measure::outputs::case::Case;
use crate::plan::{ImageSet, Sample, Work};
use crate::progress::Warnings;
use crate::record::quality::LabelChanges;
use crate::record::{Accuracy, Quality};
use crate::text::{count, counted, list, list_some, quoted, whole_percent};
use crate::vision::classes::Truth;
use crate::vision::scores;

const TOP: usize = 5;
/// A reference that is right less often has the wrong labels or preprocessing, and nothing to lose.
const LEAST_BELIEVED: f64 = 0.25;

pub struct Labels {
    index: usize,
    classes: usize,
    /// The true classes of each image. The list is empty if there are no labels.
    truth: Vec<Vec<usize>>,
    items: Items<Labelled>,
}

struct Labelled {
    /// The likeliest classes. There are none where the scores are NaN, which is never right.
    likeliest: Vec<usize>,
    truth: Vec<usize>,
}

impl Labelled {
    fn is_right(&self, top: usize) -> bool {
        self.likeliest.iter().take(top).any(|class| self.truth.contains(class))
    }
}

impl Labels {
    pub fn new(index: usize, classes: usize, work: &Work, images: &ImageSet, warnings: &mut Warnings) -> Self {
        Self { index, classes, truth: truth(work, classes, images, warnings), items: Items::new() }
    }

    pub fn has_truth(&self) -> bool {
        self.truth.iter().any(|classes| !classes.is_empty())
    }

    pub fn add(&mut self, sample: &Sample, case: &Case) -> io::Result<()> {
        let mut values = case.values(self.index)?;
        values.truncate(kind::classes(&case.outputs[self.index].form).unwrap_or(0));
        let ranked = scores::top(values, TOP).into_iter().filter(|score| score.probability.is_finite());
        let truth = self.truth.get(sample.index).cloned().unwrap_or_default();
        self.items.add(sample, vec![Labelled { likeliest: ranked.map(|score| score.class).collect(), truth }]);
        Ok(())
    }

    pub fn accuracy(&self) -> Option<Accuracy> {
        let labelled = || self.items.iter().filter(|answer| !answer.truth.is_empty());
        let images = labelled().count();
        let [top1, top5] =
            [1, TOP].map(|top| labelled().filter(|one| one.is_right(top)).count() as f64 / images as f64);
        (images > 0).then_some(Accuracy { images, top1, top5 })
    }

    /// Without a truth that is believed, every changed label counts as lost.
    pub fn loss(&self, reference: &Self, is_believed: bool, quality: Quality) -> Quality {
        let pairs = self.items.beside(&reference.items);
        let against_truth = is_believed && pairs.iter().any(|(expected, _)| !expected.truth.is_empty());

        let mut changes = LabelChanges::default();
        let mut images = 0;
        for (expected, answer) in pairs.iter().filter(|(expected, _)| !against_truth || !expected.truth.is_empty()) {
            let right = if against_truth { &expected.truth } else { expected.likeliest.get(..1).unwrap_or_default() };
            let was_right = !against_truth || expected.is_right(1);
            let is_right = answer.likeliest.first().is_some_and(|top| right.contains(top));
            changes.lost += usize::from(was_right && !is_right);
            changes.gained += usize::from(!was_right && is_right);
            images += 1;
        }
        quality.with_labels(changes, images, against_truth)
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

/// Whether the user's labels or folders are those of so many classes.
pub fn are_given(classes: usize, images: &ImageSet) -> bool {
    match (&images.labels, &images.root) {
        (Some(names), _) => names.len() == classes,
        (None, Some(root)) => Truth::from_folders(root, &images.all, &[], classes).labelled() > 0,
        (None, None) => false,
    }
}

/// It says why accuracy that seems to be asked for cannot be given.
fn truth(work: &Work, classes: usize, image_set: &ImageSet, warnings: &mut Warnings) -> Vec<Vec<usize>> {
    let Some(root) = &image_set.root else { return Vec::new() };
    let mut names = image_set.labels.as_ref().unwrap_or(&work.model.metadata.names).as_slice();
    if !names.is_empty() && names.len() != classes {
        let labels = counted(names.len(), "label");
        warnings.add(format!(
            "{labels} are not used, since the model has {classes} classes; give --labels one name per class"
        ));
        names = &[];
    }
    let truth = Truth::from_folders(root, &image_set.all, names, classes);
    // They are no labels, so they come as paths, which a shared report hides.
    let folders = quoted(truth.unmatched.iter().map(|name| root.join(name).display().to_string()));
    let labelled = truth.labelled();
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
    for (folder, classes) in &truth.doubtful {
        let labels =
            list(classes.iter().map(|&class| format!("{class} \"{}\"", names.get(class).map_or("", |name| name))));
        warnings.add(format!(
            "the folder \"{folder}\" fits the classes {labels}, and each counts as right; name it by its number"
        ));
    }
    truth.classes
}
