//! One verdict for a watched program, from the replays of its models.

use serde::Serialize;

use super::compared::{Compared, Row};
use super::nvidia::unmeasured_card;
use super::speedup::{Speedup, Verdict};
use crate::provider::Paid;
use crate::record::watched::Replayed;
use crate::record::{BlockKind, Candidate, Record, Round, Status};
use crate::stats::{self, mean, median};
use crate::text::units::{Millis, counted, time};
use crate::text::{distinct, list};

/// A smaller gain is not worth a change.
const WORTHWHILE: f64 = 1.05;
/// A replay that is off by this factor tells little of the program.
const UNLIKE: f64 = 2.0;

#[derive(Debug, Clone, Serialize)]
pub struct Program {
    pub recommendation: String,
    pub reasons: Vec<String>,
    /// Its time in ONNX Runtime as it is set up, and as recommended.
    pub before_ms: Millis,
    pub after_ms: Millis,
    /// Of the best choice that differs, if one does.
    pub speedup: Option<Speedup>,
    pub models: Vec<Choice>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Choice {
    pub model: String,
    pub best: String,
    /// For each candidate, what this model's sessions and calls come to if it is the program's only one.
    pub totals: Vec<Total>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Total {
    pub candidate: String,
    pub ms: Millis,
}

/// What one model costs the program on one candidate, in each round.
struct Cost<'a> {
    row: Row<'a>,
    label: String,
    /// It counts on an engine cache that the program does not have.
    needs_cache: bool,
    /// Paid once in a process, however many models it has: for the runtime, and for this provider.
    load_ms: Vec<Millis>,
    once_ms: Vec<Millis>,
    own_ms: Vec<Millis>,
}

struct Model<'a> {
    seen: &'a Replayed,
    costs: Vec<Cost<'a>>,
}

type Mix<'a> = Vec<&'a Cost<'a>>;

impl Program {
    /// Whether these replay the models of one program. Two replays side by side are no program.
    pub fn is_in(records: &[Record]) -> bool {
        let seen: Vec<_> = records.iter().filter_map(|record| record.replayed.as_ref()).collect();
        distinct(seen.iter().map(|one| &one.name)).len() == records.len()
            && distinct(seen.iter().map(|one| one.wall_ms)).len() == 1
    }

    /// What to use for this record's model, as the program uses it.
    pub fn recommendation_for(&self, record: &Record) -> Option<String> {
        let seen = record.replayed.as_ref()?;
        Some(self.models.iter().find(|choice| choice.model == seen.name)?.sentence(seen.calls))
    }

    /// `None` if nothing was measured.
    pub fn of(parts: &[&Compared]) -> Option<Self> {
        let first = parts.first()?.record.replayed.as_ref()?;
        let models: Vec<_> = parts.iter().filter_map(|part| Model::of(part, part.record.replayed.as_ref()?)).collect();
        let rounds = models.iter().flat_map(|model| &model.costs).map(|cost| cost.own_ms.len()).min()?;
        let totals = |mix: &Mix| (0..rounds).map(|round| total(mix, round)).collect::<Vec<_>>();
        let now: Mix = models.iter().map(Model::now).collect();
        let best = cheapest(&models, |mix| median(&totals(mix)))?;
        let differs = best.iter().zip(&now).any(|(best, now)| best.label != now.label);
        let risk = parts.iter().map(|part| part.risk().steady).fold(1.0, f64::min);
        let speedup = differs.then(|| Speedup::of(totals(&now).into_iter().zip(totals(&best)), risk));
        let gain = speedup.filter(|gain| gain.verdict == Verdict::Faster && gain.speedup >= WORTHWHILE);
        let chosen = if gain.is_some() { &best } else { &now };
        let (before_ms, after_ms) = (median(&totals(&now)), median(&totals(chosen)));
        let words = |mix: &Mix| in_words(&models, mix);
        let is_as_seen = models.iter().all(|model| model.now().row.candidate.setup.own.name == model.seen.provider);
        let recommendation = match (gain, speedup) {
            (Some(gain), _) => format!(
                "Run {}: the program's time in ONNX Runtime falls from {} to {}, {} as fast{}.",
                words(&best),
                time(before_ms),
                time(after_ms),
                gain.times(),
                gain.in_brackets()
            ),
            _ if models.iter().all(|model| model.costs.len() == 1) => {
                format!("Run {}: nothing else was measured that gives the right outputs.", words(&now))
            }
            _ if rounds < stats::FEWEST => {
                format!("Replay again with at least {} rounds: fewer cannot say what to use.", stats::FEWEST)
            }
            (_, Some(gain)) if gain.speedup >= WORTHWHILE => format!(
                "Keep {} for now. Running {} may be {} as fast, which a longer --budget would tell.",
                words(&now),
                words(&best),
                gain.times()
            ),
            _ => format!(
                "{} {}: with this program's calls, nothing else is clearly faster.",
                if is_as_seen { "Keep" } else { "Run" },
                words(&now)
            ),
        };
        let mut reasons = Vec::new();
        if gain.is_some() && is_as_seen {
            let saved_ms = first.inside_ms * (1.0 - after_ms / before_ms) * covered(&models, first);
            let (whole, then) = (time(first.wall_ms), time(first.wall_ms - saved_ms));
            reasons.push(format!("The whole program would take about {then} in place of {whole}."));
        } else if !is_as_seen {
            reasons.push(
                "The provider that the program used was not measured, so the first candidate stands for it.".to_owned(),
            );
        }
        reasons.extend(models.iter().zip(chosen).filter_map(|(model, cost)| model.cache_advice(cost)));
        if models.len() < first.models {
            reasons.push(format!("This covers only {} of its {}.", models.len(), counted(first.models, "model")));
        }
        reasons.extend(parts.iter().filter_map(|part| left_out(&part.record)));
        reasons.extend(models.iter().filter_map(Model::doubt));
        reasons.extend(unmeasured_card(&parts[0].record));
        let choice = |(model, best): (&Model, &&Cost)| Choice {
            model: model.seen.name.clone(),
            best: best.label.clone(),
            totals: (model.costs.iter())
                .map(|cost| Total { candidate: cost.label.clone(), ms: median(&totals(&vec![cost])) })
                .collect(),
        };
        let models = models.iter().zip(chosen).map(choice).collect();
        Some(Self { recommendation, reasons, before_ms, after_ms, speedup, models })
    }
}

