//! The warm-up curve: latency by call number.

use super::axis::{Plot, Scale, Unit, extent};
use super::picture::Picture;
use super::series::{Series, legend};
use crate::record::{Block, BlockKind, Round};
use crate::stats::median;

const CALLS_SHOWN: std::ops::RangeInclusive<usize> = 12..=600;
const MOST_MARKERS: usize = 25;

pub fn lay_out(picture: &mut Picture, series: &[Series]) {
    let longest = series.iter().map(|series| series.row.figures.phases.warmup.runs).max().unwrap_or(0);
    let calls = (2 * longest + 2).clamp(*CALLS_SHOWN.start(), *CALLS_SHOWN.end());
    let curves: Vec<_> = series.iter().map(|series| curve(&series.row.candidate.rounds, calls)).collect();
    legend(picture, series);
    let vertical = Scale::around(extent(curves.iter().flatten().copied()), Unit::Time);
    let plot = Plot::new(picture, Scale::linear(0.6, calls as f64, Unit::Count), vertical, "time of the call");
    for (series, curve) in series.iter().zip(&curves) {
        let points: Vec<_> = curve.iter().enumerate().map(|(call, &ms)| plot.at(call as f64 + 1.0, ms)).collect();
        picture.line(points.clone(), series.colour, 2.0);
        for &point in points.iter().step_by(calls.div_ceil(MOST_MARKERS)) {
            picture.marker(point, series.marker, 3.8, series.colour, 1.0);
        }
    }
    plot.ruler.draw(picture, "call number");
}

/// The median over processes of each call, for as far as half of them go.
fn curve(rounds: &[Round], calls: usize) -> Vec<f64> {
    let in_order = |round: &Round| {
        // A program whose sizes keep changing never makes the calls of a warm-up that keeps to one.
        let is_shown = |block: &&Block| match block.kind {
            BlockKind::Warmup => block.shape.is_none(),
            kind => matches!(kind, BlockKind::NewShape | BlockKind::Steady),
        };
        let blocks = round.blocks.iter().filter(is_shown);
        let later = blocks.flat_map(|block| block.ms.iter().copied());
        std::iter::once(round.startup.first_run_ms).chain(later).take(calls).collect::<Vec<_>>()
    };
    let processes: Vec<_> = rounds.iter().map(in_order).collect();
    let nth = |call: usize| processes.iter().filter_map(|process| process.get(call).copied()).collect::<Vec<_>>();
    (0..calls).map(nth).take_while(|times| 2 * times.len() >= processes.len()).map(|times| median(&times)).collect()
}
