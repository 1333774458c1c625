//! ONNX Runtime's Python tools, fetched for a Python of the user's. Nothing is installed into that Python.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::Result;
use crate::failure::Code;
use crate::runtime::fetch::Fetcher;
use crate::runtime::shipped;

/// What `epbench setup` calls them.
pub const NAME: &str = "convert";
pub const PINS: &str = include_str!("requirements.txt");
/// Prints the interpreter, and what tells its wheels from another's.
const ABOUT: &str = "import json, sys, sysconfig; assert sys.version_info >= (3, 10); \
    print(json.dumps([sys.executable, sys.implementation.cache_tag + '-' + sysconfig.get_platform()]))";

#[derive(Debug, Clone)]
pub struct Tools {
    pub python: PathBuf,
    pub folder: PathBuf,
}

impl Tools {
    pub fn ensure(fetcher: Fetcher) -> Result<Self> {
        let forms: [&[&str]; 4] =
            [&["python3"], &["python"], &["py"], &["uv", "run", "--no-project", "--offline", "python"]];
        let on_the_path = forms.into_iter().find_map(|words| interpreter(&which::which(words[0]).ok()?, &words[1..]));
        let (python, kind) = on_the_path.or_else(|| interpreter(&shipped::python()?, &[])).ok_or_else(|| {
            let failure =
                Code::NotInstalled.because("converting a model needs Python 3.10 or later, and none was found");
            failure.fix("install it from https://www.python.org/downloads/, or give an export with model=FILE")
        })?;
        let release = PINS.lines().filter_map(|line| line.strip_prefix("onnxruntime==")?.split(' ').next()).next_back();
        // Other pins need another folder.
        let pins = crc32fast::hash(PINS.as_bytes()) as u16;
        let name = format!("{NAME}-{}-{kind}-{pins:04x}", release.unwrap_or_default());
        let folder = fetcher.install_for(Path::new(&python), &name, PINS, NAME)?;
        Ok(Self { python, folder })
    }

    pub fn are_in(folder: &Path) -> bool {
        folder.join("onnx").is_dir() && crate::files::name_of(folder).starts_with(NAME)
    }
}

fn interpreter(program: &Path, words: &[&str]) -> Option<(PathBuf, String)> {
    let said = Command::new(program).args(words).args(["-I", "-S", "-c", ABOUT]).stdin(Stdio::null()).output().ok()?;
    serde_json::from_slice(&said.stdout).ok()
}
