//! Which candidate serves the most requests within a latency limit.

use super::decision::Decision;
use super::eligibility;
use super::reason::Reason;
use crate::analysis::{Compared, Rates, Row};
use crate::record::Slo;

pub fn decide(compared: &Compared, slo: Slo) -> Decision {
    let rates = |row: &Row| Rates::from_candidate(row.candidate, slo);
    let rate = |row: &Row| rates(row).rate.unwrap_or(0.0);
    let mut rows = eligibility::groups(compared).concat();
    let Some(best) = rows.iter().copied().filter(|row| rate(row) > 0.0).max_by(|a, b| rate(a).total_cmp(&rate(b)))
    else {
        let is_too_slow = rows.iter().all(|row| rates(row).rate == Some(0.0));
        return Decision::none(compared, if is_too_slow { Reason::TooSlow } else { Reason::NoRate });
    };

    rows.retain(|row| row.index != best.index && rates(row).high.is_none_or(|high| Some(high) > rates(&best).low));
    let decision = Decision::for_row(compared, best, Reason::HighestRate { rates: rates(&best) });
    // Its one round says too little of times for a gain.
    Decision { gain: None, ..decision.tied_with(&rows) }
}
