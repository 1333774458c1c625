//! The worker process: the only place where native code is loaded.

mod adapter;
mod api;
mod caller;
mod courier;
mod device;
mod engine;
mod gpu;
pub mod protocol;
mod session;
mod split;
mod timing;

use std::io::{BufRead, Write};

use serde::Serialize;

use self::engine::Engine;
use self::protocol::{Command, Reply, Request, Stage};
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
        let request: Request = serde_json::from_str(&line.ok()?).ok()?;
        let reply = obey(&mut engine, request.command, Clock::reading(request.clock_ms));
        let line = reply.unwrap_or_else(|failure| json(&Reply::<()>::Err(failure)));
        replies.write_all(line.as_bytes()).ok()?;
    }
    Some(())
}

fn obey(slot: &mut Option<Engine>, command: Command, clock: Clock) -> Reply<String> {
    match (command, slot.as_mut()) {
        (Command::Nvidia, _) => done(gpu::survey()),
        (Command::Usage, _) => done(usage()),
        (Command::Stop, _) => {
            *slot = None;
            done(())
        }
        (Command::Start(job), _) => {
            let (engine, started) = Engine::start(*job, clock)?;
            *slot = Some(engine);
            done(started)
        }
        (_, None) => Err(Stage::Process.failure("the worker has no session")),
        (Command::WarmUp { gap }, Some(engine)) => done(timing::warm_up(&mut engine.callers, gap, clock)?),
        (Command::Run(blocks), Some(engine)) => done(
            blocks
                .into_iter()
                .map(|calls| timing::block(&mut engine.callers, calls, clock))
                .collect::<Reply<Vec<_>>>()?,
        ),
        (Command::Pipeline { images, time }, Some(engine)) => done(engine.pipeline(&images, time, clock)?),
        (Command::SecondSession, Some(engine)) => done(engine.second_session()?),
        (Command::Copies, Some(engine)) => done(engine.copies()?),
        (Command::Outputs { shape, image, file }, Some(engine)) => {
            done(engine.write_outputs(shape, image.as_deref(), &file)?)
        }
        (Command::Classify { image, top }, Some(engine)) => done(engine.classify(&image, top)?),
        (Command::EndProfile, Some(engine)) => done(engine.callers[0].end_profile()?),
        (Command::GpuState { device_id }, Some(engine)) => {
            done(gpu::state_after(device_id, || timing::warm_up(&mut engine.callers, None, clock).is_ok()))
        }
    }
}

fn done(value: impl Serialize) -> Reply<String> {
    Ok(json(&Reply::Ok(value)))
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default() + "\n"
}

fn usage() -> Usage {
    use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
    let cpu_ms = sysinfo::get_current_pid().ok().and_then(|pid| {
        let mut system = System::new().ok()?;
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&[pid]),
            false,
            ProcessRefreshKind::nothing().with_cpu().without_tasks(),
        );
        Some(system.process(pid)?.accumulated_cpu_time() as f64)
    });
    Usage { peak_memory_bytes: os::peak_memory_bytes(), cpu_ms }
}
