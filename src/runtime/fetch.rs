//! Installs packages into the cache through the user's own pip or uv, so that their mirror, proxy
//! and certificates apply.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::nvidia::CudaMajor;
use super::pins::Package;
use crate::error::{Error, Result};
use crate::text::{list, units};
use crate::{cache, interrupt, progress};

const ASK_ABOVE_BYTES: u64 = 200_000_000;
/// Any Python's wheel holds the same libraries; the pins are this one's.
const PYTHON: &str = "3.12";
pub const FOLDER: &str = "packages";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fetcher {
    Offline,
    /// Asks before a large download.
    Careful,
    /// The user has asked for the download.
    Willing,
}

/// What `epbench setup` has to be told to fetch the same packages.
#[derive(Debug, Clone, Copy)]
pub struct Order<'a> {
    pub provider: &'a str,
    pub version: Option<&'a str>,
    pub cuda: Option<CudaMajor>,
}

impl Order<'_> {
    fn command(&self) -> String {
        let version = self.version.map(|version| format!(" --runtime {version}")).unwrap_or_default();
        let cuda = self.cuda.map(|major| format!(" --cuda {}", major as u32)).unwrap_or_default();
        format!("epbench setup {}{version}{cuda}", self.provider)
    }
}

fn folder_name(package: &Package) -> String {
    format!("{}-{}-{}", package.name, package.version, package.host)
}

/// A folder gets its name only once it is complete.
pub fn is_cached(package: &Package) -> bool {
    cache::root().join(FOLDER).join(folder_name(package)).is_dir()
}

impl Fetcher {
    /// The folder of each package, fetched if need be.
    pub fn ensure(self, packages: &[Package], order: &Order) -> Result<Vec<PathBuf>> {
        self.agree(packages, order)?;
        packages.iter().map(|package| self.install(package)).collect()
    }

    /// Says what would be downloaded, and fails unless that is allowed.
    pub fn agree(self, packages: &[Package], order: &Order) -> Result<()> {
        let absent: Vec<_> = packages.iter().filter(|package| !is_cached(package)).collect();
        let Some(first) = absent.first() else { return Ok(()) };
        let bytes = absent.iter().map(|package| package.bytes).sum();
        let tensorrt = absent.iter().any(|package| package.is_source());
        let size = units::size(bytes) + if tensorrt { ", plus several GB for TensorRT" } else { "" };
        let (provider, setup) = (order.provider, order.command());
        if self == Self::Offline {
            return Err(Error::unavailable(format!(
                "{first} is not in the cache and --offline is set; run `{setup}` first, or give --runtime"
            )));
        }
        let large = bytes > ASK_ABOVE_BYTES || tensorrt;
        if self == Self::Careful
            && large
            && progress::confirm(&format!("{provider} needs a download of {size}. Fetch it now?")) != Some(true)
        {
            interrupt::check()?;
            return Err(Error::unavailable(format!("its libraries are not installed; run `{setup}` ({size})")));
        }
        progress::say(format!("Fetching {} ({size})", list(absent.iter().map(ToString::to_string))));
        Ok(())
    }

    pub fn install(self, package: &Package) -> Result<PathBuf> {
        let name = folder_name(package);
        let target = cache::root().join(FOLDER).join(&name);
        if target.is_dir() {
            return Ok(target);
        }
        let _turn = wait_for_turn(&cache::folder(FOLDER)?.join(format!("{name}.lock")))?;
        if target.is_dir() {
            return Ok(target);
        }
        if package.is_source() {
            progress::say(format!(
                "{package} is a small source package whose hash is checked. Its build tools, and the real wheel that they download from NVIDIA, are not hash-checked by epbench."
            ));
        } else if package.sha256.is_none() {
            progress::warn(format!("{package} is newer than this epbench, so it has no pinned hash"));
        }
        let scratch = cache::Scratch::new()?;
        let hash = package.sha256.map(|hash| format!(" --hash=sha256:{hash}")).unwrap_or_default();
        let requirements =
            scratch.write("requirements.txt", format!("{}=={}{hash}\n", package.name, package.version).as_bytes())?;
        let unpacked = scratch.path().join("unpacked");
        let mut command = Client::find()?.command(package);
        command.arg("--target").arg(&unpacked).arg("-r").arg(requirements);
        // Several gigabytes would not fit in a /tmp that lives in memory.
        command.env("TMPDIR", scratch.subfolder("tmp")?);
        let status = command.stdin(Stdio::null()).stdout(std::io::stderr()).status();
        interrupt::check()?;
        if !status.is_ok_and(|status| status.success()) {
            return Err(failure(package));
        }
        std::fs::rename(&unpacked, &target).map_err(|cause| cache::unwritable(&target, cause))?;
        Ok(target)
    }
}

