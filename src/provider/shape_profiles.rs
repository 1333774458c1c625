//! Gives TensorRT the range of each dynamic input, so that it builds one engine for all the shapes
//! instead of another whenever a new one arrives.

use std::collections::BTreeMap;

use crate::text::units;

/// What a user is told when a model cannot have them.
pub const ABSENT: &str = "TensorRT cannot take shape profiles for this model, so it builds or loads its engine in the first run, and builds it again for a shape outside the range that it has seen";

pub fn is_key(key: &str) -> bool {
    key.starts_with("trt_profile_")
}

/// The options that span these shapes. `None` if a name holds one of the options' own separators,
/// as TensorFlow's `input:0` does.
pub fn spanning(inputs: &[(&str, Vec<&[usize]>)]) -> Option<BTreeMap<String, String>> {
    type Pick = fn(usize, usize) -> usize;
    let picks: [(&str, Pick); 3] = [("min", usize::min), ("opt", |first, _| first), ("max", usize::max)];
    let option = |(bound, pick): (&str, Pick)| {
        let shapes = inputs.iter().map(|(name, shapes)| {
            let dims = shapes
                .iter()
                .map(|dims| dims.to_vec())
                .reduce(|a, b| a.iter().zip(b).map(|(&a, b)| pick(a, b)).collect());
            format!("{name}:{}", units::shape(&dims.unwrap_or_default()))
        });
        (format!("trt_profile_{bound}_shapes"), shapes.collect::<Vec<_>>().join(","))
    };
    inputs.iter().all(|(name, _)| !name.contains([':', ','])).then(|| picks.map(option).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_range_spans_every_shape() {
        let set = spanning(&[("x", vec![&[2, 64], &[1, 128]]), ("mask", vec![&[2]])]).unwrap();
        let bounds = ["min", "opt", "max"].map(|bound| set[&format!("trt_profile_{bound}_shapes")].as_str());
        assert_eq!(bounds, ["x:1x64,mask:2", "x:2x64,mask:2", "x:2x128,mask:2"]);
        assert_eq!([spanning(&[("x:0", vec![&[1]])]), spanning(&[("a,b", vec![&[1]])])], [None, None]);
    }
}
