//! The part of ONNX's protobuf schema that epbench reads and writes.
//!
//! A message that lacks a field skips it, which is how a file is read without its weights: the
//! `Graph`, `Node` and `Tensor` types have an `Outline` form for that.

use prost::Message;

/// What a message needs of the messages inside it.
pub trait ProtoPart: Message + Default + std::fmt::Debug {}
impl<T: Message + Default + std::fmt::Debug> ProtoPart for T {}

#[derive(Message)]
pub struct ModelProto<G: ProtoPart> {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(string, tag = "2")]
    pub producer_name: String,
    #[prost(message, optional, tag = "7")]
    pub graph: Option<G>,
    #[prost(message, repeated, tag = "8")]
    pub opset_import: Vec<Opset>,
    #[prost(message, repeated, tag = "14")]
    pub metadata_props: Vec<MetadataEntry>,
}

/// A value's name is kept as bytes, because one that is not UTF-8 is no reason to refuse a model.
pub type NameProto = Vec<u8>;

#[derive(Message)]
pub struct GraphProto {
    #[prost(message, repeated, tag = "1")]
    pub node: Vec<NodeProto>,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "5")]
    pub initializer: Vec<TensorHeading>,
    #[prost(message, repeated, tag = "11")]
    pub input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub output: Vec<ValueInfo>,
}

#[derive(Message)]
pub struct GraphOutline {
    #[prost(message, repeated, tag = "1")]
    pub node: Vec<NodeOutline>,
    #[prost(message, repeated, tag = "5")]
    pub initializer: Vec<TensorOutline>,
    #[prost(message, repeated, tag = "11")]
    pub input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub output: Vec<ValueInfo>,
}

impl GraphOutline {
    /// Gives its weights at any depth. Some exporters keep them in Constant nodes.
    pub fn tensors(&self) -> Vec<&TensorOutline> {
        let in_graph = |graph| {
            let Self { node, initializer, .. }: &Self = graph;
            let attributes = node.iter().flat_map(|node| &node.attribute);
            attributes.filter_map(|attribute| attribute.tensor.as_ref()).chain(initializer)
        };
        self.with_bodies().into_iter().flat_map(in_graph).collect()
    }

    /// This graph, and those of its loops and branches at any depth.
    pub fn with_bodies(&self) -> Vec<&Self> {
        std::iter::once(self)
            .chain(self.node.iter().flat_map(NodeOutline::bodies).flat_map(Self::with_bodies))
            .collect()
    }
}

pub type Outline = ModelProto<GraphOutline>;

#[derive(Message)]
pub struct Opset {
    #[prost(string, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

/// Bytes, because exporters do write metadata that is not UTF-8.
#[derive(Message)]
pub struct MetadataEntry {
    #[prost(bytes, tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Message)]
pub struct NodeProto {
    #[prost(string, repeated, tag = "1")]
    pub input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub output: Vec<String>,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attribute: Vec<AttributeProto>,
}

#[derive(Message)]
pub struct NodeOutline {
    #[prost(bytes, repeated, tag = "1")]
    pub input: Vec<NameProto>,
    #[prost(bytes, repeated, tag = "2")]
    pub output: Vec<NameProto>,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attribute: Vec<AttributeOutline>,
    #[prost(string, tag = "7")]
    pub domain: String,
}

impl NodeOutline {
    pub fn bodies(&self) -> impl Iterator<Item = &GraphOutline> {
        self.attribute.iter().filter_map(|attribute| attribute.graph.as_ref())
    }
}

#[derive(Message)]
pub struct AttributeOutline {
    #[prost(message, optional, tag = "5")]
    pub tensor: Option<TensorOutline>,
    #[prost(message, optional, tag = "6")]
    pub graph: Option<GraphOutline>,
}

#[derive(Message)]
pub struct AttributeProto {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int64, optional, tag = "3")]
    pub i: Option<i64>,
    #[prost(int64, repeated, tag = "8")]
    pub ints: Vec<i64>,
    #[prost(int32, tag = "20")]
    pub kind: i32,
}

impl AttributeProto {
    pub fn int(name: &str, value: i64) -> Self {
        Self { name: name.to_owned(), i: Some(value), ints: Vec::new(), kind: 2 }
    }

    pub fn ints(name: &str, values: &[usize]) -> Self {
        Self { name: name.to_owned(), i: None, ints: values.iter().map(|&value| value as i64).collect(), kind: 7 }
    }
}

#[derive(Message)]
pub struct TensorHeading {
    #[prost(int64, repeated, tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(float, repeated, tag = "4")]
    pub float_data: Vec<f32>,
    #[prost(int32, repeated, tag = "5")]
    pub int32_data: Vec<i32>,
    #[prost(bytes, repeated, tag = "6")]
    pub string_data: Vec<Vec<u8>>,
    #[prost(int64, repeated, tag = "7")]
    pub int64_data: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes, tag = "9")]
    pub raw_data: Vec<u8>,
    #[prost(double, repeated, tag = "10")]
    pub double_data: Vec<f64>,
    #[prost(uint64, repeated, tag = "11")]
    pub uint64_data: Vec<u64>,
}

#[derive(Message)]
pub struct TensorOutline {
    #[prost(int64, repeated, tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(bytes, tag = "8")]
    pub name: NameProto,
    #[prost(message, repeated, tag = "13")]
    pub external_data: Vec<MetadataEntry>,
}

#[derive(Message)]
pub struct ValueInfo {
    #[prost(bytes, tag = "1")]
    pub name: NameProto,
    #[prost(message, optional, tag = "2")]
    pub kind: Option<Type>,
}

#[derive(Message)]
pub struct Type {
    #[prost(message, optional, tag = "1")]
    pub tensor: Option<TensorType>,
}

#[derive(Message)]
pub struct TensorType {
    #[prost(int32, tag = "1")]
    pub elem_type: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<ShapeProto>,
}

#[derive(Message)]
pub struct ShapeProto {
    #[prost(message, repeated, tag = "1")]
    pub dim: Vec<Dimension>,
}

#[derive(Message)]
pub struct Dimension {
    #[prost(int64, optional, tag = "1")]
    pub value: Option<i64>,
    #[prost(string, optional, tag = "2")]
    pub param: Option<String>,
}
