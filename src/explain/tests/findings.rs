use super::explained;
use crate::analysis::Compared;
use crate::explain::ceiling;
use crate::machine::{Gpu, GpuState};
use crate::model::Element;
use crate::record::floors::{Floors, NodeFloor};
use crate::record::made_up::{block, candidate, record, round};
use crate::record::{
    Agreement, Block, BlockKind, Candidate, Copies, FindingCode, ImageTimes, Images, InputFacts, Operator,
    OtherPrograms, Record, Round,
};
use crate::text::json;

/// A record in which nothing is wrong, but for `change` to its GPU's row.
fn changed(change: impl FnOnce(&mut Candidate)) -> Record {
    let mut gpu = candidate("cuda", 100.0, 1.0);
    change(&mut gpu);
    record([candidate("cpu", 100.0, 5.0), gpu])
}

fn in_each_round(change: impl Fn(&mut Round)) -> Record {
    changed(|gpu| gpu.rounds.iter_mut().for_each(change))
}

/// `make` gives the record with the evidence for `shown`, and one without it for `absent`.
#[track_caller]
fn check<T>(code: &str, [shown, absent]: [T; 2], evidence: &str, make: impl Fn(T) -> Record) {
    let found = |value| explained(make(value)).findings.into_iter().find(|finding| json::name(finding.code) == code);
    let finding = found(shown).expect("the finding");
    assert!(finding.evidence.contains(evidence) && !finding.advice.0.is_empty(), "{finding:?}");
    assert_eq!(found(absent), None);
}

#[test]
fn a_plain_record_has_none() {
    assert_eq!(explained(changed(|_| ())).findings, []);
}

#[test]
fn startup_dominates() {
    check("startup-dominates", [572.0, 100.0], "571 of 572 ms", |start| {
        changed(|gpu| *gpu = candidate("cuda", start, 1.0))
    });
}

#[test]
fn engine_build() {
    check("engine-build", [90_000.0, 110.0], "engine, and takes 90.0 s in place of 100 ms", |ever| {
        changed(|gpu| *gpu = Candidate { priming: Some(round(ever, 1.0)), ..candidate("tensorrt", 100.0, 1.0) })
    });
}

#[test]
fn cache_helps() {
    check("cache-helps", [3_000_000, 0], "7.00 s with an empty cache, and 100 ms with its cache of 3 MB", |bytes| {
        changed(|gpu| (gpu.priming, gpu.details.cache_bytes) = (Some(round(7000.0, 1.0)), bytes))
    });
}

#[test]
fn slow_warmup() {
    check("slow-warmup", [400.0, 3.0], "epbench cannot tell where 399 of 400 ms go", |ms| {
        in_each_round(|round| round.startup.first_run_ms = ms)
    });
}

#[test]
fn partial_placement() {
    check("partial-placement", ["CPUExecutionProvider", "CUDAExecutionProvider"], "2 Resize on cpu", |provider| {
        changed(|gpu| {
            gpu.operators.push(Operator { provider: provider.into(), op: "Resize".into(), nodes: 2, ms: None })
        })
    });
}

#[test]
fn copy_bound() {
    check("copy-bound", [0.6, 0.01], "0.600 ms on upload", |upload| {
        let copies =
            Copies { upload_ms: vec![upload], compute_ms: vec![0.3], download_ms: vec![0.1], call_ms: Vec::new() };
        changed(|gpu| gpu.details.copies = Some(copies))
    });
}

#[test]
fn a_split_is_given_only_if_it_adds_up_and_then_makes_the_steady_call() {
    let analysed = |[upload, compute, download, call]: [f64; 4]| {
        let [upload_ms, compute_ms, download_ms, call_ms] = [upload, compute, download, call].map(|ms| vec![ms; 3]);
        explained(changed(|gpu| gpu.details.copies = Some(Copies { upload_ms, compute_ms, download_ms, call_ms })))
    };
    let split = analysed([0.5, 0.4, 0.25, 1.1]).rows()[1].figures.copies.unwrap();
    assert_eq!([split.upload_ms, split.compute_ms, split.download_ms], [0.5, 0.25, 0.25]);
    for (times, said) in [
        ([0.5, 1.0, 0.5, 1.0], "2.00 ms when timed apart, against 1.00 ms"),
        ([0.3, 0.2, 0.3, 1.0], "0.800 ms when timed apart, against 1.00 ms"),
        ([1.0, 0.1, 1.0, 2.0], "2.10 ms when timed apart, against 1.00 ms"),
    ] {
        let analysis = analysed(times);
        assert!(analysis.rows()[1].figures.copies.is_none() && analysis.findings.is_empty(), "{times:?}");
        assert!(analysis.notes[0].text.contains(said), "{:?}", analysis.notes);
    }
}

