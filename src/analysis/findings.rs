//! Explanations of a result. Each has its evidence in figures and one thing to do.

use serde::Serialize;

use super::compare::Question;
use super::compared::{Compared, Row};
use super::figures::{level, shape_level};
use super::speedup::{Speedup, Verdict};
use crate::provider::{Class, Compiles, Provider};
use crate::record::BlockKind;
use crate::stats;
use crate::text::list;
use crate::text::units::{Millis, counted, figure, time};

/// A cost per call is ranked against a one-off cost over this many calls.
const CALLS_AT_STAKE: f64 = 1000.0;
/// A slowdown below this is not worth a finding.
const NOTABLE: f64 = 1.25;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub code: &'static str,
    pub candidate: String,
    /// The evidence, then the advice.
    pub message: String,
    pub evidence: String,
    pub advice: String,
    /// In a program that starts once and makes a thousand calls. `None` where more than time is at stake.
    pub at_stake_ms: Option<Millis>,
}

struct Seen {
    at_stake_ms: Option<Millis>,
    evidence: String,
    advice: String,
}

/// A row, and the others that do the same work.
struct Subject<'a> {
    compared: &'a Compared,
    row: Row<'a>,
    rivals: Vec<Row<'a>>,
}

type Rule = fn(&Subject) -> Option<Seen>;

const RULES: [(&str, Rule); 13] = [
    ("outputs-differ", outputs_differ),
    ("startup-dominates", startup_dominates),
    ("engine-build", engine_build),
    ("cache-helps", cache_helps),
    ("slow-warmup", slow_warmup),
    ("partial-placement", partial_placement),
    ("copy-bound", copy_bound),
    ("model-too-small", model_too_small),
    ("preprocess-bound", preprocess_bound),
    ("slow-after-idle", slow_after_idle),
    ("shape-change", shape_change),
    ("gpu-shared", gpu_shared),
    ("noisy-machine", noisy_machine),
];

/// The findings, most time at stake first.
pub fn of(compared: &Compared) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (_, rows) in compared.groups() {
        for &row in &rows {
            let subject = Subject {
                compared,
                row,
                rivals: rows.iter().copied().filter(|other| other.index != row.index).collect(),
            };
            findings.extend(RULES.iter().filter_map(|(code, rule)| {
                let Seen { at_stake_ms, evidence, advice } = rule(&subject)?;
                Some(Finding {
                    code,
                    candidate: row.name().to_owned(),
                    message: format!("{evidence} {advice}"),
                    evidence,
                    advice,
                    at_stake_ms,
                })
            }));
        }
    }
    findings.sort_by(|a, b| b.at_stake_ms.unwrap_or(f64::MAX).total_cmp(&a.at_stake_ms.unwrap_or(f64::MAX)));
    // The machine is noisy once, however many rows show it.
    let mut said = false;
    findings.retain(|finding| finding.code != "noisy-machine" || !std::mem::replace(&mut said, true));
    findings
}

impl Subject<'_> {
    fn steady(&self) -> Millis {
        self.row.time(Question::Steady)
    }

    /// How much slower steady calls are than the reference calls of the same process, if notably.
    fn slower_than(&self, reference: BlockKind) -> Option<f64> {
        let shapes = self.row.candidate.model.turns();
        let pairs = self
            .row
            .candidate
            .rounds
            .iter()
            .filter_map(|round| level(round, BlockKind::Steady, shapes).zip(level(round, reference, shapes)));
        let ratio = Speedup::of(pairs, 0.05);
        (ratio.verdict == Verdict::Faster && ratio.speedup >= NOTABLE).then_some(ratio.speedup)
    }

    /// Reports on the searches conflict, so it is to be measured, not set.
    fn or_convolution_search(&self, advice: &str) -> String {
        let setup = &self.row.candidate.setup;
        setup.other_search().map_or(advice.to_owned(), |option| {
            format!("Measure whether another convolution search helps here: add --ep {}:{option}.", setup.provider)
        })
    }
}

fn once(at_stake_ms: Millis, evidence: String, advice: &str) -> Option<Seen> {
    Some(Seen { at_stake_ms: Some(at_stake_ms), evidence, advice: advice.to_owned() })
}

