//! What some tests need besides Rust and pip or uv. `.ci/run` installs it all.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use super::{Done, kept};

/// Says that the test is skipped if `found` is nothing. In CI that fails it.
pub fn needed<T>(what: &str, found: Option<T>) -> Option<T> {
    if found.is_none() {
        assert!(std::env::var_os("EPBENCH_TEST_NO_SKIPS").is_none(), "this test needs {what}");
        // Written directly, because the harness hides what a passing test prints. `.ci/run` reads the line.
        let line = format!("SKIPPED {}: it needs {what}\n", std::thread::current().name().unwrap_or_default());
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
    found
}

pub fn program(names: &[&str]) -> Option<PathBuf> {
    needed(names[0], names.iter().find_map(|name| which::which(name).ok()))
}

/// The software Vulkan device, on which the WebGPU provider runs.
pub fn lavapipe() -> Option<()> {
    let file = std::env::var("VK_ICD_FILENAMES").ok().filter(|file| file.contains("lvp"));
    needed("Mesa's lavapipe 26, named by VK_ICD_FILENAMES", file).map(drop)
}

/// The folder for `NODE_PATH`.
#[cfg(target_os = "linux")]
pub fn node_modules() -> Option<std::ffi::OsString> {
    needed("onnxruntime-node, named by EPBENCH_TEST_NODE", std::env::var_os("EPBENCH_TEST_NODE"))
}

/// The converter's pins, which have a version of each package for each Python.
const PINS: &str = include_str!("../../../src/convert/requirements.txt");

/// A virtual environment with `onnxruntime` and its extensions, and its interpreter.
pub fn python() -> Option<(PathBuf, PathBuf)> {
    static MADE: LazyLock<Option<(PathBuf, PathBuf)>> = LazyLock::new(|| {
        let folder = kept("venv");
        let python = folder.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" });
        let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
        if !python.is_file() {
            ["python3", "python"].iter().find(|name| succeeds(Command::new(name).args(["-m", "venv"]).arg(&folder)))?;
        }
        let constraints = folder.join("constraints.txt");
        let without_hashes =
            PINS.lines().filter(|line| !line.contains("--hash")).map(|line| line.trim_end_matches('\\'));
        std::fs::write(&constraints, without_hashes.collect::<Vec<_>>().join("\n")).ok()?;
        let mut pip = Command::new(&python);
        pip.args(["-m", "pip", "install", "onnxruntime", "onnxruntime-extensions==0.15.2", "--constraint"])
            .arg(constraints);
        (pip.done().code == 0).then_some((folder, python))
    });
    needed("Python with venv and pip", MADE.clone())
}
