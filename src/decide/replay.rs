//! Which candidate each model of a watched program should run on. The program's own set-up is the baseline.

use super::decision::{Caveat, Decision, ModelChoice, Program, Reason, Total};
use super::{eligibility, ship};
use crate::analysis::program::{Cost, total_ms};
use crate::analysis::{Compared, Speedup, Verdict};
use crate::record::Replayed;
use crate::stats::{FEWEST, median};
use crate::text::{Millis, distinct};

/// A smaller gain is not worth a change.
const WORTHWHILE: f64 = 1.05;
/// A replay that misses by more than this share of what was seen tells little of the whole program.
const UNLIKE: f64 = 0.25;
/// A smaller miss may be one hiccup in the one run that was seen.
const LEAST_MISS_MS: Millis = 50.0;

struct Model<'a> {
    compared: &'a Compared,
    seen: &'a Replayed,
    /// Of its eligible candidates, the program's own set-up first.
    costs: Vec<Cost<'a>>,
}

/// One cost for each model.
type Mix<'a> = Vec<&'a Cost<'a>>;

pub fn decide(parts: &[&Compared]) -> Decision {
    let models: Vec<_> = parts.iter().filter_map(|part| Model::new(part)).collect();
    let Some(rounds) = models.iter().map(|model| model.compared.record.rounds()).min() else {
        let decision = Decision::none(parts[0], eligibility::why_none(parts).unwrap_or(Reason::NothingMeasured));
        return Decision { program: Some(Program::default()), ..decision };
    };
    let totals = |mix: &Mix| (0..rounds).map(|round| total_ms(mix, round)).collect::<Vec<_>>();
    let now: Mix = models.iter().map(Model::now).collect();
    let best = cheapest(&models, |mix| median(&totals(mix))).unwrap_or(now.clone());
    let moved = best.iter().zip(&now).filter(|(best, now)| best.label != now.label);
    let moved: Vec<_> = moved.map(|(best, _)| best.row.name().to_owned()).collect();
    let risk = parts.iter().map(|part| part.risk().steady).fold(1.0, f64::min);
    let speedup = (!moved.is_empty()).then(|| Speedup::from_pairs(totals(&now).into_iter().zip(totals(&best)), risk));
    let worthwhile = speedup.filter(|gain| gain.speedup >= WORTHWHILE);
    let gain = worthwhile.filter(|gain| gain.verdict == Verdict::Faster);
    let chosen = if gain.is_some() { &best } else { &now };

    let has_baseline = |model: &Model| model.compared.record.candidates.iter().any(|own| own.as_seen == Some(true));
    let reason = match gain {
        _ if rounds < FEWEST => Reason::TooFewRounds,
        _ if !models.iter().all(has_baseline) => Reason::NoBaseline,
        _ if !models.iter().all(Model::is_as_seen) => Reason::BaselineExcluded,
        Some(_) => Reason::LessTime,
        None if models.iter().all(|model| model.costs.len() == 1) => Reason::OnlyCandidate,
        None => Reason::NoneFaster,
    };
    // The model that gains most, or else the one that costs most.
    let weight =
        |&place: &usize| [median(&now[place].own_ms) - median(&chosen[place].own_ms), median(&now[place].own_ms)];
    let lead = (0..models.len()).reduce(|a, b| if weight(&b) > weight(&a) { b } else { a }).unwrap_or(0);
    let mut decision = Decision::none(models[lead].compared, reason);
    if !matches!(decision.reason, Reason::TooFewRounds | Reason::NoBaseline) {
        decision.choice = Some(chosen[lead].row.name().to_owned());
        decision.gain = gain;
        decision.caveats.extend(models.iter().zip(chosen).flat_map(|(model, cost)| model.caveats(cost)));
        if let (None, Some(speedup)) = (gain, worthwhile) {
            decision.caveats.push(Caveat::MayBeFaster { candidates: moved, speedup });
        }
    }
    if models.len() < models[0].seen.models {
        decision.caveats.push(Caveat::ModelsMissing { covered: models.len(), all: models[0].seen.models });
    }

    let alone = |cost: &Cost| Total { candidate: cost.label.clone(), ms: median(&totals(&vec![cost])) };
    let choice = |(model, best): (&Model, &&Cost)| ModelChoice {
        model: model.seen.name.clone(),
        best: (rounds >= FEWEST).then(|| best.label.clone()),
        totals: model.costs.iter().map(alone).collect(),
        candidate: best.row.name().to_owned(),
    };
    let doubts = doubts(parts);
    let [before_ms, after_ms] = [&now, chosen].map(|mix| doubts.is_empty().then(|| median(&totals(mix))));
    decision.caveats.extend(doubts);
    let seen_ms = models.iter().map(|model| model.seen.seen_ms).sum();
    let models = models.iter().zip(chosen).map(choice).collect();
    Decision { program: Some(Program { before_ms, after_ms, speedup, models, seen_ms }), ..decision }
}

