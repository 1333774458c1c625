//! What a search should try first on a program, by the findings on one run of it.

use super::needless::threads_and_cores;
use super::watched::{WatchExplanation, denied_gpu};
use crate::record::tuning::Examined;
use crate::record::{FindingCode, Goal, Watched};
use crate::text::distinct;

pub struct Cures {
    /// The goal that suits the finding which matters most.
    pub goal: Goal,
    /// The changes to try, each written as `spin=0` is.
    pub changes: Vec<String>,
    /// What the record keeps of that run.
    pub examined: Examined,
}

/// `goal` is the user's.
pub fn for_a_program(watched: &Watched, goal: Option<Goal>) -> Cures {
    let findings = WatchExplanation::new(watched).findings;
    let goal = goal.unwrap_or(match findings.iter().find(|finding| finding.decides).map(|finding| finding.code) {
        Some(FindingCode::IdleSpin) => Goal::Cpu,
        Some(FindingCode::MemoryHeld) => Goal::Memory,
        _ => Goal::Latency,
    });
    let cores = watched.process.as_ref().and_then(|process| process.cores).unwrap_or(1);
    let [one_thread, no_spinning] = ["threads=1", "spin=0"].map(str::to_owned);
    let changes = |code| match (code, goal) {
        (FindingCode::MemoryHeld, Goal::Memory) => vec!["arena=0".to_owned()],
        (_, Goal::Memory) => Vec::new(),
        (FindingCode::IdleSpin | FindingCode::CallsOverlap, _) => vec![one_thread.clone(), no_spinning.clone()],
        (FindingCode::CompetingPools, _) => vec![no_spinning.clone()],
        (FindingCode::TooManyThreads, _) => vec![format!("threads={cores}")],
        (FindingCode::IdleCores, _) => {
            let most = watched
                .sessions
                .iter()
                .filter_map(|session| threads_and_cores(session, watched))
                .map(|(_, cores)| cores)
                .max();
            most.map(|cores| format!("threads={cores}")).into_iter().collect()
        }
        (FindingCode::OneShot | FindingCode::SessionRecreated, _) => vec!["saved=1".to_owned()],
        _ => Vec::new(),
    };
    let changes = distinct(findings.iter().flat_map(|finding| changes(finding.code)));
    let own_code = watched.own_code.as_ref().map(|code| code.lines.clone()).unwrap_or_default();
    let is_python = Some(watched.sessions.iter().all(|session| !session.runtime.is_native));
    let examined =
        Examined { suspected: findings, edits: Vec::new(), own_code, denied_gpu: denied_gpu(watched), is_python };
    Cures { goal, changes, examined }
}
