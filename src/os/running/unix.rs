//! Runs a user's program. In front it has the terminal, and every signal that is meant for it, as in a shell. Behind,
//! it has a group of its own, and ends with this process.

use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int, pid_t};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::Exit;
use crate::recorder::Refusal;

/// The signals that people send, and that would end this process.
const SIGNALS: [c_int; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];
/// How long a signal to the whole group may take to end the witness.
const GRACE: Duration = Duration::from_millis(150);

/// A bit for each signal that has come.
static CAUGHT: AtomicU64 = AtomicU64::new(0);

pub struct Running {
    program: pid_t,
    pub begun: Instant,
    /// This process's children that are not the program's.
    others: Vec<Pid>,
    /// Signals are passed on until the sender is dropped.
    forwarder: Option<(Sender<()>, std::thread::JoinHandle<()>)>,
    ended: Receiver<Instant>,
    status: Option<ExitStatus>,
    processor_time: Duration,
}

impl Running {
    /// From now on no signal ends this process. The program finds the recorder through its environment.
    pub fn in_front(command: &mut Command, _recorder: Option<&Path>) -> io::Result<(Self, Option<Refusal>)> {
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
        }
        let others = children();
        let witness = Witness::start();
        let mut running = Self::start(command, others)?;
        let program = running.program;
        let (runs, ended) = mpsc::channel();
        running.forwarder = Some((runs, std::thread::spawn(move || forward_signals(program, witness, &ended))));
        Ok((running, None))
    }

    pub fn behind(command: &mut Command, _recorder: Option<&Path>) -> io::Result<(Self, Option<Refusal>)> {
        // SAFETY: between fork and exec the closure makes only a plain system call.
        unsafe {
            command.process_group(0).pre_exec(|| {
                #[cfg(target_os = "linux")]
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            })
        };
        Ok((Self::start(command, children())?, None))
    }

    fn start(command: &mut Command, others: Vec<Pid>) -> io::Result<Self> {
        // SAFETY: a plain system call. What a launcher leaves behind becomes a child of this process.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1)
        };
        let begun = Instant::now();
        let (sender, ended) = mpsc::channel();
        let program = command.spawn()?.id() as pid_t;
        // It only looks. Children are reaped by the thread that also waits for epbench's own.
        std::thread::spawn(move || {
            // SAFETY: a plain system call, which fills plain data in. The signals' handlers have it start again.
            unsafe { libc::waitid(libc::P_PID, program as _, &mut std::mem::zeroed(), libc::WEXITED | libc::WNOWAIT) };
            sender.send(Instant::now())
        });
        Ok(Self { program, begun, others, forwarder: None, ended, status: None, processor_time: Duration::ZERO })
    }

    pub fn id(&self) -> u32 {
        self.program as u32
    }

    /// Tells of its end once.
    pub fn wait_for(&mut self, time: Duration) -> Option<Exit> {
        let at = self.ended.recv_timeout(time);
        self.reap();
        let at = at.ok()?;
        if let Some((runs, forwarder)) = self.forwarder.take() {
            drop(runs);
            let _ = forwarder.join();
        }
        CAUGHT.store(0, Relaxed);
        let code = self.status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
        Some(Exit { code: code.unwrap_or(1), at })
    }

    /// Whether the program, or anything that it started, still runs.
    pub fn has_left_some(&mut self) -> bool {
        !self.left().is_empty()
    }

    fn left(&mut self) -> Vec<Pid> {
        self.reap();
        children().into_iter().filter(|child| !self.others.contains(child)).collect()
    }

    /// Whether there was an interrupt since the program ended.
    pub fn was_interrupted(&self) -> bool {
        CAUGHT.load(Relaxed) != 0
    }

    /// Ends a program that runs behind, and all that it started. They get a moment to end by themselves.
    pub fn stop(&mut self) {
        for (signal, tries) in [(SIGTERM, 100), (libc::SIGKILL, 100)] {
            for attempt in 0..tries {
                let left = self.left();
                if left.is_empty() {
                    return;
                }
                if attempt == 0 || signal == libc::SIGKILL {
                    // SAFETY: plain system calls, about children that have not been reaped.
                    unsafe {
                        let groups: Vec<_> = left.iter().map(|child| libc::getpgid(child.as_u32() as pid_t)).collect();
                        let others = groups.into_iter().filter(|&group| group > 0 && group != libc::getpgrp());
                        for group in crate::text::distinct(others) {
                            _ = libc::kill(-group, signal);
                        }
                    }
                }
                std::thread::sleep(Duration::from_millis(20));
            }
        }
    }

    /// The processor time of the program and of all that it started, as far as they have ended.
    pub fn processor_time(&self) -> Duration {
        self.processor_time
    }

    /// Every child that has ended.
    fn reap(&mut self) {
        let mut status = 0;
        let before = super::platform::processor_time_of(libc::RUSAGE_CHILDREN);
        // SAFETY: a plain system call.
        while let child @ 1.. = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
            self.status = self.status.or((child == self.program).then(|| ExitStatus::from_raw(status)));
        }
        self.processor_time += super::platform::processor_time_of(libc::RUSAGE_CHILDREN).saturating_sub(before);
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
                for &signal in SIGNALS.iter().filter(|&signal| caught >> signal & 1 == 1) {
                    _ = libc::kill(program, signal);
                }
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
        let mut output = process.stdout.take()?;
        let (alive, ended) = mpsc::channel();
        std::thread::spawn(move || drop((output.read_to_end(&mut Vec::new()), alive)));
        Some(Self { process, ended })
    }

    fn ends_within(&self, time: Duration) -> bool {
        self.ended.recv_timeout(time) == Err(RecvTimeoutError::Disconnected)
    }
}

fn children() -> Vec<Pid> {
    let only_looking = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: a plain system call, which fills plain data in. It fails if there is no child, and is far quicker than
    // reading of every process.
    if unsafe { libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), only_looking) } != 0 {
        return Vec::new();
    }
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

/// A line for this system's shell.
pub fn shell(line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]);
    command
}

/// Sets who else may do what with a file or a folder.
pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))
}
