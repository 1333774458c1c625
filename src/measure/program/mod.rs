//! Set-ups of a user's program against its own. Each is checked in one run, and then timed in rounds of runs.

mod answers;
mod check;
mod first_run;
mod work;

use std::path::{Path, PathBuf};
use std::time::Instant;

use rand::seq::SliceRandom;

use self::answers::Answers;
use super::schedule::laps::Laps;
use super::schedule::rule::{self, Lap, Next};
use crate::error::{ErrorKind, Result};
use crate::failure::Code;
use crate::plan::ProgramPlan;
use crate::progress::Pulse;
use crate::record::{
    Candidate, Ending, OtherPrograms, PRIVATE, Record, Round, Settings, Status, Subject, Watched, Whole,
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
    pub subject: Subject,
    entrants: Vec<Entrant>,
    runs: Runs,
    answers: Answers,
    folder: PathBuf,
    begun: Instant,
    /// What went into downloads and engines, which no budget can bound.
    building_ms: Millis,
    other_programs: Option<OtherPrograms>,
    pulse: Pulse,
}

struct Entrant {
    candidate: Candidate,
    /// `None` for the baseline.
    steering: Option<Steering>,
    /// The run in which it was checked.
    checked: Option<Whole>,
    is_lined_up: bool,
}

impl ProgramBench {
    /// Runs the program once, as it is. Its output goes into `folder`, the report's.
    pub fn new(plan: ProgramPlan, folder: &Path) -> Result<Self> {
        let progress = plan.warnings.progress;
        progress.say(format!("Its output goes to {}", folder.join(PRIVATE).join(OUTPUT).display()));
        let timeout = crate::text::units::duration(plan.settings.timeout_ms);
        let mut runs = Runs::new(&plan.program, timeout, plan.machine.clone(), folder)?;
        let (candidate, pulse, begun) = (plan.baseline()?, progress.pulse(), plan.host.now());
        let spinner = first_run::announce(&candidate, progress, &pulse);
        let first = runs.run(&candidate.provider, Keeps { models: true, outputs: true, ..Keeps::default() }, None)?;
        drop(spinner);
        first_run::can_be_the_baseline(&first, &plan, folder)?;

        let mut bench = Self {
            subject: plan.subject(&first.whole()),
            entrants: vec![Entrant { candidate, steering: None, checked: Some(first.whole()), is_lined_up: true }],
            answers: Answers::new(first, &plan.machine.nvidia),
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
        self.plan.warnings.progress.say(rule::forecast(round_ms, &self.plan.settings, self.plan.limit_ms));
        let ending = match changes.into_iter().try_for_each(|change| self.enter(change).map(drop)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ending::Interrupted,
            entered => entered.and_then(|()| self.measure(self.plan.limit_ms, 0))?,
        };
        self.pulse = Pulse::default();
        let mut record = self.record(ending, 0..self.entrants.len());
        let unmeasured = |own: &&mut Candidate| own.status == Status::Measured && own.rounds.is_empty();
        for candidate in record.candidates.iter_mut().filter(unmeasured) {
            candidate.fail(Code::Interrupted.because("interrupted before its first complete round"));
        }
        Ok(record)
    }

    /// By the usual rule, in what is left of the budget and of `limit_ms`, but for the `fewest` rounds.
    pub fn measure(&mut self, limit_ms: Millis, fewest: usize) -> Result<Ending> {
        let left = |ms: Millis| (ms - self.spent_ms()).max(0.0);
        let settings = Settings { budget_ms: left(self.plan.settings.budget_ms), ..self.plan.settings.clone() };
        let limit_ms = left(limit_ms);
        self.measure_until(|bench, lap| match lap.rounds < fewest {
            true => Next::Round { share: lap.rounds as f64 / fewest as f64, without: Vec::new() },
            false => rule::usual(lap, (&settings, limit_ms), |ending| bench.record(ending, bench.active())),
        })
    }

    /// A round runs the program once for each candidate, in random order. `rule` is asked after each.
    pub fn measure_until(&mut self, mut rule: impl FnMut(&Self, Lap) -> Next) -> Result<Ending> {
        let mut laps = Laps::new(&self.plan.host, self.plan.warnings.progress);
        loop {
            laps.begin(&self.pulse);
            let mut order = self.active();
            order.shuffle(&mut laps.random);
            let round = match order.iter().map(|&place| self.time(place)).collect::<Result<Vec<_>>>() {
                Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(Ending::Interrupted),
                round => round?,
            };
            if !laps.end(true, &mut self.plan.warnings) {
                continue;
            }
            self.other_programs = laps.other_programs.or(self.other_programs);
            for (place, own) in order.into_iter().zip(round) {
                self.entrants[place].candidate.rounds.extend(own);
            }
            match rule(self, laps.done) {
                Next::End(ending) => return Ok(ending),
                Next::Round { share, without } => {
                    without.into_iter().for_each(|place| self.entrants[place].is_lined_up = false);
                    laps.show(share);
                }
            }
        }
    }

    /// `None` if the candidate has failed in it.
    fn time(&mut self, place: usize) -> Result<Option<Round>> {
        let begun = self.plan.host.now();
        let mut run = self.run_once(place, Keeps::default())?;
        // A process with another runtime has turned up, and has waited for its orders.
        if run.as_ref().is_some_and(|run| !run.waited.is_zero()) {
            run = self.run_once(place, Keeps::default())?;
        }
        let round = |run: Run| {
            let mut round = Round { process: self.runs.count, whole: Some(run.whole()), ..Round::default() };
            (round.startup.start_ms, round.wall_ms) =
                (millis(begun - self.begun), millis(self.plan.host.now() - begun));
            round
        };
        Ok(run.map(round))
    }

    /// Only these are measured from now on. Their earlier rounds are forgotten.
    pub fn line_up(&mut self, places: &[usize]) {
        for (place, entrant) in self.entrants.iter_mut().enumerate() {
            entrant.is_lined_up = places.contains(&place);
            entrant.candidate.rounds.retain(|_| !entrant.is_lined_up);
        }
    }

    pub fn active(&self) -> Vec<usize> {
        let is_active = |own: &Entrant| own.is_lined_up && own.candidate.failure.is_none();
        (0..self.entrants.len()).filter(|&place| is_active(&self.entrants[place])).collect()
    }

    pub fn candidates(&self) -> Vec<&Candidate> {
        self.entrants.iter().map(|entrant| &entrant.candidate).collect()
    }

    /// `None` if it has failed.
    pub fn checked(&self, place: usize) -> Option<&Whole> {
        self.entrants[place].checked.as_ref().filter(|_| self.entrants[place].candidate.failure.is_none())
    }

    /// The program's first run, with its own set-up.
    pub fn seen(&self) -> &Watched {
        &self.answers.first.watched
    }

    pub fn first_run(&self) -> Whole {
        self.answers.first.whole()
    }

    pub fn spent_ms(&self) -> Millis {
        millis(self.plan.host.now() - self.begun) - self.building_ms
    }

    /// Of these candidates.
    pub fn record(&self, ending: Ending, places: impl IntoIterator<Item = usize>) -> Record {
        Record {
            command: self.plan.request.command.clone(),
            machine: self.plan.machine.clone(),
            settings: self.plan.settings.clone(),
            ending,
            other_programs: self.other_programs,
            subject: Some(self.subject.clone()),
            warnings: self.plan.warnings.said.clone(),
            candidates: places.into_iter().map(|place| self.entrants[place].candidate.clone()).collect(),
            ..Record::new()
        }
    }
}
