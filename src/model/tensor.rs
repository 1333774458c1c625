//! A tensor's form and its values, wherever they come from.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Element;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Form {
    pub name: String,
    pub element: Element,
    pub dims: Vec<usize>,
}

/// A tensor's values, in row-major order.
#[derive(Debug, Clone, PartialEq)]
pub enum Values {
    Numbers(Vec<u8>),
    Texts(Vec<String>),
}

/// How many values a shape holds. It saturates, so that an absurd one fails the check of memory.
pub fn count(dims: &[usize]) -> usize {
    dims.iter().fold(1, |count, &size| count.saturating_mul(size))
}

impl Form {
    pub fn count(&self) -> usize {
        count(&self.dims)
    }

    pub fn bytes(&self) -> usize {
        self.element.bytes(self.count())
    }
}

impl Values {
    /// Gives the values as [`Element::read`] takes them.
    pub fn into_bytes(self) -> Vec<u8> {
        let digest = |text: &String| Sha256::digest(text).into_iter().take(8);
        match self {
            Self::Numbers(bytes) => bytes,
            Self::Texts(texts) => texts.iter().flat_map(digest).collect(),
        }
    }
}
