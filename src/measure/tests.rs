//! The schedules and the stopping rule, on scripted workers.

use std::sync::Arc;
use std::time::Duration;

use super::Bench;
use crate::analysis::{Compared, Rates, Verdict};
use crate::explain::Explanation;
use crate::failure::Code;
use crate::host::scripted::{Behaviour, FREE_BYTES, Scripted, World};
use crate::plan::{Plan, Request};
use crate::record::capacity::TailVerdict;
use crate::record::{BlockKind, Ending, Job, Record, Replayed, Schedule, Status, Subject};
use crate::worker::protocol::Task;

const TWO: &str = "cpu:threads=1,cpu:threads=2";
const NO_MEMORY: &str = "Failed to allocate memory for requested buffer of size 4096";

fn run(request: Request, host: &Arc<Scripted>) -> Record {
    Bench::new(Plan::new(&request, host.clone()).unwrap()).run().unwrap()
}

fn rounds(record: &Record) -> Vec<usize> {
    record.candidates.iter().map(|candidate| candidate.rounds.len()).collect()
}

fn is_second(task: &Task) -> bool {
    task.setup.session.threads == Some(2)
}

/// The second candidate is three times as fast, give or take 1%.
fn clear(task: &Task, world: &World) -> Behaviour {
    let scale = if is_second(task) { 1.0 } else { 3.0 } * (1.0 + 0.005 * (world.started % 3) as f64);
    Behaviour::taking(100.0 * scale, scale)
}

/// They lead by turns, each by half.
fn unclear(task: &Task, world: &World) -> Behaviour {
    Behaviour::taking(100.0, if is_second(task) == (world.started / 2).is_multiple_of(2) { 1.0 } else { 1.5 })
}

#[test]
fn a_clear_answer_ends_at_the_first_look() {
    let host = Scripted::new(clear);
    let record = run(Request::scripted(TWO), &host);
    assert_eq!((record.ending, rounds(&record)), (Ending::Clear, vec![3, 3]));
    let steady = Compared::from_record(record).comparisons[0].steady;
    assert!(steady.verdict == Verdict::Faster && (steady.speedup - 3.0).abs() < 0.03, "{steady:?}");
}

#[test]
fn only_a_candidate_that_may_leave_caches_has_a_first_ever_process() {
    for (spec, processes) in [("cpu", 2), ("openvino", 2), ("openvino:cache_dir=kept", 3), ("cuda", 3)] {
        let host = Scripted::new(clear);
        let record = run(Request { rounds: Some(1), ..Request::scripted(spec) }, &host);
        let first_ever = record.candidates[0].priming.as_ref().unwrap();
        assert_eq!(host.world().started, processes, "{spec}");
        assert_eq!(first_ever.process == record.candidates[0].rounds[0].process, processes == 2, "{spec}");
    }
}

#[test]
fn the_closer_two_calls_are_the_longer_their_rounds() {
    for (other_ms, steady_ms) in [(1.01, 200.0), (1.13, 86.0), (2.0, 40.0)] {
        let host = Scripted::new(move |task, _| Behaviour::taking(100.0, if is_second(task) { other_ms } else { 1.0 }));
        let record = run(Request::scripted(TWO), &host);
        let ms: f64 = record.candidates[0].rounds[1].samples(BlockKind::Steady).iter().sum();
        assert!((ms / steady_ms - 1.0).abs() < 0.1, "{other_ms}: {ms}");
    }
}

#[test]
fn an_unclear_one_uses_its_budget_and_no_more() {
    let host = Scripted::new(unclear);
    let record = run(Request::scripted(TWO), &host);
    // Each is started once before the budget begins, and a round takes about 0.7 s.
    let spent_ms = host.world().clock_ms - 2.0 * 100.0;
    assert!(record.ending == Ending::Budget && (19_200.0..=20_000.0).contains(&spent_ms), "{spent_ms}");
    assert_eq!(Compared::from_record(record).comparisons[0].steady.verdict, Verdict::Undecided);
}

#[test]
fn five_rounds_run_whatever_the_budget_and_two_hundred_at_most() {
    for (budget, expected) in [(Duration::from_millis(1), 5), (Duration::from_secs(86_400), 200)] {
        let record = run(Request { budget: Some(budget), ..Request::scripted(TWO) }, &Scripted::new(unclear));
        assert_eq!((record.ending, rounds(&record)), (Ending::Budget, vec![expected; 2]));
    }
}

#[test]
fn workers_take_turns_or_have_the_machine_to_themselves() {
    for (schedule, alive, turns) in [(Schedule::Alternating, 2, 10), (Schedule::Sequential, 1, 0)] {
        let host = Scripted::new(clear);
        let record = run(Request { schedule, rounds: Some(3), ..Request::scripted(TWO) }, &host);
        let World { most_alive, most_awake, .. } = *host.world();
        assert_eq!((most_alive, most_awake, rounds(&record)), (alive, 1, vec![3, 3]));
        assert_eq!(record.candidates[0].rounds[0].blocks_of(BlockKind::Rewarm).count(), turns);
        assert!(record.warnings.is_empty() && host.world().alive == 0);
    }
}

