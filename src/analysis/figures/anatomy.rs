//! The time to a first result, split by cause.
//!
//! Each phase keeps its median over the rounds. One profiled start says how it is shared out, and
//! whatever that does not show stays unexplained.

use schemars::JsonSchema;
use serde::Serialize;

use crate::provider::{COMPILED, Class, Compiles, Paid, Provider};
use crate::record::{Candidate, LoadedLibrary, OperatorStart, SessionSteps, StartProfile};
use crate::stats::median;
use crate::text::{Millis, counted, list_some, size};

/// A smaller share of the start gets no line of its own.
const SMALLEST_SHARE: f64 = 0.01;
/// How far the processor's work in the profiled start is believed to be from its median.
const DRIFT: f64 = 1.5;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StartPhase {
    Load,
    Provider,
    Session,
    FirstRun,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Cause {
    pub phase: StartPhase,
    /// What takes the time. In the first call that is an operator, or what it loads.
    pub cause: String,
    /// The number of an operator's nodes. For any other cause it is 1.
    pub count: usize,
    pub ms: Millis,
    pub paid: Paid,
    /// Words that can follow "because". There are none without evidence of what happens.
    pub why: Option<String>,
    #[serde(skip)]
    pub is_operator: bool,
}

/// `phases` are the medians of load, provider, session and first call. `warm` is a warm call like the first.
pub fn split_by_cause(
    candidate: &Candidate,
    [load, provider, session, first_run]: [Millis; 4],
    warm: Millis,
) -> Vec<Cause> {
    let smallest = SMALLEST_SHARE * (load + provider + session + first_run);
    let profile = candidate.details.start.as_ref();
    let warm = warm.min(first_run);
    let mut operators = profile.map(|profile| in_first_run(profile, first_run - warm, smallest)).unwrap_or_default();
    operators.push(named(StartPhase::FirstRun, "a warm call", warm, Paid::Call, "every call takes that long"));
    let by_phase = [
        (
            StartPhase::Load,
            load,
            vec![named(StartPhase::Load, "runtime libraries", load, Paid::Process, "it loads ONNX Runtime")],
        ),
        (StartPhase::Provider, provider, in_provider(candidate, provider)),
        (
            StartPhase::Session,
            session,
            profile.map(|profile| in_session(candidate, profile, session)).unwrap_or_default(),
        ),
        (StartPhase::FirstRun, first_run, operators),
    ];
    let complete = |(phase, total_ms, mut causes): (StartPhase, Millis, Vec<Cause>)| {
        let rest = total_ms - causes.iter().map(|cause| cause.ms).sum::<Millis>();
        causes.push(Cause { why: None, ..named(phase, "unexplained", rest, Paid::Unknown, "") });
        causes.into_iter().filter(move |cause| cause.ms > (smallest / 100.0).max(0.0))
    };
    by_phase.into_iter().flat_map(complete).collect()
}

fn named(phase: StartPhase, cause: &str, ms: Millis, paid: Paid, why: &str) -> Cause {
    Cause { phase, cause: cause.to_owned(), count: 1, ms, paid, why: Some(why.to_owned()), is_operator: false }
}

fn context(phase: StartPhase, ms: Millis) -> Cause {
    named(phase, "device context", ms, Paid::Process, "it sets up the device")
}

fn in_provider(candidate: &Candidate, total_ms: Millis) -> Vec<Cause> {
    let timed: Vec<_> = candidate.rounds.iter().filter_map(|round| round.startup.libraries_ms).collect();
    if timed.is_empty() {
        return Vec::new();
    }
    let ms = median(&timed).min(total_ms);
    let libraries =
        named(StartPhase::Provider, "provider libraries", ms, Paid::Process, "it loads the provider's libraries");
    let context = candidate.setup.opens_device().then(|| context(StartPhase::Provider, total_ms - ms));
    [libraries].into_iter().chain(context).collect()
}

fn in_session(candidate: &Candidate, profile: &StartProfile, total_ms: Millis) -> Vec<Cause> {
    let setup = &candidate.setup;
    let first = profile.first;
    let second = profile.second.unwrap_or(first);
    // What a second session does not pay again is the process's.
    let repeated = |part: fn(SessionSteps) -> Millis| part(first).min(part(second));
    let [reading, providers] = [repeated(|steps| steps.reading_ms), repeated(|steps| steps.providers_ms)];
    let engine = repeated(|steps| steps.engine_ms.unwrap_or(0.0).min(steps.initialising_ms));
    let optimising = repeated(|steps| (steps.initialising_ms - steps.engine_ms.unwrap_or(0.0)).max(0.0));
    let set_up = (first.reading_ms - reading + first.initialising_ms - engine - optimising).max(0.0);
    let (prepares, does) = match setup.compiles {
        _ if engine > 0.0 => ("optimising", "it optimises the model and hands it to the provider"),
        Compiles::Nothing => ("optimising", "it optimises the model and places its weights"),
        _ if setup.saved => ("loading the compiled model", "it loads the compiled model"),
        Compiles::Engine if setup.rebuilds() => ("optimising and building the engine", "it builds its engine"),
        Compiles::Engine => ("optimising and loading the engine", "it optimises the model and loads its engine"),
        Compiles::Graph => ("optimising and compiling", "it optimises and compiles the model"),
    };
    let why = "its first session sets up the runtime";
    let mut causes = vec![named(StartPhase::Session, "first-session set-up", set_up, Paid::Process, why)];
    causes.push(named(StartPhase::Session, "reading the model", reading, Paid::Session, "it reads the model"));
    let has_device = matches!(setup.device.class, Class::Gpu | Class::Npu);
    if has_device {
        causes.push(context(StartPhase::Session, first.providers_ms - providers));
    }
    causes.push(named(
        StartPhase::Session,
        "creating the provider",
        providers,
        Paid::Session,
        "it creates the provider",
    ));
    causes.push(named(StartPhase::Session, prepares, optimising, Paid::Session, does));
    let host: Millis = causes.iter().map(|cause| cause.ms).sum();
    let explained = total_ms * ((host + engine) / profile.session_ms.max(1e-9)).min(1.0);
    // The engine's time is the steadier of the two, and can be so much the longer that its noise would drown the rest.
    let scale = match (explained - engine) / host.max(1e-9) {
        scale if engine > 0.0 => scale.clamp(1.0 / DRIFT, DRIFT).min(explained / host.max(1e-9)),
        scale => scale,
    };
    for cause in &mut causes {
        cause.ms *= scale;
    }
    let step = if setup.rebuilds() { "building the engine" } else { "loading the engine" };
    let does = if setup.rebuilds() { "it builds its engine" } else { "it loads its engine" };
    if engine > 0.0 {
        causes.push(named(StartPhase::Session, step, explained - host * scale, Paid::Session, does));
    }
    causes
}

fn in_first_run(profile: &StartProfile, excess: Millis, smallest: Millis) -> Vec<Cause> {
    let loading = Loading::from_profile(profile);
    let of = |operator| of_operator(operator, loading.as_ref().filter(|loading| loading.by == operator));
    let mut causes: Vec<_> = profile.operators.iter().flat_map(of).collect();
    // A device works on while the host prepares the next node, so the nodes' excess can exceed the call's.
    let profiled = causes.iter().map(|cause| cause.ms).sum::<Millis>().max(profile.first_run_ms - profile.warm_run_ms);
    for cause in &mut causes {
        cause.ms *= excess / profiled.max(1e-9);
    }
    causes.sort_by(|a, b| b.ms.total_cmp(&a.ms));
    let small = causes.split_off(causes.iter().position(|cause| cause.ms < smallest).unwrap_or(causes.len()));
    let rest =
        named(StartPhase::FirstRun, "other operators", small.iter().map(|cause| cause.ms).sum(), Paid::Unknown, "");
    causes.push(Cause { why: None, ..rest });
    causes
}

/// Libraries that appeared during the first call, and the operator that is taken to have loaded them.
struct Loading<'a> {
    by: &'a OperatorStart,
    cause: String,
    /// Words that can follow "because".
    why: String,
}

