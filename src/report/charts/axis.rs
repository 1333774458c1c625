//! Axes that turn logarithmic when their values are far apart, with a unit on every tick.

use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

use super::picture::{FAINT, INK, LINE_HEIGHT, MARGIN, Picture, Point, RULE, text_width};
use crate::text::units;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unit {
    Time,
    Count,
    Bytes,
    /// A rate, which may be below one.
    Rate,
}

#[derive(Debug, Clone, Copy)]
pub struct Scale {
    pub low: f64,
    pub high: f64,
    pub log: bool,
    pub unit: Unit,
}

/// The smallest and the largest.
pub fn extent(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    values.into_iter().fold((f64::MAX, 0.0), |(low, high), value| (low.min(value), high.max(value)))
}

impl Scale {
    pub fn linear(low: f64, high: f64, unit: Unit) -> Self {
        Self { low, high: high.max(low * 1.01).max(1e-6), log: false, unit }
    }

    pub fn logarithmic(low: f64, high: f64, unit: Unit) -> Self {
        let low = low.max(1e-6);
        Self { low, high: high.max(low * 10.0), log: true, unit }
    }

    /// Makes an axis that starts at zero, unless the smallest value would then be lost on it.
    pub fn around((low, high): (f64, f64), unit: Unit) -> Self {
        if high > 12.0 * low {
            Self::logarithmic(low / 1.4, high * 1.4, unit)
        } else {
            Self::linear(0.0, high * 1.08, unit)
        }
    }

    /// How far along the axis a value is, from 0 to 1.
    pub fn share(self, value: f64) -> f64 {
        let warp = |value: f64| if self.log { value.max(self.low).ln() } else { value };
        ((warp(value) - warp(self.low)) / (warp(self.high) - warp(self.low))).clamp(0.0, 1.0)
    }

    pub fn title(self, what: &str) -> String {
        format!("{what}{}", if self.log { " (logarithmic)" } else { "" })
    }

    /// Gives at most about `most` round values, with their labels.
    fn ticks(self, most: f64) -> Vec<(f64, String)> {
        let steps = |decades: std::ops::RangeInclusive<i32>, digits: &'static [f64]| {
            decades.flat_map(move |decade| digits.iter().map(move |digit| digit * 10f64.powi(decade)))
        };
        let values: Vec<f64> = if self.log {
            let decades = (self.high / self.low).log10();
            let all = steps(-6..=24, if decades * 3.0 <= most { &[1.0, 2.0, 5.0] } else { &[1.0] });
            all.filter(|value| (self.low..=self.high).contains(value))
                .step_by((decades / most).ceil().max(1.0) as usize)
                .collect()
        } else {
            let smallest = ((self.high - self.low) / most).max(if self.unit == Unit::Count { 1.0 } else { 0.0 });
            let step = steps(-9..=24, &[1.0, 2.0, 5.0]).find(|&step| step >= smallest).unwrap_or(self.high);
            ((self.low / step).ceil() as u64..=(self.high / step) as u64).map(|index| index as f64 * step).collect()
        };
        values.into_iter().map(|value| (value, self.label(value))).collect()
    }

    fn label(self, value: f64) -> String {
        // A linear axis keeps one unit. Seconds go all the way up: powers of ten are not round in minutes.
        let (factor, unit) = match (self.unit, if self.log { value } else { self.high / 2.0 }) {
            _ if value == 0.0 => return "0".to_owned(),
            (Unit::Time, ms) if ms < 0.1 || (self.log && ms < 1.0) => (1e3, " µs"),
            (Unit::Time, ms) if ms < 1e3 => (1.0, " ms"),
            (Unit::Time, _) => (1e-3, " s"),
            (Unit::Bytes, _) => (1e-6, " MB"),
            (_, count) if count >= 1e6 => (1e-6, "M"),
            _ => (1.0, ""),
        };
        let value = (value * factor * 1e6).round() / 1e6;
        format!("{}{unit}", if value.fract() == 0.0 { units::count(value as u64) } else { value.to_string() })
    }
}

/// A horizontal scale, placed in a picture.
#[derive(Debug, Clone, Copy)]
pub struct Ruler {
    pub scale: Scale,
    pub left: f64,
    pub right: f64,
}

impl Ruler {
    pub fn across(picture: &Picture, scale: Scale) -> Self {
        Self { scale, left: MARGIN, right: picture.width - MARGIN }
    }

