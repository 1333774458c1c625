//! The tables that a choice is made from: what to ship, and how much load it bears.

use super::sections::{ABSENT, Section, line, reason};
use super::table::Table;
use crate::analysis::capacity::{Rates, amount};
use crate::analysis::{Analysis, Row, shipping};
use crate::record::Loss;
use crate::record::capacity::{Level, Outcome, Slo};
use crate::text::units::{self, count, figure, whole_percent};

/// Those that have something to say. They are shown wherever the main table is.
pub fn sections(parts: &[Analysis]) -> Vec<Section> {
    let all = [
        Section {
            title: "Rates tried",
            remark: "Times in ms, from when each request was due. Busy is the callers' share of time in calls.",
            table: levels(parts),
        },
        Section {
            title: "What to ship",
            remark: "Losses and errors are against the reference, and ranges are 95% intervals. Memory is a process's peak.",
            table: ship(parts),
        },
    ];
    all.into_iter().filter(|section| !section.table.rows.is_empty()).collect()
}

fn shows_shipping(part: &Analysis) -> bool {
    shipping::is_asked(&part.record) || part.record.measured().any(|candidate| candidate.accuracy.is_some())
}

fn ship(parts: &[Analysis]) -> Table {
    let rows: Vec<_> = parts.iter().filter(|part| shows_shipping(part)).flat_map(|part| part.rows()).collect();
    let cells = |Row { candidate, figures, .. }: &Row| {
        let (accuracy, loss) = (candidate.accuracy, candidate.loss.as_ref());
        let with_interval = |loss: &Loss| format!("{} ({})", shipping::points(loss.top1), shipping::interval(loss));
        [
            ("", Some(candidate.name.clone() + candidate.flag())),
            ("precision", Some(candidate.precision.name().to_owned())),
            ("steady", Some(units::time(figures.phases.steady.ms))),
            ("images", accuracy.map(|accuracy| count(accuracy.images as u64))),
            ("top-1", accuracy.map(|accuracy| shipping::points(accuracy.top1))),
            ("top-5", accuracy.map(|accuracy| shipping::points(accuracy.top5))),
            ("top-1 lost", loss.filter(|loss| loss.against_truth).map(with_interval)),
            ("labels changed", loss.filter(|loss| !loss.against_truth).map(with_interval)),
            (
                "output error",
                candidate
                    .agreement
                    .as_ref()
                    .filter(|_| loss.is_none())
                    .map(|found| figure(100.0 * found.max_rel_error) + "%"),
            ),
            ("file", Some(units::size(candidate.model.bytes))),
            ("memory", figures.peak_memory_bytes.map(units::size)),
            ("GPU memory", candidate.details.gpu.as_ref().and_then(|gpu| gpu.peak_memory_bytes).map(units::size)),
        ]
    };
    let lines: Vec<_> = rows.iter().map(cells).collect();
    let Some(first) = lines.first() else { return Table::default() };
    let filled: Vec<_> = (0..first.len()).filter(|&column| lines.iter().any(|line| line[column].1.is_some())).collect();
    let shown = |line: &[(_, Option<String>); 12]| {
        filled.iter().map(|&column| line[column].1.clone().unwrap_or(ABSENT.to_owned())).collect()
    };
    Table::new(filled.iter().map(|&column| first[column].0), lines.iter().map(shown))
}

/// The main table, if every part is a search for capacity.
pub fn capacity(parts: &[Analysis]) -> Option<Table> {
    let limits = parts.iter().map(|part| part.record.settings.slo).collect::<Option<Vec<_>>>()?;
    let mut rows = Vec::new();
    for (part, &slo) in parts.iter().zip(&limits) {
        rows.extend(part.record.candidates.iter().map(|candidate| {
            if !candidate.is_measured() {
                return reason(candidate);
            }
            let alone =
                candidate.capacity.as_ref().map_or(ABSENT.to_owned(), |found| units::time(found.alone.median_ms));
            let (callers, rates) = (candidate.workload.callers.to_string(), Rates::of_row(candidate, slo).in_words());
            line(&(candidate.name.clone() + candidate.flag()), [callers, alone, slo.to_string(), rates])
        }));
    }
    Some(Table::new(["", "callers", "one call", "limit", "requests a second"], rows))
}

fn levels(parts: &[Analysis]) -> Table {
    let cells = |Level { rate, latency, late_ms, load, .. }: &Level| {
        let outcome = match latency.outcome {
            Outcome::Passes => "passes",
            Outcome::Fails if *load >= 1.0 => "overloaded",
            Outcome::Fails => "fails",
            Outcome::Undecided => "undecided",
        };
        let [calls, over] = [latency.calls, latency.over_limit].map(|calls| count(calls as u64));
        let [median, tail, late] = [latency.median_ms, latency.percentile_ms, *late_ms].map(figure);
        [amount(*rate), calls, over, median, tail, whole_percent(*load), late, outcome.to_owned()]
    };
    let candidates = parts.iter().flat_map(|part| part.record.measured());
    let rows = candidates.flat_map(|candidate| {
        candidate.capacity.iter().flat_map(|found| &found.levels).map(|level| line(&candidate.name, cells(level)))
    });
    let names = crate::text::distinct(parts.iter().filter_map(|part| part.record.settings.slo).map(Slo::name));
    Table::new(["", "a second", "calls", "over limit", "median", &names.join("/"), "busy", "generator late", ""], rows)
}
