//! One candidate's figures, from its rounds.

pub mod anatomy;
pub mod ceiling;
pub mod copies;
pub mod warmed;

use schemars::JsonSchema;
use serde::Serialize;

use self::anatomy::Cause;
use self::ceiling::Ceiling;
use self::copies::{CopySplit, Mismatch};
use self::warmed::Warmed;
use crate::record::{BlockKind, Candidate, Goal, ImageTimes, ModelFacts, Round, Startup};
use crate::stats::{self, Median, mean, median, warmup};
use crate::text::Millis;

/// With fewer calls, the chance that none of them reaches the percentile is above 5% (Wilks 1941).
const FEWEST_FOR_P90: usize = 29;
pub const FEWEST_FOR_P99: usize = 299;

/// The median over processes, and its 95% interval.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
pub struct Estimate {
    pub ms: Millis,
    pub low: Option<Millis>,
    pub high: Option<Millis>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Figures {
    pub phases: Phases,
    pub first_ever: Option<StartPhases>,
    pub anatomy: Vec<Cause>,
    pub warmed: Warmed,
    pub latency: Latency,
    pub copies: Option<CopySplit>,
    /// The shape that `copies` was measured with, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copies_shape: Option<String>,
    /// Why there is no `copies`, though they were timed.
    #[serde(skip)]
    pub copies_mismatch: Option<Mismatch>,
    /// What each call would spend on copies if its data did not stay on the device.
    #[serde(skip)]
    pub left_out_copies_ms: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ceiling: Option<Ceiling>,
    pub peak_memory_bytes: Option<u64>,
    /// The processor time of one whole round.
    pub cpu_ms: Option<Millis>,
    #[serde(skip)]
    pub processes: Vec<ProcessTimes>,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct StartPhases {
    pub load: Estimate,
    pub provider: Estimate,
    pub session: Estimate,
    pub first_run: Estimate,
    pub first_call: Estimate,
    pub first_result: Estimate,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Phases {
    #[serde(flatten)]
    pub start: StartPhases,
    pub warmup: Warmup,
    pub steady: Estimate,
    #[serde(flatten)]
    pub image: Option<ImagePhases>,
    /// The first call with a shape that the session has not seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_shape: Option<Estimate>,
    /// Warm calls without the rotation of shapes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_shape: Option<Estimate>,
    /// Warm calls without the gap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub back_to_back: Option<Estimate>,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Warmup {
    /// The time above steady.
    #[serde(flatten)]
    pub excess: Estimate,
    pub runs: usize,
    pub settled: bool,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct ImagePhases {
    pub decode: Estimate,
    pub preprocess: Estimate,
    #[serde(skip)]
    pub inference: Millis,
    pub postprocess: Estimate,
    pub end_to_end: Estimate,
}

/// The distribution of all warm calls, with no outlier dropped.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Latency {
    pub samples: usize,
    pub median: Millis,
    pub mean: Millis,
    pub p90: Option<Millis>,
    pub p99: Option<Millis>,
    pub max: Millis,
    pub per_second: f64,
}

/// One round, reduced to what comparisons need. Its warm calls include any copies that their timings left out.
#[derive(Debug, Clone)]
pub struct ProcessTimes {
    pub first_call: Millis,
    pub first_result: Millis,
    pub steady: Millis,
    pub mean: Millis,
    /// The time above the steady mean, summed up to each call after the first.
    excess: Vec<Millis>,
    settling: warmup::Settling,
}

impl Estimate {
    pub fn from_values(values: impl IntoIterator<Item = Millis>) -> Self {
        Median::from_values(values).into()
    }
}

impl From<Median> for Estimate {
    fn from(Median { value: ms, low, high }: Median) -> Self {
        Self { ms, low, high }
    }
}

impl ProcessTimes {
    fn from_round(round: &Round, Candidate { model, details, .. }: &Candidate) -> Self {
        let shapes = model.turns();
        let [steady, unweighted] = [&model.weights[..], &[]]
            .map(|weights| weighted_level(round, BlockKind::Steady, shapes, weights).unwrap_or_default());
        let mean = mean(&round.samples(BlockKind::Steady));
        let calls = round.samples(BlockKind::Warmup);
        let rotates = round.blocks_of(BlockKind::Warmup).all(|block| block.shape.is_none());
        let settling = warmup::settling(&calls, if rotates { shapes } else { 1 }, unweighted);
        let early = round.samples(BlockKind::NewShape).into_iter().chain(calls.into_iter().take(settling.calls));
        let excess = early.scan(0.0, |sum, ms| {
            *sum += ms - mean;
            Some(f64::max(*sum, 0.0))
        });
        let first_call = round.startup.first_call_ms();
        let first_result = round.startup.first_result_ms();
        let excess = excess.collect();
        // The mean is as far above the medians as it is without the weights.
        let mean = if model.weights.is_empty() { mean } else { mean * steady / unweighted.max(1e-9) };
        let [steady, mean] =
            [steady, mean].map(|ms| details.outsized.map_or(ms, |call| ms + call.share * (call.ms - ms)));
        Self { first_call, first_result, steady, mean, excess, settling }
    }

    /// The cost of that many calls, from the start of the program. Every decision counts it in this way.
    pub fn total(&self, calls: u64) -> Millis {
        let later = calls.saturating_sub(1);
        let excess =
            later.min(self.excess.len() as u64).checked_sub(1).map_or(0.0, |index| self.excess[index as usize]);
        self.first_result + excess + later as f64 * self.mean
    }
}

/// A process's median for one kind of block. With several shapes it is the mean of their medians,
/// since the median of a mixture would jump from one shape to another. Where every call has its own
/// size, that is the mean of the calls.
pub fn level(round: &Round, kind: BlockKind, model: &ModelFacts) -> Option<Millis> {
    weighted_level(round, kind, model.turns(), &model.weights)
}

fn weighted_level(round: &Round, kind: BlockKind, shapes: usize, weights: &[f64]) -> Option<Millis> {
    if round.blocks_of(kind).any(|block| !block.sizes.is_empty()) {
        return Some(mean(&round.samples(kind)));
    }
    let weight = |shape: usize| weights.get(shape).map_or(1.0, |weight| weight.clamp(1e-9, 1.0));
    let medians = || (0..shapes).filter_map(|shape| Some((round.shape_median(kind, shape, shapes)?, weight(shape))));
    let all: f64 = medians().map(|(_, weight)| weight).sum();
    (all > 0.0).then(|| medians().map(|(ms, weight)| ms * weight).sum::<Millis>() / all)
}

impl StartPhases {
    fn from_rounds(rounds: &[Round]) -> Self {
        let phase =
            |time: fn(&Startup) -> Millis| Estimate::from_values(rounds.iter().map(|round| time(&round.startup)));
        Self {
            load: phase(|start| start.load_ms),
            provider: phase(|start| start.provider_ms),
            session: phase(|start| start.session_ms),
            first_run: phase(|start| start.first_run_ms),
            first_call: phase(Startup::first_call_ms),
            first_result: phase(Startup::first_result_ms),
        }
    }

    /// The parts of `first_result`, in order.
    pub fn parts(&self) -> [(&'static str, Millis); 4] {
        let Self { load, provider, session, first_run, .. } = self;
        [("load", load.ms), ("provider", provider.ms), ("session", session.ms), ("first call", first_run.ms)]
    }
}

impl Figures {
    /// `None` unless the candidate was measured, and by workers.
    pub fn from_candidate(candidate: &Candidate) -> Option<Self> {
        let rounds = (candidate.is_measured() && candidate.runs().next().is_none()).then_some(&candidate.rounds)?;
        let shapes = candidate.model.turns();
        let mut processes: Vec<_> = rounds.iter().map(|round| ProcessTimes::from_round(round, candidate)).collect();
        let optional = |values: Vec<Millis>| (!values.is_empty()).then(|| Estimate::from_values(values));
        let of_kind = |kind| optional(rounds.iter().filter_map(|round| level(round, kind, &candidate.model)).collect());
        let warmup = Warmup {
            excess: Estimate::from_values(
                processes.iter().map(|process| process.excess.last().copied().unwrap_or(0.0)),
            ),
            runs: median(&processes.iter().map(|process| process.settling.calls as f64).collect::<Vec<_>>()).round()
                as usize,
            settled: 2 * processes.iter().filter(|process| process.settling.settled).count() >= processes.len(),
        };
        let steady = Estimate::from_values(processes.iter().map(|process| process.steady));
        let phases = Phases {
            start: StartPhases::from_rounds(rounds),
            warmup,
            steady,
            image: image_phases(candidate, &processes, steady.ms),
            new_shape: of_kind(BlockKind::NewShape),
            same_shape: of_kind(BlockKind::SameShape),
            back_to_back: of_kind(BlockKind::BackToBack),
        };
        let is_plain = shapes == 1 && candidate.workload.callers == 1 && phases.back_to_back.is_none();
        let (split, left_out_copies_ms) = match &candidate.details.copies {
            Some(copies) if candidate.setup.on_device => (None, CopySplit::timed(copies).copying_ms()),
            Some(copies) => (Some(CopySplit::checked(copies, is_plain.then_some(steady.ms))), 0.0),
            None => (None, 0.0),
        };
        let copies = split.and_then(Result::ok);
        for process in &mut processes {
            process.steady += left_out_copies_ms;
            process.mean += left_out_copies_ms;
        }

        let warm_ms = match &candidate.details.start {
            Some(profile) if !is_plain => profile.warm_run_ms,
            _ => steady.ms,
        };
        Some(Self {
            anatomy: anatomy::split_by_cause(candidate, phases.start.parts().map(|(_, ms)| ms), warm_ms),
            warmed: Warmed::with_fewest_calls(candidate),
            phases,
            first_ever: candidate.priming.as_ref().map(|round| StartPhases::from_rounds(std::slice::from_ref(round))),
            latency: latency(candidate),
            copies,
            copies_shape: copies.and_then(|_| candidate.model.first_of_several()),
            copies_mismatch: split.and_then(Result::err),
            left_out_copies_ms,
            ceiling: candidate.details.floors.as_ref().map(|floors| Ceiling::new(floors, steady.ms)),
            peak_memory_bytes: rounds
                .iter()
                .filter_map(|round| round.usage.peak_memory_bytes)
                .max()
                .max(candidate.details.outsized.and_then(|call| call.peak_memory_bytes)),
            cpu_ms: optional(rounds.iter().filter_map(|round| round.usage.cpu_ms).collect()).map(|cpu| cpu.ms),
            processes,
        })
    }

    /// " with 1x8", if `copies` is of one shape among several.
    pub fn with_copies_shape(&self) -> String {
        self.copies_shape.as_ref().map(|shape| format!(" with {shape}")).unwrap_or_default()
    }

    /// The first-ever start, if it is well beyond every cold start. It is a single sample.
    pub fn slow_first_ever(&self) -> Option<&StartPhases> {
        let slowest = self.processes.iter().map(|process| process.first_result).fold(0.0, f64::max);
        let cold = self.phases.start.first_result.ms;
        self.first_ever.as_ref().filter(|ever| ever.first_result.ms > slowest.max(2.0 * cold).max(cold + 250.0))
    }

    /// What the first-ever start adds to a cold one, where that is much.
    pub fn first_ever_extra(&self) -> Millis {
        self.slow_first_ever().map_or(0.0, |ever| ever.first_result.ms - self.phases.start.first_result.ms)
    }

    pub fn totals(&self, calls: u64) -> Vec<Millis> {
        self.processes.iter().map(|process| process.total(calls)).collect()
    }

    pub fn total(&self, calls: u64) -> Millis {
        stats::trimmed_mean(&self.totals(calls))
    }
}

/// What a search for that goal makes least, in each round. For throughput it is the time per item, and for
/// memory bytes.
pub fn costs(goal: Goal, candidate: &Candidate) -> Vec<Millis> {
    let Some(figures) = Figures::from_candidate(candidate) else { return Vec::new() };
    let copies_ms = figures.left_out_copies_ms;
    let per_item = |round: &[Round]| {
        (1e3 / per_second(round, candidate.workload.callers) + copies_ms) / candidate.workload.batch.unwrap_or(1) as f64
    };
    match goal {
        Goal::Latency => figures.processes.iter().map(|process| process.steady).collect(),
        Goal::FirstCall => figures.warmed.after(candidate).into_iter().map(|ms| ms + copies_ms).collect(),
        Goal::FirstResult => figures.totals(1),
        Goal::Throughput => candidate.rounds.chunks(1).map(per_item).collect(),
        Goal::Cpu => candidate.rounds.iter().filter_map(cpu_ms_per_call).collect(),
        Goal::Memory => {
            candidate.rounds.iter().filter_map(|round| Some(round.usage.peak_memory_bytes? as f64)).collect()
        }
    }
}

/// A call's processor time includes the gap before it, in which threads may spin.
fn cpu_ms_per_call(round: &Round) -> Option<Millis> {
    let blocks = || round.blocks_of(BlockKind::Steady);
    let calls: usize = blocks().map(|block| block.ms.len()).sum();
    Some(blocks().map(|block| block.cpu_ms).sum::<Option<Millis>>()? / calls.max(1) as f64)
}

/// An image's inference is the warm call, so that the whole is the sum of what is shown.
fn image_phases(candidate: &Candidate, processes: &[ProcessTimes], steady: Millis) -> Option<ImagePhases> {
    // Beside a slow call only the first image is timed.
    let images = |round: &Round| {
        if round.images.is_empty() { round.startup.first_image.into_iter().collect() } else { round.images.clone() }
    };
    let with_images = || candidate.rounds.iter().zip(processes).filter(|(round, _)| !images(round).is_empty());
    let typical =
        |round: &Round, time: fn(&ImageTimes) -> Millis| median(&images(round).iter().map(time).collect::<Vec<_>>());
    let phase = |time| Estimate::from_values(with_images().map(|(round, _)| typical(round, time)));
    with_images().next()?;
    let [decode, preprocess, postprocess] =
        [phase(|image| image.decode_ms), phase(|image| image.preprocess_ms), phase(|image| image.postprocess_ms)];
    // Steady calls leave out the upload of data that stays on the device, which each new image needs.
    let inference = |round: &Round, steady: Millis| {
        if candidate.setup.on_device && !round.images.is_empty() {
            steady.max(typical(round, |image| image.run_ms))
        } else {
            steady
        }
    };
    let whole = Estimate::from_values(
        with_images().map(|(round, process)| typical(round, ImageTimes::around_ms) + inference(round, process.steady)),
    );
    let inference = median(&with_images().map(|(round, _)| inference(round, steady)).collect::<Vec<_>>());
    let ms = decode.ms + preprocess.ms + inference + postprocess.ms;
    let end_to_end = Estimate { ms, low: whole.low.map(|low| low.min(ms)), high: whole.high.map(|high| high.max(ms)) };
    Some(ImagePhases { decode, preprocess, inference, postprocess, end_to_end })
}

/// Every warm call of a candidate, fastest first.
pub fn steady_calls(candidate: &Candidate) -> Vec<Millis> {
    stats::sorted(&candidate.rounds.iter().flat_map(|round| round.samples(BlockKind::Steady)).collect::<Vec<_>>())
}

fn latency(candidate: &Candidate) -> Latency {
    let calls = steady_calls(candidate);
    let percentile = |share, fewest| (calls.len() >= fewest).then(|| stats::quantile(&calls, share));
    Latency {
        samples: calls.len(),
        median: stats::quantile(&calls, 0.5),
        mean: mean(&calls),
        p90: percentile(0.9, FEWEST_FOR_P90),
        p99: percentile(0.99, FEWEST_FOR_P99),
        max: stats::quantile(&calls, 1.0),
        per_second: per_second(&candidate.rounds, candidate.workload.callers),
    }
}

/// Warm calls a second of all callers together. A lone caller's gaps are not counted.
pub fn per_second(rounds: &[Round], callers: usize) -> f64 {
    let blocks = || rounds.iter().flat_map(|round| round.blocks_of(BlockKind::Steady));
    let busy_ms: Millis = blocks().map(|block| if callers > 1 { block.span_ms() } else { block.ms.iter().sum() }).sum();
    1e3 * blocks().map(|block| block.ms.len()).sum::<usize>() as f64 / busy_ms.max(1e-6)
}
