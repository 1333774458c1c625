//! The user's shapes and values, sorted by the input that they are for.

use super::files::{self, FileSample};
use super::overrides::{Call, InputOverrides};
use super::sentences::Written;
use super::sizes::{self, free_axes, is_batch};
use crate::error::{Error, Result};
use crate::model::{Dim, Element, Feed, Input, Model, Origin, Source, Stored, tensor};
use crate::progress::Warnings;
use crate::text::{pattern, units};

/// They take turns, so each one more makes a round longer. The others only calibrate and judge.
const MOST_TIMED_SAMPLES: usize = 16;

/// One input of one call. What is absent is left to epbench.
#[derive(Debug, Clone, Default)]
pub struct ValuePart {
    pub dims: Option<Vec<usize>>,
    pub values: Option<(Source, Origin)>,
    /// A program ran the model with this shape.
    pub is_seen: bool,
    /// An axis, and the size that inline values give it.
    pub axis: Option<(usize, usize)>,
}

/// Each list has one entry, or one for each of the calls that take turns.
#[derive(Debug, Clone, Default)]
pub struct Given {
    /// The values that were given, in the order of the model's inputs.
    pub parts: Vec<Vec<ValuePart>>,
    /// The sizes that were given, by the key of their dimension.
    pub sizes: Vec<(String, Vec<usize>)>,
    pub expected: Vec<Vec<Stored>>,
    pub weights: Vec<f64>,
    /// Whole calls that take no turn.
    pub untimed: Vec<Vec<ValuePart>>,
    /// If the first of those is timed once, its share of the program's calls.
    pub outsized_share: Option<f64>,
    /// Some of its values come from files of samples or of sentences.
    has_samples: bool,
}

impl Given {
    pub fn of(model: &Model, overrides: &InputOverrides, warnings: &mut Warnings) -> Result<Self> {
        let mut given = Self { parts: vec![Vec::new(); model.inputs.len()], ..Self::default() };
        given.add_calls(model, overrides);
        for shape in &overrides.shapes {
            match (position(model, shape.name.as_deref()), &shape.name, &shape.dims[..]) {
                (Ok(index), ..) => {
                    given.parts[index].push(ValuePart { dims: Some(shape.dims.clone()), ..ValuePart::default() })
                }
                (Err(_), Some(name), &[size]) => given.add_size(model, name, size)?,
                (Err(error), ..) => return Err(error),
            }
        }
        overrides.sizes.iter().try_for_each(|(name, size)| given.add_size(model, name, *size))?;
        let shapes = given.parts.clone();
        let zoo = model.test_data.as_ref().map(|folder| files::samples(model, folder, None, warnings)).transpose()?;
        zoo.into_iter().flatten().try_for_each(|sample| given.add_sample(model, sample, &shapes))?;
        given.add_sentences(model, overrides, &shapes, warnings)?;
        for text in &overrides.values {
            let (index, value) = split(model, text)?;
            let path = crate::files::resolve(value);
            let is_text = index
                .or((model.inputs.len() == 1).then_some(0))
                .is_some_and(|index| model.inputs[index].element == Element::Text);
            // A word can also be the name of a file, and a number that of a folder.
            let is_path = if is_text {
                value.contains(['/', '\\']) && path.is_dir()
            } else {
                path.exists() && value.parse::<f64>().is_err()
            };
            if is_path || Stored::is_named_like_one(&path) || (index.is_none() && model.inputs.len() != 1) {
                let samples = files::samples(model, &path, index, warnings)?;
                samples.into_iter().try_for_each(|sample| given.add_sample(model, sample, &shapes))?;
            } else {
                let index = index.unwrap_or(0);
                let shape = shapes[index].get(given.valued(index)).or(shapes[index].first());
                given.add(index, inline(&model.inputs[index], value, shape.and_then(|shape| shape.dims.as_ref()))?);
            }
        }
        // Expected outputs hold only for the inputs that they came with.
        if given.parts.iter().any(|parts| parts.len() != given.expected.len()) || overrides.values.len() > 1 {
            given.expected.clear();
        }
        if given.timed()? < given.turns()? {
            let all = units::counted(given.turns()?, "call");
            warnings.add(format!(
                "the inputs make {all}; the first {MOST_TIMED_SAMPLES} are timed, and all judge the outputs"
            ));
        }
        Ok(given)
    }

    /// How many of the calls are timed.
    pub fn timed(&self) -> Result<usize> {
        Ok(self.turns()?.min(if self.has_samples { MOST_TIMED_SAMPLES } else { usize::MAX }))
    }

    /// How many calls there are.
    pub fn turns(&self) -> Result<usize> {
        let counts = || self.parts.iter().map(Vec::len).chain(self.sizes.iter().map(|(_, sizes)| sizes.len()));
        let turns = counts().max().unwrap_or(0).max(1);
        if counts().any(|count| count > 1 && count != turns) {
            return Err(Error::input(
                "the inputs have different numbers of shapes or values; give each input one, or as many as the others",
            ));
        }
        Ok(turns)
    }

