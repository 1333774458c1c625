//! Installs packages into the cache through the user's own pip or uv, so that their mirror, proxy
//! and certificates apply.

use std::fs::File;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::nvidia::{self, CudaMajor};
use super::pins::{PYTHON, Package};
use super::{damage, shipped};
use crate::error::Result;
use crate::failure::{Code, Failure};
use crate::progress::Progress;
use crate::text::{list, units};
use crate::{cache, files, interrupt};

const ASK_ABOVE_BYTES: u64 = 200_000_000;
pub const FOLDER: &str = "packages";

#[derive(Debug, Clone, Copy)]
pub struct Fetcher {
    pub policy: DownloadPolicy,
    pub progress: Progress,
}

/// Whether it may download.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DownloadPolicy {
    Never,
    /// It asks before a large download.
    AskIfLarge,
    /// It asks on a terminal. With none, the command itself has asked for the download.
    AskIfLargeOnATerminal,
    /// The user has agreed to whatever is needed.
    Agreed,
    /// The user has asked for this very download.
    Always,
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
    let python = if package.python == PYTHON { String::new() } else { format!("-python3.{}", package.python) };
    format!("{}-{}-{}{python}", package.name, package.version, package.host)
}

fn folder_of(package: &Package) -> PathBuf {
    folder_named(&folder_name(package))
}

/// A package's folder is in the cache, unless it came with epbench.
fn folder_named(name: &str) -> PathBuf {
    shipped::package(name).filter(|folder| is_whole(folder)).unwrap_or_else(|| cache::root().join(FOLDER).join(name))
}

pub fn is_cached(package: &Package) -> bool {
    is_whole(&folder_of(package))
}

/// A folder gets its name only once it is complete, but it can be damaged later.
fn is_whole(folder: &Path) -> bool {
    folder.is_dir() && damage::of(folder).is_none()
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
        let builds = absent.iter().any(|package| package.is_source());
        let size = units::size(bytes) + if builds { nvidia::SOURCE_SIZE } else { "" };
        let damage = absent.iter().find_map(|package| {
            Some(format!("{package} is damaged in the cache ({})", damage::of(&folder_of(package))?))
        });
        if self.policy == DownloadPolicy::Never {
            let lack = damage.unwrap_or(format!("{first} is not in the cache"));
            let failure = Code::NotInstalled.because(format!("{lack} and --offline is set"));
            return Err(failure.run(order.command(), " first, or give --runtime").into());
        }
        if let Some(damage) = &damage {
            self.progress.warn(format!("{damage}, and has to be fetched again"));
        }
        let question = format!("{} needs a download of {size}. Fetch it now?", order.provider);
        let asks = match self.policy {
            DownloadPolicy::AskIfLarge => true,
            DownloadPolicy::AskIfLargeOnATerminal => self.progress.can_ask(),
            DownloadPolicy::Never | DownloadPolicy::Agreed | DownloadPolicy::Always => false,
        };
        if asks && (bytes > ASK_ABOVE_BYTES || builds) && !self.progress.agrees(&question) {
            interrupt::check()?;
            let failure = Code::NotInstalled.because(damage.unwrap_or("the libraries are not installed".to_owned()));
            return Err(failure.run(order.command(), &format!(" ({size})")).into());
        }
        self.progress.say(format!("Fetching {} ({size})", list(absent.iter().map(ToString::to_string))));
        Ok(())
    }

    pub fn install(self, package: &Package) -> Result<PathBuf> {
        let hash = package.sha256.map(|hash| format!(" --hash=sha256:{hash}")).unwrap_or_default();
        let client = || {
            if package.is_source() {
                self.progress.say(format!("{package} {}", nvidia::SOURCE_REMARK));
            } else if package.sha256.is_none() {
                self.progress.warn(format!("{package} is newer than this epbench, so it has no pinned hash"));
            }
            Ok(Client::find()?.command(package))
        };
        let pins = format!("{}=={}{hash}\n", package.name, package.version);
        self.unpack(&folder_name(package), &pins, client, |said| {
            if package.is_source() {
                nvidia::by_hand(package)
            } else {
                failure(package, said).fix("check the network and its settings, or give --runtime")
            }
        })
    }

    /// The folder `name`, with the packages that this Python imports from it. `epbench setup` calls them `what`.
    pub fn install_for(self, python: &Path, name: &str, pins: &str, what: &str) -> Result<PathBuf> {
        const TOOLS: &str = "ONNX Runtime's Python tools";
        if self.policy == DownloadPolicy::Never && !is_whole(&folder_named(name)) {
            let failure = Code::NotInstalled.because(format!("{TOOLS} are not in the cache and --offline is set"));
            return Err(failure.run(format!("epbench setup {what}"), " first").into());
        }
        let client = || {
            self.progress.say(format!("Fetching {TOOLS}"));
            let bundled = Client::pip(python.to_owned(), MODULE).map_or_else(Client::find, Ok)?;
            let mut command = bundled.installer();
            if !matches!(&bundled, Client::Pip(program, _) if program == python) {
                command.env("PIP_PYTHON", python).env("UV_PYTHON", python);
            }
            command.args(["--require-hashes", "--only-binary=:all:", "--quiet"]);
            Ok(command)
        };
        self.unpack(name, pins, client, |said| failure(TOOLS, said).fix("check the network, or give model=FILE"))
    }

    fn unpack(
        self,
        name: &str,
        pins: &str,
        client: impl FnOnce() -> Result<Command>,
        failure: impl FnOnce(&[u8]) -> Failure,
    ) -> Result<PathBuf> {
        let target = folder_named(name);
        if is_whole(&target) {
            return Ok(target);
        }
        let _turn = wait_for_turn(&cache::folder(FOLDER)?.join(format!("{name}.lock")), self.progress)?;
        if is_whole(&target) {
            return Ok(target);
        }
        let mut command = client()?;
        let scratch = cache::Scratch::new()?;
        let unpacked = scratch.path().join("unpacked");
        command.arg("--target").arg(&unpacked).arg("-r").arg(scratch.write("requirements.txt", pins.as_bytes())?);
        // Several gigabytes would not fit in a /tmp that lives in memory.
        command.env("TMPDIR", scratch.subfolder("tmp")?);
        // Only a terminal shows the client's progress. Under Wine, Python cannot write to a file of Linux's.
        let is_shown = matches!(self.progress, Progress::Stderr);
        if is_shown && std::io::stderr().is_terminal() {
            command.stdout(std::io::stderr()).stderr(Stdio::inherit())
        } else {
            command.stdout(Stdio::null()).stderr(Stdio::piped())
        };
        let ended = crate::os::spawn_tied(command.stdin(Stdio::null())).and_then(|child| child.wait_with_output());
        if let Some(ended) = ended.as_ref().ok()
            && is_shown
        {
            let _ = std::io::stderr().write_all(&ended.stderr);
        }
        interrupt::check()?;
        if !ended.as_ref().is_ok_and(|ended| ended.status.success()) {
            return Err(failure(&ended.map(|ended| ended.stderr).unwrap_or_default()).into());
        }
        if target.is_dir() {
            cache::remove(&target)?;
        }
        files::rename(&unpacked, &target).map_err(|cause| cache::unwritable(&target, cause))?;
        Ok(target)
    }
}

