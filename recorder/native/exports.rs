//! The functions that a runtime exports beside its table. Each registers a provider, and C# programs call them.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use ort_sys::{OrtDmlApi, OrtStatusPtr};

use super::ffi::text;
use super::options::{self, Options};
use super::providers::{append, fields, number, word};
use super::runtime::{Runtime, hooks};
use super::{steering, swap};
use crate::guarded::safely;
use crate::system;

/// None takes more than the options and two words, and a function ignores the words that it has no use for.
pub type Append = unsafe extern "system" fn(Options, usize, usize) -> OrtStatusPtr;

pub const API_BASE: &CStr = c"OrtGetApiBase";
const PREFIX: &str = "OrtSessionOptionsAppendExecutionProvider";

/// One of them.
#[derive(Clone, Copy, PartialEq)]
pub struct Export {
    /// Of its name. Empty for a function of DirectML's table.
    ending: &'static str,
    provider: &'static str,
    argument: Argument,
    /// The program's runtime has no such function. What stands for the real one is only an address in that runtime.
    is_lacking: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Argument {
    UsesArena,
    DeviceId,
    DeviceType,
    Other,
}

const ALL: [(&str, &str, Argument); 9] = [
    ("_CPU", "CPU", Argument::UsesArena),
    ("_CUDA", "CUDA", Argument::DeviceId),
    ("_Tensorrt", "Tensorrt", Argument::DeviceId),
    ("_DML", "Dml", Argument::DeviceId),
    ("Ex_DML", "Dml", Argument::Other),
    ("_ROCM", "ROCM", Argument::DeviceId),
    ("_MIGraphX", "MIGraphX", Argument::DeviceId),
    ("_OpenVINO", "OpenVINO", Argument::DeviceType),
    ("_Dnnl", "Dnnl", Argument::Other),
];

impl Export {
    pub fn all() -> impl Iterator<Item = Self> {
        ALL.into_iter().map(|(ending, provider, argument)| Self { ending, provider, argument, is_lacking: false })
    }

    pub fn named(name: &CStr) -> Option<Self> {
        let wanted = name.to_str().ok()?.strip_prefix(PREFIX)?;
        Self::all().find(|export| export.ending == wanted)
    }

    pub fn name(self) -> String {
        format!("{PREFIX}{}", self.ending)
    }

    /// For a program whose runtime lacks it, where the orders make up for that. `within` is an address in that runtime.
    pub fn supplied(self, within: usize) -> Option<Append> {
        if swap::is_unseen() {
            return None;
        }
        let runtime = Runtime::of_function(within)?;
        let other_has_it = || swap::unseen(|| swap::export(&runtime.library, &self.name())).is_ok();
        let is_made_up_for = steering::replaces_all(runtime) || (runtime.is_swapped() && other_has_it());
        let target = unsafe { std::mem::transmute::<usize, Append>(within) };
        is_made_up_for.then(|| Self { is_lacking: true, ..self }.stand_in(target))?
    }

    pub unsafe fn call(self, real: Append, options: Options, first: usize, second: usize) -> OrtStatusPtr {
        let runtime = if swap::is_unseen() { None } else { safely(|| Runtime::of_function(real as usize)).flatten() };
        let call_real = || unsafe { if self.is_lacking { lacking() } else { real(options, first, second) } };
        let Some(runtime) = runtime else { return call_real() };
        let call = || unsafe {
            if !runtime.is_swapped() || self.ending.is_empty() {
                return call_real();
            }
            // The options are the other runtime's.
            match swap::unseen(|| swap::export(&runtime.library, &self.name())) {
                Ok(other) => swap::unseen(|| std::mem::transmute::<usize, Append>(other)(options, first, second)),
                Err(_) => lacking(),
            }
        };
        let asked = || match self.argument {
            Argument::DeviceId => fields(self.provider, [number("device_id", first as i32)]),
            Argument::DeviceType => fields(self.provider, [unsafe { word("device_type", first as *const c_char) }]),
            Argument::UsesArena | Argument::Other => fields(self.provider, []),
        };
        let status = unsafe { append((runtime, options), call, asked) };
        if self.argument == Argument::UsesArena && first as i32 == 0 {
            options::set(options, status, options::ARENA, options::OFF)
        } else {
            status
        }
    }

