//! One record, with all that there is to say of it.

use super::notes::{self, Note};
use super::{findings, program, rewrite};
use crate::analysis::{Compared, Row};
use crate::decide::Decision;
use crate::record::{Finding, FindingCode, Goal, Job, Subject};

#[derive(Debug, Clone)]
pub struct Part {
    compared: Compared,
    pub notes: Vec<Note>,
    pub findings: Vec<Finding>,
}

impl Part {
    pub fn new(compared: Compared, decision: &Decision) -> Self {
        let mut findings = findings::find(&compared, decision);
        let mut notes = notes::on_candidates(&compared);
        notes.extend(rewrite::notes(&compared.record));
        match (&compared.record.subject, &compared.record.job) {
            (Subject::Program(_), _) => {
                findings = program::findings(&compared.record);
                notes.extend(program::notes(&compared.record));
            }
            (_, Job::Compare | Job::Ship) => notes.extend(notes::on_times(&compared)),
            // Its one round says too little of times.
            (_, &Job::Capacity(slo)) => {
                findings.retain(Finding::is_doubt);
                notes.insert(0, Note::aside(super::capacity::method(slo)));
            }
            // The search has tried the cures, and says what came of them.
            (_, Job::Tune(tuning)) => findings.retain(|finding| match finding.code {
                FindingCode::SlowInt8 | FindingCode::Denormals => true,
                FindingCode::EngineBuild => tuning.goal != Goal::FirstResult,
                _ => finding.is_doubt(),
            }),
        }
        Self { compared, notes, findings }
    }
}

impl std::ops::Deref for Part {
    type Target = Compared;

    fn deref(&self) -> &Compared {
        &self.compared
    }
}

pub fn find_row<'a>(parts: &'a [Part], name: &str) -> Option<Row<'a>> {
    parts.iter().find_map(|part| part.row(name))
}
