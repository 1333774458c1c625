//! The hooks, on tables that stand in for runtimes.

use std::ffi::c_char;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ort_sys::{OrtApi, OrtApiBase, OrtSessionOptions, OrtStatusPtr};

use super::{options, swap};
use crate::format::orders::functions_in;

static THREADS_SET: AtomicUsize = AtomicUsize::new(0);
const REFUSAL: usize = 0x5ad;

/// It refuses a negative number, as a runtime may.
unsafe extern "system" fn set_threads(_: *mut OrtSessionOptions, threads: i32) -> OrtStatusPtr {
    THREADS_SET.fetch_add(1, Relaxed);
    OrtStatusPtr(if threads < 0 { REFUSAL as *mut _ } else { null_mut() })
}

fn new_table() -> usize {
    Box::into_raw(Box::new(OrtApi { SetIntraOpNumThreads: set_threads, ..ort_sys::stub::api() })) as usize
}

/// Gives the entry point of a runtime of that version, and its table.
macro_rules! runtime {
    ($version:literal) => {{
        static TABLE: LazyLock<usize> = LazyLock::new(new_table);
        unsafe extern "system" fn api(_: u32) -> *const OrtApi {
            *TABLE as *const _
        }
        unsafe extern "system" fn version() -> *const c_char {
            $version.as_ptr()
        }
        (OrtApiBase { GetApi: api, GetVersionString: version }, *TABLE as *const OrtApi)
    }};
}

unsafe fn functions(table: *const OrtApi) -> Vec<usize> {
    unsafe { std::slice::from_raw_parts(table.cast(), size_of::<OrtApi>() / size_of::<usize>()).to_vec() }
}

#[test]
fn a_hook_passes_each_call_on_once_and_notes_only_what_the_runtime_took() {
    let (base, table) = runtime!(c"1.15.1");
    let session_options = 0x1000 as *mut OrtSessionOptions;
    let noted = || options::change(session_options, |noted| noted.setup.options.clone()).unwrap();
    unsafe {
        let before = functions(table);
        super::enter(&base);
        let hooked = functions(table);
        assert_ne!(hooked, before);
        assert_eq!(hooked[functions_in(15)..], before[functions_in(15)..], "1.15 has no such functions");
        super::enter(&base);
        assert_eq!(functions(table), hooked);

        assert!(((*table).SetIntraOpNumThreads)(session_options, 3).0.is_null());
        assert_eq!(((*table).SetIntraOpNumThreads)(session_options, -1).0 as usize, REFUSAL);
    }
    assert_eq!(THREADS_SET.load(Relaxed), 2);
    assert_eq!(noted()["intra_op_num_threads"], "3");
}

#[test]
fn a_runtime_that_is_too_old_or_absent_is_left_alone() {
    for (base, table) in [runtime!(c"1.9.0"), runtime!(c"unknown")] {
        unsafe {
            let before = functions(table);
            super::enter(&base);
            assert_eq!(functions(table), before);
        }
    }
    unsafe { super::enter(null()) };
}

#[test]
fn an_older_runtime_fills_the_programs_table_and_nothing_beyond_it() {
    let mut programs = vec![1usize; functions_in(20) + 5];
    let older = vec![2usize; functions_in(15)];
    unsafe { swap::fill((programs.as_mut_ptr().cast_const().cast(), 20), (older.as_ptr().cast(), 15)) };

    let (shared, rest) = programs.split_at(functions_in(15));
    let (newer, beyond) = rest.split_at(functions_in(20) - functions_in(15));
    assert_eq!(shared, older);
    assert!(newer.iter().all(|&function| function > 2 && function == newer[0]), "these answer with an error");
    assert_eq!(beyond, [1; 5]);
}
