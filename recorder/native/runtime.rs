//! A runtime whose table has been hooked. A process may have several.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use ort_sys::{OrtApi, OrtApiBase, OrtStatusPtr};

use super::ffi::text;
use super::swap;
use crate::format::RuntimeSeen;
use crate::format::orders::{Libraries, Note, Orders, Question, functions_in};
use crate::guarded::{Guarded, safely};
use crate::{recording, steering, system};

/// A hook must know whose function it stands for, so there is a copy of each for so many runtimes.
pub const SLOTS: usize = 4;
/// It is the first that tells where a tensor's memory is.
const OLDEST_MINOR: u32 = 10;

static RUNTIMES: [AtomicPtr<Runtime>; SLOTS] = [const { AtomicPtr::new(std::ptr::null_mut()) }; SLOTS];

/// The one that does the work: the program's own, or another that stands in for it.
pub struct Runtime {
    /// Its own functions, as far as its version has them.
    pub real: OrtApi,
    pub minor: u32,
    pub library: PathBuf,
    /// The program's own.
    pub programs_library: PathBuf,
    /// The address of its own table.
    table: usize,
    version: String,
    seen: OnceLock<RuntimeSeen>,
    pub orders: Option<Orders>,
    /// Whether the libraries that the orders need can be found.
    is_supplied: OnceLock<bool>,
}

/// What is to be changed in a table.
pub struct Patches {
    pub minor: u32,
    /// A hook passes through its field here, which has the compiler check its signature.
    pub checked: OrtApi,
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
                    let $real = || (runtime.real.$name)($($argument),*);
                    let $runtime = runtime;
                    $hook
                }
            }
        )*

        pub unsafe fn plan<const SLOT: usize>(patches: &mut $crate::native::runtime::Patches) {
            $(if patches.minor >= $since {
                patches.checked.$name = $name::<SLOT>;
                patches.hooks.push((std::mem::offset_of!(ort_sys::OrtApi, $name), patches.checked.$name as usize));
            })*
        }
    };
}
pub(super) use hooks;

/// Every version of the API shares one table, so it is changed where it lies.
pub unsafe fn hook(base: *const OrtApiBase, plans: [unsafe fn(&mut Patches); SLOTS]) {
    /// By slot, the hook of `Run`.
    static HOOKED: Guarded<[usize; SLOTS]> = Guarded::new([0; SLOTS]);
    if swap::is_unseen() {
        return;
    }
    let Some(base) = (unsafe { base.as_ref() }) else { return };
    let table = unsafe { (base.GetApi)(1) };
    let stands_in = Runtime::all().any(|other| other.table == table as usize && other.is_swapped());
    let is_needless = |runs: &mut [usize; SLOTS]| table.is_null() || runs.contains(&(unsafe { (*table).Run } as usize));
    if stands_in || HOOKED.with(is_needless) != Some(false) {
        return;
    }
    // These ask the loader and epbench, so they are not done under the lock.
    let library = system::library_at(table as usize).unwrap_or_default();
    let Some(programs) = (unsafe { Runtime::new(base, library.clone()) }) else { return };
    let own_minor = programs.minor;
    let runtime = unsafe { programs.with_its_orders() };
    HOOKED.with(|runs| {
        // One that was unloaded and is back gets its slot again.
        let is_free = |slot: &AtomicPtr<Runtime>| {
            unsafe { slot.load(Ordering::Acquire).as_ref() }.is_none_or(|old| old.programs_library == library)
        };
        if is_needless(runs) {
            return None;
        }
        let slot = RUNTIMES.iter().position(is_free)?;
        swap::make_errors_with(&runtime.real);
        if runtime.is_swapped() {
            unsafe { swap::fill((table, own_minor), (runtime.table as *const _, runtime.minor)) };
        }
        let minor = own_minor.min(runtime.minor);
        let mut patches = Patches { minor, checked: ort_sys::stub::api(), hooks: Vec::new() };
        unsafe { plans[slot](&mut patches) };
        RUNTIMES[slot].store(Box::into_raw(Box::new(runtime)), Ordering::Release);
        for (offset, hook) in patches.hooks {
            unsafe { system::overwrite(table.byte_add(offset) as *mut usize, hook) };
        }
        runs[slot] = unsafe { (*table).Run } as usize;
        Some(())
    });
}

