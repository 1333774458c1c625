//! Chooses a size for every input dimension, and refuses what the model or the machine cannot take.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::feed::{Feed, Source};
use super::npy::Npy;
use super::{Dim, Input, Model};
use crate::error::{Error, Result};
use crate::text::{distinct, list, pattern, units};

const IMAGE_SIDE: usize = 224;
const SEQUENCE_LENGTH: usize = 128;

/// One `--shape`. The name may be left out for a model with one input.
#[derive(Debug, Clone, PartialEq)]
pub struct NamedShape {
    pub name: Option<String>,
    pub dims: Vec<usize>,
}

impl NamedShape {
    /// Reads `a=1x3`, `a:1x3`, `a=[1,3]` or `a[1,3]`, and trtexec's lists such as `a:1x3,b:1x3`.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        let refuse =
            || Error::input(format!("cannot read the shape \"{text}\"; write NAME=1x3x224x224, with sizes from 1"));
        let one = pattern!(
            r"^\s*(?:(?<name>[^,]+?)\s*(?:[=:]\s*[\[(]?|[\[(]))??[\[(]?\s*(?<dims>\d+(?:\s*[xX×*,\s]\s*\d+)*)\s*(?:,?\s*[\])])?\s*(?:,|$)"
        );
        let (mut shapes, mut rest) = (Vec::new(), text);
        while !rest.trim().is_empty() || shapes.is_empty() {
            let found = one.captures(rest).ok_or_else(refuse)?;
            let sizes = found["dims"].split(|c: char| !c.is_ascii_digit()).filter(|size| !size.is_empty());
            let dims = sizes
                .map(|size| size.parse().ok().filter(|&size| size > 0))
                .collect::<Option<_>>()
                .ok_or_else(refuse)?;
            shapes.push(Self {
                name: found.name("name").map(|name| name.as_str().trim_matches(['\'', '"']).to_owned()),
                dims,
            });
            rest = &rest[found[0].len()..];
        }
        Ok(shapes)
    }
}

/// What the user said about the inputs.
#[derive(Debug, Clone, Default)]
pub struct Wishes {
    pub shapes: Vec<NamedShape>,
    pub files: Vec<(Option<String>, PathBuf)>,
    pub batch: Option<usize>,
}

#[derive(Debug, Clone)]
pub struct Feeds {
    /// One full set of inputs per shape. Calls take them in turn.
    pub sets: Vec<Vec<Feed>>,
    /// The sizes that nobody chose, such as `sequence_length=128`.
    pub assumed: Vec<String>,
}

/// A shape and a source that the user gave for one input.
type Given = (Vec<usize>, Source);

pub fn resolve(model: &Model, wishes: &Wishes, memory_bytes: u64) -> Result<Feeds> {
    let given = given_per_input(model, wishes)?;
    let turns = given.iter().map(Vec::len).max().unwrap_or(0).max(1);
    if given.iter().any(|shapes| shapes.len() > 1 && shapes.len() != turns) {
        return Err(Error::input(
            "the inputs have different numbers of shapes; give each input one shape, or as many as the others",
        ));
    }
    let mut assumed = Vec::new();
    let mut sets = Vec::new();
    for turn in 0..turns {
        let chosen: Vec<_> = given.iter().map(|shapes| shapes.get(turn).or(shapes.first())).collect();
        sets.push(one_set(model, &chosen, wishes.batch, &mut assumed)?);
    }
    check_memory(model, &sets, memory_bytes)?;
    Ok(Feeds { sets, assumed: distinct(assumed) })
}

