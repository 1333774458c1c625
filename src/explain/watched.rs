//! What a watched program's times say.

use super::findings::finding::{Finding, FindingCode};
use super::waste;
use super::words::FEWER_SHAPES;
use crate::failure::Failure;
use crate::provider::{BASE, Provider};
use crate::record::ACTIVITIES;
use crate::record::watched::Session;
use crate::record::{Watched, in_calls_ms};
use crate::text::{Message, Millis, count, counted, distinct, figure, list, list_some, time, units, whole_percent};

/// From this share of the run on, what happens outside ONNX Runtime decides.
const DOMINANT: f64 = 0.6;
/// With no more calls than this, a process has nothing to spread its start over.
const FEW_CALLS: u64 = 10;

pub struct Reading {
    pub recommendation: String,
    pub reasons: Vec<Message>,
    pub findings: Vec<Finding>,
    pub notes: Vec<Message>,
}

impl Reading {
    pub fn new(watched: &Watched) -> Self {
        let mut notes: Vec<Message> = Vec::new();
        if let Some(exit) = watched.exit.filter(|&exit| exit != 0) {
            notes.push(format!("The program ended with exit code {exit}.").into());
        }
        let error = |failure: &Failure| {
            Message::from(format!("ONNX Runtime raised an error. {}", failure.cause)).then(fix(failure))
        };
        notes.extend(watched.errors.iter().map(error));
        if watched.missed_calls > 0 {
            let calls = counted(watched.missed_calls as usize, "call");
            let why = "A process could not write to the capture. If it becomes another user, run epbench as that user.";
            notes.push(format!("{calls} could not be recorded, and count as time outside ONNX Runtime. {why}").into());
        }
        let stored = watched.notes.iter().map(|note| Message::from_stored(note));
        if watched.sessions.is_empty() {
            let recommendation = "No ONNX Runtime session was seen.".to_owned();
            return Self { recommendation, reasons: stored.collect(), findings: Vec::new(), notes };
        }
        notes.extend(stored);
        for one in watched.sessions.iter().filter(|one| one.fallback.is_none() && !one.denied().is_empty()) {
            let denied = list(one.denied());
            notes.push(format!("{} asked for {denied}, and ran on {}.", one.name, one.provider_in_words()).into());
        }

        let of_session = |one| [recreated(one), engine_build(one), shape_change(one, has_gpu(watched))];
        let each = watched.sessions.iter().flat_map(of_session);
        let mut findings: Vec<_> = each.chain([one_shot(watched)]).flatten().chain(waste::findings(watched)).collect();
        // Otherwise the time outside is partly ONNX Runtime's.
        if watched.missed_calls == 0 && !findings.iter().any(|finding| finding.code == FindingCode::IdleSpin) {
            findings.extend(outside(watched));
        }
        findings.sort_by(|one, other| other.at_stake_ms.unwrap_or(0.0).total_cmp(&one.at_stake_ms.unwrap_or(0.0)));
        findings.splice(0..0, fallbacks(watched));
        let (recommendation, deciding) = recommendation(watched, &findings);
        findings.iter_mut().for_each(|finding| finding.decides = Some(finding.code) == deciding);
        let deciding = findings.iter().find(|finding| finding.decides);
        let reasons =
            deciding.into_iter().flat_map(|finding| [finding.evidence.clone().into(), finding.advice.clone()]);
        Self { recommendation, reasons: reasons.collect(), findings, notes }
    }
}

fn fix(failure: &Failure) -> Message {
    Message::from_stored(failure.fix.as_deref().unwrap_or_default())
}

/// Whether advice on a GPU can apply.
pub fn has_gpu(watched: &Watched) -> bool {
    let asks_for_one = |session: &Session| session.provider() != BASE.ort_name || !session.denied().is_empty();
    watched.machine.nvidia.card_present || watched.sessions.iter().any(asks_for_one)
}