fn per_call(at_stake_ms: Millis, evidence: String, advice: &str) -> Option<Seen> {
    once(at_stake_ms * CALLS_AT_STAKE, evidence, advice)
}

fn outputs_differ(subject: &Subject) -> Option<Seen> {
    let found = subject.row.candidate.agreement.as_ref().filter(|agreement| !agreement.agrees)?;
    let how = match (&found.mismatch, &found.labels) {
        (Some(mismatch), _) => mismatch.clone(),
        (None, Some(labels)) if labels.top1_same < labels.top1_compared => {
            format!(
                "the top label is another on {} of {}",
                labels.top1_compared - labels.top1_same,
                counted(labels.top1_compared, "image")
            )
        }
        _ => format!(
            "the error is up to {}% of the largest value, and {}% is accepted",
            figure(100.0 * found.max_rel_error),
            figure(100.0 * found.tolerance)
        ),
    };
    let advice = "Check its accuracy on your own data before you use it; if that holds, raise --tolerance.";
    Some(Seen {
        at_stake_ms: None,
        evidence: format!("Its outputs differ from those of {}: {how}.", found.baseline),
        advice: advice.to_owned(),
    })
}

fn startup_dominates(subject: &Subject) -> Option<Seen> {
    let Subject { compared, row, rivals } = subject;
    let start = &row.figures.phases.start;
    let calls = start.first_result.ms / subject.steady();
    // A rival that is faster at every call wins the first one for no reason of start-up.
    let starts_sooner = |&rival: &Row| {
        let wins = |question| compared.beats(rival, *row, question);
        wins(Question::FirstResult) || (wins(Question::FirstCall) && !wins(Question::Steady))
    };
    (calls >= 10.0 && (rivals.is_empty() || rivals.iter().any(starts_sooner))).then_some(())?;
    let (phase, longest) = start.parts().into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let mut evidence = format!(
        "Its first answer takes {}, as long as {} warm calls; the largest part is {phase}, {}.",
        time(start.first_result.ms),
        super::verdict::about(calls as u64),
        time(longest)
    );
    if let Some(second) = row.candidate.details.second_session {
        evidence += &format!(
            " A second session in the same process answers in {}.",
            time(second.session_ms + second.first_run_ms)
        );
    }
    once(start.first_result.ms - subject.steady(), evidence, "Create the session once, at start-up, and reuse it.")
}

fn engine_build(subject: &Subject) -> Option<Seen> {
    let (figures, setup) = (subject.row.figures, &subject.row.candidate.setup);
    let ever = figures.first_ever.filter(|_| setup.compiles == Compiles::Engine)?.first_result.ms;
    let cold = figures.phases.start.first_result.ms;
    let cache = setup.engine_cache().filter(|_| !setup.saved).and_then(|cache| Some((cache.switch?, cache.place)));
    let advice = match cache {
        Some((switch, place)) => format!("Set {switch}=True and {place} in your program."),
        None if setup.saved => {
            "Save the compiled model in your program too; `epbench tune` prints the code.".to_owned()
        }
        None => format!("Save the compiled model once, and load that; --ep {}:saved=1 measures it.", setup.provider),
    };
    if setup.rebuilds() {
        let evidence = format!("With no engine cache, every start builds the engine and takes {}.", time(cold));
        return once(cold, evidence, &advice);
    }
    figures.slow_first_ever()?;
    let evidence = format!(
        "The first-ever start builds the engine and takes {}; with the engine cached it takes {}. \
         The cache is off by default, and a program without it pays the first figure every time.",
        time(ever),
        time(cold)
    );
    once(ever - cold, evidence, &advice)
}

fn cache_helps(subject: &Subject) -> Option<Seen> {
    let (figures, bytes) = (subject.row.figures, subject.row.candidate.details.cache_bytes);
    // A first-ever start that also compiles and saves the model says nothing of the caches.
    let setup = &subject.row.candidate.setup;
    let compiles_once = setup.saved && setup.compiles != Compiles::Nothing;
    let ever = figures.slow_first_ever().filter(|_| bytes > 0 && !compiles_once)?.first_result.ms;
    let (cold, size) = (time(figures.phases.start.first_result.ms), crate::text::units::size(bytes));
    let evidence = format!(
        "With empty caches its first answer takes {}; with the {size} that this leaves on disk, {cold}.",
        time(ever)
    );
    once(
        figures.first_ever_extra(),
        evidence,
        "Keep the cache folder between runs: a new container or a read-only home pays the first figure every time.",
    )
}

