//! Which of the findings on a watched program comes first.

use super::finding::{Finding, FindingCode};
use crate::record::{ACTIVITIES, Watched};
use crate::text::Millis;

/// What the report on a watched program leads with.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Lead {
    /// Too many calls were not recorded to tell where the time went.
    Unknown,
    /// The time is that at stake in all the findings with the code.
    Finding(FindingCode, Millis),
    /// No finding matters enough. This activity took longest.
    Activity(&'static str, Millis),
}

/// When a finding may lead.
#[derive(Clone, Copy)]
enum When {
    Always,
    /// It has a fifth of the time in ONNX Runtime at stake.
    Large,
    /// The program asked for a GPU.
    Asked,
    /// No setting cures a finding that the time outside says nothing of.
    NothingToCure,
}

/// The first of these that holds leads.
const PRIORITY: [(FindingCode, When); 10] = [
    (FindingCode::OutsideRuntime, When::NothingToCure),
    (FindingCode::CpuFallback, When::Asked),
    (FindingCode::SessionRecreated, When::Large),
    (FindingCode::EngineBuild, When::Large),
    (FindingCode::TooManyThreads, When::Large),
    (FindingCode::CompetingPools, When::Large),
    (FindingCode::IdleSpin, When::Always),
    (FindingCode::OneShot, When::Always),
    (FindingCode::CallsOverlap, When::Always),
    (FindingCode::MemoryHeld, When::Always),
];
const SLOWS_CALLS: [FindingCode; 3] =
    [FindingCode::TooManyThreads, FindingCode::CompetingPools, FindingCode::CallsOverlap];

/// Sorts the findings, with any fallback first and then the most time at stake, and marks those that lead.
pub fn rank(findings: &mut [Finding], watched: &Watched) -> Lead {
    let order = |finding: &Finding| match finding.code {
        FindingCode::CpuFallback => f64::MAX,
        _ => finding.at_stake_ms.unwrap_or(0.0),
    };
    findings.sort_by(|a, b| order(b).total_cmp(&order(a)));

    let lead = lead(findings, watched);
    for finding in findings {
        finding.decides = matches!(lead, Lead::Finding(code, _) if code == finding.code);
    }
    lead
}

fn lead(findings: &[Finding], watched: &Watched) -> Lead {
    if watched.missed_calls.saturating_mul(10) > watched.sessions.iter().map(|session| session.calls).sum() {
        return Lead::Unknown;
    }
    let has = |code| findings.iter().any(|finding| finding.code == code);
    for (code, when) in PRIORITY.into_iter().filter(|&(code, _)| has(code)) {
        let ms = findings.iter().filter(|finding| finding.code == code).filter_map(|finding| finding.at_stake_ms).sum();
        let holds = match when {
            When::Always => true,
            When::Large => ms > 0.2 * watched.inside_ms(),
            When::Asked => watched.fallen_back().any(|session| session.lost.is_some() || !session.denied().is_empty()),
            // No time says anything of memory, and a server's waiting says nothing of its calls.
            When::NothingToCure => {
                !(has(FindingCode::MemoryHeld) || (SLOWS_CALLS.into_iter().any(has) && watched.waits()))
            }
        };
        if holds {
            return Lead::Finding(code, ms);
        }
    }
    let (activity, ms) =
        ACTIVITIES.into_iter().zip(watched.time).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
    Lead::Activity(activity, ms)
}
