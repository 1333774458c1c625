//! C's texts, paths and arrays, in both directions.

use std::ffi::{CStr, CString, c_char};
use std::path::{Path, PathBuf};

use ort_sys::os_char;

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

pub fn c_text(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

pub fn os_text(path: &Path) -> Vec<os_char> {
    #[cfg(unix)]
    let units = path.as_os_str().as_encoded_bytes().iter().map(|&byte| byte as os_char);
    #[cfg(windows)]
    let units = std::os::windows::ffi::OsStrExt::encode_wide(path.as_os_str());
    units.chain([0]).collect()
}

#[cfg(test)]
mod tests {
    use std::ptr::null;

    use super::*;

    #[test]
    fn a_null_pointer_is_an_empty_value() {
        unsafe { assert!(text(null()).is_empty() && path(null()) == Path::new("") && list::<u8>(null(), 3).is_empty()) }
    }

    #[test]
    fn a_name_that_is_not_ascii_comes_back_unchanged() {
        let name = "José/模型.onnx";
        unsafe {
            assert_eq!(text(c_text(name).as_ptr()), name);
            assert_eq!(path(os_text(name.as_ref()).as_ptr()), Path::new(name));
        }
    }
}