fn slow_warmup(subject: &Subject) -> Option<Seen> {
    let (phases, steady) = (&subject.row.figures.phases, subject.steady());
    let (first, warmup) = (phases.start.first_run.ms, phases.warmup);
    // What new shapes cost has a finding of its own.
    let shapes = (subject.row.candidate.model.turns() - 1) as f64 * phases.new_shape.map_or(0.0, |new| new.ms - steady);
    let excess = (first - steady).max(0.0) + (warmup.excess.ms - shapes.max(0.0)).max(0.0);
    (excess >= (10.0 * steady).max(10.0) || !warmup.settled).then_some(())?;
    let end = if warmup.settled { "before it settles" } else { "and it has still not settled" };
    let evidence = format!(
        "Its first run takes {} against {} once warm, and {} more {} slow {end}: {} extra in all.",
        time(first),
        time(steady),
        warmup.runs,
        if warmup.runs == 1 { "is" } else { "are" },
        time(excess)
    );
    once(
        excess,
        evidence,
        &format!("Make {} with dummy input before the one that counts.", counted(warmup.runs + 1, "call")),
    )
}

fn partial_placement(subject: &Subject) -> Option<Seen> {
    let candidate = subject.row.candidate;
    let (left, all): (usize, usize) =
        (candidate.left_behind().map(|operator| operator.nodes).sum(), candidate.placement.values().sum());
    (left > 0).then_some(())?;
    let operators = candidate
        .left_behind()
        .map(|operator| format!("{} {} on {}", operator.nodes, operator.op, Provider::short_name(&operator.provider)));
    let copies: usize =
        candidate.operators.iter().filter(|operator| operator.is_copy()).map(|operator| operator.nodes).sum();
    let copies =
        if copies > 0 { format!(", with {} between providers", counted(copies, "copy node")) } else { String::new() };
    let evidence = format!("{left} of its {all} nodes ran elsewhere: {}{copies}.", list(operators));
    let elsewhere = candidate.left_behind().chain(candidate.operators.iter().filter(|operator| operator.is_copy()));
    match elsewhere.map(|operator| operator.ms).sum::<Option<Millis>>() {
        Some(ms) => per_call(
            ms,
            format!("{evidence} They take {} per call.", time(ms)),
            "Export the model without those operators, or at another opset.",
        ),
        // They were profiled, and a graph's replay does not run them.
        None if subject.compared.record.settings.profile => None,
        None => per_call(
            subject.steady() * left as f64 / all.max(1) as f64,
            evidence,
            "Run with --profile to see what they cost: arithmetic on shapes is left on the CPU on purpose.",
        ),
    }
}

fn copy_bound(subject: &Subject) -> Option<Seen> {
    let split = subject.row.figures.copies?;
    let copies = split.copying_ms();
    (copies >= split.compute_ms / 2.0).then_some(())?;
    let evidence = format!(
        "A call{} spends {} on upload and {} on download, against {} computing.",
        subject.row.figures.with_copies_shape(),
        time(split.upload_ms),
        time(split.download_ms),
        time(split.compute_ms)
    );
    per_call(
        copies,
        evidence,
        &format!(
            "Keep data on the device with I/O binding; --ep {}:io=device measures that.",
            subject.row.candidate.provider
        ),
    )
}

fn model_too_small(subject: &Subject) -> Option<Seen> {
    /// Launching kernels and waiting for them takes a GPU about this long on a small network.
    const SMALL_MS: Millis = 2.0;
    let Subject { compared, row, rivals } = subject;
    let software = row.candidate.device.as_ref().is_some_and(|device| device.software);
    (row.candidate.setup.device.class == Class::Gpu && !software).then_some(())?;
    let cpu = rivals.iter().find(|rival| {
        rival.candidate.setup.is_base()
            && rival.time(Question::Steady) < SMALL_MS
            && compared.beats(**rival, *row, Question::Steady)
    })?;
    let cpu_ms = cpu.time(Question::Steady);
    let evidence = format!(
        "{} needs only {} per call, against {} here: too little work to cover a GPU's cost per call.",
        cpu.name(),
        time(cpu_ms),
        time(subject.steady())
    );
    per_call(subject.steady() - cpu_ms, evidence, "Stay on the CPU, or measure larger batches with --batch 1,8,32.")
}

