//! Gives the inputs in a model's file their sizes, and leaves every other byte as it is.

use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, encode_key, encode_varint, skip_field};

use super::onnx::{Dimension, ShapeProto, ValueInfo};
use crate::recorder::orders::Sizes;

const GRAPH: u32 = 7;
const INPUT: u32 = 11;

/// `None` if the file is damaged.
pub fn with_sizes(model: &[u8], sizes: &Sizes) -> Option<Vec<u8>> {
    let input = |bytes: &[u8]| {
        let mut input = ValueInfo::decode(bytes).ok()?;
        let dims = sizes.iter().find(|(name, _)| name.as_bytes() == input.name);
        let tensor = input.kind.as_mut().and_then(|kind| kind.tensor.as_mut());
        let Some(((_, dims), tensor)) = dims.zip(tensor) else { return Some(bytes.to_vec()) };
        let dim = dims.iter().map(|&size| Dimension { value: Some(size as i64), param: None }).collect();
        tensor.shape = Some(ShapeProto { dim });
        Some(input.encode_to_vec())
    };
    with_each(model, GRAPH, |graph| with_each(graph, INPUT, input))
}

/// Copies a message, with each field of that number changed.
fn with_each(mut message: &[u8], number: u32, change: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Option<Vec<u8>> {
    let mut copy = Vec::with_capacity(message.len());
    while !message.is_empty() {
        let start = message;
        let (tag, kind) = decode_key(&mut message).ok()?;
        if (tag, kind) == (number, WireType::LengthDelimited) {
            let length = usize::try_from(decode_varint(&mut message).ok()?).ok()?;
            let changed = change(message.split_off(..length)?)?;
            encode_key(tag, kind, &mut copy);
            encode_varint(changed.len() as u64, &mut copy);
            copy.extend(changed);
        } else {
            skip_field(kind, tag, &mut message, DecodeContext::default()).ok()?;
            copy.extend(&start[..start.len() - message.len()]);
        }
    }
    Some(copy)
}