impl<'a> Loading<'a> {
    fn from_profile(profile: &'a StartProfile) -> Option<Self> {
        let bytes = |files: &[&LoadedLibrary]| size(files.iter().fold(0, |sum, file| file.bytes.saturating_add(sum)));
        let once = |operator: &OperatorStart| operator.first_ms - operator.second_ms.unwrap_or(operator.warm_ms);
        let known = |by: &'a OperatorStart| {
            let library = Provider::first_use(&by.provider, &by.op)?.loads?;
            let is_part = |file: &&LoadedLibrary| file.name.to_lowercase().contains(&library.to_lowercase());
            let parts =
                Some(profile.loaded.iter().filter(is_part).collect::<Vec<_>>()).filter(|all| !all.is_empty())?;
            let count = counted(parts.len(), "part");
            let bytes = bytes(&parts);
            let why = format!("its first {} loads {count} of {library} ({bytes})", by.op);
            Some(Self { by, cause: format!("loading {library}"), why })
        };
        let unknown = || {
            let all = Some(profile.loaded.iter().collect::<Vec<_>>()).filter(|all| !all.is_empty())?;
            let by = profile.operators.iter().max_by(|a, b| once(a).total_cmp(&once(b)))?;
            let names = list_some(all.iter().map(|file| &file.name));
            let why = format!("it loads {names} ({})", bytes(&all));
            Some(Self { by, cause: "loading libraries".to_owned(), why })
        };
        profile.operators.iter().filter_map(known).max_by(|a, b| once(a.by).total_cmp(&once(b.by))).or_else(unknown)
    }
}

