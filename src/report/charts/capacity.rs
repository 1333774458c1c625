//! Latency against the rate of requests.

use plotters::style::text_anchor::HPos;

use super::axis::{Plot, Scale, Unit, extent};
use super::picture::{INK, PAPER, Picture};
use super::series::{self, Series};
use crate::analysis::Rates;
use crate::record::Slo;
use crate::record::capacity::{RateLevel, TailVerdict};
use crate::text::distinct;

/// An overloaded queue's latency says only how long the trial was, so the axis ends at this many limits.
const HIGHEST: f64 = 3.0;

pub fn lay_out(picture: &mut Picture, series: &[Series]) {
    let searched = || series.iter().filter_map(|one| Some((one, one.part.record.job.slo()?)));
    let levels = |one: &Series| {
        one.row.candidate.capacity.iter().flat_map(|found| found.levels.clone()).collect::<Vec<RateLevel>>()
    };
    let all: Vec<_> = series.iter().flat_map(levels).collect();
    if all.is_empty() {
        return picture.paragraph("No rate was tried, so there is nothing to draw.");
    }
    let limits = distinct(searched().map(|(_, slo)| slo));
    let (_, loosest) = extent(limits.iter().map(|slo| slo.limit_ms));
    let (_, slowest) = extent(all.iter().map(|level| level.latency.percentile_ms));
    let vertical = Scale::linear(0.0, 1.05 * slowest.clamp(1.2 * loosest, HIGHEST * loosest), Unit::Time);
    let horizontal = Scale::around(extent(all.iter().map(|level| level.rate)), Unit::Rate);
    series::legend(picture, series);
    let names = distinct(limits.iter().copied().map(Slo::name)).join(", ");
    let plot = Plot::new(picture, horizontal, vertical, &format!("{names} latency, from when a request was due"));
    for slo in &limits {
        let (_, y) = plot.at(0.0, slo.limit_ms);
        picture.dashed(&[(plot.ruler.left, y), (plot.ruler.right, y)], INK, 1.2);
        picture.text("limit", (plot.ruler.left + 4.0, y - 11.0), HPos::Left, INK);
    }
    for (one, slo) in searched() {
        if let Rates { low: Some(low), high: Some(high), .. } = Rates::from_candidate(one.row.candidate, slo) {
            picture.rectangle((plot.ruler.x(low), plot.top), (plot.ruler.x(high), plot.bottom), one.colour, 0.12);
        }
        let at = |level: &RateLevel| plot.at(level.rate, level.latency.percentile_ms);
        picture.line(levels(one).iter().map(at).collect(), one.colour, 2.0);
        for level in levels(one) {
            picture.marker(at(&level), one.marker, 5.0, one.colour, 1.0);
            if level.latency.outcome != TailVerdict::Passes {
                picture.marker(at(&level), one.marker, 3.0, PAPER, 1.0);
            }
        }
    }
    plot.ruler.draw(picture, "requests a second");
    picture.paragraph(
        "Filled points passed. A band runs from a rate that passed to one that failed. Points on the top edge lie beyond it.",
    );
}
