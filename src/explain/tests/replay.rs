use crate::decide::{Caveat, Decision, Reason};
use crate::explain::Explanation;
use crate::model::Precision;
use crate::record::made_up::{candidate, record};
use crate::record::{Candidate, Conversion, Copies, Record, Replayed, Subject};

/// Of a program that makes so many calls on the default `cpu`.
fn replay(name: &str, calls: u64, mut candidates: Vec<Candidate>) -> Record {
    candidates.iter_mut().for_each(|candidate| candidate.as_seen = Some(candidate.spec == "cpu"));
    let provider = "CPUExecutionProvider".to_owned();
    let seen = Replayed { name: name.to_owned(), created: 1, calls, provider, ..Replayed::default() };
    Record { subject: Subject::Capture(seen), candidates, ..Record::default() }
}

fn decided(candidates: Vec<Candidate>) -> (Decision, String) {
    let Explanation { decision, headline, .. } = Explanation::new(vec![replay("a.onnx", 1000, candidates)]);
    (decision, headline)
}

#[test]
fn each_model_gets_what_suits_its_own_number_of_calls_and_the_program_gets_no_figure() {
    let model = |name: &str, calls| {
        let mut record = replay(name, calls, vec![candidate("cpu", 100.0, 5.0), candidate("cuda", 600.0, 1.0)]);
        record.name_with_model();
        record
    };
    let explanation = Explanation::new(vec![model("rare.onnx", 10), model("busy.onnx", 1000)]);
    assert_eq!(explanation.headline, "Try rare.onnx on cpu, and busy.onnx on cuda.");
    assert_eq!(explanation.decision.choice.as_deref(), Some("cuda busy.onnx"));
    // 100 + 999 x 5 ms, against 600 + 999 x 1 ms.
    let said = explanation.reasons().iter().map(ToString::to_string).collect::<String>();
    assert!(said.contains("busy.onnx: a start and 1,000 calls are then 3.2x as fast"), "{said}");
    assert!(explanation.next.unwrap().to_string().ends_with("after --: epbench -- COMMAND"));
}

#[test]
fn the_programs_own_set_up_is_the_baseline_wherever_it_stands() {
    let (decision, said) = decided(vec![candidate("cpu:threads=1", 100.0, 5.0), candidate("cpu", 100.0, 5.0)]);
    assert_eq!((decision.choice.as_deref(), &decision.baseline[..]), (Some("cpu"), "cpu"));
    assert!(said.starts_with("Keep a.onnx on cpu:") && !said.contains("threads"), "{said}");

    let (decision, said) = decided(vec![candidate("cpu:threads=1", 100.0, 1.0), candidate("cpu", 100.0, 5.0)]);
    assert_eq!(decision.choice.as_deref(), Some("cpu:threads=1"));
    assert_eq!(said, "Try a.onnx on cpu:threads=1.");
    assert!((decision.gain.unwrap().speedup - 5095.0 / 1099.0).abs() < 0.02);

    let (decision, _) = decided(vec![candidate("cpu:threads=1", 100.0, 5.0)]);
    assert_eq!((decision.choice, decision.reason, &decision.baseline[..]), (None, Reason::NoBaseline, "cpu"));
}

#[test]
fn what_changes_the_model_gets_no_choice_without_the_original() {
    let mut half = candidate("tensorrt:fp16=1", 100.0, 1.0);
    half.setup.precision = Precision::Fp16;
    let mut converted = candidate("cpu:convert=fp16", 100.0, 1.0);
    converted.model.conversion = Some(Conversion { from: "a.onnx".to_owned(), ..Conversion::default() });
    for variant in [converted, half, candidate("cpu:model=other.onnx", 100.0, 1.0)] {
        let (decision, _) = decided(vec![variant.clone()]);
        assert_eq!((decision.choice, decision.reason), (None, Reason::NoOriginal));
        assert_eq!(decided(vec![variant, candidate("cpu", 100.0, 5.0)]).0.choice.as_deref(), Some("cpu"));
    }
}

#[test]
fn copies_are_charged_in_a_replay_and_in_a_comparison() {
    let mut bound = candidate("cuda:io=device", 100.0, 1.0);
    bound.setup.on_device = true;
    let [upload_ms, compute_ms, download_ms] = [1.5, 1.0, 0.5].map(|ms| vec![ms; 3]);
    bound.details.copies = Some(Copies { upload_ms, compute_ms, download_ms, call_ms: Vec::new() });
    let all = vec![candidate("cpu", 100.0, 2.0), candidate("cuda", 100.0, 3.0), bound];

    let (decision, _) = decided(all.clone());
    assert_eq!(decision.choice.as_deref(), Some("cpu"));
    assert!(decision.caveats.contains(&Caveat::CopiesCharged { candidate: "cuda:io=device".to_owned(), ms: 2.0 }));

    let comparison = Explanation::new(vec![record(all)]);
    let totals: Vec<_> = comparison.parts[0].rows().iter().map(|row| row.figures.total(1000).round()).collect();
    assert_eq!(totals, [2098.0, 3097.0, 3097.0]);
    assert_eq!(comparison.decision.choice.as_deref(), Some("cpu"));
    assert!((comparison.parts[0].as_timed()[2].steady.speedup - 3.0).abs() < 0.02);
}

#[test]
fn one_round_gives_no_choice() {
    let mut two = vec![candidate("cpu", 100.0, 5.0), candidate("cuda", 100.0, 1.0)];
    two.iter_mut().for_each(|candidate| candidate.rounds.truncate(1));
    let (decision, _) = decided(two);
    assert_eq!((decision.choice, decision.reason), (None, Reason::TooFewRounds));
    assert_eq!(decision.models[0].best, None);
}
