//! How far a candidate departs from the reference, in the terms of the model's task.
//!
//! Each call's outputs are cut down to their gist as they come, so that any number of samples can be judged.

mod choices;
mod detections;
mod embeddings;
mod items;
mod kind;
mod labels;

use std::io;

use self::choices::TopChoices;
use self::detections::Detections;
use self::embeddings::Vectors;
use self::kind::OutputKind;
use self::labels::Labels;
use super::case::Case;
use crate::plan::{Conditions, Sample, Work};
use crate::progress::Warnings;
use crate::record::quality::NotJudged;
use crate::record::{Candidate, Kind, Quality};

/// What one candidate's outputs come to.
pub struct Gist {
    /// What is known before any is compared.
    heading: Quality,
    measure: Tracker,
}

enum Tracker {
    None(NotJudged),
    Labels(Labels),
    Choices(TopChoices),
    Vectors(Vectors),
    Detections(Detections),
}

impl Gist {
    /// `first` shows which outputs there are.
    pub fn new(work: &Work, first: &Case, conditions: &mut Conditions) -> io::Result<Self> {
        let Conditions { image_set, warnings, kind: given, settings, .. } = conditions;
        let forms: Vec<_> = first.outputs.iter().map(|output| &output.form).collect();
        let classes = |index: usize| if work.preprocess.is_some() { kind::classes(forms.get(index)?) } else { None };
        let has_classes = classes(0).is_some_and(|classes| labels::are_given(classes, image_set));
        let OutputKind { kind, outputs, left_out } = kind::read(work, &forms, *given, has_classes);

        let measure = match (kind, &outputs[..]) {
            _ if work.model.metadata.untrained => Tracker::None(NotJudged::Untrained),
            _ if work.invented_inputs(image_set.root.is_some()).is_some() => Tracker::None(NotJudged::InventedInputs),
            (Kind::Other, _) if given.is_some() => Tracker::None(NotJudged::NoMeasure),
            (Kind::Other, _) => Tracker::None(NotJudged::UnknownKind),
            (_, []) => Tracker::None(NotJudged::OtherShape),
            (Kind::Classification, &[index]) if let Some(classes) = classes(index) => {
                Tracker::Labels(Labels::new(index, classes, work, image_set, warnings))
            }
            (Kind::Embedding, &[index, ..]) => Tracker::Vectors(Vectors::new(index)),
            (Kind::Detection, &[index, ..]) => Tracker::Detections(Detections::new(index, work, image_set, warnings)),
            _ => Tracker::Choices(TopChoices::new(kind, &outputs, work, first)?),
        };
        match measure {
            _ if classes(0).is_none() || !image_set.has_subfolders() => {}
            Tracker::None(NotJudged::Untrained) => {
                warnings.add("no accuracy is measured, because the model is untrained")
            }
            Tracker::None(NotJudged::UnknownKind) => warnings.add(
                "no accuracy is measured, because the model names no classes; if it is a classifier, give their names \
                 with --labels FILE",
            ),
            _ => {}
        }

        let heading = Quality {
            kind,
            assumed: given.is_none(),
            outputs: outputs.iter().map(|&index| forms[index].name.clone()).collect(),
            left_out,
            of_images: work.preprocess.is_some(),
            max_drop: settings.max_drop,
            ..Quality::default()
        };
        Ok(Self { heading, measure })
    }

    pub fn has_measure(&self) -> bool {
        !matches!(self.measure, Tracker::None(_))
    }

    pub fn is_of_classes(&self) -> bool {
        self.heading.kind == Kind::Classification
    }

    /// Whether the user has said what is right.
    pub fn has_truth(&self) -> bool {
        match &self.measure {
            Tracker::Labels(labels) => labels.has_truth(),
            Tracker::Detections(detections) => detections.has_truth(),
            _ => false,
        }
    }

    pub fn add(&mut self, sample: &Sample, case: &Case, work: &Work) -> io::Result<()> {
        match &mut self.measure {
            Tracker::None(_) => Ok(()),
            Tracker::Labels(labels) => labels.add(sample, case),
            Tracker::Choices(choices) => choices.add(sample, case),
            Tracker::Vectors(vectors) => vectors.add(sample, case),
            Tracker::Detections(detections) => detections.add(sample, case, work),
        }
    }

    /// Notes how often the candidate is right.
    pub fn mark(&self, candidate: &mut Candidate) {
        match &self.measure {
            Tracker::Labels(labels) => candidate.accuracy = labels.accuracy(),
            Tracker::Detections(detections) => candidate.map = detections.mean_precision(),
            _ => {}
        }
    }

    /// Warns if it is so often wrong that the user's labels are in doubt.
    pub fn check_truth(&self, name: &str, warnings: &mut Warnings) -> bool {
        match &self.measure {
            Tracker::Labels(labels) => labels.is_believed(name, warnings),
            Tracker::Detections(detections) => detections.is_believed(name, warnings),
            _ => false,
        }
    }

    /// Notes what the candidate loses against the reference of that name. Its outputs have been compared.
    pub fn judge(&self, name: &str, reference: &Self, candidate: &mut Candidate, warnings: &mut Warnings) {
        let quality = Quality { baseline: name.to_owned(), ..self.heading.clone() };
        let is_believed = reference.check_truth(name, warnings);
        let is_random = |name: &String| candidate.outputs.iter().any(|facts| facts.random.contains(name));
        candidate.quality = Some(match (&self.measure, &reference.measure) {
            (Tracker::None(why), _) | (_, Tracker::None(why)) => quality.unjudged(*why),
            _ if reference.heading.outputs.iter().any(is_random) => quality.unjudged(NotJudged::Random),
            (Tracker::Labels(labels), Tracker::Labels(wanted)) => labels.loss(wanted, is_believed, quality),
            _ if candidate.is_malformed() => quality.unjudged(NotJudged::Malformed),
            (Tracker::Choices(top_choices), Tracker::Choices(wanted)) => top_choices.judge(wanted, quality),
            (Tracker::Vectors(vectors), Tracker::Vectors(wanted)) => vectors.judge(wanted, quality),
            (Tracker::Detections(detections), Tracker::Detections(wanted)) => {
                detections.judge(wanted, is_believed, quality)
            }
            _ => quality.unjudged(NotJudged::Malformed),
        });
    }
}
