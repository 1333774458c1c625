//! Makes a model's fp16 or int8 variant with ONNX Runtime's own Python tools, and keeps it in the cache.

mod tools;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::json;

pub use self::tools::{NAME, Tools};
use crate::cache::{self, Scratch};
use crate::error::Result;
use crate::failure::{Code, Failure};
use crate::model::{self, Model, Precision};
use crate::runtime::fetch::Fetcher;
use crate::runtime::store::VARIANTS;
use crate::text::shorten;
use crate::{files, interrupt};

const SCRIPT: &str = include_str!("convert.py");
/// One ONNX file holds at most 2 GB.
const LARGE_BYTES: u64 = 1_800_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Form {
    pub precision: Precision,
    /// Every zero point is zero.
    pub symmetric: bool,
}

/// One input of a calibrating call, whose values are in a file.
#[derive(Serialize)]
pub struct Tensor {
    pub name: String,
    /// As NumPy calls it.
    pub element: String,
    pub dims: Vec<usize>,
    pub file: PathBuf,
}

pub struct Converter {
    pub fetcher: Fetcher,
    pub timeout: Duration,
    /// Kept, so that they are fetched, or fail, only once.
    pub tools: Option<Result<Tools>>,
}

impl Converter {
    /// The variant from the cache, made if need be. Its name holds a hash of all that it is made from.
    pub fn variant(&mut self, model: &Model, form: Form, samples: &[Vec<Tensor>], scratch: &Scratch) -> Result<Model> {
        let tensors = || samples.iter().flatten();
        let shapes: Vec<_> = tensors().map(|tensor| (&tensor.name, &tensor.dims)).collect();
        let recipe = scratch.write("recipe", json!([SCRIPT, tools::PINS, form, shapes]).to_string().as_bytes())?;
        let sources = [&recipe, &model.path].into_iter().chain(&model.weights).chain(tensors().map(|one| &one.file));
        let hash = model::sha256(sources).map_err(|cause| crate::Error::unreadable(&model.path, cause))?;
        let stem = files::stem(model.name.as_ref());
        let name = format!("{}-{}-{}", stem.chars().take(50).collect::<String>(), form.precision.name(), &hash[..12]);
        let (folder, file) = (cache::folder(VARIANTS)?.join(&name), format!("{name}.onnx"));
        if let Ok(found) = Model::read(&folder.join(&file)) {
            return Ok(found);
        }
        let made = scratch.subfolder("made")?;
        self.convert(model, form, samples, &made.join(&file), scratch)?;
        if folder.is_dir() && Model::read(&folder.join(&file)).is_err() {
            cache::remove(&folder)?;
        }
        match std::fs::rename(&made, &folder) {
            // Another run may have made it meanwhile.
            Err(cause) if !folder.is_dir() => Err(cache::unwritable(&folder, cause)),
            _ => Model::read(&folder.join(file)).map_err(|error| failed(form, &error.to_string()).into()),
        }
    }

    fn convert(
        &mut self,
        model: &Model,
        form: Form,
        samples: &[Vec<Tensor>],
        target: &Path,
        scratch: &Scratch,
    ) -> Result<()> {
        let tools = self.tools.get_or_insert_with(|| Tools::ensure(self.fetcher)).clone()?;
        self.fetcher.progress.say(format!("Converting {} to {}", model.name, form.precision.name()));
        let [error, log] = ["error", "log"].map(|name| scratch.path().join(name));
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let job = json!({
            "source": text(&model.path), "target": text(target), "error": text(&error),
            "precision": form.precision, "symmetric": form.symmetric, "is_large": model.bytes > LARGE_BYTES,
            "weights": model.weights.iter().map(|file| text(file)).collect::<Vec<_>>(),
            "samples": serde_json::to_value(samples).unwrap_or_default(),
        });
        let mut python = Command::new(&tools.python);
        // Neither the user's packages nor their PYTHONPATH may stand in for the pinned ones.
        python.args(["-I", "-S"]).arg(scratch.write("epbench_convert.py", SCRIPT.as_bytes())?).arg(&tools.folder);
        python.arg(scratch.write("job.json", job.to_string().as_bytes())?).current_dir(scratch.path());
        python.env("TMPDIR", scratch.subfolder("tmp")?).stdin(Stdio::null()).stdout(Stdio::null());
        python.stderr(File::create(&log).map_err(|cause| cache::unwritable(&log, cause))?);
        let mut child = crate::os::spawn_tied(&mut python)
            .map_err(|cause| failed(form, &format!("Python did not start: {cause}")))?;
        let deadline = Instant::now() + self.timeout;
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
                Err(failed(form, &std::fs::read_to_string(error).unwrap_or(status)).into())
            }
        }
    }
}

fn failed(form: Form, why: &str) -> Failure {
    let why = shorten(&why.split_whitespace().collect::<Vec<_>>().join(" "), 400);
    let cause = format!("ONNX Runtime's tools could not convert the model to {} ({why})", form.precision.name());
    Code::NotConverted.because(cause).fix("export it at that precision yourself, and give it with model=FILE")
}
