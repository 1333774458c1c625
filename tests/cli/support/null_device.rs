//! What the tests on Linux and on Windows share of the null device.

use std::path::Path;

/// Its variables: next to no costs, and then `settings`, which lack their `NULL_`.
pub fn variables(settings: &str) -> Vec<(String, String)> {
    let all = format!("CUDA_CONTEXT_MS=1 CUDA_PLAN_MS=1 TRT_BUILD_MS=1 TRT_LOAD_MS=1 {settings}");
    let pairs = all.split_whitespace().map(|setting| setting.split_once('=').unwrap());
    pairs.map(|(name, value)| (format!("NULL_{name}"), value.to_owned())).collect()
}

pub fn count(log: &Path, event: &str) -> usize {
    std::fs::read_to_string(log).unwrap().lines().filter(|line| line.starts_with(event)).count()
}
