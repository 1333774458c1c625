//! Outputs that rule a candidate out, and where a variant goes wrong.

use super::evidence::{Evidence, RowInContext, doubt};
use crate::explain::quality;
use crate::flags::repeat;
use crate::model::Precision;
use crate::record::quality::{NotJudged, USUAL_DROP};
use crate::record::{Agreement, Candidate, DepartingNode, Kind, Quality, Standing};
use crate::text::{Message, counted, figure, list, percent, small_percent};

/// Nobody is advised to accept a larger loss of quality.
const BEARABLE: f64 = 0.2;

pub fn outputs_differ(subject: &RowInContext) -> Option<Evidence> {
    let candidate = subject.row.candidate;
    if candidate.standing() != Standing::Differs {
        return None;
    }
    let found = candidate.agreement.as_ref()?;
    let evidence = difference(found);
    let is_coarse = candidate.setup.precision > Precision::Fp32;
    match &candidate.quality {
        _ if found.mismatch.is_some() => {
            doubt(evidence, "No tolerance covers that: check its export and its precision.")
        }
        Some(quality @ Quality { loss: Some(loss), .. }) => {
            let advice = match *loss {
                ..=USUAL_DROP => "To judge it by that loss instead, add --max-drop 1%.",
                ..=BEARABLE => "If you can accept that loss, set --max-drop above it.",
                _ => "Do not use it as it is.",
            };
            doubt(format!("{evidence} It {}.", quality::loss(quality)), advice)
        }
        Some(quality)
            if (is_coarse || quality.max_drop.is_some()) && quality.not_judged != Some(NotJudged::Untrained) =>
        {
            doubt(format!("{evidence} Its quality is not judged."), quality::why_not(candidate))
        }
        _ => doubt(
            evidence,
            "Check its accuracy on your own data before you use it. If that is good, raise --tolerance.",
        ),
    }
}

pub fn difference(found: &Agreement) -> String {
    let how = match (&found.mismatch, &found.labels) {
        (Some(mismatch), _) => mismatch.clone(),
        (None, Some(labels)) if labels.top1_same < labels.top1_compared => {
            let images = counted(labels.top1_compared, "image");
            format!("the top label is another on {} of {images}", labels.top1_compared - labels.top1_same)
        }
        _ => {
            let part = |name| format!("in the small values of \"{name}\", such as scores beside boxes");
            let of = found.in_part_of.as_ref().map_or("of the largest value".to_owned(), part);
            let [error, accepted] = [found.max_rel_error, found.tolerance].map(|share| figure(100.0 * share));
            format!("the error is up to {error}% {of}, and {accepted}% is accepted")
        }
    };
    let model = found.model.as_ref().map(|model| format!(" for {model}")).unwrap_or_default();
    format!("Its outputs{model} differ from those of {}: {how}.", found.baseline)
}

pub fn accuracy_drop(subject: &RowInContext) -> Option<Evidence> {
    let candidate = subject.row.candidate;
    if candidate.standing() != Standing::LosesQuality {
        return None;
    }
    let quality = candidate.quality.as_ref()?;
    let limit = percent(quality.limit());
    let limit =
        if quality.max_drop.is_some() { format!("--max-drop is {limit}") } else { format!("{limit} is accepted") };
    let advice = match quality.kind {
        _ if quality.low <= Some(quality.limit()) => format!("That may be chance: give more {}s.", quality.noun()),
        Kind::Classification if quality.of_images && !quality.against_truth && candidate.accuracy.is_none() => {
            "A changed label may have been wrong before: sort the images into a folder for each class to see the true loss.".to_owned()
        }
        Kind::Detection if quality.of_images && candidate.map.is_none() => {
            "A changed box may have been wrong before: add YOLO's label files to see the true loss.".to_owned()
        }
        _ if quality.max_drop.is_none() && quality.loss <= Some(BEARABLE) => "If you can accept that loss, set --max-drop above it.".to_owned(),
        _ if candidate.departure.as_ref().is_some_and(|found| !found.keep.is_empty()) => "Keep some of its nodes in fp32.".to_owned(),
        _ => "Use a finer precision, or train the model for this one.".to_owned(),
    };
    doubt(format!("Against {} it {}, and {limit}.", quality.baseline, quality::loss(quality)), advice)
}

pub fn departs(subject: &RowInContext) -> Option<Evidence> {
    const MOST_NAMED: usize = 3;
    let candidate = subject.row.candidate;
    if !candidate.disagrees() {
        return None;
    }
    let found = candidate.departure.as_ref()?;
    let node = |node: &DepartingNode| format!("{} ({}, to {})", node.name, node.op, small_percent(node.after));
    let nodes = list(found.nodes.iter().take(MOST_NAMED).map(node));
    let evidence = match found.nodes.len() {
        _ if found.error <= Precision::Fp32.tolerance() && !candidate.setup.is_base() => {
            let evidence = format!(
                "On the CPU the same file is only {} off, so the cause is in the provider.",
                small_percent(found.error)
            );
            return doubt(evidence, "Use the original on it.");
        }
        0 => return None,
        1..=MOST_NAMED => format!("Its error first grows at {nodes}."),
        all => format!("Its error grows at {all} nodes, first at {nodes}."),
    };

    let spec = if !found.keep.is_empty() { candidate.parsed_spec() } else { None };
    let Some(spec) = spec else {
        return doubt(evidence, "Keeping such nodes in fp32 did not halve it, so use a finer precision.");
    };
    let spec = spec.with("keep", &found.keep.join("+"));
    let is_that =
        |other: &&Candidate| other.parsed_spec().is_some_and(|theirs| theirs.without("label") == spec.without("label"));
    if let Some(other) = subject.compared.record.candidates.iter().find(is_that) {
        return doubt(evidence, format!("{} keeps that in fp32.", other.name));
    }
    let [before, after] = [found.error, found.error_if_kept].map(small_percent);
    let is_taken = |label: &str| subject.compared.record.candidates.iter().any(|other| other.label() == label);
    let label = (1..)
        .map(|number| if number == 1 { "mixed".to_owned() } else { format!("mixed{number}") })
        .find(|label| !is_taken(label))?;
    let spec = spec.with("label", &label);
    // A few values may stay beyond the tolerance, and change nothing that matters.
    let is_unlimited = candidate.measured_quality().is_some_and(|quality| quality.max_drop.is_none());
    let limit = if is_unlimited { &["--max-drop", "1%"][..] } else { &[] };
    let command = repeat::followed_by(&subject.compared.record, &[&["--ep", &spec.to_string()], limit].concat());
    let kept = counted(found.keep.len(), "node");
    let advice =
        format!("With {kept} in fp32, the error on its worst sample fell from {before} to {after}. To measure that:");
    doubt(evidence, Message::from(advice).command(command))
}
