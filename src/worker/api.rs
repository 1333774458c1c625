//! Opens a runtime of any version for `ort`, and wraps the few C calls that `ort` does not.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::path::Path;

use ort::AsPointer;
use ort::session::builder::SessionBuilder;
use ort::sys;

use super::protocol::OLDEST_MINOR;
use crate::recorder::orders::functions_in;

pub struct Library {
    handle: &'static libloading::Library,
    pub version: String,
    pub minor: u32,
}

/// Loads the library for the rest of the process's life, and makes it the one that `ort` calls.
pub fn open(path: &Path) -> Result<Library, String> {
    let library: &'static _ = Box::leak(Box::new(crate::os::load_library(path)?));
    // SAFETY: this is the signature of `OrtGetApiBase` in every release.
    let entry = unsafe { library.get::<unsafe extern "system" fn() -> *const sys::OrtApiBase>(b"OrtGetApiBase") };
    let entry = entry.map_err(|_| {
        format!("{} is not ONNX Runtime's main library; give the file named onnxruntime", path.display())
    })?;
    // SAFETY: the base and its version string are static data of the library, which stays loaded.
    let (base, text) = unsafe {
        let base = entry().as_ref().ok_or("the runtime has no API")?;
        (base, string((base.GetVersionString)()))
    };
    let minor = text.split('.').nth(1).and_then(|minor| minor.parse().ok()).unwrap_or(0);
    if minor < OLDEST_MINOR {
        return Err(format!("ONNX Runtime {text} is too old; epbench needs 1.{OLDEST_MINOR} or newer"));
    }
    let version = minor.min(ort::MINOR_VERSION);
    let mut api = sys::stub::api();
    // SAFETY: the table only ever grows at its end, and just the part that this version has is
    // read. Copying all of it from an older runtime would read past its end.
    unsafe {
        let theirs = (base.GetApi)(version);
        if theirs.is_null() {
            return Err(format!("ONNX Runtime {text} does not offer version {version} of its API"));
        }
        (&raw mut api).cast::<usize>().copy_from(theirs.cast(), functions_in(version));
    }
    api.SessionOptionsSetEpSelectionPolicy = keep_default_policy;
    ort::set_api(api);
    Ok(Library { handle: library, version: text, minor })
}

impl Library {
    /// Registers a provider through a function that the library exports.
    pub fn append_exported(&self, builder: &mut SessionBuilder, name: &str, argument: Option<u32>) -> ort::Result<()> {
        type Bare = unsafe extern "system" fn(*mut sys::OrtSessionOptions) -> sys::OrtStatusPtr;
        type WithNumber = unsafe extern "system" fn(*mut sys::OrtSessionOptions, u32) -> sys::OrtStatusPtr;
        let absent = |_| ort::Error::new(format!("the runtime does not export {name}"));
        // SAFETY: each provider's entry gives the function's argument as ONNX Runtime's headers declare it.
        unsafe {
            ort::Error::result_from_status(match argument {
                None => self.handle.get::<Bare>(name).map_err(absent)?(builder.ptr_mut()),
                Some(number) => self.handle.get::<WithNumber>(name).map_err(absent)?(builder.ptr_mut(), number),
            })
        }
    }
}

/// `ort` asks every session to prefer efficient devices, which could put a `cpu` candidate on an NPU.
extern "system" fn keep_default_policy(
    _: *mut sys::OrtSessionOptions,
    _: sys::OrtExecutionProviderDevicePolicy,
) -> sys::OrtStatusPtr {
    sys::OrtStatusPtr(std::ptr::null_mut())
}

/// Makes a C API call and turns its status into a result. It needs an `unsafe` block.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        ort::Error::result_from_status((ort::api().$function)($($argument),*))
    };
}
pub(super) use call;

/// # Safety
/// `text` points to a string that ends with a zero.
unsafe fn string(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// Strings, and the array of pointers to them that the C API takes.
pub struct Strings {
    _owned: Vec<CString>,
    pub pointers: Vec<*const c_char>,
}

impl Strings {
    pub fn new<S: AsRef<str>>(texts: impl IntoIterator<Item = S>) -> ort::Result<Self> {
        let owned = texts.into_iter().map(|text| CString::new(text.as_ref())).collect::<Result<Vec<_>, _>>()?;
        Ok(Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned })
    }
}

/// The providers that were built into the runtime.
pub fn built_in_providers() -> ort::Result<Vec<String>> {
    let mut names = std::ptr::null_mut();
    let mut count = 0;
    // SAFETY: on success `names` holds `count` strings, which live until they are released.
    unsafe {
        call!(GetAvailableProviders(&mut names, &mut count))?;
        let found = (0..count as usize).map(|index| string(*names.add(index))).collect();
        call!(ReleaseAvailableProviders(names, count))?;
        Ok(found)
    }
}

/// Registers a provider by its short name. `ort` passes the long one, which runtimes before 1.22 reject.
pub fn append_named(builder: &mut SessionBuilder, name: &str, options: &BTreeMap<String, String>) -> ort::Result<()> {
    let name = CString::new(name)?;
    let keys = Strings::new(options.keys())?;
    let values = Strings::new(options.values())?;
    // SAFETY: both arrays hold `options.len()` strings that outlive the call.
    unsafe {
        call!(SessionOptionsAppendExecutionProvider(
            builder.ptr_mut(),
            name.as_ptr(),
            keys.pointers.as_ptr(),
            values.pointers.as_ptr(),
            options.len()
        ))
    }
}

/// What the runtime knows of a device, such as its description.
pub fn device_metadata(device: &ort::device::HardwareDevice<'_>) -> BTreeMap<String, String> {
    let mut keys = std::ptr::null();
    let mut values = std::ptr::null();
    let mut count = 0;
    // SAFETY: the pairs belong to the device, which is borrowed, and each array holds `count` strings.
    unsafe {
        let metadata = (ort::api().HardwareDevice_Metadata)(device.ptr());
        (ort::api().GetKeyValuePairs)(metadata, &mut keys, &mut values, &mut count);
        (0..count).map(|index| (string(*keys.add(index)), string(*values.add(index)))).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use ort::sys::OrtApi;

    #[test]
    fn a_table_ends_where_the_next_versions_functions_begin() {
        let ends = [
            (10, offset_of!(OrtApi, SessionOptionsAppendExecutionProvider_CUDA_V2)),
            (11, offset_of!(OrtApi, AddExternalInitializers)),
            (12, offset_of!(OrtApi, GetTrainingApi)),
            (13, offset_of!(OrtApi, MemoryInfoGetDeviceType)),
            (14, offset_of!(OrtApi, SessionOptionsAppendExecutionProvider_Dnnl)),
            (15, offset_of!(OrtApi, CreateROCMProviderOptions)),
            (16, offset_of!(OrtApi, SetUserLoggingFunction)),
            (17, offset_of!(OrtApi, SessionOptionsAppendExecutionProvider_VitisAI)),
            (19, offset_of!(OrtApi, CreateLoraAdapter)),
            (21, offset_of!(OrtApi, ReleaseValueInfo)),
            (ort::MINOR_VERSION, size_of::<OrtApi>()),
        ];
        assert_eq!(
            ends.map(|(minor, _)| super::functions_in(minor)),
            ends.map(|(_, bytes)| bytes / size_of::<usize>())
        );
    }
}
