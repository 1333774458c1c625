//! What makes warm calls slow, or their times unsure.

use super::evidence::{Evidence, NOTABLE, RowInContext, doubt, once, per_call};
use crate::analysis::Row;
use crate::analysis::comparison::pair::Question;
use crate::explain::words::{FEWER_SHAPES, MAY_SPILL};
use crate::provider::{Class, Provider};
use crate::record::floors::{LeftNodes, WhyLeft};
use crate::record::{BlockKind, Candidate};
use crate::stats;
use crate::text::{Millis, counted, figure, list, list_some, time, units};

/// The share of a call, and the time, from which nodes that run elsewhere are worth removing.
const WORTH_AN_EXPORT: (f64, Millis) = (0.1, 0.25);

pub fn partial_placement(subject: &RowInContext) -> Option<Evidence> {
    let candidate = subject.row.candidate;
    let (left, all): (usize, usize) =
        (candidate.left_behind().map(|operator| operator.nodes).sum(), candidate.placement.values().sum());
    if left == 0 {
        return None;
    }
    let operators = candidate
        .left_behind()
        .map(|operator| format!("{} {} on {}", operator.nodes, operator.op, Provider::short_name(&operator.provider)));
    let copies: usize =
        candidate.operators.iter().filter(|operator| operator.is_copy()).map(|operator| operator.nodes).sum();
    let copies =
        if copies > 0 { format!(", with {} between providers", counted(copies, "copy node")) } else { String::new() };
    let evidence = format!("{left} of its {all} nodes ran elsewhere: {}{copies}.", list(operators));
    let copies_ms: Option<Millis> = candidate.operators.iter().filter(|one| one.is_copy()).map(|one| one.ms).sum();
    match candidate.left_behind().map(|operator| operator.ms).sum::<Option<Millis>>().zip(copies_ms) {
        Some((nodes_ms, copies_ms)) => {
            let ms = nodes_ms + copies_ms;
            let advice = if ms < (WORTH_AN_EXPORT.0 * subject.steady()).max(WORTH_AN_EXPORT.1) {
                "That is too little to be worth another export."
            } else if left_on_purpose(candidate) == left {
                "With fixed=1 the runtime can compute the shapes once, if your inputs have one size."
            } else {
                "Export the model without those operators, or at another opset, which rewrite=1 tries."
            };
            let copies = if copies_ms > 0.0 {
                format!(", and the copies around them {}", time(copies_ms))
            } else {
                String::new()
            };
            let cost = format!("They take {} per call{copies}.", time(nodes_ms));
            per_call(
                ms,
                [evidence].into_iter().chain(why_left(candidate)).chain([cost]).collect::<Vec<_>>().join(" "),
                advice,
            )
        }
        // They were profiled, and a graph's replay does not run them.
        None if subject.compared.record.settings.profile => None,
        None => per_call(
            subject.steady() * left as f64 / all.max(1) as f64,
            evidence,
            "Run with --profile to see what they cost. Nodes that only compute shapes are left on the CPU on purpose.",
        ),
    }
}

fn left_on_purpose(candidate: &Candidate) -> usize {
    candidate.details.left.iter().filter(|some| some.why == WhyLeft::OnPurpose).map(|some| some.nodes).sum()
}

/// A sentence for each reason that the runtime has given.
fn why_left(candidate @ Candidate { details, model, setup, .. }: &Candidate) -> impl Iterator<Item = String> {
    let typed =
        |some: &LeftNodes| some.element.map_or(some.op.clone(), |element| format!("{} of {}", some.op, element.name()));
    let lacking = list_some(details.left.iter().filter(|some| some.why == WhyLeft::NoKernel).map(typed));
    let provider = setup.behind.as_ref().map_or(&**setup.title(), |behind| Provider::short_name(&behind.name));
    let opset = model.opset.map(|opset| format!(" at opset {opset}")).unwrap_or_default();
    let on_purpose = left_on_purpose(candidate);
    let lacks = (!lacking.is_empty()).then(|| format!("{provider} has no kernel for {lacking}{opset}."));
    let computes = (on_purpose > 0)
        .then(|| format!("The runtime leaves {} on the CPU on purpose.", counted(on_purpose, "shape calculation")));
    lacks.into_iter().chain(computes)
}

pub fn copy_bound(subject: &RowInContext) -> Option<Evidence> {
    let split = subject.row.figures.copies?;
    let copies = split.copying_ms();
    if copies < split.compute_ms / 2.0 {
        return None;
    }
    let [up, down, compute] = [split.upload_ms, split.download_ms, split.compute_ms].map(time);
    let shape = subject.row.figures.with_copies_shape();
    let evidence = format!("A call{shape} spends {up} on upload and {down} on download, and computes for {compute}.");
    let provider = &subject.row.candidate.setup.provider;
    let proof = match subject
        .rivals
        .iter()
        .find(|rival| rival.candidate.setup.on_device && rival.candidate.setup.provider == *provider)
    {
        Some(rival) => format!("{} then takes {}", rival.name(), time(rival.figures.phases.steady.ms)),
        None => format!("--ep {provider}:io=device measures that"),
    };
    per_call(copies, evidence, format!("If your data can stay on the device, use I/O binding; {proof}."))
}

