//! The highest rate that keeps a latency limit, from the rates that were tried, and what to say of it.

use serde::Serialize;

use super::compared::{Compared, Row};
use super::recommendation;
use crate::record::capacity::{Level, Outcome, Search, Slo};
use crate::record::{Candidate, Ending};
use crate::text::units::{as_flag, count, counted, figure, time};
use crate::text::{list, list_some};

/// A generator that is late by this share of the limit has had a say in the result.
const LATE_SHARE: f64 = 0.1;

/// Requests a second. All are `None` if the trials cannot tell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Rates {
    /// Where the percentile reaches the limit.
    pub rate: Option<f64>,
    /// It passed, and no lower one failed.
    pub low: Option<f64>,
    /// It failed, and no higher one passed.
    pub high: Option<f64>,
}

impl Rates {
    pub fn of(search: &Search, slo: Slo) -> Self {
        if search.alone.outcome == Outcome::Fails {
            return Self { rate: Some(0.0), low: Some(0.0), high: Some(0.0) };
        }
        let (levels, outcome) = (&search.levels[..], |level: &Level| level.latency.outcome);
        let first_failure = levels.iter().position(|level| outcome(level) == Outcome::Fails).unwrap_or(levels.len());
        let low = levels[..first_failure].iter().rposition(|level| outcome(level) == Outcome::Passes);
        let beyond = levels.iter().rposition(|level| outcome(level) == Outcome::Passes).unwrap_or(0);
        let high = (beyond..levels.len()).find(|&place| outcome(&levels[place]) == Outcome::Fails);
        let rate = low.map(|low| crossing(&levels[low..=high.unwrap_or(levels.len() - 1)], slo));
        Self { rate, low: low.map(|place| levels[place].rate), high: high.map(|place| levels[place].rate) }
    }

    pub fn of_row(candidate: &Candidate, slo: Slo) -> Self {
        candidate.capacity.as_ref().map(|search| Self::of(search, slo)).unwrap_or_default()
    }

    /// Such as "148 (131-170)".
    pub fn in_words(self) -> String {
        match self {
            Self { rate: Some(0.0), .. } => "none".to_owned(),
            Self { rate: Some(rate), low: Some(low), high: Some(high) } => {
                format!("{} ({}-{})", amount(rate), amount(low), amount(high))
            }
            Self { low: Some(low), .. } => format!("at least {}", amount(low)),
            Self { high: Some(high), .. } => format!("below {}", amount(high)),
            _ => "not known".to_owned(),
        }
    }
}

pub fn amount(rate: f64) -> String {
    if rate >= 1000.0 { count(rate.round() as u64) } else { figure(rate) }
}

/// Between the two neighbours on either side of the limit. The first level passes. Noise can put a level on the
/// wrong side, so the split is the one that the fewest calls contradict.
fn crossing(levels: &[Level], slo: Slo) -> f64 {
    let excess = |level: &Level| {
        let excess = (level.latency.percentile_ms.max(1e-6) / slo.limit_ms).ln();
        if level.load >= 1.0 { excess.max(0.1) } else { excess }
    };
    let against = |split: usize| {
        let weight = |(place, level): (usize, &Level)| {
            let is_wrong = (place < split) == (excess(level) > 0.0);
            if is_wrong { excess(level).abs().min(1.0) * level.latency.calls as f64 } else { 0.0 }
        };
        levels.iter().enumerate().map(weight).sum::<f64>()
    };
    let split = (1..=levels.len()).min_by(|&a, &b| against(a).total_cmp(&against(b))).unwrap_or(1);
    let (below, Some(above)) = (&levels[split - 1], levels.get(split)) else { return levels[split - 1].rate };
    let share = (-excess(below) / (excess(above) - excess(below)).max(1e-9)).clamp(0.0, 1.0);
    (below.rate + share * (above.rate - below.rate)).min(above.rate / above.load.max(1.0)).max(below.rate)
}

