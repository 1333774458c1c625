//! The charts. Each is laid out once per width, as a list of marks that `plotters` then draws.

mod anatomy;
mod axis;
mod capacity;
mod distribution;
mod first_result;
mod picture;
mod scaling;
mod series;
mod ship;
mod speed;
pub mod timeline;
mod titles;
mod total;
mod warmup;

use std::error::Error;

use self::picture::Picture;
use self::series::Series;
use super::{Report, sections};
use crate::analysis::shipping;
use crate::text::{distinct, list, shorten};

pub const WIDE: f64 = 900.0;
pub const NARROW: f64 = 380.0;

pub struct Chart<'a> {
    pub kind: &'static Kind,
    /// What it shows, in a sentence.
    title: String,
    subtitle: String,
    series: Vec<Series<'a>>,
}

pub struct Kind {
    /// The stem of its file name.
    pub name: &'static str,
    pub subject: &'static str,
    pub caption: &'static str,
    conclude: fn(&[Series]) -> String,
    lay_out: fn(&mut Picture, &[Series]),
}

static KINDS: [Kind; 6] = [
    Kind {
        name: "break-even",
        subject: "Total time by number of inferences",
        caption: "Start-up, warm-up and calls together. Where two lines cross, a slower start has paid off.",
        conclude: titles::total,
        lay_out: total::lay_out,
    },
    Kind {
        name: "anatomy",
        subject: "The start by cause",
        caption: "Each step from the start of the program to its first answer, and how often it is paid.",
        conclude: titles::anatomy,
        lay_out: anatomy::lay_out,
    },
    Kind {
        name: "speed",
        subject: "Warm speed",
        caption: "One call, once the start is over. Shorter is better.",
        conclude: titles::speed,
        lay_out: speed::lay_out,
    },
    Kind {
        name: "first-result",
        subject: "Time to first result",
        caption: "What a program pays before its first answer. A single shot is decided here.",
        conclude: titles::first_result,
        lay_out: first_result::lay_out,
    },
    Kind {
        name: "warmup",
        subject: "Warm-up",
        caption: "The first calls of a new process, as the median over processes.",
        conclude: titles::warmup,
        lay_out: warmup::lay_out,
    },
    Kind {
        name: "latency",
        subject: "Steady latency",
        caption: "Every warm call.",
        conclude: titles::spread,
        lay_out: distribution::lay_out,
    },
];
static SCALING: Kind = Kind {
    name: "scaling",
    subject: "Latency and throughput by load",
    caption: "An item is one row of a batch.",
    conclude: titles::recommendation,
    lay_out: scaling::lay_out,
};
static SHIP: Kind = Kind {
    name: "ship",
    subject: "Speed, accuracy and size",
    caption: "What each candidate gains, and what it gives up.",
    conclude: titles::recommendation,
    lay_out: ship::lay_out,
};
static CAPACITY: Kind = Kind {
    name: "capacity",
    subject: "Latency by rate",
    caption: "The more requests arrive, the longer they wait for a free caller.",
    conclude: titles::recommendation,
    lay_out: capacity::lay_out,
};

pub fn of(report: &Report) -> Vec<Chart<'_>> {
    let (series, records) = (series::all(&report.parts), || report.parts.iter().map(|part| &part.record));
    let untrained = series.iter().any(|series| series.row.candidate.model.untrained);
    let models = match &distinct(records().flat_map(sections::models))[..] {
        [only] => shorten(only, 120),
        _ => {
            let names = list(distinct(series.iter().map(|series| &series.row.candidate.model.name)));
            shorten(&names, 80) + if untrained { " (untrained weights: timings only)" } else { "" }
        }
    };
    // A picture is passed on by itself, so it says whose times these are.
    let processors = list(distinct(records().map(|record| record.machine.cpu.trim())));
    let hardware =
        [format!("Processor: {processors}")].into_iter().chain(distinct(records().flat_map(sections::devices)));
    let hardware = shorten(&hardware.collect::<Vec<_>>().join("; "), 300);
    let chart = |kind: &'static Kind| Chart {
        kind,
        title: if series.is_empty() { "Nothing was measured".to_owned() } else { (kind.conclude)(&series) },
        subtitle: format!("{}: {models}. {hardware}.", kind.subject),
        series: series.clone(),
    };
    let is_sweep = report.parts.iter().any(|part| part.groups().len() > 1);
    if report.is_of_capacity() {
        return vec![chart(&CAPACITY)];
    }
    let ship = report.parts.iter().any(|part| shipping::is_asked(&part.record)).then_some(&SHIP);
    ship.into_iter().chain(is_sweep.then_some(&SCALING)).chain(&KINDS).map(chart).collect()
}

impl Chart<'_> {
    pub fn svg(&self, width: f64) -> Result<String, Box<dyn Error>> {
        self.picture(width).svg()
    }

    pub fn png(&self) -> Result<Vec<u8>, Box<dyn Error>> {
        self.picture(WIDE).png()
    }

    fn picture(&self, width: f64) -> Picture {
        let mut picture = Picture::new(width, &self.title, &self.subtitle);
        if !self.series.is_empty() {
            (self.kind.lay_out)(&mut picture, &self.series);
        }
        picture
    }
}
