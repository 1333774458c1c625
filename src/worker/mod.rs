//! The worker process: the only place where native code is loaded.

mod adapter;
mod api;
mod caller;
mod device;
mod device_copy;
mod direct;
mod engine;
mod engine_log;
mod gpu;
mod libraries;
mod placement_log;
pub mod plugin;
pub mod protocol;
mod serving;
mod session;
mod split;
mod tensors;
mod timing;

use std::io::{BufRead, Write};
use std::time::Duration;

use self::engine::Engine;
use self::protocol::{Ask, Command, Envelope, Reply, Stage, WarmUp};
use self::session::Factory;
use self::timing::Clock;
use crate::os;
use crate::record::Usage;

/// Serves as a worker and exits, if this process was started as one. Otherwise returns at once.
///
/// A comparison runs each round in a new copy of the current program, so a program that uses
/// [`Comparison`](crate::Comparison) calls this first in `main`, or names an `epbench` executable
/// with [`Comparison::worker`](crate::Comparison::worker).
pub fn serve_if_worker() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == protocol::WORKER_FLAG) {
        os::exit_now(i32::from(serve().is_none()));
    }
}

fn serve() -> Option<()> {
    let mut replies = os::reply_channel(&std::io::stdin().lines().next()?.ok()?)?;
    let mut engine = None;
    for line in std::io::stdin().lock().lines() {
        let request: Envelope = serde_json::from_str(&line.ok()?).ok()?;
        let line = obey(&mut engine, request.command, Clock::reading(request.clock_ms)) + "\n";
        replies.write_all(line.as_bytes()).ok()?;
    }
    Some(())
}

fn obey(slot: &mut Option<Engine>, command: Command, clock: Clock) -> String {
    match command {
        Command::Survey(asked) => asked.answer(|_| Ok(gpu::survey())),
        Command::CardsMemory(asked) => asked.answer(|_| Ok(gpu::memory())),
        Command::Offers(asked) => {
            asked.answer(|asked| Factory::load(&asked.library, None)?.offers(asked.plugin.as_ref()))
        }
        Command::Usage(asked) => asked.answer(|_| Ok(usage())),
        Command::Stop(asked) => asked.answer(|_| {
            *slot = None;
            Ok(())
        }),
        Command::Start(asked) => asked.answer(|asked| {
            let (engine, started) = Engine::start(*asked.task, clock)?;
            *slot = Some(engine);
            Ok(started)
        }),
        Command::WarmUp(asked) => asked.answer(|asked| timing::warm_up(&mut started(slot)?.callers, &asked, clock)),
        Command::Replay(asked) => asked.answer(|asked| started(slot)?.replay(asked, clock)),
        Command::Run(asked) => asked.answer(|asked| {
            let callers = &mut started(slot)?.callers;
            asked.blocks.into_iter().map(|calls| timing::block(callers, calls, clock)).collect()
        }),
        Command::Serve(asked) => asked.answer(|asked| serving::serve(&mut started(slot)?.callers, &asked)),
        Command::Alone(asked) => {
            asked.answer(|asked| timing::block(&mut started(slot)?.callers[..1], asked.calls, clock))
        }
        Command::Pipeline(asked) => asked.answer(|asked| started(slot)?.pipeline(&asked.images, asked.time, clock)),
        Command::SecondSession(asked) => {
            asked.answer(|asked| started(slot)?.second_session(asked.profile_to.as_deref()))
        }
        Command::TakeOver(asked) => asked.answer(|asked| started(slot)?.take_over(&asked.task)),
        Command::Copies(asked) => asked.answer(|_| started(slot)?.copies()),
        Command::Outputs(asked) => asked.answer(|asked| started(slot)?.write_outputs(&asked)),
        Command::Classify(asked) => asked.answer(|asked| started(slot)?.classify(&asked.image, asked.top)),
        Command::EndProfile(asked) => asked.answer(|_| started(slot)?.callers[0].direct.end_profile()),
        Command::CardState(asked) => asked.answer(|asked| {
            let callers = &mut started(slot)?.callers;
            let work = WarmUp { shape: Some(0), patience: Duration::from_millis(100), ..WarmUp::WHOLE };
            Ok(gpu::state_after(asked.card, || timing::warm_up(callers, &work, clock).is_ok()))
        }),
    }
}

fn started(slot: &mut Option<Engine>) -> Reply<&mut Engine> {
    slot.as_mut().ok_or_else(|| Stage::Process.said("the worker has no session"))
}

fn usage() -> Usage {
    use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
    let cpu_ms = sysinfo::get_current_pid().ok().and_then(|pid| {
        let mut system = System::new().ok()?;
        let what = ProcessRefreshKind::nothing().with_cpu().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, what);
        Some(system.process(pid)?.accumulated_cpu_time() as f64)
    });
    Usage { peak_memory_bytes: os::peak_memory_bytes(), cpu_ms }
}