/// What the process pays, and what every session does.
fn of_operator(operator: &OperatorStart, loading: Option<&Loading>) -> Vec<Cause> {
    /// A smaller part of an operator's excess is the noise between two sessions, unless its cause is known.
    const SLIVER: f64 = 0.15;
    let known = Provider::first_use(&operator.provider, &operator.op);
    let plans = known.is_some_and(|known| known.paid == Paid::Shape);
    let clause = known.map(|known| known.clause(&operator.op, operator.nodes));
    let excess = (operator.first_ms - operator.warm_ms).max(0.0);
    let unexplained = named(StartPhase::FirstRun, &operator.op, 0.0, Paid::Unknown, "");
    let cause =
        |ms, paid, why| Cause { ms, paid, why, count: operator.nodes, is_operator: true, ..unexplained.clone() };
    let Some(second) = operator.second_ms else {
        // Nothing then tells the two apart.
        let both = loading.zip(clause.as_ref()).map(|(loading, clause)| format!("{} and {clause}", loading.why));
        let paid = if both.is_some() { Paid::Unknown } else { known.map_or(Paid::Unknown, |known| known.paid) };
        return vec![cause(excess, paid, both.or(clause))];
    };
    let again = match ((second - operator.warm_ms) / excess.max(1e-9)).clamp(0.0, 1.0) {
        share if share < SLIVER && !plans => 0.0,
        share if share > 1.0 - SLIVER && loading.is_none() => excess,
        share => share * excess,
    };
    let once = match loading {
        Some(Loading { cause, why, .. }) => named(StartPhase::FirstRun, cause, excess - again, Paid::Process, why),
        None => cause(excess - again, Paid::Process, if plans { None } else { clause.clone() }),
    };
    vec![once, cause(again, known.map_or(Paid::Session, |known| known.paid), clause)]
}

impl Cause {
    pub fn label(&self) -> String {
        if self.is_operator { format!("preparing {}", self.nodes()) } else { self.cause.clone() }
    }

    /// Names an operator's nodes, as in "26 convolutions".
    pub fn nodes(&self) -> String {
        match self.cause.as_str() {
            "Conv" => counted(self.count, "convolution"),
            COMPILED => counted(self.count, COMPILED),
            operator => counted(self.count, &format!("{operator} node")),
        }
    }

    /// The largest among those that `counts`.
    pub fn largest(all: &[Self], counts: impl Fn(&Self) -> bool) -> Option<&Self> {
        all.iter().filter(|cause| counts(cause)).max_by(|a, b| a.ms.total_cmp(&b.ms))
    }
}
