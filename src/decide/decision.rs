//! What to use, against what, for which gain, and what a reader must know with it. Candidates go by their names.

use schemars::JsonSchema;
use serde::Serialize;

use super::eligibility::Exclusion;
use super::reason::{Leaders, Reason};
use super::tuned::Tuned;
use crate::analysis::{Compared, Row, Speedup};
use crate::provider::Provider;
use crate::record::{Candidate, Measure};
use crate::text::Millis;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Decision {
    /// The candidate to use for a long run. With several models, it is that of the model which matters most.
    pub choice: Option<String>,
    /// A program's own set-up, or else the first candidate that ran.
    pub baseline: String,
    /// The choice's speed-up over the baseline, in what the job measures.
    pub gain: Option<Speedup>,
    #[serde(flatten)]
    pub reason: Reason,
    pub caveats: Vec<Caveat>,
    /// The choice for each model of a capture.
    #[serde(skip)]
    pub models: Vec<ModelChoice>,
    /// The outcome of each search for a model's settings.
    #[serde(skip)]
    pub searches: Vec<Tuned>,
}

/// What a reader must know with a decision. More codes may be added.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "code", rename_all = "kebab-case")]
pub enum Caveat {
    /// That candidate may not be recommended.
    Excluded { candidate: String, why: Exclusion },
    /// That candidate keeps its data on the device, so the decision adds these copies to each of its calls.
    CopiesCharged { candidate: String, ms: Millis },
    /// The choice is not clearly ahead of these.
    Tied { with: Vec<String> },
    /// More rounds may confirm this gain.
    MayBeFaster { candidates: Vec<String>, speedup: Speedup },
    /// Another candidate takes less time below this number of calls.
    SlowerStart { than: String, below: u64 },
    /// A twin with padded inputs is faster.
    PaddingWins { candidate: String, from: Option<u64> },
    /// The choice is a new file.
    Converted { candidate: String },
    /// So many samples (`images`) do not prove that its loss is within the limit, and so many are needed.
    AccuracyUnproved { candidate: String, limit: f64, images: usize, needed: Option<u64> },
    /// Nothing measured its loss of quality.
    QualityNotJudged { candidate: String },
    /// The choice counts on an engine cache that the program does not have.
    NeedsEngineCache { candidate: String },
    /// The program's own set-up was not measured.
    BaselineNotMeasured,
    /// A replay covers only some of the program's models.
    ModelsMissing { covered: usize, all: usize },
    /// The program's calls overlapped, and a replay makes one at a time.
    CallsOverlapped,
    /// In another measure the choice is worse, by this factor.
    Costs { measure: Measure, factor: f64 },
    /// So many settings were not tried. With none, the confirmation was short.
    BudgetTooSmall { untried: usize, enough_ms: Millis },
}

/// What one model of a capture should run on.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ModelChoice {
    pub model: String,
    /// The label of the best candidate, if there is a choice.
    pub best: Option<String>,
    /// That candidate's speed-up over the program's own set-up, for this model alone.
    pub gain: Option<Speedup>,
    /// That candidate's name in the report.
    #[serde(skip)]
    pub candidate: String,
}

impl Decision {
    /// The baseline is the watched program's own set-up, or else the first candidate that ran.
    pub fn none(compared: &Compared, reason: Reason) -> Self {
        let record = &compared.record;
        let as_seen = record.candidates.iter().find(|candidate| candidate.as_seen == Some(true));
        let first = record.measured().chain(&record.candidates).next();
        let baseline = match (as_seen, record.replayed()) {
            (None, Some(seen)) => Provider::short_name(&seen.provider).to_owned(),
            _ => as_seen.or(first).map(|candidate| candidate.name.clone()).unwrap_or_default(),
        };
        Self {
            choice: None,
            baseline,
            gain: None,
            reason,
            caveats: Vec::new(),
            models: Vec::new(),
            searches: Vec::new(),
        }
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

    /// Whether the quality of what it recommends is not proved.
    pub fn is_in_doubt(&self) -> bool {
        let is_doubt = |one: &Caveat| matches!(one, Caveat::AccuracyUnproved { .. } | Caveat::QualityNotJudged { .. });
        self.caveats.iter().any(is_doubt)
    }

    pub fn needs_engine_cache(&self, name: &str) -> bool {
        self.caveats.iter().any(|caveat| matches!(caveat, Caveat::NeedsEngineCache { candidate } if candidate == name))
    }

    /// Whether more rounds may show a gain.
    pub fn may_be_faster(&self) -> bool {
        self.caveats.iter().any(|caveat| matches!(caveat, Caveat::MayBeFaster { .. }))
    }

    /// Whether it recommends that candidate for some use.
    pub fn recommends(&self, name: &str) -> bool {
        let is_a_step =
            matches!(&self.reason, Reason::BreakEven { steps } if steps.iter().any(|step| step.candidate == name));
        let is_a_models = self.models.iter().any(|model| model.candidate == name);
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
