//! The whole search, on scripted workers whose best settings are known.

use std::time::Duration;

use super::{Tuning, run};
use crate::host::scripted::{Part, Scripted, World};
use crate::plan::Request;
use crate::provider::GraphLevel;
use crate::record::tuning::Goal;
use crate::worker::protocol::Task;

/// `call_ms` gets whether spinning is off, and the level of optimisation.
fn tuned(call_ms: fn(bool, Option<GraphLevel>, &World) -> f64) -> Tuning {
    let host = Scripted::new(move |task: &Task, world| {
        let session = &task.setup.session;
        let ms =
            call_ms(!session.entries.is_empty(), session.level, world) * (1.0 + 0.001 * (world.started % 3) as f64);
        // The fastest level of all gives wrong answers.
        let is_wrong = session.level == Some(GraphLevel::Basic);
        Part { answer: if is_wrong { 2.0 } else { 1.0 }, ..Part::taking(50.0, if is_wrong { 0.1 } else { ms }) }
    });
    run(&Request::scripted("cpu:threads=1"), host, Goal::Latency).unwrap()
}

#[test]
fn the_changes_that_help_win_together_and_one_that_disagrees_does_not() {
    let tuning =
        tuned(|still, level, _| 10.0 * if still { 0.8 } else { 1.0 } * if level.is_some() { 0.5 } else { 1.0 });
    assert_eq!(tuning.winner, "cpu:threads=1,opt=extended,spin=0");
    assert!((tuning.confirmation.unwrap().speedup - 2.5).abs() < 0.01 && !tuning.defaults_are_best);
    let refused: Vec<_> =
        tuning.trials.iter().filter_map(|trial| Some((&trial.name[..], trial.reason.as_deref()?))).collect();
    assert_eq!(refused, [("cpu:threads=1,opt=basic", "its outputs differ")]);
}

#[test]
fn a_lead_that_does_not_last_leaves_the_defaults() {
    // The search is over by then.
    let tuning = tuned(|still, _, world| if still && world.started < 16 { 5.0 } else { 10.0 });
    assert!(tuning.verdict[0].starts_with("The defaults are best. cpu:threads=1,spin=0 led the search"), "{tuning:?}");
    assert_eq!((&tuning.winner[..], tuning.defaults_are_best), ("cpu:threads=1", true));
}

#[test]
fn the_whole_search_keeps_to_the_budget_and_says_what_it_left_out() {
    let with = |seconds| {
        let host = Scripted::new(|task: &Task, world| {
            Part::taking(
                900.0,
                task.setup.session.level.map_or(10.0, |_| 5.0) * (1.0 + 0.001 * (world.started % 3) as f64),
            )
        });
        let request = Request { budget: Some(Duration::from_secs(seconds)), ..Request::scripted("cpu:threads=1") };
        let tuning = run(&request, host.clone(), Goal::Latency).unwrap();
        let spent_ms = host.world().clock_ms;
        assert!(spent_ms <= 1500.0 * seconds as f64, "{spent_ms} ms of {seconds} s");
        (tuning.trials.iter().filter(|trial| trial.was_not_tried()).count(), tuning)
    };
    let (untried, tuning) = with(7);
    assert!(untried > 0 && tuning.verdict[0].contains("best of those tried"), "{tuning:?}");
    let advised = tuning.verdict[1].split("--budget ").nth(1).and_then(|rest| rest.split('s').next()?.parse().ok());
    let (untried, tuning) = with(advised.unwrap());
    assert!(untried == 0 && tuning.winner.contains("opt="), "{tuning:?}");
}
