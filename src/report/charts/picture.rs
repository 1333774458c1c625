//! A picture that grows downwards as marks are added, and its PNG and SVG forms.

use std::error::Error;
use std::sync::Once;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::text::{lines, printable, shorten};

// The page's style sheet swaps these four for its dark ones.
pub const PAPER: RGBColor = RGBColor(0xff, 0xff, 0xff);
pub const INK: RGBColor = RGBColor(0x1f, 0x23, 0x28);
pub const FAINT: RGBColor = RGBColor(0x59, 0x63, 0x6e);
pub const RULE: RGBColor = RGBColor(0xd8, 0xde, 0xe4);
pub const MARGIN: f64 = 12.0;
pub const LINE_HEIGHT: f64 = 19.0;
pub const MOST_PANELS: usize = 4;
const TEXT_SIZE: f64 = 15.0;
const FONT: &str = "sans-serif";
/// `plotters` places everything on whole pixels and smooths no edges, so it draws this much larger.
const OVERSAMPLING: f64 = 3.0;

pub type Point = (f64, f64);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Marker {
    Circle,
    Square,
    Triangle,
    Diamond,
    Wedge,
}

enum Mark {
    Text { text: String, at: Point, align: HPos, size: f64, colour: RGBColor },
    Line { points: Vec<Point>, colour: RGBColor, width: f64 },
    Shape { points: Vec<Point>, colour: RGBAColor },
}

pub struct Picture {
    pub width: f64,
    /// Where the next part starts.
    pub y: f64,
    /// The height of an area with two axes.
    pub plot_height: f64,
    marks: Vec<Mark>,
}

impl Marker {
    pub const ALL: [Self; 5] = [Self::Circle, Self::Square, Self::Triangle, Self::Diamond, Self::Wedge];
}

/// The bundled font, so that no system font is needed.
fn font(size: f64) -> FontDesc<'static> {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| drop(plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())));
    (FONT, size).into_font()
}

pub fn text_width(text: &str) -> f64 {
    // The font lacks East Asian letters, which a browser draws twice as wide as others.
    let wide = unicode_width::UnicodeWidthStr::width(text).saturating_sub(text.chars().count()) as f64;
    font(TEXT_SIZE * OVERSAMPLING).box_size(text).map_or(0.0, |(width, _)| f64::from(width) / OVERSAMPLING)
        + wide * TEXT_SIZE / 2.0
}

/// The text, shortened until it is no wider than `room`.
pub fn fitted(text: &str, room: f64) -> String {
    let text = shorten(&printable(text), 160);
    let mut shorter = (4..=text.chars().count()).rev().map(|limit| shorten(&text, limit));
    shorter.find(|short| text_width(short) <= room).unwrap_or_else(|| shorten(&text, 4))
}

impl Picture {
    pub fn new(width: f64, title: &str, subtitle: &str) -> Self {
        const TITLE_SIZE: f64 = 21.0;
        let mut picture = Self { width, y: 10.0, plot_height: 290.0, marks: Vec::new() };
        for text in picture.lines(&shorten(title, 600), TITLE_SIZE) {
            let at = (MARGIN, picture.y + 12.0);
            picture.marks.push(Mark::Text { text, at, align: HPos::Left, size: TITLE_SIZE, colour: INK });
            picture.y += 26.0;
        }
        picture.paragraph(subtitle);
        picture.y += 8.0;
        picture
    }

    /// The width between the margins.
    pub fn room(&self) -> f64 {
        self.width - 2.0 * MARGIN
    }

    /// `at` is on the middle of the text's height.
    pub fn text(&mut self, text: &str, at: Point, align: HPos, colour: RGBColor) {
        self.marks.push(Mark::Text { text: printable(text), at, align, size: TEXT_SIZE, colour });
    }

    /// Faint text across the picture, on as many lines as it needs.
    pub fn paragraph(&mut self, text: &str) {
        for line in self.lines(text, TEXT_SIZE) {
            self.text(&line, (MARGIN, self.y + LINE_HEIGHT / 2.0), HPos::Left, FAINT);
            self.y += LINE_HEIGHT;
        }
    }

    fn lines(&self, text: &str, size: f64) -> Vec<String> {
        let width = text_width(text).max(1.0) * size / TEXT_SIZE;
        let columns =
            (text.chars().count() as f64 * self.room() / width * if width < self.room() { 1.0 } else { 0.93 }) as usize;
        lines(text, textwrap::Options::new(columns.max(10)))
    }