    fn add_calls(&mut self, model: &Model, InputOverrides { calls, outsized, untimed, .. }: &InputOverrides) {
        let shapes = |call: &Call| call.iter().map(|(name, dims, _)| (name.clone(), dims.clone())).collect::<Vec<_>>();
        let (mut timed, mut untimed): (Vec<_>, Vec<_>) = (calls.iter().collect(), untimed.iter().collect());
        // One call stands for all that do the same work, and lets a graph be replayed. The first is often a dummy.
        let are_alike = calls.iter().all(|(call, _)| shapes(call) == shapes(&calls[0].0));
        if are_alike && timed.len() > 1 && !model.inputs.iter().any(|input| input.steers) {
            let middle = timed.remove(timed.len() / 2);
            untimed.extend(std::mem::replace(&mut timed, vec![middle]).into_iter().map(|(call, _)| call));
        }

        let part = |call: &Call, input: &Input| {
            let part = call.iter().find(|(name, ..)| *name == input.name).map(|(_, dims, stored)| ValuePart {
                dims: Some(dims.clone()),
                values: stored.clone().map(|stored| (Source::File(stored), Origin::Given)),
                is_seen: true,
                axis: None,
            });
            part.unwrap_or_default()
        };
        for (input, parts) in model.inputs.iter().zip(&mut self.parts) {
            parts.extend(timed.iter().map(|(call, _)| part(call, input)));
        }
        let real = untimed.into_iter().filter(|call| call.iter().all(|(.., stored)| stored.is_some()));
        self.outsized_share = outsized.as_ref().map(|(_, share)| *share);
        self.untimed = outsized
            .iter()
            .map(|(call, _)| call)
            .chain(real)
            .map(|call| model.inputs.iter().map(|input| part(call, input)).collect())
            .collect();
        if timed.iter().any(|(_, weight)| *weight != timed[0].1) {
            self.weights = timed.iter().map(|(_, weight)| *weight).collect();
        }
    }

    fn add_sentences(
        &mut self,
        model: &Model,
        overrides: &InputOverrides,
        shapes: &[Vec<ValuePart>],
        warnings: &mut Warnings,
    ) -> Result<()> {
        let Some(sentences) = &overrides.sentences else { return Ok(()) };
        let chosen = |index: usize, axis: usize| {
            let key = sizes::key(&model.inputs[index], axis);
            let by_name = self.sizes.iter().find(|(known, _)| *known == key).map(|(_, sizes)| sizes[0]);
            let by_shape = || shapes[index].first()?.dims.as_ref()?.get(axis).copied();
            let batch = if axis == 0 { overrides.batch } else { None };
            batch.or(by_name).or_else(by_shape)
        };
        for Written { index, dims, values } in sentences.calls(model, chosen, warnings)?.into_iter().flatten() {
            let values = Some((Source::Repeated(values), Origin::Given));
            self.add(index, ValuePart { dims: Some(dims), values, ..ValuePart::default() });
        }
        self.has_samples = true;
        Ok(())
    }

    fn add_size(&mut self, model: &Model, name: &str, size: usize) -> Result<()> {
        let key = sizes::meant_by(model, name)?;
        match self.sizes.iter_mut().find(|(known, _)| *known == key) {
            Some((_, sizes)) => sizes.push(size),
            None => self.sizes.push((key, vec![size])),
        }
        Ok(())
    }

    fn valued(&self, index: usize) -> usize {
        self.parts[index].iter().filter(|part| part.values.is_some()).count()
    }

    /// Values take the place of bare shapes.
    fn add(&mut self, index: usize, part: ValuePart) {
        if self.parts[index].last().is_some_and(|last| last.values.is_none()) {
            self.parts[index].retain(|part| part.values.is_some());
        }
        self.parts[index].push(part);
    }

    fn add_sample(
        &mut self,
        model: &Model,
        FileSample { inputs, expected }: FileSample,
        shapes: &[Vec<ValuePart>],
    ) -> Result<()> {
        for (index, stored) in inputs {
            let input = &model.inputs[index];
            let form = &stored.form;
            // NumPy's defaults are float64 and int64, so a change of width is expected; a change of kind is a mistake.
            if !form.element.is_like(input.element) {
                let has = form.element.name();
                let wants = input.element.name();
                let name = &input.name;
                let kind = if input.element == Element::Text { "str" } else { &wants };
                return Err(Error::input(format!(
                    "{stored} holds {has}, but the input \"{name}\" takes {wants}; save it with .astype(\"{kind}\")"
                )));
            }
            if shapes[index].iter().any(|shape| shape.dims.as_ref() != Some(&form.dims)) {
                return Err(Error::input(format!(
                    "{stored} has the shape {}, which --shape contradicts; leave --shape out for \"{}\"",
                    units::shape(&form.dims),
                    input.name
                )));
            }
            // One number is the same at any rank.
            let rank =
                input.dims.as_ref().map(Vec::len).filter(|&rank| form.count() == 1 && rank.min(form.dims.len()) == 0);
            let dims = Some(rank.map_or(form.dims.clone(), |rank| vec![1; rank]));
            self.add(
                index,
                ValuePart { dims, values: Some((Source::File(stored), Origin::Given)), ..ValuePart::default() },
            );
        }
        self.expected.push(expected);
        self.has_samples = true;
        Ok(())
    }
}