fn wait_for_turn(path: &Path, progress: Progress) -> Result<File> {
    let lock = File::create(path).map_err(|cause| cache::unwritable(path, cause))?;
    let busy = || matches!(lock.try_lock(), Err(std::fs::TryLockError::WouldBlock));
    if busy() {
        progress.say("Waiting for another epbench that is fetching the same package");
        while busy() {
            interrupt::check()?;
            std::thread::sleep(Duration::from_millis(200));
        }
    }
    Ok(lock)
}

/// `printed` is what the client said, unless the user has seen that.
fn failure(what: impl std::fmt::Display, printed: &[u8]) -> Failure {
    let printed = String::from_utf8_lossy(printed);
    let said = printed.trim().lines().last().unwrap_or("the package client's message is above");
    Code::FetchFailed.because(format!("cannot fetch {what} ({said})"))
}

const MODULE: &[&str] = &["-m", "pip"];
/// Whatever `PYTHONHOME` and `PYTHONPATH` say, since they are for another Python.
const ISOLATED_MODULE: &[&str] = &["-I", "-m", "pip"];

enum Client {
    /// The program, and the arguments that make it pip.
    Pip(PathBuf, &'static [&'static str]),
    Uv(PathBuf),
}

impl Client {
    /// Windows has a "python" that only opens the Store, and Debian one without pip.
    fn pip(program: PathBuf, prefix: &'static [&'static str]) -> Option<Self> {
        let said = Command::new(&program).args(prefix).arg("--version").stdin(Stdio::null()).output().ok()?;
        said.status.success().then_some(Self::Pip(program, prefix))
    }

    fn find() -> Result<Self> {
        let forms = [("pip", &[][..]), ("pip3", &[]), ("python3", MODULE), ("python", MODULE), ("py", MODULE)];
        let pip = forms.into_iter().find_map(|(name, prefix)| Self::pip(which::which(name).ok()?, prefix));
        // Before uv, which needs a Python too.
        let pip = pip.or_else(|| Self::pip(shipped::python()?, ISOLATED_MODULE));
        pip.or_else(|| which::which("uv").ok().map(Self::Uv)).ok_or_else(|| {
            let fix = "install Python from https://www.python.org/downloads/, or give a runtime that you have with \
                --runtime; from epbench's archive, unpack all of it";
            Code::FetchFailed.because("fetching a runtime needs pip or uv, and neither was found").fix(fix).into()
        })
    }

    fn installer(&self) -> Command {
        let mut command;
        match self {
            Self::Pip(program, prefix) => {
                command = Command::new(program);
                command.args(*prefix).args(["install", "--no-compile", "--no-user", "--disable-pip-version-check"]);
                command.envs([("PIP_REQUIRE_VIRTUALENV", "0"), ("PIP_ROOT_USER_ACTION", "ignore")]);
            }
            Self::Uv(program) => {
                command = Command::new(program);
                command.args(["pip", "install", "--link-mode=copy"]).env("MACOSX_DEPLOYMENT_TARGET", "15.0");
            }
        }
        command.arg("--no-deps");
        command
    }

    fn command(&self, package: &Package) -> Command {
        let platform = match self {
            // Before 24.2, pip holds a wheel against the Python that runs pip, whatever `--python-version` says.
            Self::Pip(..) => {
                vec!["--platform".to_owned(), package.tag.to_owned(), "--ignore-requires-python".to_owned()]
            }
            Self::Uv(_) => vec!["--python-platform".to_owned(), uv_platform(package)],
        };
        let mut command = self.installer();
        command.args(package.sha256.map(|_| "--require-hashes"));
        if !package.is_source() {
            command.args(["--only-binary=:all:", "--python-version", &format!("3.{}", package.python)]).args(platform);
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
