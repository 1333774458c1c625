//! NumPy's `.npy` format.

use std::io::Read;

use ndarray::{ArrayViewD, IxDyn, ShapeBuilder};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::Element;
use super::tensor::{Form, Values};

pub const MARK: &[u8] = b"\x93NUMPY";

pub struct Npy<R> {
    pub form: Form,
    kind: TypeChar,
    /// The size of one value, in bytes.
    size: usize,
    big_endian: bool,
    fortran: bool,
    data: R,
}

impl<R: Read> Npy<R> {
    /// Reads the header of `length` bytes, and checks that the data is all there. The error says what is wrong.
    pub fn open(name: String, data: R, length: u64) -> Result<Self, String> {
        let mut data = data.take(length);
        let header = NpyHeader::from_reader(&mut data).map_err(|_| "is not an array of numbers or of text")?;
        let DType::Plain(kind) = header.dtype() else { return Err("holds records".to_owned()) };
        let size = kind.num_bytes().filter(|&size| size > 0);
        let (Some(element), Some(size)) = (element_of(kind.type_char(), kind.size_field()), size) else {
            return Err(format!("holds the type {kind}"));
        };
        let form = Form { name, element, dims: header.shape().iter().map(|&size| size as usize).collect() };
        if form.count().saturating_mul(size) as u64 > data.limit() {
            return Err("is truncated".to_owned());
        }
        let big_endian = kind.endianness() == Endianness::Big;
        let fortran = header.order() == Order::Fortran;
        Ok(Self { form, kind: kind.type_char(), size, big_endian, fortran, data: data.into_inner() })
    }

    pub fn read(mut self) -> std::io::Result<Values> {
        let size = self.size;
        let is_unicode = self.kind == TypeChar::UnicodeStr;
        let mut raw = vec![0; self.form.count() * size];
        self.data.read_exact(&mut raw)?;
        if self.big_endian {
            raw.chunks_mut(if is_unicode { 4 } else { size }).for_each(<[u8]>::reverse);
        }
        if self.fortran {
            // The bytes of one value are the axis that varies fastest.
            let dims = [&[size], &self.form.dims[..]].concat();
            let view = ArrayViewD::from_shape(IxDyn(&dims).f(), &raw).map_err(std::io::Error::other)?;
            raw = view.permuted_axes((1..dims.len()).chain([0]).collect::<Vec<_>>()).iter().copied().collect();
        }
        if self.form.element != Element::Text {
            return Ok(Values::Numbers(raw));
        }
        let text = |padded: &[u8]| -> String {
            let letters = padded.as_chunks().0.iter().filter_map(|&code| char::from_u32(u32::from_le_bytes(code)));
            if is_unicode { letters.collect() } else { String::from_utf8_lossy(padded).into_owned() }
        };
        Ok(Values::Texts(raw.chunks(size).map(|padded| text(padded).trim_end_matches('\0').to_owned()).collect()))
    }
}

fn element_of(kind: TypeChar, size: u64) -> Option<Element> {
    use Element::*;
    let family: &[Element] = match kind {
        TypeChar::Float => &[Float16, Float32, Float64],
        TypeChar::Int => &[Int8, Int16, Int32, Int64],
        TypeChar::Uint => &[Uint8, Uint16, Uint32, Uint64],
        TypeChar::Bool => &[Bool],
        TypeChar::UnicodeStr | TypeChar::ByteStr => return Some(Text),
        _ => &[],
    };
    family.iter().copied().find(|element| element.bytes(1) as u64 == size)
}
