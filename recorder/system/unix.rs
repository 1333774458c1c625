//! What Linux says of this process. macOS has no `/proc`, and gives only the processor time.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::format::Millis;

static HAS_FORKED: AtomicBool = AtomicBool::new(false);

pub fn notice_forks() {
    extern "C" fn in_child() {
        HAS_FORKED.store(true, Relaxed);
    }
    // SAFETY: the handler only sets a flag.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

/// Since it was last asked.
pub fn has_forked() -> bool {
    HAS_FORKED.load(Relaxed) && HAS_FORKED.swap(false, Relaxed)
}

pub fn threads() -> Vec<u32> {
    let tasks = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    tasks.filter_map(|task| task.file_name().to_str()?.parse().ok()).collect()
}

/// The processor time of one thread of this process.
pub struct ThreadClock(libc::clockid_t);

impl ThreadClock {
    pub fn open(thread: u32) -> Option<Self> {
        /// The kernel's bits for a thread's own clock, as `pthread_getcpuclockid` sets them.
        const OF_A_THREAD: u32 = 6;
        Some(Self((!thread << 3 | OF_A_THREAD) as libc::clockid_t))
    }

    /// `None` once the thread has ended.
    pub fn read(&self) -> Option<Millis> {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: a plain system call, which fills the time in.
        (unsafe { libc::clock_gettime(self.0, &mut time) } == 0)
            .then(|| time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6)
    }
}

pub fn processor_ms() -> Millis {
    ThreadClock(libc::CLOCK_PROCESS_CPUTIME_ID).read().unwrap_or(0.0)
}

/// The bytes that it holds, and the most that it has held.
pub fn memory() -> Option<(u64, u64)> {
    let status = std::fs::read("/proc/self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let kilobytes = |key| status.split_once(key)?.1.split_whitespace().next()?.parse::<u64>().ok();
    Some((kilobytes("VmRSS:")? << 10, kilobytes("VmHWM:")? << 10))
}

/// Within the calling thread's affinity and the container's quota.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(0, usize::from)
}

pub fn libraries() -> Vec<PathBuf> {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    maps.lines().filter(|line| line.contains(".so")).filter_map(|line| Some(line[line.find('/')?..].into())).collect()
}

/// The library that an address lies in.
#[cfg(target_os = "linux")]
pub fn library_at(address: usize) -> Option<PathBuf> {
    use std::os::unix::ffi::OsStrExt;
    // SAFETY: the record is plain data, and the name that the loader puts in it lives as long as the library.
    let name = unsafe {
        let mut about: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(address as *const _, &mut about) != 0 && !about.dli_fname.is_null();
        is_found.then(|| std::ffi::CStr::from_ptr(about.dli_fname))?
    };
    Some(std::ffi::OsStr::from_bytes(name.to_bytes()).into())
}

/// Replaces an address in a table that is read-only. The page stays writable, since it may hold other data.
///
/// # Safety
/// `place` is in a library's data.
#[cfg(target_os = "linux")]
pub unsafe fn overwrite<T>(address: *mut T, value: T) -> bool {
    // SAFETY: the page is data, which needs no other rights than these.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let start = (address as usize & !(page - 1)) as *mut _;
        let is_writable = libc::mprotect(start, page, libc::PROT_READ | libc::PROT_WRITE) == 0;
        is_writable.then(|| address.write_volatile(value)).is_some()
    }
}

/// The address of one of a library's functions. The library stays loaded. The error is the loader's.
#[cfg(target_os = "linux")]
pub fn function(library: &std::path::Path, name: &std::ffi::CStr) -> Result<usize, String> {
    let file = std::ffi::CString::new(library.as_os_str().as_encoded_bytes()).unwrap_or_default();
    // SAFETY: both names are C strings, and the loader's error is read at once.
    unsafe {
        let library = libc::dlopen(file.as_ptr(), libc::RTLD_NOW);
        let found = if library.is_null() { library } else { libc::dlsym(library, name.as_ptr()) };
        let error =
            || libc::dlerror().as_ref().map(|text| std::ffi::CStr::from_ptr(text).to_string_lossy().into_owned());
        if found.is_null() { Err(error().unwrap_or_default()) } else { Ok(found as usize) }
    }
}

/// The loader has read its search path for good.
pub fn supply(_: &[PathBuf], _: &[PathBuf], _: &std::path::Path) {}
