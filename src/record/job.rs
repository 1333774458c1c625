//! What a run was asked to find out.

use super::capacity::Slo;
use super::tuning::{Goal, Tuning};

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Job {
    /// Which candidate is fastest.
    #[default]
    Compare,
    /// Which precision is fastest and still accurate. A comparison becomes this once it has measured several.
    Ship,
    /// Which candidate serves the most requests within a latency limit.
    Capacity(Slo),
    /// Which settings are best. Before the search, only its goal is filled in.
    Tune(Box<Tuning>),
}

impl Job {
    pub fn tune(goal: Goal) -> Self {
        Self::Tune(Box::new(Tuning { goal, ..Tuning::default() }))
    }

    pub fn slo(&self) -> Option<Slo> {
        if let Self::Capacity(slo) = self { Some(*slo) } else { None }
    }

    pub fn tuning(&self) -> Option<&Tuning> {
        if let Self::Tune(tuning) = self { Some(tuning) } else { None }
    }
}