#[test]
fn workers_that_would_not_fit_together_are_never_tried_together() {
    for (share, alive) in [(0.39, 2), (0.41, 1)] {
        let peak_bytes = (FREE_BYTES as f64 * share) as u64;
        let host = Scripted::new(move |task, world| Behaviour { peak_bytes, ..clear(task, world) });
        let record = run(Request::scripted(TWO), &host);
        assert_eq!((host.world().most_alive, record.warnings.len()), (alive, 2 - alive));
    }
}

#[test]
fn running_out_of_memory_in_company_changes_the_schedule_and_keeps_the_pairs() {
    // After two starts to prepare, and two rounds.
    let is_short = |world: &World| world.alive > 0 && world.started > 6;
    let host = Scripted::new(move |task, world| Behaviour {
        error: is_short(world).then_some(NO_MEMORY),
        ..clear(task, world)
    });
    let record = run(Request { rounds: Some(5), ..Request::scripted(TWO) }, &host);
    assert_eq!((record.settings.schedule, rounds(&record)), (Schedule::Sequential, vec![5, 5]));
    assert!(record.warnings[0].contains("do not fit in memory together"));
    assert_eq!(host.world().started, 2 + 2 * 5 + 2);
}

#[test]
fn running_out_of_memory_alone_is_that_candidates_failure() {
    let is_short = |task: &Task, world: &World| is_second(task) && world.started > 6;
    let host = Scripted::new(move |task, world| Behaviour {
        error: is_short(task, world).then_some(NO_MEMORY),
        ..clear(task, world)
    });
    let record = run(Request { rounds: Some(5), ..Request::scripted(TWO) }, &host);
    let [first, second] = &record.candidates[..] else { panic!() };
    assert_eq!((first.status, first.rounds.len(), second.status), (Status::Measured, 5, Status::Failed));
    assert_eq!(second.failure.as_ref().unwrap().code, Code::OutOfMemory);
}

#[test]
fn falling_to_the_provider_behind_is_a_fallback_too() {
    let host =
        Scripted::new(|_, _| Behaviour { placed_on: Some("CUDAExecutionProvider"), ..Behaviour::taking(100.0, 1.0) });
    let candidate = run(Request::scripted("tensorrt"), &host).candidates.remove(0);
    let failure = candidate.failure.unwrap();
    assert_eq!(failure.cause, "no nodes were placed on tensorrt: cuda ran them all (Conv)");
    assert!(failure.code == Code::NoNodes && candidate.rounds.is_empty() && candidate.priming.is_none());
}

#[test]
fn an_engine_gets_profiles_and_a_private_cache_and_does_without_profiles_if_it_must() {
    for (refuses, expected) in [(false, Some("x:1x3x224x224")), (true, None)] {
        let host = Scripted::new(move |task, _| {
            let options = &task.setup.own.options;
            assert!(std::path::Path::new(&options["trt_engine_cache_path"]).is_dir());
            let error = (refuses && options.contains_key("trt_profile_max_shapes")).then_some("no");
            Behaviour { error, ..Behaviour::taking(100.0, 1.0) }
        });
        let record = run(Request { rounds: Some(1), ..Request::scripted("tensorrt") }, &host);
        let candidate = &record.candidates[0];
        assert_eq!(candidate.setup.own.options.get("trt_profile_max_shapes").map(String::as_str), expected);
        assert_eq!((candidate.status, record.warnings.len()), (Status::Measured, usize::from(refuses)));
    }
}

#[test]
fn slow_calls_are_made_as_seldom_as_the_budget_demands() {
    for (call_ms, budget_s, rounds_and_calls, advice) in
        [(800.0, 1, (3, 7), None), (5000.0, 10, (1, 3), Some("--budget 60s"))]
    {
        let host = Scripted::new(move |_, _| Behaviour::taking(call_ms + 50.0, call_ms));
        let record = run(Request { budget: Some(Duration::from_secs(budget_s)), ..Request::scripted("cpu") }, &host);
        assert_eq!((record.rounds(), host.world().calls), rounds_and_calls);
        let analysis = Explanation::new(vec![record]);
        assert_eq!(analysis.parts[0].rows()[0].figures.phases.steady.ms, call_ms);
        let said =
            analysis.warnings.iter().map(ToString::to_string).find(|reason| reason.starts_with("The budget allowed"));
        assert!(
            said.is_some() == advice.is_some()
                && said.as_ref().zip(advice).is_none_or(|(said, flag)| said.contains(flag)),
            "{said:?}"
        );
    }
}

