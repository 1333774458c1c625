//! What `--profile` finds inside a model: the least time that its work could take, and why nodes ran elsewhere.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::Element;
use crate::text::Millis;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Floors {
    /// The operations of one call, in the nodes that could be counted.
    pub flops: f64,
    /// What a large MatMul reached with this candidate.
    pub flops_per_second: f64,
    /// What a large Add reached. It is null where the nodes are hidden.
    pub bytes_per_second: Option<f64>,
    /// The sum of the counted nodes' floors.
    pub floor_ms: Millis,
    /// The share of the nodes' time that is in counted nodes. Where they are hidden, it is that of a call on the CPU.
    pub counted: f64,
    /// The operator with the most time of those that were not counted.
    pub not_counted: Option<String>,
    pub hidden: Option<Hidden>,
    /// The nodes that are furthest above their floors, the furthest first.
    pub nodes: Vec<NodeFloor>,
}

/// Why the profile has no time for a node's work.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Hidden {
    /// The provider compiles many nodes into one.
    Compiled,
    /// A call replays one graph.
    Replayed,
    /// A node only queues its work for the device.
    Queued,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeFloor {
    /// Its name in the runtime's optimised graph.
    pub name: String,
    pub op: String,
    /// These four are of one call.
    pub ms: Millis,
    pub floor_ms: Millis,
    pub flops: f64,
    pub bytes: f64,
}

/// The nodes of one operator that are left on the CPU for one reason.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LeftNodes {
    pub op: String,
    pub nodes: usize,
    pub why: WhyLeft,
    /// The type of their first input.
    pub element: Option<Element>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WhyLeft {
    /// The provider has none for that operator set or that type.
    NoKernel,
    /// They compute shapes, for which the CPU is faster.
    OnPurpose,
}
