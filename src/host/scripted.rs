//! A machine whose workers follow a script, on a clock of its own. Nothing is started or measured.

use std::panic::RefUnwindSafe;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::meter::Meter;
use super::traits::{Host, Surroundings, Worker};
use crate::machine::Nvidia;
use crate::model::Element;
use crate::model::tensor::Form;
use crate::record::{Block, BlockKind, Copies, SecondSession, Startup, Usage};
use crate::text::Millis;
use crate::text::units::duration;
use crate::worker::protocol::{Ask, Calls, Command, Reply, Serve, Served, Stage, Started, Task};

pub const FREE_BYTES: u64 = 1000;

/// What one worker does.
#[derive(Clone)]
pub struct Behaviour {
    pub start_ms: Millis,
    pub call_ms: Millis,
    pub peak_bytes: u64,
    /// The model's one output.
    pub answer: f32,
    /// The provider that gets the model's one node, if not its own.
    pub placed_on: Option<&'static str>,
    /// What the runtime says instead of starting.
    pub error: Option<&'static str>,
    /// The parent is suspended while it starts.
    pub suspends: bool,
}

#[derive(Default)]
pub struct World {
    pub clock_ms: Millis,
    pub calls: usize,
    pub suspended: Duration,
    /// Workers that have been given a job, and those of them that are still there.
    pub started: usize,
    pub alive: usize,
    pub most_alive: usize,
    awake: usize,
    pub most_awake: usize,
}

type Behaviours = dyn Fn(&Task, &World) -> Behaviour + Send + Sync + RefUnwindSafe;

#[derive(Clone)]
pub struct Scripted {
    script: Arc<Behaviours>,
    world: Arc<Mutex<World>>,
    origin: Instant,
}

struct Actor {
    host: Scripted,
    role: Option<(Box<Task>, Behaviour)>,
    awake: bool,
    busy_ms: Millis,
}

impl Behaviour {
    pub fn taking(start_ms: Millis, call_ms: Millis) -> Self {
        Self { start_ms, call_ms, peak_bytes: 1, answer: 1.0, placed_on: None, error: None, suspends: false }
    }
}

impl Scripted {
    /// `script` casts each new worker, and does not yet see it in the world.
    pub fn new(script: impl Fn(&Task, &World) -> Behaviour + Send + Sync + RefUnwindSafe + 'static) -> Arc<Self> {
        Arc::new(Self { script: Arc::new(script), world: Arc::default(), origin: Instant::now() })
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }
}

impl Host for Scripted {
    fn spawn(&self, _: &Surroundings, _: Instant) -> Reply<Box<dyn Worker>> {
        Ok(Box::new(Actor { host: self.clone(), role: None, awake: false, busy_ms: 0.0 }))
    }

    fn now(&self) -> Instant {
        self.origin + duration(self.world().clock_ms)
    }

    fn suspended(&self) -> Duration {
        self.world().suspended
    }

    fn meter(&self) -> Option<Meter> {
        None
    }

    fn free_memory(&self) -> u64 {
        FREE_BYTES
    }
}

impl Actor {
    fn start(&mut self, task: Box<Task>) -> Reply<Started> {
        let mut world = self.host.world();
        let part = (self.host.script)(&task, &world);
        world.started += 1;
        world.alive += 1;
        world.most_alive = world.most_alive.max(world.alive);
        world.clock_ms += part.start_ms;
        world.suspended += Duration::from_secs(part.suspends.into());
        world.calls += 1;
        drop(world);
        let startup =
            Startup { session_ms: part.start_ms - part.call_ms, first_run_ms: part.call_ms, ..Startup::default() };
        let started =
            Started { version: "scripted".to_owned(), device: None, startup, beside_profile: Default::default() };
        let reply = part.error.map_or(Ok(started), |words| Err(Stage::Session.said(words)));
        self.role = Some((task, part));
        self.resume();
        reply
    }

    fn part(&self) -> &Behaviour {
        &self.role.as_ref().unwrap().1
    }

    fn block(&self, calls: Calls) -> Block {
        assert!(self.awake, "a suspended worker was asked to work");
        let ms = self.part().call_ms;
        let mut world = self.host.world();
        let count = ((calls.time.as_secs_f64() * 1e3 / ms) as usize).clamp(calls.least, calls.most);
        let start_ms = (0..count).map(|call| world.clock_ms + call as f64 * ms).collect();
        world.clock_ms += count as f64 * ms;
        world.calls += count;
        Block {
            kind: calls.kind,
            shape: calls.shape,
            sizes: Vec::new(),
            start_ms,
            ms: vec![ms; count],
            cpu_ms: Some(count as f64 * ms),
        }
    }

