//! Gives every free dimension a size, and keeps those that are tied to each other consistent.

use std::collections::BTreeMap;

use super::expression::Expression;
use crate::error::{Error, Result};
use crate::model::{Dim, Input, Model};
use crate::text::{distinct, list_some, pattern, units};

const IMAGE_SIDE: usize = 224;
const SEQUENCE_LENGTH: usize = 128;
/// A second of sound, and a piece of it for a model that carries its state from call to call.
const SOUND_LENGTHS: (usize, usize) = (SAMPLE_RATE, 512);
pub const SAMPLE_RATE: usize = 16_000;
/// A tie is solved backwards by trying sizes up to this.
const LARGEST_SOLVED: usize = 1 << 16;

/// The sizes of one call. Each dimension goes by its name or, if it has none, as `INPUT[AXIS]`.
pub struct Sizes<'a> {
    pub model: &'a Model,
    pub batch: Option<usize>,
    /// Other calls have other sizes, so an empty cache does not make this one a prompt.
    pub is_one_of_many: bool,
    known: BTreeMap<String, usize>,
    cache: Option<PastCache>,
    /// The sizes that nobody chose, such as `sequence_length=128`.
    pub assumed: Vec<String>,
}

/// A decoder's dimensions: the tokens in its cache, those of this call, and both together.
struct PastCache {
    past: String,
    new: Option<String>,
    totals: Vec<String>,
    /// Its mask is only as long as the new tokens, so its cache has to be empty.
    is_unmasked: bool,
    /// It takes tokens, and not sound, which also streams through a cache.
    takes_tokens: bool,
}

/// A dimension whose size follows from others.
struct Tie {
    key: String,
    terms: Vec<String>,
    /// Without one, it is their sum.
    expression: Option<Expression>,
}

pub fn key(input: &Input, axis: usize) -> String {
    match input.dims.as_ref().and_then(|dims| dims.get(axis)) {
        Some(Dim::Free(name)) if !name.is_empty() => name.clone(),
        _ => format!("{}[{axis}]", input.name),
    }
}

pub fn free_axes(input: &Input) -> impl DoubleEndedIterator<Item = usize> + '_ {
    let dims = input.dims.as_deref().unwrap_or_default();
    (0..dims.len()).filter(|&axis| matches!(dims[axis], Dim::Free(_)))
}

fn free(model: &Model) -> impl Iterator<Item = (&Input, usize)> {
    model.inputs.iter().flat_map(|input| free_axes(input).map(move |axis| (input, axis)))
}

/// The key of the dimension that the user means.
pub fn meant_by(model: &Model, name: &str) -> Result<String> {
    let keys = || free(model).map(|(input, axis)| key(input, axis));
    let by_place = free(model).find(|(input, axis)| format!("{}[{axis}]", input.name) == name);
    let terms = keys().filter_map(|key| Expression::parse(&key, |_| false)).flat_map(|expression| expression.terms);
    let found = by_place.map(|(input, axis)| key(input, axis)).or(keys().chain(terms).find(|key| key == name));
    found.ok_or_else(|| {
        let choice = match distinct(keys()) {
            keys if keys.is_empty() => "export it with a dynamic size".to_owned(),
            keys => format!("choose from {}", list_some(keys)),
        };
        let takes = model.takes();
        Error::input(format!("{} has no input or free size \"{name}\"; it takes {takes}, so {choice}", model.name))
    })
}

pub fn is_named(name: &str, words: &[&str]) -> bool {
    let name = name.to_lowercase();
    words.iter().any(|word| name.contains(word))
}

fn is_sequence(input: &Input, name: &str) -> bool {
    is_named(name, &["seq", "len", "time", "frame", "token"]) || (rank(input) == 1 && is_named(name, &["samples"]))
}

fn is_cache(input: &Input) -> bool {
    rank(input) >= 3 && is_named(&input.name, &["past", "cache"])
}

/// A recurrent network's is layers by batch by width.
fn is_state(input: &Input) -> bool {
    rank(input) == 3 && pattern!(r"(?i)^(initial_|rnn_|lstm_)?(state|[hc]\d?)$").is_match(&input.name)
}

pub fn is_rate(input: &Input) -> bool {
    pattern!(r"(?i)^(sr|fs|rate)$|sampl(e|ing)_?rate").is_match(&input.name)
}

pub fn rank(input: &Input) -> usize {
    input.dims.as_ref().map_or(0, Vec::len)
}

fn name_of(input: &Input, axis: usize) -> &str {
    match input.dims.as_ref().and_then(|dims| dims.get(axis)) {
        Some(Dim::Free(name)) => name,
        _ => "",
    }
}

pub fn is_batch(input: &Input, axis: usize) -> bool {
    let name = name_of(input, axis);
    let is_second = axis == 1 && !free_axes(input).any(|axis| axis == 0) && (name == "N" || is_state(input));
    is_named(name, &["batch"]) || ((axis == 0 || is_second) && !is_sequence(input, name))
}

