//! The recorder's files, in a temporary folder for one run, and the variables that lead a program to them.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::bytecode::Bytecode;
use crate::binary::Binary;
use crate::error::Result;
use crate::recorder::{Refusal, variable};
use crate::{cache, files, os};

const LIBRARY: &str = if cfg!(windows) { "epbench_recorder.dll" } else { "epbench_recorder.so" };
const START: &str = "epbench_start.py";
const NODE_SCRIPT: &str = "epbench_sample.cjs";
pub const LIBRARY_BYTES: &[u8] = include_bytes!(env!("EPBENCH_RECORDER"));
const FILES: [(&str, &[u8]); 8] = [
    (NODE_SCRIPT, include_bytes!("../../recorder/node/epbench_sample.cjs")),
    (LIBRARY, LIBRARY_BYTES),
    ("sitecustomize.py", include_bytes!("../../recorder/python/sitecustomize.py")),
    (START, include_bytes!("../../recorder/python/epbench_start.py")),
    ("epbench_record.py", include_bytes!("../../recorder/python/epbench_record.py")),
    ("epbench_rebind.py", include_bytes!("../../recorder/python/epbench_rebind.py")),
    ("epbench_steer.py", include_bytes!("../../recorder/python/epbench_steer.py")),
    ("epbench_twins.py", include_bytes!("../../recorder/python/epbench_twins.py")),
];

pub struct Kit {
    folder: TempDir,
    pub bytecode: Bytecode,
    /// Any user can write it, since a program may become another. Only the program is told its name.
    missed: PathBuf,
}

impl Kit {
    pub fn unpack() -> Result<Self> {
        let temporary = files::resolve(std::env::temp_dir());
        let others = if cfg!(unix) { vec![PathBuf::from("/var/tmp"), cache::root()] } else { Vec::new() };
        let parent = [temporary.clone()].into_iter().chain(others).find(|folder| os::can_preload_from(folder));
        let parent = parent.unwrap_or(temporary);
        Self::unpack_in(&parent).map_err(|cause| cache::unwritable(&parent, cause))
    }

    fn unpack_in(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("epbench-watch-").tempdir_in(parent)?;
        FILES.iter().try_for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes))?;
        let missed = tempfile::Builder::new().prefix("missed-").rand_bytes(24).tempfile_in(&folder)?.keep()?.1;
        std::fs::write(&missed, 0u64.to_ne_bytes())?;
        // Other users may reach what is in it, if they know its name.
        os::set_mode(folder.path(), 0o711).and_then(|()| os::set_mode(&missed, 0o666))?;
        FILES.iter().try_for_each(|(name, _)| os::set_mode(&folder.path().join(name), 0o644))?;
        let sources: Vec<_> = FILES.into_iter().filter(|(name, _)| name.ends_with(".py")).collect();
        Ok(Self { bytecode: Bytecode::restore(folder.path(), &sources), folder, missed })
    }

    pub fn library(&self) -> PathBuf {
        self.folder.path().join(LIBRARY)
    }

    pub fn python_start(&self) -> PathBuf {
        self.folder.path().join(START)
    }

    pub fn node_script(&self) -> PathBuf {
        self.folder.path().join(NODE_SCRIPT)
    }

    pub fn lead(&self, program: &mut Command) -> std::result::Result<(), std::env::JoinPathsError> {
        let path = os::with_folders_first("PYTHONPATH", [self.folder.path().to_owned()])?;
        // An outer epbench's orders are not for this run.
        program.env("PYTHONPATH", path).env(variable::MISSED, &self.missed).env_remove(variable::STEERING);
        Ok(())
    }

    /// On Linux, has the program and its children preload the library. Gives why they will not.
    pub fn preload(&self, program: &mut Command) -> Option<Refusal> {
        if !cfg!(target_os = "linux") {
            return None;
        }
        // The loader would print an error, or fail, in a program of 32 bits or one with another C library.
        let is_foreign =
            |binary: Binary| !binary.runs_here() || binary.needs.iter().any(|need| need.name.contains("musl"));
        if Binary::read(program.get_program().as_ref()).is_ok_and(is_foreign) {
            return Some(Refusal::OtherMachine);
        }
        if !os::can_preload_from(self.folder.path()) {
            return Some(Refusal::Blocked);
        }
        // Last, since an allocator or a sanitizer wants to be first. That of an outer epbench would count calls twice.
        let earlier = std::env::var_os("LD_PRELOAD").unwrap_or_default();
        let mut list = OsString::new();
        for library in std::env::split_paths(&earlier).filter(|file| !file.ends_with(LIBRARY) && file != "") {
            list.extend([library.as_os_str(), ":".as_ref()]);
        }
        list.push(self.library());
        // AddressSanitizer ends a program in which any library comes before it.
        let mut sanitizer = OsString::from("verify_asan_link_order=0:");
        sanitizer.extend(std::env::var_os("ASAN_OPTIONS"));
        program.env("LD_PRELOAD", list).env("ASAN_OPTIONS", sanitizer);
        None
    }

    pub fn missed_calls(&self) -> u64 {
        std::fs::read(&self.missed).ok().and_then(|bytes| bytes.first_chunk().copied()).map_or(0, u64::from_ne_bytes)
    }

    /// Leaves the files for programs that still run. Their children would otherwise fail to find the library, and say
    /// so.
    pub fn leave(&mut self) {
        self.folder.disable_cleanup(true);
    }
}
