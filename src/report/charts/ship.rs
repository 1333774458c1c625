//! Speed, quality, file size and memory: a column of bars for each, and a line for each candidate.

use plotters::style::text_anchor::HPos;

use super::picture::{INK, LINE_HEIGHT, MARGIN, Picture};
use super::series::Series;
use crate::explain::quality;
use crate::record::{Candidate, Standing};
use crate::text::{points, size, time};

const BAR_HEIGHT: f64 = 16.0;
const GUTTER: f64 = 14.0;

/// A bar's length, and its label.
type QualityAxis = fn(&Series) -> Option<(f64, String)>;

const TOP_1: (&str, QualityAxis) =
    ("top-1", |one| one.row.candidate.accuracy.map(|found| (found.top1, points(found.top1))));
const MAP: (&str, QualityAxis) =
    ("mAP", |one| one.row.candidate.map.map(|found| (found.map50_95, points(found.map50_95))));
const KEPT: (&str, QualityAxis) = ("quality kept", |one| {
    let candidate = one.row.candidate;
    let is_the_reference = candidate.quality.is_none() && candidate.standing() == Standing::NotCompared;
    let kept = 1.0 - if is_the_reference { 0.0 } else { candidate.quality.as_ref()?.loss? };
    Some((kept.max(0.0), points(kept)))
});

pub fn lay_out(picture: &mut Picture, series: &[Series]) {
    let any = |has: fn(&Candidate) -> bool| series.iter().any(|one| has(one.row.candidate));
    let accuracy = if any(|candidate| candidate.accuracy.is_some()) {
        Some(TOP_1)
    } else if any(|candidate| candidate.map.is_some()) {
        Some(MAP)
    } else {
        any(|candidate| candidate.measured_quality().is_some()).then_some(KEPT)
    };
    let columns: [Option<(&str, QualityAxis)>; 4] = [
        Some(("warm call", |one| Some(one.row.figures.phases.steady.ms).map(|ms| (ms, time(ms))))),
        accuracy,
        Some(("file", |one| Some(one.row.candidate.model.bytes).map(|bytes| (bytes as f64, size(bytes))))),
        Some(("memory", |one| one.row.figures.peak_memory_bytes.map(|bytes| (bytes as f64, size(bytes))))),
    ];
    let columns: Vec<_> = columns.into_iter().flatten().collect();
    let width = (picture.room() + GUTTER) / columns.len() as f64;
    let left = |column: usize| MARGIN + column as f64 * width;
    for (column, (title, _)) in columns.iter().enumerate() {
        picture.text(title, (left(column), picture.y + LINE_HEIGHT / 2.0), HPos::Left, INK);
    }
    picture.y += LINE_HEIGHT;
    for one in series {
        picture.rule();
        let loss = one.row.candidate.measured_quality();
        let loss = loss.map(|quality| format!("{}: {}", quality::title(quality), quality::with_interval(quality)));
        picture.caption(&one.label(), &loss.unwrap_or_else(|| quality::cell(one.row.candidate)));
        for (column, (_, measure)) in columns.iter().enumerate() {
            let Some((value, label)) = measure(one) else { continue };
            let longest = series.iter().filter_map(measure).map(|(value, _)| value).fold(f64::MIN_POSITIVE, f64::max);
            let full = if accuracy.is_some() && column == 1 { 1.0 } else { longest };
            let x = left(column);
            let top = picture.y + 3.0;
            picture.rectangle((x, top), (x + width - GUTTER, top + BAR_HEIGHT), one.colour, 0.15);
            let length = ((width - GUTTER) * value / full).max(1.5);
            picture.rectangle((x, top), (x + length, top + BAR_HEIGHT), one.colour, 1.0);
            picture.text(&label, (x, top + BAR_HEIGHT + 11.0), HPos::Left, INK);
        }
        picture.y += BAR_HEIGHT + LINE_HEIGHT + 6.0;
    }
    picture.y += 6.0;
    picture.paragraph(&match accuracy {
        Some((title, _)) => format!("Shorter is better, except for {title}. Brackets are 95% intervals."),
        None => "Shorter is better. Quality was not judged.".to_owned(),
    });
}