pub fn model_too_small(subject: &RowInContext) -> Option<Evidence> {
    /// Launching kernels and waiting for them takes a GPU about this long on a small network.
    const SMALL_MS: Millis = 2.0;
    let RowInContext { compared, row, rivals } = subject;
    if row.candidate.setup.device.class != Class::Gpu || row.candidate.is_on_software() {
        return None;
    }
    let is_small = |rival: &&Row| rival.candidate.setup.is_base() && rival.time(Question::Steady) < SMALL_MS;
    let cpu = rivals.iter().filter(is_small).find(|&&rival| compared.beats(rival, *row, Question::Steady))?;
    let cpu_ms = cpu.time(Question::Steady);
    let times = format!("{} needs only {} per call, against {} here", cpu.name(), time(cpu_ms), time(subject.steady()));
    let evidence = times + ". The model is too small to make up for what each call to a GPU costs.";
    let advice = match row.candidate.workload.batch {
        Some(_) => "Stay on the CPU at this batch size.",
        None => "Stay on the CPU, or measure larger batches with --batch 1,8,32.",
    };
    per_call(subject.steady() - cpu_ms, evidence, advice)
}

pub fn preprocess_bound(subject: &RowInContext) -> Option<Evidence> {
    // The sample photo says nothing of the user's images.
    let is_sample = subject.compared.record.settings.images.as_ref().is_some_and(|images| images.bundled);
    let image = subject.row.figures.phases.image?;
    let around = image.decode.ms + image.preprocess.ms + image.postprocess.ms;
    let is_fastest = subject.rivals.iter().all(|rival| rival.time(Question::Steady) >= subject.steady());
    if is_sample || !is_fastest || around <= subject.steady() {
        return None;
    }
    let [decode, before, after] = [image.decode, image.preprocess, image.postprocess].map(|step| time(step.ms));
    let steps = format!("An image takes {decode} to decode, {before} to preprocess and {after} to postprocess");
    let evidence =
        format!("{steps}, against {} in the model, so a faster provider gains little.", time(subject.steady()));
    per_call(around, evidence, "Decode and resize on another thread while the model runs.")
}

pub fn slow_after_idle(subject: &RowInContext) -> Option<Evidence> {
    let ratio = subject.slower_than(BlockKind::BackToBack)?;
    let gap = subject.compared.record.settings.gap_ms?;
    let busy = subject.row.figures.phases.back_to_back?.ms;
    let [idle, slow, fast] = [gap, subject.steady(), busy].map(time);
    let evidence =
        format!("After {idle} idle a call takes {slow}, {}x the {fast} that it takes back to back.", figure(ratio));
    let advice = "Measure again with the system's or the GPU driver's power setting at maximum performance.";
    per_call(subject.steady() - busy, evidence, advice)
}

pub fn shape_change(subject: &RowInContext) -> Option<Evidence> {
    let candidate = subject.row.candidate;
    let phases = &subject.row.figures.phases;
    let same = phases.same_shape?.ms;
    let shapes = candidate.model.turns();
    if !candidate.model.ranges.is_empty() {
        return new_size_each_call(subject, same);
    }
    subject.slower_than(BlockKind::SameShape)?;
    let changing = time(subject.steady());
    let repeated = time(same);
    let evidence =
        format!("Calls take {changing} while {shapes} shapes alternate, against {repeated} when each is repeated.");
    per_call(subject.steady() - same, evidence, subject.or_convolution_search(FEWER_SHAPES))
}

fn new_size_each_call(subject: &RowInContext, same: Millis) -> Option<Evidence> {
    let RowInContext { compared, row, .. } = *subject;
    subject.slower_than(BlockKind::SameShape)?;
    let changing = time(subject.steady());
    let repeated = time(same);
    let evidence = format!("A call takes {changing} when its size is new, against {repeated} when a size is repeated.");
    let advice = match compared.padded_twin(row) {
        Some(twin) if compared.beats(twin, row, Question::Steady) => {
            format!("Pad inputs to the largest size: a call then takes {}.", time(twin.time(Question::Steady)))
        }
        Some(_) => {
            "Padding to the largest size did not clearly help, so keep each size for many calls in a row.".to_owned()
        }
        None => "Pad inputs to one size, or keep each size for many calls in a row.".to_owned(),
    };
    per_call(subject.steady() - same, evidence, advice)
}

pub fn gpu_shared(subject: &RowInContext) -> Option<Evidence> {
    let gpu = subject.row.candidate.details.gpu.as_ref().filter(|state| state.peak_memory_bytes.is_some())?;
    let others = gpu.other_processes.filter(|&others| others > 0)?;
    once(
        0.0,
        format!("This GPU was also used by {}.", counted(others, "other program")),
        "Close them and measure again.",
    )
}

pub fn gpu_memory_full(subject: &RowInContext) -> Option<Evidence> {
    let candidate = subject.row.candidate;
    let machine = &subject.compared.record.machine;
    let total = machine.nvidia.gpus.get(candidate.setup.device.card? as usize)?.memory_bytes?;
    let used = total.saturating_sub(candidate.details.gpu.as_ref()?.free_memory_bytes?);
    let evidence = format!("{} of the GPU's {} were in use while it ran.", units::size(used), units::size(total));
    if machine.may_spill(used, total) { doubt(evidence, MAY_SPILL) } else { None }
}

pub fn noisy_machine(subject: &RowInContext) -> Option<Evidence> {
    let medians =
        stats::sorted(&subject.row.figures.processes.iter().map(|process| process.steady).collect::<Vec<_>>());
    let low = stats::quantile(&medians, 0.1);
    let high = stats::quantile(&medians, 0.9);
    if medians.len() < 5 || high <= NOTABLE * low {
        return None;
    }
    let spread = format!("from {} to {} in the middle 80% of {} processes", time(low), time(high), medians.len());
    let evidence = format!("The same work took {spread}. That makes the intervals wider.");
    // It costs certainty, not time.
    let more = if subject.compared.record.settings.rounds.is_some() { "more --rounds" } else { "a larger --budget" };
    once(0.0, evidence, format!("To narrow them, close other programs or give {more}."))
}
