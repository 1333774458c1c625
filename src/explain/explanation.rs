//! One decision, and the few lines that a reader needs with it.

use super::changes::Changes;
use super::gate::Gate;
use super::part::Part;
use super::{capacity, card, caveats, headline, next, program, replay, shortfall, tune};
use crate::analysis::Compared;
use crate::decide::{self, Decision};
use crate::record::{Finding, FindingCode, Job, Record, Subject};
use crate::text::{Message, distinct};

#[derive(Debug, Clone)]
pub struct Explanation {
    /// One record, or one for each model of a watched program.
    pub parts: Vec<Part>,
    pub decision: Decision,
    pub gate: Option<Gate>,
    /// It is there for a search on a program.
    pub changes: Option<Changes>,
    /// What to use and when.
    pub headline: String,
    /// Says that the machine's NVIDIA card was left out, if it was.
    pub card: Option<Message>,
    pub why: Vec<Message>,
    /// What could change the answer.
    pub warnings: Vec<Message>,
    /// The cure for what `why` names.
    pub advice: Option<Message>,
    pub next: Option<Message>,
}

impl Explanation {
    /// `records` is not empty.
    pub fn new(records: Vec<Record>) -> Self {
        let compared: Vec<_> = records.into_iter().map(Compared::from_record).collect();
        let decision = decide::decide(&compared.iter().collect::<Vec<_>>());
        let parts: Vec<_> = compared.into_iter().map(|one| Part::new(one, &decision)).collect();
        let first = &parts[0];
        let findings = || parts.iter().flat_map(|part| &part.findings);
        let deciding = findings().find(|finding| finding.decides);

        let gate = Gate::judge(first);
        let opening = match (&first.record.subject, &first.record.job) {
            (Subject::Program(_), _) => program::opening(&decision, &first.record),
            (_, Job::Tune(tuning)) => tune::opening(&decision, &parts, tuning.goal),
            (Subject::Capture(_), Job::Compare) => replay::opening(&decision, &parts),
            _ => None,
        };
        let (mut headline, mut why) = opening.unwrap_or_else(|| (headline::say(&decision, &parts), Vec::new()));
        let changes = Changes::new(&first.record, &decision);
        if let Some(of_an_edit) = changes.as_ref().and_then(|changes| changes.headline.clone()) {
            headline = of_an_edit;
            why = program::of_settings(&decision, &first.record).into_iter().collect();
        }
        why.extend(changes.iter().flat_map(|changes| changes.refuted.clone()));
        why.splice(0..0, gate.iter().map(Gate::sentence).chain(deciding.map(Finding::named_evidence)));
        if let Job::Capacity(slo) = first.record.job {
            why.extend(first.rows().into_iter().flat_map(|row| capacity::obstacles(row, slo)));
        }

        let caveats = decision.caveats.iter().filter_map(|caveat| caveats::say(caveat, &decision, &parts));
        let mut warnings: Vec<_> = caveats.map(Message::from).collect();
        warnings.extend(findings().filter(|finding| is_a_warning(finding, &decision)).map(Finding::in_full));
        let notes = parts.iter().flat_map(|part| &part.notes).filter(|note| note.changes_the_answer);
        warnings.extend(notes.map(|note| note.text.clone().into()));
        warnings.extend(shortfall::rounds(first).map(Message::from));

        let card = card::unmeasured(&first.record);
        // A replay has counted each session's start, and a warm-up shortens none of them.
        let is_replay = first.record.replayed().is_some();
        let is_of_a_start =
            |finding: &Finding| matches!(finding.code, FindingCode::StartupDominates | FindingCode::SlowWarmup);
        let curable = deciding.filter(|finding| !(is_replay && is_of_a_start(finding)));
        let mut advice = curable.map(|finding| finding.advice.clone());
        let has_command = card.iter().chain(&advice).chain(&warnings).any(Message::has_command);
        let mut next = if has_command && decision.choice.is_some() { None } else { next::step(&decision, &parts) };
        if let Some(last) = next::last_step(&decision, &first.record) {
            advice = next.replace(last).or(advice);
        }
        let why = why.into_iter().map(Message::from).collect();
        Self { parts, decision, gate, changes, headline, card, why, warnings: distinct(warnings), advice, next }
    }

    /// The headline, with the card that it leaves out.
    pub fn recommendation(&self) -> String {
        self.card.iter().fold(self.headline.clone(), |headline, card| format!("{headline} {card}"))
    }

    pub fn reasons(&self) -> Vec<&Message> {
        self.why.iter().chain(&self.advice).chain(&self.warnings).collect()
    }

    /// Gives all its findings. Those of the list of changes come first.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.changes
            .iter()
            .flat_map(|changes| &changes.findings)
            .chain(self.parts.iter().flat_map(|part| &part.findings))
    }

    /// Whether its own lines hold that finding.
    pub fn has_said(&self, finding: &Finding) -> bool {
        let deciding = self.parts.iter().flat_map(|part| &part.findings).find(|finding| finding.decides);
        deciding == Some(finding) || is_a_warning(finding, &self.decision)
    }
}

fn is_a_warning(finding: &Finding, decision: &Decision) -> bool {
    match finding.code {
        _ if finding.decides => false,
        FindingCode::SlowInt8 | FindingCode::Denormals => true,
        FindingCode::WeightsAsInputs | FindingCode::Fp16OnCpu | FindingCode::CouldRewrite => true,
        FindingCode::EngineBuild => decision.recommends(&finding.candidate),
        _ => finding.is_doubt(),
    }
}
