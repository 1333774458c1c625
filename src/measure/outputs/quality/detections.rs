//! A detector's boxes: those that are lost, new or moved, and with label files its mAP.

use std::io;

use super::items::Items;
use super::kind;
use crate::measure::outputs::case::Case;
use crate::plan::{ImageSet, Sample, Work};
use crate::progress::Warnings;
use crate::record::quality::Boxes;
use crate::record::{MeanPrecision, Quality};
use crate::stats::shares::Sampled;
use crate::text::{count, counted, points};
use crate::vision::boxes::{Detection, Purpose, pair_up};
use crate::vision::mean_precision::{Marked, mean_precision};
use crate::vision::{self, box_labels};

/// Two boxes of one class are of the same thing from this overlap on, and in the same place from the second.
const SAME_THING: f64 = 0.5;
const SAME_PLACE: f64 = 0.9;
/// A reference with a lower mAP50 has the wrong labels or preprocessing, and nothing to lose.
const LEAST_BELIEVED: f64 = 0.05;
/// The interval of a loss of mAP comes from leaving out each of so many groups of images.
const GROUPS: usize = 20;

pub struct Detections {
    index: usize,
    /// The true boxes of each image. The list is empty if there are no labels.
    truth: Vec<Option<TrueBoxes>>,
    items: Items<Found>,
}

/// The true boxes of one image, in the pixels of the model's input.
struct TrueBoxes {
    /// The edges of the image itself.
    frame: [f64; 4],
    boxes: Vec<Detection>,
}

struct Found {
    shown: Vec<Detection>,
    marked: Option<Marked>,
}

impl Detections {
    pub fn new(index: usize, work: &Work, images: &ImageSet, warnings: &mut Warnings) -> Self {
        Self { index, truth: truth(work, images, warnings), items: Items::new() }
    }

    pub fn has_truth(&self) -> bool {
        self.truth.iter().any(Option::is_some)
    }

    pub fn add(&mut self, sample: &Sample, case: &Case, work: &Work) -> io::Result<()> {
        let form = &case.outputs[self.index].form;
        if form.count() == 0 {
            return Ok(());
        }
        let Some(head) = kind::head(work, form) else { return Ok(()) };
        let marked = |values: &[f64], TrueBoxes { frame, boxes }: &TrueBoxes| {
            let clip = |one: Detection| Detection {
                edges: std::array::from_fn(|side| one.edges[side].clamp(frame[side % 2], frame[2 + side % 2])),
                ..one
            };
            Marked::new(&head.decode(values, Purpose::Validate).into_iter().map(clip).collect::<Vec<_>>(), boxes)
        };
        let truth = self.truth.get(sample.index).and_then(Option::as_ref);
        let found = |values: &[f64]| Found {
            shown: head.decode(values, Purpose::Predict),
            marked: truth.map(|truth| marked(values, truth)),
        };
        self.items.add(sample, case.values(self.index)?.chunks(form.count() / form.dims[0]).map(found));
        Ok(())
    }

    pub fn mean_precision(&self) -> Option<MeanPrecision> {
        let marked = self.items.iter().filter_map(|found| found.marked.as_ref());
        let [map50, map50_95] = mean_precision(marked.clone())?;
        Some(MeanPrecision { images: marked.count(), map50, map50_95 })
    }

