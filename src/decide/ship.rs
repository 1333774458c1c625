//! Which row to ship, where the rows differ in precision or accuracy.

use super::decision::{Caveat, Decision, Reason};
use super::{compare, eligibility};
use crate::analysis::{Compared, Question, Row};
use crate::record::Candidate;
use crate::stats::{FEWEST, shares};

/// The fastest once warm. Of those that are level, it is the one that gives up least.
pub fn decide(compared: &Compared) -> Decision {
    let groups = eligibility::groups(compared);
    let rows = match &groups[..] {
        [rows] if rows.len() == 1 || compared.record.rounds() >= FEWEST => rows,
        _ => return compare::decide(compared),
    };
    let gives_up = |row: &Row| (row.candidate.precision, row.candidate.model.conversion.is_some());
    let choice = compared.unbeaten(rows, Question::Steady).into_iter().min_by_key(gives_up).unwrap_or(rows[0]);

    let reference = choice.candidate.agreement.as_ref().and_then(|found| compared.row(&found.baseline));
    let next = compared.ranked(rows, Question::Steady).into_iter().find(|row| row.index != choice.index);
    let reason = match reference.into_iter().chain(next).find(|&row| compared.beats(choice, row, Question::Steady)) {
        _ if rows.len() == 1 => Reason::OnlyCandidate,
        Some(row) => Reason::FasterWarm { than: row.name().to_owned(), speedup: compared.compare(row, choice).steady },
        None => Reason::NoneFaster,
    };

    let mut decision = Decision::for_row(compared, choice, reason);
    decision.caveats = caveats(choice.candidate, compared.record.settings.max_drop);
    if let [(_, first), .., (below, last)] = compare::ladder(compared, rows)[..]
        && last.index == choice.index
    {
        decision.caveats.push(Caveat::SlowerStart { than: first.name().to_owned(), below });
    }
    decision
}

/// The file to take, and what is not known of its accuracy.
pub fn caveats(choice: &Candidate, max_drop: Option<f64>) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    if choice.model.conversion.is_some() {
        caveats.push(Caveat::Converted { candidate: choice.name.clone() });
    }
    match (&choice.loss, max_drop) {
        (Some(loss), Some(limit)) if loss.high > limit => {
            let needed = (limit > 0.0).then(|| shares::pairs_to_bound(limit).max(2.0 * loss.images as f64) as u64);
            caveats.push(Caveat::AccuracyUnproved { limit, images: loss.images, needed });
        }
        (Some(loss), None) if loss.top1 > 0.0 => caveats.push(Caveat::AccuracyUnlimited),
        _ => {}
    }
    caveats
}
