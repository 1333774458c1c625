//! Time to first result: a stacked bar of the phases.

use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

use super::Series;
use super::axis::{Ruler, Scale, Unit, extent};
use super::picture::{FAINT, INK, Marker, Picture, text_width};
use crate::analysis::figures::StartPhases;
use crate::text::units::time;

/// The phases, as shades of the candidate's colour.
const SHADES: [f64; 4] = [0.22, 0.45, 0.7, 1.0];
const BAR_HEIGHT: f64 = 24.0;
/// Stacked bars need a linear axis, so bars further apart than this get an axis each.
const WIDEST_RANGE: f64 = 30.0;

struct Bar<'a> {
    series: &'a Series<'a>,
    label: String,
    start: &'a StartPhases,
}

impl Bar<'_> {
    fn length(&self) -> f64 {
        self.start.parts().iter().map(|(_, ms)| ms).sum()
    }
}

pub fn lay_out(picture: &mut Picture, series: &[Series]) {
    let mut bars = Vec::new();
    for series in series {
        let figures = series.row.figures;
        bars.push(Bar { series, label: series.label(), start: &figures.phases.start });
        bars.extend(figures.slow_first_ever().map(|start| Bar {
            series,
            label: format!("first-ever start of {}", series.label()),
            start,
        }));
    }
    picture.legend(
        bars[0]
            .start
            .parts()
            .into_iter()
            .zip(SHADES)
            .map(|((phase, _), shade)| (phase.to_owned(), FAINT, shade, Marker::Square)),
    );
    while !bars.is_empty() {
        let (shortest, _) = extent(bars.iter().map(Bar::length));
        let panel: Vec<_> = bars.extract_if(.., |bar| bar.length() <= shortest * WIDEST_RANGE).collect();
        let ruler =
            Ruler::across(picture, Scale::linear(0.0, extent(panel.iter().map(Bar::length)).1 * 1.02, Unit::Time));
        panel.iter().for_each(|bar| draw(picture, ruler, bar));
        ruler.draw(picture, "time from program start");
        if !bars.is_empty() {
            picture.paragraph("Much slower, on a scale of their own:");
            picture.y += 6.0;
        }
    }
}

/// A full shade is the same on a light and a dark page, so its text must not follow the page's.
fn ink_on(RGBColor(red, green, blue): RGBColor, shade: f64) -> RGBColor {
    let is_dark = 0.3 * f64::from(red) + 0.59 * f64::from(green) + 0.11 * f64::from(blue) < 128.0;
    match (shade < 1.0, is_dark) {
        (true, _) => INK,
        (false, true) => RGBColor(0xfe, 0xfe, 0xfe),
        (false, false) => RGBColor(0, 0, 0),
    }
}

fn draw(picture: &mut Picture, ruler: Ruler, bar: &Bar) {
    picture.caption(
        &format!("{}: {}", bar.label, time(bar.start.first_result.ms)),
        &format!("first run {}", time(bar.start.first_run.ms)),
    );
    let (top, mut reached) = (picture.y + 2.0, 0.0);
    for ((phase, ms), shade) in bar.start.parts().into_iter().zip(SHADES) {
        let (left, right) = (ruler.x(reached), ruler.x(reached + ms));
        // The gap tells neighbouring shades apart.
        picture.rectangle((left, top), ((right - 1.0).max(left), top + BAR_HEIGHT), bar.series.colour, shade);
        if let Some(label) = [format!("{phase} {}", time(ms)), phase.to_owned()]
            .into_iter()
            .find(|label| text_width(label) + 10.0 < right - left)
        {
            picture.text(
                &label,
                (left.midpoint(right), top + BAR_HEIGHT / 2.0),
                HPos::Center,
                ink_on(bar.series.colour, shade),
            );
        }
        reached += ms;
    }
    picture.y += BAR_HEIGHT + 12.0;
}
