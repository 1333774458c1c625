//! Runs the Python scripts that do the converter's work.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::tools::Tools;
use crate::cache::{self, Scratch};
use crate::error::Result;
use crate::failure::{Code, Failure};
use crate::interrupt;
use crate::model::Model;

macro_rules! scripts {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("python/", $name)))),*] };
}

/// The first is run.
pub const SCRIPTS: [(&str, &str); 11] = scripts![
    "main.py",
    "convert.py",
    "departure.py",
    "rewrite.py",
    "activations.py",
    "affine.py",
    "attention.py",
    "check.py",
    "editing.py",
    "forms.py",
    "fusions.py"
];
/// One ONNX file holds at most 2 GB.
pub const LARGE_BYTES: u64 = 1_800_000_000;

/// Adds the model to `job`, and has the scripts do it. `failed` is given the name and the text of their error.
pub fn run(
    tools: &Tools,
    model: &Model,
    mut job: Value,
    timeout: Duration,
    scratch: &Scratch,
    failed: impl Fn(&str) -> Failure,
) -> Result<()> {
    let [error, log] = ["error", "log"].map(|name| scratch.path().join(name));
    job["source"] = json!(text(&model.path));
    job["weights"] = model.weights.iter().map(|file| text(file)).collect();
    job["is_large"] = json!(model.bytes > LARGE_BYTES);
    job["error"] = json!(text(&error));
    let scripts = SCRIPTS.iter().map(|(name, code)| scratch.write(name, code.as_bytes()));
    let scripts = scripts.collect::<Result<Vec<_>>>()?;
    let mut python = Command::new(&tools.python);
    // Neither the user's packages nor their PYTHONPATH may stand in for the pinned ones.
    python.args(["-I", "-S"]).arg(&scripts[0]).arg(&tools.folder);
    python.arg(scratch.write("job.json", job.to_string().as_bytes())?).current_dir(scratch.path());
    python.env("TMPDIR", scratch.subfolder("tmp")?).stdin(Stdio::null()).stdout(Stdio::null());
    python.stderr(File::create(&log).map_err(|cause| cache::unwritable(&log, cause))?);
    let mut child =
        crate::os::spawn_tied(&mut python).map_err(|cause| failed(&format!("Python did not start: {cause}")))?;
    let deadline = Instant::now() + timeout;
    while child.try_wait().is_ok_and(|ended| ended.is_none()) {
        if interrupt::requested() || Instant::now() > deadline {
            let _ = child.kill();
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    interrupt::check()?;
    match child.wait() {
        Ok(status) if status.success() => Ok(()),
        _ if Instant::now() > deadline => {
            Err(Code::TimedOut.because("its conversion timed out").fix("raise --timeout").into())
        }
        ended => {
            let status = ended.map_or_else(|cause| cause.to_string(), |status| status.to_string());
            let why = std::fs::read_to_string(error).unwrap_or(status);
            Err(failed(&why.split_whitespace().collect::<Vec<_>>().join(" ")).into())
        }
    }
}

pub fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
