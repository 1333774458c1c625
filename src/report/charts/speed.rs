//! Warm speed: one bar per candidate, with its interval.

use super::axis::{self, Ruler};
use super::picture::{MARGIN, Picture};
use super::series::Series;
use crate::text::time;
use crate::text::units::{telling, time_range};

fn interval(series: &Series) -> Option<(f64, f64)> {
    let steady = series.row.figures.phases.steady;
    telling(steady.low, steady.high)
}

pub fn lay_out(picture: &mut Picture, series: &[Series]) {
    let length = |one: &Series| interval(one).map_or(one.row.figures.phases.steady.ms, |(_, high)| high);
    axis::bars(picture, series, length, "time of a warm call", MARGIN, draw);
    picture.paragraph(if series.iter().any(|one| interval(one).is_some()) {
        "Shorter is better. The thin lines are 95% intervals."
    } else {
        "Shorter is better. There were too few rounds for intervals."
    });
}

fn draw(picture: &mut Picture, ruler: Ruler, series: &Series) {
    let ms = series.row.figures.phases.steady.ms;
    let bounds = interval(series).map(|(low, high)| format!(" ({})", time_range(low, high))).unwrap_or_default();
    picture.caption(&series.label(), &(time(ms) + &bounds));
    ruler.bar(picture, ruler.x(ms).max(ruler.left + 1.5), interval(series), series.colour);
}
