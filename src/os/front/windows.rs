//! Runs a program in front, as a shell does. The console's Ctrl-C reaches it by itself.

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
use std::time::Duration;

use windows_sys::Win32::System::{Console as console, JobObjects as jobs, Threading as threads};

use crate::recorder::{self as format, Refusal};

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub struct Front {
    program: Option<Child>,
    /// It only counts: its members may leave it, and outlive it.
    job: OwnedHandle,
}

impl Front {
    /// From now on Ctrl-C does not end this process.
    pub fn prepare() -> io::Result<Self> {
        unsafe extern "system" fn on_event(event: u32) -> i32 {
            IS_INTERRUPTED.store(true, Relaxed);
            // When the window closes, Windows ends this process as soon as the handler returns, or after some seconds.
            if event >= console::CTRL_CLOSE_EVENT {
                std::thread::sleep(Duration::from_secs(30));
            }
            1
        }
        let mut limits = jobs::JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = jobs::JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        // SAFETY: the job's handle is checked and then owned, and `limits` is the structure that its class takes.
        unsafe {
            console::SetConsoleCtrlHandler(Some(on_event), 1);
            let job = Some(jobs::CreateJobObjectW(null(), null())).filter(|job| !job.is_null());
            let job = OwnedHandle::from_raw_handle(job.ok_or_else(io::Error::last_os_error)?);
            let (class, bytes) = (jobs::JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
            jobs::SetInformationJobObject(job.as_raw_handle(), class, (&raw const limits).cast(), bytes);
            Ok(Self { program: None, job })
        }
    }

    /// Gives the program's number, and why it will not load `recorder`.
    pub fn start(&mut self, command: &mut Command, recorder: Option<&Path>) -> io::Result<(u32, Option<Refusal>)> {
        let program = self.program.insert(command.creation_flags(threads::CREATE_SUSPENDED).spawn()?);
        let library = recorder.map(|file| file.as_os_str().encode_wide().collect::<Vec<_>>());
        // SAFETY: both handles are open, and the program is suspended.
        let refusal = unsafe {
            jobs::AssignProcessToJobObject(self.job.as_raw_handle(), program.as_raw_handle());
            library.and_then(|library| inject::queue_library(program.as_raw_handle(), &library).err())
        };
        super::platform::resume(program);
        Ok((program.id(), refusal))
    }

    /// Gives the program's exit code, and tells `on_end` the moment that it has ended.
    pub fn wait(&mut self, on_end: impl FnOnce()) -> i32 {
        let status = self.program.as_mut().and_then(|program| program.wait().ok());
        on_end();
        IS_INTERRUPTED.store(false, Relaxed);
        status.and_then(|status| status.code()).unwrap_or(1)
    }

    /// Whether anything that the program started still runs.
    pub fn has_left_some_behind(&self) -> bool {
        self.account().ActiveProcesses > 0
    }

    /// Since the program ended.
    pub fn was_interrupted(&self) -> bool {
        IS_INTERRUPTED.load(Relaxed)
    }

    /// Of the program and of all that it started.
    pub fn processor_time(&self) -> Duration {
        let account = self.account();
        let all_ns = (account.TotalUserTime + account.TotalKernelTime) as u64 * 100;
        // Wine's jobs count no time.
        let own_ns = self.program.iter().map(|program| super::platform::processor_ns(program.as_raw_handle()));
        Duration::from_nanos(own_ns.fold(all_ns, u64::max))
    }

    fn account(&self) -> jobs::JOBOBJECT_BASIC_ACCOUNTING_INFORMATION {
        let mut account = jobs::JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let (class, bytes) = (jobs::JobObjectBasicAccountingInformation, size_of_val(&account) as u32);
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

/// A program here does not become another user.
pub fn open_to_all(_: &Path) -> io::Result<()> {
    Ok(())
}
