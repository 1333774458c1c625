//! What is kept of each item of each sample. A call with a batch has several items.

use std::collections::BTreeMap;

use crate::plan::Sample;

pub struct Items<T> {
    /// Each item by its sample's index and its row, with whether that sample judges.
    all: BTreeMap<(usize, usize), (T, bool)>,
}

impl<T> Items<T> {
    pub fn new() -> Self {
        Self { all: BTreeMap::new() }
    }

    pub fn add(&mut self, sample: &Sample, rows: impl IntoIterator<Item = T>) {
        // Every image of a batch is the same one.
        let distinct = if sample.image.is_some() { 1 } else { usize::MAX };
        for (row, item) in rows.into_iter().take(distinct).enumerate() {
            self.all.insert((sample.index, row), (item, sample.role.judges()));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        self.all.values().map(|(item, _)| item)
    }

    /// The reference's item and this one's, wherever both have one that judges.
    pub fn beside<'a>(&'a self, reference: &'a Self) -> Vec<(&'a T, &'a T)> {
        let judging = self.all.iter().filter(|(_, (_, judges))| *judges);
        judging.filter_map(|(key, (item, _))| Some((&reference.all.get(key)?.0, item))).collect()
    }
}

/// How many items an output of this shape holds.
pub fn rows(dims: &[usize], sample: &Sample) -> usize {
    let is_batch = |size: &usize| sample.set.iter().any(|feed| feed.dims.len() > 1 && feed.dims[0] == *size);
    dims.first().copied().filter(|size| dims.len() > 1 && *size > 0 && is_batch(size)).unwrap_or(1)
}

/// Tells of each token's row whether it is no padding. Gives `None` if the call has no such mask.
pub fn attention_mask(dims: &[usize], sample: &Sample) -> Option<Vec<bool>> {
    let fits =
        |feed: &&crate::model::Feed| feed.name.to_lowercase().contains("mask") && dims.get(..2) == Some(&feed.dims);
    let feed = sample.set.iter().find(fits)?;
    let mut bytes = vec![0; feed.element.bytes(feed.count())];
    feed.fill(&mut bytes).ok()?;
    let mask: Vec<_> = feed.element.read(&bytes).into_iter().map(|value| value != 0.0).collect();
    // A mask that marks the padding instead is all zeros where there is none, and never begins with a one.
    let is_inverted = feed.name.to_lowercase().contains("pad") && !*mask.first()?;
    Some(mask.into_iter().map(|is_set| is_set != is_inverted).collect())
}
