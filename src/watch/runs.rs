//! Runs a program many times behind the scenes, each time with the same input and with its output in files.

use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::kit::Kit;
use super::launch::{Launched, Options, Place};
use super::steering::Steering;
use super::{capture, load, opened};
use crate::cache::{self, Scratch};
use crate::error::{Error, Result};
use crate::failure::{Code, Failure};
use crate::machine::Machine;
use crate::os::Exit;
use crate::plan::Program;
use crate::progress::Progress;
use crate::record::{Watched, Whole};
use crate::recorder::Keeps;
use crate::text::{Millis, millis, roughly};
use crate::{files, interrupt};

/// Beside the report.
pub const OUTPUT: &str = "output";
const NEVER_ENDS: &str = "for a program that never ends give --duration or --load, and else a longer --timeout";
const MOST_INPUT_BYTES: u64 = 1 << 30;
/// Input that pauses for so long is taken to be over. Many programs start others with a pipe that they never close.
const SILENCE: Duration = Duration::from_secs(1);

pub struct Runs {
    program: Program,
    timeout: Duration,
    machine: Machine,
    kit: Kit,
    scratch: Scratch,
    input: Option<PathBuf>,
    output: PathBuf,
    pub count: usize,
}

pub struct Run {
    /// Its time is that of the load command, if there is one.
    pub wall_ms: Millis,
    pub watched: Watched,
    /// The doctor's words on the errors that the runtime raised are among those of `watched`.
    pub has_errors: bool,
    /// Its capture, which goes with it.
    pub private: tempfile::TempDir,
    /// The name of the file with its error output.
    pub log: String,
    pub failure: Option<Failure>,
    /// The time that it waited for epbench.
    pub waited: Duration,
}

impl Run {
    pub fn whole(&self) -> Whole {
        Whole { wall_ms: self.wall_ms, ..self.watched.whole() }
    }
}

impl Runs {
    /// `folder` is the report's.
    pub fn new(
        program: &Program,
        timeout: Duration,
        machine: Machine,
        folder: &Path,
        progress: Progress,
    ) -> Result<Self> {
        let (scratch, output) = (Scratch::new()?, folder.join(OUTPUT));
        let input = keep_input(&scratch, progress)?;
        Ok(Self { program: program.clone(), timeout, machine, kit: Kit::unpack()?, scratch, input, output, count: 0 })
    }

    /// `name` is the candidate's.
    pub fn run(&mut self, name: &str, keeps: Keeps, steering: Option<&mut Steering>) -> Result<Run> {
        interrupt::check()?;
        self.count += 1;
        let unwritable = |cause| cache::unwritable(self.scratch.path(), cause);
        let folder = tempfile::tempdir_in(self.scratch.path()).map_err(unwritable)?;
        let input = self.input.as_ref().map(File::open).transpose().map_err(unwritable)?;
        capture::fill(folder.path())?;
        let name = crate::text::pattern!(r"[^A-Za-z0-9]+").replace_all(name, "-");
        let stem = format!("{:03}-{name:.40}", self.count);
        let create = |ending: &str| {
            let file = self.output.join(format!("{stem}.{ending}.txt"));
            std::fs::create_dir_all(&self.output)
                .and_then(|()| File::create(&file))
                .map_err(|cause| Error::unwritable(&file, cause))
        };
        let streams = [input.map_or(Stdio::null(), Stdio::from), create("out")?.into(), create("err")?.into()];
        let load = self.program.load.as_ref().map(|line| create("load").map(|log| (line, log))).transpose()?;

        let (place, options) = (Place::Behind(streams), Options { keeps, ..Options::default() });
        let mut launched =
            Launched::start((&self.program.command, place), folder.path(), &options, &mut self.kit, steering)?;
        let (mut loaded, limit) = (None, self.program.duration.unwrap_or(self.timeout));
        let mut server = load.map(|(line, log)| load::Server::new(line, log));
        let exit = launched.wait(Progress::Silent, |launched| {
            let left = (limit + launched.waited).saturating_sub(launched.running.begun.elapsed());
            loaded = server.as_mut().and_then(|server| server.load_if_ready(launched, left));
            loaded.is_some() || left.is_zero() || interrupt::requested()
        });
        let (at, waited) = (Instant::now(), launched.waited);
        launched.running.stop();
        let (launch, ended) = launched.finish(exit.unwrap_or(Exit { code: 0, at }));
        interrupt::check()?;

        let (mut watched, traces) =
            opened::after_a_run(folder.path(), (&launch, &ended), &options, |_| self.machine.clone());
        let has_errors = !traces.errors.is_empty();
        watched.exit = exit.map(|exit| exit.code);
        let log = format!("{OUTPUT}/{stem}.err.txt");
        let failure = match (&loaded, exit, &self.program) {
            (Some(Err(code)), ..) => Some(
                Code::Crashed
                    .because(format!("the load command ended with exit code {code}"))
                    .fix(format!("see {OUTPUT}/{stem}.load.txt")),
            ),
            (None, Some(Exit { code, .. }), Program { load: Some(_), .. }) => Some(
                Code::Crashed
                    .because(format!("the program ended, with exit code {code}, before its load had"))
                    .fix(format!("see {log}")),
            ),
            (None, None, Program { duration: None, .. }) => {
                Some(Code::TimedOut.because(format!("a run was not over after {}", roughly(millis(self.timeout)))).fix(
                    if self.program.load.is_some() { "give a shorter load, or a longer --timeout" } else { NEVER_ENDS },
                ))
            }
            _ => None,
        };
        let wall_ms = loaded.and_then(Result::ok).map_or(watched.wall_ms, millis);
        Ok(Run { wall_ms, watched, has_errors, private: folder, log, failure, waited })
    }
}

/// What is piped into epbench, as a file.
fn keep_input(scratch: &Scratch, progress: Progress) -> Result<Option<PathBuf>> {
    if std::io::stdin().is_terminal() {
        return Ok(None);
    }
    let (sender, pieces) = mpsc::sync_channel(4);
    std::thread::spawn(move || {
        let mut piece = vec![0; 1 << 16];
        while let Ok(bytes @ 1..) = std::io::stdin().read(&mut piece) {
            sender.send(piece[..bytes].to_vec()).ok()?;
        }
        Some(())
    });
    let (file, mut bytes) = (scratch.path().join("input"), 0);
    let copy = |to: &mut dyn std::io::Write| loop {
        match pieces.recv_timeout(SILENCE) {
            Ok(piece) if bytes <= MOST_INPUT_BYTES => bytes += to.write_all(&piece).map(|()| piece.len() as u64)?,
            Err(RecvTimeoutError::Timeout) => {
                progress.say("Standard input has paused. Each run gets what has come so far.");
                return Ok(());
            }
            _ => return Ok(()),
        }
    };
    files::replace_with(&file, copy).map_err(|cause| cache::unwritable(&file, cause))?;
    match bytes > MOST_INPUT_BYTES {
        true => Err(Error::input(
            "standard input has more than 1 GB, which is the most that is kept for each run; give less",
        )),
        false => Ok(Some(file)),
    }
}
