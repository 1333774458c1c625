//! `report.html`: one file, with no scripts and nothing to fetch.

use std::error::Error;
use std::fmt;

use askama::Template;
use askama::filters::Escaper;

use super::charts::{Chart, NARROW, WIDE};
use super::sections::Section;
use super::table::Table;
use super::{Report, machine, sections};
use crate::analysis::Analysis;
use crate::analysis::findings::Finding;
use crate::text::{distinct, list, printable};

pub const NAME: &str = "report.html";

/// The template escapes every text but the style and the charts.
#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    title: String,
    style: &'static str,
    warnings: &'a [String],
    parts: Vec<Part<'a>>,
    figures: Vec<Figure<'a>>,
    overview: Table,
    findings: Vec<&'a Finding>,
    details: Vec<Section>,
}

struct Part<'a> {
    analysis: &'a Analysis,
    headings: Vec<String>,
    machine: Table,
    command: String,
}

/// Drawn twice, because text that is scaled down to a phone's width cannot be read.
struct Figure<'a> {
    chart: &'a Chart<'a>,
    wide: String,
    narrow: String,
}

pub fn page(report: &Report, charts: &[Chart]) -> Result<String, Box<dyn Error>> {
    let part = |(place, analysis)| part(analysis, (report.parts.len() > 1).then_some(place));
    let figure = |chart| Ok(Figure { chart, wide: chart.svg(WIDE)?, narrow: chart.svg(NARROW)? });
    let candidates = report.parts.iter().flat_map(|part| &part.record.candidates);
    let page = Page {
        title: format!("epbench: {}", list(distinct(candidates.map(|candidate| &candidate.workload.model)))),
        style: include_str!("page.css"),
        warnings: &report.warnings,
        parts: report.parts.iter().enumerate().map(part).collect(),
        figures: charts
            .iter()
            .filter(|_| !report.rows().is_empty())
            .map(figure)
            .collect::<Result<_, Box<dyn Error>>>()?,
        overview: sections::overview(&report.parts),
        findings: report.parts.iter().flat_map(|part| &part.findings).collect(),
        details: sections::details(&report.parts),
    };
    Ok(page.render()?)
}

/// `place` is given where several records stand side by side.
fn part(analysis: &Analysis, place: Option<usize>) -> Part<'_> {
    let record = &analysis.record;
    let origin = place.map(|place| sections::origin(place, record));
    let headings = origin.into_iter().chain(sections::headings(record)).collect();
    Part { analysis, headings, machine: machine::table(record), command: sections::repeat_command(record) }
}

/// The escaper that `askama.toml` names. Unlike askama's own, it defuses control codes too.
#[derive(Clone, Copy)]
struct Text;

impl Escaper for Text {
    fn write_escaped_str<W: fmt::Write>(&self, mut page: W, text: &str) -> fmt::Result {
        let text = printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        page.write_str(&text.replace('"', "&quot;"))
    }
}
