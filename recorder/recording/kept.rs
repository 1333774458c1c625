//! Files that are kept for a replay: a sample of the inputs or the outputs, and models that will be gone.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::{DirEntry, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::format::renaming::rename;
use crate::format::{self, ModelSeen, content};
use crate::settings;

pub const MOST_INPUT_BYTES: usize = 256 << 20;
/// An array of texts gives each the room of the longest.
pub const MOST_TEXT_BYTES: usize = 16 << 20;
const MOST_MODEL_BYTES: u64 = 2 << 30;
const SMALL_MODEL_BYTES: u64 = 64 << 20;

pub struct Input<'a> {
    pub name: String,
    pub dims: Vec<usize>,
    pub values: Option<Values<'a>>,
}

pub enum Values<'a> {
    /// `kind` is NumPy's name for their type, such as `<f4`.
    Numbers {
        kind: String,
        bytes: Cow<'a, [u8]>,
    },
    Texts(Vec<String>),
}

pub enum Model<'a> {
    File(PathBuf),
    Bytes(&'a [u8]),
}

impl Model<'_> {
    /// `None` for bytes.
    pub fn full_path(&self) -> Option<PathBuf> {
        if let Self::File(file) = self { std::path::absolute(file).ok() } else { None }
    }
}

impl Values<'_> {
    pub fn fit(&self) -> bool {
        self.bytes() <= if matches!(self, Self::Texts(_)) { MOST_TEXT_BYTES } else { MOST_INPUT_BYTES }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Numbers { bytes, .. } => bytes.len(),
            Self::Texts(texts) => texts.len().saturating_mul(width(texts)),
        }
    }

    /// As an `.npy` file.
    fn write(&self, dims: &[usize], to: &mut impl Write) -> io::Result<()> {
        let kind = match self {
            Self::Numbers { kind, .. } => kind.clone(),
            Self::Texts(texts) => format!("|S{}", width(texts)),
        };
        let shape: String = dims.iter().map(|size| format!("{size},")).collect();
        let header = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape})}}\n");
        to.write_all(&[b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat())?;
        match self {
            Self::Numbers { bytes, .. } => to.write_all(bytes),
            Self::Texts(texts) => {
                let width = width(texts) as u64;
                let padded = |text: &String| io::copy(&mut text.as_bytes().chain(io::repeat(0)).take(width), to);
                texts.iter().map(padded).try_for_each(|written| written.map(drop))
            }
        }
    }
}

fn width(texts: &[String]) -> usize {
    texts.iter().map(String::len).fold(1, usize::max)
}

/// Writes those that have values as an `.npz` file. Gives whether there are any, and they were kept.
pub fn tensors(name: &str, inputs: &[Input]) -> bool {
    let kept: Vec<_> = inputs.iter().filter_map(|input| Some((&input.dims, input.values.as_ref()?))).collect();
    let write = |file: &Path| {
        let mut file = Unfailing { file: BufWriter::new(File::create(file)?), outcome: Ok(()) };
        let mut archive = ZipWriter::new_stream(&mut file);
        let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        for (index, (dims, values)) in kept.iter().enumerate() {
            archive.start_file(format!("arr_{index}.npy"), stored)?;
            values.write(dims, &mut archive)?;
        }
        archive.finish()?;
        file.outcome.and_then(|()| file.file.flush())
    };
    let bytes = kept.iter().map(|(_, values)| values.bytes() as u64).sum();
    !kept.is_empty() && keep(format::INPUTS, name, (bytes, MOST_INPUT_BYTES as u64), write)
}

/// It keeps its first error for the end. A zip writer that meets one prints it, into the program's standard error.
struct Unfailing {
    file: BufWriter<File>,
    outcome: io::Result<()>,
}

