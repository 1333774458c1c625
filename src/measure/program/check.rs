//! Whether a set-up was applied, and left the program's answers and its exit code alone.

use super::answers::{CheckedAnswers, Terms};
use super::first_run::announce;
use super::{BASELINE, Entrant, ProgramBench, work};
use crate::cache;
use crate::decide::eligibility::is_variant;
use crate::error::{Error, Result};
use crate::failure::{Code, Failure};
use crate::progress::Progress;
use crate::provider::Compiles;
use crate::record::{Measure, MeasuredProgram, OutputFacts, ProgramRun, Round, Until, Watched};
use crate::recorder::Keeps;
use crate::text::{distinct, list, millis};
use crate::watch::runs::Run;
use crate::watch::steering::{Steering, Supplier};

/// Models that are given as bytes are told apart by their copies. The inputs are for calls that the first run lacks.
const CHECKED: Keeps =
    Keeps { models: true, inputs: true, outputs: true, small_outputs: false, traces: true, samples: 0 };

const OTHER_WORK: &str = "its time is of other work. For a program that runs for a set time, give --duration";

impl ProgramBench {
    pub(super) fn note_the_baseline(&mut self) {
        let Watched { exit, sessions, .. } = &self.answers.first.watched;
        if let Some(exit) = exit.filter(|&exit| exit != 0) {
            let log = &self.answers.first.log;
            self.plan.warnings.add(format!("the program ends with exit code {exit} as it is; see {log}"));
        }
        for session in sessions.iter().filter(|session| !session.denied().is_empty()) {
            let denied = list(session.denied());
            let provider = session.provider_in_words();
            self.plan.warnings.add(format!("as it is, {} asks for {denied} and runs on {provider}", session.name));
        }
        self.entrants[BASELINE].candidate.runtime.version = Some(versions(&self.answers.first.watched));
    }

    /// Runs the program with a set-up for the first time. Whatever it builds or saves then serves its later runs.
    pub fn check(&mut self, index: usize) -> Result<()> {
        let Some(change) = self.entrants[index].unchecked.take() else { return Ok(()) };
        self.rewrite_on_real_inputs(&change)?;
        let plan = &self.plan;
        let Entrant { candidate, steering, .. } = &mut self.entrants[index];
        if let Err(error) = change.check_machine(&plan.machine.nvidia) {
            candidate.fail(error.into_failure());
            return Ok(());
        }
        let saves = change.setup.saved;
        let builds_an_engine = change.setup.compiles == Compiles::Engine;
        let kept = plan.scratch.subfolder(&format!("kept-{index}"))?;
        let supplier = Supplier::new(vec![change], plan.supply.clone(), &plan.host, kept);
        let folder = plan.scratch.subfolder(&format!("steering-{index}"))?;
        let steering = steering.insert(Steering::new(&folder, supplier, plan.request.timeout())?);
        // A question may need an answer from the user.
        let progress = if steering.is_asked() { Progress::Silent } else { plan.warnings.progress };
        let _spinner = announce(candidate, progress, &self.pulse);

        if (saves || builds_an_engine)
            && let Some(first) = self.run_once(index, Keeps { traces: true, ..Keeps::default() })?
            && builds_an_engine
        {
            self.building_ms += first.wall_ms - millis(first.waited);
        }
        if let Some(run) = self.run_once(index, CHECKED)? {
            self.judge(index, &run)?;
        }
        Ok(())
    }

    fn judge(&mut self, index: usize, run: &Run) -> Result<()> {
        let judge = |bench: &Self| {
            let baseline = &bench.entrants[BASELINE].candidate.name;
            let candidate = &bench.entrants[index].candidate;
            let terms = Terms { baseline, precision: candidate.setup.precision, plan: &bench.plan };
            bench.answers.judge(run, terms).map_err(|cause| cache::unwritable(run.private.path(), cause))
        };
        let differs = |found: &CheckedAnswers| found.agreement.as_ref().is_some_and(|found| !found.agrees);
        let mut judgement = judge(self)?;
        if differs(&judgement) && self.answers.second.is_none() {
            self.run_as_it_is_again()?;
            judgement = judge(self)?;
        }

        let Entrant { candidate, steering, checked, .. } = &mut self.entrants[index];
        // The model that it changes most may be the one that was not compared.
        let is_unproved = is_variant(candidate) && !judgement.not_compared.is_empty() && !differs(&judgement);
        candidate.agreement = if is_unproved { None } else { judgement.agreement };
        let moved = run.as_run().moved_since(&self.answers.first.as_run());
        candidate.outputs = Some(OutputFacts { not_compared: judgement.not_compared, moved, ..OutputFacts::default() });
        candidate.runtime.version = Some(versions(&run.watched));
        candidate.runtime.fetched = steering.as_ref().is_some_and(Steering::has_fetched);
        let timed = ProgramRun { wall_ms: (run.wall_ms - millis(run.waited)).max(0.0), ..run.as_run() };
        *checked = Some(Round { process: self.runs.count, run: Some(timed), ..Round::default() });
        Ok(())
    }

