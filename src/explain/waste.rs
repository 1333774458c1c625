//! Where a watched program wastes processor time or memory. Each rule goes by what its threads were seen to do.

use super::words::MAY_SPILL;
use crate::provider::{BASE, Provider, SPIN};
use crate::record::load::{ProgramUsage, ThreadPool};
use crate::record::watched::Session;
use crate::record::{Finding, FindingCode, Watched, in_calls_ms};
use crate::text::{Millis, count, counted, figure, list_some, time, units, whole_percent};

/// Less time than this is too little to measure, or to matter.
const LEAST_MS: Millis = 200.0;
/// The share of a core, or of a cost, from which it is worth a finding.
const NOTABLE: f64 = 0.25;
/// In a shorter gap, spinning is what makes the next call quick.
const LONG_GAP_MS: Millis = 1.0;
const LEAST_BYTES: u64 = 64 << 20;
const THREADS: &str = "intra_op_num_threads";
const NO_SPINNING: &str = "add the session config entry session.intra_op.allow_spinning = \"0\"";

pub fn findings(watched: &Watched) -> Vec<Finding> {
    let Some(process) = &watched.process else { return Vec::new() };
    let of_session = |session| [too_many_threads(session, watched, process), memory_held(session, process)];
    let of_program = [idle_spin, competing_pools, calls_overlap, card_full].map(|rule| rule(watched, process));
    watched.sessions.iter().flat_map(of_session).chain(of_program).flatten().collect()
}

/// The processor time that pools spent while there was no call.
pub fn idle_cpu_ms(watched: &Watched) -> Millis {
    spinning(watched).map(|(_, pool)| pool.idle_cpu_ms).sum()
}

/// `None` unless its threads are ONNX Runtime's. A provider such as OpenVINO starts its own, with other settings.
fn own_pool(session: &Session) -> Option<ThreadPool> {
    let is_nvidias = Provider::is_nvidias(session.provider());
    let has_none = is_set(session, THREADS, "1");
    if (session.provider() == BASE.ort_name || is_nvidias) && !has_none { session.pool } else { None }
}

fn spinning(watched: &Watched) -> impl Iterator<Item = (&Session, ThreadPool)> {
    let spins =
        |session: &&Session| !is_set(session, SPIN, "0") && !is_set(session, "session.force_spinning_stop", "1");
    watched.sessions.iter().filter(spins).filter_map(|session| Some((session, own_pool(session)?)))
}

fn is_set(session: &Session, option: &str, value: &str) -> bool {
    session.setup.options.get(option).is_some_and(|set| set == value)
}

/// Whether its calls really got no more than so many cores. ONNX Runtime may pin its threads to cores beyond the
/// affinity, and a quota allows short bursts.
fn is_held_back(watched: &Watched, process: &ProgramUsage, cores: usize) -> bool {
    let used = process.cpu_in_calls_ms / in_calls_ms(watched.time);
    used <= 1.1 * cores as f64 + NOTABLE
}

fn idle_spin(watched: &Watched, process: &ProgramUsage) -> Option<Finding> {
    let idle_ms = idle_cpu_ms(watched);
    let calling_ms = process.between_calls_ms + in_calls_ms(watched.time);
    let has_gaps = |one: &Session| one.gap_ms >= Some(LONG_GAP_MS);
    let is_much = idle_ms >= LEAST_MS.max(NOTABLE * calling_ms).max(NOTABLE * process.cpu_ms);
    if !is_much || !watched.sessions.iter().any(has_gaps) {
        return None;
    }
    let wasteful = spinning(watched).filter(|(_, pool)| pool.idle_cpu_ms >= 0.1 * idle_ms);
    let names = list_some(wasteful.map(|(session, _)| &session.name));
    let share = format!("{} of a core", whole_percent(idle_ms / process.between_calls_ms));
    let evidence = format!(
        "Its threads stay busy between calls, which is called spinning. That uses {share}, or {} of processor time. The calls needed {}.",
        time(idle_ms),
        time(process.cpu_in_calls_ms)
    );
    let advice = format!("For a small model set intra_op_num_threads to 1. For a large one {NO_SPINNING}.");
    Some(Finding::new(FindingCode::IdleSpin, &names, None, evidence, advice))
}

