//! One candidate under way: its state, its record so far, and the processes that it starts.

use std::time::Instant;

use crate::error::{Error, Result};
use crate::failure::{Code, Failure};
use crate::host::{Surroundings, Worker};
use crate::model::Origin;
use crate::plan::{Conditions, Entry, Launch, Work};
use crate::progress::Pulse;
use crate::provider::{Class, Compiles, NO_PROFILES};
use crate::record::{BlockKind, Candidate, InputFacts, ModelFacts, Round};
use crate::text::{Millis, list_some, millis};
use crate::worker::protocol::{BesideProfile, Calls, Fault, Reply, Run, Stage, Start, Task};
use crate::{doctor, files, stats};

/// A call that takes longer is made as seldom as can be.
pub const SLOW_MS: Millis = 600.0;

/// Where the candidates run.
pub struct Context {
    pub conditions: Conditions,
    /// The start of the comparison's clock.
    pub origin: Instant,
    /// How many have given a first result.
    pub processes: usize,
    /// Spent on building engines and on the converter, which no budget can bound.
    pub building_ms: Millis,
    pub pulse: Pulse,
}

pub struct Runner {
    pub candidate: Candidate,
    /// It has a model of its own.
    pub is_other_export: bool,
    /// Its first process, which shows the memory that it needs and what a new shape costs.
    pub rehearsal: Option<Round>,
    costs: Option<Costs>,
    state: State,
}

/// What a candidate's last process took. It sets the pace, and is never reported.
#[derive(Debug, Clone, Copy, Default)]
pub struct Costs {
    /// The time from a new process to its first result.
    pub start_ms: Millis,
    /// Zero while only a first call is known that says little of the next.
    pub call_ms: Millis,
    pub shapes: usize,
}

enum State {
    /// Nothing shows yet that its own provider does the work.
    Unchecked(Launch),
    Checked(Launch),
    /// Sound, but not wanted for now. It keeps its rounds.
    Withdrawn(Launch),
    /// It had no runtime, has failed, or was withdrawn unchecked.
    Out,
}

/// A worker that has given its first result, and what it has measured so far.
pub struct Live {
    pub worker: Box<dyn Worker>,
    pub round: Round,
    pub beside_profile: BesideProfile,
    start_ms: Millis,
}

impl Costs {
    /// One call with each shape.
    pub fn turn_ms(self) -> Millis {
        self.call_ms * self.shapes as f64
    }
}

impl Runner {
    pub fn new(Entry { mut candidate, launch, wanted, .. }: Entry) -> Self {
        let state = launch.map(State::Unchecked).unwrap_or_else(|failure| {
            candidate.fail(failure);
            State::Out
        });
        let is_other_export = wanted.spec.sets("model") || wanted.spec.makes_a_model();
        Self { candidate, is_other_export, rehearsal: None, costs: None, state }
    }

    pub fn is_active(&self) -> bool {
        matches!(self.state, State::Unchecked(_) | State::Checked(_))
    }

    /// It is measured, and its placement has been checked.
    pub fn is_checked(&self) -> bool {
        matches!(self.state, State::Checked(_))
    }

    /// `None` once it has been prepared.
    pub fn unchecked_work(&self) -> Option<&Work> {
        if let State::Unchecked(launch) = &self.state { Some(&launch.work) } else { None }
    }

    /// `None` until it has started.
    pub fn costs(&self) -> Option<Costs> {
        self.costs
    }

    pub fn is_slow(&self) -> bool {
        self.costs.is_some_and(|costs| costs.call_ms > SLOW_MS)
    }

    /// Takes its costs from the warmest calls that this process has made.
    pub fn learn(&mut self, live: &Live) {
        let Candidate { setup, model, .. } = &self.candidate;
        let kinds = [BlockKind::Steady, BlockKind::Warmup, BlockKind::Rewarm];
        let call_ms = match kinds.into_iter().map(|kind| live.round.samples(kind)).find(|ms| !ms.is_empty()) {
            Some(ms) => stats::trimmed_mean(&ms[ms.len() / 2..]),
            None if setup.device.class == Class::Cpu && setup.compiles == Compiles::Nothing => {
                live.round.startup.first_run_ms
            }
            None => self.costs.map_or(0.0, |costs| costs.call_ms),
        };
        let shapes = if model.ranges.is_empty() { model.turns() } else { 1 };
        self.costs = Some(Costs { start_ms: live.start_ms, call_ms, shapes });
    }

    pub fn launch(&mut self) -> Reply<&mut Launch> {
        match &mut self.state {
            State::Unchecked(launch) | State::Checked(launch) => Ok(launch),
            State::Withdrawn(_) | State::Out => Err(Stage::Process.said("it is no longer measured")),
        }
    }

    pub fn pass_check(&mut self) {
        self.state = match std::mem::replace(&mut self.state, State::Out) {
            State::Unchecked(launch) => State::Checked(launch),
            other => other,
        };
    }

    pub fn withdraw(&mut self) {
        self.state = match std::mem::replace(&mut self.state, State::Out) {
            State::Checked(launch) | State::Withdrawn(launch) => State::Withdrawn(launch),
            State::Unchecked(_) | State::Out => State::Out,
        };
    }

