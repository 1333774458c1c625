//! Old against new for a program's own runs: two captures, or two comparisons of it.

use super::diff::Diff;
use super::watched::WatchExplanation;
use crate::analysis::Estimate;
use crate::analysis::program::{estimate, median_of, model_names, of_model, providers};
use crate::analysis::regression::{Gated, Judgement, TimeChange, memory};
use crate::record::{Candidate, ModelRun, ProgramRun, Watched};
use crate::stats::FEWEST;
use crate::text::{count, distinct, json, list, percent};

/// Numbers of calls that are further apart are of other work.
const OTHER_WORK: f64 = 1.1;

impl Diff {
    pub(super) fn add_runs(&mut self, before: &Candidate, after: &Candidate) {
        let name = &after.name;
        let exit = |candidate: &Candidate| candidate.runs().next().and_then(|run| run.exit);
        if let (Some(0), Some(code @ 1..)) = (exit(before), exit(after)) {
            self.regressions.push(format!("{name} now ends with exit code {code}."));
        }
        let [old_calls, new_calls] =
            [before, after].map(|candidate| median_of(candidate, |run| run.calls() as f64).value);
        let is_same_work = old_calls.max(new_calls) <= OTHER_WORK * old_calls.min(new_calls);
        if !is_same_work {
            let [old, new] = [old_calls, new_calls].map(|calls| count(calls as u64));
            let doubts = if self.gate.phases.contains(&Gated::Whole) { &mut self.not_judged } else { &mut self.notes };
            doubts.push(format!("{name} made {old} calls before and {new} now, so its totals may be of other work."));
        }

        let is_single = [before, after].iter().any(|candidate| candidate.rounds.len() < FEWEST);
        let [old_run, new_run] = [before, after].map(|candidate| estimate(candidate, |run| run.wall_ms));
        let whole = TimeChange::between(name, Gated::Whole, old_run, new_run, &self.gate).of_single_runs(&self.gate);
        let mut add = |name: &str, phase: Gated, old: Estimate, new: Estimate| {
            let mut change = TimeChange::between(name, phase, old, new, &self.gate);
            let is_far_over = change.judgement == Judgement::Regression;
            change.judgement = match change.of_single_runs(&self.gate) {
                _ if !is_single => change.judgement,
                // A part of one run is noisier than the whole, and a fix also changes what surrounds that part.
                Judgement::Regression if whole == Judgement::Faster && !is_far_over => Judgement::NotJudged,
                judgement => judgement,
            };
            self.add_time(change, self.gate.phases.contains(&phase));
        };
        type Total = fn(&ProgramRun) -> f64;
        let totals: [(_, Total); 3] = [
            (Gated::Whole, |run| run.wall_ms),
            (Gated::Runtime, ProgramRun::runtime_ms),
            (Gated::Cpu, |run| run.cpu_ms),
        ];
        for (phase, figure) in totals {
            add(name, phase, estimate(before, figure), estimate(after, figure));
        }
        type ModelFigure = fn(&ModelRun) -> Option<f64>;
        let parts: [(_, ModelFigure); 2] =
            [(Gated::Session, |model| Some(model.time[1])), (Gated::Steady, ModelRun::warm_call_ms)];
        for model in model_names([before]) {
            for (phase, figure) in parts {
                if let Some((old, new)) = of_model(before, model, figure).zip(of_model(after, model, figure)) {
                    add(&format!("{name}: {model}"), phase, old, new);
                }
            }
        }

        let providers = |candidate: &Candidate| list(providers(candidate));
        let models = |candidate: &Candidate| list(model_names([candidate]));
        let facts = [("provider", [before, after].map(providers)), ("models", [before, after].map(models))];
        let changed = facts.into_iter().filter(|(_, [was, is])| was != is);
        self.changes.extend(changed.map(|(what, [was, is])| format!("{what}: {was} -> {is}")));
        let mut growths = memory::growth(before, after, self.gate.max_slowdown);
        if !self.gate.phases.contains(&Gated::Memory) {
            let failing = growths.iter_mut().filter(|growth| growth.growth > self.gate.max_slowdown);
            for growth in failing {
                growth.judgement = Judgement::Larger;
            }
        }
        self.add_memory(name, growths);

        let lacking = self.gate.phases.iter().filter(|phase| !Gated::OF_RUNS.contains(phase));
        self.not_judged.extend(lacking.map(|phase| format!("A program's runs have no {} to gate.", json::name(phase))));
        self.notes.push("The program's answers are not compared.".to_owned());
        if is_single {
            let twice = percent(2.0 * self.gate.allowance);
            self.notes.push(format!("These are single runs, so a change of less than {twice} counts as noise."));
        }
    }

    /// Says which findings have come or gone between two captures.
    pub fn add_findings(&mut self, old: &Watched, new: &Watched) {
        let codes =
            |watched| distinct(WatchExplanation::new(watched).findings.iter().map(|finding| json::name(finding.code)));
        let old = codes(old);
        let new = codes(new);
        self.changes.extend(old.iter().filter(|code| !new.contains(code)).map(|code| format!("[{code}] is gone.")));
        self.changes.extend(new.iter().filter(|code| !old.contains(code)).map(|code| format!("[{code}] is new.")));
    }
}
