//! Reads ONNX Runtime's profiling trace: the one source of node placement that every version has, and of
//! what a start consists of.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufRead, BufReader, Read};

use crate::model::Element;
use crate::model::demand::{self, Demand};
use crate::model::tensor::Form;
use crate::provider::{self, COMPILED};
use crate::record::{Operator, OperatorStart, SessionSteps, StartProfile};
use crate::text::Millis;

const STEPS: [&str; 3] = ["model_run", "model_loading", "session_initialization"];
/// Their time is that of the nodes inside them, which the trace lists too.
const CONTAINERS: [&str; 7] = ["If", "Loop", "Scan", "BeamSearch", "WhisperBeamSearch", "GreedySearch", "Sampling"];

/// It is not parsed as JSON: the runtime writes node names into it without escaping them. Nor is it held in
/// memory: it has a kilobyte for each node in each call.
#[derive(Default)]
pub struct Trace {
    /// The spans of the session's own steps, each with its name.
    steps: Vec<(&'static str, TraceSpan)>,
    /// The nodes' spans, by provider and operator.
    kinds: BTreeMap<(String, String), SpanKind>,
}

/// A span of the trace, in microseconds.
#[derive(Clone, Copy, Default)]
struct TraceSpan {
    start: u64,
    length: u64,
}

#[derive(Default)]
struct SpanKind {
    nodes: HashSet<String>,
    /// The spans in which any of those nodes ran.
    runs: Vec<TraceSpan>,
}

enum Event<'a> {
    Step(&'static str, TraceSpan),
    Node(NodeRun<'a>),
}

/// One run of one node.
pub struct NodeRun<'a> {
    pub name: &'a str,
    pub op: &'a str,
    pub provider: &'a str,
    span: TraceSpan,
    /// The event's text after the name.
    tail: &'a str,
}

impl NodeRun<'_> {
    pub fn ms(&self) -> Millis {
        self.span.ms()
    }

    /// The tensors that it read, without any weights that it has packed.
    pub fn inputs(&self) -> Option<Vec<Form>> {
        self.tensors("\"input_type_shape\"")
    }

    pub fn demand(&self) -> Option<Demand> {
        demand::of_node(self.op, &self.inputs()?, &self.tensors("\"output_type_shape\"")?)
    }

    /// They are written as `[{"float":[1,3]}]`.
    fn tensors(&self, key: &str) -> Option<Vec<Form>> {
        let list = self.tail.split_once(key)?.1.trim_start_matches([' ', ':']);
        let list: Vec<BTreeMap<&str, Vec<usize>>> =
            serde_json::Deserializer::from_str(list).into_iter().next()?.ok()?;
        let form = |(element, dims)| Some(Form { name: String::new(), element: element_named(element)?, dims });
        list.into_iter().flatten().map(form).collect()
    }
}

fn element_named(name: &str) -> Option<Element> {
    match name {
        "float" => Some(Element::Float32),
        "double" => Some(Element::Float64),
        // Two of these share a byte, and are then called `Int4x2`.
        _ => serde_json::from_value(name.trim_end_matches("x2").to_lowercase().into()).ok(),
    }
}

impl TraceSpan {
    fn ms(self) -> Millis {
        self.length as f64 / 1e3
    }

    fn end(self) -> u64 {
        self.start.saturating_add(self.length)
    }
}

impl Trace {
    pub fn read(source: impl Read) -> io::Result<Self> {
        let mut trace = Self::default();
        each_event(source, |event| match event {
            Event::Step(step, span) => trace.steps.push((step, span)),
            Event::Node(NodeRun { name, op, provider, span, .. }) => {
                let kind = trace.kinds.entry((provider.to_owned(), op.to_owned())).or_default();
                kind.nodes.insert(name.to_owned());
                kind.runs.push(span);
            }
        })?;
        Ok(trace)
    }

    /// Reads the same trace again, and gives each node of the last calls to `visit`, after the share of its call.
    pub fn each_node(&self, source: impl Read, shares: &[f64], mut visit: impl FnMut(f64, NodeRun)) -> io::Result<()> {
        let share_at = self.share_at(shares);
        each_event(source, |event| {
            if let Event::Node(node) = event
                && !CONTAINERS.contains(&node.op)
                && let Some(share) = share_at(node.span)
            {
                visit(share, node);
            }
        })
    }

    /// The time of each of that many last calls.
    pub fn last_calls_ms(&self, calls: usize) -> Vec<Millis> {
        self.last_calls(calls).into_iter().map(TraceSpan::ms).collect()
    }

    fn last_calls(&self, calls: usize) -> Vec<TraceSpan> {
        let mut runs = self.spans("model_run");
        runs.split_off(runs.len().saturating_sub(calls))
    }

    /// `shares` are those that the last calls have in a mean call. This finds the one for a node's run.
    fn share_at(&self, shares: &[f64]) -> impl Fn(TraceSpan) -> Option<f64> {
        let runs = self.last_calls(shares.len());
        move |node| Some(shares[runs.partition_point(|run| run.start <= node.start).checked_sub(1)?])
    }

    fn spans(&self, step: &str) -> Vec<TraceSpan> {
        self.steps.iter().filter(|(name, _)| *name == step).map(|(_, span)| *span).collect()
    }

    /// Each provider and operator, with its number of nodes and the time of those that began within `span`.
    fn kinds(&self, span: TraceSpan) -> BTreeMap<&(String, String), (usize, Millis)> {
        let within = |run: &&TraceSpan| (span.start..span.end()).contains(&run.start);
        let ms = |kind: &SpanKind| kind.runs.iter().filter(within).fold(0.0, |sum, run| sum + run.ms());
        self.kinds.iter().map(|(key, kind)| (key, (kind.nodes.len(), ms(kind)))).collect()
    }

