//! `result.json`: the record, with its analysis laid over it. It has one shape for any number of records.

use serde_json::{Map, Value, json};

use super::results::Results;
use crate::analysis::whole::{estimate, model_names, of_model, runs_of_model};
use crate::analysis::{Estimate, Field, Figures, Rates};
use crate::decide::tune::Tuned;
use crate::decide::{Program, Reason};
use crate::explain::shortfall::p99;
use crate::explain::{self, Explanation, Part};
use crate::record::{Candidate, FORMAT, Goal, Job, Listings, Measure, Record, Tuning, Whole};
use crate::text::{Message, distinct, printable};

pub fn document(results: &Results) -> Value {
    let Explanation { decision, gate, next, .. } = &results.explanations[0];
    let records = results.records();
    let of_parts = |field: fn(&Part) -> Value| results.parts().flat_map(|part| items(field(part))).collect::<Value>();
    // What people look for comes before the samples.
    let mut document = json!({
        "format": FORMAT,
        "job": results.job(),
        "recommendation": results.recommendation(),
        "decision": decision,
        "reasons": results.explanations.iter().flat_map(Explanation::reasons).collect::<Vec<_>>(),
        "next": next,
        "verdict": of_parts(|part| json!(part.verdict)),
        "notes": of_parts(|part| part.notes.iter().map(|note| note.text.clone()).chain(p99(part)).collect()),
        "findings": of_parts(|part| json!(part.findings)),
        "comparisons": of_parts(|part| json!(part.as_timed())),
        "winners": of_parts(|part| json!(part.winners)),
    });
    if let Some(gate) = gate {
        document["gate"] = json!(gate);
    }
    match (&results.explanations[..], results.job(), &decision.program) {
        ([only], Job::Tune(goal), _) => document = merged(document, search(only, goal, &records)),
        ([only], Job::Program, _) if let Some(tuning) = &records[0].tuning => {
            document = merged(document, search_of_a_program(only, tuning));
        }
        ([_], _, Some(program)) => {
            let words = json!({"recommendation": document["recommendation"], "reasons": document["reasons"]});
            document["program"] = merged(words, json!(program));
        }
        _ => {}
    }

    document = merged(document, json!(records[0]));
    document["warnings"] = json!(distinct(results.warnings.iter().chain(records.iter().flat_map(|own| &own.warnings))));
    document["candidates"] = of_parts(candidates);
    if records.len() > 1 || records[0].replayed.is_some() {
        document["records"] = json!(records);
    }
    document
}

fn candidates(part: &Part) -> Value {
    let candidate = |(own, figures): (&Candidate, &Option<Figures>)| {
        let heading = json!({"name": own.name, "status": own.status, "reason": own.reason, "standing": own.standing()});
        let rates = json!(part.record.job().slo().map(|slo| Rates::from_candidate(own, slo)));
        let figures =
            if figures.is_some() { json!(figures) } else { json!({"phases": {}, "first_ever": {}, "anatomy": []}) };
        let runs = Field::from_record(&part.record).filter(|_| own.is_measured()).map(|field| runs(own, &field));
        [rates, json!(runs), figures, json!(own)].into_iter().fold(heading, merged)
    };
    part.record.candidates.iter().zip(&part.figures).map(candidate).collect()
}

/// The figures of a program's own runs.
fn runs(candidate: &Candidate, field: &Field) -> Value {
    type Figure = fn(&Whole) -> f64;
    let figures: [(&str, Figure); 10] = [
        ("wall_ms", |run| run.wall_ms),
        ("runtime_ms", Whole::runtime_ms),
        ("import_ms", |run| run.time[0]),
        ("create_ms", |run| run.time[1]),
        ("first_calls_ms", |run| run.time[2]),
        ("warm_calls_ms", |run| run.time[3]),
        ("call_ms", |run| run.value(Measure::Call)),
        ("cpu_ms", |run| run.cpu_ms),
        ("peak_bytes", |run| run.peak_bytes as f64),
        ("final_bytes", |run| run.final_bytes as f64),
    ];
    let mut whole = json!({});
    let mut intervals = json!({});
    for (name, figure) in figures {
        let Estimate { ms, low, high } = estimate(candidate, figure);
        let number: fn(f64) -> Value = if name.ends_with("bytes") { |bytes| json!(bytes as u64) } else { Value::from };
        whole[name] = number(ms);
        intervals[name] = json!({"low": low.map(number), "high": high.map(number)});
    }
    let model = |name: &String| {
        let part = |place: usize| of_model(candidate, name, |model| Some(model.time[place]));
        let first = runs_of_model(candidate, name).next()?;
        Some(json!({
            "name": name, "provider": first.provider, "calls": first.calls,
            "create": part(1), "first_calls": part(2), "warm_calls": part(3),
        }))
    };
    whole["intervals"] = intervals;
    whole["models"] = model_names([candidate]).into_iter().filter_map(model).collect();
    json!({"whole": whole, "gain": (candidate.name != field.baseline.name).then(|| field.gain(candidate))})
}

