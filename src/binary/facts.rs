//! What a library's headers say: its system, its processor, and what it needs and offers.

use std::collections::HashSet;
use std::ops::Range;

use serde::Serialize;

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
    pub(super) constants: Range<u64>,
    pub(super) gpu_code: Range<u64>,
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

pub type Parsed = Result<Binary, Box<dyn std::error::Error>>;

pub fn text(bytes: &[u8]) -> String {
    // A damaged table can point every name at one endless string.
    String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]).into_owned()
}
