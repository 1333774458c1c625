//! Every output, made from records alone.

mod charts;
mod comparison;
mod csv;
pub mod diff;
mod document;
pub mod folder;
mod json;
mod results;
pub mod sharing;
pub mod table;
mod tables;
#[cfg(test)]
mod tests;
pub mod trace;
mod watched;
pub mod write;

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::document::Level;
use self::json::ResultFile;
use self::results::Results;
use self::sharing::Audience;
pub use self::watched::WatchReport;
use self::write::terminal;
use crate::error::{Error, Result};
use crate::explain::gate::Gate;
use crate::flags::shared::Format;
use crate::record::private::Hidden;
use crate::record::{self, Record};
use crate::{files, text};

/// The results of one comparison, or of several side by side.
///
/// Its `Display` form is the recommendation and the table that the command prints.
#[derive(Debug, Clone)]
pub struct Report(Results);

impl Report {
    /// Opens stored `result.json` files. It needs no runtime.
    pub fn open<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>) -> Result<Self> {
        let records =
            paths.into_iter().map(|path| record::file::read(path.as_ref())).collect::<Result<Vec<_>>>()?.concat();
        if records.is_empty() {
            return Err(Error::input("no record was given; name the result.json of a run"));
        }
        Ok(Self::from_records(records))
    }

    pub(crate) fn from_records(records: Vec<Record>) -> Self {
        Self(Results::new(records))
    }

    /// What to use and when: once for each record, or once for a watched program.
    pub fn recommendation(&self) -> String {
        self.0.recommendation()
    }

    /// The time of one warm call in milliseconds, if a candidate of that name was measured.
    pub fn steady_ms(&self, candidate: &str) -> Option<f64> {
        self.0.parts().find_map(|part| part.row(candidate)).map(|row| row.figures.phases.steady.ms)
    }

    /// The contents of `result.json`, which is safe to share.
    pub fn to_json(&self) -> String {
        match self.shared() {
            Ok((shared, _)) => text::json::text(&ResultFile::new(&shared)),
            Err(error) => text::json::text(&serde_json::json!({"error": error.to_string()})),
        }
    }

    /// Writes `result.json`, the page, the charts and the summaries, and returns their folder.
    ///
    /// With no `folder` it is a new one in `results/`. A folder that holds a `result.json` is refused.
    pub fn save(&self, folder: Option<&Path>) -> Result<PathBuf> {
        self.save_in(folder::claim(folder)?)
    }

    pub(crate) fn save_in(&self, mut folder: PathBuf) -> Result<PathBuf> {
        let (shared, hidden) = self.shared()?;
        let json = text::json::text(&ResultFile::new(&shared));
        // Another run may have taken the folder while this one measured.
        while let Err(cause) = files::create(&folder.join(record::file::NAME), json.as_bytes()) {
            if cause.kind() != std::io::ErrorKind::AlreadyExists {
                return Err(Error::unwritable(&folder.join(record::file::NAME), cause));
            }
            folder = folder::new_in(&folder)?;
        }
        hidden.save(&folder)?;
        render(&shared, &folder).map(|()| folder)
    }

    /// Writes everything but the record.
    pub(crate) fn render(&self, into: &Path) -> Result<()> {
        render(&self.shared()?.0, into)
    }

    fn shared(&self) -> Result<(Results, Hidden)> {
        sharing::records(&self.records()).map(|(records, hidden)| (Results::new(records), hidden))
    }

    /// Gives what `--json` prints. What is there to be pasted or run keeps its real values.
    fn to_printed_json(&self) -> String {
        let real = serde_json::to_value(ResultFile::new(&self.0)).unwrap_or_default();
        let line = text::json::line(&real);
        let scrubbed = sharing::scrubber_for(&self.records(), Audience::Owner, &line).json(&line);
        let mut printed: Value = serde_json::from_str(&scrubbed).unwrap_or_default();

        let at_the_top = ["/next", "/spec", "/subject", "/models", "/tuning/code"].map(str::to_owned);
        let in_records = (0..self.records().len()).map(|index| format!("/records/{index}/tuning/code"));
        for pointer in at_the_top.into_iter().chain(in_records) {
            if let Some((shown, real)) = printed.pointer_mut(&pointer).zip(real.pointer(&pointer)) {
                shown.clone_from(real);
            }
        }
        text::json::text(&printed)
    }

    pub(crate) fn records(&self) -> Vec<&Record> {
        self.0.records()
    }

    pub(crate) fn gate(&self) -> Option<&Gate> {
        self.0.explanations[0].gate.as_ref()
    }

    pub(crate) fn in_format(&self, format: Format) -> String {
        let level = if format.details { Level::Details } else { Level::Screen };
        if format.json {
            self.to_printed_json()
        } else {
            terminal::write(&comparison::document(&self.0, Vec::new()), level)
        }
    }
}

fn render(shared: &Results, into: &Path) -> Result<()> {
    folder::write(into, "summary.csv", csv::summary(shared))?;
    folder::write(into, "samples.csv", csv::samples(shared))?;
    let charts = charts::all(shared);
    let on_page = charts.iter().filter(|chart| chart.is_on_page).map(charts::Chart::content);
    let document = on_page.collect::<Result<_, _>>().map(|charts| comparison::document(shared, charts));
    folder::write_document(into, document)?;
    let mut pngs = charts.iter().zip(charts::pngs(&charts));
    pngs.try_for_each(|(chart, png)| folder::write(into, &format!("{}.png", chart.name), png.map_err(Into::into)))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.in_format(Format { json: false, details: false }))
    }
}
