//! Runs the binary in a scratch folder.

#[cfg(target_os = "linux")]
pub mod native;
#[cfg(target_os = "linux")]
pub mod null_device;
pub mod tools;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// Kept between test runs, for what has to be downloaded.
pub fn kept(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A folder to work in, which holds the test models.
pub struct Desk(TempDir);

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Desk {
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        for model in std::fs::read_dir(in_repository("tests/data/models")).unwrap().flatten() {
            std::fs::copy(model.path(), desk.path(model.file_name())).unwrap();
        }
        desk
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    pub fn copy(&self, from: &str, name: &str) -> PathBuf {
        self.write(name, std::fs::read(in_repository(from)).unwrap())
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Makes a program of a listing, with the `ort` that this test was built on.
    #[cfg(target_os = "linux")]
    pub fn compile_rust(&self, listing: &str) -> PathBuf {
        let built = std::env::current_exe().unwrap().with_file_name("");
        let is_ort = |file: &std::fs::DirEntry| {
            file.file_name().to_str().is_some_and(|name| name.starts_with("libort-") && name.ends_with(".rlib"))
        };
        let ort = built
            .read_dir()
            .unwrap()
            .flatten()
            .filter(is_ort)
            .max_by_key(|file| file.metadata().unwrap().modified().unwrap());
        let source = self.write(
            "paste.rs",
            format!("fn main() -> Result<(), Box<dyn std::error::Error>> {{\n{listing}\nOk(())\n}}"),
        );
        let mut rustc = Command::new("rustc");
        rustc.arg(source).args(["--edition=2024", "--extern"]).arg(format!("ort={}", ort.unwrap().path().display()));
        rustc.arg("-L").arg(built).arg("--out-dir").arg(self.path("")).done().exits(0);
        self.path("paste")
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_epbench"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).env_remove("ORT_DYLIB_PATH");
        command.env("EPBENCH_CACHE", kept("cache")).env("HF_HOME", kept("hub")).env_remove("HF_HUB_CACHE");
        command.env("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1");
        // A watched program would else send telemetry, and wait up to 30 s for that when it ends.
        command.env("ORT_DISABLE_TELEMETRY", "1");
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        self.command(arguments).done()
    }

    pub fn run_with(&self, arguments: &str, last: impl AsRef<OsStr>) -> Output {
        self.command(arguments).arg(last).done()
    }

    /// The document of a command that must succeed.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --json")).exits(0).json()
    }
}

pub trait Done {
    fn done(&mut self) -> Output;
}

impl Done for Command {
    fn done(&mut self) -> Output {
        self.output().unwrap_or_else(|cause| panic!("{self:?}: {cause}")).into()
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let shown: String = self.stdout.chars().take(3000).collect();
        assert_eq!(self.code, code, "{}\n{shown}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}\n{}\n{}", self.stderr, self.stdout))
    }

    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        assert!(
            // A paragraph may be broken at any space.
            [&self.stdout, &self.stderr]
                .iter()
                .any(|text| text.contains(part) || text.replace("\n  ", " ").contains(part)),
            "no {part:?} in\n{}\n{}",
            self.stderr,
            self.stdout
        );
        self
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

/// One text field of every item. A field within another is named as `setup/precision`.
#[track_caller]
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    items(list)
        .iter()
        .map(|item| item.pointer(&format!("/{field}")).and_then(Value::as_str).unwrap_or("null"))
        .collect()
}

/// The cause and the fix of a candidate's failure.
pub fn why_not(candidate: &Value) -> Value {
    let [cause, fix] = ["cause", "fix"].map(|part| candidate["failure"][part].as_str().unwrap_or_default());
    let between = if cause.ends_with('.') { " " } else { "; " };
    if fix.is_empty() { cause.into() } else { format!("{cause}{between}{fix}").into() }
}

/// The recommendation, and then its reasons.
#[cfg(target_os = "linux")]
#[track_caller]
pub fn opening(record: &Value) -> Value {
    [&record["recommendation"]].into_iter().chain(items(&record["reasons"])).cloned().collect()
}

pub fn finding<'a>(record: &'a Value, code: &str) -> Option<&'a Value> {
    items(&record["findings"]).iter().find(|finding| finding["code"] == code)
}

#[track_caller]
pub fn holds(value: &Value, part: &str) {
    assert!(value.as_str().is_some_and(|text| text.contains(part)), "no {part:?} in {value}");
}
