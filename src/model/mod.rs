//! Models: what a file holds, the built-in ones, and the tensors that they are fed.

pub mod builtin;
pub mod demand;
mod denormals;
mod element;
pub mod feed;
pub mod fixed;
mod flow;
pub mod graph;
mod hub;
pub mod locate;
mod metadata;
mod npy;
mod onnx;
mod ort_format;
mod precision;
pub mod probes;
mod read;
mod resnet;
mod rewriting;
pub mod stored;
pub mod tensor;
mod weights;
mod yolo;

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

pub use element::Element;
pub use metadata::Metadata;
pub use precision::Precision;

pub use self::feed::{Feed, Origin, Source};
use self::flow::Flow;
pub use self::read::other_format;
pub use self::rewriting::{Places, RewriteStep};
pub use self::stored::Stored;
use crate::error::{Error, Result};
use crate::files;

/// A model file as the parent knows it: everything but the weights.
#[derive(Debug, Clone)]
pub struct Model {
    pub name: String,
    pub path: PathBuf,
    /// The files that hold its external weights, in the order of their names.
    pub weights: Vec<PathBuf>,
    pub bytes: u64,
    pub nodes: usize,
    /// The number of nodes, with those in loops and branches.
    pub all_nodes: usize,
    pub precision: Precision,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Outlet>,
    pub draws_random_numbers: bool,
    pub is_transformer: bool,
    /// The share of its fp32 weights that are too small for a normal float.
    pub denormals: Option<f64>,
    /// That of ONNX's own operators. The `.ort` format does not tell it.
    pub opset: Option<u32>,
    /// Where a rewrite would help.
    pub signs: Vec<Places>,
    pub metadata: Metadata,
    /// The model-zoo folder that it was given as, if that has test data.
    pub test_data: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct Input {
    pub name: String,
    pub element: Element,
    /// `None` where the model does not even state the rank.
    pub dims: Option<Vec<Dim>>,
    /// Its values can decide how much work a call is.
    pub steers: bool,
    /// The operators that read it, each with the index that it has among their operands.
    pub readers: Vec<(String, usize)>,
}

#[derive(Debug, Clone)]
pub struct Outlet {
    pub name: String,
    /// It is a tensor, and not a sequence or a map.
    pub is_tensor: bool,
    /// The operator that computes it.
    pub made_by: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Dim {
    Fixed(usize),
    /// Chosen at run time. Dimensions that share a name share a size; the name may be empty.
    Free(String),
}

impl fmt::Display for Input {
    /// What the input accepts, such as `[batch, 3, 224, 224]`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(dims) = &self.dims else { return f.write_str("any shape") };
        let dims = dims.iter().map(|dim| match dim {
            Dim::Fixed(size) => size.to_string(),
            Dim::Free(name) if name.is_empty() => "any".to_owned(),
            Dim::Free(name) => name.clone(),
        });
        write!(f, "[{}]", dims.collect::<Vec<_>>().join(", "))
    }
}

impl Input {
    pub fn is_dynamic(&self) -> bool {
        self.dims.as_ref().is_none_or(|dims| dims.iter().any(|dim| matches!(dim, Dim::Free(_))))
    }
}

impl Model {
    pub fn read(path: &Path) -> Result<Self> {
        let outline = read::outline(path)?;
        let opset = outline.opset_import.iter().find(|opset| ["", "ai.onnx"].contains(&&*opset.domain));
        let opset = opset.and_then(|opset| opset.version.try_into().ok());
        let graph = outline.graph.unwrap_or_default();
        let external = weights::external(&graph);
        for (location, &end) in &external {
            read::check_weights(path, location, end)?;
        }
        // Old exporters list every weight as an input too.
        let weights: HashSet<_> = graph.initializer.iter().map(|tensor| &tensor.name).collect();
        let flow = Flow::of(&graph);
        let inputs = graph.input.iter().filter(|input| !weights.contains(&input.name));
        let inputs = inputs.map(|input| input_of(input, &flow)).collect::<Result<Vec<_>>>()?;
        let outlet = |output: &onnx::ValueInfo| Outlet {
            name: String::from_utf8_lossy(&output.name).into_owned(),
            is_tensor: output.kind.as_ref().is_none_or(|kind| kind.tensor.is_some()),
            made_by: flow.maker(&output.name).map(|node| node.op_type.clone()).unwrap_or_default(),
        };
        Ok(Self {
            name: files::name_of(path),
            path: path.to_owned(),
            weights: external.keys().map(|location| files::folder_of(path).join(location)).collect(),
            bytes: std::fs::metadata(path).map_or(0, |about| about.len()) + external.values().sum::<u64>(),
            nodes: graph.node.len(),
            all_nodes: flow.nodes.len(),
            precision: precision_of(&graph, &flow, &inputs),
            inputs,
            outputs: graph.output.iter().map(outlet).collect(),
            denormals: denormals::share_in(path),
            draws_random_numbers: flow.draws_random_numbers(),
            is_transformer: flow.is_transformer(),
            opset,
            signs: if opset.is_some() { rewriting::signs(&graph, outline.ir_version) } else { Vec::new() },
            metadata: Metadata::of(&outline.metadata_props),
            test_data: None,
        })
    }

