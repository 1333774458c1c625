//! The steps of a rewrite, and the signs in a model's file that one of them would help.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::onnx::{GraphOutline, NameProto, NodeOutline};

/// Before this version of the format, each weight had to be listed as an input, and was a constant all the same.
const WITH_UNLISTED_WEIGHTS: i64 = 4;

// They run in this order.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum RewriteStep {
    Fp32,
    /// Weights that are also listed as inputs become constants.
    Weights,
    /// Hard-swish and hard-sigmoid that are spelt out.
    Activations,
    Gelu,
    /// Attention, and the normalisations beside it.
    Transformer,
    CleanUp,
    /// The attention that `Transformer` does not find.
    Attention,
    Normalisations,
    SlowOperators,
    /// Constant nodes go into the weights beside them.
    Folded,
    Opset,
    /// Free axes get their sizes.
    Fixed,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Places {
    pub step: RewriteStep,
    /// How many tensors, nodes or axes the step is for. For `opset`, this is the new operator set.
    pub count: usize,
}

/// A graph's nodes by the values that join them, and the shapes of its constants.
struct Links<'a> {
    makers: HashMap<&'a NameProto, &'a NodeOutline>,
    readers: HashMap<&'a NameProto, &'a NodeOutline>,
    constants: HashMap<&'a NameProto, &'a [i64]>,
}

/// It looks only for what the runtime does not mend by itself.
pub fn signs(graph: &GraphOutline, format: i64) -> Vec<Places> {
    let links = Links::of(graph);
    let nodes = |is_one: &dyn Fn(&NodeOutline) -> bool| graph.node.iter().filter(|node| is_one(node)).count();
    let found = [
        (RewriteStep::Weights, if format >= WITH_UNLISTED_WEIGHTS { listed_weights(graph) } else { 0 }),
        (RewriteStep::Activations, nodes(&|node| links.is_between(node, "Add", "Clip", &["Mul", "Div"]))),
        (RewriteStep::Gelu, nodes(&|node| links.is_between(node, "Mul", "Tanh", &["Add"]))),
        (RewriteStep::SlowOperators, nodes(&|node| is_any(node, &["STFT", "ReduceSumSquare"]))),
        // One alone is the scaling of the input, which costs next to nothing.
        (RewriteStep::Folded, Some(nodes(&|node| links.could_be_folded(node))).filter(|&count| count > 1).unwrap_or(0)),
    ];
    found.into_iter().filter(|&(_, count)| count > 0).map(|(step, count)| Places { step, count }).collect()
}

/// An exporter lists all of them. Where only a few are listed, a program is meant to set those.
fn listed_weights(graph: &GraphOutline) -> usize {
    let weights: HashSet<_> = graph.initializer.iter().map(|tensor| &tensor.name).collect();
    let listed: HashSet<_> =
        graph.input.iter().map(|input| &input.name).filter(|name| weights.contains(name)).collect();
    let mut products = graph.node.iter().filter(|node| is_any(node, &["Conv", "Gemm", "MatMul"]));
    let has_a_layers = products.any(|node| node.input.iter().any(|name| listed.contains(name)));
    if has_a_layers && 2 * listed.len() >= weights.len() { listed.len() } else { 0 }
}

fn is_any(node: &NodeOutline, operators: &[&str]) -> bool {
    operators.contains(&&*node.op_type)
}

impl<'a> Links<'a> {
    fn of(graph: &'a GraphOutline) -> Self {
        let by = |names: fn(&'a NodeOutline) -> &'a Vec<NameProto>| {
            graph.node.iter().flat_map(|node| names(node).iter().map(move |name| (name, node))).collect()
        };
        let in_a_node = |node: &'a NodeOutline| Some((node.output.first()?, node.attribute.first()?.tensor.as_ref()?));
        let in_nodes = graph.node.iter().filter(|node| node.op_type == "Constant").filter_map(in_a_node);
        let constants = graph.initializer.iter().map(|tensor| (&tensor.name, tensor)).chain(in_nodes);
        let constants = constants.map(|(name, tensor)| (name, &tensor.dims[..])).collect();
        Self { makers: by(|node| &node.output), readers: by(|node| &node.input), constants }
    }

    /// The node that makes its first operand that is no constant.
    fn before(&self, node: &NodeOutline) -> Option<&'a NodeOutline> {
        self.makers.get(node.input.iter().find(|name| !self.constants.contains_key(name))?).copied()
    }

    fn after(&self, node: &NodeOutline) -> Option<&'a NodeOutline> {
        self.readers.get(node.output.first()?).copied()
    }

    fn constant_of(&self, node: &NodeOutline) -> Option<&'a [i64]> {
        node.input.iter().find_map(|name| self.constants.get(name).copied())
    }

    fn is_between(&self, node: &NodeOutline, before: &str, own: &str, after: &[&str]) -> bool {
        node.op_type == own
            && self.before(node).is_some_and(|other| other.op_type == before && self.constant_of(other).is_some())
            && self.after(node).is_some_and(|other| is_any(other, after))
    }

    fn could_be_folded(&self, node: &NodeOutline) -> bool {
        let is_affine = is_any(node, &["Mul", "Add", "Sub", "Div", "BatchNormalization"]);
        let Some(dims) = is_affine.then(|| self.constant_of(node)).flatten() else { return false };
        // After a Conv, the runtime itself folds these.
        let is_by_channel = is_any(node, &["Mul", "Add"]) && dims.iter().any(|&size| size > 1);
        let is_its_own =
            is_by_channel || node.op_type == "BatchNormalization" || (node.op_type == "Mul" && dims.is_empty());
        match self.before(node).map(|maker| &*maker.op_type) {
            Some("Conv") => !is_its_own,
            Some("ConvTranspose") => true,
            // The runtime folds a chain of them link by link.
            Some("Mul" | "Add" | "BatchNormalization") if is_its_own => false,
            _ => self.after(node).is_some_and(|reader| reader.op_type == "Conv"),
        }
    }
}
