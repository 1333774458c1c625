//! Whether warm-up calls at start-up are advised.

use crate::analysis::{Speedup, Verdict, Warmed};
use crate::record::Candidate;
use crate::stats::median;

/// A first call that is slower than the next by less is not worth code.
const WORTHWHILE: f64 = 1.25;

/// `None` unless the rounds measured a gain: a clear one, or one in every round.
pub fn advised(candidate: &Candidate) -> Option<Warmed> {
    let warmed = Warmed::with_fewest_calls(candidate);
    let before = Warmed::before(candidate);
    let after = warmed.after(candidate);
    let pairs = || before.iter().copied().zip(after.iter().copied());
    let is_sure = Speedup::from_pairs(pairs(), 0.05).verdict == Verdict::Faster
        || pairs().all(|(before, after)| before >= WORTHWHILE * after);
    (is_sure && median(&before) >= WORTHWHILE * warmed.ms).then_some(warmed)
}