impl PastCache {
    fn of(model: &Model) -> Option<Self> {
        let kept = || free(model).filter(|&(input, axis)| is_cache(input) && !is_batch(input, axis));
        let (input, axis) = kept().find(|&(input, axis)| is_named(name_of(input, axis), &["past"])).or(kept().next())?;
        let past = key(input, axis);
        let others = || model.inputs.iter().filter(|input| !is_cache(input) && !is_named(&input.name, &["mask"]));
        let mut tokens: Vec<_> = others().filter(|input| rank(input) >= 2).collect();
        tokens.sort_by_key(|input| {
            [&["input_ids", "embeds"][..], &["decoder"]].map(|words| !is_named(&input.name, words))
        });
        let new = tokens.first().map(|input| key(input, 1));
        let is_seq2seq = tokens.first().is_some_and(|input| is_named(&input.name, &["decoder"]));
        let is_own_mask = |input: &Input| {
            is_named(&input.name, &["mask"])
                && !is_named(&input.name, &["encoder"])
                && is_seq2seq == is_named(&input.name, &["decoder"])
        };
        let is_total = |&(input, axis): &(&Input, usize)| {
            is_named(name_of(input, axis), &["total"]) || (axis > 0 && axis + 1 == rank(input) && is_own_mask(input))
        };
        let mut totals = distinct(free(model).filter(is_total).map(|(input, axis)| key(input, axis)));
        let is_unmasked = new.as_ref().is_some_and(|new| *new != past && totals.contains(new));
        totals.retain(|total| *total != past && Some(total) != new.as_ref());
        let takes_tokens = !totals.is_empty() || tokens.first().is_some_and(|input| !input.element.is_float());
        Some(Self { past, new, totals, is_unmasked, takes_tokens })
    }
}

impl<'a> Sizes<'a> {
    pub fn new(model: &'a Model, batch: Option<usize>) -> Self {
        let cache = PastCache::of(model);
        Self { model, batch, is_one_of_many: false, known: BTreeMap::new(), cache, assumed: Vec::new() }
    }

    pub fn set(&mut self, key: &str, size: usize) {
        self.known.insert(key.to_owned(), size);
    }

    /// Checks a shape against an input, and notes the sizes of its dimensions. The runtime does not hold
    /// a model to its names, so real data is not held to them either, unless `is_strict`.
    pub fn fit(&mut self, input: &Input, dims: &[usize], is_strict: bool) -> Result<()> {
        // The runtime takes any shape for a scalar, and programs give it a list of one.
        let is_checked = |accepted: &&Vec<Dim>| !accepted.is_empty() || is_strict || dims.iter().any(|&size| size != 1);
        let Some(accepted) = input.dims.as_ref().filter(is_checked) else { return Ok(()) };
        let fits = |(dim, size): (&Dim, &usize)| matches!(dim, Dim::Free(_)) || *dim == Dim::Fixed(*size);
        if accepted.len() != dims.len() || !accepted.iter().zip(dims).all(fits) {
            let shape = units::shape(dims);
            let name = &input.name;
            return Err(Error::input(format!(
                "the shape {shape} does not fit the input \"{name}\", which accepts {input}"
            )));
        }
        free_axes(input).try_for_each(|axis| self.fit_axis(input, axis, dims[axis], is_strict))
    }

    pub fn fit_axis(&mut self, input: &Input, axis: usize, size: usize, is_strict: bool) -> Result<()> {
        let name = &input.name;
        let key = key(input, axis);
        match *self.known.entry(key.clone()).or_insert(size) {
            known if known != size && is_strict => Err(Error::input(format!(
                "the input \"{name}\", which accepts {input}, is given {key}={size}, but {key} is {known} elsewhere; \
                 set it once"
            ))),
            _ => Ok(()),
        }
    }

    /// Sizes every dimension that has no size yet.
    pub fn complete(&mut self) {
        for input in &self.model.inputs {
            for (axis, dim) in input.dims.iter().flatten().enumerate() {
                if let Dim::Fixed(size) = dim {
                    self.set(&key(input, axis), *size);
                }
            }
        }
        let ties = self.ties();
        let mut open: Vec<_> = free(self.model).map(|(input, axis)| (key(input, axis), input, axis)).collect();
        for tie in &ties {
            let owner = open.iter().find(|(key, ..)| *key == tie.key).map(|&(_, input, axis)| (input, axis));
            open.extend(
                owner.iter().flat_map(|&(input, axis)| tie.terms.iter().map(move |term| (term.clone(), input, axis))),
            );
        }
        // What can follow from the others is guessed last.
        let past = self.cache.as_ref().map(|cache| cache.past.clone());
        open.sort_by_key(|(key, ..)| (ties.iter().any(|tie| tie.key == *key), Some(key) == past.as_ref()));
        for (key, input, axis) in open {
            while let Some((key, size)) = ties.iter().find_map(|tie| tie.follow(&self.known)) {
                self.set(key, size);
            }
            if !self.known.contains_key(&key) {
                let (size, is_guess) = self.usual(&key, input, axis);
                if is_guess {
                    self.assumed.push(format!("{key}={size}"));
                }
                self.set(&key, size);
            }
        }
    }

