//! The number types of tensors, and their bytes.

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

/// Numbered as in ONNX and in ONNX Runtime's C API.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    Float32 = 1,
    Uint8 = 2,
    Int8 = 3,
    Uint16 = 4,
    Int16 = 5,
    Int32 = 6,
    Int64 = 7,
    Bool = 9,
    Float16 = 10,
    Float64 = 11,
    Uint32 = 12,
    Uint64 = 13,
    Bfloat16 = 16,
}

use Element::*;

impl Element {
    pub fn from_code(code: i32) -> Option<Self> {
        [Float32, Uint8, Int8, Uint16, Int16, Int32, Int64, Bool, Float16, Float64, Uint32, Uint64, Bfloat16]
            .into_iter()
            .find(|&element| element as i32 == code)
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn size(self) -> usize {
        match self {
            Uint8 | Int8 | Bool => 1,
            Uint16 | Int16 | Float16 | Bfloat16 => 2,
            Float32 | Int32 | Uint32 => 4,
            Int64 | Float64 | Uint64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Float32 | Float16 | Float64 | Bfloat16)
    }

    /// Fills `bytes` with values of this type.
    pub fn write(self, bytes: &mut [u8], values: impl Iterator<Item = f64>) {
        macro_rules! fill {
            ($convert:expr) => {
                for (slot, value) in bytes.as_chunks_mut().0.iter_mut().zip(values) {
                    *slot = $convert(value).to_le_bytes();
                }
            };
        }
        match self {
            Float32 => fill!(|v| v as f32),
            Float64 => fill!(|v: f64| v),
            Float16 => fill!(f16::from_f64),
            Bfloat16 => fill!(bf16::from_f64),
            Bool => fill!(|v| u8::from(v != 0.0)),
            Uint8 => fill!(|v| v as u8),
            Int8 => fill!(|v| v as i8),
            Uint16 => fill!(|v| v as u16),
            Int16 => fill!(|v| v as i16),
            Uint32 => fill!(|v| v as u32),
            Int32 => fill!(|v| v as i32),
            Uint64 => fill!(|v| v as u64),
            Int64 => fill!(|v| v as i64),
        }
    }

    pub fn read(self, bytes: &[u8]) -> Vec<f64> {
        macro_rules! widen {
            ($type:ty, $convert:expr) => {
                bytes.as_chunks().0.iter().map(|&chunk| $convert(<$type>::from_le_bytes(chunk))).collect()
            };
        }
        match self {
            Float32 => widen!(f32, f64::from),
            Float64 => widen!(f64, f64::from),
            Float16 => widen!(f16, f64::from),
            Bfloat16 => widen!(bf16, f64::from),
            Bool | Uint8 => widen!(u8, f64::from),
            Int8 => widen!(i8, f64::from),
            Uint16 => widen!(u16, f64::from),
            Int16 => widen!(i16, f64::from),
            Uint32 => widen!(u32, f64::from),
            Int32 => widen!(i32, f64::from),
            Uint64 => widen!(u64, |v| v as f64),
            Int64 => widen!(i64, |v| v as f64),
        }
    }
}