fn wait_for_turn(path: &Path) -> Result<File> {
    let lock = File::create(path).map_err(|cause| cache::unwritable(path, cause))?;
    let busy = || matches!(lock.try_lock(), Err(std::fs::TryLockError::WouldBlock));
    if busy() {
        progress::say("Waiting for another epbench that is fetching the same package");
        while busy() {
            interrupt::check()?;
            std::thread::sleep(Duration::from_millis(200));
        }
    }
    Ok(lock)
}

fn failure(package: &Package) -> Error {
    Error::unavailable(if package.is_source() {
        let major = package.version.split('.').next().unwrap_or_default();
        let cuda = package.name.trim_start_matches("tensorrt-cu").trim_end_matches("-libs");
        format!(
            "cannot fetch {package}, whose build step downloads from NVIDIA. To install it by hand: download TensorRT {major} for CUDA {cuda} \
             from https://developer.nvidia.com/tensorrt, unpack it, and add --lib-dir with the folder that holds its nvinfer library"
        )
    } else {
        format!(
            "cannot fetch {package} (the package client's message is above); check the network and its settings, or give --runtime"
        )
    })
}

enum Client {
    /// The program, and the arguments that make it pip.
    Pip(PathBuf, &'static [&'static str]),
    Uv(PathBuf),
}

impl Client {
    fn find() -> Result<Self> {
        const MODULE: &[&str] = &["-m", "pip"];
        let forms = [("pip", &[][..]), ("pip3", &[]), ("python3", MODULE), ("python", MODULE), ("py", MODULE)];
        // Windows has a "python" that only opens the Store, and Debian one without pip.
        let pip = forms.into_iter().find_map(|(name, prefix)| {
            let program = which::which(name).ok()?;
            let works = Command::new(&program)
                .args(prefix)
                .arg("--version")
                .stdin(Stdio::null())
                .output()
                .ok()?
                .status
                .success();
            works.then_some(Self::Pip(program, prefix))
        });
        pip.or_else(|| which::which("uv").ok().map(Self::Uv)).ok_or_else(|| {
            Error::unavailable(
                "fetching a runtime needs pip or uv, and neither was found; install Python from https://www.python.org/downloads/ \
                 or uv from https://docs.astral.sh/uv/, or give a runtime that you have with --runtime",
            )
        })
    }

    fn command(&self, package: &Package) -> Command {
        let mut command;
        let platform = match self {
            Self::Pip(program, prefix) => {
                command = Command::new(program);
                command.args(*prefix).args(["install", "--no-compile", "--no-user", "--disable-pip-version-check"]);
                command.envs([("PIP_REQUIRE_VIRTUALENV", "0"), ("PIP_ROOT_USER_ACTION", "ignore")]);
                ["--platform".to_owned(), package.tag.to_owned()]
            }
            Self::Uv(program) => {
                command = Command::new(program);
                command.args(["pip", "install", "--link-mode=copy"]).env("MACOSX_DEPLOYMENT_TARGET", "15.0");
                ["--python-platform".to_owned(), uv_platform(package)]
            }
        };
        command.arg("--no-deps").args(package.sha256.map(|_| "--require-hashes"));
        if !package.is_source() {
            command.args(["--only-binary=:all:", "--python-version", PYTHON]).args(platform);
        }
        command
    }
}

fn uv_platform(package: &Package) -> String {
    match package.host.split_once('-').unwrap_or_default() {
        ("windows", arch) => format!("{arch}-pc-windows-msvc"),
        ("macos", arch) => format!("{arch}-apple-darwin"),
        (_, arch) => format!("{arch}-manylinux_2_35"),
    }
}
