//! Latency and throughput against the batch, the number of callers or the model.

use plotters::style::text_anchor::HPos;

use super::axis::{Plot, Scale, Unit, extent};
use super::picture::{FAINT, LINE_HEIGHT, Marker, Picture, fitted};
use super::series::Series;
use crate::analysis::Question;
use crate::explain::words::load_title;
use crate::record::Workload;
use crate::stats::Median;
use crate::text::distinct;
use crate::text::units::telling;

/// A value, and its interval.
type ScalingAxis = fn(&Series) -> (f64, Option<(f64, f64)>);

const PANELS: [(&str, Unit, ScalingAxis); 2] = [
    ("time of a call", Unit::Time, |series| {
        let steady = series.row.figures.phases.steady;
        (steady.ms, telling(steady.low, steady.high))
    }),
    ("items a second", Unit::Rate, |series| {
        let rate = series.row.items_per_second();
        let rounds = Median::from_values(series.row.item_rates());
        (rate, telling(rounds.low, rounds.high).map(|(low, high)| (low.min(rate), high.max(rate))))
    }),
];

pub fn lay_out(picture: &mut Picture, series: &[Series]) {
    let mut loads = distinct(series.iter().map(|series| &series.row.candidate.workload));
    let models = distinct(loads.iter().map(|load| &load.model));
    loads.sort_by_key(|load| (models.iter().position(|&model| *model == load.model), load.callers, load.batch));
    let has_batches = distinct(loads.iter().map(|load| load.batch)).len() > 1;
    // Only more of the same is a way from one load to the next.
    let leads_to =
        |from: &Workload, to: &Workload| from.model == to.model && (!has_batches || from.callers == to.callers);
    let index_of = |series: &Series| loads.iter().position(|&load| *load == series.row.candidate.workload).unwrap_or(0);
    let of_family = |family: &String| {
        let mut line: Vec<_> = series.iter().filter(|series| series.family == *family).collect();
        line.sort_by_key(|series| index_of(series));
        line
    };
    let lines: Vec<_> = distinct(series.iter().map(|series| &series.family)).into_iter().map(of_family).collect();
    let markers = || Marker::ALL.into_iter().cycle();
    let key = |(line, marker): (&Vec<&Series>, _)| (line[0].flagged(&line[0].family), line[0].colour, 1.0, marker);
    picture.legend(lines.iter().zip(markers()).map(key));
    let undecided: Vec<_> =
        (0..loads.len()).filter(|&load| is_undecided(series.iter().filter(|one| index_of(one) == load))).collect();
    for (name, unit, measure) in PANELS {
        let reach =
            series.iter().map(measure).flat_map(|(value, bounds)| <[f64; 2]>::from(bounds.unwrap_or((value, value))));
        let horizontal = Scale::linear(-0.5, loads.len() as f64 - 0.5, Unit::Count);
        let plot = Plot::new(picture, horizontal, Scale::around(extent(reach), unit), name);
        let column = (plot.ruler.right - plot.ruler.left) / loads.len() as f64;
        for &load in &undecided {
            let middle = plot.ruler.x(load as f64);
            picture.rectangle((middle - 0.45 * column, plot.top), (middle + 0.45 * column, plot.bottom), FAINT, 0.12);
            let label = if column > 90.0 { "undecided" } else { "?" };
            picture.text(label, (middle, plot.bottom - LINE_HEIGHT / 2.0), HPos::Center, FAINT);
        }
        for (number, (line, marker)) in lines.iter().zip(markers()).enumerate() {
            // Side by side, so that no interval hides another.
            let shift = (number as f64 - (lines.len() - 1) as f64 / 2.0) * (9.0 / column).min(0.6 / lines.len() as f64);
            let at = |series: &Series, value| plot.at(index_of(series) as f64 + shift, value);
            for pair in line
                .windows(2)
                .filter(|pair| leads_to(&pair[0].row.candidate.workload, &pair[1].row.candidate.workload))
            {
                picture.line(pair.iter().map(|series| at(series, measure(series).0)).collect(), pair[0].colour, 2.0);
            }
            for series in line {
                let (value, bounds) = measure(series);
                if let Some((low, high)) = bounds {
                    picture.whisker(at(series, low), at(series, high), series.colour);
                }
                picture.marker(at(series, value), marker, 4.5, series.colour, 1.0);
            }
        }
        let tick = |(index, load): (usize, &&Workload)| {
            (index as f64, fitted(&load_title(load, &loads, ", "), (column - 8.0).max(90.0)))
        };
        plot.ruler.draw_with(picture, loads.iter().enumerate().map(tick).collect(), "load");
    }
    let shaded =
        if undecided.is_empty() { "" } else { " Where a load is shaded, no candidate is clearly the fastest." };
    picture.paragraph(&format!("Upright lines are 95% intervals.{shaded}"));
}

/// Whether no difference is clear between these series, which do the same work.
fn is_undecided<'a>(series: impl Iterator<Item = &'a Series<'a>>) -> bool {
    let sound: Vec<_> = series.filter(|one| one.is_eligible()).collect();
    let rows: Vec<_> = sound.iter().map(|one| one.row).collect();
    // Those of two runs were not measured side by side.
    sound.len() > 1
        && (sound.iter().any(|one| !one.does_the_work_of(sound[0]))
            || sound[0].part.unbeaten(&rows, Question::Steady).len() > 1)
}
