//! Total time by number of calls, with each break-even marked.

use plotters::style::text_anchor::HPos;

use super::axis::{Plot, Scale, Unit, extent};
use super::picture::{INK, LINE_HEIGHT, Marker, PAPER, Picture, text_width};
use super::series::{Series, legend};
use crate::analysis::{BreakEven, Payoff};
use crate::text::about;

const POINTS: u32 = 64;
/// Beyond this ratio, linear axes would flatten a line or crowd a crossing into the corner.
const WIDEST_LINEAR: f64 = 15.0;

/// Where one line passes below another.
struct Crossing<'a> {
    winner: &'a Series<'a>,
    loser: &'a str,
    runs: u64,
    even: BreakEven,
    first_ever: bool,
}

pub fn lay_out(picture: &mut Picture, series: &[Series]) {
    let mut crossings: Vec<_> = series.iter().flat_map(|one| crossings(one, series)).collect();
    crossings.sort_by_key(|crossing| crossing.runs);
    let (first, last) = extent(crossings.iter().map(|crossing| crossing.runs as f64));
    let start_in_calls =
        extent(series.iter().map(|series| series.row.figures.total(1) / series.row.figures.latency.mean.max(1e-6))).1;
    let end = if crossings.is_empty() { 4.0 * start_in_calls } else { 2.5 * last }.ceil().clamp(10.0, 1e12);
    let total = |series: &Series, answers: f64, first_ever: bool| {
        let figures = series.row.figures;
        figures.total(answers as u64) + if first_ever { figures.first_ever_extra() } else { 0.0 }
    };
    let at_end = extent(series.iter().flat_map(|series| [total(series, end, false), total(series, end, true)]));
    let (horizontal, vertical) = if at_end.1 > WIDEST_LINEAR * at_end.0 || last > WIDEST_LINEAR * first {
        let lowest = extent(series.iter().map(|series| total(series, 1.0, false))).0;
        (Scale::logarithmic(1.0, end, Unit::Count), Scale::logarithmic(lowest / 1.4, at_end.1 * 1.4, Unit::Time))
    } else {
        (Scale::linear(0.0, end, Unit::Count), Scale::linear(0.0, at_end.1 * 1.05, Unit::Time))
    };
    legend(picture, series);
    let plot = Plot::new(picture, horizontal, vertical, "time from program start");
    if let [only] = &crossings[..] {
        let low = only.even.low.unwrap_or(1) as f64;
        let high = only.even.high.map_or(end, |high| high as f64);
        picture.rectangle((plot.ruler.x(low), plot.top), (plot.ruler.x(high), plot.bottom), only.winner.colour, 0.12);
    }
    let counts = (0..=POINTS)
        .map(|step| f64::from(step) / f64::from(POINTS))
        .map(|share| if horizontal.log { end.powf(share) } else { end * share }.round().max(1.0));
    for (number, series) in series.iter().enumerate() {
        let curve = |first_ever| {
            counts.clone().map(|count| plot.at(count, total(series, count, first_ever))).collect::<Vec<_>>()
        };
        picture.line(curve(false), series.colour, 2.4);
        let marked = curve(false).into_iter().skip(number * 3 % 16).step_by(16);
        for point in marked {
            picture.marker(point, series.marker, 4.2, series.colour, 1.0);
        }
        if series.row.figures.slow_first_ever().is_some() {
            picture.dashed(&curve(true), series.colour, 1.7);
        }
    }
    for crossing in &crossings {
        let point = plot.at(crossing.runs as f64, total(crossing.winner, crossing.runs as f64, crossing.first_ever));
        picture.dashed(&[point, (point.0, plot.bottom)], INK, 1.0);
        for (radius, colour) in [(7.0, INK), (5.5, PAPER), (4.0, crossing.winner.colour)] {
            picture.marker(point, Marker::Circle, radius, colour, 1.0);
        }
        if crossings.len() <= 2 {
            // Lines rise to the right, so the space above and to the left of a crossing is free.
            let label = format!("break-even: {}", about(crossing.runs));
            let right = (point.0 - 6.0).max(plot.ruler.left + text_width(&label) + 4.0);
            picture.text(&label, (right, (point.1 - LINE_HEIGHT).max(plot.top)), HPos::Right, INK);
        }
    }
    plot.ruler.draw(picture, "number of calls");
    for crossing in &crossings {
        picture.paragraph(&crossing.describe(crossings.len() == 1));
    }
    if crossings.is_empty() && series.len() > 1 {
        picture.paragraph(&format!("No line clearly crosses that of {}, so there is no break-even.", series[0].name));
    }
    if series.iter().any(|series| series.row.figures.slow_first_ever().is_some()) {
        picture.paragraph("Dashed lines begin with the first-ever start, when caches are empty.");
    }
}

/// Finds where one series and its baseline cross, whichever of the two overtakes.
fn crossings<'a>(one: &'a Series, all: &'a [Series]) -> Vec<Crossing<'a>> {
    let Some(baseline) =
        all.iter().find(|other| other.does_the_work_of(one)).filter(|baseline| baseline.row.index != one.row.index)
    else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for (loser, winner) in [(baseline, one), (one, baseline)].into_iter().filter(|(_, winner)| winner.is_eligible()) {
        let comparison = one.part.compare(loser.row, winner.row);
        for (even, first_ever) in [(Some(comparison.break_even), false), (comparison.first_ever_break_even, true)] {
            if let Some(even @ BreakEven { status: Payoff::After, runs: Some(runs @ 2..), .. }) = even {
                found.push(Crossing { winner, loser: &loser.name, runs, even, first_ever });
            }
        }
    }
    found
}

impl Crossing<'_> {
    fn describe(&self, shaded: bool) -> String {
        let winner = &self.winner.name;
        let loser = self.loser;
        let low = about(self.even.low.unwrap_or(1));
        let range = self.even.bound().map_or(format!("{low} or more"), |high| format!("{low} to {}", about(high)));
        let start = if self.first_ever { " from a first-ever start" } else { "" };
        let shade = if shaded { ", shaded" } else { "" };
        format!(
            "{winner} overtakes {loser} after about {} calls{start} (95% interval: {range}{shade}).",
            about(self.runs)
        )
    }
}
