//! Holds each node's time against the least that its operations and its bytes need.

use std::collections::HashMap;
use std::path::Path;

use super::ceilings::Prober;
use super::counting::{Counts, Times};
use super::traced::Traced;
use crate::measure::process::{Context, Runner};
use crate::model::Precision;
use crate::record::floors::{Floors, Hidden, NodeFloor};
use crate::worker::protocol::Reply;

const MOST_NODES: usize = 12;

pub fn find(
    runner: &mut Runner,
    context: &mut Context,
    folder: &Path,
    traced: &Traced,
    hidden: Option<Hidden>,
    counts: &mut Counts,
) -> Reply<Floors> {
    let count = counts.of(runner, context, folder)?;
    let (provider, precision) = (runner.candidate.setup.own.name.clone(), runner.candidate.model.precision);
    let needless: Vec<_> = runner.candidate.needless_operators().iter().map(|operator| operator.op.clone()).collect();
    let mut prober = Prober { runner, context, folder };
    let own_rate = prober.flops_per_ms(precision)?;
    // An int8 model has products of floats too, and some providers are faster with those.
    let float_rate = if precision == Precision::Int8 { prober.flops_per_ms(Precision::Fp32)? } else { own_rate };
    let best_rate = own_rate.max(float_rate);
    let whole = Floors { flops: count.flops, flops_per_second: 1e3 * best_rate, hidden, ..Floors::default() };
    if hidden.is_some() {
        // A provider that fuses nodes moves few of their bytes, so only the operations give a floor.
        let (counted, not_counted) = (count.times.counted_share(), count.times.largest_other());
        return Ok(Floors { floor_ms: count.flops / best_rate, counted, not_counted, ..whole });
    }

    let bandwidths = prober.bandwidths()?;
    let mut times = Times::default();
    let mut nodes: HashMap<String, NodeFloor> = HashMap::new();
    traced.each_node(|share, run| {
        let is_its_own = run.provider == provider;
        let demand = is_its_own.then(|| run.demand().or_else(|| count.of_convolution(run.name, run.op))).flatten();
        times.add(run.op, share * run.ms(), demand.is_some());
        let Some(demand) = demand else { return };
        let rate = if demand.is_int8 { own_rate } else { float_rate };
        // A floor must hold for a rewrite too, and for a runtime that keeps one layout.
        let is_needless = run.op.starts_with("Reorder") || needless.iter().any(|op| op == run.op);
        let bytes = if is_needless { 0.0 } else { demand.bytes };
        let new = || NodeFloor { name: run.name.to_owned(), op: run.op.to_owned(), ..NodeFloor::default() };
        let node = nodes.entry(run.name.to_owned()).or_insert_with(new);
        node.ms += share * run.ms();
        node.floor_ms += share * (demand.flops / rate).max(bytes / bandwidths.for_a_node(bytes));
        node.flops += share * demand.flops;
        node.bytes += share * demand.bytes;
    })?;

    // A node that beats the large one has shown that it can.
    let capped = |node: NodeFloor| NodeFloor { floor_ms: node.floor_ms.min(node.ms), ..node };
    let mut nodes: Vec<_> = nodes.into_values().map(capped).collect();
    let floor_ms = nodes.iter().map(|node| node.floor_ms).sum();
    nodes.sort_by(|a, b| (b.ms - b.floor_ms).total_cmp(&(a.ms - a.floor_ms)).then(a.name.cmp(&b.name)));
    nodes.truncate(MOST_NODES);
    let bytes_per_second = Some(1e3 * bandwidths.for_a_node(f64::MAX));
    Ok(Floors {
        bytes_per_second,
        floor_ms,
        counted: times.counted_share(),
        not_counted: times.largest_other(),
        nodes,
        ..whole
    })
}
