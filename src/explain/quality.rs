//! What a candidate's outputs are worth, in words. No verdict on them comes without its number.

use crate::record::quality::{Boxes, ChoiceCounts, Embeddings, NotJudged};
use crate::record::{Candidate, Kind, Quality, Standing};
use crate::text::{about, count, counted, percent, points, quoted, small_percent};

/// Gives a candidate's cell in a table's column of outputs.
pub fn cell(candidate: &Candidate) -> String {
    let error = candidate.agreement.as_ref().filter(|found| found.mismatch.is_none());
    let error = error.map(|found| small_percent(found.max_rel_error));
    let lost = candidate.quality.as_ref().and_then(|quality| quality.loss).map(share).unwrap_or_default();
    match (candidate.standing(), error) {
        (Standing::KeepsQuality, _) => format!("{lost} lost"),
        (Standing::Unproved, _) if candidate.is_in_doubt() => format!("{lost} lost, unproved"),
        (Standing::LosesQuality, _) => format!("{lost} LOST"),
        (Standing::Differs, None) => "DIFFER".to_owned(),
        (Standing::NotCompared, _) | (_, None) => String::new(),
        (Standing::Differs, Some(error)) => format!("DIFFER ±{error}"),
        (Standing::Agrees, Some(error)) => format!("agree ±{error}"),
        (_, Some(error)) if candidate.is_in_doubt() => format!("not judged ±{error}"),
        (_, Some(error)) => format!("within {error}"),
    }
}

/// One sentence, whose subject is "it" or the candidate's name. `None` if nothing was compared.
pub fn sentence(subject: &str, candidate: &Candidate) -> Option<String> {
    let is_told_by_its_error = candidate.standing() == Standing::Agrees && candidate.is_within_drop().is_none();
    match (candidate.measured_quality(), &candidate.agreement) {
        (Some(quality), _) if !is_told_by_its_error => Some(format!("{subject} {}.", loss(quality))),
        (_, Some(found)) if found.max_rel_error == 0.0 => {
            Some(format!("{subject} gives the same outputs as {}.", found.baseline))
        }
        (_, Some(found)) => Some(format!(
            "{subject} gives outputs within {} of those of {}.",
            small_percent(found.max_rel_error),
            found.baseline
        )),
        (_, None) => None,
    }
}

/// Describes a loss in words that follow "it".
pub fn loss(quality: &Quality) -> String {
    let all = counted(quality.samples, quality.noun());
    let samples = format!("{all} {}", interval(quality));
    let share = share(quality.loss.unwrap_or(0.0));
    match (quality.kind, quality.embeddings, quality.boxes) {
        (Kind::Detection, ..) if quality.against_truth => format!("loses {share} of mAP50-95 on {samples}"),
        _ if quality.against_truth => format!("loses {share} of top-1 accuracy on {samples}"),
        (_, Some(found), _) if is_turned(quality) => {
            format!("is {share} off in direction on {samples}, with {}", cosines(found))
        }
        (_, Some(found), _) => {
            format!("changes {share} of the nearest neighbours of {samples}, with {}", cosines(found))
        }
        (.., Some(found)) => format!("changes {share} of the boxes in {samples}: {}", boxes(found)),
        (Kind::Token, ..) => {
            format!("changes the top choice for {share} of the tokens in {samples}{}", uncommon(quality))
        }
        (Kind::Pixel, ..) => {
            format!("changes the top choice for {share} of the pixels in {samples}{}", uncommon(quality))
        }
        _ if quality.loss == Some(0.0) => format!("keeps the top label on all {all}"),
        _ => format!("changes {share} of the top labels of {samples}"),
    }
}

/// The heading of a column of such losses.
pub fn title(quality: &Quality) -> &'static str {
    match (quality.kind, quality.against_truth) {
        (Kind::Detection, true) => "mAP lost",
        (_, true) => "top-1 lost",
        (Kind::Detection, _) => "boxes changed",
        (Kind::Embedding, _) if is_turned(quality) => "direction lost",
        (Kind::Embedding, _) => "neighbours changed",
        (Kind::Token, _) => "tokens changed",
        (Kind::Pixel, _) => "pixels changed",
        (Kind::Classification | Kind::Other, _) => "labels changed",
    }
}

/// Writes a loss with its interval, as in "0.5% (-1.0% to 2.0%)".
pub fn with_interval(quality: &Quality) -> String {
    format!("{} {}", share(quality.loss.unwrap_or(0.0)), interval(quality))
}

fn interval(quality: &Quality) -> String {
    let [low, high] = [quality.low, quality.high].map(|bound| points(bound.unwrap_or(0.0)));
    format!("({low} to {high})")
}

/// A loss that is not nothing is not rounded to that.
fn share(loss: f64) -> String {
    if loss > 0.0 && loss < 0.001 { small_percent(loss) } else { points(loss) }
}

