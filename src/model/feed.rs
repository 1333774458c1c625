//! The contents of one input tensor. The parent describes it; each worker fills it in.

use std::path::PathBuf;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde::{Deserialize, Serialize};

use super::Element;
use super::npy::Npy;
use crate::error::{Error, Result};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Feed {
    pub name: String,
    pub element: Element,
    pub dims: Vec<usize>,
    pub source: Source,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Source {
    Generated,
    Npy(PathBuf),
    /// Generated, until the image pipeline overwrites it.
    Image,
}

/// Token ids stay below this, which even a character vocabulary exceeds.
const TOKEN_IDS: f64 = 26.0;

impl Feed {
    /// `None` if it overflows.
    pub fn bytes(&self) -> Option<u64> {
        self.dims.iter().try_fold(self.element.size() as u64, |bytes, &size| bytes.checked_mul(size as u64))
    }

    /// `position` is the input's place in the model, and its seed: another export of the same
    /// model gets the same values, whatever it calls its inputs.
    pub fn fill(&self, position: usize, bytes: &mut [u8]) -> Result<()> {
        match &self.source {
            Source::Npy(path) => {
                Npy::open(path)?.read_into(self.element, bytes).map_err(|cause| Error::unreadable(path, cause))?
            }
            Source::Generated | Source::Image => self.generate(position as u64, bytes),
        }
        Ok(())
    }

    fn generate(&self, seed: u64, bytes: &mut [u8]) {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let uniform = std::iter::repeat_with(|| f64::from(random.random::<f32>()));
        let name = self.name.to_lowercase();
        let named = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let (element, row) = (self.element, self.dims.last().copied().unwrap_or(1).max(1));
        let constant = std::iter::repeat;
        match element {
            _ if named(&["mask"]) => element.write(bytes, constant(1.0)),
            _ if element.is_float() => element.write(bytes, uniform),
            Element::Bool => element.write(bytes, constant(f64::from(u8::from(!named(&["use_cache"]))))),
            Element::Uint8 => element.write(bytes, uniform.map(|value| value * 256.0)),
            Element::Int8 => element.write(bytes, uniform.map(|value| value * 256.0 - 128.0)),
            _ if named(&["type", "segment"]) => element.write(bytes, constant(0.0)),
            _ if named(&["position"]) => element.write(bytes, (0..row).cycle().map(|index| index as f64)),
            _ if self.dims.len() >= 2 && named(&["id", "token", "input", "text"]) => {
                element.write(bytes, uniform.map(|value| 1.0 + value * (TOKEN_IDS - 1.0)));
            }
            // One is valid as an index, a length and a divisor alike.
            _ => element.write(bytes, constant(1.0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(name: &str, element: Element) -> Vec<f64> {
        let feed = Feed { name: name.into(), element, dims: vec![2, 50], source: Source::Generated };
        let mut bytes = vec![0; feed.bytes().unwrap() as usize];
        feed.fill(0, &mut bytes).unwrap();
        element.read(&bytes)
    }

    #[test]
    fn text_inputs_are_valid() {
        let ids = values("input_ids", Element::Int64);
        assert!(ids.iter().all(|id| (1.0..TOKEN_IDS).contains(id)) && ids.iter().any(|&id| id != ids[0]));
        assert_eq!(values("attention_mask", Element::Int64), [1.0; 100]);
        assert_eq!(values("token_type_ids", Element::Int32), [0.0; 100]);
        assert_eq!(values("position_ids", Element::Int64)[48..52], [48.0, 49.0, 0.0, 1.0]);
    }

    #[test]
    fn a_half_precision_export_gets_the_same_values() {
        let (full, half) = (values("images", Element::Float32), values("x", Element::Float16));
        assert!(full.iter().zip(half).all(|(full, half)| (full - half).abs() < 1e-3));
    }
}