fn competing_pools(watched: &Watched, process: &ProgramUsage) -> Option<Finding> {
    let cores = process.cores?;
    let spinners = spinning(watched).filter(|(_, pool)| pool.threads > 0).count();
    let pools = || watched.sessions.iter().filter_map(|session| Some((session, session.pool?)));
    let calls_ms: Millis = pools().map(|(session, _)| in_calls_ms(session.time)).sum();
    let mean = |cores: fn(ThreadPool) -> f64| {
        pools().map(|(one, pool)| cores(pool) * in_calls_ms(one.time)).sum::<f64>() / calls_ms
    };
    let others = mean(|pool| pool.others_cores);
    let all = mean(|pool| pool.process_cores);
    // With cores to spare, the spinning slows nothing down.
    let live = |session: &Session| (session.created as usize).div_ceil(session.processes.max(1));
    let threads: usize = pools().map(|(session, pool)| pool.threads * live(session)).sum::<usize>() + 1;
    let is_short = threads > cores && is_held_back(watched, process, cores);
    let is_much = others >= NOTABLE.max(0.15 * all) && others * calls_ms >= LEAST_MS / 2.0;
    if spinners == 0 || !is_short || !is_much {
        return None;
    }
    let evidence = format!(
        "While one session works, the idle threads of the others spin. They take {} of the processor time in calls: {} of {}.",
        whole_percent(others / all),
        figure(others),
        counted(cores, "core")
    );
    let advice = format!("For each session, {NO_SPINNING}.");
    let at_stake_ms = watched.as_wall(calls_ms) * others / all;
    Some(Finding::new(FindingCode::CompetingPools, &watched.program, Some(at_stake_ms), evidence, advice))
}

fn too_many_threads(session: &Session, watched: &Watched, process: &ProgramUsage) -> Option<Finding> {
    let pool = own_pool(session)?;
    let cores = process.cores?;
    // Any thread that appears while a session is created counts as its pool's. The default is a thread for each core.
    let asked = session.setup.options.get(THREADS).and_then(|threads| threads.parse().ok());
    let threads = asked.unwrap_or((pool.threads + 1).min(watched.machine.physical_cores.unwrap_or(usize::MAX)));
    let does_the_work = pool.threads >= cores && pool.own_cores >= NOTABLE * pool.process_cores;
    let is_short = threads > cores && is_held_back(watched, process, cores);
    if !is_short || !does_the_work || in_calls_ms(session.time) < LEAST_MS {
        return None;
    }
    let evidence = format!(
        "Its calls run on {threads} threads, and the process may use {}. The threads wait for each other.",
        counted(cores, "core")
    );
    let remark = if asked.is_some() { "" } else { " ONNX Runtime's default goes by the whole machine." };
    let advice = format!("Set {THREADS} to {cores}.{remark}");
    let at_stake_ms = watched.as_wall(in_calls_ms(session.time)) * (1.0 - cores as f64 / threads as f64);
    Some(Finding::new(FindingCode::TooManyThreads, &session.name, Some(at_stake_ms), evidence, advice))
}

fn memory_held(session: &Session, process: &ProgramUsage) -> Option<Finding> {
    let has_arena = session.provider() == BASE.ort_name && !session.setup.options.contains_key("enable_cpu_mem_arena");
    let growth = session.growth?;
    let is_much = growth.held_bytes >= LEAST_BYTES && growth.held_bytes as f64 >= NOTABLE * process.final_bytes as f64;
    if !has_arena || !is_much {
        return None;
    }
    let evidence = format!(
        "{} of its {} had large inputs. They added {}, which the arena keeps: the program ends with {}.",
        count(growth.large_calls),
        counted(session.calls as usize, "call"),
        units::size(growth.held_bytes),
        units::size(process.final_bytes)
    );
    let advice = "Turn the arena off: enable_cpu_mem_arena = False, or DisableCpuMemArena. Large calls get slower.";
    Some(Finding::new(FindingCode::MemoryHeld, &session.name, None, evidence, advice))
}

fn calls_overlap(watched: &Watched, process: &ProgramUsage) -> Option<Finding> {
    let calls = process.in_flight;
    let cores = process.cores?;
    let busiest = watched.busiest()?;
    let is_on_the_cpu = busiest.provider() == BASE.ort_name;
    let threads = calls.mean() + busiest.pool.map_or(0, |pool| pool.threads) as f64;
    let has_room = is_on_the_cpu && threads <= cores as f64 + NOTABLE;
    if calls.mean() < 1.5 || has_room || calls.calls_ms < LEAST_MS {
        return None;
    }
    let evidence = format!(
        "{} of calls ran within {}: {} at once on average, and {} at most. Each one's time includes waiting.",
        time(calls.calls_ms),
        time(calls.busy_ms),
        figure(calls.mean()),
        count(calls.most)
    );
    let advice = if is_on_the_cpu {
        format!("Let one call run at a time, or at most {cores} with intra_op_num_threads set to 1.")
    } else {
        "Put the requests in a queue, and give the model a batch of them in one call.".to_owned()
    };
    Some(Finding::new(FindingCode::CallsOverlap, &watched.program, None, evidence, advice))
}

fn card_full(watched: &Watched, _: &ProgramUsage) -> Option<Finding> {
    let card = watched.card().filter(|card| watched.machine.may_spill(card.peak_bytes, card.total_bytes))?;
    let [peak, total, before] = [card.peak_bytes, card.total_bytes, card.before_bytes].map(units::size);
    let evidence = format!("{peak} of the GPU's {total} were in use, {before} of them before the program started.");
    Some(Finding::new(FindingCode::GpuMemoryFull, &watched.program, None, evidence, MAY_SPILL))
}