    /// A function to give to the program in place of the real one. `None` if there are no more.
    pub fn stand_in(self, real: Append) -> Option<Append> {
        static REAL: [OnceLock<(Export, usize)>; 32] = [const { OnceLock::new() }; 32];
        unsafe extern "system" fn stand_in<const N: usize>(options: Options, one: usize, other: usize) -> OrtStatusPtr {
            let (export, real) = *REAL[N].wait();
            unsafe { export.call(std::mem::transmute::<usize, Append>(real), options, one, other) }
        }
        macro_rules! stand_ins {
            ($($place:literal)*) => { [$(stand_in::<$place> as Append),*] };
        }
        let all = stand_ins!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
        let export = (self, real as usize);
        REAL.iter().zip(all).find(|(slot, _)| *slot.get_or_init(|| export) == export).map(|(_, function)| function)
    }
}

unsafe extern "system" fn lacking() -> OrtStatusPtr {
    unsafe { swap::not_implemented(c"the ONNX Runtime that this program runs with lacks that provider") }
}

fn of_directml(argument: Argument) -> Export {
    Export { ending: "", provider: "Dml", argument, is_lacking: false }
}

/// DirectML's table, for a runtime without that provider. The program may ask for it, and can do nothing else.
fn table_for_directml(runtime: &Runtime) -> Option<*const c_void> {
    /// The places of the three functions that register it.
    const WAYS: [(usize, Argument); 3] = [(0, Argument::DeviceId), (1, Argument::Other), (5, Argument::Other)];
    static TABLE: OnceLock<[usize; 32]> = OnceLock::new();
    let mut table = [lacking as *const () as usize; 32];
    for (index, argument) in WAYS {
        table[index] = of_directml(argument).supplied(runtime.real.Run as usize)? as usize;
    }
    Some(TABLE.get_or_init(|| table).as_ptr().cast())
}

/// DirectML has a table of its own.
unsafe fn hook_directml(table: *mut OrtDmlApi, minor: u32) {
    /// The version that brought the third way.
    const WITH_OPTIONS: u32 = 17;
    let mut ways = unsafe {
        vec![
            ((&raw mut (*table).SessionOptionsAppendExecutionProvider_DML).cast::<Append>(), Argument::DeviceId),
            ((&raw mut (*table).SessionOptionsAppendExecutionProvider_DML1).cast(), Argument::Other),
            ((&raw mut (*table).SessionOptionsAppendExecutionProvider_DML2).cast(), Argument::Other),
        ]
    };
    ways.truncate(if minor >= WITH_OPTIONS { 3 } else { 2 });
    for (target, argument) in ways {
        let real = unsafe { *target };
        // A stand-in is in no runtime.
        if Runtime::of_function(real as usize).is_some()
            && let Some(stand_in) = of_directml(argument).stand_in(real)
        {
            unsafe { system::overwrite(target, stand_in) };
        }
    }
}

hooks! {
    10 GetExecutionProviderApi(name: *const c_char, version: u32, table: *mut *const c_void) -> OrtStatusPtr
        = |runtime, _| {
            // The runtime that is in place may be older than the program's.
            let version = if runtime.is_swapped() { version.min(runtime.minor) } else { version };
            let status = (runtime.real.GetExecutionProviderApi)(name, version, table);
            if text(name) != "DML" {
                return status;
            }
            if status.0.is_null() && !(*table).is_null() {
                safely(|| hook_directml(*table as *mut OrtDmlApi, runtime.minor));
            } else if let Some(hooked) = safely(|| table_for_directml(runtime)).flatten() {
                runtime.did(status);
                *table = hooked;
                return OrtStatusPtr::default();
            }
            status
        };
}
