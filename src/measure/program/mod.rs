//! Set-ups of a user's program against its own. Each is checked in one run, and then timed in rounds of runs.

mod answers;
mod check;
mod first_run;
mod replays;
mod rewriting;
mod work;

use std::path::{Path, PathBuf};
use std::time::Instant;

use rand::seq::SliceRandom;

use self::answers::BaselineAnswers;
pub use self::replays::Screened;
use super::schedule::laps::Laps;
use super::schedule::rule::{self, Lap, Next};
use crate::error::{ErrorKind, Result};
use crate::failure::Code;
use crate::plan::{Change, ProgramPlan};
use crate::progress::Pulse;
use crate::record::{
    Candidate, Ending, MeasuredProgram, OtherPrograms, PRIVATE, ProgramRun, Record, Round, Settings, Status, Subject,
    Watched,
};
use crate::recorder::Keeps;
use crate::text::{Millis, millis};
use crate::watch::runs::{OUTPUT, Run, Runs};
use crate::watch::steering::Steering;

/// The program's own set-up comes first.
pub const BASELINE: usize = 0;

/// Candidates go by the order in which they entered.
pub struct ProgramBench {
    pub plan: ProgramPlan,
    pub subject: MeasuredProgram,
    entrants: Vec<Entrant>,
    runs: Runs,
    answers: BaselineAnswers,
    folder: PathBuf,
    begun: Instant,
    /// What went into downloads and engines, which no budget can bound.
    building_ms: Millis,
    other_programs: Option<OtherPrograms>,
    pulse: Pulse,
}

struct Entrant {
    candidate: Candidate,
    /// What it changes, until it is checked.
    unchecked: Option<Change>,
    /// The baseline has none.
    steering: Option<Steering>,
    /// The round in which it was checked.
    checked: Option<Round>,
    is_lined_up: bool,
}

impl ProgramBench {
    /// Runs the program once, as it is. Its output goes into `folder`, the report's.
    pub fn new(plan: ProgramPlan, folder: &Path) -> Result<Self> {
        let progress = plan.warnings.progress;
        progress.say(format!("Its output goes to {}", folder.join(PRIVATE).join(OUTPUT).display()));
        let timeout = crate::text::units::duration(plan.settings.timeout_ms);
        let mut runs = Runs::new(&plan.program, timeout, plan.machine.clone(), folder)?;
        // A search also looks for what needs an edit, and replays the inputs.
        let is_a_search = plan.request.job.tuning().is_some();
        runs.examines_the_first = is_a_search;
        let rewrites = plan.given.iter().any(|change| change.spec.makes_a_model());
        let keeps = Keeps { models: true, inputs: is_a_search || rewrites, outputs: true, ..Keeps::default() };
        let candidate = plan.baseline()?;
        let pulse = progress.pulse();
        let begun = plan.host.now();
        let spinner = first_run::announce(&candidate, progress, &pulse);
        let first = runs.run(&candidate.setup.provider, keeps, None)?;
        drop(spinner);
        first_run::can_be_the_baseline(&first, &plan, folder)?;

        let checked = Some(Round { process: runs.count, run: Some(first.as_run()), ..Round::default() });
        let mut bench = Self {
            subject: plan.subject(&first.as_run()),
            entrants: vec![Entrant { candidate, unchecked: None, steering: None, checked, is_lined_up: true }],
            answers: BaselineAnswers::new(first, &plan.machine.nvidia),
            folder: folder.to_owned(),
            building_ms: 0.0,
            other_programs: None,
            plan,
            runs,
            begun,
            pulse,
        };
        bench.note_the_baseline();
        Ok(bench)
    }

    /// Checks and measures the plan's set-ups. After Ctrl-C the record holds the complete rounds.
    pub fn run(&mut self) -> Result<Record> {
        let changes = self.plan.changes_against(self.seen())?;
        let round_ms = (changes.len() + 1) as f64 * self.seen().wall_ms;
        self.plan.warnings.progress.say(rule::forecast(round_ms, &self.plan.settings, self.plan.request.limit_ms()));
        for change in changes {
            self.add(change);
        }
        let ending = match (BASELINE + 1..self.entrants.len()).try_for_each(|index| self.check(index)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ending::Interrupted,
            checked => checked.and_then(|()| self.measure())?,
        };
        self.pulse = Pulse::default();
        let mut record = self.record(ending);
        let unmeasured =
            |candidate: &&mut Candidate| candidate.status == Status::Measured && candidate.rounds.is_empty();
        for candidate in record.candidates.iter_mut().filter(unmeasured) {
            candidate.fail(Code::Interrupted.because("interrupted before its first complete round"));
        }
        Ok(record)
    }

