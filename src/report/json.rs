//! `result.json`: the record, with its analysis laid over it.

use serde_json::{Map, Value, json};

use super::Report;
use crate::analysis::capacity::Rates;
use crate::analysis::{Analysis, Compared};
use crate::record::FORMAT;

pub fn document(report: &Report) -> Value {
    let mut document = of_records(report);
    if let Some(program) = &report.program {
        (document["recommendation"], document["program"]) = (json!(program.recommendation), json!(program));
    }
    document
}

fn of_records(report: &Report) -> Value {
    if let [only] = &report.parts[..] {
        return analysed(only);
    }
    let mut parts: Vec<_> = report.parts.iter().map(analysed).collect();
    let mut document =
        json!({"format": FORMAT, "recommendation": report.recommendation(), "warnings": report.warnings});
    for key in ["reasons", "verdict", "findings", "comparisons", "candidates"] {
        document[key] = parts.iter_mut().filter_map(|part| part[key].as_array_mut()).flat_map(std::mem::take).collect();
    }
    // The samples stand once, in the records.
    for candidate in document["candidates"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        candidate.retain(|key, _| key != "rounds" && key != "priming");
    }
    document["records"] = json!(report.originals);
    document
}

fn analysed(analysis: &Analysis) -> Value {
    let Analysis { recommendation, reasons, winners, verdict, notes, findings, gate, .. } = analysis;
    let Compared { record, figures, comparisons } = &**analysis;
    // What people look for comes before the samples.
    let summary = json!({
        "format": FORMAT, "recommendation": recommendation, "reasons": reasons, "verdict": verdict, "notes": notes,
        "findings": findings, "comparisons": comparisons, "winners": winners,
    });
    let gate = gate.as_ref().map_or(Value::Null, |gate| json!({"gate": gate}));
    let mut document = merged(merged(summary, gate), json!(record));
    let known = figures.iter().zip(&record.candidates);
    for (candidate, (figures, own)) in document["candidates"].as_array_mut().into_iter().flatten().zip(known) {
        let rates = json!(record.settings.slo.map(|slo| Rates::of_row(own, slo)));
        let figures = figures
            .as_ref()
            .map_or_else(|| json!({"phases": {}, "first_ever": {}, "anatomy": []}), |figures| json!(figures));
        let heading = json!({"name": candidate["name"], "status": candidate["status"], "reason": candidate["reason"]});
        *candidate = merged(merged(merged(heading, rates), figures), candidate.take());
    }
    document
}

fn merged(first: Value, second: Value) -> Value {
    let fields = |value| if let Value::Object(fields) = value { fields } else { Map::new() };
    fields(first).into_iter().chain(fields(second)).collect()
}
