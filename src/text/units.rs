//! Times, sizes and counts, read and written the way people do.

use std::time::Duration;

/// A time in milliseconds, the unit of every record and report.
pub type Millis = f64;
/// About thirty years: no sum of such times overflows.
pub const LONGEST_MS: Millis = 1e12;

/// As a time, a tenth of a microsecond, which no clock here resolves.
const SMALLEST_SHOWN: f64 = 1e-4;

pub fn millis(duration: Duration) -> Millis {
    // One division, so that the JSON holds 3.000125 and not a 17-digit neighbour of it.
    duration.as_nanos() as f64 / 1e6
}

pub fn duration(ms: Millis) -> Duration {
    Duration::try_from_secs_f64(ms / 1e3).unwrap_or_default()
}

/// Three significant digits, and whole numbers from 100 up.
pub fn figure(value: f64) -> String {
    if value == 0.0 || !value.is_finite() {
        return format!("{}", value.abs());
    }
    if value.abs() < SMALLEST_SHOWN {
        return "0".to_owned();
    }
    // The factor moves 9.996 into the next decade, where rounding puts it.
    let decimals = (2.0 - (value.abs() * 1.0005).log10().floor()).clamp(0.0, 5.0) as usize;
    format!("{value:.decimals$}")
}

/// A time with the unit that suits it.
pub fn time(ms: Millis) -> String {
    let (value, unit) = scaled(ms);
    format!("{} {unit}", figure(value))
}

/// A time that is only an estimate.
pub fn roughly(ms: Millis) -> String {
    let (value, unit) = scaled(ms.max(1e3));
    format!("{value:.0} {unit}")
}

/// A round time of at least this length, as a flag takes it.
pub fn as_flag(ms: Millis) -> String {
    match (ms / 1e3).ceil() as u64 {
        seconds @ ..=20 => format!("{seconds}s"),
        seconds @ ..=115 => format!("{}s", seconds.next_multiple_of(5)),
        seconds => format!("{}m", seconds.div_ceil(60)),
    }
}

/// Writes 0.025 as "2.5%".
pub fn percent(share: f64) -> String {
    format!("{}%", (share * 1e4).round() / 100.0)
}

/// A measured error, with two digits, such as "0.0012%" or "23%". It is never rounded to nothing.
pub fn small_percent(share: f64) -> String {
    if share == 0.0 {
        return "0%".to_owned();
    }
    let value = (100.0 * share).clamp(SMALLEST_SHOWN, 99_999.0);
    let decimals = (1.0 - value.log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{value:.decimals$}%")
}

/// A measured share, such as "44%".
pub fn whole_percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// A change, such as "+172%" or "-3.1%".
pub fn signed_percent(share: f64) -> String {
    let decimals = usize::from(share.abs() < 0.0995);
    format!("{:+.decimals$}%", (100.0 * share).min(99_999.0))
}

/// "390 of 397 ms".
pub fn time_of(part: Millis, whole: Millis) -> String {
    let part = if scaled(part).1 == scaled(whole).1 { figure(scaled(part).0) } else { time(part) };
    format!("{part} of {}", time(whole))
}

/// Writes a range, as in "3.10-3.52 ms".
pub fn time_range(low: Millis, high: Millis) -> String {
    time_of(low, high).replacen(" of ", "-", 1)
}

/// Bounds that say something. `None` if both are as good as nothing, or one is a hundred times the other.
pub fn telling(low: Option<f64>, high: Option<f64>) -> Option<(f64, f64)> {
    low.zip(high).filter(|&(low, high)| high >= SMALLEST_SHOWN && high <= 100.0 * low)
}

/// A time's value in the unit that suits it, and that unit.
pub fn scaled(ms: Millis) -> (f64, &'static str) {
    match ms.abs() {
        size if size > 0.0 && size < 0.1 => (ms * 1e3, "µs"),
        size if size < 999.5 => (ms, "ms"),
        size if size < 180_000.0 => (ms / 1e3, "s"),
        size if size < 10_800_000.0 => (ms / 6e4, "min"),
        _ => (ms / 3.6e6, "h"),
    }
}

pub fn size(bytes: u64) -> String {
    match bytes as f64 {
        bytes if bytes >= 1e9 => format!("{:.1} GB", bytes / 1e9),
        bytes if bytes >= 1e6 => format!("{:.0} MB", bytes / 1e6),
        bytes => format!("{:.0} kB", bytes / 1e3),
    }
}

/// Writes 12345 as "12,345".
pub fn count(value: u64) -> String {
    indicatif::HumanCount(value).to_string()
}

/// Rounds a count to two significant digits.
pub fn about(value: u64) -> String {
    let step = 10u64.pow(value.max(1).ilog10().saturating_sub(1));
    count((value + step / 2) / step * step)
}

/// A rate of requests.
pub fn amount(rate: f64) -> String {
    if rate >= 1000.0 { count(rate.round() as u64) } else { figure(rate) }
}

/// A share of accuracy, such as "0.5%".
pub fn points(share: f64) -> String {
    format!("{:.1}%", (share * 1e3).round() / 10.0 + 0.0)
}

/// "1 run", "2 runs".
pub fn counted(value: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(value as u64), if value == 1 { "" } else { "s" })
}

pub fn shape(dims: &[usize]) -> String {
    if dims.is_empty() {
        return "scalar".to_owned();
    }
    dims.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(30 * 24 * 3600);
    match humantime::parse_duration(text.trim()) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err("the longest time accepted is 30 days".to_owned()),
        Err(_) => Err("give a number with its unit, such as 33ms, 30s or 10m".to_owned()),
    }
}

/// Reads "10%" as 0.1. The sign is required, because a bare 0.1 could mean either.
pub fn parse_percent(text: &str) -> Result<f64, String> {
    let number = text.trim().strip_suffix('%').or((text.trim() == "0").then_some("0"));
    match number.and_then(|number| number.trim().parse::<f64>().ok()) {
        Some(value) if value.is_finite() && value >= 0.0 => Ok(value / 100.0),
        _ => Err("give a percentage with its sign, such as 10%".to_owned()),
    }
}

/// A percentage of a whole, which cannot be above 100%.
pub fn parse_share(text: &str) -> Result<f64, String> {
    Some(parse_percent(text)?).filter(|&share| share <= 1.0).ok_or("give a percentage from 0% to 100%".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_change_unit_at_the_boundaries() {
        let shown = [0.005, 0.25, 4.3, 9.996, 138.4, 999.6, 300_000.0].map(time);
        assert_eq!(shown, ["5.00 µs", "0.250 ms", "4.30 ms", "10.0 ms", "138 ms", "1.00 s", "5.00 min"]);
    }

    #[test]
    fn ambiguous_numbers_are_refused() {
        assert_eq!(parse_duration("1.5s"), Ok(Duration::from_millis(1500)));
        assert!(parse_duration("30").is_err());
        assert_eq!(parse_percent("10%"), Ok(0.1));
        assert!(parse_percent("0.1").is_err());
        assert!(parse_share("100%").is_ok() && parse_share("150%").is_err());
    }

    #[test]
    fn a_small_error_keeps_two_digits() {
        assert_eq!([0.0, 1e-9, 1.234e-5, 0.0456, 0.23].map(small_percent), ["0%", "0.0001%", "0.0012%", "4.6%", "23%"]);
    }
}
