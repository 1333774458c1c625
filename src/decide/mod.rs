//! Numbers in, a decision out. Nothing here makes a sentence.

mod capacity;
mod compare;
mod decision;
pub mod eligibility;
pub mod replay;
mod ship;
pub mod tune;
pub mod warm_up;
mod whole;
pub mod winners;

pub use self::decision::{Caveat, Decision, Exclusion, Leaders, ModelChoice, Program, Reason, Step};
use crate::analysis::Compared;
use crate::record::Job;

/// `parts` are one record, or one for each model of a watched program.
pub fn decide(parts: &[&Compared]) -> Decision {
    let first = parts[0];
    let mut decision = match first.record.job() {
        Job::Replay => replay::decide(parts),
        Job::Program => whole::decide(first),
        Job::Tune(_) => tune::decide(parts),
        _ if let Some(reason) = eligibility::why_none(parts) => Decision::none(first, reason),
        Job::Compare => compare::decide(first),
        Job::Ship => ship::decide(first),
        Job::Capacity(slo) => capacity::decide(first, slo),
    };
    let measured = parts.iter().flat_map(|part| part.record.measured());
    let doubts: Vec<_> = measured.filter(|own| decision.may_be_used(own)).filter_map(ship::doubt).collect();
    decision.caveats.splice(0..0, doubts);
    for row in parts.iter().flat_map(|part| part.rows()) {
        let ms = row.figures.left_out_copies_ms;
        if ms > 0.0 && first.record.job().slo().is_none() {
            decision.caveats.push(Caveat::CopiesCharged { candidate: row.name().to_owned(), ms });
        }
    }
    for Compared { record, .. } in parts {
        for candidate in record.measured() {
            let why = eligibility::exclusion(candidate, &record.candidates);
            decision.caveats.extend(why.map(|why| Caveat::Excluded { candidate: candidate.name.clone(), why }));
        }
    }
    decision
}
