//! Tensors in host memory.

use ort::memory::Allocator;
use ort::value::{DynTensor, Tensor, TensorElementType};

use super::protocol::{Reply, Stage};
use crate::model::{Element, Feed};

pub fn filled(feed: &Feed) -> Reply<DynTensor> {
    if feed.element == Element::Text {
        let tensor = Tensor::from_string_array((feed.dims.clone(), &feed.texts()?[..]));
        return Ok(tensor.map_err(|cause| Stage::Input.said(cause))?.upcast());
    }
    let known = TYPES.iter().find(|(element, _)| *element == feed.element);
    let kind = known.map_or(TensorElementType::Undefined, |(_, kind)| *kind);
    let mut tensor =
        DynTensor::new(&Allocator::default(), kind, feed.dims.clone()).map_err(|cause| Stage::Input.said(cause))?;
    feed.fill(bytes_of(&mut tensor))?;
    Ok(tensor)
}

/// The contents of a tensor; nothing, unless it holds numbers in host memory.
pub fn bytes_of(tensor: &mut DynTensor) -> &mut [u8] {
    let element = element_of(*tensor.data_type()).filter(|&element| element != Element::Text);
    let length = element.map_or(0, |element| element.bytes(tensor.shape().iter().product::<i64>() as usize));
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
    ($($name:ident)*) => { &[(Element::Text, TensorElementType::String), $((Element::$name, TensorElementType::$name)),*] };
}
const TYPES: &[(Element, TensorElementType)] = same_names!(
    Float32 Uint8 Int8 Uint16 Int16 Int32 Int64 Bool Float16 Float64 Uint32 Uint64 Bfloat16
    Float8E4M3FN Float8E4M3FNUZ Float8E5M2 Float8E5M2FNUZ Uint4 Int4
);
