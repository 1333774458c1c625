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

/// How many pairs, none of which differs, bound a loss to this share.
pub fn pairs_to_bound(share: f64) -> f64 {
    (Z * std::f64::consts::SQRT_2 / share - 2.0).ceil()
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
    let (share, count) = (hits / calls, groups.len() as f64);
    let between: f64 = groups.iter().map(|&(own, size)| (own as f64 - share * size as f64).powi(2)).sum();
    let burst = (between * count / (count - 1.0).max(1.0) / (calls * share * (1.0 - share))).max(1.0);
    let (hits, misses) = (hits / burst, (calls - hits) / burst);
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
        let needed = pairs_to_bound(0.01) as usize;
        assert!(paired_interval(0, 0, needed).1 <= 0.01 && paired_interval(0, 0, needed - 1).1 > 0.01);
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
