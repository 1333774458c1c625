//! Tensors in files: `.npy`, `.npz` and ONNX's `.pb`, told apart by their contents.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use prost::Message;
use serde::{Deserialize, Serialize};
use zip::ZipArchive;

use super::npy::{self, Npy};
use super::tensor::{Form, Values};
use super::{Element, onnx};
use crate::error::{Error, Result};

/// Protobuf's own limit.
const LARGEST_PB: u64 = 1 << 31;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub path: PathBuf,
    /// Its name is the one that it has in the file, or else the file's.
    pub form: Form,
    format: TensorFormat,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum TensorFormat {
    Npy,
    /// It is the array of that index in an archive.
    Npz(usize),
    Pb,
}

/// What is wrong with a file.
type Flaw = Box<dyn std::error::Error>;

impl Stored {
    pub fn is_named_like_one(path: &Path) -> bool {
        path.extension().is_some_and(|ending| ["npy", "npz", "pb"].iter().any(|ours| ending.eq_ignore_ascii_case(ours)))
    }

    /// The tensors of a file.
    pub fn all_in(path: &Path) -> Result<Vec<Self>> {
        let (mut file, length) = open(path)?;
        let stem = |name: &Path| name.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let stored = |form, format| Self { path: path.to_owned(), form, format };
        let all = |mut file: BufReader<File>| -> Result<_, Flaw> {
            if file.buffer().starts_with(npy::MARK) {
                return Ok(vec![stored(Npy::open(stem(path), file, length)?.form, TensorFormat::Npy)]);
            }
            if !file.buffer().starts_with(b"PK") {
                let (form, _) = read_pb(&mut file, length)?;
                let name = if form.name.is_empty() { stem(path) } else { form.name };
                return Ok(vec![stored(Form { name, ..form }, TensorFormat::Pb)]);
            }
            let mut archive = ZipArchive::new(file).map_err(|_| "is truncated or damaged")?;
            (0..archive.len())
                .map(|index| Ok(stored(member(&mut archive, index)?.form, TensorFormat::Npz(index))))
                .collect()
        };
        file.fill_buf().map_err(|cause| Error::unreadable(path, cause))?;
        all(file).map_err(|flaw| refusal(path, &*flaw))
    }

    pub fn read(&self) -> Result<Values> {
        let (mut file, length) = open(&self.path)?;
        let read = move || -> Result<_, Flaw> {
            Ok(match self.format {
                TensorFormat::Npy => Npy::open(String::new(), file, length)?.read().map_err(damaged)?,
                TensorFormat::Npz(index) => member(&mut ZipArchive::new(file)?, index)?.read().map_err(damaged)?,
                TensorFormat::Pb => read_pb(&mut file, length)?.1,
            })
        };
        read().map_err(|flaw| refusal(&self.path, &*flaw))
    }
}

impl fmt::Display for Stored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.format {
            TensorFormat::Npz(_) => write!(f, "\"{}\" in {}", self.form.name, self.path.display()),
            _ => self.path.display().fmt(f),
        }
    }
}

fn open(path: &Path) -> Result<(BufReader<File>, u64)> {
    let about = std::fs::metadata(path).map_err(|cause| Error::unreadable(path, cause))?;
    // Opening a pipe could wait for ever.
    if !about.is_file() || about.len() == 0 {
        return Err(refusal(path, &if about.is_file() { "is empty" } else { "is not a file" }));
    }
    Ok((BufReader::new(File::open(path).map_err(|cause| Error::unreadable(path, cause))?), about.len()))
}

fn refusal(path: &Path, flaw: &dyn fmt::Display) -> Error {
    let fix = "save arrays of numbers or of str with numpy.save or numpy.savez, or give an ONNX tensor's .pb";
    Error::input(format!("{} {flaw}; {fix}", path.display()))
}

fn damaged(cause: impl fmt::Display) -> String {
    format!("is damaged ({cause})")
}

fn member(archive: &mut ZipArchive<BufReader<File>>, index: usize) -> Result<Npy<impl Read>, Flaw> {
    let file = archive.by_index(index).map_err(damaged)?;
    let name = String::from_utf8_lossy(file.name_raw()).into_owned();
    let length = file.size();
    let opened = Npy::open(name.strip_suffix(".npy").unwrap_or(&name).to_owned(), file, length);
    Ok(opened.map_err(|flaw| format!("has \"{name}\", which {flaw}"))?)
}

fn read_pb(file: &mut impl Read, length: u64) -> Result<(Form, Values), Flaw> {
    const FOREIGN: &str = "is not a .npy, .npz or .pb file of tensors";
    let mut bytes = Vec::new();
    file.take(if length < LARGEST_PB { length } else { 0 }).read_to_end(&mut bytes).map_err(damaged)?;
    let tensor = onnx::TensorHeading::decode(&bytes[..]).map_err(|_| FOREIGN)?;
    let dims = tensor.dims.iter().map(|&size| usize::try_from(size)).collect::<Result<_, _>>().map_err(|_| FOREIGN)?;
    let form = Form { element: Element::from_code(tensor.data_type).ok_or(FOREIGN)?, name: tensor.name, dims };
    // A list of wider numbers holds the bits of each narrow one.
    let size = form.element.bytes(1);
    let narrowed = |wide: [u8; 8]| wide.into_iter().take(size);
    let raw: Vec<u8> = (tensor.raw_data.into_iter())
        .chain(tensor.float_data.iter().flat_map(|value| value.to_le_bytes()))
        .chain(tensor.double_data.iter().flat_map(|value| value.to_le_bytes()))
        .chain(tensor.int32_data.iter().flat_map(|&value| narrowed(i64::from(value).to_le_bytes())))
        .chain(tensor.int64_data.iter().flat_map(|value| value.to_le_bytes()))
        .chain(tensor.uint64_data.iter().flat_map(|value| narrowed(value.to_le_bytes())))
        .collect();
    let texts: Vec<_> = tensor.string_data.iter().map(|text| String::from_utf8_lossy(text).into_owned()).collect();
    match form.element {
        Element::Text if texts.len() == form.count() => Ok((form, Values::Texts(texts))),
        element if element != Element::Text && raw.len() == form.bytes() => Ok((form, Values::Numbers(raw))),
        _ => Err("does not hold as many values as its shape says".into()),
    }
}
