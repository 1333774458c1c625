//! The summary that a run prints: the recommendation, one table, the verdict, and the findings.

use super::sections::Section;
use super::{Report, decision, machine, sections};
use crate::analysis::findings::Finding;
use crate::analysis::{Analysis, Row};
use crate::text::units::{counted, time};
use crate::text::{distinct, list, printable, wrap};

/// Of a failed worker's output; the record keeps more.
const LAST_LINES: usize = 3;
/// Of a start; the page has the smaller causes.
const LARGE_SHARE: f64 = 0.15;

pub fn summary(report: &Report, detailed: bool) -> String {
    let opening = |part: &Analysis| part.opening().map(|line| wrap(line, "")).collect();
    let mut blocks: Vec<String> = report.parts.iter().map(opening).collect();
    if let Some(program) = &report.program {
        blocks.insert(
            0,
            [&program.recommendation].into_iter().chain(&program.reasons).map(|line| wrap(line, "")).collect(),
        );
    }
    let mut head = String::new();
    for (place, part) in report.parts.iter().enumerate() {
        let origin = report.origin(place);
        head.extend(origin.into_iter().chain(sections::headings(&part.record)).map(|line| printable(&line) + "\n"));
    }
    blocks.push(head + &report.overview().to_text());
    let titled =
        |title: &str, remark: &str, table: String| format!("{}{table}", wrap(format!("{title}. {remark}").trim(), ""));
    let section = |section: &Section| titled(section.title, section.remark, section.table.to_text());
    blocks.extend(decision::sections(&report.parts).iter().map(section));
    blocks.push(report.warnings.iter().map(|warning| wrap(&format!("Warning: {warning}"), "")).collect());
    for part in &report.parts {
        blocks.push(part.verdict.iter().map(|line| wrap(line, "")).collect());
        blocks.push(part.notes.iter().cloned().chain(asides(part)).map(|line| wrap(&line, "")).collect());
        blocks.push(findings(&part.findings));
    }
    if detailed {
        blocks.extend(report.details().iter().map(section));
        blocks.extend(report.parts.iter().map(|part| machine::table(&part.record).to_text()));
    } else {
        let (title, remark, operators) = sections::operators(&report.rows());
        blocks.extend((!operators.rows.is_empty()).then(|| titled(title, remark, operators.to_text())));
        blocks.extend(
            report
                .parts
                .iter()
                .flat_map(|part| &part.record.candidates)
                .filter(|candidate| !candidate.log.is_empty())
                .map(|candidate| {
                    let lines = candidate
                        .log
                        .iter()
                        .skip(candidate.log.len().saturating_sub(LAST_LINES))
                        .map(|line| format!("  {}\n", printable(line)));
                    format!("{} last printed:\n{}", printable(&candidate.name), lines.collect::<String>())
                }),
        );
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

pub fn findings(findings: &[Finding]) -> String {
    let line = |(place, finding): (usize, &Finding)| {
        let is_at_the_top = finding.decides && !findings[..place].iter().any(|earlier| earlier.decides);
        let message = if is_at_the_top { "See the top." } else { &finding.message };
        wrap(&format!("{} [{}]: {message}", finding.candidate, finding.code), "- ")
    };
    findings.iter().enumerate().map(line).collect()
}

/// A line each for what the page gives a table.
fn asides(part: &Analysis) -> Vec<String> {
    let rows = part.rows();
    if part.record.settings.slo.is_some() {
        return agreement(&rows).into_iter().collect();
    }
    let each = |title: &str, describe: &dyn Fn(&Row) -> Option<String>| {
        let described: Vec<_> =
            rows.iter().filter_map(|row| Some(format!("{} {}", row.name(), describe(row)?))).collect();
        (!described.is_empty()).then(|| format!("{title}: {}.", described.join("; ")))
    };
    let own_images = part.record.settings.images.as_ref().filter(|images| !images.bundled);
    let image = |row: &Row| {
        let image = row.figures.phases.image.filter(|_| own_images.is_some() || rows.len() <= 4)?;
        let parts = format!(
            " (decode {}, preprocess {}, postprocess {})",
            time(image.decode.ms),
            time(image.preprocess.ms),
            time(image.postprocess.ms)
        );
        Some(time(image.end_to_end.ms) + if own_images.is_some() { &parts } else { "" })
    };
    let start = |row: &Row| {
        let least = LARGE_SHARE * row.figures.phases.start.first_result.ms;
        let large =
            row.figures.anatomy.iter().filter(|cause| cause.ms >= least && row.candidate.details.start.is_some());
        Some(list(large.map(|cause| format!("{} on {}", time(cause.ms), cause.label()))))
            .filter(|causes| !causes.is_empty())
            .map(|causes| format!("spends {causes}"))
    };
    let copies = |row: &Row| {
        row.figures.copies.map(|split| {
            format!(
                "uploads for {}, computes for {} and downloads for {}{}",
                time(split.upload_ms),
                time(split.compute_ms),
                time(split.download_ms),
                row.figures.with_copies_shape()
            )
        })
    };
    [
        each("Per image, end to end", &image).map(|line| line + " Your own preprocessing may be slower."),
        each("The largest parts of a start", &start).filter(|_| rows.len() <= 4),
        each("In a steady call", &copies),
        each("First call with a new shape", &|row| row.figures.phases.new_shape.map(|phase| time(phase.ms))),
        each("Without the gap", &|row| row.figures.phases.back_to_back.map(|phase| time(phase.ms))),
        agreement(&rows),
        (!rows.is_empty()).then(|| format!("Medians of {}; ranges are 95% intervals.", machine::method(&part.record))),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn agreement(rows: &[Row]) -> Option<String> {
    let agreeing = rows
        .iter()
        .filter_map(|row| Some((row.name(), row.candidate.agreement.as_ref().filter(|found| found.agrees)?)));
    let (names, found): (Vec<_>, Vec<_>) = agreeing.unzip();
    let error = found.iter().map(|found| found.max_rel_error).reduce(f64::max)?;
    let labels = found
        .iter()
        .filter_map(|found| found.labels.as_ref())
        .map(|labels| (labels.top1_compared, labels.images))
        .min();
    let labels = match labels {
        None => String::new(),
        Some((0, _)) => "; the likeliest labels are too close to compare".to_owned(),
        Some((clear, images)) if clear >= images => {
            format!("; the same top label on {clear} of {}", counted(images, "image"))
        }
        Some((clear, images)) => format!(
            "; the same top label on {}, leaving out {}",
            counted(clear, "image"),
            counted(images - clear, "near-tie")
        ),
    };
    let who = if names.len() > 3 { counted(names.len(), "candidate") } else { list(names) };
    let whose = match &distinct(found.iter().map(|found| &found.baseline))[..] {
        [only] => only,
        _ => "their references",
    };
    Some(format!("The outputs of {who} agree with those of {whose} (relative error up to {error:.1e}{labels})."))
}
