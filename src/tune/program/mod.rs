//! Searches for a program's best settings by its own runs: one run of each change, rounds among the leaders, and then
//! the leader against the program's own set-up in new runs.

mod space;

use super::allowance::{self, SINGLES, TOGETHER};
use super::code::{self, Script};
use super::race::{NO_ROOM, Standing, why_excluded};
use crate::decide::eligibility;
use crate::decide::tune::WORTHWHILE;
use crate::error::{Error, Result};
use crate::measure::{BASELINE, Next, ProgramBench};
use crate::plan::{Load, Wanted};
use crate::provider::Spec;
use crate::record::{Ending, Goal, Listings, Measure, Record, Trial, Tuning, Whole};
use crate::recorder::orders;
use crate::stats::FEWEST;
use crate::text::{Millis, counted, distinct, json, roughly};

/// Without `--budget`, a slow program has time for so many runs, within this limit.
const USUAL_BUDGET: (f64, Millis) = (8.0, 1_800_000.0);
/// The shares of the budget by which the single runs, and the rounds among the leaders, are over.
const SCREENED_BY: f64 = 0.5;
const RANKED_BY: f64 = 0.7;
const MOST_LEADERS: usize = 3;
const MOST_RANKING_ROUNDS: usize = 4;
/// So far behind the leader that one run shows it.
const HOPELESS: f64 = 1.3;
/// With such a gain in hand, a slow program gets no more than the usual budget.
const ENOUGH: f64 = 2.0;
const ONE_CALLER: Load = Load { batch: None, callers: 1 };

struct Search<'a> {
    bench: &'a mut ProgramBench,
    goal: Goal,
    /// The budget, without what a slow program adds to it.
    usual_ms: Millis,
    /// By their place on the bench.
    specs: Vec<Spec>,
    trials: Vec<Trial>,
}

/// `cures` are the changes that the findings on the program suggest, such as `spin=0`.
pub fn run(bench: &mut ProgramBench, goal: Goal, cures: &[String], has_budget: bool) -> Result<Record> {
    let run_ms = bench.seen().wall_ms;
    let settings = &mut bench.plan.settings;
    let usual_ms = settings.budget_ms;
    if !has_budget {
        settings.budget_ms = settings.budget_ms.max((USUAL_BUDGET.0 * run_ms).min(USUAL_BUDGET.1));
    }
    let budget_ms = settings.budget_ms;
    bench.subject.measure = match goal {
        Goal::Cpu => Measure::Cpu,
        Goal::Memory => Measure::Memory,
        _ => bench.subject.measure,
    };
    let longest = roughly(allowance::ceiling_ms(budget_ms).max((2 + 2 * FEWEST) as f64 * run_ms));
    bench
        .plan
        .warnings
        .progress
        .say(format!("Tuning for --goal {}. Expected to take up to {longest}", json::name(goal)));
    // The first run may have waited for the disk.
    if run_ms < budget_ms / 20.0 {
        bench.run_as_it_is_again()?;
    }

    let bases = space::bases(&bench.plan, bench.seen(), goal);
    let singles = space::singles(&bench.plan, bench.seen(), goal, &bases, cures);
    let mut search = Search { bench, goal, usual_ms, specs: vec![bases[0].clone()], trials: Vec::new() };
    search.note(SINGLES.name, BASELINE);
    search.screen(SINGLES.name, &singles, SCREENED_BY)?;
    let bases: Vec<_> = bases.into_iter().map(|spec| Wanted { spec, load: ONE_CALLER }).collect();
    let together = super::space::together(&bases, &search.standings(), super::space::LUCK).map(|wanted| wanted.spec);
    search.screen(TOGETHER.name, together.as_slice(), RANKED_BY)?;
    let leader = search.rank()?;
    let ending = if leader == BASELINE { search.keep_the_baseline()? } else { search.confirm(leader)? };
    Ok(search.record(leader, ending))
}

