//! Makes a model's fp16 or int8 variant with ONNX Runtime's own Python tools, and keeps it in the cache. The same
//! tools find where a variant departs from its original.

mod exact;
mod scripts;
mod shelf;
mod tools;

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

pub use self::exact::{RewriteForm, Rewritten, refuse_ort_format};
use self::scripts::{LARGE_BYTES, text};
pub use self::shelf::Shelf;
pub use self::tools::{NAME, Tools};
use crate::cache::Scratch;
use crate::error::Result;
use crate::failure::{Code, Failure};
use crate::model::{Model, Precision};
use crate::record::Departure;
use crate::runtime::fetch::Fetcher;
use crate::text::shorten;

/// After this, a search for the nodes to keep makes no new attempt.
const SEARCH_SECONDS: u64 = 20;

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
    fetcher: Fetcher,
    timeout: Duration,
    /// The outcome is kept, so that the tools are fetched, or fail, only once.
    tools: Option<Result<Tools>>,
}

impl Converter {
    pub fn new(fetcher: Fetcher, timeout: Duration) -> Self {
        Self { fetcher, timeout, tools: None }
    }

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
        let values: Vec<_> = tensors().map(|one| PathBuf::from(&one.file)).collect();
        let shelf = Shelf::new(model, form.precision().name(), json!([form, shapes]), &values, scratch)?;
        if let Ok(found) = shelf.model() {
            return Ok(found);
        }
        let made = scratch.subfolder("made")?;
        self.ensure_tools()?;
        self.fetcher.progress.say(format!("Converting {} to {}", model.name, form.precision().name()));
        self.run(model, form, json!({"samples": samples, "target": text(&made.join(&shelf.name))}), scratch)?;
        shelf.put(&made, || shelf.model().is_ok())?;
        shelf.model().map_err(|error| failed(form, &error.to_string()).into())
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

    /// Adds the form to `job`, and has the scripts do it.
    fn run(&mut self, model: &Model, form: &VariantForm, mut job: Value, scratch: &Scratch) -> Result<()> {
        for (key, value) in json!(form).as_object().into_iter().flatten() {
            job[key] = value.clone();
        }
        scripts::run(&self.ensure_tools()?, model, job, self.timeout, scratch, |why| failed(form, why))
    }
}

fn failed(form: &VariantForm, why: &str) -> Failure {
    if let Some(names) = why.strip_prefix("UnknownName: ") {
        let failure =
            Code::NotConverted.because(format!("keep= names {names}, but the model has no such node or operator"));
        return failure.fix("give names such as keep=Softmax+/head/Conv");
    }
    let why = shorten(why, 400);
    let cause = format!("ONNX Runtime's tools could not convert the model to {} ({why})", form.precision().name());
    Code::NotConverted.because(cause).fix("export it at that precision yourself, and give it with model=FILE")
}
