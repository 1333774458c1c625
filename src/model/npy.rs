//! NumPy `.npy` files as model inputs.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use ndarray::{ArrayViewD, IxDyn, ShapeBuilder};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::Element;
use crate::error::{Error, Result};

pub struct Npy {
    pub element: Element,
    pub dims: Vec<usize>,
    big_endian: bool,
    fortran: bool,
    data: BufReader<File>,
}

impl Npy {
    /// Reads the header, and checks that the data is all there.
    pub fn open(path: &Path) -> Result<Self> {
        let refuse =
            |why: &str| Error::input(format!("{} {why}; save one array of numbers with numpy.save", path.display()));
        let unreadable = |cause| Error::unreadable(path, cause);
        let mut data = BufReader::new(File::open(path).map_err(unreadable)?);
        let header = NpyHeader::from_reader(&mut data).map_err(|_| refuse("is not a .npy file"))?;
        let DType::Plain(kind) = header.dtype() else { return Err(refuse("holds records")) };
        let element =
            element_of(kind.type_char(), kind.size_field()).ok_or_else(|| refuse(&format!("holds the type {kind}")))?;
        let needed = header.shape().iter().try_fold(element.size() as u64, |bytes, &size| bytes.checked_mul(size));
        let present = data
            .get_ref()
            .metadata()
            .map_err(unreadable)?
            .len()
            .saturating_sub(data.stream_position().map_err(unreadable)?);
        if needed.is_none_or(|needed| needed > present) {
            return Err(refuse("is truncated"));
        }
        let dims = header.shape().iter().map(|&size| size as usize).collect();
        Ok(Self {
            element,
            dims,
            big_endian: kind.endianness() == Endianness::Big,
            fortran: header.order() == Order::Fortran,
            data,
        })
    }

    /// Fills `bytes` with the array in row-major order, as values of `element`.
    pub fn read_into(mut self, element: Element, bytes: &mut [u8]) -> std::io::Result<()> {
        let size = self.element.size();
        let mut raw = vec![0; self.dims.iter().product::<usize>() * size];
        self.data.read_exact(&mut raw)?;
        if self.big_endian {
            raw.chunks_mut(size).for_each(<[u8]>::reverse);
        }
        if self.fortran {
            // The bytes of one value are the axis that varies fastest.
            let dims = [&[size], &self.dims[..]].concat();
            let view = ArrayViewD::from_shape(IxDyn(&dims).f(), &raw).map_err(std::io::Error::other)?;
            raw = view.permuted_axes((1..dims.len()).chain([0]).collect::<Vec<_>>()).iter().copied().collect();
        }
        if element == self.element && raw.len() == bytes.len() {
            bytes.copy_from_slice(&raw);
        } else {
            element.write(bytes, self.element.read(&raw).into_iter());
        }
        Ok(())
    }
}

fn element_of(kind: TypeChar, size: u64) -> Option<Element> {
    use Element::*;
    let family: &[Element] = match kind {
        TypeChar::Float => &[Float16, Float32, Float64],
        TypeChar::Int => &[Int8, Int16, Int32, Int64],
        TypeChar::Uint => &[Uint8, Uint16, Uint32, Uint64],
        TypeChar::Bool => &[Bool],
        _ => &[],
    };
    family.iter().copied().find(|element| element.size() as u64 == size)
}
