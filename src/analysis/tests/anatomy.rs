use crate::analysis::figures::anatomy;
use crate::provider::Paid;
use crate::record::made_up::candidate;
use crate::record::{LoadedLibrary, OperatorStart, SessionSteps, StartProfile};

#[test]
fn each_phase_is_shared_out_as_in_the_profile_and_the_rest_is_unexplained() {
    let operator = |op: &str, first_ms, second_ms| OperatorStart {
        provider: "CUDAExecutionProvider".into(),
        op: op.into(),
        nodes: 2,
        first_ms,
        warm_ms: 1.0,
        second_ms: Some(second_ms),
    };
    let steps = |reading_ms| SessionSteps { reading_ms, initialising_ms: 30.0, ..SessionSteps::default() };
    let mut gpu = candidate("cuda", 0.0, 0.0);
    gpu.rounds.iter_mut().for_each(|round| round.startup.libraries_ms = Some(40.0));
    gpu.details.start = Some(StartProfile {
        session_ms: 50.0,
        first: steps(20.0),
        second: Some(steps(5.0)),
        first_run_ms: 502.0,
        warm_run_ms: 2.0,
        operators: vec![operator("Conv", 401.0, 301.0), operator("Gemm", 51.0, 51.0)],
        loaded: Vec::new(),
    });
    // The medians of the session and of the first run's excess are twice the profiled ones.
    let causes = anatomy::split_by_cause(&gpu, [30.0, 240.0, 100.0, 1002.0], 2.0);
    let found: Vec<_> =
        causes.iter().map(|cause| (&cause.cause[..], cause.ms, cause.paid, cause.why.is_some())).collect();
    let expected = [
        ("runtime libraries", 30.0, Paid::Process, true),
        ("provider libraries", 40.0, Paid::Process, true),
        ("device context", 200.0, Paid::Process, true),
        ("first-session set-up", 30.0, Paid::Process, true),
        ("reading the model", 10.0, Paid::Session, true),
        ("optimising", 60.0, Paid::Session, true),
        ("Conv", 600.0, Paid::Shape, true),
        ("Conv", 200.0, Paid::Process, false),
        ("Gemm", 100.0, Paid::Session, false),
        ("a warm call", 2.0, Paid::Call, true),
        ("unexplained", 100.0, Paid::Unknown, false),
    ];
    assert_eq!(found, expected);
}

/// The causes of a first run in which 26 convolutions lose 550 ms, and these libraries appear.
fn first_run(second_ms: Option<f64>, loaded: &[&str]) -> Vec<(String, f64, Paid, String)> {
    let provider = "CUDAExecutionProvider".into();
    let op = "Conv".into();
    let mut gpu = candidate("cuda", 0.0, 0.0);
    gpu.details.start = Some(StartProfile {
        first_run_ms: 552.0,
        warm_run_ms: 2.0,
        operators: vec![OperatorStart { provider, op, nodes: 26, first_ms: 551.0, warm_ms: 1.0, second_ms }],
        loaded: loaded.iter().map(|&name| LoadedLibrary { name: name.into(), bytes: 1_000_000 }).collect(),
        ..StartProfile::default()
    });
    let causes =
        anatomy::split_by_cause(&gpu, [0.0, 0.0, 0.0, 552.0], 2.0).into_iter().filter(|cause| cause.paid != Paid::Call);
    causes.map(|cause| (cause.cause, cause.ms.round(), cause.paid, cause.why.unwrap_or_default())).collect()
}

#[test]
fn loading_is_told_from_planning_and_named_only_with_evidence() {
    let planning = ("Conv".to_owned(), 50.0, Paid::Shape, "its 26 convolutions each choose an algorithm".to_owned());
    for (loaded, cause, why) in [
        (
            &["cudnn_graph64_9.dll", "CUDNN_OPS64_9.DLL", "nvrtc64_120_0.dll"][..],
            "loading cuDNN",
            "its first Conv loads 2 parts of cuDNN (2 MB)",
        ),
        (&["libother.so"], "loading libraries", "it loads libother.so (1 MB)"),
        (&[], "Conv", ""),
    ] {
        let once = (cause.to_owned(), 500.0, Paid::Process, why.to_owned());
        assert_eq!(first_run(Some(51.0), loaded), [once, planning.clone()]);
    }
    let [(_, ms, paid, why)] = &first_run(None, &["libcudnn_cnn.so.9"])[..] else { panic!() };
    assert!((*ms, *paid) == (550.0, Paid::Unknown) && why.contains("of cuDNN (1 MB) and its 26 convolutions"), "{why}");
}
