//! The packages that epbench can fetch, each with its size and hash.

use std::env::consts::{ARCH, OS};
use std::fmt;

use crate::error::Result;
use crate::failure::Code;
use crate::provider::Packages;

/// Any Python's wheel holds the same libraries; the pins are this one's.
pub const PYTHON: u32 = 12;
const PINS: &str = include_str!("pins.tsv");

/// One release of a package for one platform.
#[derive(Debug, Clone, PartialEq)]
pub struct Package {
    pub name: &'static str,
    pub version: String,
    /// Such as `linux-x86_64`.
    pub host: &'static str,
    /// The wheel's platform tag, or `source`.
    pub tag: &'static str,
    pub bytes: u64,
    /// `None` for a release newer than this table, or for another Python.
    pub sha256: Option<&'static str>,
    /// The minor version of the Python that its wheel is for.
    pub python: u32,
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

pub fn this_host() -> String {
    format!("{OS}-{ARCH}")
}

/// Every pin, each package's oldest first.
pub fn all() -> impl Iterator<Item = Package> {
    PINS.lines().filter_map(|line| {
        let [name, version, host, tag, bytes, sha256] = line.split('\t').collect::<Vec<_>>().try_into().ok()?;
        let (version, bytes) = (version.to_owned(), bytes.parse().ok()?);
        Some(Package { name, version, host, tag, bytes, sha256: Some(sha256), python: PYTHON })
    })
}

/// The numbers in a version such as `1.17.1`.
pub fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map_while(|part| part.parse().ok()).collect()
}

impl Package {
    pub fn newest(name: &str) -> Result<Self> {
        Self::find(name, "", &this_host()).ok_or_else(|| {
            let failure = Code::NoPackage.because(format!("there is no {name} package for {}", this_host()));
            failure.fix("give a runtime that has the provider with --runtime").into()
        })
    }

    /// The release that the user named; `1.20` means its last patch.
    pub fn at(name: &str, version: &str) -> Result<Self> {
        if let Some(package) = Self::find(name, version, &this_host()) {
            return Ok(package);
        }
        let newest = Self::newest(name)?;
        if numbers(version) > numbers(&newest.version) {
            return Ok(Self { version: version.to_owned(), sha256: None, ..newest });
        }
        let known: Vec<_> =
            all().filter(|pin| pin.name == name && pin.host == newest.host).map(|pin| pin.version).collect();
        let failure = Code::NoPackage.because(format!("there is no {name} {version} to fetch"));
        Err(failure.fix(format!("choose one of {}, or give a folder", known.join(", "))).into())
    }

    /// The newest pin whose version starts with `prefix`.
    pub fn find(name: &str, prefix: &str, host: &str) -> Option<Self> {
        all()
            .filter(|pin| pin.name == name && pin.host == host && numbers(&pin.version).starts_with(&numbers(prefix)))
            .last()
    }

    /// The same release as that Python imports it.
    pub fn for_python(self, python: Option<u32>) -> Self {
        match python.filter(|&python| python != self.python) {
            Some(python) => Self { python, sha256: None, ..self },
            None => self,
        }
    }

    pub fn minor(&self) -> u32 {
        numbers(&self.version).get(1).copied().unwrap_or(0)
    }

    pub fn is_source(&self) -> bool {
        self.tag == "source"
    }

    /// This runtime, and the package that it cannot load without.
    pub fn with_companion(self, packages: &Packages) -> Vec<Self> {
        let companion = packages.companion.as_ref();
        let found =
            companion.and_then(|with| Self::find(with.name, (with.release)(self.minor(), self.host)?, self.host));
        std::iter::once(self).chain(found).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_version_means_its_last_patch() {
        let version = |prefix| Package::find("onnxruntime", prefix, "windows-x86_64").map(|pin| pin.version);
        assert_eq!(version("1.20").as_deref(), Some("1.20.1"));
        assert_eq!(version("1.2"), None);
    }

    #[test]
    fn openvino_on_windows_brings_its_libraries() {
        let own = &crate::provider::Provider::named("openvino").unwrap().packages;
        let packages = |host| Package::find("onnxruntime-openvino", "", host).unwrap().with_companion(own);
        assert_eq!(packages("windows-x86_64")[1].to_string(), "openvino 2025.4.1");
        assert_eq!(packages("linux-x86_64").len(), 1);
    }
}