/// With the code of the finding that explains it.
fn recommendation(watched: &Watched, findings: &[Finding]) -> (String, Option<FindingCode>) {
    use FindingCode::*;
    let at_stake = |code| {
        findings.iter().filter(|one| one.code == code).map(|one| one.at_stake_ms.unwrap_or(0.0)).reduce(|a, b| a + b)
    };
    let of_the_run = |ms: Millis| format!("{} of its {}", time(ms), time(watched.wall_ms));
    let spends = |what: &str, ms, on: &str| format!("{what}: the program spends {} {on}.", of_the_run(ms));
    let is_much = |ms: &Millis| *ms > 0.2 * watched.inside_ms();
    let calls = of_the_run(in_calls_ms(watched.time));
    let process = watched.process.clone().unwrap_or_default();
    let fell_back = || watched.sessions.iter().filter(|session| session.fallback.is_some());

    if watched.missed_calls * 10 > watched.sessions.iter().map(|session| session.calls).sum() {
        return ("Too many calls could not be recorded to tell where the time went.".to_owned(), None);
    }
    // A server's waiting says nothing of its calls, and no time says anything of memory.
    let are_calls_slowed =
        [TooManyThreads, CompetingPools, CallsOverlap].into_iter().any(|code| at_stake(code).is_some());
    let has_a_cure = at_stake(MemoryHeld).is_some() || (are_calls_slowed && watched.waits());

    let (code, sentence) = if let Some(ms) = at_stake(OutsideRuntime).filter(|_| !has_a_cure) {
        (OutsideRuntime, spends("No provider will help much", ms, "outside ONNX Runtime"))
    } else if fell_back().any(|session| session.lost.is_some()) {
        (
            CpuFallback,
            format!("The GPU failed in a call, and the program went on with the CPU. Its calls took {calls}."),
        )
    } else if fell_back().any(|session| !session.denied().is_empty()) {
        (CpuFallback, format!("The program asked for a GPU, and ran on the CPU. Its calls took {calls}."))
    } else if let Some(ms) = at_stake(SessionRecreated).filter(is_much) {
        (SessionRecreated, spends("Create each session once", ms, "on creating them again"))
    } else if let Some(ms) = at_stake(EngineBuild).filter(is_much) {
        (EngineBuild, spends("Turn the engine cache on", ms, "on starting without it"))
    } else if at_stake(TooManyThreads).is_some_and(|ms| is_much(&ms)) {
        (TooManyThreads, format!("Use fewer threads: there are more than cores, and the calls took {calls}."))
    } else if at_stake(CompetingPools).is_some_and(|ms| is_much(&ms)) {
        (CompetingPools, format!("Turn spinning off: the sessions slow each other down, and the calls took {calls}."))
    } else if let Some(ms) = at_stake(IdleSpin) {
        let used = format!("{} of the program's {} of processor time", time(ms), time(process.cpu_ms));
        (IdleSpin, format!("Stop ONNX Runtime's threads from spinning: that takes {used}."))
    } else if let Some(ms) = at_stake(OneShot) {
        (OneShot, spends("Keep one process running", ms, "on starting its models"))
    } else if at_stake(CallsOverlap).is_some() {
        (CallsOverlap, "Let fewer calls run at once: they wait for each other.".to_owned())
    } else if at_stake(MemoryHeld).is_some() {
        let held = units::size(process.final_bytes);
        (
            MemoryHeld,
            format!("Turn the arena off: the program keeps the memory of its largest calls, and holds {held}."),
        )
    } else {
        let longest = ACTIVITIES.into_iter().zip(watched.time).max_by(|one, other| one.1.total_cmp(&other.1));
        let (activity, ms) = longest.unwrap_or_default();
        return (
            format!("The program spends {} on {activity}. A comparison shows which provider suits it.", of_the_run(ms)),
            None,
        );
    };
    (sentence, Some(code))
}

/// Once for all the models that have the same cause. The first is the one that the recommendation speaks of.
fn fallbacks(watched: &Watched) -> Vec<Finding> {
    let of = |remedy: &Failure| {
        let sessions = watched.sessions.iter().filter(|session| session.fallback.as_ref() == Some(remedy));
        let names = list_some(sessions.map(|session| &session.name));
        let evidence = format!("It runs on the CPU. {}", remedy.cause);
        Finding::new(FindingCode::CpuFallback, &names, None, evidence, fix(remedy))
    };
    let mut sessions: Vec<_> = watched.sessions.iter().collect();
    sessions.sort_by_key(|session| (session.lost.is_none(), session.denied().is_empty()));
    distinct(sessions.iter().filter_map(|session| session.fallback.as_ref())).into_iter().map(of).collect()
}

