//! Values for an input that nobody gave: valid ones, as far as its name, type and readers tell.

use super::sizes::{SAMPLE_RATE, Sizes, free_axes, is_batch, is_named, is_rate};
use crate::model::{Element, Input, Model, Origin, Source, tensor};
use crate::text::pattern;

/// Token ids stay below this, which even a character vocabulary exceeds.
const TOKEN_IDS: f64 = 26.0;
/// Floats that are more than this many to an item are data, and not settings.
const MOST_SETTINGS: usize = 8;
const SENTENCE: &str = "The quick brown fox jumps over the lazy dog.";

/// One call's inputs, whose shapes are settled.
pub struct CallSizes<'a> {
    pub model: &'a Model,
    pub shapes: &'a [Vec<usize>],
    pub sizes: &'a Sizes<'a>,
}

impl CallSizes<'_> {
    pub fn invent(&self, position: usize) -> (Source, Origin) {
        let input = &self.model.inputs[position];
        let dims = &self.shapes[position];
        let element = input.element;
        let named = |words: &[&str]| is_named(&input.name, words);
        let noise = |low, high| (Source::Noise { seed: position as u64, low, high }, Origin::Invented);
        let setting = |value: &dyn ToString| {
            (Source::Repeated(vec![value.to_string()]), if input.steers { Origin::Steering } else { Origin::Invented })
        };
        let per_item = tensor::count(&dims[usize::from(dims.len() > 1)..]);
        let is_setting = input.steers && per_item <= MOST_SETTINGS;
        let is_list = dims.len() >= 2 || free_axes(input).any(|axis| !is_batch(input, axis));
        let origin = if is_setting && !is_list { Origin::Steering } else { Origin::Invented };
        let ordinary = |value: &str| (Source::Repeated(vec![value.to_owned()]), origin);
        match element.whole_range() {
            _ if element == Element::Text => (Source::Repeated(vec![SENTENCE.to_owned()]), Origin::Steering),
            _ if named(&["mask"]) => ordinary("1"),
            None if is_setting => setting(&match () {
                () if is_rate(input) => SAMPLE_RATE as f64,
                () if named(&["thresh", "iou", "conf", "score"]) => 0.5,
                () => 1.0,
            }),
            None => noise(0.0, 1.0),
            _ if element == Element::Bool => setting(&(!named(&["use_cache"]) || self.sizes.past() > 0)),
            Some(range) if element.bits() <= 8 && !is_setting => noise(range.start as f64, range.end as f64),
            Some(range) if range.end < i128::from(i16::MAX) => setting(&1),
            _ if let Some(length) = self.length(input) => match length {
                (size, true) => (Source::Repeated(vec![size.to_string()]), Origin::Invented),
                (size, false) => setting(&size),
            },
            _ if named(&["type", "segment"]) => ordinary("0"),
            _ if named(&["position"]) => {
                // The check of memory, which refuses a longer row, comes later.
                let row = dims.last().map_or(1, |&row| row.clamp(1, 1 << 20));
                let indices = (0..row).map(|index| self.sizes.past().saturating_add(index).to_string());
                (Source::Repeated(indices.collect()), origin)
            }
            _ if is_list
                && named(&["id", "token", "input", "text"])
                && !named(&["size", "shape", "width", "max", "num"]) =>
            {
                noise(1.0, TOKEN_IDS)
            }
            _ if is_rate(input) => setting(&SAMPLE_RATE),
            // One is valid as an index, a count and a divisor alike.
            _ => setting(&1),
        }
    }

    /// The size of the axis that an input is the length of, if it is one, and whether the user chose that size.
    fn length(&self, input: &Input) -> Option<(usize, bool)> {
        let reads_as = |ops: &[&str], index| input.readers.iter().any(|(op, at)| ops.contains(&&**op) && *at == index);
        let name = input.name.to_lowercase();
        let stem =
            pattern!(r"^(.*?)[_.]?(?:seq_?|sequence_)?len(?:gth)?s?$").captures(&name).map(|found| found[1].to_owned());
        let others = || self.model.inputs.iter().zip(self.shapes).filter(|(other, _)| other.name != input.name);
        let data = || others().filter_map(|(other, dims)| time_axis(other, dims).map(|axis| (other, axis, dims[axis])));
        let is_stem = |other: &Input| stem.as_ref().is_some_and(|stem| other.name.to_lowercase().starts_with(stem));
        let (owner, axis, size) = data().find(|(other, ..)| is_stem(other)).or(data().next())?;
        let past = self.sizes.past();
        let new_size = (size, self.sizes.is_chosen(owner, axis));
        let total = past.saturating_add(data().next()?.2);
        match stem {
            // This operator takes the place of the last token.
            _ if reads_as(&["GroupQueryAttention"], 5) => Some((total.saturating_sub(1), false)),
            _ if reads_as(&["GroupQueryAttention"], 6) => Some((total, false)),
            _ if reads_as(&["RNN", "GRU", "LSTM"], 4) => Some(new_size),
            Some(stem) if is_named(&stem, &["total"]) => Some((total, false)),
            Some(stem) if is_named(&stem, &["past", "cache"]) => Some((past, false)),
            Some(stem) if !pattern!(r"(^|_)(max|min|out|output|new)(_|$)").is_match(&stem) => Some(new_size),
            _ => None,
        }
    }
}

/// The axis along which an input's tokens or samples lie.
fn time_axis(input: &Input, dims: &[usize]) -> Option<usize> {
    let is_recurrent = input.readers.iter().any(|(op, index)| ["RNN", "GRU", "LSTM"].contains(&&**op) && *index == 0);
    let free = free_axes(input).rfind(|&axis| !is_batch(input, axis));
    if is_recurrent && !dims.is_empty() { Some(0) } else { free.or((dims.len() >= 2).then_some(1)) }
}