    /// Gives an input's sizes, once all are known. Gives `None` if the model does not state that input's rank.
    pub fn of(&self, input: &Input) -> Option<Vec<usize>> {
        (0..input.dims.as_ref()?.len()).map(|axis| self.known.get(&key(input, axis)).copied()).collect()
    }

    /// Whether the user chose this free size, or it follows from what they chose.
    pub fn is_chosen(&self, input: &Input, axis: usize) -> bool {
        let start = key(input, axis) + "=";
        free_axes(input).any(|free| free == axis) && !self.assumed.iter().any(|assumed| assumed.starts_with(&start))
    }

    /// How many tokens a decoder's cache holds.
    pub fn past(&self) -> usize {
        self.cache.as_ref().and_then(|cache| self.known.get(&cache.past).copied()).unwrap_or(0)
    }

    fn ties(&self) -> Vec<Tie> {
        let keys = distinct(free(self.model).map(|(input, axis)| key(input, axis)));
        let names = distinct(free(self.model).map(|(input, axis)| name_of(input, axis)));
        let written = names.into_iter().filter_map(|name| {
            let expression = Expression::parse(name, |term| keys.iter().any(|key| key == term))?;
            Some(Tie { key: name.to_owned(), terms: expression.terms.clone(), expression: Some(expression) })
        });
        let mut ties: Vec<_> = written.collect();
        let Some(PastCache { past, new, totals, .. }) = &self.cache else { return ties };
        let sums = totals.iter().filter_map(|total| Some((total.clone(), vec![past.clone(), new.clone()?])));
        // Each layer's cache is as long as the first's.
        let layers = free(self.model).filter(|&(input, axis)| is_cache(input) && name_of(input, axis).is_empty());
        let layers = layers.filter(|(_, axis)| past.ends_with(&format!("[{axis}]")));
        for (key, terms) in sums.chain(layers.map(|(input, axis)| (key(input, axis), vec![past.clone()]))) {
            if key != *past && ties.iter().all(|tie| tie.key != key) {
                ties.push(Tie { key, terms, expression: None });
            }
        }
        ties
    }

    fn is_sound(&self, input: &Input) -> bool {
        let is_one_row = rank(input) <= 2 || matches!(input.dims.as_deref(), Some([_, Dim::Fixed(1 | 2), _]));
        let is_called_so = is_named(&input.name, &["audio", "wav", "pcm", "speech", "input_values"]);
        input.element.is_float() && is_one_row && (is_called_so || self.model.inputs.iter().any(is_rate))
    }

    /// A size for a dimension that nothing decides, and whether it is a guess.
    fn usual(&self, key: &str, input: &Input, axis: usize) -> (usize, bool) {
        let dims = input.dims.as_deref().unwrap_or_default();
        let is_channels = |dim: &Dim| matches!(dim, Dim::Fixed(1 | 3 | 4));
        let is_image = dims.len() == 4 && !is_sequence(input, name_of(input, axis)) && !is_cache(input);
        let height = if is_image && is_channels(&dims[3]) && !is_channels(&dims[1]) { 1 } else { 2 };
        let is_side = is_image && (axis == height || axis == height + 1);
        match (&self.cache, self.model.metadata.image_size) {
            _ if is_batch(input, axis) => (self.batch.unwrap_or(1), false),
            (Some(cache), _) if cache.past == key && cache.is_unmasked => (0, true),
            // Most of a decoder's calls add one token to its cache.
            (Some(cache), _) if cache.new.as_deref() == Some(key) && cache.takes_tokens => {
                let is_prompt = cache.is_unmasked || (self.known.get(&cache.past) == Some(&0) && !self.is_one_of_many);
                (if is_prompt { SEQUENCE_LENGTH } else { 1 }, true)
            }
            (_, Some((rows, columns))) if is_side => (if axis == height { rows } else { columns }, false),
            _ if is_side => (IMAGE_SIDE, true),
            _ if is_image => (3, true),
            _ if self.is_sound(input) && axis + 1 == dims.len() => {
                (if self.model.inputs.iter().any(is_state) { SOUND_LENGTHS.1 } else { SOUND_LENGTHS.0 }, true)
            }
            _ => (SEQUENCE_LENGTH, true),
        }
    }
}

impl Tie {
    /// The one of its dimensions that is not known, if the others give it.
    fn follow(&self, known: &BTreeMap<String, usize>) -> Option<(&str, usize)> {
        let value = |unknown: usize| {
            let terms: Vec<_> = self.terms.iter().map(|term| known.get(term).copied().unwrap_or(unknown)).collect();
            let sum = || terms.iter().try_fold(0usize, |sum, &term| sum.checked_add(term));
            self.expression.as_ref().map_or_else(sum, |expression| expression.value(&terms))
        };
        let open: Vec<_> = self.terms.iter().filter(|term| !known.contains_key(*term)).collect();
        match (known.get(&self.key), &open[..]) {
            (None, []) => Some((&self.key, value(0)?)),
            (Some(&whole), [term]) => Some((term, (0..=LARGEST_SOLVED).find(|&size| value(size) == Some(whole))?)),
            _ => None,
        }
    }
}