#[test]
fn the_calls_that_were_asked_for_are_made_whatever_the_budget_or_the_verdict() {
    for rounds in [None, Some(2)] {
        let request = Request { calls: Some(300), rounds, budget: Some(Duration::ZERO), ..Request::scripted(TWO) };
        let record =
            run(request, &Scripted::new(|task, _| Behaviour::taking(100.0, if is_second(task) { 20.0 } else { 60.0 })));
        assert!(record.candidates.iter().all(|candidate| (300..400).contains(&candidate.steady_calls())));
        assert!(Compared::from_record(record).rows().iter().all(|row| row.figures.latency.p99.is_some()));
    }
}

#[test]
fn two_equal_starts_do_not_keep_a_clear_comparison_running() {
    let host = Scripted::new(|task, world| Behaviour {
        call_ms: if is_second(task) { 1.0 } else { 3.0 },
        ..Behaviour::taking(100.0 + (world.started % 3) as f64, 1.0)
    });
    let record = run(Request::scripted(TWO), &host);
    assert_eq!((record.ending, record.rounds()), (Ending::Clear, 3));
}

#[test]
fn what_a_suspension_falls_into_is_not_kept() {
    for (start, primed, extra) in [(0, [false, true], 0), (6, [true, true], 2)] {
        let host = Scripted::new(move |task, world| {
            let part = clear(task, world);
            if world.started == start { Behaviour { suspends: true, start_ms: 9999.0, ..part } } else { part }
        });
        let record = run(Request { rounds: Some(3), ..Request::scripted("cuda:threads=1,cuda:threads=2") }, &host);
        assert_eq!((host.world().started, record.warnings.len()), (4 + 2 * 3 + extra, 1));
        assert_eq!(record.candidates.iter().map(|candidate| candidate.priming.is_some()).collect::<Vec<_>>(), primed);
        assert!(
            record
                .candidates
                .iter()
                .flat_map(|candidate| &candidate.rounds)
                .all(|round| round.startup.first_result_ms() < 400.0)
        );
    }
}

#[test]
fn each_number_of_callers_gets_a_rate_that_passed() {
    let slo = "p50=50ms".parse().unwrap();
    let job = Job::Capacity(slo);
    let request = Request { job, callers: vec![1, 2], shared_session: true, ..Request::scripted("cpu:threads=1") };
    let host = Scripted::new(|_, _| Behaviour::taking(100.0, 5.0));
    let record = Bench::new(Plan::new(&request, host).unwrap()).capacity(slo).unwrap();

    // A caller can serve 200 calls of 5 ms a second, and a limit of ten calls is kept until it is nearly that busy.
    for (candidate, most) in record.candidates.iter().zip([200.0, 400.0]) {
        let Rates { rate: Some(rate), low: Some(low), .. } = Rates::from_candidate(candidate, slo) else { panic!() };
        let level =
            candidate.capacity.iter().flat_map(|search| &search.levels).find(|level| level.rate == low).unwrap();
        assert!(level.latency.outcome == TailVerdict::Passes && level.latency.percentile_ms < 50.0, "{level:?}");
        assert!(0.7 * most < low && low <= rate && rate < most, "{low} and {rate} of {most}");
    }

    let seen = Replayed { name: "a.onnx".to_owned(), ..Replayed::default() };
    let headline = Explanation::new(vec![Record { subject: Subject::Capture(seen), ..record }]).headline;
    assert!(headline.contains("callers=2") && headline.contains("That is the model's calls alone"), "{headline}");
}

#[test]
fn the_models_of_a_program_share_their_time_and_each_gets_its_rounds() {
    let host = Scripted::new(|task, world| {
        let call_ms = if task.setup.session.entries.is_empty() { 400.0 } else { 5.0 };
        let share = if is_second(task) == (world.started / 2).is_multiple_of(2) { 1.0 } else { 1.5 };
        Behaviour::taking(300.0 + call_ms, share * call_ms)
    });
    let mut benches = [(TWO, 400.0), ("cpu:threads=1,spin=0,cpu:threads=2,spin=0", 5.0)].map(|(specs, seen_ms)| {
        let mut plan = Plan::new(&Request::scripted(specs), host.clone()).unwrap();
        plan.conditions.replayed = Some(Replayed { seen_ms, calls: 1, ..Replayed::default() });
        plan.conditions.limit_ms = 10_000.0;
        Bench::new(plan)
    });
    let records = Bench::run_each(&mut benches).unwrap();
    assert!(records.iter().all(|record| record.rounds() >= 3), "{:?}", records.iter().map(rounds).collect::<Vec<_>>());
    assert_eq!(records[0].candidates[0].name, "cpu:threads=1");
    assert!((15_000.0..=20_000.0).contains(&host.world().clock_ms), "{}", host.world().clock_ms);
}
