//! ResNet-18 with timm's trained `a1_in1k` weights.

use safetensors::SafeTensors;

use super::graph::{GraphBuilder, Map, Weights};
use super::hub::HubFile;
use super::metadata::PRESET;
use crate::error::{Error, Result};
use crate::progress::Progress;

const WEIGHTS: HubFile = HubFile {
    repository: "timm/resnet18.a1_in1k",
    revision: "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    name: "model.safetensors",
    sha256: Some("80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"),
};
const CLASSES: &str = include_str!("../../models/imagenet-classes.txt");
/// PyTorch's default for batch normalisation.
const EPSILON: f32 = 1e-5;

struct ResnetBuilder<'a> {
    graph: GraphBuilder,
    tensors: SafeTensors<'a>,
}

pub fn weights(offline: bool, progress: Progress) -> Result<Vec<u8>> {
    let path = WEIGHTS.get(offline, progress)?;
    std::fs::read(&path).map_err(|cause| Error::unreadable(&path, cause))
}

pub fn build(safetensors: &[u8], dynamic: bool) -> Result<Vec<u8>> {
    let mut builder = ResnetBuilder {
        graph: GraphBuilder::default(),
        tensors: SafeTensors::deserialize(safetensors).map_err(unusable)?,
    };
    let input = builder.graph.image_input(224, dynamic);
    let stem = builder.conv(&input, "conv1", "bn1", 7, 2)?;
    let stem = builder.relu(&stem);
    let mut map = builder.graph.max_pool(&stem, 3, 2);
    for layer in 1..=4 {
        map = builder.block(&map, &format!("layer{layer}.0"), if layer == 1 { 1 } else { 2 })?;
        map = builder.block(&map, &format!("layer{layer}.1"), 1)?;
    }
    let weights = Weights { weight: builder.floats("fc.weight")?, bias: builder.floats("fc.bias")? };
    builder.graph.classifier(&map, weights, dynamic);
    // A JSON list of strings is a Python literal too.
    let names = serde_json::Value::from_iter(CLASSES.lines()).to_string();
    let about = [(PRESET, "timm"), ("task", "classify"), ("imgsz", "[224, 224]"), ("names", &names)];
    Ok(builder.graph.encode(&[&about[..], &[("license", "Apache-2.0")]].concat()))
}

impl ResnetBuilder<'_> {
    fn block(&mut self, input: &Map, name: &str, stride: usize) -> Result<Map> {
        let branch = self.conv(input, &format!("{name}.conv1"), &format!("{name}.bn1"), 3, stride)?;
        let branch = self.relu(&branch);
        let branch = self.conv(&branch, &format!("{name}.conv2"), &format!("{name}.bn2"), 3, 1)?;
        let shortcut = match stride {
            1 => input.clone(),
            _ => self.conv(input, &format!("{name}.downsample.0"), &format!("{name}.downsample.1"), 1, stride)?,
        };
        let sum = self.graph.apply("Add", &[&branch, &shortcut], Vec::new());
        Ok(self.relu(&sum))
    }

    /// A convolution with its batch normalisation folded in, as exporters do.
    fn conv(&mut self, input: &Map, conv: &str, norm: &str, kernel: usize, stride: usize) -> Result<Map> {
        let part = |part: &str| self.floats(&format!("{norm}.{part}"));
        let scale = part("weight")?;
        let mut bias = part("bias")?;
        let mean = part("running_mean")?;
        let variance = part("running_var")?;
        let mut weight = self.floats(&format!("{conv}.weight"))?;
        for (channel, row) in weight.chunks_mut(input.channels * kernel * kernel).enumerate() {
            let factor = scale[channel] / (variance[channel] + EPSILON).sqrt();
            for value in row.iter_mut() {
                *value *= factor;
            }
            bias[channel] -= mean[channel] * factor;
        }
        Ok(self.graph.conv(input, kernel, stride, Weights { weight, bias }))
    }

    fn relu(&mut self, input: &Map) -> Map {
        self.graph.apply("Relu", &[input], Vec::new())
    }

    fn floats(&self, name: &str) -> Result<Vec<f32>> {
        let tensor = self.tensors.tensor(name).map_err(unusable)?;
        Ok(tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
    }
}

fn unusable(cause: safetensors::SafeTensorError) -> Error {
    Error::unavailable(format!("the resnet18 weights cannot be read: {cause}"))
}