    /// Centred on a bar. That is the same on a light and a dark page, so its text must not follow the page's.
    pub fn text_on(&mut self, text: &str, at: Point, RGBColor(red, green, blue): RGBColor) {
        let is_dark = 0.3 * f64::from(red) + 0.59 * f64::from(green) + 0.11 * f64::from(blue) < 128.0;
        self.text(text, at, HPos::Center, if is_dark { RGBColor(0xfe, 0xfe, 0xfe) } else { RGBColor(0, 0, 0) });
    }

    /// An interval that is level or upright.
    pub fn whisker(&mut self, from: Point, to: Point, colour: RGBColor) {
        let (across, down) = if from.0 == to.0 { (4.0, 0.0) } else { (0.0, 5.0) };
        self.line(vec![from, to], colour, 1.4);
        [from, to]
            .into_iter()
            .for_each(|(x, y)| self.line(vec![(x - across, y - down), (x + across, y + down)], colour, 1.4));
    }

    /// A name at the left and its figures at the right, or below if both do not fit.
    pub fn caption(&mut self, name: &str, figures: &str) {
        let middle = self.y + LINE_HEIGHT / 2.0;
        let left_over = self.room() - text_width(figures) - 16.0;
        let beside = left_over >= text_width(&shorten(name, 30));
        self.text(&fitted(name, if beside { left_over } else { self.room() }), (MARGIN, middle), HPos::Left, INK);
        self.y += LINE_HEIGHT;
        if beside {
            self.text(figures, (self.width - MARGIN, middle), HPos::Right, FAINT);
        } else {
            self.paragraph(figures);
        }
    }

    /// Starts one of several plots under its heading. They are lower than a single one.
    pub fn begin_panel(&mut self, name: &str) {
        self.plot_height = 170.0;
        self.y += 8.0;
        self.caption(name, "");
        self.rule();
    }

    /// A faint line across the picture.
    pub fn rule(&mut self) {
        self.line(vec![(MARGIN, self.y + 3.0), (self.width - MARGIN, self.y + 3.0)], RULE, 1.0);
        self.y += 8.0;
    }

    pub fn line(&mut self, points: Vec<Point>, colour: RGBColor, width: f64) {
        self.marks.push(Mark::Line { points, colour, width });
    }

    pub fn dashed(&mut self, points: &[Point], colour: RGBColor, width: f64) {
        const DASH: f64 = 4.0;
        let mut travelled = 0.0;
        for pair in points.windows(2) {
            let across = pair[1].0 - pair[0].0;
            let down = pair[1].1 - pair[0].1;
            let length = across.hypot(down);
            let point = |distance: f64| (pair[0].0 + across * distance / length, pair[0].1 + down * distance / length);
            let mut start = -(travelled % (2.0 * DASH));
            while start < length && length > 0.0 {
                if start + DASH > 0.0 {
                    self.line(vec![point(start.max(0.0)), point((start + DASH).min(length))], colour, width);
                }
                start += 2.0 * DASH;
            }
            travelled += length;
        }
    }

    pub fn shape(&mut self, points: Vec<Point>, colour: RGBColor, opacity: f64) {
        self.marks.push(Mark::Shape { points, colour: colour.mix(opacity) });
    }

    pub fn rectangle(&mut self, (left, top): Point, (right, bottom): Point, colour: RGBColor, opacity: f64) {
        self.shape(vec![(left, top), (right, top), (right, bottom), (left, bottom)], colour, opacity);
    }

    pub fn marker(&mut self, (x, y): Point, marker: Marker, radius: f64, colour: RGBColor, opacity: f64) {
        let (corners, turn, stretch) = match marker {
            Marker::Circle => (12, 0.0, 1.0),
            Marker::Square => (4, 0.5, 1.25),
            Marker::Triangle => (3, 0.0, 1.35),
            Marker::Diamond => (4, 0.0, 1.3),
            Marker::Wedge => (3, 0.5, 1.35),
        };
        let corner = |index: i32| (std::f64::consts::TAU * (f64::from(index) + turn) / f64::from(corners)).sin_cos();
        let points =
            (0..corners).map(corner).map(|(sin, cos)| (x + radius * stretch * sin, y - radius * stretch * cos));
        self.shape(points.collect(), colour, opacity);
    }

    /// Each entry is a label with its colour, opacity and marker.
    pub fn legend(&mut self, entries: impl IntoIterator<Item = (String, RGBColor, f64, Marker)>) {
        const KEY: f64 = 20.0;
        let mut x = MARGIN;
        for (label, colour, opacity, marker) in entries {
            let label = fitted(&label, self.room() - KEY);
            if x > MARGIN && x + KEY + text_width(&label) > self.width - MARGIN {
                x = MARGIN;
                self.y += LINE_HEIGHT;
            }
            let middle = self.y + LINE_HEIGHT / 2.0;
            self.marker((x + 7.0, middle), marker, 5.5, colour, opacity);
            self.text(&label, (x + KEY, middle), HPos::Left, INK);
            x += KEY + text_width(&label) + 18.0;
        }
        self.y += LINE_HEIGHT + 8.0;
    }

