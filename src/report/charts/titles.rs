//! The conclusion that each chart is headed with. None claims more than the verdict does.

use super::series::{self, Series};
use crate::analysis::figures::steady_calls;
use crate::analysis::{Cause, Question};
use crate::explain::ceiling::of_the_ceiling;
use crate::provider::Paid;
use crate::record::Job;
use crate::stats::quantile;
use crate::text::{list_some, time};

/// `series` is not empty in any of these.
fn most<'a>(series: &'a [Series], measure: impl Fn(&Series) -> f64) -> &'a Series<'a> {
    series.iter().fold(&series[0], |most, one| if measure(one) > measure(most) { one } else { most })
}

pub fn recommendation(series: &[Series]) -> String {
    if series.iter().any(|other| !std::ptr::eq(other.explanation, series[0].explanation)) {
        return range(series, Question::Steady, "Across these runs, a warm call");
    }
    series[0].explanation.headline.clone()
}

/// Times of different models or loads say nothing of each other, so a title keeps to the work of the choice.
pub fn of_the_main_work(series: &[Series], conclude: fn(&[Series]) -> String) -> String {
    match series::by_work(series).first() {
        Some(work) if !work.title.is_empty() => format!("{}: {}", work.title, conclude(&work.series)),
        _ => conclude(series),
    }
}

/// Only a comparison is decided by the number of calls.
pub fn total(series: &[Series]) -> String {
    if series[0].part.record.job == Job::Compare { recommendation(series) } else { of_the_main_work(series, speed) }
}

pub fn anatomy(series: &[Series]) -> String {
    let explained =
        |one: &Series| one.part.findings.iter().any(|finding| finding.decides && finding.candidate == one.row.name());
    let one =
        series.iter().find(|one| explained(one)).unwrap_or(most(series, |one| one.row.time(Question::FirstResult)));
    let total_ms = one.row.time(Question::FirstResult);
    let start = format!("{}'s first result takes {}", one.name, time(total_ms));
    let is_known = |cause: &Cause| cause.paid != Paid::Call && (cause.why.is_some() || cause.is_operator);
    match Cause::largest(&one.row.figures.anatomy, is_known).filter(|cause| cause.ms >= total_ms / 5.0) {
        Some(cause) => format!("{start}, and {} of that goes to {}", time(cause.ms), cause.label()),
        None => format!("{start}, and epbench found no large cause"),
    }
}

/// It is that of the fastest row that has one.
pub fn ceiling(series: &[Series]) -> String {
    let fastest = most(series, |one| one.row.figures.ceiling.map_or(f64::MIN, |_| -one.row.time(Question::Steady)));
    match fastest.row.figures.ceiling.and_then(|ceiling| ceiling.share) {
        Some(share) => format!("{} runs at {} of its top speed", fastest.label(), of_the_ceiling(share)),
        None => "Too little of the call could be counted to give its floor".to_owned(),
    }
}

pub fn speed(series: &[Series]) -> String {
    race(series, Question::Steady, "A warm call", |best, next| {
        let speedup = best.part.compare(next.row, best.row).steady.times();
        format!("Once warm, {} is {speedup} as fast as {}", best.name, next.name)
    })
}

pub fn first_result(series: &[Series]) -> String {
    race(series, Question::FirstResult, "The first result", |best, next| {
        let [quickest, other] = [best, next].map(|one| time(one.row.time(Question::FirstResult)));
        format!("{} gives its first result soonest: after {quickest}, against {other} for {}", best.name, next.name)
    })
}

/// `won` gets the clear winner and the runner-up.
fn race(series: &[Series], question: Question, what: &str, won: fn(&Series, &Series) -> String) -> String {
    let sound: Vec<_> = series.iter().filter(|one| one.is_eligible()).collect();
    if sound.len() < 2 || !series.iter().all(|other| other.does_the_work_of(&series[0])) {
        return range(series, question, what);
    }
    let part = series[0].part;
    let rows = sound.iter().map(|one| one.row).collect::<Vec<_>>();
    let best = part.leader(&rows, question);
    let (beaten, level): (Vec<&Series>, Vec<&Series>) =
        sound.iter().partition(|other| part.beats(best, other.row, question));
    match (&level[..], beaten.into_iter().min_by(|a, b| a.row.time(question).total_cmp(&b.row.time(question)))) {
        ([best], Some(next)) => won(best, next),
        _ => format!("{what} shows no clear winner among {}", list_some(level.iter().map(|one| &one.name))),
    }
}

fn range(series: &[Series], question: Question, what: &str) -> String {
    let [least, most] = [-1.0, 1.0].map(|sign| most(series, |one| sign * one.row.time(question)));
    let [low, high] = [least, most].map(|one| format!("{} on {}", time(one.row.time(question)), one.label()));
    if series.len() == 1 { format!("{what} takes {low}") } else { format!("{what} takes from {low} to {high}") }
}

pub fn warmup(series: &[Series]) -> String {
    let first = |one: &Series| one.row.figures.phases.start.first_run.ms;
    let one = most(series, |one| first(one) / one.row.time(Question::Steady));
    match one.row.time(Question::Steady) {
        warm if first(one) >= 2.0 * warm => {
            format!("{}'s first call takes {}, and a warm one {}", one.name, time(first(one)), time(warm))
        }
        _ => "No first call takes twice as long as a warm one".to_owned(),
    }
}

pub fn spread(series: &[Series]) -> String {
    let middle = |one: &Series| [0.05, 0.95].map(|share| quantile(&steady_calls(one.row.candidate), share));
    let one = most(series, |one| middle(one)[1] / middle(one)[0]);
    let [low, high] = middle(one).map(time);
    let who = if series.len() > 1 { " varies most: nine in ten of its" } else { ": nine in ten of its" };
    format!("{}{who} calls take from {low} to {high}", one.name)
}