impl Choice {
    fn sentence(&self, calls: u64) -> String {
        let totals = self.totals.iter().map(|total| format!("{} on {}", time(total.ms), total.candidate));
        format!(
            "{}: use {}. Alone, its start and {} take {}.",
            self.model,
            self.best,
            counted(calls as usize, "call"),
            list(totals)
        )
    }
}

impl<'a> Model<'a> {
    fn of(part: &'a Compared, seen: &'a Replayed) -> Option<Self> {
        let rows = part.rows().into_iter().filter(|row| !row.candidate.disagrees());
        let costs = rows.flat_map(|row| Cost::without_cache(row, seen).into_iter().chain([Cost::of(row, seen)]));
        Some(Self { seen, costs: costs.collect() }).filter(|model| !model.costs.is_empty())
    }

    fn now(&self) -> &Cost<'a> {
        self.costs.iter().find(|cost| cost.row.candidate.setup.own.name == self.seen.provider).unwrap_or(&self.costs[0])
    }

    /// What to do for a choice that counts on an engine cache.
    fn cache_advice(&self, chosen: &Cost) -> Option<String> {
        let Row { candidate, figures, .. } = chosen.row;
        let advice = candidate.setup.engine_cache().filter(|_| chosen.needs_cache)?.advice()?;
        let [built, cached] = [figures.first_ever?, figures.phases.start].map(|start| time(start.first_result.ms));
        let name = &self.seen.name;
        Some(format!("With the cache off, each start of {name} builds its engine: {built} against {cached}. {advice}"))
    }

    fn doubt(&self) -> Option<String> {
        let now = Some(self.now()).filter(|now| now.row.candidate.setup.own.name == self.seen.provider)?;
        let (least_ms, seen_ms) = (median(&now.own_ms), self.seen.seen_ms);
        let is_unlike = seen_ms > UNLIKE * (least_ms + median(&now.once_ms)) || seen_ms * UNLIKE < least_ms;
        (is_unlike && (seen_ms - least_ms).abs() > 0.1 * self.seen.inside_ms).then(|| {
            format!(
                "This may not hold for {}: it took {} in the program, and comes to {} in the replay. Other threads, \
                 the program's own overhead or calls that were not replayed can do that.",
                self.seen.name,
                time(seen_ms),
                time(least_ms)
            )
        })
    }
}

impl<'a> Cost<'a> {
    fn of(row: Row<'a>, seen: &Replayed) -> Self {
        let start = &row.figures.phases.start;
        let once_ms: Millis =
            row.figures.anatomy.iter().filter(|cause| cause.paid == Paid::Process).map(|cause| cause.ms).sum();
        let share = ((once_ms - start.load.ms) / (start.first_result.ms - start.load.ms).max(1e-9)).clamp(0.0, 1.0);
        let each = |time: &dyn Fn(&Round) -> Millis| row.candidate.rounds.iter().map(time).collect();
        let after_load = |round: &Round| round.startup.first_result_ms() - round.startup.load_ms;
        // A forked process goes on with its parent's session.
        let (created, processes) =
            (seen.created.max(1) as f64, seen.created.clamp(1, seen.processes.max(1) as u64) as f64);
        let later = (seen.calls as f64 / created - 1.0).max(0.0);
        Self {
            row,
            label: row.candidate.label(),
            needs_cache: row.candidate.setup.was_given_a_cache() && seen.engine_cache != Some(true),
            load_ms: each(&|round| processes * round.startup.load_ms),
            once_ms: each(&|round| processes * share * after_load(round)),
            own_ms: each(&|round| {
                created * ((1.0 - share) * after_load(round) + later_ms(row, round, later, seen.shapes))
            }),
        }
    }

