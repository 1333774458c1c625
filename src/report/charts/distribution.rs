//! The spread of warm calls: a histogram or a few points per candidate, on a shared axis.

use super::axis::{Ruler, Scale, Unit, extent};
use super::picture::{INK, Marker, Picture, RULE};
use super::series::Series;
use crate::analysis::figures::steady_calls;
use crate::stats::quantile;
use crate::text::time;

/// The slowest calls would squeeze all others into one bar. They are counted in the last one.
const SHOWN: f64 = 0.995;
const BAR_WIDTH: f64 = 6.0;
/// Fewer calls make no histogram.
const FEWEST_FOR_BARS: usize = 100;

pub fn lay_out(picture: &mut Picture, series: &[Series]) {
    let calls: Vec<_> = series.iter().map(|series| steady_calls(series.row.candidate)).collect();
    let (low, high) = extent(calls.iter().flat_map(|calls| [quantile(calls, 0.0), quantile(calls, SHOWN)]));
    let scale = match Scale::around((low, high), Unit::Time) {
        scale if scale.log => scale,
        _ => Scale::linear(low * 0.92, high * 1.05, Unit::Time),
    };
    let ruler = Ruler::across(picture, scale);
    let bars = ((ruler.right - ruler.left) / BAR_WIDTH) as usize;
    let height = if series.len() > 4 { 34.0 } else { 70.0 };
    let is_many = |calls: &Vec<f64>| calls.len() >= FEWEST_FOR_BARS;
    let bars_key = if calls.iter().any(is_many) { "A higher bar has more calls. " } else { "" };
    let points_key = if calls.iter().all(is_many) { "" } else { "Each point is one call. " };
    let has_p99 = series.iter().any(|series| series.row.figures.latency.p99.is_some());
    let p99_key = if has_p99 { " The dashed line is p99." } else { "" };
    picture.paragraph(&format!("{bars_key}{points_key}The solid line is the warm call.{p99_key}"));
    picture.y += 8.0;
    for (series, calls) in series.iter().zip(&calls) {
        let latency = series.row.figures.latency;
        let steady = series.row.figures.phases.steady.ms;
        let p99 = latency.p99.map(|p99| format!(", p99 {}", time(p99))).unwrap_or_default();
        picture.caption(&series.label(), &format!("warm call {}{p99}, max {}", time(steady), time(latency.max)));
        let mut counts = vec![0usize; bars];
        for &ms in calls {
            counts[((scale.share(ms) * bars as f64) as usize).min(bars - 1)] += 1;
        }
        let top = picture.y + 4.0;
        let tallest = counts.iter().copied().max().unwrap_or(1) as f64;
        let base = top + height;
        let step = (ruler.right - ruler.left) / bars as f64;
        picture.line(vec![(ruler.left, base), (ruler.right, base)], RULE, 1.0);
        let is_few = calls.len() < FEWEST_FOR_BARS;
        for (index, &ms) in if is_few { &calls[..] } else { &[] }.iter().enumerate() {
            // Neighbours get different heights, so that equal times can be counted.
            let share = (index as f64 * 0.618).fract();
            picture.marker((ruler.x(ms), top + 5.0 + share * (height - 12.0)), Marker::Circle, 3.0, series.colour, 1.0);
        }
        for (bar, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0 && !is_few) {
            let left = ruler.left + bar as f64 * step;
            let bar_height = (height * count as f64 / tallest).max(1.5);
            picture.rectangle((left, base - bar_height), (left + step, base), series.colour, 1.0);
        }
        let mark = |ms: f64| vec![(ruler.x(ms), top - 2.0), (ruler.x(ms), base + 4.0)];
        picture.line(mark(steady), INK, 1.4);
        if let Some(p99) = latency.p99 {
            picture.dashed(&mark(p99), INK, 1.4);
        }
        picture.y = base + 12.0;
    }
    ruler.draw(picture, "time of a call");
}
