//! Files with a JSON object on each line.

use std::path::Path;

use serde::de::DeserializeOwned;

pub fn lines<T: DeserializeOwned>(file: &Path) -> Vec<T> {
    let bytes = std::fs::read(file).unwrap_or_default();
    bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
}