    /// Shows whether the program does the same twice, and what it takes once its files are in memory.
    pub fn run_as_it_is_again(&mut self) -> Result<()> {
        if self.answers.second.is_none() {
            self.answers.second = self.run_once(BASELINE, CHECKED)?;
            let run = self.answers.second.as_ref().map(Run::as_run);
            self.entrants[BASELINE].checked = Some(Round { process: self.runs.count, run, ..Round::default() });
        }
        Ok(())
    }

    /// `None` if the candidate has failed, in this run or before it.
    pub(super) fn run_once(&mut self, index: usize, keeps: Keeps) -> Result<Option<Run>> {
        let Entrant { candidate, steering, .. } = &mut self.entrants[index];
        if candidate.failure.is_some() {
            return Ok(None);
        }
        let run = self.runs.run(&candidate.setup.provider, keeps, steering.as_mut())?;
        self.building_ms += millis(run.waited);
        let mut departure = departure(&run, &self.answers.first);
        let is_timed_by_its_work = self.plan.program.duration.is_none() && self.subject.measure != Measure::Call;
        let other_work =
            if is_timed_by_its_work { work::difference(&run.watched, &self.answers.first.watched) } else { None };
        if let Some(how) = other_work
            && departure.is_none()
        {
            match self.subject {
                // A load that lasts for a set time gets more calls from a faster set-up.
                MeasuredProgram { until: Until::Load, measure: Measure::Time, .. } => {
                    self.subject.measure = Measure::Call
                }
                _ => departure = Some(Code::Crashed.because(format!("the program {how}")).fix(OTHER_WORK)),
            }
        }
        let Some(steering) = steering else {
            return match departure {
                None => Ok(Some(run)),
                Some(Failure { cause, .. }) => Err(Error::input(format!(
                    "{} does not do the same each time: in a later run {cause}; see {}. If a run uses up its \
                     input or leaves files behind, give --prepare a command that puts things back",
                    self.plan.title,
                    self.folder.join(&run.log).display()
                ))),
            };
        };

        let outcome = steering.outcome(&run.watched, departure.is_some());
        for warning in &outcome.warnings {
            self.plan.warnings.add(warning);
        }
        if outcome.failure.is_none() && departure.is_some() {
            // It may not be this set-up's doing.
            self.run_as_it_is_again()?;
        }
        self.entrants[index].candidate.rewrites = outcome.rewrites;
        let Some(failure) = outcome.failure.or(departure).or(outcome.doubt) else { return Ok(Some(run)) };
        let candidate = &mut self.entrants[index].candidate;
        candidate.rounds.clear();
        candidate.fail(failure);
        Ok(None)
    }
}

/// How a run went wrong where the program's first did not.
fn departure(run: &Run, first: &Run) -> Option<Failure> {
    let code = |run: &Run| run.watched.exit.map_or("none".to_owned(), |code| code.to_string());
    let error = run.watched.errors.first().map(|error| format!(" ({})", error.cause.trim_end_matches('.')));
    let cause = match error.unwrap_or_default() {
        _ if run.failure.is_some() => return run.failure.clone(),
        error if code(run) != code(first) => format!("the exit code was {}, and not {}{error}", code(run), code(first)),
        error if run.has_errors && !first.has_errors => format!("ONNX Runtime raised an error{error}"),
        _ if run.as_run().calls() == 0 => "the program made no call".to_owned(),
        _ => return None,
    };
    Some(Code::Crashed.because(cause).fix(format!("see {}", run.log)))
}

fn versions(watched: &Watched) -> String {
    list(distinct(watched.sessions.iter().map(|session| &session.runtime.version)))
}
