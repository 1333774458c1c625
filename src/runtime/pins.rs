//! The packages that epbench can fetch, each with its size and hash.

use std::env::consts::{ARCH, OS};
use std::fmt;

use crate::error::Result;
use crate::failure::Code;
use crate::provider::Packages;
use crate::text::list;

/// Any Python's wheel holds the same libraries, so this one's is fetched unless a program is to import it.
pub const PYTHON: u32 = 12;
const PINS: &str = include_str!("pins.tsv");

/// One release of a package for one platform.
#[derive(Debug, Clone, PartialEq)]
pub struct Package {
    pub name: &'static str,
    pub version: String,
    /// The system that it is for, such as `linux-x86_64`.
    pub host: &'static str,
    /// The wheel's platform tag, or `source`.
    pub tag: &'static str,
    pub bytes: u64,
    /// A release that is newer than this table has no hash.
    pub sha256: Option<&'static str>,
    /// The minor version of the Python that its wheel is for.
    pub python: u32,
    /// The hashes of a runtime's wheels for other Pythons, as in `11:HASH 13:HASH`.
    other_pythons: &'static str,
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
        let [name, version, host, tag, bytes, hashes] = line.split('\t').collect::<Vec<_>>().try_into().ok()?;
        let (sha256, other_pythons) = hashes.split_once(' ').unwrap_or((hashes, ""));
        let version = version.to_owned();
        let bytes = bytes.parse().ok()?;
        Some(Package { name, version, host, tag, bytes, sha256: Some(sha256), python: PYTHON, other_pythons })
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

    /// Gives the same release as that Python imports it.
    pub fn for_python(self, python: Option<u32>) -> Result<Self> {
        let Some(python) = python.filter(|&python| python != self.python) else { return Ok(self) };
        if self.sha256.is_none() {
            return Ok(Self { python, ..self });
        }
        let pins = self.other_pythons.split(' ').filter_map(|pin| pin.split_once(':'));
        match pins.clone().find(|(minor, _)| minor.parse() == Ok(python)) {
            Some((_, sha256)) => Ok(Self { python, sha256: Some(sha256), ..self }),
            None => {
                let mut others: Vec<u32> = pins.filter_map(|(minor, _)| minor.parse().ok()).chain([PYTHON]).collect();
                others.sort();
                let others = list(others.iter().map(|minor| format!("3.{minor}")));
                let cause = format!("{self} has no wheel for Python 3.{python}, only for {others}");
                Err(Code::NoPackage
                    .because(cause)
                    .fix("use such a Python, or give another version with --runtime")
                    .into())
            }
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
    fn each_python_has_a_hash_of_its_own_or_no_wheel() {
        let package = Package::find("onnxruntime", "1.20.1", "linux-x86_64").unwrap();
        let hashes = [10, 11, 12, 13].map(|python| package.clone().for_python(Some(python)).unwrap().sha256.unwrap());
        assert!(crate::text::distinct(hashes).len() == 4 && hashes.iter().all(|hash| hash.len() == 64));
        let refusal = package.for_python(Some(8)).unwrap_err().to_string();
        assert!(refusal.contains("no wheel for Python 3.8, only for 3.10, 3.11, 3.12 and 3.13"), "{refusal}");
    }

    #[test]
    fn openvino_on_windows_brings_its_libraries() {
        let packages = &crate::provider::Provider::named("openvino").unwrap().packages;
        let packages = |host| Package::find("onnxruntime-openvino", "", host).unwrap().with_companion(packages);
        assert_eq!(packages("windows-x86_64")[1].to_string(), "openvino 2025.4.1");
        assert_eq!(packages("linux-x86_64").len(), 1);
    }
}