fn position(model: &Model, name: Option<&str>) -> Result<usize> {
    let found = match name {
        Some(name) => model.inputs.iter().position(|input| input.name == name),
        None => (model.inputs.len() == 1).then_some(0),
    };
    found.ok_or_else(|| {
        let problem =
            name.map_or("needs the input's name, as in NAME=...".to_owned(), |name| format!("has no input \"{name}\""));
        Error::input(format!("{} {problem}; it takes {}", model.name, model.takes()))
    })
}

/// One `--input` as the input that it names, if it does, and its value.
fn split<'a>(model: &Model, text: &'a str) -> Result<(Option<usize>, &'a str)> {
    let after =
        |(index, input): (usize, &Input)| Some((Some(index), text.strip_prefix(&input.name)?.strip_prefix('=')?));
    match (model.inputs.iter().enumerate().find_map(after), text.split_once('=')) {
        (Some(named), _) => Ok(named),
        _ if crate::files::resolve(text).exists() => Ok((None, text)),
        (None, Some((name, value))) => Ok((Some(position(model, Some(name.trim()))?), value)),
        (None, None) if Stored::is_named_like_one(text.as_ref()) || text.contains(['/', '\\']) => Ok((None, text)),
        (None, None) => Ok((Some(position(model, None)?), text)),
    }
}

/// One value fills any shape. Several fill the last free axis, and are repeated along the others.
fn inline(input: &Input, text: &str, shape: Option<&Vec<usize>>) -> Result<ValuePart> {
    let (texts, nested) = values_in(text, input.element);
    let count = texts.len();
    let name = input.name.clone();
    let feed = Feed { name, element: input.element, ..Feed::noise("", &[]) };
    if input.element != Element::Text {
        texts.iter().try_for_each(|text| feed.number(text).map(drop))?;
    }
    let mut part = ValuePart { values: Some((Source::Repeated(texts), Origin::Given)), ..ValuePart::default() };
    let sizes =
        input.dims.iter().flatten().filter_map(|dim| if let Dim::Fixed(size) = dim { Some(*size) } else { None });
    let fixed = tensor::count(&sizes.collect::<Vec<_>>());
    match (shape.cloned().or(nested), free_axes(input).next_back()) {
        (Some(dims), _) if count == 1 || tensor::count(&dims).is_multiple_of(count) => part.dims = Some(dims),
        (None, _) if input.dims.is_none() => part.dims = Some(if count == 1 { Vec::new() } else { vec![count] }),
        (None, _) if count == 1 => {}
        (None, axis) if count == fixed && axis.is_none_or(|axis| is_batch(input, axis)) => {}
        (None, Some(axis)) if count.is_multiple_of(fixed) => part.axis = Some((axis, count / fixed)),
        (dims, _) => {
            let shape = dims.map_or(input.to_string(), |dims| units::shape(&dims));
            let values = units::counted(count, "value");
            let name = &input.name;
            return Err(Error::input(format!(
                "{values} do not fill the input \"{name}\", whose shape is {shape}; give one value, or one for each place"
            )));
        }
    }
    Ok(part)
}

/// The values in a text, and their shape if they are in nested lists. A text keeps its commas, unless it is a JSON list.
fn values_in(text: &str, element: Element) -> (Vec<String>, Option<Vec<usize>>) {
    let json = serde_json::from_str::<serde_json::Value>(text).ok();
    let lists = std::iter::successors(json.as_ref().and_then(|json| json.as_array()), |list| list.first()?.as_array());
    let nested = Some(lists.map(Vec::len).collect::<Vec<_>>()).filter(|dims| dims.len() > 1);
    let texts: Vec<String> = match element {
        Element::Text => (serde_json::from_str(text).ok())
            .or_else(|| Some(serde_json::from_str::<Vec<Vec<String>>>(text).ok()?.concat()))
            .unwrap_or_default(),
        _ => pattern!(r"[^\s,\[\]()]+").find_iter(text).map(|found| found.as_str().to_owned()).collect(),
    };
    match nested {
        _ if texts.is_empty() => (vec![text.to_owned()], None),
        nested => (texts, nested),
    }
}
