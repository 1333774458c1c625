//! Number formats, and how far their results may stray.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The number format that a candidate computes in, from finest to coarsest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    #[default]
    Fp32,
    Tf32,
    Fp16,
    Bf16,
    Int8,
}

impl Precision {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fp32 => "fp32",
            Self::Tf32 => "tf32",
            Self::Fp16 => "fp16",
            Self::Bf16 => "bf16",
            Self::Int8 => "int8",
        }
    }

    /// The one that this value of `convert=` makes.
    pub fn converted_to(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "fp32" => Some(Self::Fp32),
            "fp16" => Some(Self::Fp16),
            "int8" | "int8-static" | "int8-dynamic" => Some(Self::Int8),
            _ => None,
        }
    }

    /// Whether its floats have 16 bits.
    pub fn is_half(self) -> bool {
        matches!(self, Self::Fp16 | Self::Bf16)
    }

    /// The largest error accepted, as a share of the largest output. TF32 and fp16 keep 10 bits
    /// of mantissa and bf16 7; fp16 also stores its intermediate results that coarsely.
    pub fn tolerance(self) -> f64 {
        match self {
            Self::Fp32 => 0.001,
            Self::Tf32 => 0.02,
            Self::Fp16 => 0.05,
            Self::Bf16 => 0.15,
            Self::Int8 => 0.3,
        }
    }
}
