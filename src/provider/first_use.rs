//! What ONNX Runtime's source says that a provider does on its way to a first result.

use schemars::JsonSchema;
use serde::Serialize;

/// What stands for the operator of a node that a provider has compiled.
pub const COMPILED: &str = "compiled subgraph";

/// How often a cost is paid.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Paid {
    Process,
    Session,
    Shape,
    Call,
    Unknown,
}

/// Why nodes are slow in their first run.
#[derive(Debug)]
pub struct FirstUse {
    /// None for any operator.
    pub(super) operators: &'static [&'static str],
    pub paid: Paid,
    /// What one node does and what several do. `{op}` stands for the operator.
    pub(super) does: [&'static str; 2],
    /// The library whose parts the first such node of a process loads. Their names hold its own.
    pub loads: Option<&'static str>,
    /// What to know before counting on a warm-up for each shape.
    pub(super) shapes_remark: Option<&'static str>,
}

/// How a provider's log shows the time that its engine takes: from its last line to one that is marked.
#[derive(Debug)]
pub struct EngineLog {
    /// What all its own lines hold.
    pub signature: &'static str,
    pub marks: &'static [&'static str],
    /// A switch that changes nothing, and makes it log a line just before it turns to the engine.
    pub(super) opener: &'static str,
    /// A word of that line.
    pub(super) opening: &'static str,
}

impl FirstUse {
    pub(super) const PER_SESSION: Self =
        Self { operators: &[], paid: Paid::Session, does: ["", ""], loads: None, shapes_remark: None };

    /// Gives words that can follow "because".
    pub fn clause(&self, op: &str, nodes: usize) -> String {
        let count = if nodes == 1 { String::new() } else { format!("{nodes} ") };
        format!("its {count}{}", self.does[usize::from(nodes != 1)].replace("{op}", op))
    }
}

impl EngineLog {
    pub fn is_opening(&self, line: &str) -> bool {
        line.contains(self.opening)
    }
}

impl Paid {
    pub fn words(self) -> &'static str {
        match self {
            Self::Process => "once in each process",
            Self::Session => "for each session",
            Self::Shape => "for each new shape",
            Self::Call => "for each call",
            Self::Unknown => "not known",
        }
    }
}
