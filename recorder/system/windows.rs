//! What Windows says of this process.

use std::ffi::OsStr;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{FILETIME, FreeLibrary, HMODULE};
use windows_sys::Win32::System::Threading::{self as threading, GetCurrentProcess};
use windows_sys::Win32::System::{LibraryLoader as loader, Memory as memory, ProcessStatus as status};

use crate::format::Millis;
use crate::inject;

const MOST_MODULES: usize = 4096;
const LONGEST_PATH: usize = 1 << 15;

pub fn notice_forks() {}

pub fn has_forked() -> bool {
    false
}

pub fn threads() -> Vec<u32> {
    // SAFETY: plain system calls, with handles that are open.
    unsafe {
        let all = inject::threads_of(GetCurrentProcess(), threading::THREAD_QUERY_LIMITED_INFORMATION);
        all.iter().map(|thread| threading::GetThreadId(thread.as_raw_handle())).collect()
    }
}

/// The processor time of one thread of this process.
pub struct ThreadClock(OwnedHandle);

impl ThreadClock {
    pub fn open(thread: u32) -> Option<Self> {
        // SAFETY: the handle is checked, and then owned.
        unsafe {
            let handle = threading::OpenThread(threading::THREAD_QUERY_LIMITED_INFORMATION, 0, thread);
            (!handle.is_null()).then(|| Self(OwnedHandle::from_raw_handle(handle)))
        }
    }

