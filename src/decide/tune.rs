//! What to use after a search for a model's settings, or after one for each model of a capture.

use super::decision::{Caveat, Decision, ModelChoice};
use super::reason::Reason;
use super::replay;
use super::tuned::{Effect, Tuned, USUAL_ROUNDS};
use crate::analysis::Compared;
use crate::record::Trial;

pub fn decide(parts: &[&Compared]) -> Decision {
    let all: Vec<_> = parts.iter().filter_map(|part| Some((*part, Tuned::from_record(&part.record)?))).collect();
    let weight = |(_, tuned): &(&Compared, Tuned)| (tuned.has_choice(), tuned.has_won(), saved(tuned));
    let Some((part, lead)) = all.iter().reduce(|a, b| if weight(b) > weight(a) { b } else { a }) else {
        return Decision::none(parts[0], Reason::NothingMeasured);
    };

    let mut decision = Decision::none(part, lead.reason.clone());
    if lead.replayed.is_none() {
        decision.baseline.clone_from(&lead.default.name);
    } else if lead.has_choice() && lead.default.as_seen != Some(true) {
        decision.caveats.push(Caveat::BaselineNotMeasured);
    }
    decision.choice = lead.has_choice().then(|| lead.winner.name.clone());
    decision.gain = lead.gain();

    let untried = all.iter().map(|(_, tuned)| Trial::count_untried(&tuned.tuning.trials)).sum();
    if untried > 0 || all.iter().any(|(part, tuned)| tuned.is_doubtful() && part.record.rounds() < USUAL_ROUNDS) {
        // The models of a capture share the budget equally.
        let enough_ms = all.len() as f64 * all.iter().map(|(_, tuned)| tuned.tuning.enough_ms).fold(0.0, f64::max);
        decision.caveats.push(Caveat::BudgetTooSmall { untried, enough_ms });
    }
    if let Some(seen) = &lead.replayed {
        decision.caveats.extend(replay::shortfalls(seen, all.len()));
    }
    decision.models = all.iter().filter_map(|(_, tuned)| choice(tuned)).collect();
    decision.searches = all.into_iter().map(|(_, tuned)| tuned).collect();
    decision
}

/// What the winner saves each time, multiplied by how often the watched program pays it. It only ranks the models.
fn saved(tuned: &Tuned) -> f64 {
    let times = match &tuned.replayed {
        Some(seen) if tuned.tuning.goal.is_of_a_start() => seen.created,
        Some(seen) => seen.calls,
        None => 1,
    };
    match tuned.effect {
        Effect::Time { before_ms, after_ms } => times as f64 * (before_ms - after_ms),
        Effect::Memory { before_bytes, after_bytes } => before_bytes as f64 - after_bytes as f64,
    }
}

fn choice(tuned: &Tuned) -> Option<ModelChoice> {
    Some(ModelChoice {
        model: tuned.replayed.as_ref()?.name.clone(),
        best: tuned.has_choice().then(|| tuned.winner.label()),
        gain: tuned.gain(),
        candidate: tuned.winner.name.clone(),
    })
}
