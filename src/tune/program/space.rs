//! What there is to try on a program, the likeliest first.

use crate::model::Precision;
use crate::plan::{self, ProgramPlan};
use crate::provider::{self, AS_IS, BASE, Provider, Spec};
use crate::record::watched::Session;
use crate::record::{Goal, Watched};
use crate::text::distinct;
use crate::tune::changes::{LESS_CPU, LESS_MEMORY, owned, thread_counts};

/// Sessions that take this share of the run are worth a quicker start before anything else.
const SLOW_START: f64 = 0.15;

/// The set-ups that the search starts from: the program's own, and the user's or else its NVIDIA card.
pub fn bases(plan: &ProgramPlan, seen: &Watched, goal: Goal) -> Vec<Spec> {
    let card = provider::defaults(&plan.machine.nvidia).into_iter().find(|one| one.packages.nvidia.is_some());
    let is_idle =
        plan.machine.nvidia.driver.is_some() && seen.sessions.iter().all(|one| one.provider() == BASE.ort_name);
    let wants_time = !matches!(goal, Goal::Memory | Goal::Cpu);
    let unused = if plan.given.is_empty() && is_idle && wants_time { card.map(Spec::plain) } else { None };
    distinct([Spec::plain(&AS_IS)].into_iter().chain(plan.given.iter().map(|given| given.spec.clone())).chain(unused))
}

/// Each base with one change. `cures` are those that the findings suggest.
pub fn singles(plan: &ProgramPlan, seen: &Watched, goal: Goal, bases: &[Spec], cures: &[String]) -> Vec<Spec> {
    let as_is = &bases[0];
    let mut specs: Vec<_> = cures.iter().filter_map(|cure| changed(as_is, cure)).collect();
    // Where the user has named set-ups, it is those that are to be tuned.
    let tuned = if plan.given.is_empty() { bases } else { &bases[1..] };
    let lists: Vec<_> = tuned.iter().map(|base| of_base(plan, seen, goal, base, cures)).collect();
    for index in 0..lists.iter().map(Vec::len).max().unwrap_or(0) {
        specs.extend(lists.iter().filter_map(|list| list.get(index)).cloned());
    }
    let is_new = |spec: &Spec| seen.sessions.iter().any(|session| changes(plan, session, spec));
    distinct(specs).into_iter().filter(|spec| plan.change(spec).is_ok() && is_new(spec)).collect()
}

fn of_base(plan: &ProgramPlan, seen: &Watched, goal: Goal, base: &Spec, cures: &[String]) -> Vec<Spec> {
    let in_use = distinct(seen.sessions.iter().map(Session::provider));
    let provider = match in_use[..] {
        _ if !base.is_as_is() => base.provider,
        [only] => Provider::find(only).unwrap_or(BASE),
        _ => BASE,
    };
    let cores = seen.process.as_ref().and_then(|process| process.cores).unwrap_or(plan.machine.logical_cores);
    let threads = if provider.is_on_a_gpu() { Vec::new() } else { thread_counts(cores) };
    let (likeliest, others) = provider.knobs.split_at(provider.knobs.len().min(2));
    let start = owned(provider.start_knobs);
    let calls = [owned(likeliest), threads, owned(others)].concat();
    let starts_slowly = goal.is_of_a_start() || seen.time[1] >= SLOW_START * seen.wall_ms;
    let knobs = match goal {
        Goal::Memory => owned(&LESS_MEMORY),
        _ if starts_slowly => [start, calls].concat(),
        Goal::Cpu => [owned(&LESS_CPU), calls].concat(),
        _ => calls,
    };
    // An option of the program's own provider needs that provider's name.
    let named = base.on(&Spec::plain(provider));
    let single = |knob: &String| changed(base, knob).filter(|spec| plan.change(spec).is_ok()).or(changed(&named, knob));
    cures.iter().chain(&knobs).filter_map(single).collect()
}

/// `None` where the user has set that key.
fn changed(base: &Spec, knob: &str) -> Option<Spec> {
    let (key, value) = knob.split_once('=').filter(|(key, _)| !base.sets(key))?;
    Some(base.without("label").with(key, value))
}

/// Whether a session would be set up in another way than it is.
fn changes(plan: &ProgramPlan, session: &Session, spec: &Spec) -> bool {
    let nvidia = &plan.machine.nvidia;
    let setup = |spec: &Spec| {
        let mut setup = provider::resolve(spec, Precision::Fp32, nvidia).ok()?;
        let threads = *setup.session.threads.get_or_insert(session.threads().unwrap_or(0));
        // One thread has no pool that could spin.
        setup.session.entries.retain(|key, _| threads != 1 || key != provider::SPIN);
        Some(setup)
    };
    let Some(seen) = plan::own_spec(&session.setup, session.provider(), nvidia) else { return true };
    setup(&plan::under(&session.setup, &spec.on(&seen), nvidia)) != setup(&seen)
}
