//! What a run is asked to find out.

use super::capacity::Slo;
use super::tuning::Goal;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Job {
    /// Which candidate is fastest, for which number of calls.
    #[default]
    Compare,
    /// Which precision is fastest and still accurate. A comparison becomes this once it has measured several.
    Ship,
    /// Which candidate serves the most requests within a latency limit.
    Capacity(Slo),
    /// Which candidate suits the calls of a watched program.
    Replay,
    /// Which settings are best.
    Tune(Goal),
}

impl Job {
    pub fn name(self) -> &'static str {
        match self {
            Self::Compare => "compare",
            Self::Ship => "ship",
            Self::Capacity(_) => "capacity",
            Self::Replay => "replay",
            Self::Tune(_) => "tune",
        }
    }

    pub fn slo(self) -> Option<Slo> {
        if let Self::Capacity(slo) = self { Some(slo) } else { None }
    }
}
