//! A latency limit, and the rates of requests that were tried against it.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stats::shares;
use crate::text::{Millis, pattern, units};

/// A latency limit, such as that 99% of the requests are answered within 50 ms.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Slo {
    /// A share of 1.
    pub percentile: f64,
    pub limit_ms: Millis,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RateSearch {
    /// One caller's calls, back to back, with no queue.
    pub alone: Tail,
    /// The rate that a queue with those calls' times would bear. It only tells the search where to look.
    pub guess: f64,
    /// The rates that were tried, the lowest first.
    pub levels: Vec<RateLevel>,
    /// If the budget could not pay for a rate that had to be tried, this is a budget that could.
    pub needs_ms: Option<Millis>,
}

/// All the requests that were made at one rate.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RateLevel {
    /// The number of requests a second.
    pub rate: f64,
    pub trials: usize,
    /// Each request's time, from when it was due.
    #[serde(flatten)]
    pub latency: Tail,
    /// The percentile of the calls themselves, without their wait.
    pub call_ms: Millis,
    /// The percentile of how long after its time a caller that was free made a call.
    pub late_ms: Millis,
    /// The work that arrived, over what the callers could do. From 1 on, the queue grows without end.
    pub load: f64,
}

/// Times, held against the limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tail {
    pub calls: usize,
    pub over_limit: usize,
    pub median_ms: Millis,
    pub percentile_ms: Millis,
    pub outcome: TailVerdict,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TailVerdict {
    Passes,
    Fails,
    /// The percentile is too near the limit to tell from that many calls.
    #[default]
    Undecided,
}

impl Slo {
    /// Names the percentile, as in "p99".
    pub fn name(self) -> String {
        format!("p{}", units::percent(self.percentile).trim_end_matches('%'))
    }

    /// The share of requests that may take longer.
    pub fn allowed(self) -> f64 {
        1.0 - self.percentile
    }

    pub fn fewest_calls(self) -> usize {
        shares::fewest_for(self.percentile)
    }
}

impl fmt::Display for Slo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (value, unit) = units::scaled(self.limit_ms);
        write!(f, "{} under {} {unit}", self.name(), (value * 1e3).round() / 1e3)
    }
}

impl FromStr for Slo {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = pattern!(r"^\s*[pP](\d+(?:\.\d{1,2})?)\s*(?:<=|[=<:])(.+)$").captures(text);
        let found = found.ok_or("give a percentile and a time, such as p99=50ms")?;
        let percent = found[1].parse().ok().filter(|percent| (50.0..100.0).contains(percent));
        let percent: f64 = percent.ok_or("give a percentile from p50 to p99.99")?;
        match units::millis(units::parse_duration(&found[2])?) {
            0.0 => Err("give a time above zero".to_owned()),
            limit_ms => Ok(Self { percentile: (percent * 100.0).round() / 1e4, limit_ms }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_read_as_it_is_written() {
        let read = |text: &str| text.parse::<Slo>().map(|slo| (slo.to_string(), slo.fewest_calls()));
        assert_eq!(read("p99=50ms"), Ok(("p99 under 50 ms".to_owned(), 299)));
        assert_eq!(read("P99.9 < 1.5s"), Ok(("p99.9 under 1.5 s".to_owned(), 2995)));
        for text in ["50ms", "p99=50", "p100=1s", "p999=1s", "p9=1s", "p99=0ms", "mean=5ms", "p99=5ms,p50=1ms"] {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
