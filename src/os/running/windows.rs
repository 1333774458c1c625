//! Runs a user's program. In front, the console's Ctrl-C reaches it by itself. Behind, it does not, and the program
//! ends with this process.

#[path = "../../../recorder/inject.rs"]
mod inject;

use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use windows_sys::Win32::System::{Console as console, JobObjects as jobs, Threading as threads};

use super::Exit;
use crate::recorder::{self as format, Refusal};

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub struct Running {
    program: Child,
    pub begun: Instant,
    /// In front it only counts: its members may leave it, and outlive it.
    job: OwnedHandle,
}

impl Running {
    /// From now on Ctrl-C does not end this process. Also gives why the program will not load `recorder`.
    pub fn in_front(command: &mut Command, recorder: Option<&Path>) -> io::Result<(Self, Option<Refusal>)> {
        unsafe extern "system" fn on_event(event: u32) -> i32 {
            IS_INTERRUPTED.store(true, Relaxed);
            // When the window closes, Windows ends this process as soon as the handler returns, or after some seconds.
            if event >= console::CTRL_CLOSE_EVENT {
                std::thread::sleep(Duration::from_secs(30));
            }
            1
        }
        // SAFETY: the handler only sets a flag and sleeps.
        unsafe { console::SetConsoleCtrlHandler(Some(on_event), 1) };
        Self::start(command.creation_flags(threads::CREATE_SUSPENDED), recorder, 0)
    }

    pub fn behind(command: &mut Command, recorder: Option<&Path>) -> io::Result<(Self, Option<Refusal>)> {
        command.creation_flags(threads::CREATE_SUSPENDED | threads::CREATE_NEW_PROCESS_GROUP);
        Self::start(command, recorder, jobs::JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
    }

    fn start(command: &mut Command, recorder: Option<&Path>, limit: u32) -> io::Result<(Self, Option<Refusal>)> {
        let mut limits = jobs::JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = jobs::JOB_OBJECT_LIMIT_BREAKAWAY_OK | limit;
        let library = recorder.map(|file| file.as_os_str().encode_wide().collect::<Vec<_>>());
        // SAFETY: the job's handle is checked and then owned, `limits` is the structure that its class takes, and the
        // program is suspended.
        unsafe {
            let job = Some(jobs::CreateJobObjectW(null(), null())).filter(|job| !job.is_null());
            let job = OwnedHandle::from_raw_handle(job.ok_or_else(io::Error::last_os_error)?);
            let class = jobs::JobObjectExtendedLimitInformation;
            let bytes = size_of_val(&limits) as u32;
            jobs::SetInformationJobObject(job.as_raw_handle(), class, (&raw const limits).cast(), bytes);

            let begun = Instant::now();
            let program = command.spawn()?;
            jobs::AssignProcessToJobObject(job.as_raw_handle(), program.as_raw_handle());
            let refusal = library.and_then(|library| inject::queue_library(program.as_raw_handle(), &library).err());
            super::platform::resume(&program);
            Ok((Self { program, begun, job }, refusal))
        }
    }

    pub fn id(&self) -> u32 {
        self.program.id()
    }

    pub fn wait_for(&mut self, time: Duration) -> Option<Exit> {
        // SAFETY: the handle is open.
        unsafe { threads::WaitForSingleObject(self.program.as_raw_handle(), time.as_millis() as u32) };
        let at = Instant::now();
        let status = self.program.try_wait().transpose()?;
        IS_INTERRUPTED.store(false, Relaxed);
        Some(Exit { code: status.ok().and_then(|status| status.code()).unwrap_or(1), at })
    }

    /// Whether the program, or anything that it started, still runs.
    pub fn has_left_some(&mut self) -> bool {
        self.account().ActiveProcesses > 0
    }

    /// Whether there was an interrupt since the program ended.
    pub fn was_interrupted(&self) -> bool {
        IS_INTERRUPTED.load(Relaxed)
    }

    /// Ends a program that runs behind, and all that it started.
    pub fn stop(&mut self) {
        // SAFETY: the handle is open.
        unsafe { jobs::TerminateJobObject(self.job.as_raw_handle(), 1) };
        for _ in 0..100 {
            if !self.has_left_some() {
                return;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// The processor time of the program and of all that it started.
    pub fn processor_time(&self) -> Duration {
        let account = self.account();
        let all_ns = (account.TotalUserTime + account.TotalKernelTime) as u64 * 100;
        // Wine's jobs count no time.
        Duration::from_nanos(all_ns.max(super::platform::processor_ns(self.program.as_raw_handle())))
    }

    fn account(&self) -> jobs::JOBOBJECT_BASIC_ACCOUNTING_INFORMATION {
        let mut account = jobs::JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let class = jobs::JobObjectBasicAccountingInformation;
        let bytes = size_of_val(&account) as u32;
        // SAFETY: the structure is the one that this class takes, and its size is passed.
        unsafe {
            jobs::QueryInformationJobObject(
                self.job.as_raw_handle(),
                class,
                (&raw mut account).cast(),
                bytes,
                null_mut(),
            )
        };
        account
    }
}

/// A library is loaded by its full path here, whatever that is.
pub fn can_preload_from(folder: &Path) -> bool {
    folder.is_dir()
}

/// A line for this system's shell.
pub fn shell(line: &str) -> Command {
    let mut command = Command::new("cmd");
    command.raw_arg(format!("/s /c \"{line}\""));
    command
}

/// A program here does not become another user, and a file runs by its ending.
pub fn set_mode(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}
