//! One session, called from host memory or with its data on the device.

use std::borrow::Cow;

use ort::value::{DynTensor, DynTensorValueType, DynValue, ValueType};

use super::device::Resident;
use super::direct::Direct;
use super::protocol::Reply;
use super::tensors::{bytes_of, element_of};
use crate::model::Element;
use crate::model::tensor::{Form, Values};

pub struct Caller {
    /// Present when inputs and outputs stay on the device. It holds the session's memory, so it drops first.
    pub resident: Option<Resident>,
    pub direct: Direct,
}

// SAFETY: the pointers are to objects that this value owns, and ONNX Runtime ties none to a thread.
unsafe impl Send for Caller {}

/// An output that has been brought to the host.
pub struct HostOutput {
    pub about: Form,
    tensor: DynTensor,
}

impl Caller {
    /// Makes one call.
    #[inline]
    pub fn call(&mut self, shape: usize) -> ort::Result<()> {
        match &mut self.resident {
            Some(resident) => resident.compute(&self.direct.session, shape),
            None => self.direct.call(shape),
        }
    }

    /// Takes a shape's inputs to the device, if they are to stay there.
    pub fn upload(&mut self, shape: usize) -> ort::Result<()> {
        self.resident.as_mut().map_or(Ok(()), |resident| resident.upload(shape, &self.direct.inputs[shape]))
    }

    pub fn shapes(&self) -> usize {
        self.direct.inputs.len()
    }

    /// Takes the last call's outputs. Those that are not tensors are left out.
    pub fn take_outputs(&mut self, shape: usize) -> Reply<Vec<HostOutput>> {
        let values = match &mut self.resident {
            Some(resident) => {
                resident.device_copy.download(&resident.outputs(shape)?)?;
                resident.device_copy.downloaded()?
            }
            None => self.direct.take_outputs(),
        };
        let host_output = |(value, outlet): (DynValue, &ort::value::Outlet)| {
            let ValueType::Tensor { ty, shape, .. } = value.dtype() else { return None };
            let dims = shape.iter().map(|&size| size as usize).collect();
            let about = Form { name: outlet.name().to_owned(), element: element_of(*ty)?, dims };
            Some(HostOutput { about, tensor: value.downcast::<DynTensorValueType>().ok()? })
        };
        Ok(values.into_iter().zip(self.direct.session.outputs()).filter_map(host_output).collect())
    }
}

impl HostOutput {
    pub fn bytes(&mut self) -> Cow<'_, [u8]> {
        if self.about.element != Element::Text {
            return Cow::Borrowed(bytes_of(&mut self.tensor));
        }
        let mut texts = self.tensor.try_extract_strings().map(|(_, texts)| texts).unwrap_or_default();
        texts.resize(self.about.count(), String::new());
        Values::Texts(texts).into_bytes().into()
    }
}
