//! What a run is asked to find out.

use super::capacity::Slo;
use super::tuning::Goal;

#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Job {
    /// Which candidate is fastest, for which number of calls.
    #[default]
    Compare,
    /// Which precision is fastest and still accurate. A comparison becomes this once it has measured several.
    Ship,
    /// Which candidate serves the most requests within a latency limit.
    Capacity(#[serde(skip)] Slo),
    /// Which candidate suits the calls of a watched program.
    Replay,
    /// Which settings are best.
    Tune(#[serde(skip)] Goal),
    /// Which set-up suits a program, by its own runs. The set-ups may come from a search.
    Program,
}

impl Job {
    pub fn slo(self) -> Option<Slo> {
        if let Self::Capacity(slo) = self { Some(slo) } else { None }
    }
}