impl Write for Unfailing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.outcome.is_ok() {
            self.outcome = self.file.write_all(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Of their names, sizes and values. `None` if some values cannot be read.
pub fn checksum(inputs: &[Input]) -> Option<u32> {
    let one = |input: &Input| {
        let mut checksum = Checksum::default();
        checksum.0.update(input.name.as_bytes());
        input.values.as_ref()?.write(&input.dims, &mut checksum).ok()?;
        Some(checksum.0.finalize())
    };
    inputs.iter().try_fold(0u32, |sum, input| Some(sum.wrapping_add(one(input)?)))
}

pub fn forget_tensors(name: &str) {
    let _ = settings::get().map(|settings| std::fs::remove_file(settings.folder.join(format::INPUTS).join(name)));
}

/// A copy is kept of bytes, and of a file that the program made.
pub fn model(model: Model) -> ModelSeen {
    let is_kept = settings::keeps().models;
    match model {
        Model::Bytes(bytes) => {
            let copy = is_kept.then(|| copy_of(bytes, None, MOST_MODEL_BYTES)).flatten();
            ModelSeen { path: None, bytes: bytes.len() as u64, copy }
        }
        Model::File(file) => {
            let file = std::path::absolute(&file).unwrap_or(file);
            let bytes = file.metadata().map_or(0, |about| about.len());
            let limit = most_to_copy(&file).filter(|&limit| is_kept && bytes <= limit);
            let copy = limit.and_then(|limit| copy_of(&std::fs::read(&file).ok()?, file.parent(), limit));
            ModelSeen { path: Some(file.to_string_lossy().as_ref().into()), bytes, copy }
        }
    }
}

/// `None` if it is older than the program. Outside the temporary folder, a large one is taken to be a download.
fn most_to_copy(file: &Path) -> Option<u64> {
    let launched = settings::get()?.folder.join(format::LAUNCH).metadata().ok()?.modified().ok()?;
    let about = file.metadata().ok()?;
    let is_new = [about.modified(), about.created()].into_iter().flatten().any(|time| time >= launched);
    let is_temporary = file.canonicalize().ok()?.starts_with(std::env::temp_dir().canonicalize().ok()?);
    is_new.then_some(if is_temporary { MOST_MODEL_BYTES } else { SMALL_MODEL_BYTES })
}

/// It is named by its content, so that equal models are one. `folder` is where its weights may be.
fn copy_of(content: &[u8], folder: Option<&Path>, limit: u64) -> Option<String> {
    let weights = folder.map(|folder| weight_files(content::weight_names(content), folder)).unwrap_or_default();
    let bytes = content.len() as u64
        + weights.iter().flat_map(|(_, file)| file.metadata()).map(|about| about.len()).sum::<u64>();
    if bytes > limit {
        return None;
    }
    let mut checksum = Checksum::default();
    checksum.0.update(content);
    for (_, file) in &weights {
        io::copy(&mut BufReader::new(File::open(file).ok()?), &mut checksum).ok()?;
    }
    let ending = if content.get(4..8) == Some(b"ORTM") { "ort" } else { "onnx" };
    let name = format!("{:08x}-{bytes}.{ending}", checksum.0.finalize());
    if weights.is_empty() {
        let is_kept = keep(format::MODELS, &name, (bytes, MOST_MODEL_BYTES), |file| std::fs::write(file, content));
        return is_kept.then_some(name);
    }
    let write = |copy: &Path| {
        for (relative, file) in &weights {
            let copied_file = copy.join(relative);
            std::fs::create_dir_all(copied_file.parent().unwrap_or(copy))?;
            std::fs::copy(file, copied_file)?;
        }
        std::fs::write(copy.join(&name), content)
    };
    keep(format::MODELS, &name, (bytes, MOST_MODEL_BYTES), write).then(|| format!("{name}/{name}"))
}

/// Those of these files that are in the folder: each as the model names it, and with its full path.
pub fn weight_files(names: BTreeSet<PathBuf>, folder: &Path) -> Vec<(PathBuf, PathBuf)> {
    let files = names.into_iter().map(|name| (name.clone(), folder.join(name)));
    files.filter(|(_, file)| file.is_file()).collect()
}

#[derive(Default)]
struct Checksum(crc32fast::Hasher);

impl Write for Checksum {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Has a file or folder written whole or not at all, if its bytes fit within the limit. Gives whether it is there.
fn keep(folder: &str, name: &str, (bytes, limit): (u64, u64), write: impl FnOnce(&Path) -> io::Result<()>) -> bool {
    let Some(folder) = settings::get().map(|settings| settings.folder.join(folder)) else { return false };
    let finished = folder.join(name);
    if !finished.exists() && bytes + bytes_in(&folder) <= limit {
        let _ = write_whole(&finished, write);
    }
    finished.exists()
}

/// No other thread or process sees a part of that file or folder.
pub fn write_whole(path: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let part = path.with_added_extension(format!("{}-{}.part", std::process::id(), super::clock::now()));
    write(&part).and_then(|()| rename(&part, path)).inspect_err(|_| {
        let _ = std::fs::remove_file(&part).or_else(|_| std::fs::remove_dir_all(&part));
    })
}

fn bytes_in(folder: &Path) -> u64 {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let bytes = |entry: DirEntry| {
        entry.metadata().ok().map(|about| if about.is_dir() { bytes_in(&entry.path()) } else { about.len() })
    };
    entries.filter_map(bytes).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_are_written_as_numpy_reads_them() {
        let mut file = Vec::new();
        Values::Texts(vec!["a".to_owned(), "bcd".to_owned()]).write(&[2], &mut file).unwrap();
        let read = npyz::NpyFile::new(&file[..]).unwrap();
        assert_eq!(read.shape(), [2]);
        assert_eq!(read.into_vec::<String>().unwrap(), ["a", "bcd"]);
    }

    #[test]
    fn a_checksum_follows_names_and_values_but_not_their_order() {
        let input = |name: &str, byte: u8| {
            let values = Values::Numbers { kind: "|u1".to_owned(), bytes: vec![byte].into() };
            Input { name: name.to_owned(), dims: vec![1], values: Some(values) }
        };
        let sum = checksum(&[input("a", 1), input("b", 2)]).unwrap();
        assert_eq!(checksum(&[input("b", 2), input("a", 1)]), Some(sum));
        assert_ne!(checksum(&[input("a", 2), input("b", 1)]), Some(sum));
        assert_eq!(checksum(&[input("a", 1), Input { values: None, ..input("b", 2) }]), None);
    }
}
