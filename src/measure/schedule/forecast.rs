//! Says how long a comparison will take, as soon as one start gives a clue.

use std::time::Instant;

use crate::analysis::comparison::stopping::FIRST_LOOK;
use crate::measure::outputs::answers::Company;
use crate::measure::process::pace::{FEWEST_ROUNDS, owed_calls};
use crate::measure::process::{Effort, Pace, Runner};
use crate::plan::Conditions;
use crate::text::{Millis, millis, roughly};

/// It is said again when it has changed by this factor and this much.
const NEWS: (f64, Millis) = (1.5, 5000.0);

pub struct Forecast {
    begun: Instant,
    said_ms: Option<Millis>,
}

impl Forecast {
    pub fn since(begun: Instant) -> Self {
        Self { begun, said_ms: None }
    }

    pub fn update(&mut self, runners: &[Runner], conditions: &Conditions) {
        let Some(left_ms) = left_ms(runners, conditions) else { return };
        let ms = millis(conditions.host.now() - self.begun) + left_ms;
        let is_news = |said: Millis| (ms / said).ln().abs() > NEWS.0.ln() && (ms - said).abs() > NEWS.1;
        if self.said_ms.is_none_or(is_news) {
            let now = if self.said_ms.replace(ms).is_some() { "Now expected" } else { "Expected" };
            let sooner = if conditions.settings.rounds.is_some() { "" } else { ", or less if the answer is clear" };
            conditions.warnings.progress.say(format!("{now} to take about {} in all{sooner}", roughly(ms)));
        }
    }
}

/// Estimates the time that is left. Candidates that have not started are taken to be like the first that has.
fn left_ms(runners: &[Runner], conditions: &Conditions) -> Option<Millis> {
    let active = || runners.iter().filter(|runner| runner.is_active());
    let settings = &conditions.settings;
    let known = active().find_map(Runner::costs)?;
    let pace = Pace::new(Effort::Verdict, runners, conditions, 0);
    let costs = |runner: &Runner| runner.costs().unwrap_or(known);
    let starts = |runner: &Runner| {
        let is_to_be_primed = runner.candidate.setup.may_cache() && runner.rehearsal.is_none();
        usize::from(is_to_be_primed) + usize::from(!runner.is_checked())
    };
    let preparing: Millis = active().map(|runner| starts(runner) as f64 * costs(runner).start_ms).sum();
    let rivals: Vec<_> = active().collect();
    let has_classes = conditions.image_set.has_subfolders();
    let most_ms = if has_classes { f64::MAX } else { millis(Company::new(&rivals, conditions).time) };
    let samples = |runner: &Runner| runner.unchecked_work().map_or(0, |work| work.samples(&conditions.image_set).len());
    let judging_ms = |runner| most_ms.min(samples(runner).saturating_sub(1) as f64 * costs(runner).call_ms);
    let judging: Millis = if has_classes || rivals.len() > 1 { active().map(judging_ms).sum() } else { 0.0 };
    let round: Millis =
        active().map(|runner| pace.process_ms(runner.candidate.setup.device.class, costs(runner))).sum();
    let measuring = match settings.rounds {
        Some(rounds) => rounds as f64 * round,
        None if owed_calls(runners, settings) > 0 => settings.budget_ms.max(FIRST_LOOK as f64 * round),
        None => {
            let within = |ms: Millis| (ms / round).floor();
            round * within(conditions.limit_ms).clamp(1.0, FEWEST_ROUNDS as f64).max(within(settings.budget_ms))
        }
    };
    Some(preparing + judging + measuring)
}
