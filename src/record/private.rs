//! The folder beside a report that is the user's own, and what it holds of the record.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::run::Record;
use crate::error::{Error, Result};
use crate::files;
use crate::text::{self, json};

pub const PRIVATE: &str = "private";
const NAME: &str = "hidden.json";

/// What a shared record leaves out. With it, the commands of a report that is opened again can be pasted.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hidden {
    /// Each text as it is shared, and as it was.
    pub texts: BTreeMap<String, String>,
    /// The whole command of each record that is of a program.
    pub programs: Vec<Vec<String>>,
}

/// The one in a report's folder, made if it is absent. Git passes over it.
pub fn folder_in(report: &Path) -> Result<PathBuf> {
    let private = report.join(PRIVATE);
    let made = std::fs::create_dir_all(&private).and_then(|()| std::fs::write(private.join(".gitignore"), "*\n"));
    made.map_err(|cause| Error::unwritable(&private, cause)).map(|()| private)
}

impl Hidden {
    pub fn save(&self, report: &Path) -> Result<()> {
        if *self == Self::default() {
            return Ok(());
        }
        let file = folder_in(report)?.join(NAME);
        files::replace(&file, json::text(self).as_bytes()).map_err(|cause| Error::unwritable(&file, cause))
    }

    /// Nothing, for a record that has been passed on without that folder.
    pub(super) fn open(report: &Path) -> Self {
        let bytes = std::fs::read(report.join(PRIVATE).join(NAME)).unwrap_or_default();
        serde_json::from_str(&text::decode(&bytes)).unwrap_or_default()
    }

    pub(super) fn put_into_text(&self, record: &str) -> String {
        json::with_texts(record, |_, text| self.texts.get(text).cloned())
    }

    pub(super) fn put_programs_into(self, records: &mut [Record]) {
        let of_programs = records.iter_mut().filter(|record| record.program().is_some());
        for (record, words) in of_programs.zip(self.programs) {
            record.set_program(words);
        }
    }
}
