//! Models: what a file holds, the built-in ones, and the inputs that they are fed.

pub mod builtin;
mod element;
pub mod feed;
pub mod graph;
mod hub;
mod metadata;
mod npy;
mod onnx;
mod precision;
mod read;
mod resnet;
pub mod shapes;
mod yolo;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

pub use element::Element;
pub use metadata::Metadata;
pub use precision::Precision;

use crate::error::{Error, Result};
use crate::progress::Progress;

/// A model file as the parent knows it: everything but the weights.
#[derive(Debug, Clone)]
pub struct Model {
    pub name: String,
    pub path: PathBuf,
    pub bytes: u64,
    pub nodes: usize,
    /// With those in loops and branches.
    pub all_nodes: usize,
    pub precision: Precision,
    pub inputs: Vec<Input>,
    outputs: Vec<String>,
    pub metadata: Metadata,
}

#[derive(Debug, Clone)]
pub struct Input {
    pub name: String,
    pub element: Element,
    /// `None` where the model does not even state the rank.
    pub dims: Option<Vec<Dim>>,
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
    /// Opens a file or a built-in model. `dynamic` asks for a built-in that takes any batch and size.
    pub fn open(name: &Path, dynamic: bool, offline: bool, progress: Progress) -> Result<Self> {
        let path = crate::files::resolve(name);
        let text = name.to_string_lossy();
        match builtin::Builtin::meant_by(name) {
            Some(builtin) => Ok(Self {
                name: builtin.name().to_owned(),
                ..Self::read(&builtin.cached(dynamic, offline, progress)?)?
            }),
            _ if !path.exists() => Err(Error::input(format!(
                "the model \"{text}\" does not exist; give the path of an .onnx file, or one of {}",
                builtin::names()
            ))),
            _ => Self::read(&path),
        }
    }

    /// The names of its inputs and of its outputs.
    pub fn ends(&self) -> [HashSet<&str>; 2] {
        [self.inputs.iter().map(|input| &input.name[..]).collect(), self.outputs.iter().map(String::as_str).collect()]
    }

    pub fn read(path: &Path) -> Result<Self> {
        let outline = read::outline(path)?;
        let graph = outline.graph.unwrap_or_default();
        let external = external_weights(&graph.initializer);
        for (location, &end) in &external {
            read::check_weights(path, location, end)?;
        }
        // Old exporters list every weight as an input too.
        let weights: HashSet<&str> = graph.initializer.iter().map(|tensor| tensor.name.as_str()).collect();
        let inputs = graph
            .input
            .iter()
            .filter(|input| !weights.contains(input.name.as_str()))
            .map(input_of)
            .collect::<Result<Vec<_>>>()?;
        Ok(Self {
            name: crate::files::name_of(path),
            path: path.to_owned(),
            bytes: std::fs::metadata(path).map_or(0, |about| about.len()) + external.values().sum::<u64>(),
            nodes: graph.node.len(),
            all_nodes: count_nodes(&graph.node),
            precision: precision_of(&graph, &inputs),
            inputs,
            outputs: graph.output.iter().map(|output| output.name.clone()).collect(),
            metadata: Metadata::of(&outline.metadata_props),
        })
    }
}

fn count_nodes(nodes: &[onnx::NodeOutline]) -> usize {
    let bodies = nodes.iter().flat_map(|node| &node.attribute).filter_map(|attribute| attribute.graph.as_ref());
    nodes.len() + bodies.map(|body| count_nodes(&body.node)).sum::<usize>()
}

fn input_of(info: &onnx::ValueInfo) -> Result<Input> {
    let tensor = info.kind.as_ref().and_then(|kind| kind.tensor.as_ref());
    let Some((tensor, element)) = tensor.and_then(|tensor| Some((tensor, Element::from_code(tensor.elem_type)?)))
    else {
        let name = &info.name;
        return Err(Error::input(format!(
            "the input \"{name}\" is not a tensor of floats, integers or booleans, which is all that epbench can feed; export the model without its text or sequence steps"
        )));
    };
    let dim = |dim: &onnx::Dimension| match dim.value {
        Some(size) if size >= 0 => Dim::Fixed(size as usize),
        // Some exporters write "?" or "-1" for every free dimension, without meaning that they are equal.
        _ => Dim::Free(
            dim.param.clone().filter(|name| name.contains(char::is_alphabetic) && name != "None").unwrap_or_default(),
        ),
    };
    Ok(Input {
        name: info.name.clone(),
        element,
        dims: tensor.shape.as_ref().map(|shape| shape.dim.iter().map(dim).collect()),
    })
}

/// Each external file, and how many of its bytes the model needs.
fn external_weights(tensors: &[onnx::TensorOutline]) -> BTreeMap<String, u64> {
    let mut ends = BTreeMap::new();
    for tensor in tensors {
        let get = |key: &[u8]| {
            tensor
                .external_data
                .iter()
                .find(|entry| entry.key == key)
                .map(|entry| String::from_utf8_lossy(&entry.value))
        };
        let number = |key: &[u8]| get(key).and_then(|text| text.parse::<u64>().ok()).unwrap_or(0);
        if let Some(location) = get(b"location") {
            let end: &mut u64 = ends.entry(location.into_owned()).or_default();
            *end = (*end).max(number(b"offset").saturating_add(number(b"length")));
        }
    }
    ends
}

fn precision_of(graph: &onnx::Graph<onnx::NodeOutline, onnx::TensorOutline>, inputs: &[Input]) -> Precision {
    let quantised = |op: &str| {
        op.contains("uantizeLinear") || op.starts_with("QLinear") || op.contains("Integer") || op == "MatMulNBits"
    };
    let uses = |element: Element| {
        graph.initializer.iter().any(|tensor| tensor.data_type == element as i32)
            || inputs.iter().any(|input| input.element == element)
    };
    if graph.node.iter().any(|node| quantised(&node.op_type)) {
        Precision::Int8
    } else if uses(Element::Bfloat16) {
        Precision::Bf16
    } else if uses(Element::Float16) {
        Precision::Fp16
    } else {
        Precision::Fp32
    }
}