fn outside(watched: &Watched) -> Option<Finding> {
    const PROFILE: &str =
        "Profile the program itself. If it was waiting for you or for requests, go by the times of its calls.";
    let share = Some(watched.outside_ms() / watched.wall_ms).filter(|&share| share >= DOMINANT)?;
    let (what, advice) = match watched.waits() {
        true => ("mostly waiting", "Go by the times of its calls."),
        false => ("the program's own work, other imports or waiting", PROFILE),
    };
    let own = format!("{} of the run is {what}.", whole_percent(share));
    let evidence =
        format!("{own} If ONNX Runtime took no time, the program would be {}x as fast.", figure(1.0 / share));
    Some(Finding::new(FindingCode::OutsideRuntime, &watched.program, Some(watched.outside_ms()), evidence, advice))
}

fn one_shot(watched: &Watched) -> Option<Finding> {
    let start_ms: Millis = watched.time[..3].iter().sum();
    let most = watched.sessions.iter().map(|session| session.calls.div_ceil(session.processes.max(1) as u64)).max()?;
    ((1..=FEW_CALLS).contains(&most) && start_ms > watched.time[3]).then_some(())?;
    let often = if most == 1 { "once".to_owned() } else { format!("{most} times") };
    let times = format!("Starting its models took {}, and warm calls {}.", time(start_ms), time(watched.time[3]));
    let evidence = format!("A process calls a model {often} at most. {times}");
    let advice = "Give one process many inputs, or keep it running as a server.";
    Some(Finding::new(FindingCode::OneShot, &watched.program, Some(start_ms), evidence, advice))
}

fn recreated(session: &Session) -> Option<Finding> {
    (session.recreated > 0).then_some(())?;
    let first_ms = session.time[2] / session.first_calls.max(1) as f64 - session.warm_ms.unwrap_or(f64::MAX);
    let again_ms = session.recreated as f64 * (session.time[1] / session.created.max(1) as f64 + first_ms.max(0.0));
    let times = format!("{} times for {}", count(session.created), counted(session.calls as usize, "call"));
    let evidence = format!("{} was created {times}, which took {}.", session.name, time(session.time[1]));
    let advice = "Create it once and keep it. Threads can share one session, except on DirectML.";
    Some(Finding::new(FindingCode::SessionRecreated, &session.name, Some(again_ms), evidence, advice))
}

fn engine_build(session: &Session) -> Option<Finding> {
    /// A quicker start has built no engine: its model holds one, or the provider took none of its nodes.
    const LEAST_MS: Millis = 1000.0;
    (session.engine_cache() == Some(false)).then_some(())?;
    let provider = Provider::find(session.provider())?;
    let all_ms = session.time[1] + session.time[2];
    let each_ms = Some(all_ms / session.created.max(1) as f64).filter(|&ms| ms >= LEAST_MS)?;
    let builds = format!("Unless the model holds an engine, {} builds one at every start", provider.name);
    let evidence = format!("Its engine cache is off, as it is by default. {builds}. A start took {}.", time(each_ms));
    let advice = format!("{} A replay measures the gain.", provider.engine_cache()?.advice()?);
    Some(Finding::new(FindingCode::EngineBuild, &session.name, Some(all_ms), evidence, advice))
}

fn shape_change(session: &Session, has_gpu: bool) -> Option<Finding> {
    (session.shapes > 1).then_some(())?;
    let shapes = format!("{}{}", if session.has_more_shapes { "over " } else { "" }, count(session.shapes as u64));
    let some = list(session.shapes_in_words().iter().take(3));
    let evidence =
        format!("Its inputs had {shapes} shapes in {}, such as {some}.", counted(session.calls as usize, "call"));
    let advice = match has_gpu {
        true => format!(
            "A GPU provider may plan or compile again for each new one, which a replay measures. {FEWER_SHAPES}"
        ),
        false => "A replay measures what each new one costs.".to_owned(),
    };
    Some(Finding::new(FindingCode::ShapeChange, &session.name, Some(0.0), evidence, advice))
}
