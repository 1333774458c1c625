//! What the user said about the inputs, before it is held against a model.

use super::range::SizeRange;
use super::sentences::Sentences;
use crate::error::{Error, Result};
use crate::model::Stored;
use crate::text::pattern;
use crate::text::secrets::{IS_FROM_A_REPORT, has_a_stand_in};

#[derive(Debug, Clone, Default)]
pub struct InputOverrides {
    pub(super) shapes: Vec<NamedShape>,
    /// Several for one name take turns.
    pub(super) sizes: Vec<(String, usize)>,
    pub(super) ranges: Vec<SizeRange>,
    /// Each `--input` as it was typed, since only the model tells text from numbers.
    pub(super) values: Vec<String>,
    pub sentences: Option<Sentences>,
    pub(super) batch: Option<usize>,
    /// The calls of a watched program that are timed, each with its share of the program's calls.
    pub(super) calls: Vec<(Call, f64)>,
    /// One of those that is too long to take turns.
    pub(super) outsized: Option<(Call, f64)>,
    /// The program's other sampled calls, which only calibrate and judge.
    pub(super) untimed: Vec<Call>,
}

/// Each input's name and shape, and its values if they were kept.
pub type Call = Vec<(String, Vec<usize>, Option<Stored>)>;

/// One `--shape`. The name may be left out for a model with one input.
#[derive(Debug, Clone, PartialEq)]
pub struct NamedShape {
    pub name: Option<String>,
    pub dims: Vec<usize>,
}

impl InputOverrides {
    /// Each input's name and shape.
    pub fn of_shapes(shapes: impl Iterator<Item = (String, Vec<usize>)>) -> Self {
        Self { shapes: shapes.map(|(name, dims)| NamedShape { name: Some(name), dims }).collect(), ..Self::default() }
    }

    /// Parses the values of `--shape`, `--dim` and `--input`.
    pub fn parse(shapes: &[String], dims: &[String], values: Vec<String>) -> Result<Self> {
        if let Some(typed) = values.iter().find(|typed| typed.rsplit('=').next().is_some_and(has_a_stand_in)) {
            return Err(Error::input(format!("--input {typed} {IS_FROM_A_REPORT}")));
        }
        let (ranges, shapes): (Vec<_>, Vec<_>) =
            shapes.iter().partition(|text| pattern!(r"=\s*\d+\s*\.\.").is_match(text));
        let shapes = shapes.into_iter().map(|text| NamedShape::parse_list(text)).collect::<Result<Vec<_>>>()?.concat();
        let mut overrides = Self { shapes, values, ..Self::default() };
        ranges.into_iter().chain(dims).try_for_each(|text| overrides.add_sizes(text))?;
        Ok(overrides)
    }

    pub fn of_calls(mut calls: Vec<(Call, f64)>, outsized: Option<usize>, untimed: Vec<Call>) -> Self {
        let outsized = outsized.map(|index| calls.remove(index));
        Self { calls, outsized, untimed, ..Self::default() }
    }

    pub fn with_batch(&self, batch: Option<usize>) -> Self {
        Self { batch, ..self.clone() }
    }

    pub fn is_empty(&self) -> bool {
        let is_sized = !self.shapes.is_empty() || !self.sizes.is_empty() || !self.ranges.is_empty();
        !is_sized && self.values.is_empty() && self.sentences.is_none() && self.calls.is_empty() && self.batch.is_none()
    }

    /// Names the flags that were given and that can make inputs large.
    pub fn sizing_flags(&self) -> Vec<&'static str> {
        let given = [
            ("--batch", self.batch.is_some()),
            ("--shape", !self.shapes.is_empty()),
            ("--dim", !self.sizes.is_empty() || !self.ranges.is_empty()),
            ("--input", !self.values.is_empty()),
        ];
        given.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag)).collect()
    }

    pub fn changes_sizes(&self) -> bool {
        !self.ranges.is_empty()
    }

    /// Reads `a=1`, `a:1`, `a=1..9`, `a=2..8:2`, and lists such as `a=1,2,b=3`.
    fn add_sizes(&mut self, text: &str) -> Result<()> {
        let refuse = || {
            Error::input(format!(
                "cannot read the size \"{text}\"; write NAME=32, or for one that changes with every call \
                 NAME=320..1280, or NAME=320..1280:32 for steps of 32"
            ))
        };
        let one =
            pattern!(r"^\s*(?:(?<name>.+?)\s*[=:]\s*)??(?<low>\d+)\s*(?:\.\.=?\s*(?<high>\d+)(?::(?<step>\d+))?)?\s*$");
        let mut last = None;
        for item in text.split(',') {
            let found = one.captures(item).ok_or_else(refuse)?;
            last = found.name("name").map(|name| name.as_str()).or(last);
            let number =
                |part, usual| found.name(part).map_or(Ok(usual), |size| size.as_str().parse().or(Err(refuse())));
            let name = last.ok_or_else(refuse)?.to_owned();
            let low = number("low", 0)?;
            match (number("high", low)?, number("step", 1)?) {
                (high, _) if high == low => self.sizes.push((name, low)),
                (high, step) if high > low && (1..=high - low).contains(&step) => {
                    self.ranges.push(SizeRange { name, low, high: high - (high - low) % step, step });
                }
                _ => return Err(refuse()),
            }
        }
        Ok(())
    }
}

impl NamedShape {
    /// Reads `a=1x3`, `a:1x3`, `a=[1,3]` or `a[1,3]`, and trtexec's lists such as `a:1x3,b:1x3`.
    fn parse_list(text: &str) -> Result<Vec<Self>> {
        let refuse = || Error::input(format!("cannot read the shape \"{text}\"; write NAME=1x3x224x224"));
        let one = pattern!(
            r"^\s*(?:(?<name>[^,]+?)\s*(?:[=:]\s*[\[(]?|[\[(]))??[\[(]?\s*(?<dims>\d+(?:\s*[xX×*,\s]\s*\d+)*)\s*(?:,?\s*[\])])?\s*(?:,|$)"
        );
        let mut shapes = Vec::new();
        let mut rest = text;
        while !rest.trim().is_empty() || shapes.is_empty() {
            let found = one.captures(rest).ok_or_else(refuse)?;
            let sizes = found["dims"].split(|c: char| !c.is_ascii_digit()).filter(|size| !size.is_empty());
            let dims = sizes.map(|size| size.parse().ok()).collect::<Option<_>>().ok_or_else(refuse)?;
            let name = found.name("name").map(|name| name.as_str().trim_matches(['\'', '"']).to_owned());
            shapes.push(Self { name, dims });
            rest = &rest[found[0].len()..];
        }
        Ok(shapes)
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
        for text in ["", "x=", "x=-1x3", "x=1xNx3", "x=99999999999999999999999"] {
            assert!(NamedShape::parse_list(text).is_err(), "{text}");
        }
        for text in ["", "w", "32", "w=9..1", "w=1..9:0", "w=1..9:20", "w=-1", "w=1.5"] {
            assert!(InputOverrides::parse(&[], &[text.into()], Vec::new()).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_come_in_lists_and_ranges_end_on_a_step() {
        let overrides =
            InputOverrides::parse(&["w=32..100:32".into()], &["a:1,2, x[3] = 0".into()], Vec::new()).unwrap();
        assert_eq!(overrides.sizes, [("a".into(), 1), ("a".into(), 2), ("x[3]".into(), 0)]);
        assert_eq!(overrides.ranges[0].to_string(), "w=32..96:32");
    }
}
