//! What a path that the user gave is.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::binary::Binary;
use crate::doctor::{self, Holds};
use crate::model::builtin::Builtin;
use crate::model::locate::{has_test_data, is_named_like_a_model, models_in};
use crate::model::other_format;
use crate::record::file as record;
use crate::report::folder::{PAGE, SUMMARY};
use crate::runtime::locate::{is_library, is_python_extension};
use crate::text::{self, pattern};
use crate::{files, watch};

/// How much of a file is read to tell text from a model.
const HEAD_BYTES: u64 = 1024;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PathKind {
    /// Whatever is nothing else counts as a model too, since reading it as one says what is wrong.
    Model,
    Capture,
    Record,
    /// The folder of a program or of a Python environment.
    Application,
    /// One that has models at its top too.
    ApplicationWithModels,
    Library,
    Program,
    Script,
    Log,
}

impl PathKind {
    pub fn of(path: &Path) -> Self {
        let is_built_in = Builtin::meant_by(path).is_some();
        let path = &files::resolve(path);
        if is_built_in {
            Self::Model
        } else if path.is_dir() {
            Self::of_folder(path)
        } else if is_named_like_a_model(path) || !path.exists() {
            Self::Model
        } else if path.is_file() {
            Self::of_file(path)
        } else {
            // A pipe can be read only once.
            Self::Log
        }
    }

    /// A folder is not searched to say that it is none.
    pub fn is_a_log(path: &Path) -> bool {
        !files::resolve(path).is_dir() && Self::of(path) == Self::Log
    }

    fn of_folder(folder: &Path) -> Self {
        if watch::is_capture(folder) {
            return Self::Capture;
        }
        if is_a_record(&folder.join(record::NAME)) {
            return Self::Record;
        }
        let has_models = has_test_data(folder) || !models_in(folder).is_empty();
        match (doctor::what_is_in(folder), has_models) {
            (Holds::Runtime, true) => Self::ApplicationWithModels,
            (Holds::Runtime | Holds::OtherCode, false) => Self::Application,
            _ => Self::Model,
        }
    }

    fn of_file(file: &Path) -> Self {
        let name = files::name_of(file);
        let head = head_of(file);
        if is_library(&name) || is_python_extension(&name) || name.ends_with(".node") {
            Self::Library
        } else if Binary::read(file).is_ok() {
            Self::Program
        } else if head.starts_with("#!") || pattern!(r"(?i)\.(pyw?|sh|bat|cmd|ps1|[cm]?js|jar)$").is_match(&name) {
            Self::Script
        } else if name == record::NAME || is_a_record(file) {
            Self::Record
        } else if pattern!(r"(?i)\.(txt|log)$").is_match(&name) || (is_text(&head) && !is_a_models_text(&name, &head)) {
            Self::Log
        } else {
            Self::Model
        }
    }
}

/// The folder that one of epbench's own reports stands for.
pub fn folder_behind(path: &Path) -> Option<PathBuf> {
    let name = files::name_of(path);
    let folder = files::folder_of(path);
    let stands_for_it = match &name[..] {
        PAGE | SUMMARY => matches!(PathKind::of(folder), PathKind::Capture | PathKind::Record),
        record::NAME => watch::is_capture(folder),
        _ => false,
    };
    (stands_for_it && path.is_file()).then(|| folder.to_owned())
}

/// One that is damaged still begins as a record does, and one whose keys were sorted still opens.
fn is_a_record(file: &Path) -> bool {
    let head = head_of(file);
    record::begins_one(&head) || (head.trim_start().starts_with('{') && record::read(file).is_ok())
}

fn head_of(file: &Path) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(file).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut bytes));
    text::decode(&bytes).into_owned()
}

/// Another framework's model, or what a download has left in a model's place.
fn is_a_models_text(name: &str, head: &str) -> bool {
    pattern!(r"(?i)\.(ya?ml|onnxtxt|prototxt|pbtxt|param)$").is_match(name) || other_format(head.as_bytes()).is_some()
}

/// A log has colour codes, progress bars, and the zeros of lines in UTF-16. A model begins with a backspace.
fn is_text(head: &str) -> bool {
    pattern!(r"\A[^\x00\x08][^\x01-\x06\x0e-\x1a\x1c-\x1f]*\z").is_match(head) && !head.contains("\0\0\0")
}
