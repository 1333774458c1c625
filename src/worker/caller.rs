//! One session with its inputs, ready to be called with no allocation.

use std::ptr::{NonNull, null, null_mut};

use ort::AsPointer;
use ort::memory::Allocator;
use ort::session::Session;
use ort::sys::OrtValue;
use ort::value::{DynTensor, DynTensorValueType, DynValue, TensorElementType, ValueType};

use super::api::{Strings, call};
use super::device::Resident;
use super::protocol::{Output, Reply, Stage};
use crate::model::Element;
use crate::model::feed::Feed;

pub struct Caller {
    // Fields drop in this order: whatever holds the session's memory goes before the session.
    /// Present when inputs and outputs stay on the device.
    pub resident: Option<Resident>,
    /// The last call's outputs, or nulls.
    outputs: Vec<*mut OrtValue>,
    /// One set per shape.
    pub inputs: Vec<Vec<DynTensor>>,
    input_pointers: Vec<Vec<*const OrtValue>>,
    input_names: Strings,
    output_names: Strings,
    pub session: Session,
}

// SAFETY: the pointers are to objects that this value owns, and ONNX Runtime ties none to a thread.
unsafe impl Send for Caller {}

/// An output that has been brought to the host.
pub struct HostOutput {
    pub about: Output,
    tensor: DynTensor,
}

impl Caller {
    pub fn new(session: Session, feeds: &[Vec<Feed>]) -> Reply<Self> {
        let tensors = |set: &Vec<Feed>| set.iter().enumerate().map(|(position, feed)| tensor(feed, position)).collect();
        let inputs: Vec<Vec<DynTensor>> = feeds.iter().map(tensors).collect::<Reply<_>>()?;
        Ok(Self {
            resident: None,
            outputs: vec![null_mut(); session.outputs().len()],
            input_pointers: inputs.iter().map(|set| set.iter().map(|tensor| tensor.ptr()).collect()).collect(),
            inputs,
            input_names: Strings::new(feeds[0].iter().map(|feed| &feed.name))?,
            output_names: Strings::new(session.outputs().iter().map(|output| output.name()))?,
            session,
        })
    }

    /// One inference. It includes freeing the last one's outputs, as a real program's does.
    #[inline]
    pub fn call(&mut self, shape: usize) -> ort::Result<()> {
        if let Some(resident) = &mut self.resident {
            return resident.compute(&mut self.session, shape);
        }
        self.release();
        let (names, values) = (&self.input_names.pointers, &self.input_pointers[shape]);
        let (wanted, outputs) = (self.output_names.pointers.as_ptr(), self.outputs.as_mut_ptr());
        // SAFETY: names and values are of equal length, as are `wanted` and the null `outputs`, and
        // `self` owns them all. `Session::run` is not used because it allocates.
        unsafe {
            call!(Run(
                self.session.ptr_mut(),
                null(),
                names.as_ptr(),
                values.as_ptr(),
                values.len(),
                wanted,
                self.outputs.len(),
                outputs
            ))
        }
    }

    fn release(&mut self) {
        for output in self.outputs.iter_mut().filter(|output| !output.is_null()) {
            // SAFETY: `Run` gave this value to us, and the slot is cleared so that it is freed once.
            unsafe { (ort::api().ReleaseValue)(std::mem::take(output)) };
        }
    }

    /// Takes the last call's outputs. Those that are not tensors of numbers are left out.
    pub fn take_outputs(&mut self, shape: usize) -> Reply<Vec<HostOutput>> {
        let values = match &mut self.resident {
            Some(resident) => {
                resident.courier.download(&resident.outputs(shape)?)?;
                resident.courier.downloaded()?
            }
            None => {
                let taken = self.outputs.iter_mut().filter_map(|output| NonNull::new(std::mem::take(output)));
                // SAFETY: `Run` gave each value to us, and its slot has just been cleared. The allocator
                // is only held by `ort`; the value keeps its real one alive itself.
                taken.map(|output| unsafe { DynValue::from_ptr(output, Some(&Allocator::default())) }).collect()
            }
        };
        let host_output = |(value, outlet): (DynValue, &ort::value::Outlet)| {
            let ValueType::Tensor { ty, shape, .. } = value.dtype() else { return None };
            let about = Output {
                name: outlet.name().to_owned(),
                element: element_of(*ty)?,
                dims: shape.iter().map(|&size| size as usize).collect(),
            };
            Some(HostOutput { about, tensor: value.downcast::<DynTensorValueType>().ok()? })
        };
        Ok(values.into_iter().zip(self.session.outputs()).filter_map(host_output).collect())
    }

    pub fn end_profile(&mut self) -> ort::Result<String> {
        self.session.end_profiling()
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.release();
    }
}

impl HostOutput {
    pub fn bytes(&mut self) -> &[u8] {
        bytes_of(&mut self.tensor)
    }
}

fn tensor(feed: &Feed, position: usize) -> Reply<DynTensor> {
    let kind = TYPES
        .iter()
        .find(|(element, _)| *element == feed.element)
        .map_or(TensorElementType::Undefined, |(_, kind)| *kind);
    let mut tensor =
        DynTensor::new(&Allocator::default(), kind, feed.dims.clone()).map_err(|cause| Stage::Input.failure(cause))?;
    feed.fill(position, bytes_of(&mut tensor))?;
    Ok(tensor)
}

/// The contents of a tensor; nothing, unless it holds numbers in host memory.
pub fn bytes_of(tensor: &mut DynTensor) -> &mut [u8] {
    let length =
        element_of(*tensor.data_type()).map_or(0, Element::size) * tensor.shape().iter().product::<i64>() as usize;
    if length == 0 || !tensor.memory_info().is_cpu_accessible() {
        return &mut [];
    }
    // SAFETY: the tensor owns `length` bytes of host memory, and is borrowed for as long as the slice.
    unsafe { std::slice::from_raw_parts_mut(tensor.data_ptr_mut().cast(), length) }
}

pub fn element_of(kind: TensorElementType) -> Option<Element> {
    TYPES.iter().find(|(_, known)| *known == kind).map(|(element, _)| *element)
}

macro_rules! same_names {
    ($($name:ident)*) => { [$((Element::$name, TensorElementType::$name)),*] };
}
const TYPES: [(Element, TensorElementType); 13] =
    same_names!(Float32 Uint8 Int8 Uint16 Int16 Int32 Int64 Bool Float16 Float64 Uint32 Uint64 Bfloat16);