/// Why these replays give no figure for the whole program.
pub fn doubts(parts: &[&Compared]) -> Vec<Caveat> {
    if parts.iter().filter_map(|part| part.record.replayed.as_ref()).any(|seen| seen.overlaps) {
        return vec![Caveat::CallsOverlapped];
    }
    let is_known = |model: &Model| model.is_as_seen() && model.seen.seen_ms > 0.0;
    let models: Vec<_> = parts.iter().filter_map(|part| Model::new(part)).filter(is_known).collect();
    // Only the first model of a process pays for its provider, and which that was is not known.
    let miss_ms = |model: &Model| {
        let (own_ms, once_ms) = (median(&model.now().own_ms), median(&model.now().once_ms));
        model.seen.seen_ms.clamp(own_ms, own_ms + once_ms.max(0.0)) - model.seen.seen_ms
    };
    let all_ms: Millis = models.iter().map(|model| model.seen.seen_ms).sum();
    let is_off_in_all = models.iter().map(miss_ms).sum::<Millis>().abs() > UNLIKE * all_ms;
    let is_off = |model: &&Model| {
        let miss_ms = miss_ms(model).abs();
        miss_ms > LEAST_MISS_MS.max(UNLIKE * model.seen.seen_ms)
            && (is_off_in_all || miss_ms > 0.1 * model.seen.inside_ms)
    };
    let caveat = |model: &Model| {
        let Replayed { name, seen_ms, .. } = model.seen.clone();
        Caveat::UnlikeTheProgram { model: name, seen_ms, replayed_ms: seen_ms + miss_ms(model) }
    };
    models.iter().filter(is_off).map(caveat).collect()
}

impl<'a> Model<'a> {
    /// `None` if no candidate is eligible.
    fn new(compared: &'a Compared) -> Option<Self> {
        let seen = compared.record.replayed.as_ref()?;
        let mut rows = eligibility::groups(compared).concat();
        rows.sort_by_key(|row| row.candidate.as_seen != Some(true));
        let costs =
            rows.iter().flat_map(|&row| Cost::without_cache(row, seen).into_iter().chain([Cost::new(row, seen)]));
        (!rows.is_empty()).then(|| Self { compared, seen, costs: costs.collect() })
    }

    fn now(&self) -> &Cost<'a> {
        &self.costs[0]
    }

    fn is_as_seen(&self) -> bool {
        self.now().row.candidate.as_seen == Some(true)
    }

    fn caveats(&self, chosen: &Cost) -> Vec<Caveat> {
        let mut caveats = ship::caveats(chosen.row.candidate);
        if chosen.needs_cache {
            caveats.push(Caveat::NeedsEngineCache { candidate: chosen.row.name().to_owned() });
        }
        caveats
    }
}

/// From all the models on each candidate in turn, one model moves at a time while that gains. Starting there finds a
/// device whose set-up only several models repay.
fn cheapest<'a>(models: &'a [Model<'a>], ms: impl Fn(&Mix) -> Millis) -> Option<Mix<'a>> {
    // A model stays where it is unless it gains.
    let price = |mix: &Mix| {
        let moved = mix.iter().zip(models).filter(|(cost, model)| cost.label != model.now().label);
        ms(mix) + (WORTHWHILE - 1.0) * moved.map(|(cost, _)| median(&cost.own_ms)).sum::<Millis>()
    };
    let least = |mixes: Vec<Mix<'a>>| mixes.into_iter().min_by(|one, other| price(one).total_cmp(&price(other)));
    let settled = |label: &String| {
        let on = |model: &'a Model<'a>| model.costs.iter().find(|cost| cost.label == *label).unwrap_or(model.now());
        let step = |mix: &Mix<'a>| {
            let moves = models.iter().enumerate().flat_map(|(place, model)| {
                model.costs.iter().map(move |cost| [&mix[..place], &[cost], &mix[place + 1..]].concat())
            });
            least(moves.collect()).filter(|moved| price(moved) < price(mix))
        };
        std::iter::successors(Some(models.iter().map(on).collect()), step).last()
    };
    let labels = distinct(models.iter().flat_map(|model| &model.costs).map(|cost| &cost.label));
    least(labels.into_iter().filter_map(settled).collect())
}