    /// The program's own provider as the program has it: each session starts as the first ever did.
    fn without_cache(row: Row<'a>, seen: &Replayed) -> Option<Self> {
        (row.candidate.setup.own.name == seen.provider && seen.engine_cache == Some(false)).then_some(())?;
        let cached = Some(Self::of(row, seen)).filter(|cost| cost.needs_cache)?;
        let builds_ms = seen.created.max(1) as f64 * row.figures.first_ever_extra();
        (builds_ms > 0.0).then(|| Self {
            label: format!("{} with its engine cache off", cached.label),
            needs_cache: false,
            own_ms: cached.own_ms.iter().map(|ms| ms + builds_ms).collect(),
            ..cached
        })
    }
}

/// So many calls after a session's first: as they were measured while it warmed up, and then at its steady pace.
fn later_ms(row: Row, round: &Round, calls: f64, shapes: usize) -> Millis {
    let turns = row.candidate.model.turns();
    let steady = |turn| round.shape_median(BlockKind::Steady, turn, turns).unwrap_or(0.0);
    // In a longer run, the first call's inputs are no more than one sample.
    let typical: Vec<_> = (usize::from(turns > 4 && calls >= turns as f64)..turns).map(steady).collect();
    let new = round.samples(BlockKind::NewShape);
    let early: Vec<_> = new.iter().copied().chain(round.samples(BlockKind::Warmup)).take(calls as usize).collect();
    let shape_of =
        |turn: usize| row.candidate.model.inputs.iter().map(|input| input.shapes.get(turn)).collect::<Vec<_>>();
    let replayed = distinct((0..turns).map(shape_of)).len();
    let extra_ms: Millis = new.iter().enumerate().map(|(place, ms)| ms - steady(place + 1)).sum();
    let not_replayed = (shapes as f64).min(calls + 1.0) - replayed as f64;
    let novelty_ms = (extra_ms / (replayed - 1).max(1) as f64).max(0.0) * not_replayed.max(0.0);
    early.iter().sum::<f64>() + (calls - early.len() as f64) * mean(&typical) + novelty_ms
}

fn total(mix: &Mix, round: usize) -> Millis {
    let most = |costs: &mut dyn Iterator<Item = Millis>| costs.fold(0.0, f64::max);
    let providers = distinct(mix.iter().map(|cost| &cost.row.candidate.provider));
    let once = providers.into_iter().map(|provider| {
        most(&mut mix.iter().filter(|cost| cost.row.candidate.provider == *provider).map(|cost| cost.once_ms[round]))
    });
    most(&mut mix.iter().map(|cost| cost.load_ms[round]))
        + once.chain(mix.iter().map(|cost| cost.own_ms[round])).sum::<f64>()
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

/// Such as "det.onnx on cuda, and cls.onnx and rec.onnx on cpu".
fn in_words(models: &[Model], mix: &Mix) -> String {
    let group = |label: &String| {
        let own: Vec<_> = models.iter().zip(mix).filter(|(_, cost)| cost.label == *label).collect();
        let is_software =
            own.iter().any(|(_, cost)| cost.row.candidate.device.as_ref().is_some_and(|device| device.software));
        let names = match own.len() {
            2 if models.len() == 2 => "both models".to_owned(),
            all @ 3.. if all == models.len() => format!("all {all} models"),
            _ => list(own.iter().map(|(model, _)| &model.seen.name)),
        };
        let cache = if own.iter().any(|(_, cost)| cost.needs_cache) { " with its engine cache on" } else { "" };
        format!("{names} on {label}{cache}{}", if is_software { " (a software device)" } else { "" })
    };
    distinct(mix.iter().map(|cost| &cost.label)).into_iter().map(group).collect::<Vec<_>>().join(", and ")
}

/// The candidates that could not be chosen for this model, whatever their speed.
fn left_out(record: &Record) -> Option<String> {
    let out = record.candidates.iter().filter(|candidate| candidate.disagrees() || candidate.status == Status::Failed);
    let why = |candidate: &Candidate| if candidate.disagrees() { "its outputs differ" } else { "it failed" };
    let out: Vec<_> = out.map(|candidate| format!("{} ({})", candidate.label(), why(candidate))).collect();
    let model = &record.replayed.as_ref()?.name;
    (!out.is_empty()).then(|| format!("For {model}, this leaves out {}.", list(out)))
}

/// The share of the program's time in ONNX Runtime that these models have.
fn covered(models: &[Model], program: &Replayed) -> f64 {
    (models.iter().map(|model| model.seen.seen_ms).sum::<f64>() / program.inside_ms.max(1e-9)).min(1.0)
}
