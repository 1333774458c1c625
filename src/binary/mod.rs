//! What a loader needs to know of a Windows or Linux library. Works on any host.

mod elf;
mod gpu_code;
mod pe;

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use serde::Serialize;

pub use self::gpu_code::GpuCode;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum System {
    Windows,
    Linux,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Arch {
    X86,
    X64,
    Arm,
    Arm64,
    Other,
}

#[derive(Debug, Clone)]
pub struct Binary {
    pub system: System,
    pub arch: Arch,
    pub needs: Vec<Need>,
    /// On Linux a versioned symbol is here as both `name` and `name@VERSION`; on Windows an ordinal as `#7`.
    pub exports: HashSet<String>,
    /// Linux only: symbols that any library of the process may supply.
    pub undefined: Vec<Undefined>,
    /// Linux only: the symbol versions that it defines.
    pub versions: Vec<String>,
    pub rpath: Vec<String>,
    pub runpath: Vec<String>,
    /// Windows only: from the version resource.
    pub file_version: Option<[u16; 4]>,
    pub linker_version: Option<(u8, u8)>,
    /// A .NET assembly, whose header does not say which processor it runs on.
    pub managed: bool,
    /// Where its string constants lie in the file.
    constants: Range<u64>,
    gpu_code: Range<u64>,
}

/// One library that a binary names.
#[derive(Debug, Clone, Default)]
pub struct Need {
    pub name: String,
    /// Loaded at the first call rather than with the binary.
    pub delayed: bool,
    /// Windows only: the functions taken from it.
    pub symbols: Vec<String>,
    /// Linux only: the symbol versions required of it.
    pub versions: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Undefined {
    pub name: String,
    /// The version asked for, and the library that is expected to define it.
    pub version: Option<(String, String)>,
}

impl System {
    /// `None` on macOS, whose libraries are not read.
    pub const HOST: Option<Self> = if cfg!(windows) {
        Some(Self::Windows)
    } else if cfg!(target_os = "linux") {
        Some(Self::Linux)
    } else {
        None
    };

    /// The file name of the library with this stem.
    pub fn library(self, stem: &str) -> String {
        match self {
            Self::Windows => format!("{stem}.dll"),
            Self::Linux => format!("lib{stem}.so"),
        }
    }
}

impl Arch {
    pub fn host() -> Self {
        match std::env::consts::ARCH {
            "x86" => Self::X86,
            "x86_64" => Self::X64,
            "arm" => Self::Arm,
            "aarch64" => Self::Arm64,
            _ => Self::Other,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::X86 => "32-bit x86",
            Self::X64 => "64-bit x86",
            Self::Arm => "32-bit Arm",
            Self::Arm64 => "64-bit Arm",
            Self::Other => "another processor",
        }
    }
}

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

    /// Of the file at `path`. `None` if it has none, or in a form that is not known.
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
        let (mut found, mut chunk) = (std::collections::BTreeSet::new(), Vec::new());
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

type Parsed = Result<Binary, Box<dyn std::error::Error>>;

fn text(bytes: &[u8]) -> String {
    // A damaged table can point every name at one endless string.
    String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]).into_owned()
}
