//! Which row to ship, where the rows differ in precision or accuracy.

use super::decision::{Caveat, Decision};
use super::reason::Reason;
use super::{compare, eligibility};
use crate::analysis::{Compared, Question, Row};
use crate::record::{Candidate, Standing};
use crate::stats::FEWEST;

/// The fastest once warm. Of those that are level, it is the one that gives up least.
pub fn decide(compared: &Compared) -> Decision {
    let groups = eligibility::groups(compared);
    let rows = match &groups[..] {
        [rows] if rows.len() == 1 || compared.record.rounds() >= FEWEST => rows,
        _ => return compare::decide(compared),
    };
    let gives_up = |row: &Row| (row.candidate.setup.precision, row.candidate.has_a_made_model());
    let choice = compared.unbeaten(rows, Question::Steady).into_iter().min_by_key(gives_up).unwrap_or(rows[0]);

    let reference = choice.candidate.agreement.as_ref().and_then(|found| compared.row(&found.baseline));
    let next = compared.ranked(rows, Question::Steady).into_iter().find(|row| row.index != choice.index);
    let reason = match reference.into_iter().chain(next).find(|&row| compared.beats(choice, row, Question::Steady)) {
        _ if rows.len() == 1 => Reason::OnlyCandidate,
        Some(row) => Reason::FasterWarm { than: row.name().to_owned(), speedup: compared.compare(row, choice).steady },
        None => Reason::NoneFaster,
    };

    let mut decision = Decision::for_row(compared, choice, reason);
    if let [(_, first), .., (below, last)] = compare::ladder(compared, rows)[..]
        && last.index == choice.index
    {
        decision.caveats.push(Caveat::SlowerStart { than: first.name().to_owned(), below });
    }
    decision
}

/// What is not known of the quality of a candidate that is recommended.
pub fn doubt(choice: &Candidate) -> Option<Caveat> {
    let candidate = choice.name.clone();
    match (choice.standing(), &choice.quality) {
        _ if !choice.is_in_doubt() => None,
        (Standing::Unproved, Some(quality)) => Some(Caveat::AccuracyUnproved {
            candidate,
            limit: quality.limit(),
            images: quality.samples,
            needed: quality.needed,
        }),
        _ => Some(Caveat::QualityNotJudged { candidate }),
    }
}
