//! Two records from different times, candidate by candidate.

mod facts;
mod memory;
mod outputs;
mod times;

use serde::Serialize;

use self::facts::{SET_UP, WORK, differing, successor};
pub use self::memory::Growth;
pub use self::outputs::Outputs;
pub use self::times::Change;
use super::figures::{FEWEST_FOR_P99, Figures};
use crate::error::{Error, Result};
use crate::record::{Candidate, Record};
use crate::stats::FEWEST;
use crate::text::units::{self, signed_percent};
use crate::text::{distinct, list};

/// What can be gated.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Phase {
    Load,
    Provider,
    Session,
    #[value(alias = "first-run")]
    FirstRun,
    #[value(alias = "first-call")]
    FirstCall,
    #[value(alias = "first-result")]
    FirstResult,
    Steady,
    P99,
    Memory,
    Outputs,
}

#[derive(Debug, Clone, Serialize)]
pub struct Gate {
    /// Both are shares of the old time.
    pub max_slowdown: f64,
    pub allowance: f64,
    pub phases: Vec<Phase>,
}

#[derive(Debug, Serialize)]
pub struct Diff {
    pub regression: bool,
    /// One sentence per regression.
    pub regressions: Vec<String>,
    /// One for each gated thing of which it cannot be told.
    pub not_judged: Vec<String>,
    /// What differs between the set-ups.
    pub changes: Vec<String>,
    pub notes: Vec<String>,
    pub gate: Gate,
    pub phases: Vec<Change>,
    /// These two only where they are gated.
    pub memory: Vec<Growth>,
    pub outputs: Vec<Outputs>,
    /// Both records have the hash of every model, so that no change of one can be missed.
    #[serde(skip)]
    pub has_hashes: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Judgement {
    Regression,
    /// Beyond the noise, but within the limit or in a phase that does not gate.
    Slower,
    Faster,
    WithinNoise,
    TooFewRounds,
    /// It would fail if it were surely as it seems, or there is nothing to go by.
    NotJudged,
    /// For memory and outputs.
    WithinLimit,
}

impl Phase {
    pub fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

impl Diff {
    pub fn of(old: &Record, new: &Record, gate: Gate) -> Result<Self> {
        if old.measured().next().is_none() {
            return Err(Error::input("the old record has no measured candidate to compare with; give another"));
        }
        let pairs: Vec<_> = old.measured().map(|before| (before, successor(before, old, new))).collect();
        let mut diff = Self {
            regression: false,
            regressions: Vec::new(),
            not_judged: Vec::new(),
            memory: Vec::new(),
            outputs: Vec::new(),
            changes: Vec::new(),
            notes: Vec::new(),
            gate,
            phases: Vec::new(),
            has_hashes: old.measured().chain(new.measured()).all(|candidate| candidate.model.sha256.is_some()),
        };
        for &(before, after) in &pairs {
            let Some(after) = after else {
                diff.regressions.push(format!("{} ran before, and is not in the new record.", before.name));
                continue;
            };
            if let Some((what, was, is)) = differing(&WORK, (old, before), (new, after)).next() {
                return Err(Error::input(format!(
                    "the records cannot be compared: {what} was {was} and is {is}; measure both in the same way"
                )));
            }
            let changes = differing(&SET_UP, (old, before), (new, after));
            diff.changes.extend(changes.map(|(what, was, is)| format!("{what}: {was} -> {is}")));
            diff.add(before, after);
        }
        let is_new =
            |after: &&Candidate| !pairs.iter().any(|(_, known)| known.is_some_and(|known| known.name == after.name));
        diff.notes.extend(new.measured().filter(is_new).map(|after| format!("{} has no earlier timing.", after.name)));
        if !diff.has_hashes {
            diff.notes.push("A record has no hash of its model, so a change of weights would not show.".to_owned());
        }
        if diff.phases.iter().any(|change| change.judgement == Judgement::TooFewRounds) {
            diff.notes.push(format!("Times cannot be judged from fewer than {FEWEST} rounds; measure with more."));
        }
        for (which, record) in [("old", old), ("new", new)] {
            let note =
                |others| format!("Other programs used {others} during the {which} run, so its times may be too long.");
            diff.notes.extend(record.busy().map(note));
        }
        (diff.changes, diff.regression) = (distinct(diff.changes), !diff.regressions.is_empty());
        Ok(diff)
    }