fn preprocess_bound(subject: &Subject) -> Option<Seen> {
    let image = subject.row.figures.phases.image?;
    let around = image.decode.ms + image.preprocess.ms + image.postprocess.ms;
    let is_fastest = subject.rivals.iter().all(|rival| rival.time(Question::Steady) >= subject.steady());
    (is_fastest && around > subject.steady()).then_some(())?;
    let evidence = format!(
        "An image takes {} to decode, {} to preprocess and {} to postprocess, against {} in the model, \
         so a faster provider gains little. Your own preprocessing may be slower than this one.",
        time(image.decode.ms),
        time(image.preprocess.ms),
        time(image.postprocess.ms),
        time(subject.steady())
    );
    per_call(around, evidence, "Decode and resize on another thread while the model runs.")
}

fn slow_after_idle(subject: &Subject) -> Option<Seen> {
    let (ratio, gap) = (subject.slower_than(BlockKind::BackToBack)?, subject.compared.record.settings.gap_ms?);
    let busy = subject.row.figures.phases.back_to_back?.ms;
    let evidence = format!(
        "After {} idle a call takes {}, {}x the {} that it takes back to back.",
        time(gap),
        time(subject.steady()),
        figure(ratio),
        time(busy)
    );
    per_call(
        subject.steady() - busy,
        evidence,
        "Measure again with the system's or the GPU driver's power setting at maximum performance.",
    )
}

fn shape_change(subject: &Subject) -> Option<Seen> {
    let (candidate, phases) = (subject.row.candidate, &subject.row.figures.phases);
    let (same, shapes) = (phases.same_shape?.ms, candidate.model.turns());
    let advice = &subject.or_convolution_search("Pad inputs to one shape, or run each shape once at start-up.");
    if subject.slower_than(BlockKind::SameShape).is_some() {
        let evidence = format!(
            "Calls take {} while {shapes} shapes alternate, against {} when each is repeated.",
            time(subject.steady()),
            time(same)
        );
        return per_call(subject.steady() - same, evidence, advice);
    }
    let typical = |kind, shape| {
        stats::median(
            &candidate.rounds.iter().filter_map(|round| shape_level(round, kind, shape, shapes)).collect::<Vec<_>>(),
        )
    };
    let costs = (1..shapes).map(|shape| (typical(BlockKind::NewShape, shape), typical(BlockKind::SameShape, shape)));
    let (new, known) = costs
        .filter(|(new, known)| *new >= (3.0 * known).max(known + 1.0))
        .max_by(|a, b| (a.0 - a.1).total_cmp(&(b.0 - b.1)))?;
    once(
        (new - known) * (shapes - 1) as f64,
        format!("The first call with a new shape takes {}, against {} when it is repeated.", time(new), time(known)),
        advice,
    )
}

fn gpu_shared(subject: &Subject) -> Option<Seen> {
    let others = subject
        .row
        .candidate
        .details
        .gpu
        .as_ref()
        .filter(|state| state.peak_memory_bytes.is_some())?
        .other_processes
        .filter(|&others| others > 0)?;
    once(0.0, format!("Other programs were computing on this GPU: {others}."), "Close them and measure again.")
}

fn noisy_machine(subject: &Subject) -> Option<Seen> {
    let medians =
        stats::sorted(&subject.row.figures.processes.iter().map(|process| process.steady).collect::<Vec<_>>());
    let (low, high) = (stats::quantile(&medians, 0.1), stats::quantile(&medians, 0.9));
    (medians.len() >= 5 && high > NOTABLE * low).then_some(())?;
    let evidence = format!(
        "The same work took from {} to {} in the middle 80% of {} processes. The intervals allow for this.",
        time(low),
        time(high),
        medians.len()
    );
    // It costs certainty, not time.
    once(0.0, evidence, "Close other programs, or give a larger --budget, to narrow them.")
}
