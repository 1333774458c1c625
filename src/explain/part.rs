//! One record, with all that there is to say of it.

use super::findings::finding::{Finding, FindingCode};
use super::notes::{self, Note};
use super::{findings, verdict, whole};
use crate::analysis::{Compared, Row};
use crate::decide::Decision;
use crate::decide::winners::{self, Stretch};
use crate::record::{Goal, Job};

#[derive(Debug, Clone)]
pub struct Part {
    compared: Compared,
    pub winners: Vec<Stretch>,
    /// The comparisons in sentences, for programs that read them. The reports have tables instead.
    pub verdict: Vec<String>,
    pub notes: Vec<Note>,
    pub findings: Vec<Finding>,
}

impl Part {
    pub fn new(compared: Compared, decision: &Decision) -> Self {
        let mut findings = findings::find(&compared, decision);
        let mut notes = notes::on_candidates(&compared);
        let (mut winners, mut verdict) = (Vec::new(), Vec::new());
        match compared.record.job() {
            Job::Compare | Job::Ship | Job::Replay => {
                winners = winners::by_number_of_calls(&compared);
                verdict = verdict::lines(&compared);
                notes.extend(notes::on_times(&compared));
            }
            // Its one round says too little of times.
            Job::Capacity(slo) => {
                findings.retain(Finding::is_doubt);
                notes.insert(0, Note::aside(super::capacity::method(slo)));
            }
            Job::Program => {
                findings = whole::findings(&compared.record);
                notes.extend(whole::notes(&compared.record));
            }
            // The search has tried the cures, and says what came of them.
            Job::Tune(goal) => findings.retain(|finding| match finding.code {
                FindingCode::SlowInt8 | FindingCode::Denormals => true,
                FindingCode::EngineBuild => goal != Goal::FirstResult,
                _ => finding.is_doubt(),
            }),
        }
        Self { compared, winners, verdict, notes, findings }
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
