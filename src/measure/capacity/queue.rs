//! A queue on paper. It chooses the rates and the arrivals to try; no figure that is reported comes from it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;
use rand_pcg::Pcg64Mcg;

use crate::record::Slo;
use crate::stats::{mean, quantile, sorted};
use crate::text::Millis;

/// Enough to stand for the long run.
const SIMULATED: usize = 40_000;

pub struct Queue {
    pub callers: usize,
    /// Calls take these times in turn.
    pub calls_ms: Vec<Millis>,
}

/// The times of `count` Poisson arrivals, given that there are as many as the rate makes likely.
pub fn arrivals(rate: f64, count: usize, seed: u64) -> Vec<Millis> {
    let mut random = Pcg64Mcg::seed_from_u64(seed);
    let gaps = (0..=count).map(|_| random.sample::<f64, _>(Exp1));
    let mut times: Vec<_> = gaps.scan(0.0, |sum, gap| Some(*sum + gap).inspect(|&next| *sum = next)).collect();
    let scale = 1e3 * count as f64 / rate / times.pop().unwrap_or(1.0);
    times.into_iter().map(|time| time * scale).collect()
}

impl Queue {
    pub fn latencies(&self, due_ms: &[Millis]) -> Vec<Millis> {
        // The bits of floats that are not negative sort as the floats do.
        let mut free = BinaryHeap::from(vec![Reverse(0f64.to_bits()); self.callers]);
        let answer = |(&due, call): (&Millis, &Millis)| {
            let done = free.pop().map_or(0.0, |Reverse(bits)| f64::from_bits(bits)).max(due) + call;
            free.push(Reverse(done.to_bits()));
            done - due
        };
        due_ms.iter().zip(self.calls_ms.iter().cycle()).map(answer).collect()
    }

    /// The rate at which that share of the requests would take longer than the limit.
    pub fn rate_at(&self, share: f64, limit_ms: Millis) -> f64 {
        let mut low = 0.0;
        let mut high = 1e3 * self.callers as f64 / mean(&self.calls_ms).max(1e-6);
        let at_one = arrivals(1.0, SIMULATED, 0);
        for _ in 0..12 {
            let rate = f64::midpoint(low, high);
            let latencies = self.latencies(&at_one.iter().map(|ms| ms / rate).collect::<Vec<_>>());
            let over = latencies.iter().filter(|&&ms| ms > limit_ms).count();
            if over as f64 > share * SIMULATED as f64 { high = rate } else { low = rate }
        }
        low
    }

    /// Makes several seeded draws of arrivals, and gives the one whose percentile on paper is nearest that of them all.
    /// A short draw is often far calmer or wilder than the long run, and that luck would be most of a trial's error.
    pub fn typical_arrivals(&self, rate: f64, count: usize, slo: Slo, trial: u64) -> Vec<Millis> {
        let draws = (SIMULATED / count).clamp(1, 128) as u64;
        let mut draws: Vec<_> = (0..draws).map(|draw| arrivals(rate, count, (trial + 1) << 8 | draw)).collect();
        let latencies: Vec<_> = draws.iter().map(|due_ms| self.latencies(due_ms)).collect();
        let percentile = |ms: &[Millis]| quantile(&sorted(ms), slo.percentile);
        let of_all = percentile(&latencies.concat());
        let distances = latencies.iter().map(|draw| (percentile(draw) - of_all).abs()).enumerate();
        draws.swap_remove(distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index))
    }
}
