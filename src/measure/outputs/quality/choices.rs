//! Scores for each class, token or pixel: the share of top choices that change.

use std::collections::HashMap;
use std::io;

use super::items::{self, Items};
use super::kind;
use crate::measure::outputs::case::Case;
use crate::plan::{Sample, Work};
use crate::record::quality::ChoiceCounts;
use crate::record::{Kind, Quality};
use crate::stats::shares::Sampled;
use crate::vision::Layout;

/// This stands for the choice of scores that are NaN.
const NOTHING: u32 = u32::MAX;

/// Each choice of one item, with how often it comes in a row. Pixels mostly choose as their neighbours do.
type RunLengths = Vec<(u32, u32)>;

pub struct TopChoices {
    outputs: Vec<Scores>,
    items: Items<RunLengths>,
}

/// How one output is read.
struct Scores {
    index: usize,
    /// The axis of the classes. Without one, each value is a choice.
    axis: Option<usize>,
    /// Where a value is the score of a single class, it chooses that above this.
    threshold: Option<f64>,
}

impl TopChoices {
    pub fn new(kind: Kind, indices: &[usize], work: &Work, first: &Case) -> io::Result<Self> {
        let is_nhwc = kind::image_input(work).is_some_and(|(layout, _)| layout == Layout::Nhwc);
        let scores = |&index: &usize| {
            let form = &first.outputs[index].form;
            let axis = match (kind, &form.dims[..]) {
                _ if !kind::is_scores(form.element) => None,
                (Kind::Pixel, [_, _, _]) => None,
                (Kind::Pixel, _) if !is_nhwc => Some(1),
                (Kind::Classification, [_, _, 1, 1]) => Some(1),
                (_, dims) => dims.len().checked_sub(1),
            };
            let axis = axis.filter(|&axis| form.dims[axis] > 1);
            let mut threshold = None;
            if axis.is_none() && form.element.is_float() {
                let is_logit = |value: &f64| value.is_finite() && !(-0.01..=1.01).contains(value);
                threshold = Some(if first.values(index)?.iter().any(is_logit) { 0.0 } else { 0.5 });
            }
            Ok(Scores { index, axis, threshold })
        };
        Ok(Self { outputs: indices.iter().map(scores).collect::<io::Result<_>>()?, items: Items::new() })
    }

    pub fn add(&mut self, sample: &Sample, case: &Case) -> io::Result<()> {
        let mut all: Vec<RunLengths> = Vec::new();
        for scores in &self.outputs {
            let dims = &case.outputs[scores.index].form.dims;
            let rows = items::rows(dims, sample);
            let choices = scores.choices(case)?;
            let mask = items::attention_mask(dims, sample).filter(|mask| mask.len() == choices.len());
            all.resize(all.len().max(rows), RunLengths::new());
            for (at, &choice) in choices.iter().enumerate().filter(|(at, _)| mask.as_ref().is_none_or(|mask| mask[*at]))
            {
                let runs = &mut all[at * rows / choices.len()];
                match runs.last_mut() {
                    Some((last, count)) if *last == choice => *count += 1,
                    _ => runs.push((choice, 1)),
                }
            }
        }
        self.items.add(sample, all);
        Ok(())
    }

    pub fn judge(&self, reference: &Self, quality: Quality) -> Quality {
        let pairs = self.items.beside(&reference.items);
        let mut counts: HashMap<u32, u64> = HashMap::new();
        for &(choice, count) in pairs.iter().flat_map(|(wanted, _)| *wanted) {
            *counts.entry(choice).or_default() += u64::from(count);
        }
        let commonest = counts.into_iter().max_by_key(|&(choice, count)| (count, choice)).map(|(choice, _)| choice);

        let mut choices = ChoiceCounts::default();
        let mut parts = Vec::new();
        for (wanted, chosen) in &pairs {
            let before = choices;
            for (wanted, choice) in one_by_one(wanted).zip(one_by_one(chosen)) {
                choices.all += 1;
                choices.changed += u64::from(wanted != choice);
                choices.uncommon += u64::from(wanted != choice || Some(wanted) != commonest);
            }
            parts.push(((choices.changed - before.changed) as f64, (choices.all - before.all) as f64));
        }
        Quality { samples: pairs.len(), choices: Some(choices), ..quality }.with_loss(Sampled::from_parts(&parts))
    }
}

fn one_by_one(runs: &RunLengths) -> impl Iterator<Item = u32> {
    runs.iter().flat_map(|&(choice, count)| std::iter::repeat_n(choice, count as usize))
}

impl Scores {
    /// A piece at a time, since a language model has a score for each word at each token.
    fn choices(&self, case: &Case) -> io::Result<Vec<u32>> {
        let form = &case.outputs[self.index].form;
        let Some((&classes, later)) = self.axis.and_then(|axis| form.dims.get(axis..)?.split_first()) else {
            let choice = |value: f64| match self.threshold {
                _ if value.is_nan() => NOTHING,
                Some(threshold) => u32::from(value > threshold),
                None => value as i64 as u32,
            };
            return Ok(case.values(self.index)?.into_iter().map(choice).collect());
        };

        let stride: usize = later.iter().product();
        let mut best = vec![(f64::NEG_INFINITY, NOTHING); form.count() / classes.max(1)];
        let mut at = 0;
        for piece in case.pieces(self.index)? {
            for value in piece? {
                let class = at / stride % classes;
                let leader = &mut best[at / (stride * classes) * stride + at % stride];
                if value > leader.0 {
                    *leader = (value, class as u32);
                }
                at += 1;
            }
        }
        Ok(best.into_iter().map(|(_, class)| class).collect())
    }
}
