//! How the 5% chance of a false verdict is shared out.
//!
//! It is split over every pair, every question, and every look at the data, so that it holds for the verdict as a
//! whole, whenever the comparison ends.

use crate::record::{Ending, Looks, Record};

const FALSE_VERDICT: f64 = 0.05;
/// The rounds after which the data is looked at, and the share of each. A look sees the rounds of those before it, so
/// their risks overlap, and the shares may add up to more than one. A simulation holds the whole risk to one.
pub const LOOKS: [(usize, f64); 15] = [
    (3, 0.12),
    (4, 0.25),
    (5, 0.2),
    (6, 0.15),
    (7, 0.1),
    (9, 0.07),
    (11, 0.05),
    (14, 0.04),
    (18, 0.03),
    (23, 0.02),
    (30, 0.02),
    (40, 0.01),
    (55, 0.01),
    (75, 0.005),
    (100, 0.005),
];
/// The share of the look at the end of the budget.
const AT_THE_END: f64 = 0.25;
/// The plans of earlier records. In the first, the end of the budget has what is left.
const FROM_FOUR: [(usize, f64); 9] =
    [(4, 0.2), (6, 0.15), (9, 0.07), (13, 0.04), (20, 0.02), (30, 0.01), (45, 0.005), (68, 0.003), (100, 0.002)];
/// The first of these had a tenth, and each later one half as much as the last.
const FROM_EIGHT: [usize; 7] = [8, 12, 18, 27, 40, 60, 90];

/// The chance that each interval of one pair misses.
#[derive(Debug, Clone, Copy)]
pub struct Risk {
    pub steady: f64,
    /// The risk of each of `first_call` and `first_result`.
    pub start: f64,
}

impl Risk {
    pub fn for_pairs(record: &Record, pairs: usize) -> Self {
        let risk = Self::of_one_question(record, pairs);
        Self { steady: 0.6 * risk, start: 0.2 * risk }
    }

    /// The risk of each pair, where only one thing is asked of it.
    pub fn of_one_question(record: &Record, pairs: usize) -> f64 {
        FALSE_VERDICT * share(record.settings.looks, record.ending, record.rounds()) / pairs.max(1) as f64
    }
}

fn share(looks: Looks, ending: Ending, rounds: usize) -> f64 {
    let before = |plan: &'static [(usize, f64)]| plan.iter().take_while(move |(look, _)| *look < rounds);
    let at = |plan: &'static [(usize, f64)]| plan[before(plan).count().min(plan.len() - 1)].1;
    match (looks, ending) {
        (_, Ending::Rounds) => 1.0,
        (Looks::FromThree, Ending::Clear) => at(&LOOKS),
        (Looks::FromThree, _) => AT_THE_END.max(1.0 - before(&LOOKS).map(|(_, share)| share).sum::<f64>()),
        (Looks::FromFour, Ending::Clear) => at(&FROM_FOUR),
        (Looks::FromFour, _) => 1.0 - before(&FROM_FOUR).map(|(_, share)| share).sum::<f64>(),
        (Looks::FromEight, Ending::Clear) => {
            0.1 / 2f64.powi(FROM_EIGHT.iter().filter(|&&look| look < rounds).count() as i32)
        }
        (Looks::FromEight, _) => 0.8,
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;
    use rand_pcg::Pcg64Mcg;

    use super::*;
    use crate::stats::Test;

    #[test]
    fn in_a_simulation_all_the_looks_together_keep_to_the_risk() {
        const COMPARISONS: usize = 20_000;
        let mut random = Pcg64Mcg::seed_from_u64(0);
        for last in [6, 12, 40] {
            let earlier = LOOKS.iter().filter(|(look, _)| *look < last).map(|(look, _)| (*look, Ending::Clear));
            let test = |(rounds, ending)| (rounds, Test::new(rounds, 0.05 * share(Looks::FromThree, ending, rounds)));
            let tests: Vec<_> = earlier.chain([(last, Ending::Budget)]).map(test).collect();
            let misses = |_: &usize| {
                let noise: Vec<f64> = (0..last).map(|_| random.sample(StandardNormal)).collect();
                let mut margins = tests.iter().map(|(rounds, test)| test.centre(&noise[..*rounds]));
                margins.any(|margin| Some(margin.centre.abs()) > margin.reach)
            };
            let missed = (0..COMPARISONS).filter(misses).count() as f64 / COMPARISONS as f64;
            println!("some look misses in {:.2}% of comparisons of {last} rounds", 100.0 * missed);
            assert!((0.03..=0.05).contains(&missed), "{last}: {missed}");
        }
    }
}
