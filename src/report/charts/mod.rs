//! The charts. Each is laid out once per width, as a list of marks that `plotters` then draws.

mod anatomy;
mod axis;
mod capacity;
mod ceiling;
mod distribution;
mod first_result;
mod picture;
mod program;
mod scaling;
mod series;
mod ship;
mod speed;
pub mod timeline;
mod titles;
mod total;
mod warmup;

use rayon::prelude::*;

use self::picture::Picture;
use self::series::Series;
use super::document::Content;
use super::folder::Made;
use super::results::Results;
use super::tables::machine;
use crate::record::Record;
use crate::record::stored::JobName;
use crate::text::{distinct, list, list_some, shorten};

pub const WIDE: f64 = 900.0;
const NARROW: f64 = 380.0;

pub struct Chart<'a> {
    /// The stem of its file name.
    pub name: &'static str,
    subject: &'static str,
    caption: &'static str,
    /// What it shows, in a sentence.
    title: String,
    subtitle: String,
    lay_out: Box<dyn Fn(&mut Picture) + 'a>,
    /// No other chart on the page shows the same. Each has its PNG file.
    pub is_on_page: bool,
}

/// A chart of rows.
struct ChartKind {
    name: &'static str,
    subject: &'static str,
    caption: &'static str,
    conclude: fn(&[Series]) -> String,
    lay_out: fn(&mut Picture, &[Series]),
}

static TOTAL: ChartKind = ChartKind {
    name: "break-even",
    subject: "Total time by number of calls",
    caption: "Each line adds up the start and the calls. The lowest line takes the least time.",
    conclude: titles::total,
    lay_out: |picture, series| series::in_panels(picture, series, total::lay_out),
};
static ANATOMY: ChartKind = ChartKind {
    name: "anatomy",
    subject: "The start by cause",
    caption: "Each bar is one step on the way to the first result. Its colour says how often a program pays for it.",
    conclude: |series| titles::of_the_main_work(series, titles::anatomy),
    lay_out: anatomy::lay_out,
};
static SPEED: ChartKind = ChartKind {
    name: "speed",
    subject: "Warm call",
    caption: "Each bar is one call, once the start is over.",
    conclude: |series| titles::of_the_main_work(series, titles::speed),
    lay_out: speed::lay_out,
};
static FIRST_RESULT: ChartKind = ChartKind {
    name: "first-result",
    subject: "Time to first result",
    caption: "A program that makes only one call waits this long for its result.",
    conclude: |series| titles::of_the_main_work(series, titles::first_result),
    lay_out: first_result::lay_out,
};
static WARM_UP: ChartKind = ChartKind {
    name: "warmup",
    subject: "Warm-up",
    caption: "These are the first calls of a new process. Each point is the median over the processes.",
    conclude: |series| titles::of_the_main_work(series, titles::warmup),
    lay_out: |picture, series| series::in_panels(picture, series, warmup::lay_out),
};
static SPREAD: ChartKind = ChartKind {
    name: "latency",
    subject: "Spread of warm calls",
    caption: "A narrow spread means that the calls take the same time.",
    conclude: |series| titles::of_the_main_work(series, titles::spread),
    lay_out: distribution::lay_out,
};
static SCALING: ChartKind = ChartKind {
    name: "scaling",
    subject: "Latency and throughput by load",
    caption: "An item is one row of a batch.",
    conclude: titles::recommendation,
    lay_out: scaling::lay_out,
};
static SHIP: ChartKind = ChartKind {
    name: "ship",
    subject: "Speed, quality and size",
    caption: "Each row shows what a candidate gains, and what it gives up.",
    conclude: titles::recommendation,
    lay_out: ship::lay_out,
};
static CEILING: ChartKind = ChartKind {
    name: "ceiling",
    subject: "A call against its floor",
    caption: "A setting or a rewrite can save at most the time above the floor.",
    conclude: titles::ceiling,
    lay_out: ceiling::lay_out,
};
static CAPACITY: ChartKind = ChartKind {
    name: "capacity",
    subject: "Latency by rate",
    caption: "The more requests arrive, the longer they wait for a free caller.",
    conclude: titles::recommendation,
    lay_out: capacity::lay_out,
};

