//! What there is to try on a program, the likeliest first.

use crate::measure::ProgramBench;
use crate::model::Precision;
use crate::plan::{self, ProgramPlan};
use crate::provider::{self, AS_IS, BASE, Compiles, Provider, Spec};
use crate::record::watched::Session;
use crate::record::{Goal, Watched, in_calls_ms};
use crate::text::{Millis, distinct};
use crate::tune::changes::{LESS_CPU, LESS_MEMORY, owned, thread_counts};

/// Sessions that take this share of the run are worth a quicker start before anything else.
const SLOW_START: f64 = 0.15;
/// With less time than this in calls, or a smaller share of the run, another provider is not worth fetching.
const FOR_PROVIDERS: (Millis, f64) = (200.0, 0.05);

/// The program's own set-up, and then the user's.
pub fn given(plan: &ProgramPlan) -> Vec<Spec> {
    distinct([Spec::plain(&AS_IS)].into_iter().chain(plan.given.iter().map(|given| given.spec.clone())))
}

/// Gives the providers that this machine or the program's runtime has, and the program does not use. Those that build an
/// engine are left out, since that can take minutes.
pub fn other_providers(plan: &ProgramPlan, seen: &Watched) -> Vec<Spec> {
    let calls_ms = in_calls_ms(seen.time);
    let is_worth_it = calls_ms >= FOR_PROVIDERS.0.max(FOR_PROVIDERS.1 * seen.busy_ms());
    let its_own = seen
        .sessions
        .iter()
        .flat_map(|session| &session.runtime.available)
        .filter(|name| provider::computes(name))
        .filter_map(|name| Provider::find(name));
    let all = provider::defaults(&plan.machine.nvidia).into_iter().chain(its_own);
    let is_unused = |one: &&Provider| seen.sessions.iter().all(|session| session.provider() != one.ort_name);
    let may_help = |one: &&Provider| is_worth_it || one.is_on_a_gpu();
    let runs_here = |spec: &Spec| {
        plan.change(spec).is_ok_and(|change| {
            change.setup.compiles != Compiles::Engine && change.check_machine(&plan.machine.nvidia).is_ok()
        })
    };
    distinct(all.filter(is_unused).filter(may_help).map(Spec::plain).filter(runs_here))
}

/// Gives the changes that suit a set-up and the goal, each written as `spin=0` is.
pub fn changes(bench: &ProgramBench, goal: Goal, base: &Spec) -> Vec<String> {
    let (plan, seen) = (&bench.plan, bench.seen());
    let provider = provider_of(base, seen);
    let cores = seen.process.as_ref().and_then(|process| process.cores).unwrap_or(plan.machine.logical_cores);
    let threads = if provider.is_on_a_gpu() { Vec::new() } else { thread_counts(cores) };
    let (likeliest, others) = provider.knobs.split_at(provider.knobs.len().min(2));
    let starts_slowly = goal.is_of_a_start() || seen.time[1] >= SLOW_START * seen.wall_ms;
    let rewrites = bench.rewrites_to_try(provider == BASE, starts_slowly);
    let calls = [rewrites, owned(likeliest), threads, owned(others)].concat();
    match goal {
        Goal::Memory => owned(&LESS_MEMORY),
        _ if starts_slowly => [owned(provider.start_knobs), calls].concat(),
        Goal::Cpu => [owned(&LESS_CPU), calls].concat(),
        _ => calls,
    }
}

/// Gives `base` with each of these changes, as far as the program can have it and does not have it already.
pub fn with_each(plan: &ProgramPlan, seen: &Watched, base: &Spec, knobs: &[String]) -> Vec<Spec> {
    // An option of the program's own provider needs that provider's name.
    let named = base.on(&Spec::plain(provider_of(base, seen)));
    let single = |knob: &String| {
        [base, &named].into_iter().filter_map(|base| changed(base, knob)).find(|spec| plan.change(spec).is_ok())
    };
    let is_new =
        |spec: &Spec| spec.makes_a_model() || seen.sessions.iter().any(|session| differs(plan, session, [base, spec]));
    distinct(knobs.iter().filter_map(single).filter(is_new))
}

fn provider_of(base: &Spec, seen: &Watched) -> &'static Provider {
    match distinct(seen.sessions.iter().map(Session::provider))[..] {
        _ if !base.is_as_is() => base.provider,
        [only] => Provider::find(only).unwrap_or(BASE),
        _ => BASE,
    }
}

/// `None` where the user has set that key.
fn changed(base: &Spec, knob: &str) -> Option<Spec> {
    let (key, value) = knob.split_once('=').filter(|(key, _)| !base.sets(key))?;
    Some(base.without("label").with(key, value))
}

/// Whether the two would set a session up in different ways.
fn differs(plan: &ProgramPlan, session: &Session, specs: [&Spec; 2]) -> bool {
    let nvidia = &plan.machine.nvidia;
    let setup = |spec: &Spec| {
        let mut setup = provider::resolve(spec, Precision::Fp32, nvidia).ok()?;
        let threads = *setup.session.threads.get_or_insert(session.threads().unwrap_or(0));
        // One thread has no pool that could spin.
        setup.session.entries.retain(|key, _| threads != 1 || key != provider::SPIN);
        Some(setup)
    };
    let Some(seen) = plan::own_spec(&session.setup, session.provider(), nvidia) else { return true };
    let [one, other] = specs.map(|spec| setup(&plan::under(&session.setup, &spec.on(&seen), nvidia)));
    one != other || one.is_none()
}