impl Search<'_> {
    /// Those of its rounds, or else the one in which it was checked.
    fn runs(&self, place: usize) -> Vec<&Whole> {
        let rounds: Vec<_> = self.bench.candidates()[place].runs().collect();
        if rounds.is_empty() { self.bench.checked(place).into_iter().collect() } else { rounds }
    }

    /// Its median run.
    fn typical(&self, place: usize) -> Option<&Whole> {
        let (mut runs, measure) = (self.runs(place), self.bench.subject.measure);
        runs.sort_by(|one, other| one.value(measure).total_cmp(&other.value(measure)));
        runs.get(runs.len().checked_sub(1)? / 2).copied()
    }

    fn value(&self, place: usize) -> f64 {
        self.typical(place).map_or(f64::INFINITY, |run| run.value(self.bench.subject.measure))
    }

    /// With a server's start and its end.
    fn run_ms(&self, place: usize) -> Millis {
        let beside_ms = self.bench.seen().wall_ms - self.bench.first_run().wall_ms;
        self.typical(place).map_or(0.0, |run| run.wall_ms + beside_ms)
    }

    /// Those that may win, the best first.
    fn ranked(&self) -> Vec<usize> {
        let all = self.bench.candidates();
        let may_win = |&place: &usize| {
            all[place].failure.is_none() && eligibility::exclusion(all[place], all.iter().copied()).is_none()
        };
        let mut places: Vec<_> = (0..all.len()).filter(may_win).collect();
        places.sort_by(|&one, &other| self.value(one).total_cmp(&self.value(other)));
        places
    }

    fn standings(&self) -> Vec<Standing> {
        let entrant = |place: usize| Wanted { spec: self.specs[place].clone(), load: ONE_CALLER };
        self.ranked()
            .into_iter()
            .map(|place| Standing { entrant: entrant(place), costs: vec![self.value(place)] })
            .collect()
    }

    /// The time until that share of the budget is spent, or until a confirmation must begin.
    fn left_ms(&self, share: f64) -> Millis {
        let budget_ms = self.bench.plan.settings.budget_ms;
        let round_ms = self.run_ms(BASELINE) + self.run_ms(self.ranked()[0]);
        (share * budget_ms).min(allowance::ceiling_ms(budget_ms) - (FEWEST + 1) as f64 * round_ms)
            - self.bench.spent_ms()
    }

    /// The first is tried whatever the budget, and so are the user's own.
    fn screen(&mut self, stage: &str, specs: &[Spec], ends_by: f64) -> Result<()> {
        if !specs.is_empty() {
            self.bench.plan.warnings.progress.say(format!("Trying {} ({stage})", counted(specs.len(), "setting")));
        }
        for spec in specs {
            let candidates = self.bench.candidates();
            let has_failed = |(base, own): (&Spec, &&crate::record::Candidate)| {
                base.is_of(spec) && base.pairs.is_empty() && own.failure.is_some()
            };
            if self.specs.contains(spec) || self.specs.iter().zip(&candidates).any(has_failed) {
                continue;
            }
            let is_owed = self.specs.len() == 1 || self.bench.plan.given.iter().any(|given| given.spec == *spec);
            if is_owed || self.left_ms(ends_by) >= self.run_ms(self.ranked()[0]) {
                let place = self.bench.enter(self.bench.plan.change(spec)?)?;
                self.specs.push(spec.clone());
                self.note(stage, place);
                if self.value(BASELINE) >= ENOUGH * self.value(self.ranked()[0]) {
                    self.bench.plan.settings.budget_ms = self.usual_ms;
                }
            } else if stage == SINGLES.name {
                let (name, reason) = (spec.name(), Some(NO_ROOM.to_owned()));
                self.trials.push(Trial { name, reason, untried: true, ..self.trial(stage) });
            }
        }
        Ok(())
    }

    /// Gives the leader. Of those that are level, it is the one with the fewest changes.
    fn rank(&mut self) -> Result<usize> {
        let ranked = self.ranked();
        let best = self.value(ranked[0]);
        let mut leaders: Vec<_> =
            ranked.iter().copied().filter(|&place| place != BASELINE).take(MOST_LEADERS).collect();
        leaders.push(BASELINE);
        leaders.retain(|&place| self.value(place) <= HOPELESS * best);

        let (time_ms, round_ms) = (self.left_ms(RANKED_BY), leaders.iter().map(|&place| self.run_ms(place)).sum());
        if leaders.len() > 1 && time_ms >= round_ms {
            self.bench.line_up(&leaders);
            let ending =
                self.bench.measure_until(|_, lap| match lap.rounds >= MOST_RANKING_ROUNDS || lap.exhausts(time_ms) {
                    true => Next::End(Ending::Budget),
                    false => Next::Round { share: lap.share_of(time_ms), without: Vec::new() },
                });
            uninterrupted(ending?)?;
            leaders.iter().for_each(|&place| self.note("leaders", place));
        }
        let best = leaders.iter().map(|&place| self.value(place)).fold(f64::INFINITY, f64::min);
        leaders.retain(|&place| self.typical(place).is_some() && self.value(place) <= WORTHWHILE * best);
        let price = |&place: &usize| (place != BASELINE, self.specs[place].pairs.len(), self.run_ms(place) as u64);
        Ok(leaders.into_iter().min_by_key(price).unwrap_or(BASELINE))
    }

    fn confirm(&mut self, leader: usize) -> Result<Ending> {
        let name = self.specs[leader].name();
        self.bench.plan.warnings.progress.say(format!("Confirming {name} on new runs"));
        self.bench.line_up(&[BASELINE, leader]);
        let ending = self.bench.measure(allowance::ceiling_ms(self.bench.plan.settings.budget_ms), FEWEST)?;
        [BASELINE, leader].into_iter().for_each(|place| self.note("confirmation", place));
        uninterrupted(ending)
    }

    /// The record needs a round of it.
    fn keep_the_baseline(&mut self) -> Result<Ending> {
        if self.bench.candidates()[BASELINE].is_measured() {
            return Ok(Ending::Rounds);
        }
        self.bench.line_up(&[BASELINE]);
        uninterrupted(self.bench.measure_until(|_, _| Next::End(Ending::Rounds))?)
    }

    fn trial(&self, stage: &str) -> Trial {
        Trial { stage: stage.to_owned(), measure: self.goal, ..Trial::default() }
    }

    fn note(&mut self, stage: &str, place: usize) {
        let all = self.bench.candidates();
        let exclusion = eligibility::exclusion(all[place], all.iter().copied());
        let reason = all[place].reason.clone().or(exclusion.map(why_excluded));
        let (name, rounds) = (all[place].name.clone(), self.runs(place).len());
        self.trials.push(Trial { name, reason, rounds, whole: self.typical(place).cloned(), ..self.trial(stage) });
    }

    fn record(self, leader: usize, ending: Ending) -> Record {
        let all = self.bench.candidates();
        let failed = (0..all.len()).filter(|&place| all[place].failure.is_some() && self.specs[place].pairs.is_empty());
        let refused = (0..all.len()).filter(|&place| all[place].failure.is_some() && all[place].requested);
        let record = self.bench.record(ending, distinct([BASELINE, leader].into_iter().chain(failed).chain(refused)));
        let runs = (all.len() + Trial::count_untried(&self.trials) + 2) as f64;
        let tuning = Tuning {
            goal: self.goal,
            leader: (leader != BASELINE).then_some(1),
            agreement: all[leader].agreement.clone(),
            tested: (1..all.len()).filter(|&place| all[place].failure.is_none()).count(),
            enough_ms: (runs / SCREENED_BY * self.run_ms(BASELINE)).max(1.5 * record.settings.budget_ms),
            code: self.listings(&record, leader).unwrap_or_default(),
            trials: self.trials,
            ..Tuning::default()
        };
        Record { tuning: Some(tuning), ..record }
    }

    /// For the model that the set-up is for, or else for the busiest.
    fn listings(&self, record: &Record, leader: usize) -> Option<Listings> {
        let spec = record.candidates.get(1).filter(|_| leader != BASELINE)?.parsed_spec()?;
        let (seen, model) = (self.bench.seen(), spec.get("for").map(str::to_owned));
        let order = orders::Change { model, ..orders::Change::default() };
        let named = seen.sessions.iter().find(|own| spec.sets("for") && order.is_for(own.setup.model.path.as_deref()));
        let session = named.or(seen.busiest())?;
        let change = self.bench.plan.change(&spec.on(&Spec::parse_one(session.provider())?)).ok()?;
        let file = change.export.as_ref().or(session.setup.model.path.as_ref());
        let file = file.map_or("model.onnx".into(), |file| file.to_string_lossy());
        let mut script = Script::new(change.setup, ONE_CALLER, &file, spec.sets("library"));
        script.add_to_a_program(spec.sets("for"));
        Some(code::listings(&script))
    }
}

fn uninterrupted(ending: Ending) -> Result<Ending> {
    if ending == Ending::Interrupted { Err(Error::interrupted()) } else { Ok(ending) }
}
