//! epbench's side of changing a program's set-up: it answers the recorder's questions, and reads its notes.

mod substitutes;
mod supplier;
mod troubles;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use self::substitutes::Substitutes;
pub use self::supplier::Supplier;
pub use self::troubles::SteeringOutcome;
use super::kit::LIBRARY_BYTES;
use super::lines::lines;
use crate::convert::Converter;
use crate::error::Result;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::record::Watched;
use crate::recorder::orders::{ANSWER, NOTES, Note, OPEN, ORDERS, Orders, PROBE, QUESTION, Substitute, WISH, Wish};
use crate::recorder::variable;
use crate::text::json;
use crate::{cache, files};

/// It serves any number of runs, one at a time.
pub struct Steering {
    folder: PathBuf,
    open: File,
    supplier: Supplier,
    substitutes: Substitutes,
    /// Why a question had no orders for an answer.
    refusal: Option<Failure>,
    /// It is told of a failure at once, since the program may run for hours.
    pub progress: Progress,
    /// The length of the notes when they were last read, and whether a failure has been told.
    told: (u64, bool),
}

impl Steering {
    /// `folder` is empty, and for this alone. `timeout` is for the making of one model.
    pub fn new(folder: &Path, mut supplier: Supplier, timeout: Duration) -> Result<Self> {
        supplier.links = folder.join("links");
        let prepare = || {
            std::fs::create_dir(&supplier.links)?;
            let open = File::create(folder.join(OPEN))?;
            open.lock()?;
            if let Some(orders) = supplier.for_any_runtime() {
                std::fs::write(folder.join(ORDERS), json::line(&orders))?;
            } else if cfg!(windows) {
                std::fs::write(folder.join(PROBE), LIBRARY_BYTES)?;
            }
            Ok(open)
        };
        let open = prepare().map_err(|cause| cache::unwritable(folder, cause))?;
        Ok(Self {
            folder: folder.to_owned(),
            open,
            substitutes: Substitutes::new(Converter::new(supplier.supply.fetcher, timeout)),
            supplier,
            refusal: None,
            progress: Progress::Silent,
            told: (0, false),
        })
    }

    /// Whether its first run waits for an answer.
    pub fn is_asked(&self) -> bool {
        self.supplier.for_any_runtime().is_none() || self.supplier.changes.iter().any(|one| one.spec.makes_a_model())
    }

    /// Gives the folders for the front of the program's search path.
    pub(super) fn lead(&self, program: &mut Command) -> Vec<PathBuf> {
        let _ = std::fs::remove_file(self.folder.join(NOTES));
        program.env(variable::STEERING, &self.folder);
        program.envs(self.supplier.changes.iter().flat_map(|change| &change.setup.variables));
        self.supplier.search_path()
    }

    /// Gives whether there was a question.
    pub(super) fn serve(&mut self) -> bool {
        let mut was_asked = false;
        for file in files::entries(&self.folder) {
            let Some(ending @ (QUESTION | WISH)) = file.extension().and_then(|ending| ending.to_str()) else {
                continue;
            };
            let answer = file.with_extension(ANSWER);
            if !answer.exists() {
                was_asked = true;
                let text = if ending == WISH { json::line(&self.grant(&file)) } else { json::line(&self.order(&file)) };
                if files::replace(&answer, text.as_bytes()).is_err() {
                    // The program then goes on without one.
                    let _ = self.open.unlock();
                }
            }
            let _ = std::fs::remove_file(file);
        }
        let bytes = self.folder.join(NOTES).metadata().map_or(0, |about| about.len());
        if self.progress != Progress::Silent && !self.told.1 && (bytes > self.told.0 || self.refusal.is_some()) {
            let failure = self.refusal.clone().or_else(|| troubles::failure(&self.notes(), &self.supplier));
            if let Some(failure) = &failure {
                self.progress.warn(format!("the set-up cannot be applied: {failure}"));
            }
            self.told = (bytes, failure.is_some());
        }
        was_asked
    }

    fn order(&mut self, question: &Path) -> Option<Orders> {
        let orders = self.supplier.answer(&lines(question).pop()?);
        orders.map_err(|error| self.refusal = Some(error.into_failure())).ok()
    }

    fn grant(&mut self, wish: &Path) -> Option<Substitute> {
        let wish: Wish = lines(wish).pop()?;
        self.substitutes.answer(&wish, self.supplier.changes.get(wish.change)?)
    }

    fn notes(&self) -> Vec<Note> {
        lines(&self.folder.join(NOTES))
    }

    /// Tells what came of the last run. `has_failed` is whether the runtime raised an error in it, or it ended with
    /// one.
    pub fn outcome(&self, watched: &Watched, has_failed: bool) -> SteeringOutcome {
        match &self.refusal {
            Some(refusal) => SteeringOutcome { failure: Some(refusal.clone()), ..SteeringOutcome::default() },
            None => SteeringOutcome::from_notes(&self.notes(), &self.supplier, watched, has_failed)
                .with(&self.substitutes, &self.supplier),
        }
    }

    /// Whether epbench fetched the runtime that took the place of the program's.
    pub fn has_fetched(&self) -> bool {
        self.supplier.runtime.as_ref().is_some_and(|runtime| runtime.fetched)
    }
}