    pub fn x(self, value: f64) -> f64 {
        self.left + self.scale.share(value) * (self.right - self.left)
    }

    /// Draws one bar with its interval where the picture has got to, and moves past it.
    pub fn bar(self, picture: &mut Picture, right: f64, interval: Option<(f64, f64)>, colour: RGBColor) {
        const HEIGHT: f64 = 24.0;
        let top = picture.y + 2.0;
        let middle = top + HEIGHT / 2.0;
        picture.rectangle((self.left, top), (right, top + HEIGHT), colour, 1.0);
        if let Some((low, high)) = interval {
            picture.whisker((self.x(low), middle), (self.x(high), middle), INK);
        }
        picture.y += HEIGHT + 12.0;
    }

    pub fn draw(self, picture: &mut Picture, title: &str) {
        self.draw_with(picture, self.scale.ticks((self.right - self.left) / 75.0), &self.scale.title(title));
    }

    /// Draws the axis where the picture has got to, and moves past it.
    pub fn draw_with(self, picture: &mut Picture, ticks: Vec<(f64, String)>, title: &str) {
        let top = picture.y;
        let mut free_from = 0.0;
        picture.line(vec![(self.left, top), (self.right, top)], FAINT, 1.0);
        for (value, label) in ticks {
            let x = self.x(value);
            let half = text_width(&label) / 2.0;
            picture.line(vec![(x, top), (x, top + 5.0)], FAINT, 1.0);
            let middle = x.max(half + 2.0).min(picture.width - half - 2.0);
            if middle - half >= free_from {
                picture.text(&label, (middle, top + 15.0), HPos::Center, FAINT);
                free_from = middle + half + 6.0;
            }
        }
        picture.text(title, (self.left.midpoint(self.right), top + 15.0 + LINE_HEIGHT), HPos::Center, INK);
        picture.y += 2.0 * LINE_HEIGHT + 16.0;
    }
}

/// Draws bars of these lengths in order, from `left` on, and all on one scale.
pub fn bars<T>(
    picture: &mut Picture,
    bars: &[T],
    length: impl Fn(&T) -> f64,
    title: &str,
    left: f64,
    draw: impl Fn(&mut Picture, Ruler, &T),
) {
    let scale = Scale::linear(0.0, extent(bars.iter().map(length)).1 * 1.02, Unit::Time);
    let ruler = Ruler { left, ..Ruler::across(picture, scale) };
    for bar in bars {
        draw(picture, ruler, bar);
    }
    ruler.draw(picture, title);
}

/// An area with two axes. The caller draws the horizontal one, whose ticks it may want to name.
#[derive(Debug, Clone, Copy)]
pub struct Plot {
    pub ruler: Ruler,
    vertical: Scale,
    pub top: f64,
    pub bottom: f64,
}

impl Plot {
    pub fn new(picture: &mut Picture, horizontal: Scale, vertical: Scale, title: &str) -> Self {
        picture.text(&vertical.title(title), (MARGIN, picture.y + LINE_HEIGHT / 2.0), HPos::Left, INK);
        let ticks = vertical.ticks((picture.plot_height / 28.0).min(8.0));
        let left = MARGIN + ticks.iter().map(|(_, label)| text_width(label)).fold(0.0, f64::max) + 8.0;
        let top = picture.y + LINE_HEIGHT + 10.0;
        let ruler = Ruler { scale: horizontal, left, right: picture.width - MARGIN - 6.0 };
        let plot = Self { ruler, vertical, top, bottom: top + picture.plot_height };
        for (value, label) in ticks {
            let (_, y) = plot.at(0.0, value);
            picture.line(vec![(left, y), (plot.ruler.right, y)], RULE, 1.0);
            picture.text(&label, (left - 8.0, y), HPos::Right, FAINT);
        }
        picture.y = plot.bottom;
        plot
    }

    pub fn at(self, across: f64, up: f64) -> Point {
        (self.ruler.x(across), self.bottom - self.vertical.share(up) * (self.bottom - self.top))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: Scale) -> Vec<String> {
        scale.ticks(6.0).into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_and_carry_their_unit() {
        assert_eq!(labels(Scale::around((3.0, 5.0), Unit::Time)), ["0", "1 ms", "2 ms", "3 ms", "4 ms", "5 ms"]);
        assert_eq!(labels(Scale::around((0.005, 300_000.0), Unit::Time)), ["10 µs", "1 ms", "100 ms", "10 s"]);
    }
}
