//! Seeded comparisons on a made-up machine that drifts, stalls and gives each process its own
//! offset, paced and stopped by the real rules. `cargo test simulation -- --nocapture` prints the figures.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;

use crate::analysis::comparison::compared::{figures_of, pairs};
use crate::analysis::comparison::pair::Question;
use crate::analysis::comparison::stopping;
use crate::analysis::{Estimate, Figures, Verdict};
use crate::record::made_up::{block, candidate, record, round};
use crate::record::{BlockKind, Candidate, Ending, Looks, Record, Round};
use crate::stats;

const COMPARISONS: u64 = 2000;
const MOST_ROUNDS: usize = 30;

struct Machine {
    random: Pcg64Mcg,
    drift: f64,
}

impl Machine {
    fn new(seed: u64) -> Self {
        let mut machine = Self { random: Pcg64Mcg::seed_from_u64(seed), drift: 0.0 };
        machine.drift = machine.normal(0.08);
        machine
    }

    fn normal(&mut self, spread: f64) -> f64 {
        spread * self.random.sample::<f64, _>(StandardNormal)
    }

    /// Skewed to the right, and now and then stalled.
    fn noise(&mut self, spread: f64, stalls: f64) -> f64 {
        let stall = if self.random.random_bool(stalls) { self.random.random_range(1.3..3.0) } else { 1.0 };
        (self.normal(spread) + self.normal(spread).abs()).exp() * stall
    }

    /// One process of each (first result, steady). The shorter its warm calls, the less drift its turns cancel.
    fn round(&mut self, truths: &[(f64, f64)], steady_ms: f64) -> Vec<Round> {
        // Neighbouring rounds are correlated by a half, and the spread stays at 8%.
        self.drift = 0.5 * self.drift + self.normal(0.08 * 0.75f64.sqrt());
        let process = |&(start, steady): &(f64, f64)| {
            let between_turns = self.normal(0.015 * (stopping::MOST_STEADY_MS / steady_ms - 1.0).sqrt()).exp();
            let level = steady * self.drift.exp() * self.noise(0.02, 0.02) * between_turns;
            let mut process = round(start * self.drift.exp() * self.noise(0.06, 0.05), level * self.noise(0.15, 0.05));
            let calls: Vec<_> = (0..9).map(|_| level * self.noise(0.03, 0.03)).collect();
            process.blocks = vec![block(BlockKind::Warmup, &[level; 6]), block(BlockKind::Steady, &calls)];
            process
        };
        truths.iter().map(process).collect()
    }

    fn measure(&mut self, truths: &[(f64, f64)], mut is_over: impl FnMut(&Record, usize) -> Option<Ending>) -> Record {
        let empty = |index| Candidate { rounds: Vec::new(), ..candidate(&format!("cpu:label={index}"), 2.0, 1.0) };
        let mut made_up = Record { ending: Ending::Clear, ..record((0..truths.len()).map(empty).collect::<Vec<_>>()) };
        made_up.settings.looks = Looks::FromThree;
        let mut steady_ms = 0.0;
        for done in 1.. {
            // Later rounds would hardly change it.
            if done <= MOST_ROUNDS {
                steady_ms = stopping::steady_ms([&made_up.candidates[0], &made_up.candidates[1]], &made_up.settings);
            }
            made_up
                .candidates
                .iter_mut()
                .zip(self.round(truths, steady_ms))
                .for_each(|(candidate, round)| candidate.rounds.push(round));
            if let Some(ending) = is_over(&made_up, done) {
                made_up.ending = ending;
                break;
            }
        }
        made_up
    }

    /// With a budget that ends after 5 to 30 rounds.
    fn compare(&mut self, truths: &[(f64, f64)]) -> Record {
        let budget = self.random.random_range(5..=MOST_ROUNDS);
        self.measure(truths, |so_far, done| {
            if done >= budget {
                Some(Ending::Budget)
            } else {
                (stopping::is_look(done) && stopping::is_clear(so_far)).then_some(Ending::Clear)
            }
        })
    }
}

#[test]
fn identical_candidates_rarely_get_a_winner() {
    let has_winner = |&seed: &u64| {
        let made_up = Machine::new(seed).compare(&vec![(100.0, 4.0); 2 + seed as usize % 3]);
        let questions = [Question::FirstCall, Question::FirstResult, Question::Steady];
        let comparisons = pairs(&made_up, &figures_of(&made_up));
        comparisons
            .iter()
            .any(|pair| questions.iter().any(|&question| pair.speedup(question).verdict != Verdict::Undecided))
    };
    let share = (0..COMPARISONS).filter(has_winner).count() as f64 / COMPARISONS as f64;
    println!("false winners: {:.1}%", 100.0 * share);
    assert!(share <= 0.05, "{share}");
}

#[test]
fn intervals_cover_the_truth_when_measuring_stops() {
    const TRUTHS: [(f64, f64); 2] = [(100.0, 4.0), (400.0, 3.0)];
    // The long-run medians and totals are those of a very long comparison.
    let long = Machine::new(COMPARISONS).measure(&TRUTHS, |_, done| (done == 20_000).then_some(Ending::Rounds));
    let [cpu, gpu] = [0, 1].map(|index| Figures::from_candidate(&long.candidates[index]).unwrap());
    let lead = |answers| stats::trimmed_mean(&cpu.totals(answers)) - stats::trimmed_mean(&gpu.totals(answers));
    let break_even = (1.0 - lead(1) * 1000.0 / (lead(1001) - lead(1))).ceil() as u64;
    let mut covered = [0; 6];
    let mut intervals = [0; 6];
    let mut found = 0;
    for seed in 0..COMPARISONS {
        let made_up = Machine::new(seed).compare(&TRUTHS);
        let figures = figures_of(&made_up);
        let pair = pairs(&made_up, &figures).remove(0);
        let phases = &figures[0].as_ref().unwrap().phases;
        let holds = |low: Option<f64>, truth: f64, high: Option<f64>| Some(low? <= truth && truth <= high?);
        let phase = |estimate: Estimate, truth: Estimate| holds(estimate.low, truth.ms, estimate.high);
        let even = pair.break_even;
        let outcomes = [
            phase(phases.steady, cpu.phases.steady),
            phase(phases.start.first_result, cpu.phases.start.first_result),
            phase(phases.start.first_run, cpu.phases.start.first_run),
            holds(pair.steady.low, 4.0 / 3.0, pair.steady.high),
            holds(pair.first_result.low, 0.25, pair.first_result.high),
            even.low.map(|low| low <= break_even && even.high.is_none_or(|high| break_even <= high)),
        ];
        for (index, outcome) in outcomes.into_iter().enumerate() {
            intervals[index] += usize::from(outcome.is_some());
            covered[index] += usize::from(outcome == Some(true));
        }
        found += u64::from(pair.steady.verdict == Verdict::Faster);
    }
    let names = ["steady", "first result", "first run", "steady speed-up", "first-result speed-up", "break-even"];
    let shares: Vec<_> = names
        .into_iter()
        .zip(covered.iter().zip(intervals).map(|(&covered, all)| covered as f64 / all as f64))
        .collect();
    println!("coverage: {shares:.3?}; the difference was found {found} times");
    assert!(shares.iter().all(|(_, share)| *share >= 0.93), "{shares:?}");
    // Intervals that are always wide would cover too.
    assert!(found > COMPARISONS * 8 / 10, "{found}");
}
