//! Follows values through a graph, to find those that decide how much work a call is.

use std::collections::{HashMap, HashSet};

use super::onnx::{GraphOutline, NameProto, NodeOutline};

/// The operands that are a count, a size or a condition.
const STEERING: [(&[&str], &[usize]); 11] = [
    (&["If", "ConstantOfShape", "NonZero", "Unique", "HannWindow", "HammingWindow", "BlackmanWindow"], &[0]),
    (&["Reshape", "Expand", "Tile", "TopK", "OneHot", "Split", "SplitToSequence", "Pad", "Compress"], &[1]),
    (&["Upsample", "DFT", "AffineGrid", "CenterCropPad", "Col2Im"], &[1]),
    (&["Loop", "MelWeightMatrix"], &[0, 1]),
    (&["Range"], &[0, 1, 2]),
    (&["Resize", "STFT"], &[1, 2, 3]),
    (&["Slice", "NonMaxSuppression"], &[1, 2, 3, 4]),
    (&["RNN", "GRU", "LSTM", "DynamicQuantizeLSTM"], &[4]),
    (&["GroupQueryAttention"], &[5, 6]),
    (&["BeamSearch", "WhisperBeamSearch"], &[1, 2, 3, 4]),
    (&["GreedySearch", "Sampling"], &[1, 2]),
];
const RANDOM: [&str; 4] = ["Random", "Multinomial", "Bernoulli", "Sampling"];

pub struct Flow<'a> {
    /// All the nodes, with those in loops and branches.
    pub nodes: Vec<&'a NodeOutline>,
    steering: HashSet<&'a NameProto>,
}

impl<'a> Flow<'a> {
    pub fn of(graph: &'a GraphOutline) -> Self {
        let nodes: Vec<_> = graph.with_bodies().into_iter().flat_map(|graph| &graph.node).collect();
        let mut made_of = HashMap::<&NameProto, Vec<&NameProto>>::new();
        let mut open = Vec::new();
        for node in &nodes {
            let operands =
                STEERING.iter().find(|(ops, _)| ops.contains(&&*node.op_type)).map(|(_, operands)| *operands);
            open.extend(operands.into_iter().flatten().filter_map(|&operand| node.input.get(operand)));
            let mut sources: Vec<_> = passed_on(node).iter().collect();
            for body in node.bodies() {
                // A body's inputs are the node's last ones, and a loop's first output is whether to go on.
                for (inner, outer) in body.input.iter().rev().zip(node.input.iter().rev()) {
                    made_of.entry(&inner.name).or_default().push(outer);
                }
                if node.op_type == "Loop" {
                    open.extend(body.output.first().map(|output| &output.name));
                }
                sources.extend(body.output.iter().map(|output| &output.name));
            }
            for output in &node.output {
                made_of.entry(output).or_default().extend(&sources);
            }
        }
        let mut steering = HashSet::new();
        // An operand that is left out has no name.
        while let Some(name) = open.pop() {
            if !name.is_empty() && steering.insert(name) {
                open.extend(made_of.get(name).into_iter().flatten());
            }
        }
        Self { nodes, steering }
    }

    /// Whether its values, and not just its shape, reach a count, a size or a condition.
    pub fn steers(&self, name: &NameProto) -> bool {
        self.steering.contains(name)
    }

    /// The nodes that read a value, each with the index that it has among their operands.
    pub fn readers(&self, name: &NameProto) -> impl Iterator<Item = (&NodeOutline, usize)> {
        self.nodes.iter().filter_map(move |&node| Some((node, node.input.iter().position(|input| input == name)?)))
    }

    /// The node that computes a value, before any that only pass it on.
    pub fn maker(&self, name: &NameProto) -> Option<&NodeOutline> {
        let of = |name: &NameProto| self.nodes.iter().copied().find(|node| node.output.contains(name));
        let chain = std::iter::successors(of(name), |node| of(node.input.first()?));
        let passes_on = ["Identity", "Cast", "QuantizeLinear", "DequantizeLinear"];
        // A damaged graph may run in a circle.
        chain.take(8).find(|node| !passes_on.contains(&&*node.op_type))
    }

    /// Whether it has attention, and does most of its work in products of matrices.
    pub fn is_transformer(&self) -> bool {
        let count = |ending: &str| self.nodes.iter().filter(|node| node.op_type.ends_with(ending)).count();
        let is_inner_softmax = |node: &&NodeOutline| {
            node.op_type == "Softmax" && node.output.iter().any(|name| self.readers(name).next().is_some())
        };
        let has_attention = count("Attention") > 0 || self.nodes.iter().any(is_inner_softmax);
        has_attention && count("MatMul") > 2 * count("Conv") + 2
    }

    pub fn draws_random_numbers(&self) -> bool {
        self.nodes.iter().any(|node| RANDOM.iter().any(|start| node.op_type.starts_with(start)))
    }
}

/// The operands whose values go into a node's results.
fn passed_on(node: &NodeOutline) -> &[NameProto] {
    let count = match node.op_type.as_str() {
        "Shape" | "Size" | "EyeLike" | "RandomNormalLike" | "RandomUniformLike" => 0,
        // An index is a token or a speaker, not an amount.
        "Gather" | "CastLike" => 1,
        _ => usize::MAX,
    };
    &node.input[..count.min(node.input.len())]
}