fn given_per_input(model: &Model, wishes: &Wishes) -> Result<Vec<Vec<Given>>> {
    let mut given: Vec<Vec<Given>> = vec![Vec::new(); model.inputs.len()];
    for shape in &wishes.shapes {
        given[position(model, shape.name.as_deref())?].push((shape.dims.clone(), Source::Generated));
    }
    for (name, path) in &wishes.files {
        let index = position(model, name.as_deref())?;
        let (input, npy) = (&model.inputs[index], Npy::open(path)?);
        let refuse = |why: String| Err(Error::input(format!("{} {why}", path.display())));
        // NumPy's defaults are float64 and int64, so a change of width is expected; a change of kind is a mistake.
        if npy.element.is_float() != input.element.is_float() {
            let (has, wants) = (npy.element.name(), input.element.name());
            return refuse(format!(
                "holds {has}, but the input \"{}\" takes {wants}; save it with .astype(\"{wants}\")",
                input.name
            ));
        }
        if given[index].iter().any(|(dims, source)| *source == Source::Generated && *dims != npy.dims) {
            return refuse(format!(
                "has the shape {}, which --shape contradicts; leave --shape out for \"{}\"",
                units::shape(&npy.dims),
                input.name
            ));
        }
        given[index].retain(|(_, source)| *source != Source::Generated);
        given[index].push((npy.dims, Source::Npy(path.clone())));
    }
    Ok(given)
}

fn position(model: &Model, name: Option<&str>) -> Result<usize> {
    let found = match name {
        Some(name) => model.inputs.iter().position(|input| input.name == name),
        None => (model.inputs.len() == 1).then_some(0),
    };
    found.ok_or_else(|| {
        let inputs = list(model.inputs.iter().map(|input| format!("\"{}\" {input}", input.name)));
        let problem =
            name.map_or("needs the input's name, as in NAME=...".to_owned(), |name| format!("has no input \"{name}\""));
        Error::input(format!("{} {problem}; it takes {inputs}", model.name))
    })
}

fn one_set(
    model: &Model,
    chosen: &[Option<&Given>],
    batch: Option<usize>,
    assumed: &mut Vec<String>,
) -> Result<Vec<Feed>> {
    let mut sizes = BTreeMap::new();
    let mut given = Vec::new();
    for (input, chosen) in model.inputs.iter().zip(chosen) {
        let mut chosen = chosen.cloned();
        if let Some((dims, source)) = &mut chosen {
            if let (Some(batch), Some(first), Source::Generated) = (batch, dims.first_mut(), source) {
                *first = batch;
            }
            fit(input, dims, &mut sizes)?;
        }
        given.push(chosen);
    }
    let mut feeds = Vec::new();
    for (input, given) in model.inputs.iter().zip(given) {
        let (dims, source) = match given {
            Some(given) => given,
            None => (assume(model, input, batch, &mut sizes, assumed)?, Source::Generated),
        };
        feeds.push(Feed { name: input.name.clone(), element: input.element, dims, source });
    }
    match (batch, model.inputs.first()) {
        (Some(batch), Some(input)) if !feeds.iter().any(|feed| feed.dims.first() == Some(&batch)) => {
            Err(Error::input(format!(
                "the input \"{}\" accepts {input}, so its batch cannot be {batch}; export the model with a dynamic batch, and give no --input file",
                input.name
            )))
        }
        _ => Ok(feeds),
    }
}

/// Checks a given shape against the input, and notes the sizes of its named dimensions.
fn fit(input: &Input, dims: &[usize], sizes: &mut BTreeMap<String, usize>) -> Result<()> {
    let Some(accepted) = &input.dims else { return Ok(()) };
    let refuse = |why: &str| {
        Err(Error::input(format!(
            "the shape {} does not fit the input \"{}\", which accepts {input}{why}",
            units::shape(dims),
            input.name
        )))
    };
    if accepted.len() != dims.len() {
        return refuse("");
    }
    for (dim, &size) in accepted.iter().zip(dims) {
        match dim {
            Dim::Fixed(fixed) if *fixed != size => return refuse(""),
            Dim::Free(name) if !name.is_empty() && *sizes.entry(name.clone()).or_insert(size) != size => {
                return refuse(&format!(": {name} is {} elsewhere", sizes[name]));
            }
            _ => {}
        }
    }
    Ok(())
}

