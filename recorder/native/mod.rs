//! Sees what a program asks of ONNX Runtime's C API, which every binding but Python's goes through.
//!
//! That API is one table of functions. Some of them are replaced there by hooks, which call the real ones.
#![allow(clippy::undocumented_unsafe_blocks, reason = "a hook only reads what the C API has its caller pass")]

mod applying;
mod bindings;
mod calls;
pub mod exports;
mod ffi;
mod options;
mod providers;
mod runtime;
mod sessions;
mod steering;
mod swap;
#[cfg(test)]
mod tests;
mod twins;
mod values;

use ort_sys::OrtApiBase;

use self::runtime::{Patches, SLOTS};

/// Hooks a runtime's table, unless that has been done.
///
/// # Safety
/// `base` is what a runtime's `OrtGetApiBase` gave.
pub unsafe fn enter(base: *const OrtApiBase) {
    unsafe fn plan<const SLOT: usize>(patches: &mut Patches) {
        unsafe {
            sessions::plan::<SLOT>(patches);
            options::plan::<SLOT>(patches);
            providers::plan::<SLOT>(patches);
            exports::plan::<SLOT>(patches);
            steering::plan::<SLOT>(patches);
            bindings::plan::<SLOT>(patches);
            calls::plan::<SLOT>(patches);
        }
    }
    let plans: [unsafe fn(&mut Patches); SLOTS] = [plan::<0>, plan::<1>, plan::<2>, plan::<3>];
    unsafe { runtime::hook(base, plans) }
}

/// The runtime that has taken the place of the program's, if it lies in the same folder as that library.
#[cfg(target_os = "linux")]
pub fn swapped_in_beside(library: &std::path::Path) -> Option<&'static std::path::Path> {
    let folder = |file: &std::path::Path| file.parent()?.canonicalize().ok();
    let mut swapped =
        runtime::Runtime::all().filter(|runtime| runtime.is_swapped()).map(|runtime| runtime.library.as_path());
    swapped.find(|swapped_in| folder(swapped_in) == folder(library))
}