/// Its loss is that of the cosine, which is larger than that of the neighbours.
fn is_turned(quality: &Quality) -> bool {
    let kept = quality.embeddings.and_then(|found| found.neighbours_kept);
    kept.zip(quality.loss).is_some_and(|(kept, loss)| loss > 1.0 - kept + 1e-9)
}

fn cosines(found: Embeddings) -> String {
    format!("a cosine of {:.4} on average and {:.4} at worst", found.mean_cosine, found.worst_cosine)
}

pub fn boxes(found: Boxes) -> String {
    let [all, lost, moved, new] =
        [found.reference, found.lost, found.moved, found.new].map(|number| count(number as u64));
    format!("{lost} lost and {moved} moved of {all}, and {new} new")
}

/// A small share of all the pixels may be a large one of those that show something.
fn uncommon(quality: &Quality) -> String {
    match quality.choices {
        Some(ChoiceCounts { all, changed, uncommon }) if changed > 0 && uncommon < all / 2 => {
            format!(
                ", which is {} of those that are not the background",
                points(changed as f64 / uncommon.max(1) as f64)
            )
        }
        _ => String::new(),
    }
}

/// Why its standing is unproved or not judged, and what would settle it. `None` for any other.
pub fn doubt(candidate: &Candidate) -> Option<String> {
    let name = &candidate.name;
    match (candidate.standing(), &candidate.quality) {
        (Standing::Unproved, Some(quality)) => {
            let samples = counted(quality.samples, quality.noun());
            let limit = percent(quality.limit());
            let cure = match quality.needed {
                Some(needed) => {
                    format!("About {} would be enough", if needed < 1000 { count(needed) } else { about(needed) })
                }
                None if quality.max_drop.is_some() => "More would not help, so raise --max-drop".to_owned(),
                None => "As measured, it loses more. To accept that, give --max-drop".to_owned(),
            };
            Some(format!("{samples} cannot prove that {name} loses at most {limit}. {cure}."))
        }
        (Standing::NotJudged, _) => {
            Some(format!("{name}: quality not judged. {} {}", error(candidate), why_not(candidate)))
        }
        _ => None,
    }
}

fn error(candidate: &Candidate) -> String {
    let Some(found) = &candidate.agreement else { return "Some outputs were not compared.".to_owned() };
    let largest = format!("up to {} of the largest", small_percent(found.max_rel_error));
    match found.error_to_spread {
        Some(error) => format!("Its error is {} of the spread of the values, and {largest}.", small_percent(error)),
        None => format!("Its error is {largest} value."),
    }
}

/// Why no loss is known, and what to do.
pub fn why_not(candidate: &Candidate) -> String {
    const OWN_LIMIT: &str = "If you know what error is harmless, give --tolerance.";
    let Some(quality) = &candidate.quality else {
        return match candidate.runs().next() {
            Some(_) => format!("Check the program's results. {OWN_LIMIT}"),
            None => OWN_LIMIT.to_owned(),
        };
    };
    let kind = crate::text::json::name(quality.kind);
    match quality.not_judged {
        None => {
            let names = quoted(&quality.left_out);
            format!("epbench has no measure for {names}. {OWN_LIMIT}")
        }
        Some(NotJudged::UnknownKind) => {
            "epbench cannot tell what the outputs are: give --kind, or your own --tolerance.".to_owned()
        }
        Some(NotJudged::NoMeasure | NotJudged::Malformed) => OWN_LIMIT.to_owned(),
        Some(NotJudged::OtherShape) => format!("No output has the shape of --kind {kind}; give another."),
        Some(NotJudged::InventedInputs) => "Give your own inputs with --image, --text or --input.".to_owned(),
        Some(NotJudged::Untrained) => "The model is untrained; give a trained one.".to_owned(),
        Some(NotJudged::Random) => format!("The outputs are random. {OWN_LIMIT}"),
        Some(NotJudged::TooFewSamples) => "Neighbours need at least 10 samples; give more.".to_owned(),
        Some(NotJudged::NothingFound) => "The model finds nothing in these inputs; give others.".to_owned(),
    }
}

/// `None` unless a measure rests on it.
pub fn assumed_kind(candidate: &Candidate) -> Option<String> {
    let quality = candidate.measured_quality().filter(|quality| quality.assumed)?;
    let what = match quality.kind {
        _ if candidate.standing() == Standing::Agrees && quality.max_drop.is_none() => return None,
        Kind::Classification if quality.against_truth => return None,
        Kind::Classification | Kind::Other => "scores for each class",
        Kind::Embedding => "embeddings",
        Kind::Detection => "YOLO's boxes",
        Kind::Token => "scores for each token",
        Kind::Pixel => "scores for each pixel",
    };
    let names = quoted(&quality.outputs);
    Some(format!("epbench assumed that the values of {names} are {what}. If they are not, give --kind."))
}
