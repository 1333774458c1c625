//! Which runtime the user asked for.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::files;
use crate::text::pattern;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub enum Choice {
    #[default]
    Default,
    Version(String),
    Path(PathBuf),
}

impl Choice {
    pub fn parse(text: &str) -> Result<Self> {
        let path = files::resolve(text);
        if !text.is_empty() && path.exists() {
            return Ok(Self::Path(path));
        }
        match pattern!(r"^[vV]?(1\.(\d{1,3})(?:\.\d{1,3})?)$").captures(text.trim()) {
            Some(found) if found[2].parse().is_ok_and(|minor: u32| minor < 19) => Err(Error::input(format!(
                "ONNX Runtime {text} cannot be fetched: packages before 1.19 hold no library; unpack that release \
                 and give its folder to --runtime"
            ))),
            Some(found) => Ok(Self::Version(found[1].to_owned())),
            None => Err(Error::input(format!(
                "the runtime \"{text}\" does not exist; give an ONNX Runtime library, a folder that holds one, or a \
                 version such as 1.32.0"
            ))),
        }
    }

    pub fn version(&self) -> Option<&str> {
        if let Self::Version(version) = self { Some(version) } else { None }
    }

    /// `--runtime`, or else `ORT_DYLIB_PATH`.
    pub fn of(flag: Option<&str>) -> Result<Self> {
        match (flag, std::env::var("ORT_DYLIB_PATH").ok().filter(|path| !path.is_empty())) {
            (Some(text), _) => Self::parse(text),
            (None, Some(path)) => {
                Self::parse(&path).map_err(|error| Error::input(format!("ORT_DYLIB_PATH is set, but {error}")))
            }
            (None, None) => Ok(Self::Default),
        }
    }
}
