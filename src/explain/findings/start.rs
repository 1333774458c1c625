//! What makes a start slow. A row gets one finding for its cold start, and one for its first ever.

use super::evidence::{Evidence, RowInContext, once};
use crate::analysis::Cause;
use crate::analysis::comparison::compared::Row;
use crate::analysis::comparison::pair::Question;
use crate::analysis::figures::anatomy::StartPhase;
use crate::analysis::figures::warmed;
use crate::decide::warm_up;
use crate::explain::words;
use crate::flags::repeat;
use crate::provider::{Compiles, Paid};
use crate::record::{BlockKind, Goal};
use crate::text::units::time_of;
use crate::text::{Message, Millis, counted, size, time};

/// Time that is lost in the first calls counts from this many warm calls, and this much.
const NOTABLE_EXCESS: (f64, Millis) = (10.0, 10.0);
/// From this share of a first call, a second cause is named too.
const NOTABLE_SHARE: f64 = 0.05;
const KEEP_THE_SESSION: &str = "Create the session once, at start-up, and reuse it.";

/// Where most of a cold start goes.
#[derive(Clone, Copy, PartialEq)]
enum Culprit {
    BeforeTheCall,
    FirstCalls,
    NewShapes,
}

fn culprit(subject: &RowInContext) -> Option<Culprit> {
    let is_late = starts_late(subject) && !subject.row.candidate.setup.rebuilds();
    match first_calls_excess(subject) {
        _ if new_shapes_excess(subject).is_some() => Some(Culprit::NewShapes),
        Some(calls) if !is_late || calls >= before_the_call(subject) => Some(Culprit::FirstCalls),
        _ => is_late.then_some(Culprit::BeforeTheCall),
    }
}

fn before_the_call(subject: &RowInContext) -> Millis {
    let start = &subject.row.figures.phases.start;
    start.first_result.ms - start.first_run.ms
}

fn starts_late(subject: &RowInContext) -> bool {
    let RowInContext { compared, row, rivals } = subject;
    // A rival that is faster at every call wins the first one for no reason of start-up.
    let starts_sooner = |&rival: &Row| {
        let wins = |question| compared.beats(rival, *row, question);
        wins(Question::FirstResult) || (wins(Question::FirstCall) && !wins(Question::Steady))
    };
    row.time(Question::FirstResult) >= NOTABLE_EXCESS.0 * subject.steady()
        && (rivals.is_empty() || rivals.iter().any(starts_sooner))
}

fn first_calls_excess(subject: &RowInContext) -> Option<Millis> {
    let phases = &subject.row.figures.phases;
    let steady = subject.steady();
    let excess = (phases.start.first_run.ms - steady).max(0.0) + phases.warmup.excess.ms;
    (excess >= (NOTABLE_EXCESS.0 * steady).max(NOTABLE_EXCESS.1) || !phases.warmup.settled).then_some(excess)
}

/// What the shapes after the first lose in their first calls, if that is much and happens once.
fn new_shapes_excess(subject: &RowInContext) -> Option<Millis> {
    let typical = |kind, shape| warmed::typical(subject.row.candidate, kind, shape);
    let costs: Vec<_> = (1..subject.row.candidate.model.turns())
        .filter_map(|shape| typical(BlockKind::NewShape, shape).zip(typical(BlockKind::SameShape, shape)))
        .collect();
    let is_much = costs.iter().any(|&(new, known)| new >= (3.0 * known).max(known + 1.0));
    (is_much && subject.row.figures.warmed.shapes > 1 && subject.slower_than(BlockKind::SameShape).is_none())
        .then(|| costs.iter().map(|(new, known)| (new - known).max(0.0)).sum())
}

/// Ends a sentence about something that is slow and takes `total_ms`.
fn because(cause: &Cause, total_ms: Millis) -> String {
    let share = time_of(cause.ms, total_ms);
    match &cause.why {
        Some(why) if cause.ms >= total_ms / 2.0 => format!(" because {why}. That takes {share}."),
        Some(why) => format!(". The largest cause is that {why}. That takes {share}."),
        None if cause.is_operator => {
            format!(". Preparing its {} takes {share}, and epbench cannot tell why.", cause.nodes())
        }
        None => format!(", and epbench cannot tell where {share} go."),
    }
}

fn first_call(subject: &RowInContext) -> String {
    let Row { candidate, figures, .. } = subject.row;
    let first_ms = figures.phases.start.first_run.ms;
    let counts = |cause: &Cause| cause.phase == StartPhase::FirstRun && cause.paid != Paid::Call;
    let largest = match Cause::largest(&figures.anatomy, counts) {
        Some(largest) if first_ms >= 2.0 * subject.steady() => largest,
        _ => return format!("{}'s first call takes {}.", candidate.name, time(first_ms)),
    };
    let sentence = format!("{}'s first call is slow{}", candidate.name, because(largest, first_ms));
    match Cause::largest(&figures.anatomy, |cause| counts(cause) && cause != largest && cause.why.is_some()) {
        Some(Cause { why: Some(why), ms, .. }) if *ms >= NOTABLE_SHARE * first_ms => {
            format!("{sentence} Also, {why}. That takes {}.", time(*ms))
        }
        _ => sentence,
    }
}

