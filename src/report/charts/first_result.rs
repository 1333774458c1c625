//! Time to first result: a stacked bar of the phases.

use super::axis::{self, Ruler};
use super::picture::{MARGIN, Marker, Picture, text_width};
use super::series::{Series, colour};
use crate::text::time;

/// The colour of each phase.
const COLOURS: [usize; 4] = [4, 0, 2, 5];
const BAR_HEIGHT: f64 = 24.0;

pub fn lay_out(picture: &mut Picture, series: &[Series]) {
    let phases = series[0].row.figures.phases.start.parts().into_iter().zip(COLOURS);
    picture.legend(phases.map(|((phase, _), number)| (phase.to_owned(), colour(number), 1.0, Marker::Square)));
    let length = |one: &Series| one.row.figures.phases.start.parts().iter().map(|(_, ms)| ms).sum();
    axis::bars(picture, series, length, "time from program start", MARGIN, draw);
}

fn draw(picture: &mut Picture, ruler: Ruler, one: &Series) {
    let start = &one.row.figures.phases.start;
    // As a bar, an engine's build would flatten all the others.
    let first_ever =
        one.row.figures.slow_first_ever().map(|ever| format!(", first-ever start {}", time(ever.first_result.ms)));
    let figures = format!("first call {}{}", time(start.first_run.ms), first_ever.unwrap_or_default());
    picture.caption(&format!("{}: {}", one.label(), time(start.first_result.ms)), &figures);
    let top = picture.y + 2.0;
    let mut reached = 0.0;
    for ((phase, ms), number) in start.parts().into_iter().zip(COLOURS) {
        let left = ruler.x(reached);
        let right = ruler.x(reached + ms);
        picture.rectangle((left, top), ((right - 1.0).max(left), top + BAR_HEIGHT), colour(number), 1.0);
        let fits = |label: &String| text_width(label) + 10.0 < right - left;
        if let Some(label) = [format!("{phase} {}", time(ms)), time(ms)].into_iter().find(fits) {
            picture.text_on(&label, (left.midpoint(right), top + BAR_HEIGHT / 2.0), colour(number));
        }
        reached += ms;
    }
    picture.y += BAR_HEIGHT + 12.0;
}