    /// Each request goes to the caller that is free first.
    fn serve(&self, Serve { due_ms, until_ms }: &Serve) -> Vec<Served> {
        let (task, &Behaviour { call_ms, .. }) = (&self.role.as_ref().unwrap().0, self.part());
        let mut free_ms = vec![0f64; task.callers];
        let mut served = Vec::new();
        for &due in due_ms {
            free_ms.sort_by(f64::total_cmp);
            if free_ms[0] < *until_ms {
                free_ms[0] = free_ms[0].max(due) + call_ms;
                served.push(Served { latency_ms: free_ms[0] - due, call_ms, late_ms: 0.0 });
            }
        }
        self.host.world().clock_ms += free_ms.into_iter().fold(0.0, f64::max);
        served
    }

    fn write_trace(&self) -> PathBuf {
        let (task, part) = self.role.as_ref().unwrap();
        let provider = part.placed_on.unwrap_or(&task.setup.own.name);
        let file = task.profile_to.clone().unwrap();
        let node =
            format!(r#"{{"cat":"Node","name":"n_kernel_time","args":{{"op_name":"Conv","provider":"{provider}"}}}}"#);
        std::fs::write(&file, node).unwrap();
        file
    }
}

impl Worker for Actor {
    fn exchange(&mut self, command: Command) -> Reply<String> {
        let begun_ms = self.host.world().clock_ms;
        let line = match command {
            Command::Survey(asked) => asked.answer(|_| Ok(Nvidia::default())),
            Command::Start(asked) => asked.answer(|asked| self.start(asked.task)),
            Command::WarmUp(asked) => asked.answer(|asked| {
                Ok(vec![self.block(Calls { least: 1, time: asked.patience, ..Calls::exactly(BlockKind::Warmup, 6) })])
            }),
            Command::Run(asked) => {
                asked.answer(|asked| Ok(asked.blocks.iter().map(|&calls| self.block(calls)).collect()))
            }
            Command::Alone(asked) => asked.answer(|asked| Ok(self.block(asked.calls))),
            Command::Serve(asked) => asked.answer(|asked| Ok(self.serve(&asked))),
            Command::Replay(asked) => {
                asked.answer(|asked| Ok(self.block(Calls::exactly(asked.kind, asked.sets.len()))))
            }
            Command::Usage(asked) => {
                asked.answer(|_| Ok(Usage { peak_memory_bytes: Some(self.part().peak_bytes), cpu_ms: None }))
            }
            Command::SecondSession(asked) => asked.answer(|_| Ok((SecondSession::default(), None))),
            Command::TakeOver(asked) => {
                asked.answer(|asked| Ok((self.host.script)(&asked.task, &self.host.world()).start_ms))
            }
            Command::Copies(asked) => asked.answer(|_| Ok(Copies::default())),
            Command::CardState(asked) => asked.answer(|_| Ok(None)),
            Command::EndProfile(asked) => asked.answer(|_| Ok(self.write_trace())),
            Command::Outputs(asked) => asked.answer(|asked| {
                self.block(Calls::exactly(BlockKind::Rewarm, (!asked.of_last_call).into()));
                std::fs::write(asked.file, self.part().answer.to_le_bytes()).unwrap();
                Ok(vec![Form { name: "y".to_owned(), element: Element::Float32, dims: vec![1] }])
            }),
            Command::Stop(asked) => asked.answer(|_| Ok(())),
            other => panic!("the script has no answer to {other:?}"),
        };
        self.busy_ms += self.host.world().clock_ms - begun_ms;
        Ok(line)
    }

    fn suspend(&mut self) {
        self.host.world().awake -= usize::from(std::mem::take(&mut self.awake));
    }

    fn resume(&mut self) {
        let mut world = self.host.world();
        world.awake += usize::from(!std::mem::replace(&mut self.awake, true));
        world.most_awake = world.most_awake.max(world.awake);
    }

    fn retire(&mut self) {}

    fn end(&mut self) -> Duration {
        self.suspend();
        self.host.world().alive -= usize::from(self.role.take().is_some());
        duration(self.busy_ms)
    }

    fn last_lines(&mut self) -> Vec<String> {
        self.end();
        Vec::new()
    }
}

impl Drop for Actor {
    fn drop(&mut self) {
        self.end();
    }
}
