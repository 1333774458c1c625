use crate::analysis::Compared;
use crate::analysis::program::Program;
use crate::record::Record;
use crate::record::made_up::{candidate, record};
use crate::record::watched::Replayed;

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
        let provider = "CPUExecutionProvider".to_owned();
        let seen = Replayed { name: place.to_string(), created: 1, calls: 1, provider, ..Replayed::default() };
        let candidates: Vec<_> = ["cpu", "cuda"].into_iter().zip(costs).map(on).collect();
        Compared::from_record(Record { replayed: Some(seen), ..record(candidates) })
    };
    let parts: Vec<_> = models.iter().enumerate().map(part).collect();
    Program::of(&parts.iter().collect::<Vec<_>>()).unwrap().models.into_iter().map(|choice| choice.best).collect()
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
