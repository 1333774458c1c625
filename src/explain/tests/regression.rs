use crate::analysis::regression::{DiffLimits, Gated};
use crate::error::Result;
use crate::explain::diff::Diff;
use crate::machine::Driver;
use crate::record::made_up::{block, candidate, record, round};
use crate::record::{Agreement, BlockKind, Candidate, ModelRun, Operator, ProgramRun, Record, Round, Status, Subject};

fn diff(max_slowdown: f64, allowance: f64, change: impl FnOnce(&mut Record)) -> Result<Diff> {
    let old = record([candidate("cuda", 100.0, 1.0)]);
    let mut new = old.clone();
    change(&mut new);
    Diff::between(
        &[old],
        &[new],
        DiffLimits {
            is_usual: false,
            max_slowdown,
            allowance,
            tolerance: None,
            max_drop: 0.01,
            phases: vec![Gated::Steady, Gated::FirstResult],
        },
    )
}

fn regressions(change: impl FnOnce(&mut Candidate)) -> Vec<String> {
    diff(0.1, 0.15, |new| change(&mut new.candidates[0])).unwrap().regressions
}

#[test]
fn one_runs_slower_call_is_no_regression_of_a_program_that_got_much_faster() {
    let watched = |wall_ms, call_ms: f64| {
        let model = ModelRun {
            name: "m.onnx".into(),
            calls: 41,
            first_calls: 1,
            time: [0.0, 50.0, 5.0, 40.0 * call_ms],
            ..ModelRun::default()
        };
        let run =
            Some(ProgramRun { wall_ms, cpu_ms: wall_ms, exit: Some(0), models: vec![model], ..ProgramRun::default() });
        let as_is = Candidate { rounds: vec![Round { run, ..Round::default() }], ..candidate("as-is", 2.0, 1.0) };
        Record { subject: Subject::Program(Default::default()), ..record([as_is]) }
    };
    let fails = |wall_ms, call_ms| {
        let phases = vec![Gated::Whole, Gated::Steady];
        let limits =
            DiffLimits { is_usual: true, max_slowdown: 0.1, allowance: 0.15, tolerance: None, max_drop: 0.01, phases };
        Diff::between(&[watched(4000.0, 3.0)], &[watched(wall_ms, call_ms)], limits).unwrap().regression
    };
    assert_eq!([fails(500.0, 4.0), fails(4000.0, 4.0), fails(500.0, 7.0)], [false, true, true]);
}

#[test]
fn a_slowdown_must_be_beyond_both_the_limit_and_the_allowance() {
    let fails = |limit, allowance| {
        diff(limit, allowance, |new| new.candidates[0] = candidate("cuda", 100.0, 1.3)).unwrap().regression
    };
    assert_eq!([fails(0.1, 0.15), fails(0.4, 0.15), fails(0.1, 0.4)], [true, false, false]);
    assert_eq!(
        regressions(|gpu| *gpu = candidate("cuda", 200.0, 1.0)),
        ["cuda is 100% slower in its first result: 100 ms -> 200 ms."]
    );
}

#[test]
fn noise_and_other_phases_do_not_gate() {
    assert_eq!(regressions(|gpu| gpu.rounds = [0.9, 3.0, 1.0, 2.0, 1.4].map(|ms| round(100.0, ms)).into()), [""; 0]);
    assert_eq!(regressions(|gpu| gpu.rounds.iter_mut().for_each(|round| round.startup.first_run_ms = 5.0)), [""; 0]);
}

#[test]
fn a_candidate_that_stops_working_is_a_regression() {
    let on_cpu = Operator { provider: "CPUExecutionProvider".into(), op: "Conv".into(), nodes: 1, ms: None };
    assert!(regressions(|gpu| gpu.status = Status::Unavailable)[0].contains("no longer runs"));
    assert!(regressions(|gpu| gpu.operators.push(on_cpu))[0].contains("falls back to another provider for Conv"));
    assert!(
        regressions(|gpu| gpu.placement = [("CPUExecutionProvider".into(), 7)].into())[0]
            .contains("7 nodes, up from 0")
    );
    assert!(regressions(|gpu| gpu.agreement = Some(Agreement::default()))[0].contains("other outputs"));
    assert!(regressions(|gpu| *gpu = candidate("cpu", 100.0, 1.0))[0].contains("not in the new record"));
}

#[test]
fn what_changed_is_named_and_other_work_is_refused() {
    let upgraded = diff(0.1, 0.15, |new| {
        new.candidates[0] = candidate("cuda:runtime=1.32.0", 100.0, 1.0);
        new.machine.nvidia.driver = Some(Driver { version: Some("580.1".into()), cuda: (13, 0) });
    });
    let upgraded = upgraded.unwrap();
    assert_eq!(upgraded.changes, ["driver: none -> 580.1", "options: cuda -> cuda:runtime=1.32.0"]);
    assert!(!upgraded.regression);
    let refusal = diff(0.1, 0.15, |new| new.settings.gap_ms = Some(33.0)).unwrap_err().to_string();
    assert!(refusal.contains("the gap was none and is 33.0 ms"), "{refusal}");
}

#[test]
fn a_slowdown_that_noise_may_explain_is_not_judged() {
    let found =
        diff(0.1, 0.15, |new| new.candidates[0].rounds = [0.9, 3.0, 1.0, 2.0, 1.4].map(|ms| round(100.0, ms)).into());
    assert!(matches!(&found.unwrap().not_judged[..], [only] if only.contains("+40%): the interval is too wide")));
    assert_eq!(diff(0.1, 0.15, |_| ()).unwrap().not_judged, [""; 0]);
}

#[test]
fn the_tail_and_the_memory_gate_on_their_own() {
    let with = |tail_ms: f64, megabytes: u64| {
        let mut own = candidate("cpu", 100.0, 1.0);
        for (index, round) in own.rounds.iter_mut().enumerate() {
            round.blocks[1] = block(BlockKind::Steady, &[&[1.0; 95][..], &[tail_ms; 5]].concat());
            round.usage.peak_memory_bytes = Some((megabytes + index as u64) * 1_000_000);
        }
        record([own])
    };
    let found = |phase, new: &Record| {
        Diff::between(
            &[with(2.0, 100)],
            std::slice::from_ref(new),
            DiffLimits {
                is_usual: false,
                max_slowdown: 0.1,
                allowance: 0.15,
                tolerance: None,
                max_drop: 0.01,
                phases: vec![phase],
            },
        )
        .unwrap()
        .regressions
    };
    let worse = with(6.0, 205);
    let alike = with(2.1, 105);
    assert_eq!(found(Gated::P99, &worse), ["cpu is 200% slower in its p99: 2.00 ms -> 6.00 ms."]);
    assert_eq!(found(Gated::Memory, &worse), ["cpu takes 100% more host memory: 104 MB -> 210 MB."]);
    assert!(
        [found(Gated::Steady, &worse), found(Gated::P99, &alike), found(Gated::Memory, &alike)].concat().is_empty()
    );
}