    fn add(&mut self, before: &Candidate, after: &Candidate) {
        let name = &after.name;
        let Some((old, new)) = Figures::of(before).zip(Figures::of(after)) else {
            let reason = after.reason.as_deref().unwrap_or("it has no complete round");
            return self.regressions.push(format!("{name} no longer runs: {reason}."));
        };
        let is_new = |op: &&String| before.left_behind().all(|operator| operator.op != **op);
        let fallen = distinct(after.left_behind().map(|operator| &operator.op).filter(is_new));
        let (was, is) = (nodes_elsewhere(before), nodes_elsewhere(after));
        if !fallen.is_empty() {
            self.regressions.push(format!("{name} now falls back to another provider for {}.", list(fallen)));
        } else if is > was && before.model.nodes == after.model.nodes {
            self.regressions.push(format!("{name} now falls back to another provider for {is} nodes, up from {was}."));
        }
        match (before.disagrees(), after.disagrees()) {
            (false, true) => self.regressions.push(format!("{name} now gives other outputs than its baseline.")),
            (true, true) => self.notes.push(format!("{name} gives other outputs than its baseline, as it did before.")),
            _ => {}
        }
        for &phase in <Phase as clap::ValueEnum>::value_variants() {
            let gates = self.gate.phases.contains(&phase);
            match (phase, times::estimate(phase, before, &old).zip(times::estimate(phase, after, &new))) {
                (Phase::Outputs, _) => self.add_outputs(outputs::of(before, after), gates),
                (Phase::P99 | Phase::Memory, _) if !gates => {}
                (Phase::Memory, _) => self.add_memory(name, memory::of(before, after, self.gate.max_slowdown)),
                (_, Some((old, new))) => self.add_time(Change::of(name, phase, old, new, &self.gate), gates),
                (_, None) => self.not_judged.push(format!(
                    "{name} has no p99 in one of the records; measure both with --calls {}.",
                    FEWEST_FOR_P99 + 1
                )),
            }
        }
    }

    fn add_time(&mut self, change: Change, gates: bool) {
        let Change { candidate: name, slowdown, .. } = &change;
        let (phase, times) =
            (change.phase.name(), format!("{} -> {}", units::time(change.old_ms), units::time(change.new_ms)));
        let doubt = |why: &str| format!("{name} in {phase} ({times}, {}): {why}.", signed_percent(*slowdown));
        match change.judgement {
            Judgement::Regression => {
                self.regressions.push(format!("{name} is {:.0}% slower in {phase}: {times}.", 100.0 * slowdown))
            }
            Judgement::TooFewRounds if gates => self.not_judged.push(doubt("too few rounds")),
            Judgement::NotJudged => {
                self.not_judged.push(doubt("the interval is too wide to tell; measure with more rounds"))
            }
            _ => {}
        }
        self.phases.push(change);
    }

    fn add_memory(&mut self, name: &str, all: Vec<Growth>) {
        self.not_judged.extend(all.is_empty().then(|| format!("{name} has no peak memory in one of the records.")));
        for growth in all {
            let (was, is) = (units::size(growth.old_bytes), units::size(growth.new_bytes));
            let more = format!("{name} takes {:.0}% more {} memory: {was} -> {is}", 100.0 * growth.growth, growth.kind);
            match growth.judgement {
                Judgement::Regression => self.regressions.push(format!("{more}.")),
                Judgement::NotJudged => self.not_judged.push(format!("{more}, but its processes differ as much.")),
                _ => {}
            }
            self.memory.push(growth);
        }
    }

    fn add_outputs(&mut self, outputs: Outputs, gates: bool) {
        let (name, reason) = (&outputs.candidate, outputs.reason.as_deref().unwrap_or_default());
        let differ = format!("{name} gives other outputs than before: {reason}.");
        match outputs.judgement {
            Judgement::Regression if gates => self.regressions.push(differ),
            Judgement::Regression => self.notes.push(format!("{differ} --gate outputs fails on that.")),
            Judgement::NotJudged if gates => self.not_judged.push(format!("The outputs of {name}: {reason}.")),
            _ => {}
        }
        self.outputs.extend(gates.then_some(outputs));
    }
}

fn nodes_elsewhere(candidate: &Candidate) -> usize {
    let others = candidate.placement.iter().filter(|(provider, _)| **provider != candidate.setup.own.name);
    others.map(|(_, nodes)| nodes).sum()
}
