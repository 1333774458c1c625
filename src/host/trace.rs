//! Reads ONNX Runtime's profiling trace: the one source of node placement that every version has.

use std::collections::{BTreeMap, HashSet};

use crate::provider;
use crate::record::Operator;
use crate::text::pattern;

const COMPILED: &str = "compiled subgraph";

/// The nodes of each operator on each provider and, if `calls` is given, their time per call over
/// that many last calls. Costliest first. Compiled subgraphs count as those of the model's nodes
/// that did not run elsewhere.
///
/// The trace is not parsed as JSON: the runtime writes node names into it without escaping them.
pub fn operators(trace: &str, calls: Option<usize>, model_nodes: usize) -> Vec<Operator> {
    let events = || trace.split("{\"cat\"").skip(1);
    let field = |event: &str, pattern: &regex::Regex| Some(pattern.captures_iter(event).last()?[1].to_owned());
    let number = |event: &str, pattern: &regex::Regex| pattern.captures(event)?[1].parse::<u64>().ok();
    let start = |event: &str| number(event, pattern!(r#""ts"\s*:\s*(\d+)"#));
    let runs: Vec<u64> =
        events().filter(|event| pattern!(r#""name"\s*:\s*"model_run""#).is_match(event)).filter_map(start).collect();
    let timed = calls.unwrap_or(0).min(runs.len());
    let timed_from = runs.get(runs.len() - timed).copied().unwrap_or(u64::MAX);
    let mut found: BTreeMap<(String, String), (HashSet<String>, u64)> = BTreeMap::new();
    // The replay of a graph runs no node that the runtime sees.
    let mut has_times = false;
    for event in events() {
        let name = field(event, pattern!(r#"(?s)"name"\s*:\s*"(.*)_kernel_time""#));
        let provider = field(event, pattern!(r#""provider"\s*:\s*"(\w+)""#));
        let (Some(name), Some(provider), Some(op)) =
            (name, provider, field(event, pattern!(r#""op_name"\s*:\s*"([^"]*)""#)))
        else {
            continue;
        };
        let op = if provider::is_compiled(&provider, &name, &op) { COMPILED.to_owned() } else { op };
        let (nodes, microseconds) = found.entry((provider, op)).or_default();
        nodes.insert(name);
        if start(event).is_some_and(|start| start >= timed_from) {
            has_times = true;
            *microseconds += number(event, pattern!(r#""dur"\s*:\s*(\d+)"#)).unwrap_or(0);
        }
    }
    let operator = |((provider, op), (nodes, microseconds)): ((String, String), (HashSet<String>, u64))| Operator {
        provider,
        op,
        nodes: nodes.len(),
        ms: has_times.then(|| microseconds as f64 / 1e3 / timed as f64),
    };
    let mut operators: Vec<_> = found.into_iter().map(operator).collect();
    let elsewhere = operators.iter().filter(|operator| operator.op != COMPILED && !operator.is_copy());
    let replaced = model_nodes.saturating_sub(elsewhere.map(|operator| operator.nodes).sum());
    if let Some(compiled) = operators.iter_mut().find(|operator| operator.op == COMPILED) {
        compiled.nodes = compiled.nodes.max(replaced);
    }
    operators.sort_by(|a, b| b.ms.unwrap_or(0.0).total_cmp(&a.ms.unwrap_or(0.0)));
    operators
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_count_once_and_only_the_last_calls_are_timed() {
        let call = |ts: u32, dur: u32| {
            format!(
                r#"{{"cat" : "Node","dur" :{dur},"ts" :{},"name" :"a "quoted\ name_kernel_time","args" : {{"op_name" : "Conv","provider" : "CPUExecutionProvider"}}}},
                {{"cat" : "Session","dur" :1,"ts" :{ts},"name" :"model_run","args" : {{}}}},"#,
                ts + 1
            )
        };
        let trace = format!("[{}{}{}]", call(0, 9000), call(10_000, 1000), call(20_000, 3000));
        let conv = Operator { provider: "CPUExecutionProvider".into(), op: "Conv".into(), nodes: 1, ms: Some(2.0) };
        assert_eq!(operators(&trace, Some(2), 1), std::slice::from_ref(&conv));
        assert_eq!(operators(&trace, None, 1), [Operator { ms: None, ..conv }]);
    }

    #[test]
    fn every_providers_compiled_subgraphs_count_as_what_they_replaced() {
        let node = |provider: &str, name: &str, op: &str| {
            format!(
                r#"{{"cat" : "Node","name" :"{name}_kernel_time","args" : {{"op_name" : "{op}","provider" : "{provider}"}}}},"#
            )
        };
        let others =
            node("CPUExecutionProvider", "subgraph/erf", "Erf") + &node("CUDAExecutionProvider", "m", "MemcpyToHost");
        for (provider, name, op) in [
            ("CoreMLExecutionProvider", "CoreMLExecutionProvider_COREML_71_0_0", "COREML_71_0"),
            (
                "OpenVINOExecutionProvider",
                "OpenVINOExecutionProvider_OpenVINO-EP-subgraph_1_0",
                "OpenVINO-EP-subgraph_1",
            ),
            ("DmlExecutionProvider", "DmlFusedNode_0_3", "DmlFusedNode_0_3"),
        ] {
            let found = operators(&(node(provider, name, op) + &others), None, 40);
            let compiled: Vec<_> = found.iter().filter(|operator| operator.op == COMPILED).collect();
            assert!(matches!(compiled[..], [Operator { nodes: 39, .. }]), "{found:?}");
        }
    }
}
