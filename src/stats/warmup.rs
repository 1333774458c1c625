//! Finds the end of warm-up in the samples.

use super::{mean, median};
use crate::text::Millis;

/// The fewest calls in which a plateau can be seen.
pub const FEWEST: usize = 6;
/// A call within this share of the plateau, or within the plateau's own noise, is warm.
const MARGIN: f64 = 0.1;
/// A plateau this far above the process's steady time was only a step on the way down.
const FALSE_PLATEAU: f64 = 2.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Settling {
    /// The calls before latency settled.
    pub calls: usize,
    pub settled: bool,
}

/// Whether the last third of the calls is no faster than the third before it.
pub fn has_settled(ms: &[Millis], shapes: usize) -> bool {
    let turns = per_turn(ms, shapes);
    let third = turns.len() / 3;
    turns.len() >= FEWEST && median(&turns[turns.len() - 2 * third..][..third]) <= plateau(&turns).1
}

pub fn settling(ms: &[Millis], shapes: usize, steady: Millis) -> Settling {
    let turns = per_turn(ms, shapes);
    // Calls so slow that few were made can only be held against the steady ones.
    if turns.len() < FEWEST {
        let slow = turns.iter().take_while(|&&turn| turn > steady * (1.0 + MARGIN)).count();
        return Settling { calls: slow * shapes, settled: true };
    }
    let (level, limit) = plateau(&turns);
    if !has_settled(ms, shapes) {
        return Settling { calls: ms.len(), settled: false };
    }
    if level > FALSE_PLATEAU * steady {
        return Settling { calls: ms.len(), settled: true };
    }
    // Calls as fast as the later steady ones are warm, even if the machine then had a good moment.
    let limit = limit.max(steady * (1.0 + MARGIN));
    // One fast call among slow ones is not the end, and one slow call among fast ones is only noise.
    let is_warm = |&turn: &usize| turns[turn] <= limit && median(&turns[turn..turns.len().min(turn + 5)]) <= limit;
    Settling { calls: (0..turns.len()).find(is_warm).unwrap_or(turns.len()) * shapes, settled: true }
}

/// The mean of each turn through the shapes, which unlike single calls can be compared.
fn per_turn(ms: &[Millis], shapes: usize) -> Vec<Millis> {
    ms.chunks_exact(shapes).map(mean).collect()
}

/// The level of the last third, and the most that still counts as that level.
fn plateau(turns: &[Millis]) -> (Millis, Millis) {
    let tail = &turns[turns.len() - turns.len() / 3..];
    let level = median(tail);
    // Steps between neighbours measure noise without mistaking a slope for it.
    let noise = median(&tail.windows(2).map(|pair| (pair[0] - pair[1]).abs()).collect::<Vec<_>>());
    let falling = tail.len() > 1 && tail.is_sorted_by(|earlier, later| earlier > later);
    (level, level + (level * MARGIN).max(if falling { 0.0 } else { 2.0 * noise }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn then_steady(slow: &[f64]) -> Vec<f64> {
        slow.iter().copied().chain([1.0, 1.02, 0.98].repeat(10)).collect()
    }

    #[test]
    fn the_count_comes_from_the_samples() {
        for slow in [&[][..], &[9.0], &[9.0, 4.0, 2.0, 1.3], &[5.0, 1.0, 5.0, 5.0, 5.0]] {
            assert_eq!(settling(&then_steady(slow), 1, 1.0), Settling { calls: slow.len(), settled: true }, "{slow:?}");
        }
    }

    #[test]
    fn a_short_warm_up_is_held_against_the_steady_calls() {
        for (calls, slow) in [(&[][..], 0), (&[1.05], 0), (&[1.5, 1.0], 1)] {
            assert_eq!(settling(calls, 1, 1.0), Settling { calls: slow, settled: true });
        }
    }

    #[test]
    fn a_late_spike_is_not_warm_up() {
        let mut calls = then_steady(&[3.0]);
        calls[12] = 40.0;
        assert_eq!(settling(&calls, 1, 1.0).calls, 1);
    }

    #[test]
    fn latency_that_keeps_falling_has_not_settled() {
        for length in [6, 30] {
            let falling: Vec<f64> = (0..length).map(|call| 100.0 * 0.9f64.powi(call)).collect();
            assert_eq!(settling(&falling, 1, 1.0), Settling { calls: length as usize, settled: false });
        }
    }

    #[test]
    fn rotating_shapes_are_not_mistaken_for_warm_up() {
        assert_eq!(settling(&[1.0, 8.0].repeat(8), 2, 4.5), Settling { calls: 0, settled: true });
    }
}
