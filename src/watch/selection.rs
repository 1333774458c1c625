//! Which of a session's sampled calls a replay times, and how many of the program's calls each stands for.

use crate::record::watched::Session;
use crate::recorder::Sample;
use crate::stats::log;
use crate::text::{Millis, distinct};

/// A search for capacity takes so many calls in turn, as time allows.
const REQUESTS: [usize; 2] = [8, 100];
const RARE: f64 = 0.1;
/// So many pairs of neighbouring calls are timed. The others only judge.
const MOST_PAIRS: usize = 9;

/// A sample, and its share of the program's calls.
pub type Weighted<'a> = (&'a Sample, f64);

/// The first, one of the usual size and the largest, and as many more as a turn through them has time for.
pub fn timed(session: &Session, gap_ms: Millis, turn_ms: Millis) -> Vec<Weighted<'_>> {
    let samples = &session.samples;
    let distance = |sample: &Sample| (log(sample.size()) - log(usual_size(session, sample))).abs();
    // Of equals it is the last, since the first calls are often dummies.
    let usual = samples.iter().rev().min_by(|one, other| distance(one).total_cmp(&distance(other)));
    let largest = samples.iter().max_by(|one, other| one.size().total_cmp(&other.size()));
    let Some((usual, largest)) = usual.zip(largest) else { return Vec::new() };

    let with = |pairs: usize| {
        let chosen = [vec![&samples[0], usual], spread(samples, pairs)].concat();
        let lacks_the_largest = chosen.iter().all(|sample| sample.size() < largest.size());
        let is_chosen = |sample: &&Sample| chosen.contains(sample) || (lacks_the_largest && *sample == largest);
        weighted(session, samples.iter().filter(is_chosen).collect())
    };
    let fits = |chosen: &Vec<Weighted>| {
        let apart = outsized(session, chosen, turn_ms);
        let turn = chosen.iter().enumerate().filter(|(index, _)| Some(*index) != apart);
        turn.map(|(_, (one, _))| call_ms(session, one) + gap_ms).sum::<Millis>() <= turn_ms
    };
    (1..=samples.len().div_ceil(2).min(MOST_PAIRS)).rev().map(with).find(fits).unwrap_or(with(0))
}

/// The index of a rare call that is too long for every turn. It is made once.
pub fn outsized(session: &Session, timed: &[Weighted], turn_ms: Millis) -> Option<usize> {
    let (index, (largest, share)) =
        timed.iter().enumerate().max_by(|(_, a), (_, b)| a.0.size().total_cmp(&b.0.size()))?;
    (index > 0 && *share <= RARE && call_ms(session, largest) > turn_ms).then_some(index)
}

/// Each size as often as the program had it, and well mixed.
pub fn as_requests(session: &Session, turn_ms: Millis) -> Vec<Weighted<'_>> {
    let all = weighted(session, session.samples.iter().collect());
    if distinct(all.iter().map(|(sample, _)| sample.size())).len() < 2 {
        return all;
    }
    let mean_ms: Millis = all.iter().map(|(sample, weight)| weight * call_ms(session, sample)).sum();
    let count = ((turn_ms / mean_ms) as usize).clamp(REQUESTS[0], REQUESTS[1]);
    let at = |index: usize| {
        first_beyond(all.iter().copied(), (index as f64 + 0.5) / count as f64).map(|sample| (sample, 1.0))
    };
    let mut indices: Vec<_> = (0..count).collect();
    indices.sort_by_key(|index| index.reverse_bits());
    indices.into_iter().filter_map(at).collect()
}

/// So many pairs of neighbours, from all over the run.
fn spread(samples: &[Sample], wanted: usize) -> Vec<&Sample> {
    let pairs: Vec<_> = samples.chunks(2).collect();
    (0..wanted).flat_map(|index| pairs[index * pairs.len() / wanted]).collect()
}

