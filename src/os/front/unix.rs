//! Runs a program in front, as a shell does: with the terminal, and with every signal that is meant for it.

use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int, pid_t};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::recorder::Refusal;

/// Those that people send, and that would end this process.
const SIGNALS: [c_int; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];
/// How long a signal to the whole group may take to end the witness.
const GRACE: Duration = Duration::from_millis(150);

/// A bit for each signal that has come.
static CAUGHT: AtomicU64 = AtomicU64::new(0);

pub struct Front {
    program: pid_t,
    witness: Option<Witness>,
    /// This process's children that are not the program's.
    others: Vec<Pid>,
    earlier: Duration,
}

impl Front {
    /// From now on no signal ends this process.
    pub fn prepare() -> io::Result<Self> {
        extern "C" fn catch(signal: c_int) {
            CAUGHT.fetch_or(1 << signal, Relaxed);
        }
        // SAFETY: plain system calls, and the handler only stores a number.
        unsafe {
            for signal in SIGNALS {
                // What `nohup` ignores, the program must ignore too.
                if libc::signal(signal, catch as *const () as usize) == libc::SIG_IGN {
                    libc::signal(signal, libc::SIG_IGN);
                }
            }
            // What a launcher leaves behind becomes a child of this process.
            #[cfg(target_os = "linux")]
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
        }
        let (others, witness, earlier) =
            (children(), Witness::start(), super::platform::processor_time_of(libc::RUSAGE_CHILDREN));
        Ok(Self { program: 0, witness, others, earlier })
    }

    /// Gives the program's number. Here it finds the recorder through its environment.
    pub fn start(&mut self, command: &mut Command, _recorder: Option<&Path>) -> io::Result<(u32, Option<Refusal>)> {
        self.program = command.spawn()?.id() as pid_t;
        Ok((self.program as u32, None))
    }

    /// Gives the program's exit code, and tells `on_end` the moment that it has ended.
    pub fn wait(&mut self, on_end: impl FnOnce()) -> i32 {
        let (running, ended) = mpsc::channel::<()>();
        let (program, witness) = (self.program, self.witness.take());
        let forwarder = std::thread::spawn(move || forward_signals(program, witness, &ended));
        let status = std::iter::from_fn(|| reap(0)).find(|(child, _)| *child == program).map(|(_, status)| status);
        on_end();
        drop(running);
        let _ = forwarder.join();
        CAUGHT.store(0, Relaxed);
        status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal))).unwrap_or(1)
    }

    /// Whether anything that the program started still runs.
    pub fn has_left_some_behind(&self) -> bool {
        while reap(libc::WNOHANG).is_some() {}
        children().iter().any(|child| !self.others.contains(child))
    }

    /// Since the program ended.
    pub fn was_interrupted(&self) -> bool {
        CAUGHT.load(Relaxed) != 0
    }

    /// Of the program and of all that it started, as far as they have ended.
    pub fn processor_time(&self) -> Duration {
        super::platform::processor_time_of(libc::RUSAGE_CHILDREN).saturating_sub(self.earlier)
    }
}

/// A signal to the whole group, as the terminal sends, has reached the program too. It must not come twice.
fn forward_signals(program: pid_t, mut witness: Option<Witness>, ended: &Receiver<()>) {
    let runs_after = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    while runs_after(Duration::from_millis(20)) {
        if CAUGHT.load(Relaxed) == 0 {
            continue;
        }
        let was_to_the_group = witness.as_ref().is_some_and(|witness| witness.ends_within(GRACE));
        if was_to_the_group {
            witness = Witness::start();
        }
        let caught = CAUGHT.swap(0, Relaxed);
        // SAFETY: plain system calls, about a child that has not been seen to end.
        unsafe {
            if runs_after(Duration::ZERO) && !(was_to_the_group && libc::getpgid(program) == libc::getpgrp()) {
                SIGNALS
                    .iter()
                    .filter(|&signal| caught >> signal & 1 == 1)
                    .for_each(|&signal| _ = libc::kill(program, signal));
            }
        }
    }
    if let Some(Witness { mut process, .. }) = witness {
        // That closes its input.
        let _ = process.wait();
    }
}

/// Nothing tells a process whether a signal was for its whole group. So another member is there to be ended by those.
struct Witness {
    process: Child,
    ended: Receiver<()>,
}

impl Witness {
    fn start() -> Option<Self> {
        let mut cat = Command::new("/bin/cat");
        // SAFETY: between fork and exec the closure makes only a plain system call. SIGQUIT would leave a dump.
        unsafe {
            cat.pre_exec(|| {
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                Ok(())
            })
        };
        let mut process = cat.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        let (mut output, (alive, ended)) = (process.stdout.take()?, mpsc::channel());
        std::thread::spawn(move || drop((output.read_to_end(&mut Vec::new()), alive)));
        Some(Self { process, ended })
    }

    fn ends_within(&self, time: Duration) -> bool {
        self.ended.recv_timeout(time) == Err(RecvTimeoutError::Disconnected)
    }
}

/// Any child that has ended.
fn reap(flags: c_int) -> Option<(pid_t, ExitStatus)> {
    let mut status = 0;
    // SAFETY: a plain system call. The signals' handlers have it start again.
    let child = unsafe { libc::waitpid(-1, &mut status, flags) };
    (child > 0).then(|| (child, ExitStatus::from_raw(status)))
}

fn children() -> Vec<Pid> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    system.refresh_processes_specifics(ProcessesToUpdate::All, false, ProcessRefreshKind::nothing().without_tasks());
    let is_child = |process: &&sysinfo::Process| process.parent() == Some(Pid::from_u32(std::process::id()));
    system.processes().values().filter(is_child).map(sysinfo::Process::pid).collect()
}

/// Whether a library in this folder can be preloaded. Such a list has no way to quote.
pub fn can_preload_from(folder: &Path) -> bool {
    #[cfg(target_os = "linux")]
    {
        let path = folder.as_os_str().as_encoded_bytes();
        // SAFETY: the path is a C string, and the record is plain data, which the call fills in.
        let runs_code = std::ffi::CString::new(path).is_ok_and(|path| unsafe {
            let mut about: libc::statvfs = std::mem::zeroed();
            libc::statvfs(path.as_ptr(), &mut about) == 0 && about.f_flag & libc::ST_NOEXEC == 0
        });
        runs_code && !path.iter().any(|byte| b" :$".contains(byte))
    }
    #[cfg(not(target_os = "linux"))]
    folder.is_dir()
}

/// Lets other users reach what is in a folder if they know its name, or write to a file.
pub fn open_to_all(path: &Path) -> io::Result<()> {
    let mode = if path.is_dir() { 0o711 } else { 0o666 };
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))
}
