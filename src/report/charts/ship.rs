//! Speed, accuracy, file size and memory: a column of bars for each, and a line for each candidate.

use plotters::style::text_anchor::HPos;

use super::picture::{INK, LINE_HEIGHT, MARGIN, Picture};
use super::series::Series;
use crate::explain::words::loss_with_interval;
use crate::text::{points, size, time};

const BAR_HEIGHT: f64 = 16.0;
const GUTTER: f64 = 14.0;

/// A bar's length, and its label.
type Measure = fn(&Series) -> Option<(f64, String)>;

const TOP_1: (&str, Measure) =
    ("top-1", |one| one.row.candidate.accuracy.map(|found| (found.top1, points(found.top1))));
/// The reference has no loss, and keeps all its labels.
const SAME_LABEL: (&str, Measure) = ("same label", |one| {
    let kept = 1.0 - one.row.candidate.loss.as_ref().map_or(0.0, |loss| loss.top1);
    Some((kept, points(kept)))
});

pub fn lay_out(picture: &mut Picture, series: &[Series]) {
    let accuracy = match series.iter().any(|one| one.row.candidate.accuracy.is_some()) {
        true => Some(TOP_1),
        false => series.iter().any(|one| one.row.candidate.loss.is_some()).then_some(SAME_LABEL),
    };
    let columns: [Option<(&str, Measure)>; 4] = [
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
        let loss = one.row.candidate.loss.as_ref().map(|loss| {
            let what = if loss.against_truth { "top-1 lost" } else { "labels changed" };
            format!("{what}: {}", loss_with_interval(loss))
        });
        picture.caption(&one.label(), &loss.unwrap_or_default());
        for (column, (_, measure)) in columns.iter().enumerate() {
            let Some((value, label)) = measure(one) else { continue };
            let longest = series.iter().filter_map(measure).map(|(value, _)| value).fold(f64::MIN_POSITIVE, f64::max);
            let whole = if accuracy.is_some() && column == 1 { 1.0 } else { longest };
            let (x, top) = (left(column), picture.y + 3.0);
            picture.rectangle((x, top), (x + width - GUTTER, top + BAR_HEIGHT), one.colour, 0.15);
            let length = ((width - GUTTER) * value / whole).max(1.5);
            picture.rectangle((x, top), (x + length, top + BAR_HEIGHT), one.colour, 1.0);
            picture.text(&label, (x, top + BAR_HEIGHT + 11.0), HPos::Left, INK);
        }
        picture.y += BAR_HEIGHT + LINE_HEIGHT + 6.0;
    }
    picture.y += 6.0;
    picture.paragraph(&match accuracy {
        Some((title, _)) => format!("Shorter is better, except for {title}. Brackets are 95% intervals."),
        None => "Shorter is better. Accuracy was not measured.".to_owned(),
    });
}
