//! Keeps the reasons that the runtime logs for the nodes that it leaves on the CPU.

use std::sync::{Arc, Mutex, PoisonError};

use ort::logging::{LogLevel, LoggerFunction};

use super::engine_log::pass_on;
use crate::record::floors::WhyLeft;
use crate::text::pattern;

#[derive(Clone, Default)]
pub struct PlacementWatch(Arc<Mutex<Vec<(String, WhyLeft)>>>);

impl PlacementWatch {
    pub fn logger(&self) -> LoggerFunction {
        let watch = self.clone();
        Arc::new(move |level, _, id, location, message| {
            watch.0.lock().unwrap_or_else(PoisonError::into_inner).extend(reason(message));
            if level >= LogLevel::Warning {
                pass_on(level, id, location, message);
            }
        })
    }

    pub fn take(&self) -> Vec<(String, WhyLeft)> {
        std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

fn reason(line: &str) -> Option<(String, WhyLeft)> {
    let no_kernel = pattern!(r"kernel not found in registries for Op type: (\S+)").captures(line);
    let on_purpose = || pattern!(r"(?s)Force fallback to CPU execution for node: (.*) because the CPU").captures(line);
    let (found, why) = no_kernel.zip(Some(WhyLeft::NoKernel)).or_else(|| on_purpose().zip(Some(WhyLeft::OnPurpose)))?;
    Some((found[1].to_owned(), why))
}
