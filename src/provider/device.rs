//! Where a candidate computes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Device {
    pub class: Class,
    pub vendor: Option<Vendor>,
    /// Its number in the provider's own order. With none, it is the provider's default.
    pub id: Option<u32>,
    /// Its index among the machine's NVIDIA cards, where that can be told.
    pub card: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Cpu,
    Gpu,
    Npu,
    /// The provider does not say, or chooses by itself.
    #[default]
    Unknown,
}

/// A maker whose driver epbench asks about the device.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    Nvidia,
}

#[derive(Debug, Clone, Copy)]
pub struct Memory {
    /// ONNX Runtime's name for the allocator.
    pub name: &'static str,
    pub wait: Wait,
}

/// How to know that the device has done its work.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Wait {
    /// A run waits by itself, and an upload does not. The provider may ignore a binding's request to
    /// wait, so that is made through a session on the last one registered, which waits for the whole device.
    Device,
    /// Each session has a queue of its own, and waits for it when its binding asks.
    Binding,
    /// It ignores that request. It has one queue, so reading one number back from the device proves
    /// that all earlier work is done.
    ReadBack,
}

impl Device {
    pub fn is_nvidia(&self) -> bool {
        self.vendor == Some(Vendor::Nvidia)
    }
}
