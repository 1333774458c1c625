//! Assembles ONNX graphs: the built-in networks, and the tiny ones used as probes.

use prost::Message;

use super::onnx::{self, AttributeProto, NodeProto, TensorHeading, ValueInfo};
use super::{Dim, Element, tensor};

// Old enough for ONNX Runtime 1.15, and for the versions before it that the doctor meets.
const IR_VERSION: i64 = 7;
const OPSET: i64 = 13;
const SHARED_BELOW: usize = 1024;

/// A feature map: the value's name and its channel count.
#[derive(Debug, Clone)]
pub struct Map {
    pub name: String,
    pub channels: usize,
}

/// A layer's weights, output channels first, and its biases.
pub struct Weights {
    pub weight: Vec<f32>,
    pub bias: Vec<f32>,
}

#[derive(Default)]
pub struct GraphBuilder {
    graph: onnx::GraphProto,
}

impl GraphBuilder {
    /// Adds the input of an image network.
    pub fn image_input(&mut self, side: usize, dynamic: bool) -> Map {
        let dims = [dim("batch", 1, dynamic), Dim::Fixed(3), dim("height", side, dynamic), dim("width", side, dynamic)];
        self.input("images", &dims);
        Map { name: "images".to_owned(), channels: 3 }
    }

    /// Adds a node whose one output has the channels of its first input.
    pub fn apply(&mut self, op: &str, inputs: &[&Map], attributes: Vec<AttributeProto>) -> Map {
        let names: Vec<_> = inputs.iter().map(|map| map.name.as_str()).collect();
        Map { name: self.one(op, &names, attributes), channels: inputs[0].channels }
    }

    /// Adds a square convolution that is padded to keep its size, before the stride.
    pub fn conv(&mut self, input: &Map, kernel: usize, stride: usize, weights: Weights) -> Map {
        let channels = weights.bias.len();
        let [weight, bias] = self.weights(&[channels, input.channels, kernel, kernel], weights);
        Map { name: self.node("Conv", &[&input.name, &weight, &bias], 1, window(kernel, stride)).remove(0), channels }
    }

    pub fn max_pool(&mut self, input: &Map, kernel: usize, stride: usize) -> Map {
        self.apply("MaxPool", &[input], window(kernel, stride))
    }

    pub fn halves(&mut self, input: &Map) -> Vec<Map> {
        let names = self.node("Split", &[&input.name], 2, vec![AttributeProto::int("axis", 1)]);
        names.into_iter().map(|name| Map { name, channels: input.channels / 2 }).collect()
    }

    pub fn concat(&mut self, parts: &[Map]) -> Map {
        let joined = self.apply("Concat", &parts.iter().collect::<Vec<_>>(), vec![AttributeProto::int("axis", 1)]);
        Map { channels: parts.iter().map(|part| part.channels).sum(), ..joined }
    }

    /// Ends the network with pooling, a linear layer and softmax.
    pub fn classifier(&mut self, input: &Map, weights: Weights, dynamic: bool) {
        let classes = weights.bias.len();
        let pooled = self.apply("GlobalAveragePool", &[input], Vec::new());
        let flat = self.apply("Flatten", &[&pooled], Vec::new());
        let [weight, bias] = self.weights(&[classes, input.channels], weights);
        let logits = self.node("Gemm", &[&flat.name, &weight, &bias], 1, vec![AttributeProto::int("transB", 1)]);
        self.node("Softmax", &[&logits[0]], 1, vec![AttributeProto::int("axis", 1)]);
        self.output("output0", Element::Float32, Some(&[dim("batch", 1, dynamic), Dim::Fixed(classes)]));
    }

    pub fn encode(mut self, metadata: &[(&str, &str)]) -> Vec<u8> {
        self.graph.name = "epbench".to_owned();
        let entry = |&(key, value): &(&str, &str)| onnx::MetadataEntry { key: key.into(), value: value.into() };
        onnx::ModelProto {
            ir_version: IR_VERSION,
            producer_name: "epbench".to_owned(),
            graph: Some(self.graph),
            opset_import: vec![onnx::Opset { domain: String::new(), version: OPSET }],
            metadata_props: metadata.iter().map(entry).collect(),
        }
        .encode_to_vec()
    }

    /// Adds an input of floats.
    pub(super) fn input(&mut self, name: &str, dims: &[Dim]) {
        self.graph.input.push(value(name, Element::Float32, Some(dims)));
    }

    /// Adds a node, and gives the name of its one output.
    pub(super) fn one(&mut self, op: &str, inputs: &[&str], attributes: Vec<AttributeProto>) -> String {
        self.node(op, inputs, 1, attributes).remove(0)
    }