    /// Adds a set-up, which is measured once it has been checked.
    pub fn add(&mut self, change: Change) {
        let candidate = self.plan.candidate(&change, &self.candidates());
        self.entrants.push(Entrant {
            candidate,
            unchecked: Some(change),
            steering: None,
            checked: None,
            is_lined_up: true,
        });
    }

    /// Measures by the usual rule, in what the checks have left of the budget.
    fn measure(&mut self) -> Result<Ending> {
        let left = |ms: Millis| (ms - self.spent_ms()).max(0.0);
        let settings = Settings { budget_ms: left(self.plan.settings.budget_ms), ..self.plan.settings.clone() };
        let limit_ms = left(self.plan.request.limit_ms());
        self.measure_until(|bench, lap| rule::usual(lap, &settings, limit_ms, |ending| bench.record(ending)))
    }

    /// A round runs the program once for each candidate, in random order. `rule` is asked after each.
    pub fn measure_until(&mut self, mut rule: impl FnMut(&Self, Lap) -> Next) -> Result<Ending> {
        let mut laps = Laps::new(&self.plan.host, self.plan.warnings.progress);
        loop {
            laps.begin(&self.pulse);
            let mut order = self.active();
            order.shuffle(&mut laps.random);
            let round = match order.iter().map(|&index| self.time(index)).collect::<Result<Vec<_>>>() {
                Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(Ending::Interrupted),
                round => round?,
            };
            if !laps.end(true, &mut self.plan.warnings) {
                continue;
            }
            self.other_programs = laps.other_programs.or(self.other_programs);
            for (index, timed) in order.into_iter().zip(round) {
                self.entrants[index].candidate.rounds.extend(timed);
            }
            match rule(self, laps.done) {
                Next::End(ending) => return Ok(ending),
                Next::Round { share, without } => {
                    for index in without {
                        self.withdraw(index);
                    }
                    laps.show(share);
                }
            }
        }
    }

    /// `None` if the candidate has failed in it.
    fn time(&mut self, index: usize) -> Result<Option<Round>> {
        let begun = self.plan.host.now();
        let mut run = self.run_once(index, Keeps::default())?;
        // A process with another runtime has turned up, and has waited for its orders.
        if run.as_ref().is_some_and(|run| !run.waited.is_zero()) {
            run = self.run_once(index, Keeps::default())?;
        }
        let round = |run: Run| {
            let mut round = Round { process: self.runs.count, run: Some(run.as_run()), ..Round::default() };
            round.startup.start_ms = millis(begun - self.begun);
            round.wall_ms = millis(self.plan.host.now() - begun);
            round
        };
        Ok(run.map(round))
    }

    /// Only these are measured from now on, if they have been checked. That run may count as their first round.
    pub fn line_up(&mut self, indices: &[usize], checks_count: bool) {
        for (index, Entrant { candidate, checked, is_lined_up, .. }) in self.entrants.iter_mut().enumerate() {
            *is_lined_up = indices.contains(&index) && checked.is_some() && candidate.failure.is_none();
            candidate.rounds.clear();
            if *is_lined_up && checks_count {
                candidate.rounds.extend(checked.clone());
            }
        }
    }

    pub fn withdraw(&mut self, index: usize) {
        self.entrants[index].is_lined_up = false;
    }

    pub fn active(&self) -> Vec<usize> {
        let is_active = |entrant: &Entrant| entrant.is_lined_up && entrant.candidate.failure.is_none();
        (0..self.entrants.len()).filter(|&index| is_active(&self.entrants[index])).collect()
    }

    pub fn candidates(&self) -> Vec<&Candidate> {
        self.entrants.iter().map(|entrant| &entrant.candidate).collect()
    }

    /// The run in which a set-up was checked, unless that set-up has failed.
    pub fn checked(&self, index: usize) -> Option<&ProgramRun> {
        let Entrant { candidate, checked, .. } = &self.entrants[index];
        if candidate.failure.is_some() { None } else { checked.as_ref()?.run.as_ref() }
    }

    /// The program's first run, with its own set-up.
    pub fn seen(&self) -> &Watched {
        &self.answers.first.watched
    }

    pub fn first_run(&self) -> ProgramRun {
        self.answers.first.as_run()
    }

    pub fn spent_ms(&self) -> Millis {
        millis(self.plan.host.now() - self.begun) - self.building_ms
    }

    pub fn record(&self, ending: Ending) -> Record {
        Record {
            command: self.plan.request.command.clone(),
            machine: self.plan.machine.clone(),
            settings: self.plan.settings.clone(),
            ending,
            other_programs: self.other_programs,
            subject: Subject::Program(self.subject.clone()),
            warnings: self.plan.warnings.said.clone(),
            candidates: self.candidates().into_iter().cloned().collect(),
            ..Record::new()
        }
    }
}