#[test]
fn model_too_small() {
    check("model-too-small", [0.2, 1.5], "only 0.200 ms", |cpu| {
        record([candidate("cpu", 100.0, cpu), candidate("cuda", 100.0, 1.0)])
    });
}

#[test]
fn preprocess_bound() {
    check("preprocess-bound", [12.0, 0.2], "12.0 ms to decode", |decode_ms| {
        in_each_round(|round| round.images.push(ImageTimes { decode_ms, ..ImageTimes::default() }))
    });
}

#[test]
fn slow_after_idle() {
    check("slow-after-idle", [0.25, 0.99], "4.00x the 0.250 ms", |busy| {
        let mut made_up = in_each_round(|round| round.blocks.push(block(BlockKind::BackToBack, &[busy])));
        made_up.settings.gap_ms = Some(33.0);
        made_up
    });
}

#[test]
fn shape_change() {
    let with_shapes = |(new, repeated): (f64, f64)| {
        let of = |shape, kind, ms| Block { shape: Some(shape), ..block(kind, &[ms]) };
        let blocks = [
            of(1, BlockKind::NewShape, new),
            of(0, BlockKind::SameShape, repeated),
            of(1, BlockKind::SameShape, repeated),
        ];
        let mut made_up = in_each_round(|round| round.blocks.extend(blocks.clone()));
        made_up.candidates[1].model.inputs = vec![InputFacts {
            origin: None,
            values: Vec::new(),
            name: "x".into(),
            element: Element::Float32,
            shapes: vec![vec![1], vec![2]],
        }];
        made_up
    };
    check("shape-change", [(300.0, 1.0), (1.2, 1.0)], "new shape takes 300 ms", with_shapes);
    check("shape-change", [(0.1, 0.1), (1.0, 1.0)], "while 2 shapes alternate", with_shapes);
    assert!(
        explained(with_shapes((300.0, 1.0))).findings[0]
            .advice
            .to_string()
            .starts_with("2 warm-up calls, one for each shape,")
    );
}

#[test]
fn noisy_machine() {
    check("noisy-machine", [2.0, 1.05], "to 2.00 ms", |slow| changed(|gpu| gpu.rounds[..4].fill(round(100.0, slow))));
}

#[test]
fn gpu_shared() {
    check("gpu-shared", [2, 0], "by 2 other programs", |others| {
        let state = GpuState { other_processes: Some(others), peak_memory_bytes: Some(1), ..GpuState::default() };
        changed(|gpu| gpu.details.gpu = Some(state))
    });
}

#[test]
fn gpu_memory_full() {
    let cases = [[("Windows 11", 100), ("Windows 11", 2000)], [("Windows 11", 100), ("Linux", 100)]];
    for case in cases {
        check("gpu-memory-full", case, "7.9 GB of the GPU's 8.0 GB", |(os, free_megabytes): (&str, u64)| {
            let state = GpuState { free_memory_bytes: Some(free_megabytes * 1_000_000), ..GpuState::default() };
            let mut record = changed(|gpu| (gpu.details.gpu, gpu.setup.device.card) = (Some(state), Some(0)));
            record.machine.os = os.to_owned();
            record.machine.nvidia.gpus = vec![Gpu { memory_bytes: Some(8_000_000_000), ..Gpu::default() }];
            record
        });
    }
}

#[test]
fn outputs_differ() {
    check("outputs-differ", [false, true], "up to 50.0%", |agrees| {
        changed(|gpu| gpu.agreement = Some(Agreement { agrees, max_rel_error: 0.5, ..Agreement::default() }))
    });
}

