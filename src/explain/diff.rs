//! Two results from different times, judged candidate by candidate.

use serde::Serialize;

use super::capacity::rates_in_words;
use crate::analysis::figures::FEWEST_FOR_P99;
use crate::analysis::regression::facts::{SET_UP, WORK, differing, successor};
use crate::analysis::regression::{
    DiffLimits, Fall, Gated, Judgement, MemoryChange, Outputs, TimeChange, falls, memory, outputs, times,
};
use crate::analysis::{Figures, Rates};
use crate::error::{Error, Result};
use crate::flags::repeat::to_settle;
use crate::record::{Candidate, Job, Record};
use crate::stats::FEWEST;
use crate::text::{Message, distinct, json, list, points, signed_percent, units};

#[derive(Debug, Default, Serialize)]
pub struct Diff {
    pub regression: bool,
    /// One sentence per regression.
    pub regressions: Vec<String>,
    /// One for each gated thing of which it cannot be told.
    pub not_judged: Vec<String>,
    /// One for each candidate that gives other outputs where those are not gated, as after training.
    pub changed_answers: Vec<String>,
    /// One for each whose outputs are not gated, and could not be compared.
    pub unknown_answers: Vec<String>,
    /// The commands that would settle a regression that is not proved.
    pub next: Vec<Message>,
    /// What differs between the set-ups.
    pub changes: Vec<String>,
    pub notes: Vec<String>,
    pub gate: DiffLimits,
    pub phases: Vec<TimeChange>,
    /// These four only where they are gated.
    pub memory: Vec<MemoryChange>,
    pub outputs: Vec<Outputs>,
    pub rates: Vec<Fall>,
    pub accuracy: Vec<Fall>,
    /// Both records have the hash of every model, so that no change of one can be missed.
    #[serde(skip)]
    pub has_hashes: bool,
    /// The old result has what its candidates lose against its reference.
    #[serde(skip)]
    has_losses: bool,
}

impl Diff {
    /// Each side is one record, or one for each model of a watched program.
    pub fn between(old: &[Record], new: &[Record], gate: DiffLimits) -> Result<Self> {
        if old.iter().flat_map(Record::measured).next().is_none() {
            return Err(Error::input("the old record has no measured candidate to compare with; give another"));
        }
        let is_of_runs = old.iter().any(|record| record.program().is_some());
        if new.iter().any(|record| record.program().is_some() != is_of_runs) {
            return Err(Error::input("one is of a program's own runs, and the other of models; give two of one kind"));
        }
        let has_hashes =
            old.iter().chain(new).flat_map(Record::measured).all(|candidate| candidate.model.sha256.is_some());
        let has_losses = old.iter().flat_map(Record::measured).any(|candidate| candidate.measured_quality().is_some());
        let mut diff = Self { gate, has_hashes, has_losses, ..Self::default() };
        if let ([old], [new]) = (old, new) {
            diff.add_records(old, new)?;
        } else {
            diff.add_programs(old.to_vec(), new.to_vec())?;
        }

        if !has_hashes && !is_of_runs {
            diff.notes.push("A record has no hash of its model, so a change of weights would not show.".to_owned());
        }
        if diff.phases.iter().any(|change| change.judgement == Judgement::TooFewRounds) {
            diff.notes.push(format!("Times cannot be judged from fewer than {FEWEST} rounds; measure with more."));
        }
        for (which, records) in [("old", old), ("new", new)] {
            if let Some(others) = records.iter().find_map(Record::busy) {
                diff.notes.push(format!(
                    "Other programs used {others} during the {which} run, so its times may be too long."
                ));
            }
        }
        diff.changes = distinct(diff.changes);
        diff.notes = distinct(diff.notes);
        diff.regression = !diff.regressions.is_empty();
        Ok(diff)
    }

    /// Says how to measure both sides again, if a time fails without proof. A capture cannot be made again.
    pub fn add_next(&mut self, sides: [&Record; 2]) {
        if self.phases.iter().any(|change| change.is_unproved(&self.gate))
            && sides.iter().all(|record| !record.command.is_empty())
        {
            let [old, new] = sides.map(to_settle);
            let words = "It is not proved, but it is far beyond noise. To settle it, measure the old one again:";
            self.next = vec![Message::from(words).command(old), Message::from("And the new one:").command(new)];
        }
    }

