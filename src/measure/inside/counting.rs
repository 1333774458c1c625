//! Counts a model's own operations, in a call on the CPU that neither fuses nor pads its nodes.
//!
//! The runtime then tells each tensor's real shape, also in loops and where it depends on the values.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::traced::Traced;
use crate::measure::process::{Context, Runner};
use crate::model::demand::Demand;
use crate::provider::GraphLevel;
use crate::record::{BlockKind, ModelFacts};
use crate::text::{Millis, pattern};
use crate::worker::protocol::{Calls, Reply};

/// The models that have been counted. Most candidates share one.
#[derive(Default)]
pub struct Counts(Vec<(ModelFacts, Rc<Count>)>);

#[derive(Default)]
pub struct Count {
    pub flops: f64,
    pub times: Times,
    /// The operations of each node in a mean call, by its name.
    by_name: HashMap<String, f64>,
}

/// The time of the nodes that were counted, and of each operator that was not.
#[derive(Default)]
pub struct Times {
    counted_ms: Millis,
    others: HashMap<String, Millis>,
}

impl Counts {
    pub fn of(&mut self, runner: &mut Runner, context: &mut Context, folder: &Path) -> Reply<Rc<Count>> {
        let model = runner.candidate.model.clone();
        if let Some((_, count)) = self.0.iter().find(|(known, _)| *known == model) {
            return Ok(Rc::clone(count));
        }
        let file = runner.launch()?.work.model.path.clone();
        let mut live = runner.start(context, |task| {
            task.setup = task.setup.on_the_processor();
            // This level folds constants, which no call pays for.
            task.setup.session.level = Some(GraphLevel::Basic);
            task.setup.session.entries.insert("session.disable_prepacking".to_owned(), "1".to_owned());
            (task.model, task.profile_to, task.callers) = (file.clone(), Some(folder.join("count")), 1);
        })?;
        // The start has made a call with the first set.
        live.run(
            (1..model.turns()).map(|set| Calls { shape: Some(set), ..Calls::exactly(BlockKind::Rewarm, 1) }).collect(),
        )?;
        let traced = Traced::end(&mut live, model.turns(), &model)?;

        let mut count = Count::default();
        traced.each_node(|share, node| {
            let flops = node.demand().map(|demand| share * demand.flops);
            count.times.add(node.op, share * node.ms(), flops.is_some());
            if let Some(flops) = flops {
                count.flops += flops;
                *count.by_name.entry(node.name.to_owned()).or_default() += flops;
            }
        })?;
        Ok(Rc::clone(&self.0.push_mut((model, Rc::new(count))).1))
    }
}

impl Count {
    /// For a convolution that has packed its weights. The runtime keeps the name of the node that it was made of.
    pub fn of_convolution(&self, name: &str, op: &str) -> Option<Demand> {
        let flops =
            *self.by_name.get(&*pattern!(r"(_token_\d+)+$").replace(name, "")).filter(|_| op.contains("Conv"))?;
        Some(Demand { flops, bytes: 0.0, is_int8: op == "QLinearConv" })
    }
}

impl Times {
    pub fn add(&mut self, op: &str, ms: Millis, is_counted: bool) {
        *if is_counted { &mut self.counted_ms } else { self.others.entry(op.to_owned()).or_default() } += ms;
    }

    pub fn counted_share(&self) -> f64 {
        let others_ms: Millis = self.others.values().sum();
        if others_ms > 0.0 { self.counted_ms / (self.counted_ms + others_ms) } else { 1.0 }
    }

    pub fn largest_other(&self) -> Option<String> {
        self.others.iter().max_by(|one, other| one.1.total_cmp(other.1)).map(|(op, _)| op.clone())
    }
}
