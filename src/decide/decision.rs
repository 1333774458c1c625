//! What to use, against what, for which gain, and what a reader must know with it. Candidates go by their names.

use serde::Serialize;

use crate::analysis::{Compared, Rates, Row, Speedup};
use crate::provider::Provider;
use crate::record::{Candidate, Measure, Workload};
use crate::text::Millis;

#[derive(Debug, Clone, Serialize)]
pub struct Decision {
    /// For a long run. Of a program with several models, it is that of the model which matters most.
    pub choice: Option<String>,
    pub baseline: String,
    /// Of the choice over the baseline, in what the job measures.
    pub gain: Option<Speedup>,
    #[serde(flatten)]
    pub reason: Reason,
    pub caveats: Vec<Caveat>,
    /// Of a watched program.
    #[serde(skip)]
    pub program: Option<Program>,
}

/// docs/record.md says what each one means.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum Reason {
    NothingMeasured,
    NoneEligible,
    NoOriginal,
    NoBaseline,
    TooFewRounds,
    NoSettingTested,
    NoDifference { among: Vec<String> },
    TooSlow,
    NoRate,
    ByLoad { loads: Vec<Leaders> },

    OnlyCandidate,
    BreakEven { steps: Vec<Step> },
    FasterWarm { than: String, speedup: Speedup },
    StartsSooner,
    MostItems,
    HighestRate { rates: Rates },
    LessTime,
    LessMemory,
    NoneFaster,
    BaselineExcluded,
}

/// Whom to use from that number of calls on.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Step {
    pub candidate: String,
    pub from: u64,
}

/// The labels of those that no other beats under one load. There are none if that is all of them.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Leaders {
    pub workload: Workload,
    pub leaders: Vec<String>,
}

/// docs/record.md says what each one means.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "kebab-case")]
pub enum Caveat {
    Excluded { candidate: String, why: Exclusion },
    CopiesCharged { candidate: String, ms: Millis },
    Tied { with: Vec<String> },
    MayBeFaster { candidates: Vec<String>, speedup: Speedup },
    SlowerStart { than: String, below: u64 },
    PaddingWins { candidate: String, from: Option<u64> },
    Converted { candidate: String },
    AccuracyUnproved { candidate: String, limit: f64, images: usize, needed: Option<u64> },
    QualityNotJudged { candidate: String },
    NeedsEngineCache { candidate: String },
    BaselineNotMeasured,
    ModelsMissing { covered: usize, all: usize },
    CallsOverlapped,
    UnlikeTheProgram { model: String, seen_ms: Millis, replayed_ms: Millis },
    Costs { measure: Measure, factor: f64 },
    BudgetTooSmall { untried: usize, enough_ms: Millis },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Exclusion {
    OutputsDiffer,
    LosesAccuracy,
    /// It changes the model, which nothing ran unchanged.
    NoOriginal,
    /// It may give other outputs, and they could not be compared.
    NotCompared,
    /// It does other work than was asked for.
    Padded,
}

/// The choice for each model of a watched program, and the time that it spends on what the job measures.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Program {
    pub before_ms: Option<Millis>,
    pub after_ms: Option<Millis>,
    /// Of the best choice that differs, if one does.
    pub speedup: Option<Speedup>,
    pub models: Vec<ModelChoice>,
    /// What these models took in the program itself.
    #[serde(skip)]
    pub seen_ms: Millis,
}

#[derive(Debug, Clone, Serialize)]
pub struct ModelChoice {
    pub model: String,
    /// A candidate's label.
    pub best: Option<String>,
    /// For each candidate, what this model's sessions and calls come to if it is the program's only one.
    pub totals: Vec<Total>,
    /// The best one's name.
    #[serde(skip)]
    pub candidate: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct Total {
    pub candidate: String,
    pub ms: Millis,
}

impl Decision {
    /// The baseline is the watched program's own set-up, or else the first candidate that ran.
    pub fn none(compared: &Compared, reason: Reason) -> Self {
        let record = &compared.record;
        let own = record.candidates.iter().find(|candidate| candidate.as_seen == Some(true));
        let first = record.measured().chain(&record.candidates).next();
        let baseline = match (own, &record.replayed) {
            (None, Some(seen)) => Provider::short_name(&seen.provider).to_owned(),
            _ => own.or(first).map(|candidate| candidate.name.clone()).unwrap_or_default(),
        };
        Self { choice: None, baseline, gain: None, reason, caveats: Vec::new(), program: None }
    }

    /// Its gain is that of its warm calls.
    pub fn for_row(compared: &Compared, choice: Row, reason: Reason) -> Self {
        let decision = Self::none(compared, reason);
        let is_comparable =
            |other: &Row| other.index != choice.index && other.candidate.workload == choice.candidate.workload;
        let baseline = compared.row(&decision.baseline).filter(is_comparable);
        let gain = baseline.map(|baseline| compared.compare(baseline, choice).steady);
        Self { choice: Some(choice.name().to_owned()), gain, ..decision }
    }

    /// Adds a caveat, if the choice is not clearly ahead of some rows.
    pub fn tied_with(mut self, rows: &[Row]) -> Self {
        if !rows.is_empty() {
            self.caveats.push(Caveat::Tied { with: rows.iter().map(|row| row.name().to_owned()).collect() });
        }
        self
    }

    /// Whether it rests on a replay that is known to differ from the program.
    pub fn is_unlike_the_program(&self) -> bool {
        self.caveats.iter().any(|caveat| matches!(caveat, Caveat::CallsOverlapped | Caveat::UnlikeTheProgram { .. }))
    }

    /// Whether the quality of what it recommends is not proved.
    pub fn is_in_doubt(&self) -> bool {
        let is_doubt = |one: &Caveat| matches!(one, Caveat::AccuracyUnproved { .. } | Caveat::QualityNotJudged { .. });
        self.caveats.iter().any(is_doubt)
    }

    /// Whether more rounds may show a gain.
    pub fn may_be_faster(&self) -> bool {
        self.caveats.iter().any(|caveat| matches!(caveat, Caveat::MayBeFaster { .. }))
    }

    /// Whether it recommends that candidate for some use.
    pub fn recommends(&self, name: &str) -> bool {
        let is_a_step =
            matches!(&self.reason, Reason::BreakEven { steps } if steps.iter().any(|step| step.candidate == name));
        let is_a_models = self.program.iter().flat_map(|program| &program.models).any(|model| model.candidate == name);
        self.choice.as_ref().is_some_and(|choice| choice == name || is_a_step || is_a_models)
    }

    /// Whether it recommends that candidate, or leaves it to the reader as one of the best.
    pub fn may_be_used(&self, candidate: &Candidate) -> bool {
        let leads = |load: &Leaders| {
            load.workload == candidate.workload
                && (load.leaders.is_empty() || load.leaders.contains(&candidate.label()))
        };
        match &self.reason {
            Reason::NoDifference { among } => among.contains(&candidate.name),
            Reason::ByLoad { loads } => loads.iter().any(leads),
            _ => self.recommends(&candidate.name),
        }
    }
}

impl Reason {
    /// Whether anything ran that may be recommended.
    pub fn has_candidates(&self) -> bool {
        !matches!(self, Self::NothingMeasured | Self::NoneEligible | Self::NoOriginal)
    }
}
