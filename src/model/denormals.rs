//! Finds weights that are too small for a normal float. Some processors are many times slower with them.

use std::path::Path;

use bytes::Bytes;
use prost::Message;

use super::element::Element;
use super::onnx::{MetadataEntry, ModelProto};
use crate::{binary, files};

/// Of each tensor, so many runs of so many values are looked at.
const RUNS: usize = 16;
const RUN: usize = 256;

/// The weights, as slices of the mapped file.
#[derive(Message)]
struct WeightGraph {
    #[prost(message, repeated, tag = "1")]
    node: Vec<WeightNode>,
    #[prost(message, repeated, tag = "5")]
    initializer: Vec<WeightTensor>,
}

#[derive(Message)]
struct WeightNode {
    #[prost(message, repeated, tag = "5")]
    attribute: Vec<WeightAttribute>,
}

#[derive(Message)]
struct WeightAttribute {
    #[prost(message, optional, boxed, tag = "5")]
    tensor: Option<Box<WeightTensor>>,
}

#[derive(Message)]
struct WeightTensor {
    #[prost(int32, tag = "2")]
    data_type: i32,
    /// A packed list of floats has the same bytes as raw ones.
    #[prost(bytes = "bytes", tag = "4")]
    float_data: Bytes,
    #[prost(bytes = "bytes", tag = "9")]
    raw_data: Bytes,
    #[prost(message, repeated, tag = "13")]
    external_data: Vec<MetadataEntry>,
}

/// Gives the share of a model's fp32 weights that are denormal, from a sample of each tensor. Gives `None` if there are
/// none.
pub fn share_in(model: &Path) -> Option<f64> {
    let graph = ModelProto::<WeightGraph>::decode(mapped(model)?).ok()?.graph?;
    let constants =
        graph.node.iter().flat_map(|node| &node.attribute).filter_map(|attribute| attribute.tensor.as_deref());
    let mut denormal = 0.0;
    let mut all = 0.0;
    for tensor in constants.chain(&graph.initializer).filter(|tensor| tensor.data_type == Element::Float32 as i32) {
        let bytes = tensor.bytes(files::folder_of(model)).unwrap_or_default();
        let values = bytes.as_chunks().0;
        let sample = values.chunks(RUN).step_by(values.len().div_ceil(RUN * RUNS).max(1)).flatten();
        let found = sample.clone().filter(|&&bits| f32::from_le_bytes(bits).is_subnormal()).count();
        denormal += values.len() as f64 * found as f64 / sample.count().max(1) as f64;
        all += values.len() as f64;
    }
    (denormal > 0.0).then(|| denormal / all)
}

impl WeightTensor {
    fn bytes(&self, folder: &Path) -> Option<Bytes> {
        let get = |key: &[u8]| str::from_utf8(&self.external_data.iter().find(|entry| entry.key == key)?.value).ok();
        let Some(location) = get(b"location") else {
            return Some(if self.raw_data.is_empty() { &self.float_data } else { &self.raw_data }.clone());
        };
        let file = mapped(&folder.join(location))?;
        let number = |key| get(key)?.parse::<usize>().ok();
        let start = number(b"offset").unwrap_or(0).min(file.len());
        Some(file.slice(start..start.saturating_add(number(b"length").unwrap_or(usize::MAX)).min(file.len())))
    }
}

fn mapped(file: &Path) -> Option<Bytes> {
    file.is_file().then(|| binary::map(file).ok())?.map(Bytes::from_owner)
}
