//! Reads a model file's outline, seeking past its weights, and says what a wrong file is.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use bytes::Buf;
use prost::Message;

use super::onnx::Outline;
use super::ort_format;
use crate::error::{Error, Result};
use crate::{binary, files};

pub fn outline(path: &Path) -> Result<Outline> {
    let refuse = |why: &str| Error::input(format!("{} {why}", path.display()));
    let about = std::fs::metadata(path).map_err(|cause| Error::unreadable(path, cause))?;
    if !about.is_file() {
        return Err(refuse("is a device or a pipe, not a model; give the .onnx file"));
    }
    let mut file = BufReader::new(File::open(path).map_err(|cause| Error::unreadable(path, cause))?);
    if let Some(why) = other_format(file.fill_buf().map_err(|cause| Error::unreadable(path, cause))?) {
        return Err(refuse(why));
    }
    match (ort_format::is_it(file.buffer()), ort_format::is_named_so(path)) {
        (true, true) => {
            let bytes = binary::map(path).map_err(|cause| Error::unreadable(path, cause))?;
            return ort_format::outline(&bytes).ok_or_else(|| refuse(DAMAGED));
        }
        (true, false) => return Err(refuse("is in the .ort format; rename it so that it ends in .ort")),
        (false, true) => {
            return Err(refuse("is not in the .ort format; if it is ONNX, rename it so that it ends in .onnx"));
        }
        (false, false) => {}
    }
    // Every ONNX file opens with field 1, the IR version.
    let starts_as_onnx = file.buffer().first() == Some(&0x08);
    let mut source = FileBuf { file, remaining: about.len() as usize, failed: false };
    match Outline::decode(&mut source) {
        Ok(model) if !source.failed && model.graph.is_some() && !model.opset_import.is_empty() => Ok(model),
        _ if starts_as_onnx => Err(refuse(DAMAGED)),
        _ => Err(refuse("is not an ONNX model; export the model to ONNX and give that .onnx file")),
    }
}

/// Checks the file that holds a model's external weights up to byte `end`.
pub fn check_weights(model: &Path, location: &str, end: u64) -> Result<()> {
    let path = files::folder_of(model).join(location);
    let mut head = Vec::new();
    let length = File::open(&path).and_then(|file| {
        (&file).take(64).read_to_end(&mut head)?;
        Ok(file.metadata()?.len())
    });
    let why = match length {
        Err(_) => "is missing; put it beside the model",
        Ok(_) if head.starts_with(LFS_MARK) => LFS_POINTER,
        Ok(length) if length < end => "is truncated; download or export it again",
        Ok(_) => return Ok(()),
    };
    Err(Error::input(format!("{} keeps its weights in {location}, which {why}", model.display())))
}

const DAMAGED: &str = "is truncated or damaged; download or export it again";
const LFS_MARK: &[u8] = b"version https://git-lfs";
const LFS_POINTER: &str = "is a Git LFS pointer, not the file itself; run `git lfs pull` or download the real file";

/// What a file is, if its start shows that it is no ONNX model.
pub fn other_format(head: &[u8]) -> Option<&'static str> {
    let decoded = crate::text::decode(head);
    let text = decoded.trim_start().as_bytes();
    Some(match head {
        [] => "is empty; download or export it again",
        [0x08, _, 0x12 | 0x3a, ..] => return None,
        _ if ort_format::is_it(head) => return None,
        _ if text.starts_with(LFS_MARK) => LFS_POINTER,
        _ if text.starts_with(b"<") => {
            "is an HTML page, not a model; download it again with the site's \"raw\" or \"download\" link"
        }
        [b'P', b'K', 3, 4, ..] | [0x80, 2..=5, ..] => {
            "is a PyTorch checkpoint or an archive, not an ONNX model; unpack it or export it (for YOLO: `yolo export format=onnx model=FILE`)"
        }
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => "holds safetensors weights, not an ONNX model; export the model to ONNX",
        _ => return None,
    })
}

/// A file as a protobuf source, in which skipping a field is a seek.
struct FileBuf {
    file: BufReader<File>,
    remaining: usize,
    failed: bool,
}

impl Buf for FileBuf {
    fn remaining(&self) -> usize {
        self.remaining
    }

    fn chunk(&self) -> &[u8] {
        // `Buf` has no way to fail: after a read error it is fed zeros, and the result is dropped.
        let chunk: &[u8] = if self.failed { &[0; 1024] } else { self.file.buffer() };
        &chunk[..chunk.len().min(self.remaining)]
    }

    fn advance(&mut self, count: usize) {
        self.remaining = self.remaining.saturating_sub(count);
        let more =
            self.file.seek_relative(count as i64).and_then(|()| self.file.fill_buf().map(|rest| !rest.is_empty()));
        self.failed |= self.remaining > 0 && !more.unwrap_or(false);
    }
}
