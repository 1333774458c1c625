//! Numbers in, a decision out. Nothing here makes a sentence.

mod capacity;
mod compare;
mod decision;
pub mod eligibility;
pub mod program;
pub mod ranking;
mod reason;
mod replay;
mod ship;
mod tune;
pub mod tuned;
pub mod warm_up;
pub mod watched;

pub use self::decision::{Caveat, Decision, ModelChoice};
pub use self::eligibility::Exclusion;
pub use self::reason::{Leaders, Reason, Stretch};
use crate::analysis::Compared;
use crate::record::{Job, Subject};

/// `parts` are one record, or one for each model of a capture.
pub fn decide(parts: &[&Compared]) -> Decision {
    let first = parts[0];
    let mut decision = match (&first.record.subject, &first.record.job) {
        (Subject::Program(_), _) => program::decide(first),
        (_, Job::Tune(_)) => tune::decide(parts),
        _ if let Some(reason) = eligibility::why_none(parts) => Decision::none(first, reason),
        (_, Job::Capacity(slo)) => capacity::decide(first, *slo),
        (Subject::Capture(_), _) => replay::decide(parts),
        (Subject::Model, Job::Compare) => compare::decide(first),
        (Subject::Model, Job::Ship) => ship::decide(first),
    };

    let measured = parts.iter().flat_map(|part| part.record.measured());
    let used: Vec<_> = measured.filter(|candidate| decision.may_be_used(candidate)).collect();
    let made = used.iter().filter(|candidate| candidate.has_a_made_model() && decision.recommends(&candidate.name));
    let files: Vec<_> = made.map(|candidate| Caveat::Converted { candidate: candidate.name.clone() }).collect();
    decision.caveats.splice(0..0, used.into_iter().filter_map(ship::doubt).chain(files));
    for row in parts.iter().flat_map(|part| part.rows()) {
        let ms = row.figures.left_out_copies_ms;
        if ms > 0.0 && first.record.job.slo().is_none() {
            decision.caveats.push(Caveat::CopiesCharged { candidate: row.name().to_owned(), ms });
        }
    }
    for Compared { record, .. } in parts {
        for candidate in record.measured() {
            if let Some(why) = eligibility::exclusion(candidate, &record.candidates) {
                decision.caveats.push(Caveat::Excluded { candidate: candidate.name.clone(), why });
            }
        }
    }
    decision
}
