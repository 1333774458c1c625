//! What a loader needs to know of a Windows or Linux library. Works on any host.

mod elf;
mod facts;
mod gpu_code;
mod pe;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use self::facts::text;
pub use self::facts::{Arch, Binary, Need, System};
pub use self::gpu_code::GpuCode;

/// A file's bytes, so that a 700 MB provider need not be read whole.
pub fn map(path: &Path) -> std::io::Result<memmap2::Mmap> {
    // SAFETY: the map is only read, with every bound checked. The file could only hurt by shrinking meanwhile.
    unsafe { memmap2::Mmap::map(&File::open(path)?) }
}

impl Binary {
    /// Reads the headers and tables. The error says what is wrong with the file.
    pub fn read(path: &Path) -> Result<Self, String> {
        // Opening a pipe or a device could wait for ever.
        if !std::fs::metadata(path).map_err(|cause| cause.to_string())?.is_file() {
            return Err("it is not a file".to_owned());
        }
        let data = map(path).map_err(|cause| cause.to_string())?;
        #[cfg(unix)]
        let _ = data.advise(memmap2::Advice::Random);
        match object::FileKind::parse(&*data) {
            Ok(object::FileKind::Pe32) => pe::read::<object::pe::ImageNtHeaders32>(&data),
            Ok(object::FileKind::Pe64) => pe::read::<object::pe::ImageNtHeaders64>(&data),
            Ok(object::FileKind::Elf32) => elf::read::<object::elf::FileHeader32<object::Endianness>>(&data),
            Ok(object::FileKind::Elf64) => elf::read::<object::elf::FileHeader64<object::Endianness>>(&data),
            _ if data.is_empty() => return Err("it is empty".to_owned()),
            _ => return Err("it is not a Windows or Linux library".to_owned()),
        }
        .map_err(|cause| format!("it is truncated or damaged ({cause})"))
    }

    pub fn runs_here(&self) -> bool {
        Some(self.system) == System::HOST && self.arch == Arch::host()
    }

    /// Reads the GPU code of the file at `path`. Gives `None` if it has none, or has it in a form that is not known.
    pub fn gpu_code(&self, path: &Path) -> Option<GpuCode> {
        let data = map(path).ok()?;
        #[cfg(unix)]
        let _ = data.advise(memmap2::Advice::Random);
        GpuCode::read(data.get(self.gpu_code.start.try_into().ok()?..self.gpu_code.end.try_into().ok()?)?)
    }

    /// The distinct matches of `pattern` among the string constants of the file at `path`: the
    /// only trace of the libraries that it opens at run time.
    pub fn strings(&self, path: &Path, pattern: &regex::bytes::Regex) -> Vec<String> {
        const CHUNK: u64 = 1 << 20;
        const OVERLAP: u64 = 256;
        const MOST: u64 = 64 << 20;
        let Ok(mut file) = File::open(path) else { return Vec::new() };
        let end = self.constants.end.min(self.constants.start.saturating_add(MOST));
        let mut found = std::collections::BTreeSet::new();
        let mut chunk = Vec::new();
        for start in (self.constants.start..end).step_by(CHUNK as usize) {
            chunk.clear();
            let length = (CHUNK + OVERLAP).min(end - start);
            if file.seek(SeekFrom::Start(start)).and_then(|_| (&file).take(length).read_to_end(&mut chunk)).is_err() {
                break;
            }
            let matches = pattern.find_iter(&chunk).filter(|found| (found.start() as u64) < CHUNK);
            found.extend(matches.map(|found| text(found.as_bytes()).replace('\0', "")));
        }
        found.into_iter().collect()
    }
}
