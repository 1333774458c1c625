//! A runtime whose table has been hooked. A process may have several.

use std::ffi::{CStr, c_char};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use ort_sys::{OrtApi, OrtApiBase, OrtStatusPtr, os_char};

use crate::format::RuntimeSeen;
use crate::guarded::{Guarded, safely};
use crate::{recording, system};

/// A hook must know whose function it stands for, so there is a copy of each for so many runtimes.
pub const SLOTS: usize = 4;
/// It is the first that tells where a tensor's memory is.
const OLDEST_MINOR: u32 = 10;

static RUNTIMES: [AtomicPtr<Runtime>; SLOTS] = [const { AtomicPtr::new(std::ptr::null_mut()) }; SLOTS];

pub struct Runtime {
    /// Its own functions, of those that were hooked.
    pub real: OrtApi,
    /// Its table, for the others. It ends where its version's functions do.
    pub table: *const OrtApi,
    pub minor: u32,
    library: PathBuf,
    version: String,
    seen: OnceLock<RuntimeSeen>,
}

/// What is to be changed in a table.
pub struct Patches {
    pub minor: u32,
    pub table: *const OrtApi,
    pub real: OrtApi,
    /// Offsets in the table, and their hooks.
    pub hooks: Vec<(usize, usize)>,
}

/// Each row has the minor version that brought a function, its signature, and its hook. A hook is given the runtime,
/// and a closure that calls the real function. It also makes `plan`, which adds them all to some [`Patches`].
macro_rules! hooks {
    ($($since:literal $name:ident($($argument:ident: $type:ty),*) $(-> $answer:ty)?
        = |$runtime:pat_param, $real:pat_param| $hook:expr;)*) => {
        $(
            #[allow(non_snake_case, unused_unsafe)]
            unsafe extern "system" fn $name<const SLOT: usize>($($argument: $type),*) $(-> $answer)? {
                unsafe {
                    let runtime = $crate::native::runtime::Runtime::in_slot(SLOT);
                    let ($runtime, $real) = (runtime, || (runtime.real.$name)($($argument),*));
                    $hook
                }
            }
        )*

        pub unsafe fn plan<const SLOT: usize>(patches: &mut $crate::native::runtime::Patches) {
            $(if patches.minor >= $since {
                // Passing through the field has the compiler check the hook's signature.
                patches.real.$name = $name::<SLOT>;
                patches.hooks.push((std::mem::offset_of!(ort_sys::OrtApi, $name), patches.real.$name as usize));
                patches.real.$name = unsafe { (*patches.table).$name };
            })*
        }
    };
}
pub(super) use hooks;

/// Every version of the API shares one table, so it is changed where it lies.
pub unsafe fn hook(base: *const OrtApiBase, plans: [unsafe fn(&mut Patches); SLOTS]) {
    /// By slot, the hook of `Run`.
    static HOOKED: Guarded<[usize; SLOTS]> = Guarded::new([0; SLOTS]);
    let Some(base) = (unsafe { base.as_ref() }) else { return };
    let table = unsafe { (base.GetApi)(1) };
    let is_needless = |runs: &mut [usize; SLOTS]| table.is_null() || runs.contains(&(unsafe { (*table).Run } as usize));
    if HOOKED.with(is_needless) != Some(false) {
        return;
    }
    // It asks the loader, so it is not done under the lock.
    let library = system::library_at(table as usize).unwrap_or_default();
    HOOKED.with(|runs| {
        let version = unsafe { text((base.GetVersionString)()) };
        let minor = version.split('.').nth(1)?.parse().ok().filter(|&minor| minor >= OLDEST_MINOR)?;
        // One that was unloaded and is back gets its slot again.
        let is_free = |slot: &AtomicPtr<Runtime>| {
            unsafe { slot.load(Ordering::Acquire).as_ref() }.is_none_or(|old| old.library == library)
        };
        let slot = RUNTIMES.iter().position(is_free).filter(|_| !is_needless(runs))?;
        let mut patches = Patches { minor, table, real: ort_sys::stub::api(), hooks: Vec::new() };
        unsafe { plans[slot](&mut patches) };
        let runtime = Runtime { real: patches.real, table, minor, library, version, seen: OnceLock::new() };
        RUNTIMES[slot].store(Box::into_raw(Box::new(runtime)), Ordering::Release);
        for (offset, hook) in patches.hooks {
            unsafe { system::overwrite(table.byte_add(offset) as *mut usize, hook) };
        }
        runs[slot] = unsafe { (*table).Run } as usize;
        Some(())
    });
}

impl Runtime {
    /// A slot is filled before its hooks can be called, and what it held is never freed.
    pub unsafe fn in_slot(slot: usize) -> &'static Self {
        unsafe { &*RUNTIMES[slot].load(Ordering::Acquire) }
    }

    /// That of the library in which a function lies.
    pub fn of_function(function: usize) -> Option<&'static Self> {
        let library = system::library_at(function)?;
        let mut all = RUNTIMES.iter().filter_map(|slot| unsafe { slot.load(Ordering::Acquire).as_ref() });
        all.find(|runtime| runtime.library == library)
    }

    pub fn seen(&self) -> &RuntimeSeen {
        self.seen.get_or_init(|| {
            let (mut names, mut count, mut available) = (std::ptr::null_mut(), 0, Vec::new());
            unsafe {
                if self.did(((*self.table).GetAvailableProviders)(&mut names, &mut count)) {
                    available.extend((0..count as usize).map(|place| text(*names.add(place))));
                    self.did(((*self.table).ReleaseAvailableProviders)(names, count));
                }
            }
            let file = std::path::absolute(&self.library).unwrap_or_default();
            let folder = file.parent().map(|folder| folder.to_string_lossy().as_ref().into()).unwrap_or_default();
            RuntimeSeen { folder, version: self.version.clone(), available, is_native: true }
        })
    }

    /// For the recorder's own calls. Their errors are dropped.
    pub unsafe fn did(&self, status: OrtStatusPtr) -> bool {
        if !status.0.is_null() {
            unsafe { ((*self.table).ReleaseStatus)(status.0) };
        }
        status.0.is_null()
    }

    /// For the program's calls. An error is recorded, and stays the program's.
    pub unsafe fn succeeded(&self, status: OrtStatusPtr) -> bool {
        if !status.0.is_null() {
            let message = unsafe { ((*self.table).GetErrorMessage)(status.0) };
            safely(|| recording::error(&format!("OrtStatus: {}", unsafe { text(message) })));
        }
        status.0.is_null()
    }
}

pub unsafe fn text(text: *const c_char) -> String {
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned() }
}

#[cfg(unix)]
pub unsafe fn path(path: *const os_char) -> PathBuf {
    let bytes = if path.is_null() { &[] } else { unsafe { CStr::from_ptr(path) }.to_bytes() };
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

#[cfg(windows)]
pub unsafe fn path(path: *const os_char) -> PathBuf {
    let units =
        (0..).map_while(|place| unsafe { path.wrapping_add(place).as_ref() }.copied().filter(|&unit| unit != 0));
    String::from_utf16_lossy(&units.collect::<Vec<_>>()).into()
}

/// An array of C, which may be absent if it is empty.
pub unsafe fn list<'a, T>(first: *const T, count: usize) -> &'a [T] {
    if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}