    pub fn judge(&self, reference: &Self, is_believed: bool, quality: Quality) -> Quality {
        let pairs = self.items.beside(&reference.items);
        let mut boxes = Boxes::default();
        let mut parts = Vec::new();
        for (Found { shown: wanted, .. }, Found { shown: given, .. }) in &pairs {
            let overlaps: Vec<_> = pair_up(given, wanted, SAME_THING).into_iter().flatten().collect();
            let lost = wanted.len() - overlaps.len();
            let new = given.len() - overlaps.len();
            let moved = overlaps.iter().filter(|&&overlap| overlap < SAME_PLACE).count();
            boxes = Boxes {
                reference: boxes.reference + wanted.len(),
                lost: boxes.lost + lost,
                new: boxes.new + new,
                moved: boxes.moved + moved,
            };
            parts.push(((lost + new + moved) as f64, (wanted.len() + new) as f64));
        }

        let marked = pairs.iter().filter_map(|(wanted, found)| wanted.marked.as_ref().zip(found.marked.as_ref()));
        let by_truth = if is_believed { precision_lost(&marked.collect::<Vec<_>>()) } else { None };
        let samples = by_truth.map_or(pairs.len(), |lost| lost.samples);
        let quality = Quality { samples, boxes: Some(boxes), against_truth: by_truth.is_some(), ..quality };
        quality.with_loss(by_truth.or(Sampled::from_parts(&parts)))
    }

    pub fn is_believed(&self, name: &str, warnings: &mut Warnings) -> bool {
        let Some(MeanPrecision { map50, .. }) = self.mean_precision() else { return false };
        if map50 < LEAST_BELIEVED {
            warnings.add(format!(
                "{name} has an mAP50 of only {}, so a loss counts changed boxes instead; check the label files' \
                 class numbers, and --preprocess",
                points(map50)
            ));
        }
        map50 >= LEAST_BELIEVED
    }
}

/// Gives the loss of mAP50-95. Each pair is the reference's boxes in one image, and the candidate's.
fn precision_lost(pairs: &[(&Marked, &Marked)]) -> Option<Sampled> {
    let groups = GROUPS.min(pairs.len());
    let without = |group: usize| {
        let others = || pairs.iter().enumerate().filter(|(index, _)| index % groups != group).map(|(_, pair)| pair);
        Some(mean_precision(others().map(|pair| pair.0))?[1] - mean_precision(others().map(|pair| pair.1))?[1])
    };
    let left_out: Vec<_> = (0..groups).filter_map(without).collect();
    Some(Sampled::from_left_out(without(groups)?, &left_out, pairs.len()))
}

/// Where some images have a label file, one without has nothing in it, as Ultralytics takes it.
fn truth(work: &Work, images: &ImageSet, warnings: &mut Warnings) -> Vec<Option<TrueBoxes>> {
    let (Some(preprocess), Some((_, dims)), Some(_)) = (&work.preprocess, kind::image_input(work), &images.root) else {
        return Vec::new();
    };
    let files: Vec<_> = images.all.iter().map(|image| box_labels::file_for(image)).collect();
    let lacking = files.iter().filter(|file| file.is_none()).count();
    if lacking == files.len() {
        return Vec::new();
    }
    if preprocess.frame((1, 1), dims).is_none() {
        warnings.add("no mAP is measured, because the images are cropped; use --preprocess letterbox");
        return Vec::new();
    }
    if lacking > 0 {
        let lacking = count(lacking as u64);
        let all = counted(files.len(), "image");
        warnings.add(format!("mAP takes {lacking} of {all} to show nothing, because they have no label file"));
    }

    let has_keypoints = work.first_export.metadata.task.as_deref() == Some("pose");
    let of_image = |(image, file): (&std::path::PathBuf, Option<std::path::PathBuf>)| {
        let boxes = file.map_or(Ok(Vec::new()), |file| box_labels::read(&file, has_keypoints));
        let mut boxes = boxes.map_err(|error| warnings.add(format!("mAP leaves an image out: {error}"))).ok()?;
        let [left, top, width, height] = preprocess.frame(vision::upright_size(image).ok()?, dims)?;
        let in_pixels =
            |[a, b, c, d]: [f64; 4]| [left + a * width, top + b * height, left + c * width, top + d * height];
        for one in &mut boxes {
            one.edges = in_pixels(one.edges);
        }
        Some(TrueBoxes { frame: in_pixels([0.0, 0.0, 1.0, 1.0]), boxes })
    };
    images.all.iter().zip(files).map(of_image).collect()
}
