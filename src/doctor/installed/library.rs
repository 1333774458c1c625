//! One library that a loader would come to.

use std::path::PathBuf;

use crate::binary::Binary;

/// When a library is loaded.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Moment {
    /// It is loaded by its full path, as the runtime and a provider are.
    Start,
    /// It is loaded with the library that needs it.
    Import,
    /// It is loaded at its first use, which any model comes to.
    Use,
    /// It is loaded at its first use by ONNX Runtime's own search, which leaves out the current and the Windows folder.
    GuardedUse,
    /// It is loaded at a use that most models never come to.
    RareUse,
}

#[derive(Debug)]
pub struct InstalledLibrary {
    pub name: String,
    pub path: PathBuf,
    pub binary: Binary,
    pub moment: Moment,
    /// The library that first asked for it.
    pub parent: Option<usize>,
    /// The loader would not find it here, but it is followed so that every problem is seen.
    pub off_path: bool,
    /// The copies that come after it on the search path.
    pub hidden: Vec<PathBuf>,
}