fn search_of_a_program(Explanation { decision, parts, .. }: &Explanation, tuning: &Tuning) -> Value {
    let winner = parts[0].record.candidates.iter().find(|own| decision.choice.as_ref() == Some(&own.name));
    json!({
        "goal": tuning.goal,
        "default": decision.baseline,
        "winner": decision.choice,
        "spec": winner.map(|winner| &winner.spec),
        "defaults_are_best": decision.reason == Reason::NoneFaster,
        "confirmation": Field::from_record(&parts[0].record).and_then(|field| Some(field.gain(field.others.first()?))),
        "agreement": tuning.agreement,
        "code": decision.gain.map(|_| &tuning.code),
        "trials": tuning.trials,
    })
}

/// The fields of `tune`.
fn search(explanation: &Explanation, goal: Goal, records: &[&Record]) -> Value {
    let lines = explanation.reasons().into_iter().chain(&explanation.next).map(Message::to_string);
    let verdict: Vec<_> = [explanation.headline.clone()].into_iter().chain(lines).collect();
    let tuned = || records.iter().filter_map(|record| Some((record.replayed.as_ref(), Tuned::from_record(record)?)));
    let Some(Program { before_ms, after_ms, .. }) = &explanation.decision.program else {
        return merged(tuned().map(|(_, tuned)| one_search(&tuned)).next().into(), json!({"verdict": verdict}));
    };

    let named = || tuned().filter_map(|(seen, tuned)| Some((printable(&seen?.name), tuned)));
    let joined = |mark: &str, own: fn(&Listings) -> &String| {
        let listings = named().map(|(model, tuned)| format!("{mark} {model}\n{}", own(&tuned.tuning.code)));
        listings.collect::<Vec<_>>().join("\n")
    };
    let code = Listings {
        rust: joined("//", |code| &code.rust),
        python: joined("#", |code| &code.python),
        csharp: joined("//", |code| &code.csharp),
    };
    let models: Value = named().map(|(model, tuned)| merged(json!({"model": model}), one_search(&tuned))).collect();
    json!({"goal": goal, "verdict": verdict, "before_ms": before_ms, "after_ms": after_ms, "code": code, "models": models})
}

fn one_search(tuned: &Tuned) -> Value {
    let Tuned { tuning, default, winner, .. } = tuned;
    let is_eligible = tuned.reason.has_candidates();
    let is_of_bytes = tuning.goal == Goal::Memory;
    let [before, after] = [tuned.before_ms, tuned.after_ms];
    let bytes = is_of_bytes.then(|| json!({"before_bytes": before as u64, "after_bytes": after as u64}));
    let fields = json!({
        "goal": tuning.goal,
        "verdict": explain::tune::lines(tuned),
        "before_ms": (!is_of_bytes).then_some(before),
        "after_ms": (!is_of_bytes).then_some(after),
        "warm_up_calls": tuned.warm_up.map_or(0, |warmed| warmed.calls()),
        "answers_from_cpu_first": tuned.hands_over,
        "default": default.name,
        "winner": is_eligible.then_some(&winner.name),
        "spec": is_eligible.then_some(&winner.spec),
        "defaults_are_best": tuned.reason == Reason::NoneFaster,
        "batch": winner.workload.batch,
        "callers": winner.workload.callers,
        "confirmation": tuned.confirmation,
        "agreement": tuned.confirmation.and(tuning.agreement.as_ref()),
        "code": tuning.code,
        "trials": tuning.trials,
    });
    merged(fields, json!(bytes))
}

fn items(list: Value) -> Vec<Value> {
    if let Value::Array(items) = list { items } else { Vec::new() }
}

fn merged(first: Value, second: Value) -> Value {
    let fields = |value| if let Value::Object(fields) = value { fields } else { Map::new() };
    fields(first).into_iter().chain(fields(second)).collect()
}
