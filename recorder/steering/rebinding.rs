//! When a session reads a bound input. The processor reads the program's memory at each call. A provider with memory of
//! its own copies it once, as it is bound. So another provider can change a program's answers.

use serde::Serialize;

use super::channel::lacks_the_provider;
use crate::format::orders::{Orders, Provider};
use crate::format::{CHOSEN_BY_POLICY, RuntimeSeen, SessionSetup};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rebinding {
    /// The program counts on the values at the call, so its inputs in host memory are bound again before each.
    Always,
    /// It asks for a GPU, and only a try would show whether it gets one. A change after binding is noted too.
    IfChanged,
}

pub fn copies_at_binding(provider: &str) -> bool {
    const ALL: [&str; 8] = ["CUDA", "Tensorrt", "NvTensorRTRTX", "Dml", "WebGpu", "ROCM", "MIGraphX", "CANN"];
    provider == CHOSEN_BY_POLICY || ALL.contains(&provider.trim_end_matches("ExecutionProvider"))
}

impl Rebinding {
    /// For a session that gets the `ordered` providers. `None` if it reads its inputs as the program's own would.
    pub fn needed(ordered: &[Provider], setup: &SessionSetup, runtime: &RuntimeSeen, orders: &Orders) -> Option<Self> {
        let ordered = ordered.first().map(|provider| &provider.name);
        let asked = || setup.requested.iter().map(|asked| &asked.name);
        let may_be_there = |name: &String| orders.runtime.is_some() || runtime.available.contains(name);
        let device = asked().find(|name| copies_at_binding(name) && may_be_there(name));
        let asks_in_vain = lacks_the_provider() && asked().any(|name| Some(name) == ordered);
        let device = if asks_in_vain { None } else { device };
        match device {
            None => ordered.map(|_| Self::Always),
            Some(device) if Some(device) == ordered => None,
            Some(_) => Some(Self::IfChanged),
        }
    }
}