/// `None` unless it was measured to help.
fn warm_up(subject: &RowInContext) -> Option<String> {
    warm_up::advised(subject.row.candidate).map(|warmed| words::warm_up(warmed, subject.row.candidate))
}

/// Adds the command that prints the code.
fn with_code(subject: &RowInContext, advice: String, goal: Goal) -> Message {
    let candidate = subject.row.candidate;
    let command = repeat::tune(&subject.compared.record, Some(goal), candidate);
    Message::from(advice).then("To get the code:").command(command)
}

pub fn slow_warmup(subject: &RowInContext) -> Option<Evidence> {
    if culprit(subject) != Some(Culprit::FirstCalls) {
        return None;
    }
    let excess = first_calls_excess(subject)?;
    let warmup = subject.row.figures.phases.warmup;
    if !warmup.settled {
        let evidence = first_call(subject) + " Its calls were still getting faster when the warm-up ended.";
        return once(
            excess,
            evidence,
            "Measure again on an idle machine. If nothing changes, create the session only once.",
        );
    }
    let is_much = warmup.runs > 0 && warmup.excess.ms >= excess / 10.0;
    let later = is_much.then(|| {
        format!(" Warming up takes {} more, and adds {}.", counted(warmup.runs, "call"), time(warmup.excess.ms))
    });
    let advice = warm_up(subject).map_or(KEEP_THE_SESSION.into(), |cure| with_code(subject, cure, Goal::FirstCall));
    once(excess, first_call(subject) + &later.unwrap_or_default(), advice)
}

pub fn new_shapes(subject: &RowInContext) -> Option<Evidence> {
    let shapes = new_shapes_excess(subject)?;
    let candidate = subject.row.candidate;
    let phases = &subject.row.figures.phases;
    let excess = shapes + (phases.start.first_run.ms - subject.steady()).max(0.0);
    let [first, each, all] = [first_call(subject), time(phases.new_shape?.ms), time(excess)];
    let shapes = counted(candidate.model.turns(), "shape");
    let evidence =
        format!("{first} The first call with each new shape takes {each}, so its {shapes} lose {all} in all.");
    let advice = match warm_up(subject) {
        Some(cure) => with_code(subject, subject.or_convolution_search(&cure), Goal::FirstCall),
        None => words::FEWER_SHAPES.into(),
    };
    once(excess, evidence, advice)
}

pub fn startup_dominates(subject: &RowInContext) -> Option<Evidence> {
    if culprit(subject) != Some(Culprit::BeforeTheCall) {
        return None;
    }
    let Row { candidate, figures, .. } = subject.row;
    let total_ms = subject.row.time(Question::FirstResult);
    let cause = Cause::largest(&figures.anatomy, |cause| cause.paid != Paid::Call)?;
    let evidence = format!("{}'s first result is slow{}", candidate.name, because(cause, total_ms));
    let advice = match first_calls_excess(subject).and_then(|_| warm_up(subject)) {
        Some(cure) => with_code(subject, format!("{KEEP_THE_SESSION} {cure}"), Goal::FirstCall),
        None => with_code(subject, KEEP_THE_SESSION.to_owned(), Goal::FirstResult),
    };
    once(total_ms - subject.steady(), evidence, advice)
}

pub fn engine_build(subject: &RowInContext) -> Option<Evidence> {
    let figures = subject.row.figures;
    let setup = &subject.row.candidate.setup;
    let ever = figures.first_ever?.first_result.ms;
    if setup.compiles != Compiles::Engine {
        return None;
    }
    let cold = figures.phases.start.first_result.ms;
    let advice = match setup.engine_cache().and_then(|cache| cache.advice()) {
        _ if setup.saved => {
            with_code(subject, "Save the compiled model in your program too.".to_owned(), Goal::FirstResult)
        }
        Some(advice) => advice.into(),
        None => {
            format!("Save the compiled model once, and load that; --ep {}:saved=1 measures it.", setup.provider).into()
        }
    };
    if setup.rebuilds() {
        let evidence = format!("With no engine cache, every start builds the engine and takes {}.", time(cold));
        return once(cold, evidence, advice);
    }
    figures.slow_first_ever()?;
    let times = format!("{} in place of {}", time(ever), time(cold));
    let evidence = format!("A start with an empty cache builds the engine, and takes {times}.");
    once(ever - cold, evidence, advice)
}

pub fn cache_helps(subject: &RowInContext) -> Option<Evidence> {
    let figures = subject.row.figures;
    let bytes = subject.row.candidate.details.cache_bytes;
    // A first-ever start that also builds an engine, or compiles and saves the model, says nothing of other caches.
    let setup = &subject.row.candidate.setup;
    let compiles_once = (setup.saved && setup.compiles != Compiles::Nothing)
        || (setup.compiles == Compiles::Engine && !setup.rebuilds());
    if bytes == 0 || compiles_once {
        return None;
    }
    let ever = figures.slow_first_ever()?.first_result.ms;
    let cold = time(figures.phases.start.first_result.ms);
    let size = size(bytes);
    let evidence =
        format!("Its first result takes {} with an empty cache, and {cold} with its cache of {size}.", time(ever));
    let advice = "Keep the cache folder between runs. A new container or a read-only home folder starts without it.";
    once(figures.first_ever_extra(), evidence, advice)
}
