//! What a search for capacity found, and what kept it from an answer.

use crate::analysis::{Rates, Row};
use crate::record::Slo;
use crate::record::capacity::{RateLevel, RateSearch, TailVerdict};
use crate::text::{amount, as_flag, count, counted, list, time};

/// A generator that is late by this share of the limit has had a say in the result.
const LATE_SHARE: f64 = 0.1;

/// Writes a rate with its interval, as in "148 (131-170)".
pub fn rates_in_words(rates: Rates) -> String {
    match rates {
        Rates { rate: Some(0.0), .. } => "none".to_owned(),
        Rates { rate: Some(rate), low: Some(low), high: Some(high) } => {
            format!("{} ({}-{})", amount(rate), amount(low), amount(high))
        }
        Rates { low: Some(low), .. } => format!("at least {}", amount(low)),
        Rates { high: Some(high), .. } => format!("below {}", amount(high)),
        _ => "not known".to_owned(),
    }
}

/// Whatever kept a row from an answer, or weakens it.
pub fn obstacles(row: Row, slo: Slo) -> Vec<String> {
    let rates = Rates::from_candidate(row.candidate, slo);
    let lines = row.candidate.capacity.iter().flat_map(|search| in_search(search, rates, slo));
    lines.map(|line| format!("{}: {line}", row.name())).collect()
}

fn in_search(search: &RateSearch, rates: Rates, slo: Slo) -> Vec<String> {
    let RateSearch { alone, levels, .. } = search;
    let name = slo.name();
    if alone.outcome == TailVerdict::Fails {
        return vec![format!(
            "one call alone breaks the limit: {} of {} with no queue took longer, and their median was {}. Use a \
             faster provider, a smaller model or a looser limit.",
            count(alone.over_limit as u64),
            counted(alone.calls, "call"),
            time(alone.median_ms)
        )];
    }
    let mut lines = Vec::new();
    let lowest = if rates.low.is_none() { levels.first() } else { None };
    lines.extend(lowest.map(|RateLevel { rate, latency, call_ms, .. }| {
        let cause = if *call_ms > slo.limit_ms {
            format!(" The calls alone, without their wait, break the limit: their {name} was {}.", time(*call_ms))
        } else {
            String::new()
        };
        let tail = time(latency.percentile_ms);
        format!("no rate passed. At the lowest, {} a second, {name} was {tail}.{cause}", amount(*rate))
    }));
    lines.extend(search.needs_ms.map(|needs_ms| {
        let lack = if rates.low.is_some() { "to find a rate that fails" } else { "for a rate to pass" };
        let [calls, guess] = [counted(slo.fewest_calls(), "call"), amount(search.guess)];
        let why = levels
            .is_empty()
            .then(|| format!(": a {name} needs {calls}, and their times suggest about {guess} a second"));
        format!("the budget was too small {lack}{}. Try --budget {}.", why.unwrap_or_default(), as_flag(needs_ms))
    }));
    let is_late =
        |level: &&RateLevel| level.late_ms > LATE_SHARE * slo.limit_ms && level.latency.outcome != TailVerdict::Passes;
    let late: Vec<_> = levels.iter().filter(is_late).collect();
    lines.extend(late.iter().map(|level| level.late_ms).reduce(f64::max).map(|late_ms| {
        format!(
            "epbench sent some requests late at {} a second, by up to {} at {name}. That counts as latency, so \
             the true rate may be higher. Close other programs, or use fewer threads or callers.",
            list(late.iter().map(|level| amount(level.rate))),
            time(late_ms)
        )
    }));
    lines
}

pub fn method(slo: Slo) -> String {
    format!(
        "Requests arrive at random, and wait for a free caller; callers share one session. A rate passes if {} or \
         more calls put {} under the limit with 95% confidence. Each range runs from a rate that passed to one that \
         failed: plan on its lower end. A request is one call: decoding, preprocessing and \
         the network come on top.",
        count(slo.fewest_calls() as u64),
        slo.name()
    )
}
