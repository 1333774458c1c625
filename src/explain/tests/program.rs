//! What is made of a program's own runs.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;

use crate::analysis::comparison::stopping;
use crate::decide::{Caveat, Reason};
use crate::explain::Explanation;
use crate::record::made_up::{candidate, record};
use crate::record::{
    Candidate, Ending, Job, Looks, Measure, MeasuredProgram, ProgramRun, Record, Round, Subject, Tuning,
};

/// Each has its spec, and the time and the processor time of each of its runs.
fn program(measure: Measure, all: &[(&str, Vec<(f64, f64)>)]) -> Record {
    let run = |&(wall_ms, cpu_ms): &(f64, f64)| Round {
        run: Some(ProgramRun { wall_ms, cpu_ms, exit: Some(0), ..ProgramRun::default() }),
        ..Round::default()
    };
    let one = |(spec, runs): &(&str, Vec<_>)| Candidate {
        rounds: runs.iter().map(run).collect(),
        ..candidate(spec, 2.0, 1.0)
    };
    let mut record = record(all.iter().map(one).collect::<Vec<_>>());
    record.settings.looks = Looks::FromFour;
    Record {
        subject: Subject::Program(MeasuredProgram { command: vec!["app".to_owned()], measure, ..Default::default() }),
        ..record
    }
}

fn steady(wall_ms: f64, cpu_ms: f64, rounds: usize) -> Vec<(f64, f64)> {
    let wobble = |round: usize| 1.0 + 0.002 * ((round + wall_ms as usize / 100) % 3) as f64;
    (0..rounds).map(|round| (wall_ms * wobble(round), cpu_ms * wobble(round))).collect()
}

#[test]
fn the_goal_decides_and_what_it_costs_is_said() {
    let runs = [("as-is", steady(1000.0, 2000.0, 5)), ("as-is:threads=1", steady(1500.0, 1000.0, 5))];
    let by_time = Explanation::new(vec![program(Measure::Time, &runs)]);
    assert_eq!((by_time.decision.choice.as_deref(), by_time.decision.reason), (Some("as-is"), Reason::NoneFaster));

    let Explanation { decision, headline, warnings, next, .. } = Explanation::new(vec![program(Measure::Cpu, &runs)]);
    assert!(
        headline.starts_with("Run the program with as-is:threads=1: its processor time is 1.00 s in place of 2.00 s")
    );
    assert!(matches!(decision.caveats[..], [Caveat::Costs { measure: Measure::Time, .. }]));
    assert_eq!(warnings[0].to_string(), "In return it takes 1.5x as long.");
    assert!(next.unwrap().to_string().ends_with("epbench with as-is:threads=1 -- app"));
}

#[test]
fn neither_two_rounds_nor_one_percent_make_a_winner() {
    for (other, reason) in [(steady(500.0, 1.0, 2), Reason::TooFewRounds), (steady(990.0, 1.0, 9), Reason::NoneFaster)]
    {
        let runs = [("as-is", steady(1000.0, 1.0, other.len())), ("cuda", other)];
        assert_eq!(Explanation::new(vec![program(Measure::Time, &runs)]).decision.reason, reason);
    }
}

#[test]
fn a_gain_that_is_not_confirmed_is_no_reason_to_keep_the_program() {
    let noisy = [500.0, 1100.0, 600.0].map(|ms| (ms, 1.0)).to_vec();
    let record = program(Measure::Time, &[("as-is", steady(1000.0, 1.0, 3)), ("as-is:rewrite=1", noisy)]);
    let job = Job::Tune(Box::new(Tuning { tested: 4, ..Tuning::default() }));
    let Explanation { headline, next, .. } = Explanation::new(vec![Record { job, ending: Ending::Budget, ..record }]);
    assert_eq!(headline, "epbench cannot tell yet whether a change helps.");
    assert!(next.unwrap().to_string().ends_with("epbench --ep as-is:rewrite=1 --rounds 10 -- app"));
}

/// Runs spread by 8%, lean to the slow side, and stall now and then. The rule is the real one.
#[test]
fn identical_set_ups_seldom_have_a_winner() {
    const COMPARISONS: u64 = 400;
    let has_a_winner = |&seed: &u64| {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let mut runs: Vec<_> = ["as-is", "as-is:label=b", "as-is:label=c"].map(|spec| (spec, Vec::new())).into();
        for rounds in 1.. {
            for (_, own) in &mut runs {
                let [noise, lean] = [(); 2].map(|()| 0.08 * random.sample::<f64, _>(StandardNormal));
                own.push((1000.0 * (noise + lean.abs()).exp() * if random.random_bool(0.05) { 2.0 } else { 1.0 }, 1.0));
            }
            let ending = if rounds == 15 { Ending::Budget } else { Ending::Clear };
            let record = Record { ending, ..program(Measure::Time, &runs) };
            if rounds == 15 || (stopping::is_look(rounds) && stopping::is_clear(&record)) {
                return Explanation::new(vec![record]).decision.gain.is_some();
            }
        }
        false
    };
    assert!((0..COMPARISONS).filter(has_a_winner).count() as u64 <= COMPARISONS / 20);
}
