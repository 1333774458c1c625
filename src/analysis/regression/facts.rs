//! Which candidates of two records belong together, and what differs between their set-ups.

use crate::record::{Candidate, Record};
use crate::text::{pattern, units};

/// The candidate of that name or, failing that, the one that differs only in its runtime or model.
pub fn successor<'a>(before: &Candidate, old: &Record, new: &'a Record) -> Option<&'a Candidate> {
    let essence = |candidate: &Candidate| {
        let spec = candidate.parsed_spec()?;
        let load = (candidate.workload.batch, candidate.workload.callers, candidate.pads.is_some());
        Some((spec.without("runtime").without("model"), load))
    };
    let is_new = |after: &Candidate| old.candidates.iter().all(|known| known.name != after.name);
    let is_renamed =
        |after: &&Candidate| is_new(after) && essence(after).is_some() && essence(after) == essence(before);
    let renamed: Vec<_> = new.candidates.iter().filter(is_renamed).collect();
    let named = new.candidates.iter().find(|after| after.name == before.name);
    // The scrubber's stand-ins may differ between two records.
    let parts: Vec<_> = pattern!(r"USER|HOST|(FOLDER|HIDDEN)\d+").split(&before.name).map(regex::escape).collect();
    let garbled = regex::Regex::new(&format!("^{}$", parts.join(r"\w+"))).ok();
    let named =
        named.or(new.candidates.iter().find(|after| garbled.as_ref().is_some_and(|name| name.is_match(&after.name))));
    if let [only] = renamed[..] { named.or(Some(only)) } else { named }
}

type ComparedFact = (&'static str, fn(&Record, &Candidate) -> String);

/// What must be the same for times to be comparable.
pub const WORK: [ComparedFact; 3] = [
    ("the input shape", |_, candidate| {
        // Without the inputs' names, which a new export may change.
        candidate.model.inputs.iter().map(|input| candidate.model.shapes_of(input)).collect::<Vec<_>>().join(" ")
    }),
    ("the gap", |record, _| record.settings.gap()),
    ("the number of callers", |_, candidate| {
        let shared = if candidate.workload.shared_session { " on one session" } else { "" };
        format!("{}{shared}", candidate.workload.callers)
    }),
];

pub const SET_UP: [ComparedFact; 9] = [
    ("runtime", |_, candidate| {
        candidate.runtime.version.as_ref().map(|version| format!("ONNX Runtime {version}")).unwrap_or_default()
    }),
    ("driver", |record, _| {
        let driver = record.machine.nvidia.driver.as_ref();
        driver.map_or("none".to_owned(), |driver| {
            driver.version.clone().unwrap_or(format!("CUDA {}.{}", driver.cuda.0, driver.cuda.1))
        })
    }),
    ("model", |record, candidate| if record.program().is_some() { String::new() } else { candidate.model.identity() }),
    ("the model's SHA-256", |_, candidate| candidate.model.short_hash().unwrap_or_default()),
    ("options", |_, candidate| candidate.spec.clone()),
    ("machine", |record, _| {
        format!("{}, {}", record.machine.cpu, units::counted(record.machine.logical_cores, "core"))
    }),
    ("system", |record, _| record.machine.os.clone()),
    ("device", |_, candidate| candidate.device.as_ref().map(|device| device.name.clone()).unwrap_or_default()),
    ("epbench", |record, _| record.epbench.clone()),
];

/// Each fact that both sides know and that differs, with its old and new value.
pub fn differing<'a>(
    facts: &'a [ComparedFact],
    old: (&'a Record, &'a Candidate),
    new: (&'a Record, &'a Candidate),
) -> impl Iterator<Item = (&'static str, String, String)> + 'a {
    let values = facts.iter().map(move |(what, fact)| (*what, fact(old.0, old.1), fact(new.0, new.1)));
    values.filter(|(_, was, is)| was != is && !was.is_empty() && !is.is_empty())
}
