//! The whole search, on scripted workers whose best settings are known.

use std::time::Duration;

use serde_json::{Value, json};

use crate::host::scripted::{Behaviour, Scripted, World};
use crate::plan::Request;
use crate::provider::GraphLevel;
use crate::record::Goal;
use crate::report::Report;
use crate::worker::protocol::Task;

fn searched(request: &Request, host: std::sync::Arc<Scripted>) -> Value {
    let record = super::run(request, host, Goal::Latency).unwrap();
    let mut result: Value = serde_json::from_str(&Report::from_records(vec![record]).to_json()).unwrap();
    result["candidates"].take();
    result
}

fn trials(result: &Value) -> impl Iterator<Item = &Value> {
    result["tuning"]["trials"].as_array().unwrap().iter()
}

/// `call_ms` gets whether spinning is off, and the level of optimisation.
fn tuned(call_ms: fn(bool, Option<GraphLevel>, &World) -> f64) -> Value {
    let host = Scripted::new(move |task: &Task, world| {
        let session = &task.setup.session;
        let ms = call_ms(session.entries.contains_key(crate::provider::SPIN), session.level, world)
            * (1.0 + 0.001 * (world.started % 3) as f64);
        // The fastest level of all gives wrong answers.
        let is_wrong = session.level == Some(GraphLevel::Basic);
        Behaviour {
            answer: if is_wrong { 2.0 } else { 1.0 },
            ..Behaviour::taking(50.0, if is_wrong { 0.1 } else { ms })
        }
    });
    searched(&Request::scripted("cpu:threads=1"), host)
}

#[test]
fn the_changes_that_help_win_together_and_one_that_disagrees_does_not() {
    let result =
        tuned(|still, level, _| 10.0 * if still { 0.8 } else { 1.0 } * if level.is_some() { 0.5 } else { 1.0 });
    assert_eq!([&result["winner"], &result["decision"]["choice"]], ["cpu:threads=1,opt=extended,spin=0"; 2]);
    assert!(
        (result["confirmation"]["speedup"].as_f64().unwrap() - 2.5).abs() < 0.01
            && result["decision"]["reason"] == "less-time"
    );
    let refused = trials(&result)
        .filter(|trial| trial["reason"].is_string())
        .map(|trial| json!([trial["name"], trial["reason"]]));
    assert_eq!(refused.collect::<Value>(), json!([["cpu:threads=1,opt=basic", "its outputs differ"]]));
}

#[test]
fn a_lead_that_does_not_last_leaves_the_defaults() {
    // The search is over by then.
    let result = tuned(|still, _, world| if still && world.started < 16 { 5.0 } else { 10.0 });
    assert!(
        result["recommendation"].as_str().unwrap().starts_with("Keep cpu:threads=1: the leader of the search"),
        "{result}"
    );
    assert!(result["winner"] == "cpu:threads=1" && result["decision"]["reason"] == "none-faster");
}

#[test]
fn another_provider_is_no_tested_setting() {
    let host = Scripted::new(|_: &Task, world| Behaviour::taking(2000.0, 10.0 + 0.01 * (world.started % 3) as f64));
    let result =
        searched(&Request { budget: Some(Duration::from_secs(1)), ..Request::scripted("cpu,cpu:spin=1") }, host);
    assert_eq!(result["decision"]["reason"], "no-setting-tested", "{result}");
}

#[test]
fn the_whole_search_keeps_to_the_budget_and_says_what_it_left_out() {
    let with = |seconds| {
        let host = Scripted::new(|task: &Task, world| {
            let ms = task.setup.session.level.map_or(10.0, |_| 5.0);
            Behaviour::taking(900.0, ms * (1.0 + 0.001 * (world.started % 3) as f64))
        });
        let request = Request { budget: Some(Duration::from_secs(seconds)), ..Request::scripted("cpu:threads=1") };
        let result = searched(&request, host.clone());
        let spent_ms = host.world().clock_ms;
        assert!(spent_ms <= 1500.0 * seconds as f64, "{spent_ms} ms of {seconds} s");
        (trials(&result).filter(|trial| trial["untried"] == true).count(), result)
    };
    let (untried, result) = with(4);
    assert_eq!(
        (untried, &result["decision"]["choice"], &result["decision"]["reason"]),
        (5, &Value::Null, &json!("no-setting-tested"))
    );
    assert!(result["recommendation"].as_str().unwrap().starts_with("No setting was tested"), "{result}");
    let advised = result["next"]
        .as_str()
        .unwrap()
        .split("--budget ")
        .nth(1)
        .and_then(|rest| rest.split('s').next()?.parse().ok());
    let (untried, result) = with(advised.unwrap());
    assert!(untried == 0 && result["winner"].as_str().unwrap().contains("opt="), "{result}");
}
