//! The options of the session itself, whatever its provider.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MOST_THREADS: usize = 1024;
/// How the keys of ONNX Runtime's configuration entries begin.
const ENTRY_GROUPS: [&str; 4] = ["session.", "ep.", "optimization.", "mlas."];

/// Each setting's key here, and its names in ONNX Runtime's bindings. Letter case and `_` do not count.
pub(super) const NAMES: [(&str, &[&str]); 9] = [
    ("threads", &["intra_op_num_threads", "intra_threads"]),
    ("inter_threads", &["inter_op_num_threads"]),
    ("parallel", &["execution_mode", "parallel_execution"]),
    ("arena", &["enable_cpu_mem_arena", "cpu_mem_arena"]),
    ("shrink", &[crate::recorder::orders::SHRINK, "arena_shrinkage", "shrink_arena"]),
    ("mem_pattern", &["enable_mem_pattern", "enable_memory_pattern", "memory_pattern"]),
    ("opt", &["graph_optimization_level", "optimization_level"]),
    ("spin", &[SPIN]),
    ("flush_denormals", &[DENORMALS, "set_denormal_as_zero", "denormal_as_zero", "flush_to_zero"]),
];
pub const SPIN: &str = "session.intra_op.allow_spinning";
const DENORMALS: &str = "session.set_denormal_as_zero";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GraphLevel {
    None,
    Basic,
    Extended,
    All,
}

impl GraphLevel {
    /// The name that Python and C# share.
    pub fn full_name(self) -> &'static str {
        match self {
            Self::None => "GraphOptimizationLevel.ORT_DISABLE_ALL",
            Self::Basic => "GraphOptimizationLevel.ORT_ENABLE_BASIC",
            Self::Extended => "GraphOptimizationLevel.ORT_ENABLE_EXTENDED",
            Self::All => "GraphOptimizationLevel.ORT_ENABLE_ALL",
        }
    }
}

/// Python and C# spell it alike.
pub fn mode_name(parallel: bool) -> &'static str {
    if parallel { "ExecutionMode.ORT_PARALLEL" } else { "ExecutionMode.ORT_SEQUENTIAL" }
}

/// Whatever is absent stays at ONNX Runtime's default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SessionSettings {
    pub threads: Option<usize>,
    pub inter_threads: Option<usize>,
    pub parallel: Option<bool>,
    pub arena: Option<bool>,
    /// Each call ends by giving back what its arenas do not use.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shrinks: bool,
    pub mem_pattern: Option<bool>,
    pub level: Option<GraphLevel>,
    pub entries: BTreeMap<String, String>,
    /// Libraries of operators, registered before the model is read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub custom_ops: Vec<String>,
    /// Where the optimised model is written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub optimised_file: Option<String>,
}

/// The key here for any name of a setting.
pub(super) fn key_of(name: &str) -> Option<&'static str> {
    let bare = |name: &str| name.replace('_', "").to_lowercase();
    let is_it = |key: &str, names: &[&str]| names.iter().chain([&key]).any(|known| bare(known) == bare(name));
    NAMES.iter().find(|(key, names)| is_it(key, names)).map(|(key, _)| *key)
}

pub(super) fn keys() -> impl Iterator<Item = &'static str> {
    NAMES.iter().map(|(key, _)| *key)
}

/// Gives the options' names as ONNX Runtime's bindings spell them.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    NAMES.iter().flat_map(|(_, names)| names.iter().copied())
}

pub(super) fn is_entry(key: &str) -> bool {
    ENTRY_GROUPS.iter().any(|group| key.starts_with(group))
}

impl SessionSettings {
    /// `key` is one from [`key_of`], or else an entry's. The error says what to give instead.
    pub(super) fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        // Python and C# put their enum's name before the value.
        let word = value.rsplit('.').next().unwrap_or(value).to_lowercase();
        let word = word.trim_start_matches("ort_");
        let threads = || {
            let count = value.parse().ok().filter(|&threads| threads <= MOST_THREADS);
            count.ok_or(format!("use a whole number from 1 to {MOST_THREADS}, or 0 for the default"))
        };
        let digit = || flag(value).map(|on| u8::from(on).to_string());
        match key {
            "threads" => self.threads = Some(threads()?),
            "inter_threads" => self.inter_threads = Some(threads()?),
            "parallel" if word == "parallel" || word == "sequential" => self.parallel = Some(word == "parallel"),
            "parallel" => self.parallel = Some(flag(value).or(Err("use 0 or 1, or sequential or parallel"))?),
            "arena" => self.arena = Some(flag(value)?),
            "shrink" => self.shrinks = value.contains("pu:") || flag(value)?,
            "mem_pattern" => self.mem_pattern = Some(flag(value)?),
            "opt" => {
                self.level = Some(match word.trim_start_matches("enable_") {
                    "none" | "disable_all" | "0" => GraphLevel::None,
                    "basic" | "1" => GraphLevel::Basic,
                    "extended" | "2" => GraphLevel::Extended,
                    "all" | "99" => GraphLevel::All,
                    _ => return Err("use none, basic, extended or all".into()),
                });
            }
            "spin" => drop(self.entries.insert(SPIN.to_owned(), digit()?)),
            "flush_denormals" => drop(self.entries.insert(DENORMALS.to_owned(), digit()?)),
            _ => drop(self.entries.insert(key.to_owned(), value.to_owned())),
        }
        Ok(())
    }

    pub fn flushes_denormals(&self) -> bool {
        self.entries.get(DENORMALS).is_some_and(|value| value == "1")
    }

    /// The setting that an entry's key names, if that is no entry. The runtime ignores such a key.
    pub(super) fn meant_by(key: &str) -> Option<&str> {
        key.strip_prefix("session.").filter(|name| key_of(key).is_none() && key_of(name).is_some())
    }
}

pub(super) fn flag(value: &str) -> Result<bool, &'static str> {
    match value.to_lowercase().as_str() {
        "1" | "true" | "on" | "yes" => Ok(true),
        "0" | "false" | "off" | "no" => Ok(false),
        _ => Err("use 0 or 1"),
    }
}
