//! The calls of all the sessions of one model with the same options: their shapes, and which are sampled.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::format::{LARGEST_SLOT, Millis, USUAL_SAMPLES};
use crate::settings;

/// The sample is the first run of calls, and others at random.
const CALLS_A_RUN: u64 = 4;
/// Once so much has been written, only the usual number of calls is sampled. The disk is the program's too.
const MOST_BYTES: u64 = 1_000_000_000;
/// Beyond the first so many milliseconds, replacing samples may take one part in so many of the time.
const FREE_MS: Millis = 50.0;
const TIME_PER_COST: f64 = 100.0;

#[derive(Default)]
pub struct Tally {
    pub created: u64,
    pub calls: u64,
    /// By their hashes, numbers from 1.
    pub shapes: BTreeMap<u64, u32>,
    /// By slot and ending, the files of this process's samples.
    pub files: HashMap<(u16, &'static str), String>,
    pub written_bytes: u64,
    /// The time that keeping its samples has taken.
    pub keeping_ms: Millis,
    first_call_ms: Option<Millis>,
    /// The present run of calls replaces no sample, since that has cost too much.
    is_resting: bool,
    /// How many values the largest call that was sampled had, and how often a larger one has come.
    largest: (usize, u32),
}

impl Tally {
    /// Whether a call with so many values is now the largest. A decoder's grow with each step, so after a while only
    /// much larger ones are.
    pub fn is_largest(&mut self, values: usize) -> bool {
        let (most, times) = self.largest;
        let is_largest = values > if times < 16 { most } else { most + most / 4 };
        if is_largest {
            self.largest = (values, times + 1);
        }
        is_largest
    }

    /// Counts a call that ended then.
    pub fn count(&mut self, now_ms: Millis) {
        self.calls += 1;
        let since_ms = now_ms - *self.first_call_ms.get_or_insert(now_ms);
        // Runs whose outputs are compared must all keep the same calls.
        if self.calls.is_multiple_of(CALLS_A_RUN) && !settings::keeps().outputs {
            self.is_resting = self.keeping_ms > FREE_MS + since_ms / TIME_PER_COST;
        }
    }

    /// Where its next call goes in the sample. Each run is as likely to stay there as any other.
    pub fn next_slot(&self) -> Option<u16> {
        let runs = u64::from(settings::keeps().samples.max(USUAL_SAMPLES)).div_ceil(CALLS_A_RUN);
        let run = self.calls / CALLS_A_RUN;
        if self.is_resting && run >= runs {
            return None;
        }
        let mut hasher = DefaultHasher::new();
        run.hash(&mut hasher);
        let index = if run < runs { run } else { 1 + hasher.finish() % run };
        let slot = (index < runs).then(|| (index * CALLS_A_RUN + self.calls % CALLS_A_RUN) as u16)?;
        if slot < LARGEST_SLOT {
            Some(slot)
        } else if self.written_bytes < MOST_BYTES {
            slot.checked_add(1)
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_calls_stay_in_the_sample_and_later_ones_are_seldom_written() {
        let slots: Vec<_> = (0..100_000).filter_map(|calls| Tally { calls, ..Tally::default() }.next_slot()).collect();
        let (first, later) = slots.split_at(USUAL_SAMPLES.into());
        assert_eq!(first, (0..USUAL_SAMPLES).collect::<Vec<_>>());
        assert!(later.iter().all(|slot| (4..USUAL_SAMPLES).contains(slot)));
        assert!((40..400).contains(&later.len()), "{}", later.len());
    }

    #[test]
    fn samples_that_are_costly_to_keep_are_replaced_only_as_time_allows() {
        let kept = |cost_ms: Millis| {
            let mut tally = Tally::default();
            let mut is_kept = |call: &u32| {
                let slot = tally.next_slot();
                tally.count(f64::from(*call) * 10.0);
                slot.inspect(|_| tally.keeping_ms += cost_ms).is_some()
            };
            (0..400).filter(&mut is_kept).count()
        };
        assert!(kept(0.5) > 40, "{}", kept(0.5));
        assert_eq!(kept(10.0), usize::from(USUAL_SAMPLES));
    }

    #[test]
    fn a_decoder_whose_input_grows_with_each_step_is_not_written_each_time() {
        let mut tally = Tally::default();
        assert_eq!((1..=10_000).filter(|&values| tally.is_largest(values)).count(), 44);
    }
}
