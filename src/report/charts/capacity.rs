//! The rate that each candidate serves, and its latency at the rates that were tried.

use plotters::style::text_anchor::HPos;

use super::axis::{Plot, Ruler, Scale, Unit, extent};
use super::picture::{INK, MOST_PANELS, PAPER, Picture};
use super::series::Series;
use crate::analysis::Rates;
use crate::explain::capacity::rates_in_words;
use crate::record::Slo;
use crate::record::capacity::{RateLevel, TailVerdict};

/// An overloaded queue's latency says only how long the trial was, so the axis ends at this many limits.
const HIGHEST: f64 = 3.0;

/// One candidate's search.
struct Search<'a> {
    series: &'a Series<'a>,
    slo: Slo,
    rates: Rates,
    levels: &'a [RateLevel],
}

pub fn lay_out(picture: &mut Picture, series: &[Series]) {
    let mut searches: Vec<_> = series.iter().filter_map(Search::from_series).collect();
    if searches.is_empty() {
        return picture.paragraph("No rate was tried, so there is nothing to draw.");
    }
    if searches.len() > 1 {
        draw_rates(picture, &searches);
    }

    searches.sort_by(|one, other| other.rates.rate.unwrap_or(0.0).total_cmp(&one.rates.rate.unwrap_or(0.0)));
    for search in searches.iter().take(MOST_PANELS) {
        if searches.len() > 1 {
            picture.begin_panel(&search.series.label());
        }
        draw_latency(picture, search);
    }
    picture.paragraph(
        "Each point is a rate that was tried, and a filled point passed. The shaded band runs from a rate that passed \
         to one that failed. A point on the top edge lies above the chart.",
    );
}

impl<'a> Search<'a> {
    fn from_series(series: &'a Series<'a>) -> Option<Self> {
        let slo = series.part.record.job.slo()?;
        let levels = &series.row.candidate.capacity.as_ref()?.levels[..];
        (!levels.is_empty()).then(|| Self {
            series,
            slo,
            rates: Rates::from_candidate(series.row.candidate, slo),
            levels,
        })
    }
}

fn draw_rates(picture: &mut Picture, searches: &[Search]) {
    let (_, highest) = extent(searches.iter().flat_map(|search| [search.rates.rate, search.rates.high]).flatten());
    let ruler = Ruler::across(picture, Scale::linear(0.0, 1.02 * highest, Unit::Rate));
    for Search { series, rates, .. } in searches {
        picture.caption(&series.label(), &rates_in_words(*rates));
        ruler.bar(picture, ruler.x(rates.rate.unwrap_or(0.0)), rates.low.zip(rates.high), series.colour);
    }
    ruler.draw(picture, "requests a second (longer is better)");
}

/// A search tries only rates near the limit, so the axis keeps to those.
fn draw_latency(picture: &mut Picture, &Search { series, slo, rates, levels }: &Search) {
    let (_, slowest) = extent(levels.iter().map(|level| level.latency.percentile_ms));
    let highest_ms = 1.05 * slowest.clamp(1.2 * slo.limit_ms, HIGHEST * slo.limit_ms);
    let (lowest, highest) = extent(levels.iter().map(|level| level.rate));
    let margin = 0.06 * (highest - lowest).max(0.1 * highest);
    let horizontal = Scale::linear((lowest - margin).max(0.0), highest + margin, Unit::Rate);
    let title = format!("{} latency, with the wait in the queue", slo.name());
    let plot = Plot::new(picture, horizontal, Scale::linear(0.0, highest_ms, Unit::Time), &title);

    if let Some((low, high)) = rates.low.zip(rates.high) {
        picture.rectangle((plot.ruler.x(low), plot.top), (plot.ruler.x(high), plot.bottom), series.colour, 0.12);
    }
    let (_, limit) = plot.at(0.0, slo.limit_ms);
    picture.dashed(&[(plot.ruler.left, limit), (plot.ruler.right, limit)], INK, 1.2);
    picture.text("limit", (plot.ruler.left + 4.0, limit - 11.0), HPos::Left, INK);

    let at = |level: &RateLevel| plot.at(level.rate, level.latency.percentile_ms);
    picture.line(levels.iter().map(at).collect(), series.colour, 2.0);
    for level in levels {
        picture.marker(at(level), series.marker, 5.0, series.colour, 1.0);
        if level.latency.outcome != TailVerdict::Passes {
            picture.marker(at(level), series.marker, 3.0, PAPER, 1.0);
        }
    }
    plot.ruler.draw(picture, "requests a second");
}
