//! What one worker process measured.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::program::ProgramRun;
use crate::stats::median;
use crate::text::Millis;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Round {
    /// Numbers the worker processes of a comparison in the order in which they started.
    pub process: usize,
    #[serde(flatten)]
    pub startup: Startup,
    pub blocks: Vec<Block>,
    /// Later images through the whole pipeline.
    pub images: Vec<ImageTimes>,
    #[serde(flatten)]
    pub usage: Usage,
    /// All the time that the comparison spent on this process, from its start to its end.
    pub wall_ms: Millis,
    /// If the process was a user's program, its run stands in place of all the above.
    #[serde(rename = "whole", default, skip_serializing_if = "Option::is_none")]
    pub run: Option<ProgramRun>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Startup {
    /// The time since the comparison began, as every `start_ms` is.
    pub start_ms: Millis,
    pub load_ms: Millis,
    pub provider_ms: Millis,
    /// The part of that which loaded libraries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub libraries_ms: Option<Millis>,
    pub session_ms: Millis,
    pub first_run_ms: Millis,
    pub first_image: Option<ImageTimes>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ImageTimes {
    pub start_ms: Millis,
    pub decode_ms: Millis,
    pub preprocess_ms: Millis,
    pub run_ms: Millis,
    pub postprocess_ms: Millis,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub peak_memory_bytes: Option<u64>,
    pub cpu_ms: Option<Millis>,
}

/// Calls made one after another, each timed alone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Block {
    pub kind: BlockKind,
    /// The one shape that every call had. Otherwise call `i` has shape `i` modulo their number.
    pub shape: Option<usize>,
    /// With ranges, this has each call's size in each of them, in place of `shape`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<Vec<usize>>,
    pub start_ms: Vec<Millis>,
    pub ms: Vec<Millis>,
    /// The processor time of all the process's threads, in the calls and in their gaps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_ms: Option<Millis>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BlockKind {
    /// The first call with a shape other than the first.
    NewShape,
    /// The calls after the first, until they were seen to settle.
    Warmup,
    /// Calls that restore caches and clocks after a pause. No figure uses them.
    Rewarm,
    #[default]
    Steady,
    /// The same calls without the gap, if there is one.
    BackToBack,
    /// Calls that repeat one shape, if there are several.
    SameShape,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecondSession {
    pub session_ms: Millis,
    pub first_run_ms: Millis,
}

/// A warm call of the first shape in its parts, each waited for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Copies {
    pub upload_ms: Vec<Millis>,
    pub compute_ms: Vec<Millis>,
    pub download_ms: Vec<Millis>,
    /// Whole calls from host memory, made in turn with the parts. None where data stays on the device.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub call_ms: Vec<Millis>,
}

impl Startup {
    pub fn first_result_ms(&self) -> Millis {
        self.load_ms + self.provider_ms + self.session_ms + self.first_run_ms
    }

    pub fn first_call_ms(&self) -> Millis {
        self.first_run_ms + self.first_image.map_or(0.0, |image| image.preprocess_ms + image.postprocess_ms)
    }
}

impl ImageTimes {
    pub fn steps(&self) -> [Millis; 4] {
        [self.decode_ms, self.preprocess_ms, self.run_ms, self.postprocess_ms]
    }

    /// All but the inference.
    pub fn around_ms(&self) -> Millis {
        self.decode_ms + self.preprocess_ms + self.postprocess_ms
    }
}

impl Round {
    pub fn blocks_of(&self, kind: BlockKind) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    pub fn samples(&self, kind: BlockKind) -> Vec<Millis> {
        self.blocks_of(kind).flat_map(|block| &block.ms).copied().collect()
    }

    /// Gives the median of the calls with one shape, of so many `shapes` that take turns.
    pub fn shape_median(&self, kind: BlockKind, shape: usize, shapes: usize) -> Option<Millis> {
        let calls = self.blocks_of(kind).flat_map(|block| {
            block.ms.iter().enumerate().filter(move |(call, _)| block.shape.unwrap_or(call % shapes) == shape)
        });
        let calls: Vec<_> = calls.map(|(_, &ms)| ms).collect();
        (!calls.is_empty()).then(|| median(&calls))
    }
}

impl Block {
    pub fn append(&mut self, later: Self) {
        self.start_ms.extend(later.start_ms);
        self.ms.extend(later.ms);
        self.cpu_ms = self.cpu_ms.into_iter().chain(later.cpu_ms).reduce(|one, other| one + other);
    }

    /// The time from the start of its first call to the end of its last.
    pub fn span_ms(&self) -> Millis {
        let end = self.start_ms.iter().zip(&self.ms).map(|(start, ms)| start + ms).reduce(f64::max);
        end.zip(self.start_ms.iter().copied().reduce(f64::min)).map_or(0.0, |(end, start)| end - start)
    }
}
