//! A comparison under way.

use std::collections::BTreeMap;

use super::outputs::answers::{Answers, Company};
use super::process::{Context, Costs, Effort, Live, Runner, pace, placement};
use super::schedule::forecast::Forecast;
use super::schedule::laps::Laps;
use super::schedule::prepare::{self, KeptTrace};
use super::schedule::round;
use super::schedule::rule::{self, Lap, Next};
use crate::error::{ErrorKind, Result};
use crate::failure::{Code, Failure};
use crate::interrupt;
use crate::plan::Plan;
use crate::progress::Pulse;
use crate::record::{Candidate, Ending, OtherPrograms, Record, Round, Settings, Status, Subject};
use crate::text::{Millis, millis};
use crate::worker::protocol::{Fault, Reply, TakeOver};

/// Candidates go by their index in the plan.
pub struct Bench {
    pub(super) runners: Vec<Runner>,
    pub(super) context: Context,
    traces: Vec<KeptTrace>,
    other_programs: Option<OtherPrograms>,
}

impl Bench {
    pub fn new(Plan { entries, conditions }: Plan) -> Self {
        let origin = conditions.host.now();
        let context = Context { conditions, origin, processes: 0, building_ms: 0.0, pulse: Pulse::default() };
        let runners = entries.into_iter().map(Runner::new).collect();
        Self { runners, context, traces: Vec::new(), other_programs: None }
    }