/// The item at which the weights add up to more than `sum`.
fn first_beyond<T>(items: impl Iterator<Item = (T, f64)>, mut sum: f64) -> Option<T> {
    let mut beyond = items.skip_while(|(_, weight)| {
        sum -= weight;
        sum >= 0.0
    });
    beyond.next().map(|(item, _)| item)
}

/// Gives the size of the median warm call, or else that of the sample.
fn usual_size(session: &Session, sample: &Sample) -> f64 {
    let sizes = || session.sizes.iter().map(|&(size, calls)| (size, calls as f64));
    first_beyond(sizes(), sizes().map(|(_, calls)| calls).sum::<f64>() / 2.0).unwrap_or(sample.size())
}

/// A guess: the median warm call, scaled by size.
fn call_ms(session: &Session, sample: &Sample) -> Millis {
    session.warm_ms.unwrap_or(0.0) * sample.size().max(1.0) / usual_size(session, sample).max(1.0)
}

/// Each call of the program counts for the samples that are nearest to it in size.
fn weighted<'a>(session: &Session, samples: Vec<&'a Sample>) -> Vec<Weighted<'a>> {
    let mut counts = vec![0.0; samples.len()];
    for &(size, calls) in &session.sizes {
        let distance = |index: usize| (log(samples[index].size()) - log(size)).abs();
        let least = (0..samples.len()).map(distance).fold(f64::INFINITY, f64::min);
        let nearest: Vec<_> = (0..samples.len()).filter(|&index| distance(index) == least).collect();
        for &index in &nearest {
            counts[index] += calls as f64 / nearest.len() as f64;
        }
    }
    // Without the sizes of its warm calls, each sample counts alike.
    if session.sizes.is_empty() {
        counts.fill(1.0);
    }
    let all: f64 = counts.iter().sum();
    samples.into_iter().zip(counts).map(|(sample, count)| (sample, count / all)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recorder::InputSeen;

    /// Nine calls in ten have 10 values and take 1 ms. One has 1,000, and the rest 20.
    fn session() -> Session {
        let sample = |(call, size): (usize, usize)| Sample {
            call: call as u64,
            inputs: vec![InputSeen { dims: vec![size], ..InputSeen::default() }],
            ..Sample::default()
        };
        let samples = [10, 20, 10, 1000, 20, 10, 10].into_iter().enumerate().map(sample).collect();
        Session { samples, sizes: vec![(10.0, 180), (20.0, 19), (1000.0, 1)], warm_ms: Some(1.0), ..Session::default() }
    }

    fn share_of(size: f64, chosen: &[Weighted]) -> f64 {
        let of =
            |wanted: bool| chosen.iter().filter(move |(one, _)| !wanted || one.size() == size).map(|(_, share)| share);
        of(true).sum::<f64>() / of(false).sum::<f64>()
    }

    #[test]
    fn each_size_counts_as_often_as_it_occurred_and_the_largest_is_always_timed() {
        let session = session();
        let all = timed(&session, 0.0, 1000.0);
        assert_eq!((all.len(), share_of(1000.0, &all)), (7, 0.005));
        assert!((share_of(10.0, &all) - 0.9).abs() < 1e-9);

        let fewest = timed(&session, 0.0, 1.0);
        assert_eq!(fewest.iter().map(|(sample, _)| sample.call).collect::<Vec<_>>(), [0, 3, 6]);
        assert_eq!(share_of(1000.0, &fewest), 0.005);
        assert_eq!([outsized(&session, &fewest, 1.0), outsized(&session, &all, 1000.0)], [Some(1), None]);
    }

    #[test]
    fn requests_come_in_the_programs_proportions() {
        let session = session();
        let requests = as_requests(&session, 1000.0);
        assert_eq!(requests.len(), 100);
        assert!((share_of(10.0, &requests) - 0.9).abs() < 0.015);
        assert!(requests[..50].iter().any(|(sample, _)| sample.size() > 10.0));
    }
}