    /// Whether it has the metadata of YOLOv5, and ends as its detectors do.
    pub fn is_early_yolo(&self) -> bool {
        self.metadata.has_stride
            && self.metadata.task.is_none()
            && self.outputs.first().is_some_and(|first| first.made_by == "Concat")
    }

    pub fn has_sign(&self, step: RewriteStep) -> bool {
        self.signs.iter().any(|sign| sign.step == step)
    }

    pub fn is_in_ort_format(&self) -> bool {
        ort_format::is_named_so(&self.path)
    }

    /// The names of its inputs and of its outputs.
    pub fn ends(&self) -> [HashSet<&String>; 2] {
        let inputs = self.inputs.iter().map(|input| &input.name).collect();
        [inputs, self.outputs.iter().map(|output| &output.name).collect()]
    }

    /// Hashes its file, followed by those of its weights.
    pub fn sha256(&self) -> Result<String> {
        let files: Vec<_> = std::iter::once(&self.path).chain(&self.weights).map(crate::files::resolve).collect();
        crate::recorder::content::noted_sha256(&files, &crate::cache::hashes())
            .map_err(|cause| Error::unreadable(&self.path, cause))
    }

    /// Lists its inputs and their shapes, for a message.
    pub fn takes(&self) -> String {
        let inputs = self.inputs.iter().map(|input| format!("\"{}\" {input}", input.name));
        if self.inputs.is_empty() { "no input".to_owned() } else { crate::text::list_some(inputs) }
    }
}

/// Whether the operators of a domain come with ONNX Runtime.
pub fn is_built_in(domain: &str) -> bool {
    ["", "ai.onnx", "ai.onnx.ml", "com.microsoft", "com.microsoft.nchwc"].contains(&domain)
}

fn input_of(info: &onnx::ValueInfo, flow: &Flow) -> Result<Input> {
    let name = String::from_utf8_lossy(&info.name).into_owned();
    let tensor = info.kind.as_ref().and_then(|kind| kind.tensor.as_ref());
    let Some((tensor, element)) = tensor.and_then(|tensor| Some((tensor, Element::from_code(tensor.elem_type)?)))
    else {
        return Err(Error::input(format!(
            "the input \"{name}\" is not a tensor of numbers or of text, which is all that epbench can feed; export the \
             model without its sequence, map or optional inputs"
        )));
    };
    let dim = |dim: &onnx::Dimension| match dim.value {
        Some(size) if size >= 0 => Dim::Fixed(size as usize),
        // Some exporters write "?" or "-1" for every free dimension, without meaning that they are equal.
        _ => Dim::Free(
            dim.param.clone().filter(|name| name.contains(char::is_alphabetic) && name != "None").unwrap_or_default(),
        ),
    };
    let readers: Vec<_> = flow.readers(&info.name).collect();
    let dims = tensor.shape.as_ref().map(|shape| shape.dim.iter().map(dim).collect::<Vec<_>>());
    // What a custom operator does with a lone whole number cannot be seen, and it is mostly a count.
    let is_lone_number = !element.is_float() && dims.as_ref().is_some_and(|dims| dims.len() <= 1);
    let is_hidden = is_lone_number && readers.iter().any(|(node, _)| !is_built_in(&node.domain));
    let readers = readers.into_iter().map(|(node, index)| (node.op_type.clone(), index)).collect();
    Ok(Input { name, element, dims, steers: flow.steers(&info.name) || is_hidden, readers })
}

fn precision_of(graph: &onnx::GraphOutline, flow: &Flow, inputs: &[Input]) -> Precision {
    let quantised =
        |op: &str| op.contains("uantize") || op.starts_with("QLinear") || op.contains("Integer") || op == "MatMulNBits";
    let uses = |element: Element| {
        graph.tensors().iter().any(|tensor| tensor.data_type == element as i32)
            || inputs.iter().any(|input| input.element == element)
    };
    if flow.nodes.iter().any(|node| quantised(&node.op_type)) {
        Precision::Int8
    } else if uses(Element::Bfloat16) {
        Precision::Bf16
    } else if uses(Element::Float16) {
        Precision::Fp16
    } else {
        Precision::Fp32
    }
}
