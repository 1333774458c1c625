use crate::record::made_up::{candidate, record};
use crate::record::{Agreement, Candidate, Record};

fn said(record: Record) -> String {
    super::opening(record).remove(0)
}

fn for_rows(rows: &[(&str, f64, f64)]) -> String {
    said(record(rows.iter().map(|&(spec, start, steady)| candidate(spec, start, steady)).collect::<Vec<_>>()))
}

#[test]
fn each_outcome_has_its_sentence() {
    let cpu = ("cpu", 130.0, 5.0);
    for (other, expected) in [
        (("cuda", 572.0, 1.0), "Use cpu for fewer than about 110 calls, and cuda for more."),
        (("cuda", 50.0, 1.0), "Use cuda: it is 5.0x as fast as cpu once warm, and starts sooner."),
        (("cuda", 130.0, 1.0), "Use cuda: it is 5.0x as fast as cpu once warm."),
        (("cuda", 500.0, 25.0), "Use cpu: it is 5.0x as fast as cuda once warm, and starts sooner."),
        (("cuda", 500.0, 5.0), "Use cpu: it starts sooner, and no other is clearly faster once warm."),
        (("cuda", 130.0, 5.0), "No difference is clear between cpu and cuda. Use whichever is easier."),
    ] {
        assert_eq!(
            [for_rows(&[cpu, other]), for_rows(&[other, cpu]).replace("cuda and cpu", "cpu and cuda")],
            [expected; 2]
        );
    }
}

#[test]
fn a_middle_candidate_is_named_only_if_it_has_a_stretch() {
    let cpu = ("cpu", 130.0, 5.0);
    let cuda = ("cuda", 572.0, 1.0);
    let all = "Use cpu for fewer than about 110 calls, cuda for fewer than about 2,000 calls, and tensorrt for more.";
    assert_eq!(for_rows(&[cpu, cuda, ("tensorrt", 1572.0, 0.5)]), all);
    assert_eq!(
        for_rows(&[cpu, cuda, ("tensorrt", 400.0, 0.5)]),
        "Use cpu for fewer than about 62 calls, and tensorrt for more."
    );
}

#[test]
fn wrong_answers_and_too_few_rounds_recommend_nothing_false() {
    let wrong = Candidate { agreement: Some(Agreement::default()), ..candidate("cuda", 50.0, 1.0) };
    let of = |candidates: Vec<Candidate>| said(record(candidates));
    assert_eq!(
        of(vec![candidate("cpu", 130.0, 5.0), wrong.clone()]),
        "Use cpu, the only candidate that is known to give the right outputs."
    );
    assert!(of(vec![wrong]).starts_with("Use none"));
    let mut two = vec![candidate("cpu", 130.0, 5.0), candidate("cuda", 50.0, 1.0)];
    two.iter_mut().for_each(|candidate| candidate.rounds.truncate(2));
    assert!(of(two).starts_with("epbench cannot tell what to use from fewer than 3 rounds"));
}

#[test]
fn a_sweep_names_the_winner_of_each_load() {
    let at = |spec: &str, batch: usize, steady: f64| {
        let mut row = Candidate { name: format!("{spec} {batch}"), ..candidate(spec, 100.0, steady) };
        row.workload.batch = Some(batch);
        row
    };
    let rows = [
        at("cpu", 1, 1.0),
        at("cuda", 1, 2.0),
        at("cpu", 2, 2.0),
        at("cuda", 2, 2.0),
        at("cpu", 8, 8.0),
        at("cuda", 8, 2.0),
    ];
    let expected = "Once warm, use cpu for batch 1, and cuda for batch 8. For batch 2 no difference is clear.";
    assert_eq!(said(record(rows)), expected);
    let alone = said(record([at("cuda", 1, 2.0), at("cuda", 8, 2.0)]));
    assert_eq!(alone, "Use cuda 8: it does the most items a second, about 4000.");
}

#[test]
fn an_interval_that_says_nothing_is_not_printed() {
    use crate::text::units::telling;
    let bounds = [(0.0, 1e-6), (0.001, 1.9e9), (3.0, 4.0)].map(|(low, high)| telling(Some(low), Some(high)));
    assert_eq!(bounds, [None, None, Some((3.0, 4.0))]);
}
