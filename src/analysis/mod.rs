//! Record in, figures and findings out. Nothing here reads a clock, a file or the machine.

pub mod anatomy;
pub mod break_even;
pub mod capacity;
mod compare;
mod compared;
pub mod copies;
pub mod figures;
pub mod findings;
pub mod gate;
pub mod int8;
mod notes;
pub mod nvidia;
pub mod program;
mod recommendation;
pub mod regression;
mod risk;
pub mod shipping;
mod shortfall;
mod speedup;
pub mod stopping;
#[cfg(test)]
mod tests;
pub mod verdict;
pub mod warmed;
pub mod watched;
pub mod winners;

pub use self::compare::Question;
pub use self::compared::{Compared, Row};
pub use self::figures::{Estimate, Figures};
use self::findings::Finding;
use self::gate::Gate;
use self::recommendation::Recommendation;
pub use self::speedup::{Speedup, Verdict};
use self::winners::Stretch;
use crate::record::Record;
use crate::record::capacity::Slo;

#[derive(Debug, Clone)]
pub struct Analysis {
    compared: Compared,
    /// What to use and when.
    pub recommendation: String,
    /// Its cause and its cure, from the finding that decides it, and any doubt about it.
    pub reasons: Vec<String>,
    pub winners: Vec<Stretch>,
    pub verdict: Vec<String>,
    /// What a reader must know to trust the verdict.
    pub notes: Vec<String>,
    pub findings: Vec<Finding>,
    pub gate: Option<Gate>,
}

impl Analysis {
    pub fn of(record: Record) -> Self {
        let compared = Compared::of(record);
        if let Some(slo) = compared.record.settings.slo {
            return Self::of_capacity(compared, slo);
        }
        let winners = winners::of(&compared);
        let (verdict, notes) = (verdict::lines(&compared, &winners), notes::of(&compared));
        let Recommendation { sentence: recommendation, reasons, hinge } = recommendation::of(&compared);
        let findings = findings::of(&compared, hinge);
        let gate = Gate::of(&compared);
        let reasons = gate.iter().map(Gate::sentence).chain(reasons).chain(findings::reasons(&findings));
        let reasons = reasons.chain(shortfall::verdict(&compared));
        Self { recommendation, reasons: reasons.collect(), gate, findings, compared, winners, verdict, notes }
    }

    /// Its one round says too little of times, so only what bears on trust is kept.
    fn of_capacity(compared: Compared, slo: Slo) -> Self {
        let mut findings = findings::of(&compared, None);
        findings.retain(|finding| finding.at_stake_ms.is_none() && finding.code != "noisy-machine");
        Self {
            recommendation: recommendation::ended(&compared, capacity::recommendation(&compared, slo)),
            reasons: [capacity::reasons(&compared, slo), findings::reasons(&findings)].concat(),
            notes: [capacity::notes(&compared, slo), notes::of_candidates(&compared)].concat(),
            winners: Vec::new(),
            verdict: Vec::new(),
            gate: None,
            findings,
            compared,
        }
    }

    /// The lines that every report starts with.
    pub fn opening(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.recommendation).chain(&self.reasons)
    }
}

impl std::ops::Deref for Analysis {
    type Target = Compared;

    fn deref(&self) -> &Compared {
        &self.compared
    }
}