    fn add_programs(&mut self, mut old: Vec<Record>, mut new: Vec<Record>) -> Result<()> {
        old.iter_mut().chain(&mut new).for_each(Record::name_with_model);
        let model = |record: &Record| record.replayed().map(|seen| seen.name.clone());
        for before in &old {
            let after = new.iter().find(|after| model(after) == model(before));
            self.add_records(before, after.unwrap_or(&Record::default()))?;
        }
        let added = new.iter().filter(|after| old.iter().all(|before| model(before) != model(after)));
        self.notes.extend(added.filter_map(model).map(|name| format!("{name} has no earlier timing.")));
        Ok(())
    }

    fn add_records(&mut self, old: &Record, new: &Record) -> Result<()> {
        let pairs: Vec<_> = old.measured().map(|before| (before, successor(before, old, new))).collect();
        for &(before, after) in &pairs {
            let Some(after) = after else {
                self.regressions.push(format!("{} ran before, and is not in the new record.", before.name));
                continue;
            };
            if let Some((what, was, is)) = differing(&WORK, (old, before), (new, after)).next() {
                return Err(Error::input(format!(
                    "the records cannot be compared: {what} was {was} and is {is}; measure both in the same way"
                )));
            }
            let changes = differing(&SET_UP, (old, before), (new, after));
            self.changes.extend(changes.map(|(what, was, is)| format!("{what}: {was} -> {is}")));
            self.add(before, after, [&old.job, &new.job]);
        }
        let is_new =
            |after: &&Candidate| !pairs.iter().any(|(_, known)| known.is_some_and(|known| known.name == after.name));
        self.notes.extend(new.measured().filter(is_new).map(|after| format!("{} has no earlier timing.", after.name)));
        Ok(())
    }

    fn add(&mut self, before: &Candidate, after: &Candidate, jobs: [&Job; 2]) {
        let name = &after.name;
        if after.runs().next().is_some() {
            return self.add_runs(before, after);
        }
        let Some((old, new)) = Figures::from_candidate(before).zip(Figures::from_candidate(after)) else {
            let reason = after.failure.as_ref().map_or("it has no complete round".to_owned(), ToString::to_string);
            return self.regressions.push(format!("{name} no longer runs: {reason}."));
        };
        let is_new = |op: &&String| before.left_behind().all(|operator| operator.op != **op);
        let fallen = distinct(after.left_behind().map(|operator| &operator.op).filter(is_new));
        let was = nodes_elsewhere(before);
        let is = nodes_elsewhere(after);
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
        for &phase in <Gated as clap::ValueEnum>::value_variants() {
            let gates = self.gate.phases.contains(&phase);
            match (phase, times::estimate(phase, before, &old).zip(times::estimate(phase, after, &new))) {
                (Gated::Outputs, _) => self.add_outputs(before, after, gates),
                (Gated::P99 | Gated::Memory | Gated::Rate | Gated::Accuracy, _) if !gates => {}
                (Gated::Whole | Gated::Runtime | Gated::Cpu, _) => {
                    if gates {
                        self.not_judged.push(format!("Only a program's runs have {} to gate.", json::name(phase)));
                    }
                }
                (Gated::Rate, _) => self.add_rate(before, after, jobs),
                (Gated::Accuracy, _) => self.add_accuracy(before, after),
                // A search for capacity has one round, which says too little of times.
                _ if !gates && jobs[0].slo().is_some() => {}
                (Gated::Memory, _) => self.add_memory(name, memory::growth(before, after, self.gate.max_slowdown)),
                (_, Some((old, new))) => self.add_time(TimeChange::between(name, phase, old, new, &self.gate), gates),
                (_, None) => self
                    .not_judged
                    .push(format!("{name} has no p99 in one record; use --calls {}.", FEWEST_FOR_P99 + 1)),
            }
        }
    }

    pub(super) fn add_time(&mut self, change: TimeChange, gates: bool) {
        let TimeChange { candidate: name, slowdown, .. } = &change;
        let phase = phase_in_words(change.phase);
        let times = format!("{} -> {}", units::time(change.old_ms), units::time(change.new_ms));
        let doubt = |why: &str| format!("The {phase} of {name} ({times}, {}): {why}.", signed_percent(*slowdown));
        match change.judgement {
            Judgement::Regression => {
                self.regressions.push(format!("{name} is {:.0}% slower in its {phase}: {times}.", 100.0 * slowdown))
            }
            Judgement::TooFewRounds if gates => self.not_judged.push(doubt("too few rounds")),
            Judgement::NotJudged if change.low.is_none() => self.not_judged.push(doubt("single runs cannot tell")),
            Judgement::NotJudged => {
                self.not_judged.push(doubt("the interval is too wide to tell; measure with more rounds"))
            }
            _ => {}
        }
        self.phases.push(change);
    }