    /// The nodes of each operator on each provider, and their time in a mean call if the last calls have `shares` in
    /// that. Costliest first. Compiled subgraphs count as those of the model's nodes that did not run elsewhere.
    pub fn operators(&self, shares: &[f64], model_nodes: usize) -> Vec<Operator> {
        let share_at = self.share_at(shares);
        // The replay of a graph runs no node that the runtime sees.
        let has_times = self.kinds.values().flat_map(|kind| &kind.runs).any(|&run| share_at(run).is_some());
        let operator = |((provider, op), kind): (&(String, String), &SpanKind)| Operator {
            provider: provider.clone(),
            op: op.clone(),
            nodes: kind.nodes.len(),
            ms: has_times
                .then(|| kind.runs.iter().fold(0.0, |sum, &run| sum + share_at(run).unwrap_or(0.0) * run.ms())),
        };
        let mut operators: Vec<_> = self.kinds.iter().map(operator).collect();
        let elsewhere = operators.iter().filter(|operator| operator.op != COMPILED && !operator.is_copy());
        let replaced = model_nodes.saturating_sub(elsewhere.map(|operator| operator.nodes).sum());
        if let Some(compiled) = operators.iter_mut().find(|operator| operator.op == COMPILED) {
            compiled.nodes = compiled.nodes.max(replaced);
        }
        operators.sort_by(|a, b| b.ms.unwrap_or(0.0).total_cmp(&a.ms.unwrap_or(0.0)));
        operators
    }

    fn session(&self) -> Option<SessionSteps> {
        let reading = *self.spans("model_loading").first()?;
        let initialising = *self.spans("session_initialization").first()?;
        let providers_ms = initialising.start.saturating_sub(reading.end()) as f64 / 1e3;
        let reading_ms = reading.ms();
        let initialising_ms = initialising.ms();
        Some(SessionSteps { reading_ms, providers_ms, initialising_ms, engine_ms: None })
    }

    /// The first run against the fastest of the `warm` runs that follow it, and against that of a `second` session.
    pub fn start(&self, warm: usize, second: Option<&Self>) -> Option<StartProfile> {
        let runs = self.spans("model_run");
        let first = *runs.first()?;
        let warm = runs.into_iter().skip(1).take(warm).min_by_key(|run| run.length).unwrap_or(first);
        let warm_kinds = self.kinds(warm);
        let again = second.and_then(|second| Some(second.kinds(*second.spans("model_run").first()?)));
        let operator = |(kind, (nodes, first_ms)): (&(String, String), (usize, Millis))| OperatorStart {
            provider: kind.0.clone(),
            op: kind.1.clone(),
            nodes,
            first_ms,
            warm_ms: warm_kinds[kind].1,
            second_ms: again.as_ref().and_then(|again| Some(again.get(kind)?.1)),
        };
        let kinds = self.kinds(first).into_iter().filter(|((_, op), _)| !CONTAINERS.contains(&&**op));
        Some(StartProfile {
            first: self.session()?,
            second: second.and_then(Self::session),
            first_run_ms: first.ms(),
            warm_run_ms: warm.ms(),
            operators: kinds.map(operator).collect(),
            ..StartProfile::default()
        })
    }
}

fn each_event(source: impl Read, mut visit: impl FnMut(Event)) -> io::Result<()> {
    let mut event = String::new();
    for line in BufReader::new(source).split(b'\n') {
        for (index, part) in String::from_utf8_lossy(&line?).split("{\"cat\"").enumerate() {
            if index > 0 {
                parse(&event).map(&mut visit);
                event.clear();
            }
            event.push_str(part);
        }
    }
    parse(&event).map(visit);
    Ok(())
}

/// A node's name can hold anything, so what stands before it is sought there, and the rest after it.
fn parse(event: &str) -> Option<Event<'_>> {
    let (head, named) = event.split_once("\"name\"")?;
    let named = named.trim_start_matches([' ', ':']).strip_prefix('"')?;
    let number = |key| value(head, key).and_then(|digits| digits.parse().ok()).unwrap_or(0);
    let span = TraceSpan { start: number("\"ts\""), length: number("\"dur\"") };
    let Some((name, tail)) = named.rsplit_once("_kernel_time\"") else {
        return Some(Event::Step(STEPS.into_iter().find(|step| named.starts_with(step))?, span));
    };
    let provider = value(tail, "\"provider\"")?;
    let op = value(tail, "\"op_name\"")?;
    let op = if provider::is_compiled(provider, name, op) { COMPILED } else { op };
    Some(Event::Node(NodeRun { name, op, provider, span, tail }))
}

/// The number or the text that follows a key.
fn value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let rest = text.split_once(key)?.1.trim_start_matches([' ', ':']);
    rest.strip_prefix('"').map_or(rest.split([',', ' ', '}']).next(), |text| text.split('"').next())
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Trace {
        fn parse(text: &str) -> Self {
            Self::read(text.as_bytes()).unwrap()
        }
    }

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
        assert_eq!(Trace::parse(&trace).operators(&[0.5; 2], 1), std::slice::from_ref(&conv));
        assert_eq!(Trace::parse(&trace).operators(&[], 1), [Operator { ms: None, ..conv }]);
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
            let found = Trace::parse(&(node(provider, name, op) + &others)).operators(&[], 40);
            let compiled: Vec<_> = found.iter().filter(|operator| operator.op == COMPILED).collect();
            assert!(matches!(compiled[..], [Operator { nodes: 39, .. }]), "{found:?}");
        }
    }
}
