//! The files that hold a model's weights.

use std::collections::BTreeMap;

use super::onnx::GraphOutline;

/// Each external file, and how many of its bytes the model needs.
pub fn external(graph: &GraphOutline) -> BTreeMap<String, u64> {
    let mut ends = BTreeMap::new();
    for tensor in graph.tensors() {
        let get = |key: &[u8]| {
            let entry = tensor.external_data.iter().find(|entry| entry.key == key);
            entry.map(|entry| String::from_utf8_lossy(&entry.value))
        };
        let number = |key: &[u8]| get(key).and_then(|text| text.parse::<u64>().ok()).unwrap_or(0);
        if let Some(location) = get(b"location") {
            let end: &mut u64 = ends.entry(location.into_owned()).or_default();
            *end = (*end).max(number(b"offset").saturating_add(number(b"length")));
        }
    }
    ends
}
