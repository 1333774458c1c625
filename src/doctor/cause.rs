//! Recognises why a provider that did load has failed, from the runtime's words.

use std::sync::LazyLock;

use regex::RegexSet;

use crate::failure::Code;
use crate::worker::protocol::Fault;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    /// Another process has a GPU that admits only one.
    GpuBusy,
    NoGpu,
    NoSuchGpu,
    MemoryLimit,
    HostMemory,
    /// Of wherever the provider computes.
    Memory,
    BadOption,
    NoGraph,
    ShapeProfiles,
    /// TensorRT takes only part of the model, and the shapes between the parts are not known.
    NoShapes,
    /// For a plugin.
    OldRuntime,
    Opset,
    UnknownOperator,
}

/// The first that matches counts.
const SIGNS: [(Cause, &str); 13] = [
    (Cause::GpuBusy, r"cuda failure 46\b|busy or unavailable|cudaErrorDevicesUnavailable"),
    (Cause::NoGpu, r"cuda failure 100\b|no cuda-capable device"),
    (Cause::NoSuchGpu, r"cuda failure 101\b|invalid device (id|ordinal)"),
    (Cause::MemoryLimit, r"available memory of \d+ is smaller"),
    (Cause::HostMemory, r"bad.alloc|host_allocation_failed"),
    (Cause::Memory, r"out.?of.?(device.)?memory|failed to allocate|alloc(ation)?_failed|8007000E"),
    (
        Cause::BadOption,
        r"unknown provider option|failed to parse|invalid (provider.)?option|unsupported \w+ (key|value)",
    ),
    (Cause::NoGraph, r"cannot use the (graph capture|cuda graph) feature|cuda failure 90[01]\b"),
    (Cause::ShapeProfiles, r"no associated shape profiles|satisfy any optimization profile"),
    (Cause::NoShapes, r"has no shape specified"),
    (Cause::OldRuntime, r"is below the minimum required version"),
    (Cause::Opset, r"unsupported model ir version|released onnx opset"),
    (Cause::UnknownOperator, r"no op registered for|is not a registered function|could not find an implementation"),
];

impl Cause {
    pub fn of(fault: &Fault) -> Option<Self> {
        static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
            RegexSet::new(SIGNS.map(|(_, sign)| format!("(?i){sign}"))).expect("each sign is a valid literal")
        });
        let find = |text: &String| PATTERNS.matches(text).iter().next().map(|place| SIGNS[place].0);
        let said = find(&fault.failure.cause).filter(|_| fault.failure.code == Code::Unknown);
        // TensorRT only says that it failed, and prints that it lacked memory.
        said.or_else(|| fault.log.iter().rev().filter_map(find).find(|cause| cause.is_crowding()))
    }

    /// Whether the other workers of a round can be what causes it.
    pub fn is_crowding(self) -> bool {
        matches!(self, Self::GpuBusy | Self::HostMemory | Self::Memory)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::worker::protocol::Stage;

    #[test]
    fn what_was_printed_counts_only_for_crowding_and_after_the_message() {
        let cause = |message, printed: &str| {
            Cause::of(&Fault { log: vec![printed.to_owned()], ..Stage::Session.said(message) })
        };
        let (no_engine, no_memory) = ("TensorRT EP failed to create engine", "Error Code 2: OutOfMemory");
        assert_eq!(cause(no_engine, no_memory), Some(Cause::Memory));
        assert_eq!(cause(no_engine, "failed to parse the cached profile"), None);
        assert_eq!(cause("Unknown provider option: \"x\"", no_memory), Some(Cause::BadOption));
        assert_eq!(Cause::of(&Stage::Process.fault(Code::Crashed.because("killed; perhaps out of memory"))), None);
    }
}
