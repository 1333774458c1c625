//! What was installed with epbench: the archive's runtime and Python, or the Python of a wheel's environment.

use std::path::PathBuf;

use crate::files;

/// This folder lies beside the program, as `scripts/pack.py` makes it.
const FOLDER: &str = "epbench-files";

/// A link to the program is followed.
fn beside_epbench() -> Option<PathBuf> {
    let program = std::env::current_exe().ok()?;
    Some(
        files::folder_of(&program.read_link().map_or(program.clone(), |to| program.with_file_name("").join(to))).into(),
    )
}

/// The folder of that name, as the cache would have it.
pub fn package(name: &str) -> Option<PathBuf> {
    Some(beside_epbench()?.join(FOLDER).join(name))
}

pub fn python() -> Option<PathBuf> {
    let folder = beside_epbench()?;
    let [in_the_archive, in_an_environment] =
        if cfg!(windows) { [r"python\python.exe", "python.exe"] } else { ["python/bin/python3", "python3"] };
    let is_an_environment = folder.with_file_name("pyvenv.cfg").is_file();
    let pythons =
        [Some(folder.join(FOLDER).join(in_the_archive)), is_an_environment.then(|| folder.join(in_an_environment))];
    pythons.into_iter().flatten().find(|python| python.is_file())
}
