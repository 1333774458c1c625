//! The dummy inputs of a listing's warm-up calls.

use crate::model::{Element, Feed, Source, Stored};

/// More of a file's values are data, which any value can stand for, and not settings.
const MOST_COPIED: usize = 16;

pub struct WarmUp {
    /// How many calls are made with each set of inputs.
    pub turns: usize,
    pub sets: Vec<Vec<Dummy>>,
}

pub struct Dummy {
    pub name: String,
    pub element: Element,
    pub dims: Vec<usize>,
    /// Repeated until it is full. Each is a literal in all three languages, apart from its type.
    pub values: WarmUpValues,
}

pub enum WarmUpValues {
    Numbers(Vec<String>),
    Texts(Vec<String>),
}

impl WarmUpValues {
    pub fn len(&self) -> usize {
        let (Self::Numbers(values) | Self::Texts(values)) = self;
        values.len()
    }
}

impl WarmUp {
    /// `None` if an input has a type that the bindings cannot make.
    pub fn from_sets(sets: &[Vec<Feed>], turns: usize) -> Option<Self> {
        let sets = sets.iter().map(|set| set.iter().map(Dummy::from_feed).collect());
        Some(Self { turns, sets: sets.collect::<Option<_>>()? })
    }
}

impl Dummy {
    fn from_feed(feed: &Feed) -> Option<Self> {
        let element = feed.element;
        let is_rare = element == Element::Bfloat16 || element.bits() < 8 || (element.is_float() && element.bits() == 8);
        let numbers: Vec<f64> = match &feed.source {
            _ if is_rare => return None,
            Source::Repeated(texts) if texts.len() <= MOST_COPIED && element != Element::Text => {
                texts.iter().map(|text| Some(feed.number(text).ok()?.0)).collect::<Option<_>>()?
            }
            Source::File(stored) if (1..=MOST_COPIED).contains(&feed.count()) => values_of(stored)?,
            // One is valid as a token, a mask and a divisor alike.
            _ => vec![1.0],
        };
        let number = |number: &f64| {
            if element.is_float() {
                format!("{:?}", if number.is_finite() { *number } else { 0.0 })
            } else {
                (*number as i128).to_string()
            }
        };
        let values = match (element, &feed.source) {
            (Element::Text, Source::Repeated(texts)) => WarmUpValues::Texts(texts.clone()),
            (Element::Text, _) => WarmUpValues::Texts(vec!["warm up".to_owned()]),
            _ => WarmUpValues::Numbers(numbers.iter().map(number).collect()),
        };
        Some(Self { name: feed.name.clone(), element, dims: feed.dims.clone(), values })
    }

    pub fn count(&self) -> usize {
        crate::model::tensor::count(&self.dims)
    }

    /// Each value as `number` or `text` writes it, with commas between.
    pub fn listed(&self, number: impl Fn(&str) -> String, text: impl Fn(&str) -> String) -> String {
        let items: Vec<_> = match &self.values {
            WarmUpValues::Numbers(numbers) => numbers.iter().map(|one| number(one)).collect(),
            WarmUpValues::Texts(texts) => texts.iter().map(|one| text(one)).collect(),
        };
        items.join(", ")
    }

    pub fn sizes(&self) -> String {
        self.dims.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")
    }
}

fn values_of(stored: &Stored) -> Option<Vec<f64>> {
    Some(stored.form.element.read(&stored.read().ok()?.into_bytes()))
}
