//! How much a model has left, in one sentence.

use crate::analysis::Row;
use crate::analysis::figures::ceiling::Ceiling;
use crate::model::Precision;
use crate::record::floors::{Floors, Hidden, NodeFloor};
use crate::text::units::whole_percent;
use crate::text::{Millis, list, shorten, time};

/// From this share of the ceiling on, no setting has much to gain.
const NEAR: f64 = 0.7;
const WORTH_A_REWRITE: f64 = 0.15;
/// Less of the time than this is not worth a remark.
const LITTLE: f64 = 0.02;

/// `None` unless the row was profiled.
pub fn sentence(row: Row) -> Option<String> {
    let (ceiling, floors) = row.figures.ceiling.zip(row.candidate.details.floors.as_ref())?;
    let name = row.name();
    let others = floors.not_counted.as_deref().unwrap_or_default();
    let Some(share) = ceiling.share else {
        let counted = whole_percent(ceiling.counted);
        return Some(format!(
            "epbench cannot tell how much faster {name} could be: it can count the work of only {counted} of the call, \
             and not that of {others}."
        ));
    };
    let (what, rest) = match 1.0 - ceiling.counted {
        rest if rest < LITTLE || floors.hidden.is_some() => ("this model".to_owned(), String::new()),
        _ => (
            format!("{} of the call", whole_percent(ceiling.counted)),
            format!(" The rest, mostly {others}, was not counted."),
        ),
    };
    let speed = format!(
        "{name} runs {what} at {} of its top speed, or ceiling. At that speed the work would take {}, which is its floor",
        of_the_ceiling(share),
        time(ceiling.floor_ms)
    );
    let sentences = format!("{speed}. {}", what_is_left(row, share, ceiling, floors));
    Some(format!("{}{rest}", sentences.trim_end()))
}

pub fn of_the_ceiling(share: f64) -> String {
    if share < 0.01 { "under 1%".to_owned() } else { whole_percent(share) }
}

fn what_is_left(row: Row, share: f64, ceiling: Ceiling, floors: &Floors) -> String {
    let hidden = floors.hidden.map(|hidden| match hidden {
        Hidden::Compiled => "It compiles the nodes, so their times are hidden.",
        Hidden::Replayed => "It replays one graph, so the nodes' times are hidden.",
        Hidden::Queued => "Its nodes only queue their work, so their times are hidden.",
    });
    if let Some((operators, part)) = foldable(row).filter(|_| hidden.is_none()) {
        return format!(
            "{} of the call goes to {operators} nodes, and rewrite=1 removes most of them.",
            whole_percent(part)
        );
    }
    let left = if share >= NEAR && ceiling.counted >= NEAR {
        let cure =
            if row.candidate.model.precision == Precision::Int8 { "a smaller model" } else { "a lower precision" };
        Some(format!("No setting will help much; {cure} or a smaller input would."))
    } else {
        let node = |node: &NodeFloor| {
            format!("{} ({}, by {})", shorten(&node.name, 60), node.op, time(node.ms - node.floor_ms))
        };
        let furthest = list(row.slow_nodes().iter().take(2).map(node));
        (!furthest.is_empty()).then(|| format!("These nodes are furthest above their floors: {furthest}."))
    };
    left.into_iter().chain(hidden.map(str::to_owned)).collect::<Vec<_>>().join(" ")
}

/// The three costliest of those operators, and the share that they have in the nodes' time.
fn foldable(row: Row) -> Option<(String, f64)> {
    let costliest: Vec<_> = row.candidate.needless_operators().into_iter().take(3).collect();
    let share = costliest.iter().filter_map(|operator| operator.ms).sum::<Millis>() / row.profiled_ms();
    (share >= WORTH_A_REWRITE && !row.candidate.has_a_made_model())
        .then(|| (list(costliest.iter().map(|one| &one.op)), share))
}
