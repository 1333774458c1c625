//! Has a new process on Windows load the recorder before its own code runs. epbench does this for the program, and
//! the recorder for the program's children.

use std::ffi::CStr;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::Diagnostics::Debug::WriteProcessMemory;
use windows_sys::Win32::System::{LibraryLoader as loader, Memory as memory, Threading as threading};

use super::format::Refusal;

#[link(name = "ntdll")]
unsafe extern "system" {
    /// `QueueUserAPC` would also pass on this thread's activation context, which means nothing in another process.
    fn NtQueueApcThread(thread: HANDLE, function: usize, first: usize, second: usize, third: usize) -> i32;
    fn NtGetNextThread(
        process: HANDLE,
        after: HANDLE,
        rights: u32,
        attributes: u32,
        flags: u32,
        next: *mut HANDLE,
    ) -> i32;
}

/// # Safety
/// `process` is open.
pub unsafe fn threads_of(process: HANDLE, rights: u32) -> Vec<OwnedHandle> {
    let mut threads = Vec::<OwnedHandle>::new();
    let mut next = null_mut();
    // SAFETY: each new handle is owned at once, and stays open while the next is asked for.
    unsafe {
        while NtGetNextThread(process, next, rights, 0, 0, &mut next) == 0 {
            threads.push(OwnedHandle::from_raw_handle(next));
        }
    }
    threads
}

/// `library` is a full path in UTF-16. If the process cannot load it, that fails there without a word.
///
/// # Safety
/// `process` is open, and none of its code has run.
pub unsafe fn queue_library(process: HANDLE, library: &[u16]) -> Result<(), Refusal> {
    let path = [library, &[0]].concat();
    let bytes = size_of_val(&path[..]);
    // SAFETY: the path is written to memory that was made for it. kernel32 has one address in all processes of one
    // kind, and `LoadLibraryW` ignores the arguments after its own.
    unsafe {
        if machine_of(process) != machine_of(threading::GetCurrentProcess()) {
            return Err(Refusal::OtherMachine);
        }
        if takes_only_signed_code(process) {
            return Err(Refusal::Blocked);
        }
        let load = in_kernel32::<usize>(c"LoadLibraryW").ok_or(Refusal::Blocked)?;
        let thread = threads_of(process, threading::THREAD_SET_CONTEXT).into_iter().next().ok_or(Refusal::Blocked)?;
        let there = memory::VirtualAllocEx(process, null(), bytes, memory::MEM_COMMIT, memory::PAGE_READWRITE);
        let is_queued = !there.is_null()
            && WriteProcessMemory(process, there, path.as_ptr().cast(), bytes, null_mut()) != 0
            && NtQueueApcThread(thread.as_raw_handle(), load, there as usize, 0, 0) >= 0;
        if is_queued { Ok(()) } else { Err(Refusal::Blocked) }
    }
}

/// `F` is that function's type.
unsafe fn in_kernel32<F>(name: &CStr) -> Option<F> {
    // SAFETY: kernel32 is always loaded, and the caller vouches for the type.
    unsafe {
        let kernel = loader::GetModuleHandleW(windows_sys::w!("kernel32.dll"));
        loader::GetProcAddress(kernel, name.as_ptr().cast()).map(|function| std::mem::transmute_copy(&function))
    }
}

/// Whether it has 32 bits, and its kind of processor. Only Windows 11 tells the second.
unsafe fn machine_of(process: HANDLE) -> (bool, u16) {
    type Ask = unsafe extern "system" fn(HANDLE, i32, *mut threading::PROCESS_MACHINE_INFORMATION, u32) -> i32;
    let mut is_narrow = 0;
    let mut about = threading::PROCESS_MACHINE_INFORMATION::default();
    // SAFETY: the structure is the one that this class takes, and its size is passed.
    unsafe {
        threading::IsWow64Process(process, &mut is_narrow);
        let class = threading::ProcessMachineTypeInfo;
        let bytes = size_of_val(&about) as u32;
        // Wine lacks it.
        if let Some(ask) = in_kernel32::<Ask>(c"GetProcessInformation") {
            ask(process, class, &mut about, bytes);
        }
    }
    (is_narrow != 0, about.ProcessMachine)
}

/// As a browser's sandbox does. Windows would show an error for any other library.
unsafe fn takes_only_signed_code(process: HANDLE) -> bool {
    /// `MicrosoftSignedOnly` and `StoreSignedOnly`
    const SIGNED_ONLY: u32 = 0b11;
    let mut flags = 0u32;
    // SAFETY: this policy is one word of flags.
    unsafe {
        threading::GetProcessMitigationPolicy(process, threading::ProcessSignaturePolicy, (&raw mut flags).cast(), 4)
    };
    flags & SIGNED_ONLY != 0
}
