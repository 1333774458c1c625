use crate::analysis::Rates;
use crate::record::capacity::TailVerdict::{self, Fails, Passes, Undecided};
use crate::record::capacity::{RateLevel, RateSearch, Tail};
use crate::record::made_up::{candidate, record};
use crate::record::{Agreement, Candidate, Slo};

const SLO: Slo = Slo { percentile: 0.99, limit_ms: 50.0 };

fn searched(name: &str, levels: &[(f64, f64, TailVerdict)]) -> Candidate {
    let level = |&(rate, percentile_ms, outcome): &(f64, f64, TailVerdict)| RateLevel {
        rate,
        latency: Tail { calls: 1000, percentile_ms, outcome, ..Tail::default() },
        ..RateLevel::default()
    };
    let search = RateSearch { levels: levels.iter().map(level).collect(), ..RateSearch::default() };
    Candidate { capacity: Some(search), ..candidate(name, 100.0, 5.0) }
}

fn opening(candidates: &[Candidate]) -> String {
    let mut record = record(candidates);
    record.job = crate::record::Job::Capacity(SLO);
    super::opening(record).join(" ")
}

#[test]
fn trials_that_contradict_each_other_widen_the_interval() {
    let levels =
        [(10.0, 9.0, Passes), (20.0, 80.0, Fails), (30.0, 25.0, Passes), (40.0, 50.0, Undecided), (50.0, 99.0, Fails)];
    let Rates { low, high, .. } = Rates::from_candidate(&searched("cpu", &levels), SLO);
    assert_eq!((low, high), (Some(10.0), Some(50.0)));
}

#[test]
fn the_highest_rate_with_the_right_outputs_is_recommended() {
    let cpu = searched("cpu", &[(100.0, 25.0, Passes), (200.0, 100.0, Fails)]);
    let cuda = searched("cuda", &[(300.0, 25.0, Passes), (500.0, 100.0, Fails)]);
    let level = searched("openvino", &[(90.0, 25.0, Passes), (110.0, 100.0, Fails)]);
    let wrong = Candidate { agreement: Some(Agreement::default()), ..cuda.clone() };
    let expected =
        "With p99 under 50 ms, cuda serves about 400 (300-500) requests a second, counting the model's calls alone.";
    assert_eq!(opening(&[cpu.clone(), cuda]), expected);
    let said = opening(&[cpu, level, wrong]);
    assert!(
        said.contains("cpu serves about 150 (100-200) requests a second, counting the model's calls alone. cpu is not clearly ahead of openvino"),
        "{said}"
    );
}

#[test]
fn a_rate_that_did_not_pass_is_not_given_and_a_late_generator_is_named() {
    let mut cpu = searched("cpu", &[(100.0, 49.0, Undecided)]);
    assert!(!opening(std::slice::from_ref(&cpu)).contains("requests late"));
    cpu.capacity.as_mut().unwrap().levels[0].late_ms = 20.0;
    let said = opening(&[cpu]);
    assert!(said.starts_with("epbench cannot tell which rate keeps p99 under 50 ms."), "{said}");
    assert!(said.contains("epbench sent some requests late at 100 a second, by up to 20.0 ms"), "{said}");
}
