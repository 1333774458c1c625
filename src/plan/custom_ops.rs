//! Libraries of custom operators, and what has to be loaded before them.

use std::path::{Path, PathBuf};

use crate::binary::{Binary, System};
use crate::error::{Error, Result};
use crate::files;
use crate::text::{self, pattern};

#[derive(Default)]
pub struct CustomOps {
    pub libraries: Vec<String>,
    /// Python's library, for one that is also a Python module, as pip's `onnxruntime-extensions` is.
    pub preload: Vec<PathBuf>,
}

impl CustomOps {
    pub fn check(given: &[PathBuf]) -> Result<Self> {
        let mut found = Self::default();
        for path in given.iter().map(files::resolve) {
            let refuse = |why: &str| {
                Err(Error::input(format!(
                    "--custom-ops {}: {why}; give the .dll, .so or .dylib of the operators. For onnxruntime-extensions, \
                     `python -c \"import onnxruntime_extensions as e; print(e.get_library_path())\"` prints it",
                    path.display()
                )))
            };
            match Binary::read(&path) {
                Ok(binary) if !binary.exports.contains("RegisterCustomOps") => {
                    return refuse("it lacks RegisterCustomOps");
                }
                Err(why) if System::HOST.is_some() || !path.is_file() => return refuse(&why),
                _ => found.preload.extend(python_of(&path)),
            }
            found.libraries.push(path.to_string_lossy().into_owned());
        }
        Ok(found)
    }
}

/// The file in the installation that a module belongs to, or else the bare name, for the loader to find.
fn python_of(module: &Path) -> Option<PathBuf> {
    let name = files::name_of(module);
    let minor = &pattern!(r"\.(?:cpython-|cp)3(\d+t?)-").captures(&name)?[1];
    let library = match System::HOST {
        Some(System::Windows) => format!("python3{minor}.dll"),
        Some(System::Linux) => format!("libpython3.{minor}.so.1.0"),
        None => format!("libpython3.{minor}.dylib"),
    };
    // A virtual environment names the folder of its real interpreter.
    let home = module.ancestors().find_map(|folder| {
        let settings = std::fs::read(folder.join("pyvenv.cfg")).ok()?;
        Some(PathBuf::from(pattern!(r"(?m)^home\s*=\s*(.*?)\s*$").captures(&text::decode(&settings))?.get(1)?.as_str()))
    });
    let homes = home.iter().flat_map(|home| [home.clone(), files::folder_of(home).join("lib")]);
    let mut files = homes.chain(module.ancestors().map(Path::to_owned)).map(|folder| folder.join(&library));
    Some(files.find(|file| file.is_file()).unwrap_or(library.into()))
}
