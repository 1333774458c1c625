//! `report.html`: one file, with no scripts and nothing to fetch.

use std::error::Error;
use std::fmt;

use askama::Template;
use askama::filters::Escaper;

use super::charts::{Chart, Kind, NARROW, WIDE};
use super::sections::Section;
use super::table::Table;
use super::{Report, decision, machine, sections};
use crate::analysis::Analysis;
use crate::analysis::findings::Finding;
use crate::analysis::program::Program;
use crate::text::{distinct, list, printable};

pub const NAME: &str = "report.html";

/// The template escapes every text but the style and the charts.
#[derive(Template, Default)]
#[template(path = "page.html")]
pub struct Page<'a> {
    pub title: String,
    pub warnings: &'a [String],
    pub openings: Vec<Opening<'a>>,
    pub figures: Vec<Figure>,
    pub verdict: Vec<&'a str>,
    pub overview: Table,
    pub decisions: Vec<Section>,
    pub findings: Vec<&'a Finding>,
    pub details: Vec<Section>,
    pub origins: Vec<Origin>,
}

pub struct Opening<'a> {
    pub recommendation: &'a str,
    pub reasons: &'a [String],
    pub remarks: Vec<String>,
    pub warnings: &'a [String],
}

/// Drawn twice, because text that is scaled down to a phone's width cannot be read.
pub struct Figure {
    pub subject: &'static str,
    pub caption: &'static str,
    pub wide: String,
    pub narrow: String,
}

pub struct Origin {
    pub machine: Table,
    /// Of the command.
    pub purpose: &'static str,
    pub command: String,
}

impl Page<'_> {
    const STYLE: &'static str = include_str!("page.css");

    pub fn to_html(&self) -> Result<String, Box<dyn Error>> {
        Ok(self.render()?)
    }
}

pub fn page(report: &Report, charts: &[Chart]) -> Result<String, Box<dyn Error>> {
    let figure = |chart: &Chart| {
        let Kind { subject, caption, .. } = *chart.kind;
        Ok(Figure { subject, caption, wide: chart.svg(WIDE)?, narrow: chart.svg(NARROW)? })
    };
    let program = report.program.iter().map(|Program { recommendation, reasons, .. }| Opening {
        recommendation,
        reasons,
        remarks: Vec::new(),
        warnings: &[],
    });
    let parts = report.parts.iter().enumerate().map(|(place, part)| Opening {
        recommendation: &part.recommendation,
        reasons: &part.reasons,
        remarks: report
            .origin(place)
            .into_iter()
            .chain(sections::headings(&part.record))
            .chain(part.notes.clone())
            .collect(),
        warnings: &part.record.warnings,
    });
    let origin = |part: &Analysis| Origin {
        machine: machine::table(&part.record),
        purpose: "To repeat this run",
        command: sections::repeat_command(&part.record),
    };
    let candidates = report.parts.iter().flat_map(|part| &part.record.candidates);
    let figures = charts.iter().filter(|_| !report.rows().is_empty()).map(figure);
    Page {
        title: format!("epbench: {}", list(distinct(candidates.map(|candidate| &candidate.workload.model)))),
        warnings: &report.warnings,
        openings: program.chain(parts).collect(),
        figures: figures.collect::<Result<_, Box<dyn Error>>>()?,
        verdict: report.verdict(),
        overview: report.overview(),
        findings: report.parts.iter().flat_map(|part| &part.findings).collect(),
        decisions: decision::sections(&report.parts),
        details: report.details(),
        origins: report.parts.iter().map(origin).collect(),
    }
    .to_html()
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
