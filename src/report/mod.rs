//! Every output, made from records alone.

mod charts;
mod csv;
mod decision;
pub mod diff;
pub mod folder;
mod html;
mod json;
mod machine;
mod markdown;
mod sections;
pub mod table;
mod terminal;
#[cfg(test)]
mod tests;
mod watched;

use std::fmt;
use std::path::{Path, PathBuf};

pub use self::watched::WatchReport;
use crate::analysis::gate::Gate;
use crate::analysis::program::Program;
use crate::analysis::{Analysis, Row};
use crate::error::{Error, Result};
use crate::files;
use crate::record::{self, Record};
use crate::text::{self, distinct, list};

/// The results of one comparison, or of several side by side.
///
/// Its `Display` form is the table and verdict that the command prints.
#[derive(Debug, Clone)]
pub struct Report {
    parts: Vec<Analysis>,
    /// As they were read, when there are several: in `parts` their candidates are renamed.
    originals: Vec<Record>,
    warnings: Vec<String>,
    /// If the records replay the models of one program.
    program: Option<Program>,
}

impl Report {
    /// Opens stored `result.json` files. It needs no runtime.
    pub fn open<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>) -> Result<Self> {
        let records =
            paths.into_iter().map(|path| record::file::read(path.as_ref())).collect::<Result<Vec<_>>>()?.concat();
        if records.is_empty() {
            return Err(Error::input("no record was given; name the result.json of a run"));
        }
        Ok(Self::of(records))
    }

    pub(crate) fn of(records: Vec<Record>) -> Self {
        let (is_program, are_several) = (Program::is_in(&records), records.len() > 1);
        let renamed = |(place, mut record): (usize, Record)| {
            let model = record.replayed.as_ref().filter(|_| is_program).map(|replayed| replayed.name.clone());
            for candidate in record.candidates.iter_mut().filter(|_| are_several) {
                let names = std::iter::once(&mut candidate.name)
                    .chain(candidate.agreement.as_mut().map(|agreement| &mut agreement.baseline))
                    .chain(candidate.loss.as_mut().map(|loss| &mut loss.baseline));
                names.for_each(|name| {
                    *name = model.as_ref().map_or(format!("[{}] {name}", place + 1), |model| format!("{name} {model}"));
                });
            }
            Analysis::of(record)
        };
        let warnings = if are_several && !is_program { differences(&records) } else { Vec::new() };
        let originals = if are_several { records.clone() } else { Vec::new() };
        let mut parts: Vec<_> = records.into_iter().enumerate().map(renamed).collect();
        let program = is_program.then(|| Program::of(&parts.iter().map(|part| &**part).collect::<Vec<_>>())).flatten();
        for part in &mut parts {
            if let Some(sentence) = program.as_ref().and_then(|program| program.recommendation_for(&part.record)) {
                part.recommendation = sentence;
            }
        }
        Self { parts, originals, warnings, program }
    }

    /// What to use and when, in one sentence for each record, or one for a watched program.
    pub fn recommendation(&self) -> String {
        match &self.program {
            Some(program) => program.recommendation.clone(),
            None => self.parts.iter().map(|part| &part.recommendation[..]).collect::<Vec<_>>().join(" "),
        }
    }

    /// The heading that tells one of several runs from the others.
    fn origin(&self, place: usize) -> Option<String> {
        (self.parts.len() > 1 && self.program.is_none()).then(|| sections::origin(place, &self.parts[place].record))
    }

    /// The verdict, in sentences.
    pub fn verdict(&self) -> Vec<&str> {
        self.parts.iter().flat_map(|part| &part.verdict).map(String::as_str).collect()
    }

    /// The time of one warm inference in milliseconds, if a candidate of that name was measured.
    pub fn steady_ms(&self, candidate: &str) -> Option<f64> {
        self.rows().into_iter().find(|row| row.name() == candidate).map(|row| row.figures.phases.steady.ms)
    }

    /// The contents of `result.json`.
    pub fn to_json(&self) -> String {
        text::json::text(&json::document(self))
    }

    /// Writes `result.json`, the page, the charts and the summaries, and returns their folder.
    ///
    /// With no `folder` it is a new one in `results/`. A folder that holds a `result.json` is refused.
    pub fn save(&self, folder: Option<&Path>) -> Result<PathBuf> {
        self.save_in(folder::claim(folder)?)
    }

    pub(crate) fn save_in(&self, mut folder: PathBuf) -> Result<PathBuf> {
        let json = self.to_json();
        // Another run may have taken the folder while this one measured.
        while let Err(cause) = files::create(&folder.join(record::file::NAME), json.as_bytes()) {
            if cause.kind() != std::io::ErrorKind::AlreadyExists {
                return Err(Error::unwritable(&folder.join(record::file::NAME), cause));
            }
            folder = folder::new_in(&folder)?;
        }
        self.render(&folder).map(|()| folder)
    }

    /// Writes everything but the record.
    pub(crate) fn render(&self, folder: &Path) -> Result<()> {
        let write = |name: &str, bytes| write(folder, name, bytes);
        write("summary.md", Ok(markdown::summary(self).into()))?;
        write("summary.csv", csv::summary(self))?;
        write("samples.csv", csv::samples(self))?;
        let charts = charts::of(self);
        write(html::NAME, html::page(self, &charts).map(Into::into))?;
        charts.iter().try_for_each(|chart| write(&format!("{}.png", chart.kind.name), chart.png()))
    }

    pub(crate) fn records(&self) -> Vec<&Record> {
        if self.originals.is_empty() {
            self.parts.iter().map(|part| &part.record).collect()
        } else {
            self.originals.iter().collect()
        }
    }

    pub(crate) fn gate(&self) -> Option<&Gate> {
        self.parts.first()?.gate.as_ref()
    }

    /// The summary with every table of the page.
    pub(crate) fn in_detail(&self) -> String {
        terminal::summary(self, true)
    }

    /// The main table.
    fn overview(&self) -> table::Table {
        decision::capacity(&self.parts).unwrap_or_else(|| sections::overview(&self.parts))
    }

    /// The other tables. A search for capacity has one round, which says too little of times.
    fn details(&self) -> Vec<sections::Section> {
        const TIMELESS: [&str; 3] = ["Output agreement", "Node placement", "Not measured"];
        let mut details = sections::details(&self.parts);
        details.retain(|section| !self.is_of_capacity() || TIMELESS.contains(&section.title));
        details
    }

    fn is_of_capacity(&self) -> bool {
        self.parts.iter().all(|part| part.record.settings.slo.is_some())
    }

    fn rows(&self) -> Vec<Row<'_>> {
        self.parts.iter().flat_map(|part| part.rows()).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&terminal::summary(self, false))
    }
}