impl Runtime {
    /// `None` if it is too old.
    unsafe fn new(base: &OrtApiBase, library: PathBuf) -> Option<Self> {
        let (table, version) = unsafe { ((base.GetApi)(1), text((base.GetVersionString)())) };
        let minor = version.split('.').nth(1)?.parse().ok().filter(|&minor| minor >= OLDEST_MINOR)?;
        let mut real = ort_sys::stub::api();
        let known = size_of::<OrtApi>() / size_of::<usize>();
        unsafe { (&raw mut real).cast::<usize>().copy_from(table.cast(), functions_in(minor).min(known)) };
        let programs_library = library.clone();
        let table = table as usize;
        let (seen, is_supplied) = Default::default();
        Some(Self { real, minor, library, programs_library, table, version, seen, orders: None, is_supplied })
    }

    /// This one or another, with epbench's orders.
    unsafe fn with_its_orders(self) -> Self {
        let is_steered = crate::settings::get().is_some_and(|settings| settings.steering.is_some());
        let orders = is_steered.then(|| steering::ask(&self.question(None))).flatten();
        let Some(file) = orders.as_ref().and_then(|orders| orders.runtime.clone()) else {
            return Self { orders, ..self };
        };
        match unsafe { swap::load(&file).map(|base| Self::new(base, file)) } {
            Ok(Some(other)) => Self { programs_library: self.library, orders, ..other },
            failed => {
                steering::note(Note::NotSwapped { text: failed.err().unwrap_or("it is too old".to_owned()) });
                self
            }
        }
    }

    fn question(&self, libraries: Option<Libraries>) -> Question {
        Question { runtime: self.seen().clone(), python: None, libraries }
    }

    /// The orders, once their libraries are there. It is asked before any provider loads.
    pub fn ready_orders(&self) -> Option<&Orders> {
        let orders = self.orders.as_ref()?;
        let ask = || steering::ask(&self.question(Some(steering::libraries()))).is_some();
        (!orders.needs_libraries || *self.is_supplied.get_or_init(ask)).then_some(orders)
    }

    pub fn is_swapped(&self) -> bool {
        self.library != self.programs_library
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        RUNTIMES.iter().filter_map(|slot| unsafe { slot.load(Ordering::Acquire).as_ref() })
    }

    /// A slot is filled before its hooks can be called, and what it held is never freed.
    pub unsafe fn in_slot(slot: usize) -> &'static Self {
        unsafe { &*RUNTIMES[slot].load(Ordering::Acquire) }
    }

    /// That of the library in which a function lies.
    pub fn of_function(function: usize) -> Option<&'static Self> {
        let library = system::library_at(function)?;
        Self::all().find(|runtime| runtime.library == library || runtime.programs_library == library)
    }

    pub fn seen(&self) -> &RuntimeSeen {
        self.seen.get_or_init(|| {
            let mut names = std::ptr::null_mut();
            let mut count = 0;
            let mut available = Vec::new();
            unsafe {
                if self.did((self.real.GetAvailableProviders)(&mut names, &mut count)) {
                    available.extend((0..count as usize).map(|index| text(*names.add(index))));
                    self.did((self.real.ReleaseAvailableProviders)(names, count));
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
            unsafe { (self.real.ReleaseStatus)(status.0) };
        }
        status.0.is_null()
    }

    /// The same, with the error's text.
    pub unsafe fn outcome(&self, status: OrtStatusPtr) -> Result<(), String> {
        let message = (!status.0.is_null()).then(|| unsafe { text((self.real.GetErrorMessage)(status.0)) });
        unsafe { self.did(status) };
        message.map_or(Ok(()), Err)
    }

    /// For the program's calls. An error is recorded, and stays the program's.
    pub unsafe fn succeeded(&self, status: OrtStatusPtr) -> bool {
        if !status.0.is_null() {
            let message = unsafe { (self.real.GetErrorMessage)(status.0) };
            safely(|| recording::error(&format!("OrtStatus: {}", unsafe { text(message) })));
        }
        status.0.is_null()
    }
}