fn assume(
    model: &Model,
    input: &Input,
    batch: Option<usize>,
    sizes: &mut BTreeMap<String, usize>,
    assumed: &mut Vec<String>,
) -> Result<Vec<usize>> {
    let Some(dims) = &input.dims else {
        return Err(Error::input(format!(
            "the model does not state the shape of \"{0}\"; give it, as in --shape {0}=1x3x224x224",
            input.name
        )));
    };
    let is_channels = |dim: &Dim| matches!(dim, Dim::Fixed(1 | 3 | 4));
    let channels_last = dims.len() == 4 && is_channels(&dims[3]) && !is_channels(&dims[1]);
    let height_axis = if channels_last { 1 } else { 2 };
    let size_of = |(axis, dim): (usize, &Dim)| {
        let name = match dim {
            Dim::Fixed(size) => return *size,
            Dim::Free(name) => name,
        };
        if let Some(&size) = sizes.get(name) {
            return size;
        }
        let lower = name.to_lowercase();
        let is_sequence = lower.contains("seq") || lower.contains("len");
        let is_image = dims.len() == 4 && !is_sequence;
        let (size, guessed) = match model.metadata.image_size {
            _ if lower.contains("batch") || (axis == 0 && !is_sequence) => (batch.unwrap_or(1), false),
            Some((height, _)) if is_image && axis == height_axis => (height, false),
            Some((_, width)) if is_image && axis == height_axis + 1 => (width, false),
            _ if is_image && (axis == height_axis || axis == height_axis + 1) => (IMAGE_SIDE, true),
            _ if is_image => (3, true),
            _ => (SEQUENCE_LENGTH, true),
        };
        if guessed {
            assumed.push(if name.is_empty() {
                format!("{}[{axis}]={size}", input.name)
            } else {
                format!("{name}={size}")
            });
        }
        if !name.is_empty() {
            sizes.insert(name.clone(), size);
        }
        size
    };
    Ok(dims.iter().enumerate().map(size_of).collect())
}

fn check_memory(model: &Model, sets: &[Vec<Feed>], memory_bytes: u64) -> Result<()> {
    // A model holds at least its input and one result of about that size.
    const COPIES: u64 = 2;
    let bytes = |feed: &Feed| feed.bytes().unwrap_or(u64::MAX);
    let needed = sets.iter().flatten().map(bytes).fold(0, u64::saturating_add).saturating_mul(COPIES);
    let largest = sets.iter().flat_map(|set| set.iter().zip(&model.inputs)).max_by_key(|(feed, _)| bytes(feed));
    match largest {
        Some((feed, input)) if needed > memory_bytes => Err(Error::input(format!(
            "the shape {} of the input \"{}\", which accepts {input}, needs at least {} of memory, and this machine has {}; use a smaller --shape",
            units::shape(&feed.dims),
            feed.name,
            units::size(needed),
            units::size(memory_bytes)
        ))),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Vec<(Option<String>, Vec<usize>)> {
        NamedShape::parse_list(text).unwrap().into_iter().map(|shape| (shape.name, shape.dims)).collect()
    }

    #[test]
    fn the_forms_that_people_paste_are_read() {
        for text in ["x=1x3x8", "x:1x3x8", "x=[1,3,8]", "x = (1, 3, 8)", "x[1,3,8]", "x=1,3,8", "'x':1X3×8"] {
            assert_eq!(parsed(text), [(Some("x".into()), vec![1, 3, 8])], "{text}");
        }
        assert_eq!(parsed("[1, 3]"), [(None, vec![1, 3])]);
        assert_eq!(parsed("input:0:1x3"), [(Some("input:0".into()), vec![1, 3])]);
        assert_eq!(parsed("a:1x3,b=[2,4]"), [(Some("a".into()), vec![1, 3]), (Some("b".into()), vec![2, 4])]);
    }

    #[test]
    fn impossible_sizes_are_refused() {
        for text in ["", "x=", "x=1x0", "x=-1x3", "x=1xNx3", "x=99999999999999999999999"] {
            assert!(NamedShape::parse_list(text).is_err(), "{text}");
        }
    }
}
