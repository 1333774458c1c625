//! `report.html`: one file, with no scripts and nothing to fetch.

use std::error::Error;

use super::charts::{Chart, NARROW, WIDE};
use super::table::Table;
use super::{Report, machine, sections};
use crate::analysis::findings::Finding;
use crate::text::printable;

pub const NAME: &str = "report.html";
const STYLE: &str = include_str!("page.css");

pub fn page(report: &Report, charts: &[Chart]) -> Result<String, Box<dyn Error>> {
    let mut body = paragraphs(&report.warnings, "warning");
    for (place, part) in report.parts.iter().enumerate() {
        let origin = (report.parts.len() > 1).then(|| sections::origin(place, &part.record));
        body += &paragraphs(&origin.into_iter().chain(sections::headings(&part.record)).collect::<Vec<_>>(), "faint");
        body += &format!(
            "<section class=\"verdict\" aria-label=\"Verdict\">\n{}</section>\n",
            paragraphs(&part.verdict, "line")
        );
        body += &(paragraphs(&part.notes, "faint") + &paragraphs(&part.record.warnings, "warning"));
    }
    for chart in charts.iter().filter(|_| !report.rows().is_empty()) {
        // Drawn twice, because text that is scaled down to a phone's width cannot be read.
        let (wide, narrow, title, caption) = (chart.svg(WIDE)?, chart.svg(NARROW)?, chart.title, chart.caption);
        body += &format!(
            "<figure aria-label=\"{title}\"><div class=\"wide\">{wide}</div><div class=\"narrow\">{narrow}</div><figcaption>{caption}</figcaption></figure>\n"
        );
    }
    body += &format!("<h2>Times</h2>\n{}", table(&sections::overview(&report.parts)));
    let findings: String = report.parts.iter().flat_map(|part| &part.findings).map(finding).collect();
    if !findings.is_empty() {
        body += &format!("<h2>Findings</h2>\n<ol class=\"findings\">\n{findings}</ol>\n");
    }
    body += "<h2>Details</h2>\n";
    for section in sections::details(&report.parts) {
        body += &format!(
            "<h3>{}</h3>\n<p class=\"faint\">{}</p>\n{}",
            section.title,
            section.remark,
            table(&section.table)
        );
    }
    for part in &report.parts {
        let command = escape(&sections::repeat_command(&part.record));
        body += &format!(
            "<h2>Machine</h2>\n{}<h3>To repeat this run</h3>\n<pre>{command}</pre>\n",
            table(&machine::table(&part.record))
        );
    }
    let models = crate::text::distinct(
        report.parts.iter().flat_map(|part| &part.record.candidates).map(|candidate| &candidate.workload.model),
    );
    let title = escape(&format!("epbench: {}", crate::text::list(models)));
    Ok(format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n<h1>{title}</h1>\n{body}</body>\n</html>\n"
    ))
}

fn finding(finding: &Finding) -> String {
    let [candidate, evidence, advice] =
        [&finding.candidate, &finding.evidence, &finding.advice].map(|text| escape(text));
    let class = if finding.at_stake_ms.is_none() { " class=\"warning\"" } else { "" };
    format!("<li{class}><b>{candidate}</b> <code>{}</code><br>{evidence} <b>{advice}</b></li>\n", finding.code)
}

fn paragraphs(lines: &[String], class: &str) -> String {
    lines.iter().map(|line| format!("<p class=\"{class}\">{}</p>\n", escape(line))).collect()
}

fn table(table: &Table) -> String {
    let line = |row: &Vec<String>, in_header: bool| {
        let cell = |(column, text): (usize, &String)| {
            let tag = if in_header || column == 0 { "th" } else { "td" };
            let attribute = match column {
                1 if table.is_remark(row) => format!(" colspan=\"{}\"", table.header.len().max(2) - 1),
                _ if column >= table.words => " class=\"figure\"".to_owned(),
                _ => String::new(),
            };
            format!("<{tag}{attribute}>{}</{tag}>", escape(text))
        };
        format!("<tr>{}</tr>\n", row.iter().enumerate().map(cell).collect::<String>())
    };
    let head =
        if table.header.is_empty() { String::new() } else { format!("<thead>{}</thead>", line(&table.header, true)) };
    format!(
        "<div class=\"scroll\"><table>{head}<tbody>\n{}</tbody></table></div>\n",
        table.rows.iter().map(|row| line(row, false)).collect::<String>()
    )
}

fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
