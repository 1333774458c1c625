//! `summary.csv`, one row per candidate, and `samples.csv`, one row per sample.

use csv::Writer;

use super::folder::Made;
use super::results::Results;
use crate::analysis::program::median_of;
use crate::analysis::{Figures, Rates};
use crate::explain::Part;
use crate::record::{Candidate, ProgramRun, Round};
use crate::text::{json, printable};

type Column = (&'static str, fn(&Figures) -> Option<f64>);

const FIGURES: [Column; 23] = [
    ("load_ms", |of| Some(of.phases.start.load.ms)),
    ("provider_ms", |of| Some(of.phases.start.provider.ms)),
    ("session_ms", |of| Some(of.phases.start.session.ms)),
    ("first_run_ms", |of| Some(of.phases.start.first_run.ms)),
    ("first_call_ms", |of| Some(of.phases.start.first_call.ms)),
    ("first_result_ms", |of| Some(of.phases.start.first_result.ms)),
    ("first_ever_result_ms", |of| Some(of.first_ever?.first_result.ms)),
    ("warmup_runs", |of| Some(of.phases.warmup.runs as f64)),
    ("warmup_ms", |of| Some(of.phases.warmup.excess.ms)),
    ("steady_ms", |of| Some(of.phases.steady.ms)),
    ("steady_low_ms", |of| of.phases.steady.low),
    ("steady_high_ms", |of| of.phases.steady.high),
    ("mean_ms", |of| Some(of.latency.mean)),
    ("p90_ms", |of| of.latency.p90),
    ("p99_ms", |of| of.latency.p99),
    ("max_ms", |of| Some(of.latency.max)),
    ("per_second", |of| Some(of.latency.per_second)),
    ("decode_ms", |of| Some(of.phases.image?.decode.ms)),
    ("preprocess_ms", |of| Some(of.phases.image?.preprocess.ms)),
    ("postprocess_ms", |of| Some(of.phases.image?.postprocess.ms)),
    ("end_to_end_ms", |of| Some(of.phases.image?.end_to_end.ms)),
    ("peak_memory_bytes", |of| of.peak_memory_bytes.map(|bytes| bytes as f64)),
    ("cpu_ms", |of| of.cpu_ms),
];

type Figure = fn(&ProgramRun) -> f64;

const RUNS: [(&str, Figure); 5] = [
    ("whole_wall_ms", |run| run.wall_ms),
    ("whole_runtime_ms", ProgramRun::runtime_ms),
    ("whole_cpu_ms", |run| run.cpu_ms),
    ("whole_peak_bytes", |run| run.peak_bytes as f64),
    ("whole_final_bytes", |run| run.final_bytes as f64),
];

pub fn summary(results: &Results) -> Made<Vec<u8>> {
    let mut writer = Writer::from_writer(Vec::new());
    let has_runs = results.parts().any(|part| part.record.program().is_some());
    for (line, (part, index)) in
        results.parts().flat_map(|part| (0..part.figures.len()).map(move |index| (part, index))).enumerate()
    {
        let words = words(part, &part.record.candidates[index]);
        let decisions = decisions(part, &part.record.candidates[index]);
        let runs = &runs(&part.record.candidates[index])[..if has_runs { RUNS.len() } else { 0 }];
        if line == 0 {
            let titles = words.iter().map(|(title, _)| *title).chain(FIGURES.map(|(title, _)| title));
            writer.write_record(titles.chain(decisions.iter().chain(runs).map(|(title, _)| *title)))?;
        }
        let figures = FIGURES.map(|(_, value)| part.figures[index].as_ref().and_then(value));
        let figures = figures.into_iter().chain(decisions.iter().chain(runs).map(|(_, value)| *value));
        let figures =
            figures.map(|value| value.map(|value| ((value * 1e6).round() / 1e6).to_string()).unwrap_or_default());
        writer.write_record(words.iter().map(|(_, word)| as_text(word)).chain(figures))?;
    }
    Ok(writer.into_inner()?)
}

/// The medians of a program's own runs.
fn runs(candidate: &Candidate) -> [(&'static str, Option<f64>); RUNS.len()] {
    RUNS.map(|(title, figure)| (title, candidate.runs().next().map(|_| median_of(candidate, figure).value)))
}

fn decisions(part: &Part, candidate: &Candidate) -> [(&'static str, Option<f64>); 8] {
    let rates = part.record.job.slo().map(|slo| Rates::from_candidate(candidate, slo)).unwrap_or_default();
    [
        ("model_bytes", Some(candidate.model.bytes as f64)),
        ("top1", candidate.accuracy.map(|accuracy| accuracy.top1)),
        ("top5", candidate.accuracy.map(|accuracy| accuracy.top5)),
        ("rate", rates.rate),
        ("rate_low", rates.low),
        ("rate_high", rates.high),
        ("quality_loss", candidate.quality.as_ref().and_then(|quality| quality.loss)),
        ("map50_95", candidate.map.map(|map| map.map50_95)),
    ]
}

fn words(part: &Part, candidate: &Candidate) -> [(&'static str, String); 11] {
    let findings = part.findings.iter().filter(|finding| finding.candidate == candidate.name);
    let findings = findings.map(|finding| json::name(finding.code));
    [
        ("candidate", candidate.name.clone()),
        ("provider", candidate.setup.provider.clone()),
        ("status", json::name(candidate.status)),
        ("reason", candidate.failure.as_ref().map(ToString::to_string).unwrap_or_default()),
        ("model", candidate.model.name.clone()),
        ("untrained", candidate.model.untrained.to_string()),
        ("shapes", candidate.model.shapes()),
        ("runtime", candidate.runtime.version.clone().unwrap_or_default()),
        ("precision", candidate.setup.precision.name().to_owned()),
        ("device", candidate.device.as_ref().map(|device| device.name.clone()).unwrap_or_default()),
        ("findings", findings.collect::<Vec<_>>().join(" ")),
    ]
}

pub fn samples(results: &Results) -> Made<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    writer.write_record(["candidate", "start", "process", "block", "phase", "start_ms", "ms"])?;
    for candidate in results.candidates().filter(|candidate| candidate.is_measured()) {
        let name = as_text(&candidate.name);
        let priming = candidate.priming.iter().map(|round| ("first_ever", round));
        for (start, round) in priming.chain(candidate.rounds.iter().map(|round| ("cold", round))) {
            for (phase, start_ms, ms) in phases(round) {
                let start_ms = (start_ms * 1e3).round() / 1e3;
                writer.serialize((&name, start, round.process, None::<usize>, phase, start_ms, ms))?;
            }
            for (number, block) in round.blocks.iter().enumerate() {
                for (start_ms, ms) in block.start_ms.iter().zip(&block.ms) {
                    writer.serialize((&name, start, round.process, number, block.kind, start_ms, ms))?;
                }
            }
        }
    }
    Ok(writer.into_inner()?)
}

/// The samples outside blocks, each with its start. The steps of one sequence follow each other.
fn phases(round: &Round) -> Vec<(&'static str, f64, f64)> {
    if let Some(run) = &round.run {
        let names = ["wall", "cpu_time", "import", "create", "first_calls", "warm_calls"];
        let times = [run.wall_ms, run.cpu_ms].into_iter().chain(run.time);
        return names.into_iter().zip(times).map(|(name, ms)| (name, round.startup.start_ms, ms)).collect();
    }
    let mut phases = Vec::new();
    let mut add = |mut now: f64, names: &[&'static str], times: &[f64]| {
        for (&name, &ms) in names.iter().zip(times) {
            phases.push((name, now, ms));
            now += ms;
        }
    };
    let start = &round.startup;
    let times = [start.load_ms, start.provider_ms, start.session_ms, start.first_run_ms];
    let steps = if start.first_image.is_some() { 3 } else { 4 };
    add(start.start_ms, &["load", "provider", "session", "first_run"], &times[..steps]);
    if let Some(image) = start.first_image {
        add(image.start_ms, &["first_decode", "first_preprocess", "first_run", "first_postprocess"], &image.steps());
    }
    for image in &round.images {
        add(image.start_ms, &["decode", "preprocess", "image_run", "postprocess"], &image.steps());
    }
    phases
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. Where
/// its separator is the semicolon, a cell can also start after one.
fn as_text(text: &str) -> String {
    crate::text::pattern!(r"(^|;)(\s*[=+\-@])").replace_all(&printable(text), "$1'$2").into_owned()
}