    pub fn recall(&mut self) {
        self.state = match std::mem::replace(&mut self.state, State::Out) {
            State::Withdrawn(launch) => State::Checked(launch),
            other => other,
        };
    }

    /// Takes it out of the comparison, and gives the reason. Ctrl-C is passed on instead.
    pub fn fail(&mut self, fault: Fault, context: &Context) -> Result<Failure> {
        if fault.is_interrupt() {
            return Err(Error::interrupted());
        }
        let mut failure = match self.launch() {
            Ok(Launch { task, runtime, .. }) => {
                doctor::explain(&fault, &task.setup, runtime, &context.conditions.machine.nvidia)
            }
            Err(_) => return Ok(self.candidate.failure.clone().unwrap_or(*fault.failure)),
        };
        if fault.stage == Stage::Run && matches!(failure.code, Code::Unknown | Code::NodeFailed | Code::BadInput) {
            failure.fix = suspect_inputs(&self.candidate.model).or(failure.fix);
        }
        self.candidate.runtime.version = self.candidate.runtime.version.take().or(fault.version);
        self.candidate.log = fault.log;
        self.candidate.fail(failure.clone());
        self.state = State::Out;
        Ok(failure)
    }

    /// Starts a new process, and takes it to its first result.
    pub fn start(&mut self, context: &mut Context, adjust: impl Fn(&mut Task)) -> Reply<Live> {
        match self.start_once(context, &adjust) {
            // An engine needs a profile for each input of each part that it is given, and only the
            // model's own inputs are known beforehand.
            Err(fault)
                if matches!(fault.stage, Stage::Session | Stage::Run)
                    && fault.failure.code == Code::Unknown
                    && self.drop_untried_profiles()? =>
            {
                self.start_once(context, &adjust).inspect(|_| context.conditions.warnings.add(NO_PROFILES))
            }
            other => other,
        }
    }

    fn start_once(&mut self, context: &mut Context, adjust: &impl Fn(&mut Task)) -> Reply<Live> {
        let launch = self.launch()?;
        let mut task = Box::new(launch.task.clone());
        adjust(&mut task);
        let surroundings = Surroundings {
            search: launch.runtime.search.clone(),
            isolated: false,
            caches: Some(launch.caches.clone()),
            variables: task.setup.variables.clone(),
        };
        let begun = context.conditions.host.now();
        let mut worker = context.conditions.host.spawn(&surroundings, context.origin)?;
        let started = worker.attempt(|worker| worker.ask(Start { task }))?;
        launch.untried_profiles = false;
        self.candidate.runtime.version = Some(started.version);
        // The driver knows a card's name better than a plugin does.
        self.candidate.device = self.candidate.device.take().or(started.device);
        context.processes += 1;
        let start_ms = millis(context.conditions.host.now() - begun);
        let round = Round { process: context.processes - 1, startup: started.startup, ..Round::default() };
        Ok(Live { worker, beside_profile: started.beside_profile, start_ms, round })
    }

    /// Takes back the shape profiles that epbench added, if it has never started with them, and
    /// whatever it has cached so far.
    fn drop_untried_profiles(&mut self) -> Reply<bool> {
        let launch = self.launch()?;
        if !std::mem::take(&mut launch.untried_profiles) {
            return Ok(false);
        }
        launch.task.setup.drop_profiles();
        for path in files::entries(&launch.caches) {
            let _ = if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) };
        }
        let mut setup = self.candidate.setup.clone();
        setup.drop_profiles();
        self.candidate.setup = setup;
        Ok(true)
    }
}

/// The fix for a call that failed on inputs which nobody gave.
fn suspect_inputs(model: &ModelFacts) -> Option<String> {
    let describe = |input: &InputFacts| match input.values.first() {
        Some(value) => format!("{}={value}", input.name),
        None => format!("{} ({})", input.name, model.shapes_of(input)),
    };
    let invented = [Origin::Steering, Origin::Invented].map(|origin| model.inputs_from(&[origin])).concat();
    let names = (!invented.is_empty()).then(|| list_some(invented.into_iter().map(describe)))?;
    let (assumed, sizes) = match &model.assumed[..] {
        [] if model.ranges.is_empty() => (String::new(), ""),
        [] => (String::new(), ", or sizes in steps with --dim NAME=320..1280:32"),
        sizes => (format!(", and assumed {}", list_some(sizes)), ", or sizes with --dim"),
    };
    Some(format!("epbench invented {names}{assumed}. If those are the cause, give real values with --input{sizes}"))
}

impl Live {
    /// Runs `steps` on the worker, keeping its last lines if one fails.
    pub fn attempt<T>(&mut self, steps: impl FnOnce(&mut (dyn Worker + 'static), &mut Round) -> Reply<T>) -> Reply<T> {
        self.worker.attempt(|worker| steps(worker, &mut self.round))
    }

    pub fn run(&mut self, blocks: Vec<Calls>) -> Reply<()> {
        self.attempt(|worker, round| worker.ask(Run { blocks }).map(|blocks| round.blocks.extend(blocks)))
    }

    /// Ends the process, and gives what it measured.
    pub fn finish(mut self) -> Round {
        Round { wall_ms: millis(self.worker.end()), ..self.round }
    }
}
