use crate::decide::{Caveat, Decision, Reason};
use crate::explain::Explanation;
use crate::model::Precision;
use crate::record::made_up::{candidate, record};
use crate::record::{Candidate, Conversion, Copies, Record, Replayed};

/// Of a program that makes so many calls on the default `cpu`.
fn replay(name: &str, calls: u64, mut candidates: Vec<Candidate>) -> Record {
    candidates.iter_mut().for_each(|own| own.as_seen = Some(own.spec == "cpu"));
    let provider = "CPUExecutionProvider".to_owned();
    let seen = Replayed { name: name.to_owned(), created: 1, calls, provider, ..Replayed::default() };
    Record { replayed: Some(seen), ..record(candidates) }
}

fn decided(candidates: Vec<Candidate>) -> (Decision, String) {
    let Explanation { decision, headline, .. } = Explanation::new(vec![replay("a.onnx", 1000, candidates)]);
    (decision, headline)
}

/// For each model, on cpu and on cuda: what a process pays once, and what the model pays itself.
fn best(models: &[[(f64, f64); 2]]) -> Vec<String> {
    let part = |(place, costs): (usize, &[(f64, f64); 2])| {
        let on = |(spec, &(once_ms, own_ms)): (&str, &(f64, f64))| {
            let mut one = candidate(spec, own_ms, 1.0);
            for round in &mut one.rounds {
                (round.startup.provider_ms, round.startup.libraries_ms) = (once_ms, Some(once_ms));
            }
            one
        };
        replay(&place.to_string(), 1, ["cpu", "cuda"].into_iter().zip(costs).map(on).collect())
    };
    let program = Explanation::new(models.iter().enumerate().map(part).collect()).decision.program;
    program.unwrap().models.into_iter().map(|choice| choice.best.unwrap()).collect()
}

#[test]
fn a_cost_that_only_one_model_pays_moves_only_that_model() {
    assert_eq!(best(&[[(1000.0, 100.0), (0.0, 500.0)], [(0.0, 100.0), (0.0, 400.0)]]), ["cuda", "cpu"]);
}

#[test]
fn a_device_is_set_up_once_for_all_the_models() {
    let model = [(0.0, 500.0), (600.0, 100.0)];
    assert_eq!(best(&[model]), ["cpu"]);
    assert_eq!(best(&[model, model]), ["cuda", "cuda"]);
}

#[test]
fn the_programs_own_set_up_is_the_baseline_wherever_it_stands() {
    let (decision, said) = decided(vec![candidate("cpu:threads=1", 100.0, 5.0), candidate("cpu", 100.0, 5.0)]);
    assert_eq!((decision.choice.as_deref(), &decision.baseline[..]), (Some("cpu"), "cpu"));
    assert!(said.starts_with("Keep a.onnx on cpu:") && !said.contains("threads"), "{said}");

    let (decision, said) = decided(vec![candidate("cpu:threads=1", 100.0, 1.0), candidate("cpu", 100.0, 5.0)]);
    assert_eq!(decision.choice.as_deref(), Some("cpu:threads=1"));
    assert!(said.contains("falls from 5.09 s to 1.10 s"), "{said}");

    let (decision, _) = decided(vec![candidate("cpu:threads=1", 100.0, 5.0)]);
    assert_eq!((decision.choice, decision.reason, &decision.baseline[..]), (None, Reason::NoBaseline, "cpu"));
}

#[test]
fn what_changes_the_model_gets_no_choice_without_the_original() {
    let half = Candidate { precision: Precision::Fp16, ..candidate("tensorrt:fp16=1", 100.0, 1.0) };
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
    let mut bound = Candidate { on_device: true, ..candidate("cuda:io=device", 100.0, 1.0) };
    let [upload_ms, compute_ms, download_ms] = [1.5, 1.0, 0.5].map(|ms| vec![ms; 3]);
    bound.details.copies = Some(Copies { upload_ms, compute_ms, download_ms, call_ms: Vec::new() });
    let all = vec![candidate("cpu", 100.0, 2.0), candidate("cuda", 100.0, 3.0), bound];

    let (decision, _) = decided(all.clone());
    assert_eq!(decision.choice.as_deref(), Some("cpu"));
    assert!(decision.caveats.contains(&Caveat::CopiesCharged { candidate: "cuda:io=device".to_owned(), ms: 2.0 }));
    let totals: Vec<_> = decision.program.unwrap().models[0].totals.iter().map(|total| total.ms.round()).collect();
    assert_eq!(totals, [2098.0, 3097.0, 3097.0]);

    let comparison = Explanation::new(vec![record(all)]);
    assert_eq!(comparison.decision.choice.as_deref(), Some("cpu"));
    assert!((comparison.parts[0].as_timed()[2].steady.speedup - 3.0).abs() < 0.02);
}

#[test]
fn one_round_gives_no_choice() {
    let mut two = vec![candidate("cpu", 100.0, 5.0), candidate("cuda", 100.0, 1.0)];
    two.iter_mut().for_each(|own| own.rounds.truncate(1));
    let (decision, _) = decided(two);
    assert_eq!((decision.choice, decision.reason), (None, Reason::TooFewRounds));
    assert_eq!(decision.program.unwrap().models[0].best, None);
}