pub fn all(results: &Results) -> Vec<Chart<'_>> {
    let series = series::all(results);
    let records = || results.parts().map(|part| &part.record);
    let untrained = series.iter().any(|series| series.row.candidate.model.untrained);
    let models = match &distinct(records().flat_map(machine::models))[..] {
        [only] => shorten(only, 300),
        _ => {
            let names = list_some(distinct(series.iter().map(|series| &series.row.candidate.model.name)));
            shorten(&names, 600) + if untrained { " (untrained weights: timings only)" } else { "" }
        }
    };
    // A picture is passed on by itself, so it says whose times these are.
    let processors = list(distinct(records().map(|record| record.machine.cpu.trim())));
    let hardware =
        [format!("Processor: {processors}")].into_iter().chain(distinct(records().flat_map(machine::devices)));
    let hardware = shorten(&hardware.collect::<Vec<_>>().join("; "), 300);
    let chart = |&ChartKind { name, subject, caption, conclude, lay_out }: &ChartKind, is_on_page: bool| {
        let shown = Some(series.clone()).filter(|series| !series.is_empty());
        Chart {
            name,
            subject,
            caption,
            title: shown.as_deref().map_or("Nothing was measured".to_owned(), conclude),
            subtitle: format!("{subject}: {models}. {hardware}."),
            is_on_page: is_on_page && shown.is_some(),
            lay_out: Box::new(move |picture| shown.iter().for_each(|series| lay_out(picture, series))),
        }
    };
    if results.job() == JobName::Program {
        let subject = "The program's own runs";
        let programs = records().collect::<Vec<_>>();
        let titles = list(distinct(records().flat_map(machine::models)));
        return vec![Chart {
            name: "program",
            subject,
            caption: "Each bar is the median run with one set-up.",
            title: results
                .explanations
                .iter()
                .map(|explanation| explanation.headline.clone())
                .collect::<Vec<_>>()
                .join(" "),
            subtitle: format!("{subject}: {}. {hardware}.", shorten(&titles, 300)),
            is_on_page: records().any(|record| record.measured().next().is_some()),
            lay_out: Box::new(move |picture| program::lay_out(picture, &programs)),
        }];
    }
    if results.job() == JobName::Capacity {
        return vec![chart(&CAPACITY, true)];
    }

    let mut charts = Vec::new();
    if records().any(Record::weighs_accuracy) {
        charts.push(chart(&SHIP, true));
    }
    if results.parts().any(|part| part.groups().len() > 1) {
        charts.push(chart(&SCALING, true));
    }
    // Those two have the warm call too. Whoever asks for a number of calls wants their tail.
    let needs_warm_call = charts.is_empty();
    let wants_tail = records().any(|record| record.settings.calls.is_some());
    let has_causes = series.iter().all(|one| one.row.candidate.details.start.is_some());
    if series.iter().any(|one| one.row.figures.ceiling.is_some()) {
        charts.push(chart(&CEILING, true));
    }
    charts.extend([
        chart(&TOTAL, true),
        chart(&ANATOMY, has_causes),
        chart(&FIRST_RESULT, !has_causes),
        chart(&SPEED, needs_warm_call && !wants_tail),
        chart(&SPREAD, wants_tail),
        chart(&WARM_UP, true),
    ]);
    charts
}

/// Draws a picture as the page shows it.
pub fn content(subject: &'static str, caption: &'static str, picture: impl Fn(f64) -> Picture) -> Made<Content> {
    Ok(Content::Chart { subject, caption, wide: picture(WIDE).svg()?, narrow: picture(NARROW).svg()? })
}

/// Each chart's PNG file. They are drawn side by side.
pub fn pngs(charts: &[Chart]) -> Vec<Result<Vec<u8>, String>> {
    let pictures: Vec<_> = charts.iter().map(|chart| chart.picture(WIDE)).collect();
    pictures.par_iter().map(|picture| picture.png().map_err(|cause| cause.to_string())).collect()
}

impl Chart<'_> {
    pub fn content(&self) -> Made<Content> {
        content(self.subject, self.caption, |width| self.picture(width))
    }

    fn picture(&self, width: f64) -> Picture {
        let mut picture = Picture::new(width, &self.title, &self.subtitle);
        (self.lay_out)(&mut picture);
        picture
    }
}
