//! What makes a start slow. A row gets one finding for its cold start, and one for its first ever.

use super::subject::{Seen, Subject, once};
use crate::analysis::anatomy::{Cause, Step};
use crate::analysis::compare::Question;
use crate::analysis::compared::Row;
use crate::analysis::warmed::{self, Warmed};
use crate::provider::{Compiles, Paid};
use crate::record::BlockKind;
use crate::stats::median;
use crate::text::shell;
use crate::text::units::{Millis, counted, size, time};

/// Time that is lost in the first calls counts from this many warm calls, and this much.
const NOTABLE_EXCESS: (f64, Millis) = (10.0, 10.0);
/// From this share of a first call, a second cause is named too.
const NOTABLE_SHARE: f64 = 0.05;

/// Where most of a cold start goes.
#[derive(Clone, Copy, PartialEq)]
enum Culprit {
    BeforeTheCall,
    FirstCalls,
    NewShapes,
}

fn culprit(subject: &Subject) -> Option<Culprit> {
    let (calls, shapes) = (first_calls_excess(subject), new_shapes_excess(subject));
    let before =
        Some(before_the_call(subject)).filter(|_| starts_late(subject) && !subject.row.candidate.setup.rebuilds());
    match (calls, shapes, before) {
        (_, Some(_), _) => Some(Culprit::NewShapes),
        (Some(calls), _, before) if before.is_none_or(|before| calls >= before) => Some(Culprit::FirstCalls),
        (.., before) => before.map(|_| Culprit::BeforeTheCall),
    }
}

fn before_the_call(subject: &Subject) -> Millis {
    let start = &subject.row.figures.phases.start;
    start.first_result.ms - start.first_run.ms
}

fn starts_late(subject: &Subject) -> bool {
    let Subject { compared, row, rivals } = subject;
    // A rival that is faster at every call wins the first one for no reason of start-up.
    let starts_sooner = |&rival: &Row| {
        let wins = |question| compared.beats(rival, *row, question);
        wins(Question::FirstResult) || (wins(Question::FirstCall) && !wins(Question::Steady))
    };
    row.time(Question::FirstResult) >= NOTABLE_EXCESS.0 * subject.steady()
        && (rivals.is_empty() || rivals.iter().any(starts_sooner))
}

fn first_calls_excess(subject: &Subject) -> Option<Millis> {
    let (phases, steady) = (&subject.row.figures.phases, subject.steady());
    let excess = (phases.start.first_run.ms - steady).max(0.0) + phases.warmup.excess.ms;
    (excess >= (NOTABLE_EXCESS.0 * steady).max(NOTABLE_EXCESS.1) || !phases.warmup.settled).then_some(excess)
}

/// What the shapes after the first lose in their first calls, if that is much and happens once.
fn new_shapes_excess(subject: &Subject) -> Option<Millis> {
    let typical = |kind, shape| warmed::typical(subject.row.candidate, kind, shape);
    let costs: Vec<_> = (1..subject.row.candidate.model.turns())
        .filter_map(|shape| typical(BlockKind::NewShape, shape).zip(typical(BlockKind::SameShape, shape)))
        .collect();
    let is_much = costs.iter().any(|&(new, known)| new >= (3.0 * known).max(known + 1.0));
    (is_much && subject.row.figures.warmed.shapes > 1 && subject.slower_than(BlockKind::SameShape).is_none())
        .then(|| costs.iter().map(|(new, known)| (new - known).max(0.0)).sum())
}

fn first_call(subject: &Subject) -> String {
    let Row { candidate, figures, .. } = subject.row;
    let first = figures.phases.start.first_run.ms;
    let counts = |cause: &Cause| cause.phase == Step::FirstRun && cause.paid != Paid::Call;
    let Some(largest) = Cause::largest(&figures.anatomy, counts).filter(|_| first >= 2.0 * subject.steady()) else {
        return format!("{}'s first call takes {}.", candidate.name, time(first));
    };
    let next = Cause::largest(&figures.anatomy, |cause| counts(cause) && cause != largest && cause.why.is_some());
    let next = next.filter(|next| next.ms >= NOTABLE_SHARE * first).and_then(Cause::comes_next);
    let next = next.map(|sentence| format!(" {sentence}")).unwrap_or_default();
    format!("{}'s first call is slow{}{next}", candidate.name, largest.explains(first))
}

/// With the command that prints its code.
fn warm_up(subject: &Subject, call: &str) -> String {
    let Row { candidate, figures, .. } = subject.row;
    format!(
        "{} {}",
        figures.warmed.cures(candidate, call, median(&Warmed::before(candidate))),
        code(subject, "first-call")
    )
}