#[test]
fn the_deciding_finding_comes_first_and_then_the_most_time_at_stake() {
    let copies =
        Some(Copies { upload_ms: vec![0.6], compute_ms: vec![0.3], download_ms: vec![0.1], call_ms: Vec::new() });
    let analysis = explained(changed(|gpu| {
        gpu.rounds = candidate("cuda", 300.0, 1.0).rounds;
        gpu.details.copies = copies;
        gpu.priming = Some(round(7000.0, 1.0));
        gpu.details.cache_bytes = 1;
    }));
    let codes: Vec<_> = analysis.findings.iter().map(|finding| json::name(finding.code)).collect();
    assert_eq!(codes, ["startup-dominates", "cache-helps", "copy-bound"]);
    assert!(analysis.findings[0].decides && analysis.findings[0].evidence.starts_with("cuda's first result is slow"));
}

#[test]
fn the_sample_photo_gives_no_finding() {
    check("preprocess-bound", [false, true], "to decode", |bundled| {
        let mut made_up =
            in_each_round(|round| round.images.push(ImageTimes { decode_ms: 12.0, ..ImageTimes::default() }));
        made_up.settings.images = Some(Images { count: 1, bundled });
        let image = explained(made_up.clone()).rows()[1].figures.phases.image.unwrap();
        assert_eq!(image.end_to_end.ms, 13.0);
        made_up
    });
}

#[test]
fn advice_fits_its_row() {
    let advice = |made_up, code: &str| {
        explained(made_up)
            .findings
            .into_iter()
            .find(|finding| json::name(finding.code) == code)
            .unwrap()
            .advice
            .to_string()
    };
    for (ms, expected) in [(0.05, "That is too little"), (0.6, "Export the model")] {
        let operator =
            Operator { provider: "CPUExecutionProvider".into(), op: "Resize".into(), nodes: 2, ms: Some(ms) };
        assert!(advice(changed(|gpu| gpu.operators.push(operator)), "partial-placement").starts_with(expected));
    }
    for (spec, suggests) in [("cuda", true), ("cuda:cudnn_conv_algo_search=HEURISTIC", false)] {
        let made_up = changed(|gpu| {
            *gpu = candidate(spec, 100.0, 1.0);
            gpu.rounds.iter_mut().for_each(|round| round.blocks.push(block(BlockKind::SameShape, &[0.1])));
        });
        assert_eq!(advice(made_up, "shape-change").contains("HEURISTIC"), suggests);
    }
}

#[test]
fn other_programs_count_from_a_quarter_of_a_core_and_a_tenth_of_the_machine() {
    let with =
        |(cores_used, cores)| Record { other_programs: Some(OtherPrograms { cores_used, cores }), ..changed(|_| ()) };
    check("machine-busy", [(0.9, 2), (0.2, 2)], "used 0.9 of 2 cores", with);
    check("machine-busy", [(4.0, 32), (1.0, 32)], "used 4.0 of 32 cores", with);
}

#[test]
fn a_profile_that_is_mostly_the_profiler_says_so_and_blames_no_node() {
    let said = |ms| {
        let operator = Operator { provider: "CUDAExecutionProvider".into(), op: "Sin".into(), nodes: 9, ms: Some(ms) };
        let nodes = vec![NodeFloor { name: "first".into(), op: "Sin".into(), ms, ..NodeFloor::default() }];
        let mut made_up = changed(|gpu| {
            gpu.operators.push(operator);
            gpu.details.floors = Some(Floors { floor_ms: 0.1, counted: 1.0, nodes, ..Floors::default() });
        });
        made_up.settings.profile = true;
        let sentence = ceiling::sentence(Compared::from_record(made_up.clone()).row("cuda").unwrap()).unwrap();
        let is_noted = explained(made_up).notes.iter().any(|note| note.text.contains("profiling itself dominates"));
        (is_noted, sentence.contains("first (Sin"))
    };
    assert_eq!([50.0, 1.3].map(said), [(true, false), (false, true)]);
}

#[test]
fn a_warm_up_that_measured_no_gain_is_not_advised() {
    let advice = |first_ms: f64| {
        let made_up = in_each_round(|round| {
            round.startup.first_run_ms = first_ms;
            round.blocks = vec![block(BlockKind::Warmup, &[101.0, 101.0]), block(BlockKind::Steady, &[1.0; 4])];
        });
        let findings = explained(made_up).findings;
        findings.iter().find(|finding| finding.code == FindingCode::SlowWarmup).unwrap().advice.to_string()
    };
    assert!(!advice(94.4).contains("warm-up call"), "{}", advice(94.4));
    let helps = in_each_round(|round| round.startup.first_run_ms = 94.4);
    assert!(explained(helps).findings[0].advice.to_string().contains("from 94.4 ms to 1.00 ms"));
}