    pub(super) fn add_memory(&mut self, name: &str, all: Vec<MemoryChange>) {
        if all.is_empty() {
            self.not_judged.push(format!("{name} has no peak memory in one of the records."));
        }
        for growth in all {
            let was = units::size(growth.old_bytes);
            let is = units::size(growth.new_bytes);
            let more = format!("{name} takes {:.0}% more {} memory: {was} -> {is}", 100.0 * growth.growth, growth.kind);
            match growth.judgement {
                Judgement::Regression => self.regressions.push(format!("{more}.")),
                Judgement::NotJudged => self.not_judged.push(format!("{more}, but its processes differ as much.")),
                _ => {}
            }
            self.memory.push(growth);
        }
    }

    fn add_rate(&mut self, before: &Candidate, after: &Candidate, jobs: [&Job; 2]) {
        let name = &after.name;
        let Some(slo) = jobs[0].slo().filter(|&slo| jobs[1].slo() == Some(slo)) else {
            return self.not_judged.push(format!("The rate of {name} needs two `capacity` results with one --slo."));
        };
        let [old, new] = [before, after].map(|candidate| Rates::from_candidate(candidate, slo));
        let change = format!("{} -> {} requests a second", rates_in_words(old), rates_in_words(new));
        let fall = falls::rate(name, old, new, &self.gate);
        match fall.as_ref().map_or(Judgement::NotJudged, |fall| fall.judgement) {
            Judgement::Regression => self.regressions.push(format!("{name} serves a lower rate: {change}.")),
            Judgement::NotJudged => {
                self.not_judged.push(format!("The rate of {name}: {change}; give a larger --budget."))
            }
            _ => {}
        }
        self.rates.extend(fall);
    }

    fn add_accuracy(&mut self, before: &Candidate, after: &Candidate) {
        let name = &after.name;
        match falls::accuracy(before, after, &self.gate) {
            Some(fall) => {
                if fall.judgement == Judgement::Regression {
                    let [was, is] = [fall.old, fall.new].map(points);
                    self.regressions.push(format!("{name} loses accuracy: {was} -> {is}."));
                }
                self.accuracy.push(fall);
            }
            // Without the true classes, the reference has nothing to lose.
            None if before.agreement.is_none()
                && before.accuracy.is_none()
                && before.map.is_none()
                && self.has_losses => {}
            None => self.not_judged.push(format!(
                "The accuracy of {name} needs the same samples in both runs, with labels or a reference."
            )),
        }
    }

    fn add_outputs(&mut self, before: &Candidate, after: &Candidate, was_asked: bool) {
        let outputs = outputs::judge(before, after, self.gate.tolerance);
        let is_same_model = before.model.sha256.is_some() && before.model.sha256 == after.model.sha256;
        let gates = was_asked || (self.gate.is_usual && is_same_model && outputs.have_changed());
        let name = &outputs.candidate;
        let reason = outputs.reason.as_deref().unwrap_or_default();
        let sentence = match outputs.judgement {
            Judgement::Regression => format!("{name} gives other outputs than before: {reason}."),
            _ => format!("The outputs of {name}: {reason}."),
        };
        match outputs.judgement {
            Judgement::Regression if gates => self.regressions.push(sentence),
            Judgement::NotJudged if gates => self.not_judged.push(sentence),
            _ if outputs.have_changed() => self.changed_answers.push(sentence),
            // A note speaks for a record that has no hashes.
            Judgement::NotJudged if self.gate.is_usual && self.has_hashes => self.unknown_answers.push(sentence),
            _ => {}
        }
        if gates {
            self.outputs.push(outputs);
        }
    }
}

pub fn phase_in_words(phase: Gated) -> String {
    match phase {
        Gated::FirstRun => "first call".to_owned(),
        Gated::FirstCall => "first call with preprocessing".to_owned(),
        Gated::Steady => "warm call".to_owned(),
        Gated::Whole => "whole run".to_owned(),
        Gated::Runtime => "time in ONNX Runtime".to_owned(),
        Gated::Cpu => "processor time".to_owned(),
        other => json::name(other).replace('_', " "),
    }
}

fn nodes_elsewhere(candidate: &Candidate) -> usize {
    let others = candidate.placement.iter().filter(|(provider, _)| **provider != candidate.setup.own.name);
    others.map(|(_, nodes)| nodes).sum()
}
