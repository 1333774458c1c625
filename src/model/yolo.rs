//! The YOLOv8 classification networks, with seeded random weights.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::graph::{GraphBuilder, Map, Weights};
use super::metadata::{PRESET, UNTRAINED};

const WIDTHS: [usize; 5] = [64, 128, 256, 512, 1024];
const REPEATS: [usize; 4] = [3, 6, 6, 3];
const HEAD_CHANNELS: usize = 1280;
const CLASSES: usize = 1000;

// Each weight's standard deviation is a gain over the root of its fan-in. SiLU passes half of a
// small signal and more of a large one, so no gain keeps the size of an arbitrary signal. With
// biases that put SiLU on its nearly linear side, and weights that sum to zero so that the offset
// does not travel, a gain near one does, at every depth.
const BIAS: f32 = 1.5;
const GAIN: f32 = 1.0;
/// Weights sum to zero over this many input channels, since joined maps differ in their offsets.
const GROUP: usize = 16;
/// Pixels vary by about a quarter of their range.
const STEM_GAIN: f32 = 4.0;
/// A small residual branch keeps long chains of blocks from growing.
const BRANCH_GAIN: f32 = 0.3;
/// Pooling averages most of the signal away.
const CLASSIFIER_GAIN: f32 = 4.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct YoloScale {
    pub depth: f64,
    pub width: f64,
}

struct YoloBuilder {
    graph: GraphBuilder,
    random: Pcg64Mcg,
}

pub fn build(scale: YoloScale, dynamic: bool) -> Vec<u8> {
    let width = |base: usize| (base as f64 * scale.width) as usize;
    let mut builder = YoloBuilder { graph: GraphBuilder::default(), random: Pcg64Mcg::seed_from_u64(8) };
    let input = builder.graph.image_input(224, dynamic);
    let mut map = builder.conv(&input, width(WIDTHS[0]), 3, 2, STEM_GAIN);
    for (&channels, repeats) in WIDTHS[1..].iter().zip(REPEATS) {
        map = builder.conv(&map, width(channels), 3, 2, GAIN);
        map = builder.c2f(&map, (repeats as f64 * scale.depth).round() as usize);
    }
    map = builder.conv(&map, HEAD_CHANNELS, 1, 1, GAIN);
    let weights = builder.weights(CLASSES, HEAD_CHANNELS, 1, CLASSIFIER_GAIN);
    builder.graph.classifier(&map, weights, dynamic);
    builder.graph.encode(&[UNTRAINED, (PRESET, "yolo"), ("task", "classify"), ("imgsz", "[224, 224]")])
}

impl YoloBuilder {
    /// A convolution and its SiLU.
    fn conv(&mut self, input: &Map, channels: usize, kernel: usize, stride: usize, gain: f32) -> Map {
        let weights = self.weights(channels, input.channels, kernel, gain);
        let linear = self.graph.conv(input, kernel, stride, weights);
        let gate = self.graph.apply("Sigmoid", &[&linear], Vec::new());
        self.graph.apply("Mul", &[&linear, &gate], Vec::new())
    }

    /// Splits the channels, runs one half through a chain of residual blocks, and merges every step.
    fn c2f(&mut self, input: &Map, repeats: usize) -> Map {
        let mixed = self.conv(input, input.channels, 1, 1, GAIN);
        let mut parts = self.graph.halves(&mixed);
        let mut last = parts[1].clone();
        for _ in 0..repeats {
            let branch = self.conv(&last, last.channels, 3, 1, GAIN);
            let branch = self.conv(&branch, last.channels, 3, 1, BRANCH_GAIN);
            last = self.graph.apply("Add", &[&last, &branch], Vec::new());
            parts.push(last.clone());
        }
        let merged = self.graph.concat(&parts);
        self.conv(&merged, input.channels, 1, 1, GAIN)
    }

    fn weights(&mut self, outputs: usize, inputs: usize, kernel: usize, gain: f32) -> Weights {
        let fan_in = inputs * kernel * kernel;
        let group = inputs.min(GROUP) * kernel * kernel;
        let bound = gain * (3.0 / fan_in as f32).sqrt();
        let mut weight: Vec<f32> =
            (0..outputs * fan_in).map(|_| (self.random.random::<f32>() * 2.0 - 1.0) * bound).collect();
        for row in weight.chunks_mut(group) {
            let mean = row.iter().sum::<f32>() / group as f32;
            for value in row.iter_mut() {
                *value -= mean;
            }
        }
        Weights { weight, bias: vec![BIAS; outputs] }
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::super::builtin::Builtin;
    use super::super::onnx::Outline;

    fn graph_of(size: char) -> (Vec<String>, i64) {
        let bytes =
            Builtin::named(&format!("yolov8{size}-cls")).unwrap().build(false, true, Default::default()).unwrap();
        let graph = Outline::decode(&bytes[..]).unwrap().graph.unwrap();
        let parameters = graph.initializer.iter().map(|tensor| tensor.dims.iter().product::<i64>()).sum();
        (graph.node.into_iter().map(|node| node.op_type).collect(), parameters)
    }

    #[test]
    fn sizes_match_the_ultralytics_exports() {
        let exports = [
            ('n', 26, 2_714_248),
            ('s', 26, 6_352_936),
            ('m', 38, 17_036_744),
            ('l', 50, 37_455_720),
            ('x', 50, 57_391_880),
        ];
        for (size, convs, parameters) in exports {
            let (ops, counted) = graph_of(size);
            assert_eq!((ops.iter().filter(|op| *op == "Conv").count(), counted), (convs, parameters), "{size}");
        }
    }

    #[test]
    fn the_smallest_has_the_exports_other_nodes() {
        let (ops, _) = graph_of('n');
        let counts = ["Sigmoid", "Mul", "Split", "Add", "Concat", "GlobalAveragePool", "Flatten", "Gemm", "Softmax"]
            .map(|op| ops.iter().filter(|known| *known == op).count());
        assert_eq!((counts, ops.len()), ([26, 26, 4, 6, 4, 1, 1, 1, 1], 96));
    }
}
