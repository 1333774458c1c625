//! The statistics. Every value that comes in stands for one process: calls inside one process
//! are not independent evidence.

pub mod shares;
pub mod warmup;

use statrs::distribution::{ContinuousCDF, StudentsT};

/// Fewer processes give no interval.
pub const FEWEST: usize = 3;
/// Stands in for a time of zero, whose logarithm is needed: one nanosecond.
const SMALLEST_MS: f64 = 1e-6;

/// A value, and how far the truth may lie on either side of it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Margin {
    pub centre: f64,
    pub reach: Option<f64>,
}

impl Margin {
    pub fn low(self) -> Option<f64> {
        Some(self.centre - self.reach?)
    }

    pub fn high(self) -> Option<f64> {
        Some(self.centre + self.reach?)
    }
}

pub fn sorted(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// Interpolates between ranks. Zero for no values.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    let Some(last) = sorted.len().checked_sub(1) else { return 0.0 };
    let rank = share.clamp(0.0, 1.0) * last as f64;
    let below = sorted[rank.floor() as usize];
    let above = sorted[rank.ceil() as usize];
    below + (above - below) * rank.fract()
}

pub fn median(values: &[f64]) -> f64 {
    quantile(&sorted(values), 0.5)
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

pub fn log(ms: f64) -> f64 {
    ms.max(SMALLEST_MS).ln()
}

fn squares(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

/// Student's t that is exceeded, on either side, with probability `alpha`.
fn critical(alpha: f64, freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |t| t.inverse_cdf(1.0 - alpha / 2.0))
}

/// How many values are cut from each end: one stalled process must not decide a verdict. Small
/// samples cannot spare any.
fn cut(count: usize) -> usize {
    if count < 8 { 0 } else { count / 8 }
}

pub fn trimmed_mean(values: &[f64]) -> f64 {
    mean(&sorted(values)[cut(values.len())..values.len() - cut(values.len())])
}

/// The values, with those that are cut replaced by the nearest that is not.
fn winsorised(values: &[f64]) -> Vec<f64> {
    let order = sorted(values);
    let cut = cut(values.len());
    values.iter().map(|value| value.max(order[cut]).min(order[values.len() - 1 - cut])).collect()
}

/// Intervals for trimmed means of a set number of rounds (Tukey and McLaughlin 1963; Yuen 1974).
#[derive(Debug, Clone, Copy)]
pub struct Test {
    /// The reach per root of the winsorised sum of squares.
    factor: Option<f64>,
}

impl Test {
    /// `alpha` is the chance that an interval misses.
    pub fn new(count: usize, alpha: f64) -> Self {
        let kept = (count - 2 * cut(count)) as f64;
        Self { factor: (count >= FEWEST).then(|| critical(alpha, kept - 1.0) / (kept * (kept - 1.0)).sqrt()) }
    }

    pub fn centre(self, values: &[f64]) -> Margin {
        let reach = self.factor.map(|factor| factor * squares(&winsorised(values)).sqrt());
        Margin { centre: trimmed_mean(values), reach }
    }

    /// The first trimmed mean less the second, where the values come in pairs.
    pub fn difference(self, first: &[f64], second: &[f64]) -> Margin {
        let reach = self.factor.map(|factor| {
            let differences: Vec<_> =
                winsorised(first).iter().zip(winsorised(second)).map(|(first, second)| first - second).collect();
            factor * squares(&differences).sqrt()
        });
        Margin { centre: trimmed_mean(first) - trimmed_mean(second), reach }
    }
}

/// How far the interval of a mean would reach with `count` values that spread as these do.
pub fn reach_with(count: usize, values: &[f64], alpha: f64) -> f64 {
    let variance = squares(values) / (values.len().max(2) - 1) as f64;
    critical(alpha, count as f64 - 1.0) * (variance / count as f64).sqrt()
}

/// A 95% interval for a high quantile of all the calls, which come in one list for each process.
///
/// It is that of the share of calls above the quantile (Woodruff 1952). Slow calls come in bursts, so that
/// share's error is taken from the differences between processes, where those make it larger.
pub fn tail_interval(processes: &[Vec<f64>], share: f64) -> Option<(f64, f64)> {
    if processes.len() < FEWEST {
        return None;
    }
    let all = sorted(&processes.concat());
    let cut = quantile(&all, share);
    let calls = all.len() as f64;
    let count = processes.len() as f64;
    let surplus =
        |group: &Vec<f64>| group.iter().filter(|&&ms| ms > cut).count() as f64 - (1.0 - share) * group.len() as f64;
    let between = squares(&processes.iter().map(surplus).collect::<Vec<_>>()) * count / (count - 1.0);
    let reach = critical(0.05, count - 1.0) * between.max(calls * share * (1.0 - share)).sqrt() / calls;
    Some((quantile(&all, share - reach), quantile(&all, share + reach)))
}

/// A median and its 95% interval, in the unit of its values.
#[derive(Debug, Clone, Copy)]
pub struct Median {
    pub value: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Median {
    pub fn from_values(values: impl IntoIterator<Item = f64>) -> Self {
        let values: Vec<_> = values.into_iter().collect();
        let (low, high) = median_interval(&values).unzip();
        Self { value: median(&values), low, high }
    }
}

/// A 95% interval for the median of times in the order in which they were measured.
///
/// A machine that drifts makes neighbours alike, so they count as fewer independent values. The
/// interval runs between two ranks; with too few values for that, it is Student's on the logarithms.
fn median_interval(values: &[f64]) -> Option<(f64, f64)> {
    if values.len() < FEWEST {
        return None;
    }
    let order = sorted(values);
    let count = values.len() as f64;
    let logs = winsorised(&values.iter().copied().map(log).collect::<Vec<_>>());
    // So short a series cannot show its drift, so some is assumed.
    let likeness = neighbour_correlation(&logs).max(if values.len() < 12 { 1.0 / 3.0 } else { 0.0 });
    let independent = (count * (1.0 - likeness) / (1.0 + likeness)).max(2.0);
    let t = critical(0.05, count - 1.0);
    let outside = (count * (0.5 - t * 0.5 / independent.sqrt()) + 0.5).floor();
    if outside >= 1.0 {
        return Some((order[outside as usize - 1], order[values.len() - outside as usize]));
    }
    let reach = t * (squares(&logs) / (count - 1.0) / independent).sqrt();
    Some(((mean(&logs) - reach).exp().min(order[0]), (mean(&logs) + reach).exp().max(order[values.len() - 1])))
}

/// Lag-one autocorrelation, with Kendall's (1954) correction for its bias in a short series.
fn neighbour_correlation(values: &[f64]) -> f64 {
    let centre = mean(values);
    let raw = values.windows(2).map(|pair| (pair[0] - centre) * (pair[1] - centre)).sum::<f64>()
        / squares(values).max(f64::MIN_POSITIVE);
    (raw + (1.0 + 4.0 * raw) / values.len() as f64).clamp(0.0, 0.8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_sample_gets_students_interval() {
        // Mean 3, standard error 0.7071, t(4) = 2.776.
        let margin = Test::new(5, 0.05).centre(&[1.0, 2.0, 3.0, 4.0, 5.0]);
        assert_eq!(margin.centre, 3.0);
        assert!((margin.reach.unwrap() - 1.963).abs() < 1e-3);
        assert_eq!(Test::new(2, 0.05).centre(&[1.0, 2.0]).reach, None);
    }

    #[test]
    fn one_stalled_process_does_not_move_the_estimate() {
        let margin = Test::new(8, 0.05).centre(&[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 500.0]);
        assert_eq!(margin, Margin { centre: 1.0, reach: Some(0.0) });
    }

    #[test]
    fn drift_widens_a_medians_interval() {
        let drifting: Vec<f64> = (10..30).map(f64::from).collect();
        let shuffled: Vec<f64> = (0..20).map(|index| drifting[index * 9 % 20]).collect();
        let width = |values: &[f64]| median_interval(values).map(|(low, high)| high - low).unwrap();
        assert!(width(&drifting) > 1.5 * width(&shuffled));
    }
}