/// The sentence that a report starts with.
pub fn recommendation(compared: &Compared, slo: Slo) -> String {
    let rows: Vec<_> = compared.rows().into_iter().filter(|row| !row.candidate.disagrees()).collect();
    let rates = |row: &Row| Rates::of_row(row.candidate, slo);
    let serving = || rows.iter().filter_map(|row| Some((row, rates(row).rate.filter(|&rate| rate > 0.0)?)));
    let Some((best, _)) = serving().max_by(|a, b| a.1.total_cmp(&b.1)) else {
        return match rows.iter().all(|row| rates(row).rate == Some(0.0)) {
            _ if rows.is_empty() => {
                "Nothing can be recommended, since nothing was measured that gives the right outputs"
            }
            true => return format!("No rate keeps {slo}: one call alone takes longer"),
            false => return format!("epbench cannot tell which rate keeps {slo}"),
        }
        .to_owned();
    };
    let is_level =
        |row: &&Row| row.index != best.index && rates(row).high.is_none_or(|high| Some(high) > rates(best).low);
    let level = list_some(rows.iter().filter(is_level).map(|row| row.name()));
    let others = match (rows.len(), level.is_empty()) {
        (1, _) => String::new(),
        (_, true) => ", clearly the most here".to_owned(),
        (_, false) => format!("; it is not clearly ahead of {level}"),
    };
    let served = match rates(best) {
        Rates { rate: Some(rate), low: Some(low), high: Some(high) } => {
            format!("about {} requests a second ({}-{})", amount(rate), amount(low), amount(high))
        }
        other => format!("{} requests a second", other.in_words()),
    };
    format!("With {slo}, {} serves {served}{others}", recommendation::name(*best))
}

/// Whatever kept a row from an answer, or weakens it.
pub fn reasons(compared: &Compared, slo: Slo) -> Vec<String> {
    let of_row = |row: Row| {
        let lines = row.candidate.capacity.as_ref().map(|search| obstacles(search, slo)).unwrap_or_default();
        let flag = row.candidate.disagrees().then(|| "its answers rule it out, whatever its rate.".to_owned());
        flag.into_iter().chain(lines).map(|line| format!("{}: {line}", row.name())).collect::<Vec<_>>()
    };
    compared.rows().into_iter().flat_map(of_row).collect()
}

fn obstacles(search: &Search, slo: Slo) -> Vec<String> {
    let (Search { alone, levels, .. }, name, rates) = (search, slo.name(), Rates::of(search, slo));
    if alone.outcome == Outcome::Fails {
        return vec![format!(
            "one call alone breaks the limit: {} of {} with no queue took longer, and their median was {}. Use a \
             faster provider, a smaller model or a looser limit.",
            count(alone.over_limit as u64),
            counted(alone.calls, "call"),
            time(alone.median_ms)
        )];
    }
    let mut lines = Vec::new();
    let lowest = levels.first().filter(|_| rates.low.is_none());
    lines.extend(lowest.map(|Level { rate, latency, call_ms, .. }| {
        let cause = match *call_ms > slo.limit_ms {
            true => {
                format!(" The calls alone, without their wait, break the limit: their {name} was {}.", time(*call_ms))
            }
            false => String::new(),
        };
        let tail = time(latency.percentile_ms);
        format!("no rate passed. At the lowest, {} a second, {name} was {tail}.{cause}", amount(*rate))
    }));
    lines.extend(search.needs_ms.map(|needs_ms| {
        let lack = if rates.low.is_some() { "to find a rate that fails" } else { "for a rate to pass" };
        let guess = if levels.is_empty() {
            format!(", and the calls' times suggest only about {} a second", amount(search.guess))
        } else {
            String::new()
        };
        format!(
            "the budget was too small {lack}: bounding a {name} takes {}{guess}. Try --budget {}.",
            counted(slo.fewest_calls(), "call"),
            as_flag(needs_ms)
        )
    }));
    let is_late =
        |level: &&Level| level.late_ms > LATE_SHARE * slo.limit_ms && level.latency.outcome != Outcome::Passes;
    let late: Vec<_> = levels.iter().filter(is_late).collect();
    lines.extend(late.iter().map(|level| level.late_ms).reduce(f64::max).map(|late_ms| {
        format!(
            "the load generator itself fell behind at {} a second, by up to {} at {name}. That counts as latency, so \
             the true rate may be higher. Close other programs, or use fewer threads or callers.",
            list(late.iter().map(|level| amount(level.rate))),
            time(late_ms)
        )
    }));
    lines
}

pub fn notes(compared: &Compared, slo: Slo) -> Vec<String> {
    let mut notes = vec![format!(
        "Requests arrive at random, and wait for a free caller; callers share one session. A rate passes if {} or \
         more calls put {} under the limit with 95% confidence. Each range runs from a rate that passed to one that \
         failed: plan on its lower end.",
        count(slo.fewest_calls() as u64),
        slo.name()
    )];
    notes.push("A request is one inference. Decoding, preprocessing and the network come on top.".to_owned());
    if compared.record.ending == Ending::Interrupted {
        notes.push("The run was interrupted; these are its complete searches.".to_owned());
    }
    notes
}