fn code(subject: &Subject, goal: &str) -> String {
    let (record, candidate) = (&subject.compared.record, subject.row.candidate);
    let arguments = ["tune", "--goal", goal].map(str::to_owned).into_iter().chain(record.arguments_for(candidate));
    format!("Code: {}", shell::command(arguments))
}

pub fn slow_warmup(subject: &Subject) -> Option<Seen> {
    let excess = first_calls_excess(subject).filter(|_| culprit(subject) == Some(Culprit::FirstCalls))?;
    let warmup = subject.row.figures.phases.warmup;
    if !warmup.settled {
        let evidence =
            format!("{} Later calls were still getting faster when the warm-up was given up.", first_call(subject));
        return once(
            excess,
            evidence,
            "Measure again on an idle machine; if it stays, keep one session for the program's life.",
        );
    }
    let is_much = warmup.runs > 0 && warmup.excess.ms >= excess / 10.0;
    let later =
        is_much.then(|| format!(" The next {} lose {} more.", counted(warmup.runs, "call"), time(warmup.excess.ms)));
    once(excess, first_call(subject) + &later.unwrap_or_default(), &warm_up(subject, "that call"))
}

pub fn new_shapes(subject: &Subject) -> Option<Seen> {
    let shapes = new_shapes_excess(subject)?;
    let (candidate, phases) = (subject.row.candidate, &subject.row.figures.phases);
    let excess = shapes + (phases.start.first_run.ms - subject.steady()).max(0.0);
    let evidence = format!(
        "{} The first call with each new shape takes {}, so its {} lose {} in all.",
        first_call(subject),
        time(phases.new_shape?.ms),
        counted(candidate.model.turns(), "shape"),
        time(excess)
    );
    let cure = subject.or_convolution_search(&subject.row.figures.warmed.cures(
        candidate,
        "that call",
        median(&Warmed::before(candidate)),
    ));
    once(excess, evidence, &format!("{cure} {}", code(subject, "first-call")))
}

pub fn startup_dominates(subject: &Subject) -> Option<Seen> {
    (culprit(subject) == Some(Culprit::BeforeTheCall)).then_some(())?;
    let Row { candidate, figures, .. } = subject.row;
    let whole = subject.row.time(Question::FirstResult);
    let cause = Cause::largest(&figures.anatomy, |cause| cause.paid != Paid::Call)?;
    let evidence = format!("{}'s first answer is slow{}", candidate.name, cause.explains(whole));
    let next = match first_calls_excess(subject) {
        Some(_) => warm_up(subject, "its first call"),
        None => format!(
            "The next call then takes {} (measured). {}",
            time(figures.warmed.ms),
            code(subject, "first-result")
        ),
    };
    once(whole - subject.steady(), evidence, &format!("Create the session once, at start-up, and reuse it. {next}"))
}

pub fn engine_build(subject: &Subject) -> Option<Seen> {
    let (figures, setup) = (subject.row.figures, &subject.row.candidate.setup);
    let ever = figures.first_ever.filter(|_| setup.compiles == Compiles::Engine)?.first_result.ms;
    let cold = figures.phases.start.first_result.ms;
    let advice = match setup.engine_cache().filter(|_| !setup.saved).and_then(|cache| cache.advice()) {
        Some(advice) => advice,
        None if setup.saved => {
            format!("Save the compiled model in your program too. {}", code(subject, "first-result"))
        }
        None => format!("Save the compiled model once, and load that; --ep {}:saved=1 measures it.", setup.provider),
    };
    if setup.rebuilds() {
        let evidence = format!("With no engine cache, every start builds the engine and takes {}.", time(cold));
        return once(cold, evidence, &advice);
    }
    figures.slow_first_ever()?;
    let kept = if setup.saved {
        "A program that does not save it"
    } else {
        "The cache is off by default, and a program without it"
    };
    let evidence = format!(
        "The first-ever start builds the engine and takes {}; with the engine cached it takes {}. {kept} pays the \
         first figure every time.",
        time(ever),
        time(cold)
    );
    once(ever - cold, evidence, &advice)
}

pub fn cache_helps(subject: &Subject) -> Option<Seen> {
    let (figures, bytes) = (subject.row.figures, subject.row.candidate.details.cache_bytes);
    // A first-ever start that also builds an engine, or compiles and saves the model, says nothing of other caches.
    let setup = &subject.row.candidate.setup;
    let compiles_once = (setup.saved && setup.compiles != Compiles::Nothing)
        || (setup.compiles == Compiles::Engine && !setup.rebuilds());
    let ever = figures.slow_first_ever().filter(|_| bytes > 0 && !compiles_once)?.first_result.ms;
    let (cold, size) = (time(figures.phases.start.first_result.ms), size(bytes));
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