    pub(super) fn constant(&mut self, element: Element, dims: &[usize], values: impl Iterator<Item = f64>) -> String {
        let mut raw_data = vec![0; element.bytes(tensor::count(dims))];
        element.write(&mut raw_data, values);
        self.add_weight(element, dims.iter().map(|&size| size as i64).collect(), raw_data)
    }

    fn add_weight(&mut self, element: Element, dims: Vec<i64>, raw_data: Vec<u8>) -> String {
        let (name, data_type) = (format!("weight_{}", self.graph.initializer.len()), element as i32);
        let tensor = TensorHeading { dims, data_type, name: name.clone(), raw_data, ..TensorHeading::default() };
        self.graph.initializer.push(tensor);
        name
    }

    /// Makes the last node's result an output of the graph.
    pub(super) fn output(&mut self, name: &str, element: Element, dims: Option<&[Dim]>) {
        if let Some(node) = self.graph.node.last_mut() {
            node.output = vec![name.to_owned()];
        }
        self.graph.output.push(value(name, element, dims));
    }

    fn node(&mut self, op: &str, inputs: &[&str], outputs: usize, attribute: Vec<AttributeProto>) -> Vec<String> {
        let name = format!("{op}_{}", self.graph.node.len());
        let output: Vec<_> = (0..outputs).map(|index| format!("{name}_{index}")).collect();
        let input = inputs.iter().map(|&name| name.to_owned()).collect();
        self.graph.node.push(NodeProto { input, output: output.clone(), name, op_type: op.to_owned(), attribute });
        output
    }

    /// Equal small tensors are stored once, as in Ultralytics' exports.
    fn weights(&mut self, dims: &[usize], weights: Weights) -> [String; 2] {
        [(dims, weights.weight), (&dims[..1], weights.bias)].map(|(dims, values)| {
            let dims: Vec<_> = dims.iter().map(|&size| size as i64).collect();
            let raw_data: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
            let is_equal = |tensor: &&TensorHeading| tensor.dims == dims && tensor.raw_data == raw_data;
            if values.len() < SHARED_BELOW
                && let Some(equal) = self.graph.initializer.iter().find(is_equal)
            {
                return equal.name.clone();
            }
            self.add_weight(Element::Float32, dims, raw_data)
        })
    }
}

/// A model with no nodes, whose outputs are its inputs.
pub fn pass_through(elements: &[Element]) -> Vec<u8> {
    let values = || elements.iter().enumerate().map(|(index, &element)| value(&format!("v{index}"), element, None));
    let mut graph = GraphBuilder::default();
    graph.graph.input = values().collect();
    graph.graph.output = values().collect();
    graph.encode(&[])
}

/// A model that negates its one input of floats.
pub fn negation(input: &str) -> Vec<u8> {
    let mut graph = GraphBuilder::default();
    graph.graph.input.push(value(input, Element::Float32, None));
    graph.node("Neg", &[input], 1, Vec::new());
    graph.output("negated", Element::Float32, None);
    graph.encode(&[])
}

/// One small convolution on a 1x3x8x8 input: the least that makes a provider open cuDNN.
pub fn convolution_probe() -> Vec<u8> {
    let mut graph = GraphBuilder::default();
    let input = graph.image_input(8, false);
    graph.conv(&input, 3, 1, Weights { weight: vec![0.125; 8 * 3 * 9], bias: vec![0.0; 8] });
    graph.output("output0", Element::Float32, Some(&[1, 8, 8, 8].map(Dim::Fixed)));
    graph.encode(&[])
}

fn window(kernel: usize, stride: usize) -> Vec<AttributeProto> {
    vec![
        AttributeProto::ints("kernel_shape", &[kernel; 2]),
        AttributeProto::ints("strides", &[stride; 2]),
        AttributeProto::ints("pads", &[kernel / 2; 4]),
    ]
}

fn dim(name: &str, size: usize, dynamic: bool) -> Dim {
    if dynamic { Dim::Free(name.to_owned()) } else { Dim::Fixed(size) }
}

fn value(name: &str, element: Element, dims: Option<&[Dim]>) -> ValueInfo {
    let dimension = |dim: &Dim| match dim {
        Dim::Fixed(size) => onnx::Dimension { value: Some(*size as i64), param: None },
        Dim::Free(name) => onnx::Dimension { value: None, param: Some(name.clone()) },
    };
    let shape = dims.map(|dims| onnx::ShapeProto { dim: dims.iter().map(dimension).collect() });
    let tensor = Some(onnx::TensorType { elem_type: element as i32, shape });
    ValueInfo { name: name.into(), kind: Some(onnx::Type { tensor }) }
}
