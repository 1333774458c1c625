//! Makes a model's fp16 or int8 variant with ONNX Runtime's own Python tools, and keeps it in the cache. The same
//! tools find where a variant departs from its original.

mod tools;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::{Value, json};

pub use self::tools::{NAME, Tools};
use crate::cache::{self, Scratch};
use crate::error::Result;
use crate::failure::{Code, Failure};
use crate::model::{Model, Precision};
use crate::record::Departure;
use crate::recorder::content::sha256;
use crate::runtime::fetch::Fetcher;
use crate::runtime::store::VARIANTS;
use crate::text::shorten;
use crate::{files, interrupt};

/// The first is run.
const SCRIPTS: [(&str, &str); 3] = [
    ("main.py", include_str!("main.py")),
    ("convert.py", include_str!("convert.py")),
    ("departure.py", include_str!("departure.py")),
];
/// After this, a search for the nodes to keep makes no new attempt.
const SEARCH_SECONDS: u64 = 20;
/// One ONNX file holds at most 2 GB.
const LARGE_BYTES: u64 = 1_800_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    Fp16,
    /// The range of each tensor comes from calibration.
    Int8Static,
    /// It is found during each call.
    Int8Dynamic,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct VariantForm {
    pub method: Method,
    /// Every zero point is zero.
    pub symmetric: bool,
    /// The nodes and operators that stay in fp32.
    pub keep: Vec<String>,
    /// Some of those may belong to another model of the same program.
    pub is_one_of_several: bool,
}

impl VariantForm {
    pub fn precision(&self) -> Precision {
        if self.method == Method::Fp16 { Precision::Fp16 } else { Precision::Int8 }
    }
}

/// One input of a calibrating call, whose values are in a file.
#[derive(Serialize)]
pub struct TensorFile {
    pub name: String,
    /// The type of its values, as NumPy calls it.
    pub element: String,
    pub dims: Vec<usize>,
    pub file: String,
}

pub struct Converter {
    pub fetcher: Fetcher,
    pub timeout: Duration,
    /// The outcome is kept, so that the tools are fetched, or fail, only once.
    pub tools: Option<Result<Tools>>,
}

impl Converter {
    /// The variant from the cache, made if need be. Its name holds a hash of all that it is made from.
    pub fn variant(
        &mut self,
        model: &Model,
        form: &VariantForm,
        samples: &[Vec<TensorFile>],
        scratch: &Scratch,
    ) -> Result<Model> {
        let tensors = || samples.iter().flatten();
        let shapes: Vec<_> = tensors().map(|tensor| (&tensor.name, &tensor.dims)).collect();
        let recipe = json!([model.sha256()?, SCRIPTS[1], tools::PINS, form, shapes]);
        let recipe = scratch.write("recipe", recipe.to_string().as_bytes())?;
        let values: Vec<_> = tensors().map(|one| PathBuf::from(&one.file)).collect();
        let hash = sha256([&recipe].into_iter().chain(&values)).map_err(|cause| cache::unwritable(&recipe, cause))?;
        let stem = files::stem(model.name.as_ref());
        let name = format!("{}-{}-{}", stem.chars().take(50).collect::<String>(), form.precision().name(), &hash[..12]);
        let folder = cache::folder(VARIANTS)?.join(&name);
        let file = format!("{name}.onnx");
        if let Ok(found) = Model::read(&folder.join(&file)) {
            return Ok(found);
        }
        let made = scratch.subfolder("made")?;
        self.ensure_tools()?;
        self.fetcher.progress.say(format!("Converting {} to {}", model.name, form.precision().name()));
        self.run(model, form, json!({"samples": samples, "target": text(&made.join(&file))}), scratch)?;
        if folder.is_dir() && Model::read(&folder.join(&file)).is_err() {
            cache::remove(&folder)?;
        }
        match files::rename(&made, &folder) {
            // Another run may have made it meanwhile.
            Err(cause) if !folder.is_dir() => Err(cache::unwritable(&folder, cause)),
            _ => Model::read(&folder.join(file)).map_err(|error| failed(form, &error.to_string()).into()),
        }
    }

    /// `samples` calibrate, if the form needs that. `None` for a model that is too large to be searched.
    pub fn departure(
        &mut self,
        model: &Model,
        form: &VariantForm,
        samples: &[Vec<TensorFile>],
        failing: &[TensorFile],
        scratch: &Scratch,
    ) -> Result<Option<Departure>> {
        if model.bytes > LARGE_BYTES {
            return Ok(None);
        }
        let found = scratch.path().join("departure.json");
        let job = json!({"samples": samples, "failing": failing, "target": text(&found), "seconds": SEARCH_SECONDS});
        self.run(model, form, job, scratch)?;
        Ok(std::fs::read(found).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    fn ensure_tools(&mut self) -> Result<Tools> {
        self.tools.get_or_insert_with(|| Tools::ensure(self.fetcher)).clone()
    }

    /// Adds the model and the form to `job`, and has the scripts do it.
    fn run(&mut self, model: &Model, form: &VariantForm, mut job: Value, scratch: &Scratch) -> Result<()> {
        let tools = self.ensure_tools()?;
        let [error, log] = ["error", "log"].map(|name| scratch.path().join(name));
        let shared = json!({
            "source": text(&model.path), "error": text(&error), "is_large": model.bytes > LARGE_BYTES,
            "weights": model.weights.iter().map(|file| text(file)).collect::<Vec<_>>(),
        });
        for (key, value) in [shared, json!(form)].iter().filter_map(Value::as_object).flatten() {
            job[key] = value.clone();
        }
        let scripts = SCRIPTS.iter().map(|(name, code)| scratch.write(name, code.as_bytes()));
        let scripts = scripts.collect::<Result<Vec<_>>>()?;
        let mut python = Command::new(&tools.python);
        // Neither the user's packages nor their PYTHONPATH may stand in for the pinned ones.
        python.args(["-I", "-S"]).arg(&scripts[0]).arg(&tools.folder);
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

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn failed(form: &VariantForm, why: &str) -> Failure {
    if let Some(names) = why.strip_prefix("UnknownName: ") {
        let failure =
            Code::NotConverted.because(format!("keep= names {names}, but the model has no such node or operator"));
        return failure.fix("give names such as keep=Softmax+/head/Conv");
    }
    let why = shorten(&why.split_whitespace().collect::<Vec<_>>().join(" "), 400);
    let cause = format!("ONNX Runtime's tools could not convert the model to {} ({why})", form.precision().name());
    Code::NotConverted.because(cause).fix("export it at that precision yourself, and give it with model=FILE")
}
