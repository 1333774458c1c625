//! Reads the sizes and the values of a call's inputs and outputs.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ptr::{null, null_mut};

use ort_sys::{ONNXTensorElementDataType, OrtValue};

use super::ffi::{list, text};
use super::runtime::Runtime;
use crate::recording::kept::{Input, MOST_TEXT_BYTES, Values};

const MOST_AXES: usize = 16;
/// ONNX's number for texts.
const TEXT: usize = 8;
/// By ONNX's numbers, the bits of a value, and NumPy's names.
const BITS: [usize; 25] = [0, 32, 8, 8, 16, 16, 32, 64, 0, 8, 16, 64, 32, 64, 64, 128, 16, 8, 8, 8, 8, 4, 4, 4, 8];
const KINDS: [&str; 14] = ["", "<f4", "|u1", "|i1", "<u2", "<i2", "<i4", "<i8", "", "|b1", "<f2", "<f8", "<u4", "<u8"];

/// A value that is no dense tensor has no type and no axes.
#[derive(Default, Clone, Copy)]
pub struct Form {
    element: usize,
    axes: usize,
    sizes: [i64; MOST_AXES],
}

impl Form {
    pub unsafe fn of(runtime: &Runtime, value: *const OrtValue) -> Self {
        let api = &runtime.real;
        let mut form = Self::default();
        let mut is_tensor = 0;
        let mut about = null_mut();
        unsafe {
            if !value.is_null()
                && runtime.did((api.IsTensor)(value, &mut is_tensor))
                && is_tensor != 0
                && runtime.did((api.GetTensorTypeAndShape)(value, &mut about))
            {
                // As a number, since a newer runtime has types that the enum lacks.
                let mut element = 0i32;
                runtime.did((api.GetTensorElementType)(about, (&raw mut element).cast::<ONNXTensorElementDataType>()));
                runtime.did((api.GetDimensionsCount)(about, &mut form.axes));
                (form.element, form.axes) = if form.axes <= MOST_AXES { (element as usize, form.axes) } else { (0, 0) };
                runtime.did((api.GetDimensions)(about, form.sizes.as_mut_ptr(), form.axes));
                (api.ReleaseTensorTypeAndShapeInfo)(about);
            }
        }
        form
    }

    fn dims(&self) -> Vec<usize> {
        self.sizes[..self.axes].iter().map(|&size| size.max(0) as usize).collect()
    }

    /// Those of a call's inputs are added up, so that their order does not count.
    pub fn hash_with(&self, name: &[u8]) -> u64 {
        let mut hasher = DefaultHasher::new();
        (name, &self.sizes[..self.axes]).hash(&mut hasher);
        hasher.finish()
    }

    pub fn input<'a>(&self, name: String, values: Option<Values<'a>>) -> Input<'a> {
        Input { name, dims: self.dims(), values }
    }

    /// `None` if they are on a device, or of a type that NumPy lacks. Numbers are not copied.
    pub unsafe fn values<'a>(&self, runtime: &Runtime, value: *const OrtValue) -> Option<Values<'a>> {
        if self.element == TEXT {
            return unsafe { texts(runtime, value, self.dims().iter().product()) };
        }
        let kind = KINDS.get(self.element).filter(|kind| !kind.is_empty())?;
        let bytes = Cow::Borrowed(unsafe { self.host_bytes(runtime, value) }?);
        Some(Values::Numbers { kind: (*kind).to_owned(), bytes })
    }

    /// `None` unless it is a tensor of numbers in host memory.
    pub unsafe fn host_bytes<'a>(&self, runtime: &Runtime, value: *const OrtValue) -> Option<&'a [u8]> {
        let bits = BITS.get(self.element).filter(|&&bits| bits > 0)?;
        let api = &runtime.real;
        let bytes = self.dims().iter().product::<usize>().checked_mul(*bits)?.div_ceil(8);
        let mut memory = null();
        let mut address = null();
        let mut data = null_mut();
        unsafe {
            let is_here = runtime.did((api.GetTensorMemoryInfo)(value, &mut memory))
                && runtime.did((api.MemoryInfoGetName)(memory, &mut address))
                && matches!(&text(address)[..], "Cpu" | "CudaPinned")
                && runtime.did((api.GetTensorMutableData)(value.cast_mut(), &mut data))
                && (bytes == 0 || !data.is_null());
            is_here.then(|| list(data.cast(), bytes))
        }
    }
}

unsafe fn texts<'a>(runtime: &Runtime, value: *const OrtValue, count: usize) -> Option<Values<'a>> {
    let api = &runtime.real;
    let mut length = 0;
    let is_read = unsafe { runtime.did((api.GetStringTensorDataLength)(value, &mut length)) };
    if !is_read || length + count * size_of::<String>() > MOST_TEXT_BYTES {
        return None;
    }
    let mut all = vec![0u8; length];
    let mut starts = vec![length; count + 1];
    let status =
        unsafe { (api.GetStringTensorContent)(value, all.as_mut_ptr().cast(), length, starts.as_mut_ptr(), count) };
    let text = |ends: &[usize]| String::from_utf8_lossy(&all[ends[0]..ends[1]]).into_owned();
    unsafe { runtime.did(status) }.then(|| Values::Texts(starts.windows(2).map(text).collect()))
}

pub unsafe fn outputs<'a>(runtime: &Runtime, names: Vec<String>, values: &[*mut OrtValue]) -> Vec<Input<'a>> {
    let output = |(name, &value): (String, &*mut OrtValue)| unsafe {
        let form = Form::of(runtime, value);
        form.input(name, form.values(runtime, value))
    };
    names.into_iter().zip(values).map(output).collect()
}

/// The inputs of a call, as the program passes them.
#[derive(Clone, Copy)]
pub struct Feed {
    pub names: *const *const c_char,
    pub values: *const *const OrtValue,
    pub count: usize,
}

impl Feed {
    unsafe fn each(self) -> impl Iterator<Item = (&'static CStr, *const OrtValue)> {
        let pairs = unsafe { list(self.names, self.count).iter().zip(list(self.values, self.count)) };
        pairs.filter(|(name, _)| !name.is_null()).map(|(&name, &value)| (unsafe { CStr::from_ptr(name) }, value))
    }

    pub unsafe fn hash(self, runtime: &Runtime) -> u64 {
        let hashes = unsafe { self.each().map(|(name, value)| Form::of(runtime, value).hash_with(name.to_bytes())) };
        hashes.fold(0, u64::wrapping_add)
    }

    pub unsafe fn inputs<'a>(self, runtime: &Runtime, with_values: bool) -> Vec<Input<'a>> {
        let input = |(name, value): (&CStr, _)| unsafe {
            let form = Form::of(runtime, value);
            form.input(name.to_string_lossy().into_owned(), with_values.then(|| form.values(runtime, value)).flatten())
        };
        unsafe { self.each() }.map(input).collect()
    }
}