    /// `None` once the thread has ended.
    pub fn read(&self) -> Option<Millis> {
        /// `STILL_ACTIVE`
        const RUNNING: u32 = 259;
        let [mut created, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
        let mut code = 0;
        // SAFETY: the handle is open, and the rest is plain data.
        let is_read = unsafe {
            threading::GetExitCodeThread(self.0.as_raw_handle(), &mut code) != 0
                && threading::GetThreadTimes(self.0.as_raw_handle(), &mut created, &mut ended, &mut kernel, &mut user)
                    != 0
        };
        (is_read && code == RUNNING).then(|| millis(kernel) + millis(user))
    }
}

pub fn processor_ms() -> Millis {
    let [mut created, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the four times are plain data.
    unsafe { threading::GetProcessTimes(GetCurrentProcess(), &mut created, &mut ended, &mut kernel, &mut user) };
    millis(kernel) + millis(user)
}

fn millis(time: FILETIME) -> Millis {
    (u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)) as f64 / 1e4
}

/// The bytes that it holds, and the most that it has held.
pub fn memory() -> Option<(u64, u64)> {
    let mut sizes = status::PROCESS_MEMORY_COUNTERS::default();
    // SAFETY: the structure's size is passed with it.
    let read = unsafe { status::K32GetProcessMemoryInfo(GetCurrentProcess(), &mut sizes, size_of_val(&sizes) as u32) };
    (read != 0).then_some((sizes.WorkingSetSize as u64, sizes.PeakWorkingSetSize as u64))
}

/// Within its affinity.
pub fn cores() -> usize {
    let mut own = 0;
    let mut all = 0;
    // SAFETY: plain system calls.
    unsafe {
        threading::GetProcessAffinityMask(GetCurrentProcess(), &mut own, &mut all);
        // A mask covers one group of 64.
        let everywhere = threading::GetActiveProcessorCount(u16::MAX) as usize;
        if own == all { everywhere } else { own.count_ones() as usize }
    }
}

pub fn modules() -> Vec<HMODULE> {
    let mut modules = vec![null_mut(); MOST_MODULES];
    let mut bytes = 0;
    // SAFETY: the buffer's size is passed with it.
    unsafe {
        status::K32EnumProcessModules(
            GetCurrentProcess(),
            modules.as_mut_ptr(),
            size_of_val(&modules[..]) as u32,
            &mut bytes,
        )
    };
    modules.truncate(bytes as usize / size_of::<HMODULE>());
    modules.retain(|module| !module.is_null());
    modules
}

/// In UTF-16.
pub fn file_of(module: HMODULE) -> Vec<u16> {
    let mut name = vec![0; LONGEST_PATH];
    // SAFETY: the buffer's length is passed with it.
    let length = unsafe { loader::GetModuleFileNameW(module, name.as_mut_ptr(), name.len() as u32) };
    name[..length as usize].to_vec()
}

pub fn libraries() -> Vec<PathBuf> {
    modules().into_iter().map(|module| String::from_utf16_lossy(&file_of(module)).into()).collect()
}

/// The library that an address lies in.
pub fn library_at(address: usize) -> Option<PathBuf> {
    module_at(address).map(|module| String::from_utf16_lossy(&file_of(module)).into())
}

pub fn module_at(address: usize) -> Option<HMODULE> {
    let flags = loader::GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | loader::GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    let mut module = null_mut();
    // SAFETY: with these flags the address is only compared.
    let is_found = unsafe { loader::GetModuleHandleExW(flags, address as *const u16, &mut module) } != 0;
    is_found.then_some(module)
}

/// Replaces an address in a table that is read-only.
///
/// # Safety
/// `place` is in a library that is loaded.
pub unsafe fn overwrite<T>(place: *mut T, value: T) -> bool {
    let mut page = memory::MEMORY_BASIC_INFORMATION::default();
    let mut before = 0;
    // SAFETY: the page keeps the rights that it had, so code on it can go on running, and then gets them back.
    unsafe {
        memory::VirtualQuery(place.cast(), &mut page, size_of_val(&page));
        let has_code = page.Protect >= memory::PAGE_EXECUTE;
        let rights = if has_code { memory::PAGE_EXECUTE_READWRITE } else { memory::PAGE_READWRITE };
        let is_writable = memory::VirtualProtect(place.cast(), size_of::<T>(), rights, &mut before) != 0;
        if is_writable {
            place.write_volatile(value);
            memory::VirtualProtect(place.cast(), size_of::<T>(), before, &mut before);
        }
        is_writable
    }
}

/// The address of one of a library's functions. The library stays loaded. The error is the loader's.
pub fn function(library: &Path, name: &std::ffi::CStr) -> Result<usize, String> {
    let library = load(library.as_os_str(), loader::LOAD_WITH_ALTERED_SEARCH_PATH);
    // SAFETY: the name ends with a zero.
    let found = unsafe { if library.is_null() { None } else { loader::GetProcAddress(library, name.as_ptr().cast()) } };
    found.map(|function| function as usize).ok_or_else(|| std::io::Error::last_os_error().to_string())
}

/// Null if it does not load.
fn load(library: &OsStr, flags: u32) -> HMODULE {
    // SAFETY: the name ends with a zero.
    unsafe { loader::LoadLibraryExW(wide(library).as_ptr(), null_mut(), flags) }
}

fn wide(text: &OsStr) -> Vec<u16> {
    text.encode_wide().chain([0]).collect()
}

/// Lets this process find libraries. A packaged program, such as the Microsoft Store's Python, does not search `PATH`.
/// But any program takes a library that is loaded already.
pub fn supply(folders: &[PathBuf], libraries: &[PathBuf], probe: &Path) {
    search_first(folders);
    if libraries.is_empty() || is_found_on_the_path(probe) {
        return;
    }
    // SAFETY: the name ends with a zero.
    let is_loaded = |name: &OsStr| unsafe { !loader::GetModuleHandleW(wide(name).as_ptr()).is_null() };
    let mut left: Vec<_> = libraries.iter().filter(|file| !file.file_name().is_some_and(is_loaded)).collect();
    // One may need another that comes later.
    loop {
        let before = left.len();
        left.retain(|file| load(file.as_os_str(), loader::LOAD_WITH_ALTERED_SEARCH_PATH).is_null());
        if left.len() == before {
            return;
        }
    }
}

/// It is sought as any library is, and none of its code is run.
fn is_found_on_the_path(library: &Path) -> bool {
    let own = std::env::var_os("PATH").unwrap_or_default();
    search_first(&[library.with_file_name("")]);
    let found = load(library.file_name().unwrap_or_default(), loader::DONT_RESOLVE_DLL_REFERENCES);
    // SAFETY: Windows guards its variables with a lock, and the library is freed only if it was loaded.
    unsafe {
        std::env::set_var("PATH", own);
        (!found.is_null()).then(|| FreeLibrary(found)).is_some()
    }
}

fn search_first(folders: &[PathBuf]) {
    let own = std::env::var_os("PATH").unwrap_or_default();
    if !folders.is_empty()
        && let Ok(path) = std::env::join_paths(folders.iter().cloned().chain(std::env::split_paths(&own)))
    {
        // SAFETY: Windows guards its variables with a lock.
        unsafe { std::env::set_var("PATH", path) };
    }
}
