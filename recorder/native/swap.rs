//! Puts another runtime in the place of the program's, by filling the program's table with the other's functions.
//! So it also works where a program links the runtime, or holds that table already.

use std::cell::Cell;
use std::ffi::CStr;
use std::path::Path;
use std::sync::OnceLock;

use ort_sys::{OrtApi, OrtApiBase, OrtErrorCode, OrtStatusPtr};

use super::ffi::c_text;
use crate::format::orders::{Note, functions_in};
use crate::guarded::safely;
use crate::{steering, system};

thread_local!(static IS_UNSEEN: Cell<bool> = const { Cell::new(false) });
static CREATE_STATUS: OnceLock<unsafe extern "system" fn(OrtErrorCode, *const std::ffi::c_char) -> OrtStatusPtr> =
    OnceLock::new();

/// The recorder's own use of a runtime's exports passes through its hooks too, which must let it be.
pub fn unseen<T>(work: impl FnOnce() -> T) -> T {
    let was = IS_UNSEEN.replace(true);
    let result = work();
    IS_UNSEEN.set(was);
    result
}

pub fn is_unseen() -> bool {
    IS_UNSEEN.get()
}

/// It stays loaded. The error is the loader's.
pub unsafe fn load(file: &Path) -> Result<&'static OrtApiBase, String> {
    type Entry = unsafe extern "system" fn() -> *const OrtApiBase;
    unseen(|| Ok(unsafe { &*std::mem::transmute::<usize, Entry>(export(file, "OrtGetApiBase")?)() }))
}

/// Each table comes with its minor version.
pub unsafe fn fill((table, minor): (*const OrtApi, u32), (other, other_minor): (*const OrtApi, u32)) {
    for index in 0..functions_in(minor) {
        unsafe {
            let has_it = index < functions_in(other_minor);
            let function = if has_it { *other.cast::<usize>().add(index) } else { too_old as *const () as usize };
            system::overwrite(table.cast::<usize>().add(index).cast_mut(), function);
        }
    }
}

/// Nearly every function answers with a status.
unsafe extern "system" fn too_old() -> OrtStatusPtr {
    safely(|| steering::note(Note::TooOld));
    unsafe { not_implemented(c"the ONNX Runtime that epbench put in place is too old for this function") }
}

/// For [`not_implemented`].
pub fn make_errors_with(api: &OrtApi) {
    let _ = CREATE_STATUS.set(api.CreateStatus);
}

/// Only once a runtime is hooked.
pub unsafe fn not_implemented(message: &CStr) -> OrtStatusPtr {
    unsafe { CREATE_STATUS.wait()(OrtErrorCode::ORT_NOT_IMPLEMENTED, message.as_ptr()) }
}

pub fn export(library: &Path, name: &str) -> Result<usize, String> {
    system::function(library, &c_text(name))
}
