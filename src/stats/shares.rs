//! Bounds on shares of a count.

use statrs::distribution::{Beta, ContinuousCDF};

const RISK: f64 = 0.05;
const Z: f64 = 1.96;

/// A 95% interval for `(lost - gained) / pairs` (Bonett and Price 2012). It has a width even if no pair differs.
pub fn paired_interval(lost: usize, gained: usize, pairs: usize) -> (f64, f64) {
    let count = pairs as f64 + 2.0;
    let [lost, gained] = [lost, gained].map(|part| (part as f64 + 1.0) / count);
    let reach = Z * ((lost + gained - (lost - gained).powi(2)) / count).sqrt();
    ((lost - gained - reach).max(-1.0), (lost - gained + reach).min(1.0))
}

/// A share that was measured on samples. The samples are the evidence, not the tokens or pixels within them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sampled {
    pub share: f64,
    /// The variance of one sample.
    pub variance: f64,
    pub samples: usize,
}

impl Sampled {
    /// Each sample is its part and its whole. One with no whole says nothing; `None` if that is all of them.
    pub fn from_parts(parts: &[(f64, f64)]) -> Option<Self> {
        let parts: Vec<_> = parts.iter().filter(|(_, whole)| *whole > 0.0).collect();
        let count = Some(parts.len() as f64).filter(|&count| count > 0.0)?;
        let whole: f64 = parts.iter().map(|(_, whole)| whole).sum();
        let share = parts.iter().map(|(part, _)| part).sum::<f64>() / whole;
        let squares: f64 = parts.iter().map(|(part, size)| ((part - share * size) * count / whole).powi(2)).sum();
        Some(Self { share, variance: squares / (count - 1.0).max(1.0), samples: parts.len() })
    }

    /// Estimates the variance from the share of all the samples, and that of all but one group of them, for each group
    /// (the jackknife).
    pub fn from_left_out(share: f64, left_out: &[f64], samples: usize) -> Self {
        let groups = left_out.len().max(1) as f64;
        let mean = left_out.iter().sum::<f64>() / groups;
        let squares: f64 = left_out.iter().map(|value| (value - mean).powi(2)).sum();
        Self { share, variance: squares * (groups - 1.0) / groups * samples as f64, samples }
    }

    /// Gives its 95% interval.
    pub fn interval(self) -> (f64, f64) {
        let reach = self.reach(self.samples as f64);
        ((self.share - reach).max(-1.0), (self.share + reach).min(1.0))
    }

    /// How many samples like these put the whole interval within a limit. `None` if no number does.
    pub fn samples_to_bound(self, limit: f64) -> Option<u64> {
        const MOST: f64 = 1e7;
        let counts = std::iter::successors(Some(self.samples as f64 + 1.0), |count| Some((count * 1.002).ceil()));
        let mut counts = counts.take_while(|&count| count < MOST);
        counts.find(|&count| self.share + self.reach(count) <= limit).map(|count| count as u64)
    }

    /// As in [`paired_interval`], two samples that nobody has seen may be wholly off, one in each direction.
    fn reach(self, samples: f64) -> f64 {
        Z * (self.variance / samples + 2.0 / (samples + 2.0).powi(2)).sqrt()
    }
}

/// With fewer calls, the chance that none of them reaches the percentile is above 5% (Wilks 1941).
pub fn fewest_for(percentile: f64) -> usize {
    (RISK.ln() / percentile.ln()).ceil() as usize
}

/// A lower and an upper bound, each at 95%, on the share of hits (Clopper and Pearson 1934).
///
/// Each group is its hits and its size. Hits come in bursts, so where the groups differ by more than chance,
/// the calls count as that many fewer (Korn and Graubard 1998).
pub fn bounds(groups: &[(usize, usize)]) -> (f64, f64) {
    let (hits, calls) = groups.iter().fold((0.0, 0.0), |sum, group| (sum.0 + group.0 as f64, sum.1 + group.1 as f64));
    let share = hits / calls;
    let count = groups.len() as f64;
    let between: f64 =
        groups.iter().map(|&(count_in_group, size)| (count_in_group as f64 - share * size as f64).powi(2)).sum();
    let burst = (between * count / (count - 1.0).max(1.0) / (calls * share * (1.0 - share))).max(1.0);
    let misses = (calls - hits) / burst;
    let hits = hits / burst;
    let quantile = |a, b, at| Beta::new(a, b).ok().map(|beta| beta.inverse_cdf(at));
    (quantile(hits, misses + 1.0, RISK).unwrap_or(0.0), quantile(hits + 1.0, misses, 1.0 - RISK).unwrap_or(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_paired_loss_has_an_interval_even_if_nothing_differs() {
        // -6/23, and 1.96 times the root of (10/23 - 36/529) / 23.
        let (low, high) = paired_interval(1, 7, 21);
        assert!((low + 0.508).abs() < 1e-3 && (high + 0.013).abs() < 1e-3, "{low} {high}");
        let needed = Sampled::from_parts(&[(0.0, 1.0)]).unwrap().samples_to_bound(0.01).unwrap() as usize;
        assert!(paired_interval(0, 0, needed).1 <= 0.01 && paired_interval(0, 0, needed - 1).1 > 0.01);
    }

    #[test]
    fn many_pixels_of_few_images_prove_little() {
        let (_, high) = Sampled::from_parts(&[(0.0, 1e6); 10]).unwrap().interval();
        assert!(high > 0.2, "{high}");
        assert_eq!(Sampled::from_parts(&[(2.0, 100.0); 500]).unwrap().samples_to_bound(0.01), None);
    }

    #[test]
    fn the_interval_covers_a_loss_that_comes_in_rare_lumps() {
        use rand::{RngExt, SeedableRng};
        let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        // One sample in 20 loses 60%, and the others up to 2%.
        let truth = 0.05 * 0.6 + 0.95 * 0.01;
        for count in [10, 50, 300] {
            let mut covers = || {
                let part = |_| (if random.random_bool(0.05) { 0.6 } else { random.random_range(0.0..0.02) }, 1.0);
                let (low, high) = Sampled::from_parts(&(0..count).map(part).collect::<Vec<_>>()).unwrap().interval();
                (low..=high).contains(&truth)
            };
            let covered = (0..1000).filter(|_| covers()).count();
            assert!(covered >= 950, "{covered} with {count}");
        }
    }

    #[test]
    fn a_p99_is_bounded_by_299_calls_and_a_burst_counts_once() {
        assert_eq!([0.9, 0.99].map(fewest_for), [29, 299]);
        assert!(bounds(&[(0, 299)]).1 < 0.01 && bounds(&[(0, 298)]).1 > 0.01);
        let mut burst = [(0, 100); 10];
        burst[4].0 = 30;
        assert!(bounds(&[(3, 100); 10]).0 > 0.02 && bounds(&burst).0 < 0.01);
    }
}
