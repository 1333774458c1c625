//! Work in a watched program's calls that need not be done, and cores that it leaves idle.
//!
//! These are suspicions from one run. Their times at stake are estimates, which `tune` replaces with measurements.

use crate::provider::BASE;
use crate::record::watched::Session;
use crate::record::{Finding, FindingCode, Watched, in_calls_ms};
use crate::text::{Millis, count, counted, figure, time, whole_percent};

/// Batches of small calls took a quarter of the time or less, so this share is a cautious guess.
const SAVED_BY_BATCHES: f64 = 0.75;
/// Shorter calls, or less time in all of them, gain too little from threads.
const FOR_THREADS_MS: [Millis; 2] = [1.0, 200.0];
/// Few models get more than so many times as fast with threads.
const MOST_FROM_THREADS: f64 = 4.0;

pub fn findings(watched: &Watched) -> Vec<Finding> {
    let rules = [padding, could_batch, idle_cores];
    watched.sessions.iter().flat_map(|session| rules.map(|rule| rule(session, watched))).flatten().collect()
}

/// Says where the calls are made, which is where an edit begins.
fn call_site(session: &Session) -> String {
    session.called_from.as_ref().map(|place| format!(" The calls come from {place}.")).unwrap_or_default()
}

fn padding(session: &Session, watched: &Watched) -> Option<Finding> {
    let padding = session.padding.as_ref()?;
    let empty = 1.0 - padding.used / padding.positions;
    let [used, positions] = [padding.used, padding.positions].map(|mean| count(mean.round() as u64));
    let evidence = format!(
        "{} of its input is padding: {} shows that a row uses {used} of its {positions} positions on average.{}",
        // It is never all padding, so it is not rounded to that.
        whole_percent(empty.min(0.99)),
        padding.input,
        call_site(session)
    );
    let export =
        if padding.is_fixed { "The model takes only this length, so first export it with a free one. " } else { "" };
    let sort = if padding.rows > 1.0 { " Sort the inputs by length before you make the batches." } else { "" };
    let tokenizer = if padding.input.contains("mask") {
        " With transformers, use padding=True in place of padding=\"max_length\". With tokenizers, set the padding's \
         length to None, since tokenizer.json may give it one."
    } else {
        ""
    };
    let advice = format!("{export}Pad each call only to its longest row.{tokenizer}{sort}");
    let at_stake_ms = watched.as_wall(in_calls_ms(session.time)) * empty;
    Some(Finding::new(FindingCode::Padding, &session.name, Some(at_stake_ms), evidence, advice))
}

fn could_batch(session: &Session, watched: &Watched) -> Option<Finding> {
    let each_ms = session.warm_ms.filter(|_| session.could_batch)?;
    let calls = counted(session.calls as usize, "small call");
    let evidence = format!(
        "It gets {calls} in a row, of {} each, though it accepts batches.{}",
        time(each_ms),
        call_site(session)
    );
    let advice = "Join many rows along the first axis, and give them to one call.";
    let at_stake_ms = watched.as_wall(session.time[3]) * SAVED_BY_BATCHES;
    Some(Finding::new(FindingCode::CouldBatch, &session.name, Some(at_stake_ms), evidence, advice))
}

/// Gives the threads that a session has asked for, and the cores that its calls could have.
pub fn threads_and_cores(session: &Session, watched: &Watched) -> Option<(usize, usize)> {
    let process = watched.process.as_ref()?;
    let threads: usize =
        session.setup.options.get("intra_op_num_threads")?.parse().ok().filter(|&threads| threads > 0)?;
    let callers = (process.in_flight.mean().round() as usize).max(1);
    let allowed = process.cores?.min(watched.machine.physical_cores.unwrap_or(usize::MAX)) / callers;
    Some((threads, allowed.min(threads + (process.idle_cores? / callers as f64).round() as usize)))
}

fn idle_cores(session: &Session, watched: &Watched) -> Option<Finding> {
    let (threads, cores) = threads_and_cores(session, watched)?;
    let calls_ms = watched.as_wall(in_calls_ms(session.time));
    let is_long = session.warm_ms.unwrap_or(calls_ms) >= FOR_THREADS_MS[0] && calls_ms >= FOR_THREADS_MS[1];
    if cores <= threads || !is_long || session.provider() != BASE.ort_name || watched.is_paced() {
        return None;
    }
    let idle = figure(watched.process.as_ref()?.idle_cores?);
    let evidence =
        format!("Its calls run on {}, while {idle} of the machine's cores were idle.", counted(threads, "thread"));
    let advice = format!("Set intra_op_num_threads to {cores}, or leave it out.");
    let at_stake_ms = calls_ms * (1.0 - 1.0 / (cores as f64 / threads as f64).min(MOST_FROM_THREADS));
    Some(Finding::new(FindingCode::IdleCores, &session.name, Some(at_stake_ms), evidence, advice))
}
