//! Gives an engine the range of each dynamic input, so that one is built for all the shapes instead
//! of another whenever a new one arrives.

use super::setup::Setup;
use crate::model::{Feed, Model};
use crate::text::units;

/// What a user is told when a model cannot have them.
pub const NO_PROFILES: &str = "TensorRT cannot take shape profiles for this model, so it builds or loads its engine \
    in the first run, and builds it again for a shape outside the range that it has seen";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Profiles {
    /// The provider or the model needs none, or the user has given some.
    LeftAlone,
    Added,
    /// A name holds one of the options' own separators, as TensorFlow's `input:0` does.
    Impossible,
}

impl Setup {
    /// `sets` are the inputs of each shape that will be measured.
    pub fn add_profiles(&mut self, model: &Model, sets: &[Vec<Feed>]) -> Profiles {
        let dynamic = model.inputs.iter().enumerate().filter(|(_, input)| input.is_dynamic());
        let shapes_of = |position: usize| sets.iter().map(|set| &set[position].dims[..]).collect();
        let inputs: Vec<_> = dynamic.map(|(position, input)| (&input.name[..], shapes_of(position))).collect();
        let is_free = |prefix: &&str| !inputs.is_empty() && !self.own.options.keys().any(|key| key.starts_with(prefix));
        let Some(prefix) = self.profile_prefix().filter(is_free) else { return Profiles::LeftAlone };
        let Some(bounds) = spanning(&inputs) else { return Profiles::Impossible };
        self.own.options.extend(bounds.map(|(bound, shapes)| (format!("{prefix}{bound}_shapes"), shapes)));
        Profiles::Added
    }

    pub fn drop_profiles(&mut self) {
        if let Some(prefix) = self.profile_prefix() {
            self.own.options.retain(|key, _| !key.starts_with(prefix));
        }
    }

    /// How the keys of its profiles begin.
    pub fn profile_prefix(&self) -> Option<&'static str> {
        self.entry().profiles
    }
}

fn spanning(inputs: &[(&str, Vec<&[usize]>)]) -> Option<[(&'static str, String); 3]> {
    if inputs.iter().any(|(name, _)| name.contains([':', ','])) {
        return None;
    }
    type Pick = fn(usize, usize) -> usize;
    let picks: [(&str, Pick); 3] = [("min", usize::min), ("opt", |first, _| first), ("max", usize::max)];
    Some(picks.map(|(bound, pick)| {
        let shapes = inputs.iter().map(|(name, shapes)| {
            let all = shapes.iter().map(|dims| dims.to_vec());
            let dims = all.reduce(|a, b| a.iter().zip(b).map(|(&a, b)| pick(a, b)).collect());
            format!("{name}:{}", units::shape(&dims.unwrap_or_default()))
        });
        (bound, shapes.collect::<Vec<_>>().join(","))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_range_spans_every_shape() {
        let bounds =
            spanning(&[("x", vec![&[2, 64], &[1, 128]]), ("mask", vec![&[2]])]).unwrap().map(|(_, shapes)| shapes);
        assert_eq!(bounds, ["x:1x64,mask:2", "x:2x64,mask:2", "x:2x128,mask:2"]);
        assert_eq!([spanning(&[("x:0", vec![&[1]])]), spanning(&[("a,b", vec![&[1]])])], [None, None]);
    }
}
