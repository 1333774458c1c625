//! The packages that epbench can fetch, each with its size and hash.

use std::env::consts::{ARCH, OS};
use std::fmt;

use crate::error::{Error, Result};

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
    /// `None` for a release newer than this table.
    pub sha256: Option<&'static str>,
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
        Some(Package { name, version: version.to_owned(), host, tag, bytes: bytes.parse().ok()?, sha256: Some(sha256) })
    })
}

/// The numbers in a version such as `1.17.1`.
pub fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map_while(|part| part.parse().ok()).collect()
}

impl Package {
    pub fn newest(name: &str) -> Result<Self> {
        Self::find(name, "", &this_host()).ok_or_else(|| {
            Error::unavailable(format!(
                "there is no {name} package for {}; give a runtime that has the provider with --runtime",
                this_host()
            ))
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
        Err(Error::unavailable(format!(
            "there is no {name} {version} to fetch; choose one of {}, or give a folder",
            known.join(", ")
        )))
    }

    /// The newest pin whose version starts with `prefix`.
    pub fn find(name: &str, prefix: &str, host: &str) -> Option<Self> {
        all()
            .filter(|pin| pin.name == name && pin.host == host && numbers(&pin.version).starts_with(&numbers(prefix)))
            .last()
    }

    pub fn minor(&self) -> u32 {
        numbers(&self.version).get(1).copied().unwrap_or(0)
    }

    pub fn is_source(&self) -> bool {
        self.tag == "source"
    }

    /// This package, and any that it cannot load without.
    pub fn with_companions(self) -> Vec<Self> {
        // The Windows wheel leaves OpenVINO itself out, and needs the release that it was built on.
        let openvino = match (self.name, self.minor()) {
            ("onnxruntime-openvino", minor) if self.host.starts_with("windows") => Self::find(
                "openvino",
                ["2025.0", "2025.1", "2025.3", "2025.4"][minor.clamp(21, 24) as usize - 21],
                self.host,
            ),
            _ => None,
        };
        std::iter::once(self).chain(openvino).collect()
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
        let packages = |host| Package::find("onnxruntime-openvino", "", host).unwrap().with_companions();
        assert_eq!(packages("windows-x86_64")[1].to_string(), "openvino 2025.4.1");
        assert_eq!(packages("linux-x86_64").len(), 1);
    }
}