    fn pixels(&self) -> (u32, u32) {
        let even = |length: f64| (length * OVERSAMPLING / 2.0).ceil() as u32 * 2;
        (even(self.width), even(self.y + MARGIN))
    }

    pub fn svg(&self) -> Result<String, Box<dyn Error>> {
        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, self.pixels()).into_drawing_area();
        area.fill(&PAPER)?;
        self.draw(area, OVERSAMPLING)?;
        Ok(svg)
    }

    pub fn png(&self) -> Result<Vec<u8>, Box<dyn Error>> {
        let (width, height) = self.pixels();
        let large = self.bitmap((width, height), OVERSAMPLING)?;
        encoded(halved(&large, width as usize), (width / 2, height / 2))
    }

    /// A picture of bars and text has no slopes to smooth, and takes a quarter of the time without that.
    pub fn png_of_bars(&self) -> Result<Vec<u8>, Box<dyn Error>> {
        let (width, height) = self.pixels();
        encoded(self.bitmap((width / 2, height / 2), OVERSAMPLING / 2.0)?, (width / 2, height / 2))
    }

    fn bitmap(&self, (width, height): (u32, u32), scale: f64) -> Result<Vec<u8>, Box<dyn Error>> {
        let mut pixels = vec![PAPER.0; width as usize * height as usize * 3];
        self.draw(BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area(), scale)?;
        Ok(pixels)
    }

    fn draw<B: DrawingBackend>(
        &self,
        area: DrawingArea<B, Shift>,
        scale: f64,
    ) -> Result<(), DrawingAreaErrorKind<B::ErrorType>> {
        let pixel = |&(x, y): &Point| ((x * scale).round() as i32, (y * scale).round() as i32);
        for mark in &self.marks {
            match mark {
                Mark::Text { text, at, align, size, colour } => {
                    let style = font(size * scale).color(colour).pos(Pos::new(*align, VPos::Center));
                    area.draw_text(text, &style, pixel(at))?;
                }
                Mark::Line { points, colour, width } => {
                    // One segment at a time: a path's joints grow spikes at sharp turns.
                    for pair in points.windows(2).filter(|pair| pixel(&pair[0]) != pixel(&pair[1])) {
                        let style = colour.stroke_width((width * scale) as u32);
                        area.draw(&PathElement::new([pixel(&pair[0]), pixel(&pair[1])], style))?;
                    }
                }
                Mark::Shape { points, colour } => {
                    area.draw(&Polygon::new(points.iter().map(pixel).collect::<Vec<_>>(), colour.filled()))?
                }
            }
        }
        area.present()
    }
}

fn encoded(pixels: Vec<u8>, (width, height): (u32, u32)) -> Result<Vec<u8>, Box<dyn Error>> {
    let picture = image::RgbImage::from_raw(width, height, pixels).ok_or("the picture is too large")?;
    let mut png = std::io::Cursor::new(Vec::new());
    image::DynamicImage::from(picture).write_to(&mut png, image::ImageFormat::Png)?;
    Ok(png.into_inner())
}

/// Gives each square of four pixels their mean. Most of a chart is blank, and is passed over, which no resizer does.
fn halved(pixels: &[u8], width: usize) -> Vec<u8> {
    const BLANK: [u8; 96] = [PAPER.0; 96];
    let mut half = vec![PAPER.0; pixels.len() / 4];
    for (rows, half_row) in pixels.chunks_exact(6 * width).zip(half.chunks_exact_mut(3 * width / 2)) {
        let (upper, lower) = rows.split_at(3 * width);
        let parts = upper.chunks(BLANK.len()).zip(lower.chunks(BLANK.len())).zip(half_row.chunks_mut(BLANK.len() / 2));
        for ((upper, lower), half_part) in parts.filter(|((upper, lower), _)| *upper != BLANK || *lower != BLANK) {
            for (at, colour) in half_part.iter_mut().enumerate() {
                let left = 2 * at - at % 3;
                let sum = upper[left] as u16 + upper[left + 3] as u16 + lower[left] as u16 + lower[left + 3] as u16;
                *colour = ((sum + 2) / 4) as u8;
            }
        }
    }
    half
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_halved_pixel_is_the_mean_of_four() {
        let mut pixels = vec![PAPER.0; 3 * 40 * 2];
        pixels[3 * 38..3 * 40].copy_from_slice(&[0, 255, 1, 0, 55, 1]);
        assert_eq!(halved(&pixels, 40), [&[255; 3 * 19][..], &[128, 205, 128]].concat());
    }
}
