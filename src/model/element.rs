//! The types of tensors' values, and their bytes.

use half::{bf16, f16};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Numbered as in ONNX and in ONNX Runtime's C API.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    Float32 = 1,
    Uint8 = 2,
    Int8 = 3,
    Uint16 = 4,
    Int16 = 5,
    Int32 = 6,
    Int64 = 7,
    /// As bytes, each text is a digest, which is enough to compare it.
    #[serde(rename = "string")]
    Text = 8,
    Bool = 9,
    Float16 = 10,
    Float64 = 11,
    Uint32 = 12,
    Uint64 = 13,
    Bfloat16 = 16,
    Float8E4M3FN = 17,
    Float8E4M3FNUZ = 18,
    Float8E5M2 = 19,
    Float8E5M2FNUZ = 20,
    Uint4 = 21,
    Int4 = 22,
}

use Element::*;

const WIDE: [Element; 14] =
    [Float32, Uint8, Int8, Uint16, Int16, Int32, Int64, Text, Bool, Float16, Float64, Uint32, Uint64, Bfloat16];
const FLOAT8: [Element; 4] = [Float8E4M3FN, Float8E4M3FNUZ, Float8E5M2, Float8E5M2FNUZ];

impl Element {
    pub fn from_code(code: i32) -> Option<Self> {
        WIDE.into_iter().chain(FLOAT8).chain([Uint4, Int4]).find(|&element| element as i32 == code)
    }

    pub fn name(self) -> String {
        if self == Text { "string".to_owned() } else { format!("{self:?}").to_lowercase() }
    }

    pub fn bits(self) -> usize {
        match self {
            Uint4 | Int4 => 4,
            Uint8 | Int8 | Bool | Float8E4M3FN | Float8E4M3FNUZ | Float8E5M2 | Float8E5M2FNUZ => 8,
            Uint16 | Int16 | Float16 | Bfloat16 => 16,
            Float32 | Int32 | Uint32 => 32,
            Int64 | Float64 | Uint64 | Text => 64,
        }
    }

    /// What that many values take.
    pub fn bytes(self, count: usize) -> usize {
        count.saturating_mul(self.bits()).div_ceil(8)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Float32 | Float16 | Float64 | Bfloat16) || FLOAT8.contains(&self)
    }

    /// Whether a value of one type means the same in the other.
    pub fn is_like(self, other: Self) -> bool {
        self.is_float() == other.is_float() && (self == Text) == (other == Text)
    }

    /// The whole numbers that it holds, unless it is a float or a text.
    pub fn whole_range(self) -> Option<std::ops::Range<i128>> {
        let count = 1 << self.bits();
        match self {
            Bool => Some(0..2),
            Uint4 | Uint8 | Uint16 | Uint32 | Uint64 => Some(0..count),
            Int4 | Int8 | Int16 | Int32 | Int64 => Some(-count / 2..count / 2),
            _ => None,
        }
    }

    /// Fills `bytes` with values of this type.
    pub fn write(self, bytes: &mut [u8], mut values: impl Iterator<Item = f64>) {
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
            Uint64 | Text => fill!(|v| v as u64),
            Int64 => fill!(|v| v as i64),
            Uint4 | Int4 => {
                let mut nibble = || values.next().unwrap_or(0.0) as i8 as u8 & 15;
                bytes.fill_with(|| nibble() | nibble() << 4);
            }
            Float8E4M3FN | Float8E4M3FNUZ | Float8E5M2 | Float8E5M2FNUZ => {
                let sizes: Vec<_> = (0..128).map(|byte| self.float8(byte)).filter(|size| size.is_finite()).collect();
                fill!(|v: f64| {
                    let below = sizes.windows(2).take_while(|pair| pair[0].midpoint(pair[1]) < v.abs()).count() as u8;
                    if v < 0.0 && below > 0 { below | 128 } else { below }
                });
            }
        }
    }

    /// An odd number of 4-bit values comes with one more.
    pub fn read(self, bytes: &[u8]) -> Vec<f64> {
        macro_rules! widen {
            ($type:ty, $convert:expr) => {
                bytes.as_chunks().0.iter().map(|&chunk| $convert(<$type>::from_le_bytes(chunk))).collect()
            };
        }
        let nibbles = || bytes.iter().flat_map(|byte| [byte << 4, *byte]);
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
            Uint64 | Text => widen!(u64, |v| v as f64),
            Int64 => widen!(i64, |v| v as f64),
            Uint4 => nibbles().map(|high| f64::from(high >> 4)).collect(),
            Int4 => nibbles().map(|high| f64::from(high as i8 >> 4)).collect(),
            Float8E4M3FN | Float8E4M3FNUZ | Float8E5M2 | Float8E5M2FNUZ => widen!(u8, |byte| self.float8(byte)),
        }
    }

    /// The formats whose names end in UZ have NaN in place of a negative zero, and a bias that is one higher.
    fn float8(self, byte: u8) -> f64 {
        let (mantissa_bits, bias) = match self {
            Float8E5M2 => return f16::from_bits(u16::from(byte) << 8).into(),
            Float8E4M3FN if byte & 127 == 127 => return f64::NAN,
            Float8E4M3FN => (3, 7),
            _ if byte == 128 => return f64::NAN,
            Float8E4M3FNUZ => (3, 8),
            _ => (2, 16),
        };
        let exponent = i32::from(byte & 127) >> mantissa_bits;
        let one = 1 << mantissa_bits;
        let mantissa = i32::from(byte) % one + if exponent > 0 { one } else { 0 };
        let size = f64::from(mantissa) * 2f64.powi(exponent.max(1) - bias - mantissa_bits);
        if byte < 128 { size } else { -size }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_types_have_their_known_limits_and_survive_a_round_trip() {
        let limits = FLOAT8.map(|element| {
            let all = element.read(&(0..=255).collect::<Vec<_>>());
            (all[1], all.into_iter().filter(|value| value.is_finite()).fold(0.0, f64::max))
        });
        let tiny = |power: i32| 0.5f64.powi(power);
        assert_eq!(limits, [(tiny(9), 448.0), (tiny(10), 240.0), (tiny(16), 57344.0), (tiny(17), 57344.0)]);
        for element in FLOAT8.into_iter().chain([Int4]) {
            let values = [-6.0, 0.0, 1.0, 7.0];
            let mut bytes = vec![0; element.bytes(4)];
            element.write(&mut bytes, values.into_iter());
            assert_eq!(element.read(&bytes), values, "{element:?}");
        }
    }
}
