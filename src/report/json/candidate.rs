//! A candidate, with its figures before its samples.

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::program::{estimate, median_of, model_names, of_model, runs_of_model};
use crate::analysis::{Estimate, Figures, Rates, SetUps, Speedup};
use crate::explain::Part;
use crate::record::{Candidate, Measure, ProgramRun, Standing};
use crate::stats::Median;
use crate::text::Millis;

#[derive(Serialize, JsonSchema)]
pub struct AnalysedCandidate<'a> {
    standing: Standing,
    #[serde(flatten)]
    rates: Option<Rates>,
    #[serde(flatten)]
    runs: Option<RunFigures<'a>>,
    #[serde(flatten)]
    figures: AnyFigures<'a>,
    #[serde(flatten)]
    candidate: &'a Candidate,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum AnyFigures<'a> {
    Measured(&'a Figures),
    /// A candidate without a model's rounds has these empty.
    Empty {
        phases: Nothing,
        first_ever: Nothing,
        anatomy: [Nothing; 0],
    },
}

#[derive(Serialize, JsonSchema)]
struct Nothing {}

/// The figures of a program's runs.
#[derive(Serialize, JsonSchema)]
struct RunFigures<'a> {
    /// The medians of the runs, which a program has in place of `phases`.
    whole: RunMedians<'a>,
    /// The speed-up over the baseline, in the measure that decides.
    gain: Option<Speedup>,
}

#[derive(Serialize, JsonSchema)]
struct RunMedians<'a> {
    #[serde(flatten)]
    medians: OfRuns<Millis, u64>,
    intervals: OfRuns<Bounds<Millis>, Bounds<u64>>,
    models: Vec<ModelFigures<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct OfRuns<Time, Size> {
    wall_ms: Time,
    runtime_ms: Time,
    import_ms: Time,
    create_ms: Time,
    first_calls_ms: Time,
    warm_calls_ms: Time,
    call_ms: Time,
    cpu_ms: Time,
    peak_bytes: Size,
    final_bytes: Size,
}

#[derive(Serialize, JsonSchema)]
struct Bounds<T> {
    low: Option<T>,
    high: Option<T>,
}

#[derive(Serialize, JsonSchema)]
struct ModelFigures<'a> {
    name: &'a str,
    provider: &'a str,
    calls: u64,
    create: Option<Estimate>,
    first_calls: Option<Estimate>,
    warm_calls: Option<Estimate>,
}

impl<'a> AnalysedCandidate<'a> {
    pub fn all_in(part: &'a Part) -> Vec<Self> {
        let set_ups = SetUps::from_record(&part.record);
        let analysed = |(candidate, figures): (&'a Candidate, &'a Option<Figures>)| Self {
            standing: candidate.standing(),
            rates: part.record.job.slo().map(|slo| Rates::from_candidate(candidate, slo)),
            runs: set_ups.as_ref().and_then(|set_ups| RunFigures::new(candidate, set_ups)),
            figures: match figures {
                Some(figures) => AnyFigures::Measured(figures),
                None => AnyFigures::Empty { phases: Nothing {}, first_ever: Nothing {}, anatomy: [] },
            },
            candidate,
        };
        part.record.candidates.iter().zip(&part.figures).map(analysed).collect()
    }
}

impl<'a> RunFigures<'a> {
    fn new(candidate: &'a Candidate, set_ups: &SetUps) -> Option<Self> {
        if !candidate.is_measured() {
            return None;
        }
        let time_bounds = |found: Estimate| Bounds { low: found.low, high: found.high };
        let size_bounds = |found: Median| {
            let [low, high] = [found.low, found.high].map(|bound| bound.map(|bytes| bytes as u64));
            Bounds { low, high }
        };
        let whole = RunMedians {
            medians: OfRuns::new(candidate, |found| found.ms, |found| found.value as u64),
            intervals: OfRuns::new(candidate, time_bounds, size_bounds),
            models: model_names([candidate])
                .into_iter()
                .filter_map(|name| ModelFigures::new(candidate, name))
                .collect(),
        };
        Some(Self { whole, gain: (candidate.name != set_ups.baseline.name).then(|| set_ups.gain(candidate)) })
    }
}

impl<Time, Size> OfRuns<Time, Size> {
    fn new(candidate: &Candidate, time: impl Fn(Estimate) -> Time, size: impl Fn(Median) -> Size) -> Self {
        let of = |figure: fn(&ProgramRun) -> f64| estimate(candidate, figure);
        Self {
            wall_ms: time(of(|run| run.wall_ms)),
            runtime_ms: time(of(ProgramRun::runtime_ms)),
            import_ms: time(of(|run| run.time[0])),
            create_ms: time(of(|run| run.time[1])),
            first_calls_ms: time(of(|run| run.time[2])),
            warm_calls_ms: time(of(|run| run.time[3])),
            call_ms: time(of(|run| run.value(Measure::Call))),
            cpu_ms: time(of(|run| run.cpu_ms)),
            peak_bytes: size(median_of(candidate, |run| run.peak_bytes as f64)),
            final_bytes: size(median_of(candidate, |run| run.final_bytes as f64)),
        }
    }
}

impl<'a> ModelFigures<'a> {
    fn new(candidate: &'a Candidate, name: &'a str) -> Option<Self> {
        let first = runs_of_model(candidate, name).next()?;
        let [create, first_calls, warm_calls] =
            [1, 2, 3].map(|activity| of_model(candidate, name, |model| Some(model.time[activity])));
        Some(Self { name, provider: &first.provider, calls: first.calls, create, first_calls, warm_calls })
    }
}
