//! Tunes each model of a watched program, and adds the gains up.

use std::sync::Arc;

use serde::Serialize;

use super::code::Code;
use super::goal::Goal;
use super::model::{self, Tuning};
use super::race::Trial;
use crate::error::{Error, ErrorKind, Result};
use crate::host::Host;
use crate::plan::Request;
use crate::record::watched::Replayed;
use crate::text::units::{Millis, counted, time};
use crate::text::{list, printable};

/// With no more calls to a session than this, its start is what counts.
const FEW_CALLS: u64 = 10;

#[derive(Debug, Serialize)]
pub struct ProgramTuning {
    goal: Goal,
    pub verdict: Vec<String>,
    /// What the goal measures, as often as the program pays it, over all the models.
    before_ms: Millis,
    after_ms: Millis,
    code: Code,
    pub models: Vec<ModelTuning>,
}

#[derive(Debug, Serialize)]
pub struct ModelTuning {
    pub model: String,
    #[serde(flatten)]
    pub tuning: Tuning,
}

/// With no `goal`, the one that fits how the program calls its models.
pub fn run(requests: &[Request], host: &Arc<dyn Host>, goal: Option<Goal>) -> Result<ProgramTuning> {
    let seen = || requests.iter().filter_map(|request| Some((request, &request.program.as_ref()?.replayed)));
    let is_brief = seen().all(|(_, seen)| seen.calls <= FEW_CALLS * seen.created.max(1));
    let goal = goal.unwrap_or(if is_brief { Goal::FirstResult } else { Goal::Latency });
    let (mut models, mut remarks, mut totals) = (Vec::new(), Vec::new(), [0.0; 2]);
    for (request, Replayed { name, created, calls, .. }) in seen() {
        request.progress.say(format!("Tuning {name}"));
        match model::run(request, Arc::clone(host), goal) {
            Ok(tuning) => {
                let times = if goal.is_of_a_start() { *created } else { *calls } as f64;
                totals = [totals[0] + times * tuning.before_ms, totals[1] + times * tuning.after_ms];
                models.push(ModelTuning { model: name.clone(), tuning });
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(error) => remarks.push(format!("{name} is left out: {error}.")),
        }
    }
    let program = seen().next().filter(|_| !models.is_empty()).ok_or_else(|| Error::unavailable(remarks.join(" ")))?.1;
    let (what, rest) = match goal {
        Goal::FirstResult => {
            ("first answers", "Each was timed in a process of its own, and later calls are not counted.")
        }
        Goal::FirstCall => ("first calls", "That is after a warm-up, which the program has to make."),
        Goal::Latency | Goal::Throughput => {
            ("calls", "Start-up is not counted: a replay with `epbench run` weighs that too.")
        }
    };
    let choices = list(models.iter().map(|ModelTuning { model, tuning }| format!("{model} on {}", tuning.winner)));
    let [before, after, whole] = [totals[0], totals[1], program.wall_ms].map(time);
    let mut verdict = vec![match totals[1] < totals[0] {
        true => format!("Run {choices}: the program's {what} take {after} in place of {before}, in a run of {whole}."),
        false => format!("Keep {choices}: nothing that was tried made the program's {what} faster."),
    }];
    verdict.push(rest.to_owned());
    verdict.extend(
        (models.len() < program.models)
            .then(|| format!("This covers only {} of its {}.", models.len(), counted(program.models, "model"))),
    );
    let hurried = models.iter().filter(|one| one.tuning.trials.iter().any(Trial::was_not_tried));
    let hurried = Some(list(hurried.map(|one| &one.model))).filter(|names| !names.is_empty());
    verdict.extend(hurried.map(|names| format!("Some settings of {names} were not tried; give a larger --budget.")));
    let rebuilds = seen().any(|(_, seen)| seen.engine_cache == Some(false)) && goal != Goal::FirstResult;
    verdict.extend(rebuilds.then(|| {
        "The program's engine cache is off, so each start builds its engines; --goal first-result measures the cure."
            .to_owned()
    }));
    verdict.extend(remarks);
    let joined = |mark: &str, own: fn(&Code) -> &String| {
        let listing = |one: &ModelTuning| format!("{mark} {}\n{}", printable(&one.model), own(&one.tuning.code));
        models.iter().map(listing).collect::<Vec<_>>().join("\n")
    };
    let code = Code {
        python: joined("#", |code| &code.python),
        rust: joined("//", |code| &code.rust),
        csharp: joined("//", |code| &code.csharp),
    };
    Ok(ProgramTuning { goal, verdict, before_ms: totals[0], after_ms: totals[1], code, models })
}