fn write(folder: &Path, name: &str, bytes: Result<Vec<u8>, Box<dyn std::error::Error>>) -> Result<()> {
    let path = folder.join(name);
    bytes.and_then(|bytes| Ok(files::replace(&path, &bytes)?)).map_err(|cause| Error::unwritable(&path, cause))
}

/// Where the page of a saved report is.
pub fn page_in(folder: &Path) -> PathBuf {
    folder.join(html::NAME)
}

/// What makes records unfit to be read against each other.
fn differences(records: &[Record]) -> Vec<String> {
    type Fact = fn(&Record, &record::Candidate) -> String;
    let has_hashes =
        records.iter().flat_map(|record| &record.candidates).all(|candidate| candidate.model.sha256.is_some());
    let model: Fact = match has_hashes {
        true => |_, candidate| {
            format!("{} (SHA-256 {})", candidate.model.name, candidate.model.short_hash().unwrap_or_default())
        },
        false => |_, candidate| candidate.model.identity(),
    };
    let facts: [(&str, Fact); 3] = [
        ("models", model),
        ("input shapes", |_, candidate| candidate.model.shapes()),
        ("gaps", |record, _| record.settings.gap()),
    ];
    let differing = facts.into_iter().filter_map(|(what, fact)| {
        let values: Vec<_> = records
            .iter()
            .map(|record| list(distinct(record.candidates.iter().map(|candidate| fact(record, candidate)))))
            .collect();
        let numbered = values.iter().enumerate().map(|(place, value)| format!("[{}] {value}", place + 1));
        (distinct(&values).len() > 1).then(|| {
            format!(
                "The records' {what} differ, so their times are not comparable: {}.",
                numbered.collect::<Vec<_>>().join("; ")
            )
        })
    });
    differing.collect()
}
