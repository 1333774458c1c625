use super::{explained, opening};
use crate::analysis::{Payoff, Verdict};
use crate::explain::part::Part;
use crate::failure::Code;
use crate::machine::Driver;
use crate::record::made_up::{block, candidate, record, round};
use crate::record::{Agreement, BlockKind, Candidate};

fn against_cpu(other: Candidate) -> Part {
    explained(record([candidate("cpu", 130.0, 5.0), other]))
}

#[test]
fn a_slow_start_pays_off_at_the_known_count() {
    // 130 + 5 (n - 1) > 572 + (n - 1) from n = 112.
    let analysis = against_cpu(candidate("cuda", 572.0, 1.0));
    let pair = &analysis.comparisons[0];
    assert_eq!((pair.steady.verdict, pair.first_result.verdict), (Verdict::Faster, Verdict::Slower));
    assert!((pair.steady.speedup - 5.0).abs() < 0.02, "{pair:?}");
    assert_eq!((pair.break_even.status, pair.break_even.runs), (Payoff::After, Some(112)));
    assert!(pair.break_even.low <= Some(112) && pair.break_even.high >= Some(112));
    assert_eq!(opening(analysis.record.clone())[0], "Use cpu for fewer than about 110 calls, and cuda for more.");
}

#[test]
fn the_break_even_counts_warm_up_and_uses_the_mean() {
    let mut gpu = candidate("cuda", 572.0, 1.0);
    for made_up in &mut gpu.rounds {
        let warm_up = block(BlockKind::Warmup, &[102.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]);
        made_up.blocks = vec![warm_up, block(BlockKind::Steady, &[1.0, 1.0, 1.0, 5.0])];
    }
    // 130 + 5 (n - 1) > 572 + 100 + 2 (n - 1) from n = 182.
    let analysis = against_cpu(gpu);
    assert_eq!(analysis.comparisons[0].break_even.runs, Some(182));
    let figures = analysis.rows()[1].figures;
    assert_eq!((figures.phases.warmup.runs, figures.phases.steady.ms, figures.latency.mean), (1, 1.0, 2.0));
}

#[test]
fn the_other_break_evens_have_their_names() {
    let status = |start, steady| against_cpu(candidate("cuda", start, steady)).comparisons[0].break_even.status;
    assert_eq!(
        [status(50.0, 1.0), status(500.0, 9.0), status(500.0, 5.0)],
        [Payoff::Always, Payoff::Never, Payoff::Undecided]
    );
}

#[test]
fn an_engine_build_gets_a_break_even_of_its_own() {
    let analysis = against_cpu(Candidate { priming: Some(round(40_132.0, 1.0)), ..candidate("tensorrt", 572.0, 1.0) });
    assert_eq!(analysis.comparisons[0].first_ever_break_even.unwrap().runs, Some(10_002));
}

#[test]
fn many_calls_in_two_processes_are_no_evidence() {
    let mut two = record([candidate("cpu", 130.0, 5.0), candidate("cuda", 572.0, 1.0)]);
    two.candidates.iter_mut().for_each(|candidate| candidate.rounds.truncate(2));
    let steady = explained(two).comparisons[0].steady;
    assert_eq!((steady.verdict, steady.low, steady.high), (Verdict::Undecided, None, None));
}

#[test]
fn tails_keep_outliers_and_need_enough_calls() {
    let latency = |calls: usize| {
        let mut cpu = candidate("cpu", 130.0, 5.0);
        cpu.rounds[0].blocks.push(block(BlockKind::Steady, &vec![900.0; calls]));
        explained(record([cpu])).rows()[0].figures.latency
    };
    assert_eq!((latency(1).max, latency(1).p99), (900.0, None));
    assert_eq!((latency(258).p90, latency(258).p99), (Some(900.0), None));
    assert_eq!(latency(259).p99, Some(900.0));
}

#[test]
fn a_candidate_that_failed_or_disagrees_is_never_recommended() {
    let fast = || candidate("cuda", 50.0, 1.0);
    let mut failed = fast();
    failed.fail(Code::Crashed.because("it crashed in round 11"));
    for other in [failed, Candidate { agreement: Some(Agreement::default()), ..fast() }] {
        let said = opening(against_cpu(other).record.clone());
        assert!(said[0].starts_with("Use cpu, the only") && !said.concat().contains("faster"), "{said:?}");
    }
}

#[test]
fn an_unmeasured_card_comes_first_with_its_fix() {
    let mut absent = Candidate { rounds: Vec::new(), ..candidate("cuda", 2.0, 1.0) };
    absent.fail(Code::NotInstalled.because("it is not installed").run("epbench setup cuda".into(), " (2 GB)"));
    let mut made_up = record([candidate("cpu", 130.0, 5.0), absent]);
    made_up.machine.nvidia.card_present = true;
    assert!(opening(made_up.clone())[0].contains("Install its driver"));
    made_up.machine.nvidia.driver = Some(Driver::default());
    assert!(
        opening(made_up)[0].ends_with(" The NVIDIA card in this machine was not measured. Run: epbench setup cuda")
    );
}