    /// Prepares and measures every candidate. After Ctrl-C the record holds the complete rounds.
    pub fn run(&mut self) -> Result<Record> {
        self.context.origin = self.context.conditions.host.now();
        if let Some(replayed) = &self.context.conditions.replayed {
            self.context.conditions.warnings.progress.say(format!("Replaying {}", replayed.name));
        }
        let forecast = Some(Forecast::since(self.context.origin));
        self.context.pulse = self.context.conditions.warnings.progress.pulse();
        let ending = match prepare::all(&mut self.runners, &mut self.context, &mut self.traces, forecast) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(Ending::Interrupted),
            prepared => prepared.map(|()| self.measure()),
        };
        self.context.pulse = Pulse::default();
        Ok(self.record(ending?))
    }

    /// Runs each comparison, and gives the records in that order. A program's models share their time by what their
    /// rounds cost. The cheapest go first, and leave what they do not need to the others.
    pub fn run_each(benches: &mut [Self]) -> Result<Vec<Record>> {
        let mut left_ms: Millis = benches.iter().map(|bench| bench.context.conditions.limit_ms).sum();
        let mut costs_left: Millis = benches.iter().map(Self::guess_a_process_ms).sum();
        let mut in_turn: Vec<_> = benches.iter_mut().enumerate().collect();
        in_turn.sort_by(|(_, one), (_, other)| one.guess_a_process_ms().total_cmp(&other.guess_a_process_ms()));
        let mut records = BTreeMap::new();
        for (index, bench) in in_turn.into_iter().take_while(|_| !interrupt::requested()) {
            let cost_ms = bench.guess_a_process_ms();
            bench.context.conditions.limit_ms = left_ms.max(0.0) * cost_ms / costs_left;
            records.insert(index, bench.run()?);
            left_ms -= bench.spent_ms();
            costs_left -= cost_ms;
        }
        Ok(records.into_values().collect())
    }

    /// A start and a few turns through the shapes, by the calls that the program was seen to make.
    fn guess_a_process_ms(&self) -> Millis {
        const START_MS: Millis = 400.0;
        let seen = self.context.conditions.replayed.as_ref();
        let call_ms = seen.map_or(0.0, |seen| seen.seen_ms / seen.calls.max(1) as f64);
        let shapes = self.runners.first().map_or(1, |first| first.candidate.model.turns());
        // Only short calls are replayed with more shapes.
        START_MS + 3.0 * call_ms * shapes.min(3) as f64
    }

    /// The time since it began, without that which no budget can bound.
    fn spent_ms(&self) -> Millis {
        let Context { conditions, origin, building_ms, .. } = &self.context;
        millis(conditions.host.now() - *origin) - building_ms
    }

    pub fn prepare(&mut self) -> Result<()> {
        prepare::all(&mut self.runners, &mut self.context, &mut self.traces, None)
    }

    pub fn measure(&mut self) -> Ending {
        // A replay's calls can be long, so preparing them counts against its limit.
        if self.context.conditions.replayed.is_some() {
            self.context.conditions.limit_ms = (self.context.conditions.limit_ms - self.spent_ms()).max(0.0);
        }
        self.measure_until(Effort::Verdict, |bench, lap| {
            let limit_ms = bench.context.conditions.limit_ms;
            let budget_ms = bench.settings().budget_ms.min(limit_ms);
            let settings = Settings { budget_ms, ..bench.settings().clone() };
            rule::usual(lap, &settings, limit_ms, |ending| bench.record(ending))
        })
    }

    /// Runs exactly this many rounds, unless the plan has a number of its own.
    pub fn measure_rounds(&mut self, rounds: usize) -> Ending {
        self.context.conditions.settings.rounds.get_or_insert(rounds);
        self.measure()
    }

    /// `rule` is asked after each round.
    pub fn measure_until(&mut self, effort: Effort, mut rule: impl FnMut(&Self, Lap) -> Next) -> Ending {
        round::check_memory(&self.runners, &mut self.context);
        let mut laps = Laps::new(&self.context.conditions.host, self.context.conditions.warnings.progress);
        while !self.active().is_empty() {
            laps.begin(&self.context.pulse);
            let done = laps.done.rounds;
            let Ok(round) = round::run(&mut self.runners, &mut self.context, effort, done, &mut laps.random) else {
                return Ending::Interrupted;
            };
            if !laps.end(round.is_some(), &mut self.context.conditions.warnings) {
                continue;
            }
            self.other_programs = laps.other_programs.or(self.other_programs);
            for (index, round) in round.into_iter().flatten() {
                self.runners[index].candidate.rounds.push(round);
            }
            let owes_calls = pace::owed_calls(&self.runners, self.settings()) > 0;
            match rule(self, Lap { owes_calls, ..laps.done }) {
                Next::End(ending) => return ending,
                Next::Round { share, without } => {
                    for index in without {
                        self.runners[index].withdraw();
                    }
                    laps.show(share);
                }
            }
        }
        Ending::Budget
    }

    /// Forgets the candidates that are not `wanted`, unless they have a failure to show. The others move up.
    pub fn retain(&mut self, wanted: impl Fn(&Candidate) -> bool) {
        self.runners.retain(|runner| wanted(&runner.candidate) || !runner.is_active());
    }

    /// A new process, at its first result.
    pub fn start(&mut self, index: usize) -> Reply<Live> {
        self.runners[index].start(&mut self.context, |_| ())
    }

    /// Starts a process for a candidate that has not been prepared, and checks its placement.
    pub fn start_checked(&mut self, index: usize) -> Reply<Live> {
        placement::start_checked(&mut self.runners[index], index, &mut self.context, 1).map(|(live, _)| live)
    }

    /// The outputs of a candidate that has not been prepared. `None` if it does not run.
    pub(super) fn answers(&mut self, index: usize) -> Option<Answers> {
        let (folder, spinner) = prepare::begin(&self.runners[index].candidate, index, &self.context).ok()?;
        let mut live = self.start_checked(index).ok()?;
        let company = Company::in_a_search(self.settings().budget_ms);
        let runner = &mut self.runners[index];
        Answers::collect(index, runner, &mut live, company, &mut self.context, &folder, &spinner).ok()
    }

    /// Starts a process that first answers on the processor. Gives the time to that answer, and the time from there
    /// until the candidate's own session is warm.
    pub fn hand_over(&mut self, index: usize) -> Reply<(Millis, Millis)> {
        let launch = self.runners[index].launch()?;
        let task = Box::new(launch.task.clone());
        let model = launch.work.model.path.clone();
        let mut live = self.runners[index].start(&mut self.context, |task| {
            (task.setup, task.model) = (task.setup.on_the_processor(), model.clone())
        })?;
        live.attempt(|worker, round| Ok((round.startup.first_result_ms(), worker.ask(TakeOver { task })?)))
    }

    /// Takes a candidate out of the comparison, and gives the reason. Ctrl-C is passed on instead.
    pub fn fail(&mut self, index: usize, fault: Fault) -> Result<Failure> {
        self.runners[index].fail(fault, &self.context)
    }

    /// The candidates that can still be measured.
    pub fn active(&self) -> Vec<usize> {
        (0..self.runners.len()).filter(|&index| self.runners[index].is_active()).collect()
    }

    /// The candidates, with what has been measured of them so far.
    pub fn candidates(&self) -> Vec<&Candidate> {
        self.runners.iter().map(|runner| &runner.candidate).collect()
    }

    pub fn candidate(&self, index: usize) -> &Candidate {
        &self.runners[index].candidate
    }

    /// What a candidate's steps take, if it has been prepared and is still measured.
    pub fn costs(&self, index: usize) -> Option<Costs> {
        if self.runners[index].is_checked() { self.runners[index].costs() } else { None }
    }

    pub fn settings(&self) -> &Settings {
        &self.context.conditions.settings
    }

    pub fn warnings(&self) -> &[String] {
        &self.context.conditions.warnings.said
    }

    /// The traces that `--profile` has kept.
    pub fn traces(&self) -> &[KeptTrace] {
        &self.traces
    }

    /// The record so far, in which a candidate with no rounds has not failed for that.
    pub fn draft(&self, ending: Ending) -> Record {
        let conditions = &self.context.conditions;
        Record {
            command: conditions.command.clone(),
            machine: conditions.machine.clone(),
            settings: conditions.settings.clone(),
            ending,
            other_programs: self.other_programs,
            subject: conditions.replayed.clone().map_or(Subject::Model, Subject::Capture),
            job: conditions.job.clone(),
            warnings: conditions.warnings.said.clone(),
            candidates: self.candidates().into_iter().map(with_its_first_ever_start).collect(),
            ..Record::new()
        }
    }

    pub fn record(&self, ending: Ending) -> Record {
        let mut record = self.draft(ending);
        for candidate in record.candidates.iter_mut().filter(|candidate| candidate.rounds.is_empty()) {
            // Its placement may never have been checked, so its first-ever start could be another provider's.
            (candidate.priming, candidate.details) = Default::default();
            if candidate.status == Status::Measured {
                candidate.fail(Code::Interrupted.because("interrupted before its first complete round"));
            }
        }
        record.settle_job();
        record
    }
}

/// Where nothing is cached every start is like the first ever, so the first round's stands for it.
fn with_its_first_ever_start(candidate: &Candidate) -> Candidate {
    let start = |round: &Round| Round { blocks: Vec::new(), images: Vec::new(), ..round.clone() };
    let of_a_round = || candidate.rounds.first().filter(|_| !candidate.setup.may_cache()).map(start);
    Candidate { priming: candidate.priming.clone().or_else(of_a_round), ..candidate.clone() }
}
