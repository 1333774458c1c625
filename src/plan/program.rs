//! The plan for measuring a user's program by its own runs.

use std::sync::Arc;

use super::change::Change;
use super::command::Program;
use super::request::Request;
use crate::cache::Scratch;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::machine::Machine;
use crate::progress::Warnings;
use crate::provider::{self, AS_IS, Spec};
use crate::record::{
    Candidate, DeviceFacts, Measure, MeasuredProgram, ModelFacts, ProgramRun, Settings, Until, Watched, Workload,
    in_calls_ms,
};
use crate::runtime::Supply;
use crate::text::numbered;

const MOST_CANDIDATES: usize = 16;

pub struct ProgramPlan {
    pub request: Request,
    pub program: Program,
    pub title: String,
    /// The set-ups that the user named, without the baseline.
    pub given: Vec<Change>,
    pub host: Arc<dyn Host>,
    pub supply: Supply,
    pub machine: Machine,
    pub settings: Settings,
    pub warnings: Warnings,
    pub scratch: Scratch,
}

impl ProgramPlan {
    pub fn new(request: &Request, program: &Program, host: Arc<dyn Host>) -> Result<Self> {
        if request.specs.len() > MOST_CANDIDATES {
            return Err(Error::input(format!("the limit for a program is {MOST_CANDIDATES} set-ups; name fewer")));
        }
        let (machine, supply) = request.survey(&*host)?;
        let mut specs: Vec<_> = request.specs.iter().collect();
        specs.iter().position(|&spec| *spec == Spec::plain(&AS_IS)).map(|baseline| specs.remove(baseline));
        let change = |spec| Change::new(spec, request.runtime.as_deref(), &machine.nvidia);
        let mut warnings = Warnings { progress: request.progress, said: Vec::new() };
        for doubt in request.specs.iter().flat_map(provider::doubts_about_keys) {
            warnings.add(doubt);
        }
        Ok(Self {
            request: request.clone(),
            program: program.clone(),
            title: program.title(),
            given: specs.into_iter().map(change).collect::<Result<_>>()?,
            settings: request.settings(),
            warnings,
            scratch: Scratch::new()?,
            host,
            supply,
            machine,
        })
    }

    pub fn change(&self, spec: &Spec) -> Result<Change> {
        Change::new(spec, self.request.runtime.as_deref(), &self.machine.nvidia)
    }

    /// The user's, or else the usual providers that the program does not use already.
    pub fn changes_against(&self, seen: &Watched) -> Result<Vec<Change>> {
        if !self.request.specs.is_empty() {
            return Ok(self.given.clone());
        }
        let defaults = provider::defaults(&self.machine.nvidia).into_iter();
        let others = defaults.filter(|one| seen.sessions.iter().any(|session| session.provider() != one.ort_name));
        others.map(|provider| self.change(&Spec::plain(provider))).collect()
    }

    pub fn baseline(&self) -> Result<Candidate> {
        Ok(Candidate { as_seen: Some(true), ..self.candidate(&self.change(&Spec::plain(&AS_IS))?, &[]) })
    }

    pub fn candidate(&self, Change { spec, setup, .. }: &Change, others: &[&Candidate]) -> Candidate {
        let gpu = setup.device.card.and_then(|card| self.machine.nvidia.gpus.get(card as usize));
        Candidate {
            setup: setup.clone(),
            name: numbered(spec.name(), |name| others.iter().any(|other| other.name == name)),
            spec: spec.to_string(),
            requested: self.given.iter().any(|given| given.spec == *spec),
            as_seen: Some(false),
            device: gpu.map(|gpu| DeviceFacts { name: gpu.name.clone(), software: false }),
            workload: Workload { model: self.title.clone(), ..Workload::default() },
            model: ModelFacts { name: self.title.clone(), ..ModelFacts::default() },
            ..Candidate::default()
        }
    }

    /// A load that leaves ONNX Runtime mostly idle sets its own pace, and its time says little.
    pub fn subject(&self, first: &ProgramRun) -> MeasuredProgram {
        let is_kept_busy = in_calls_ms(first.time) >= first.wall_ms / 2.0;
        let (until, measure) = match self.program {
            Program { load: Some(_), .. } => (Until::Load, if is_kept_busy { Measure::Time } else { Measure::Call }),
            Program { duration: Some(_), .. } if first.exit.is_none() => (Until::Duration, Measure::Call),
            _ => (Until::End, Measure::Time),
        };
        MeasuredProgram { command: self.program.words(), until, measure }
    }
}
