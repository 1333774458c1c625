//! Makes models that compute what their originals do.

use std::path::PathBuf;

use clap::ValueEnum;
use serde::Serialize;
use serde_json::json;

use super::scripts::{self, LARGE_BYTES, text};
use super::shelf::Shelf;
use super::{Converter, TensorFile};
use crate::cache::{self, Scratch};
use crate::error::{Error, Result};
use crate::failure::{Code, Failure};
use crate::files;
use crate::model::{Dim, Model, Places, Precision, RewriteStep, fixed};
use crate::record::Rewrite;
use crate::recorder::orders::Sizes;
use crate::text::shorten;

/// Beside a rewritten model, or alone if nothing changed.
const OUTCOME: &str = "rewrite.json";
/// The name of the scripts' error.
const CANNOT_CHECK: &str = "CannotCheck";

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct RewriteForm {
    pub rewrites: bool,
    /// Half precision becomes fp32.
    pub widens: bool,
    /// It may have the operators that only ONNX Runtime's own kernels know.
    pub is_for_own_kernels: bool,
}

/// A model, and how it differs from its original. It is the original if nothing changed.
#[derive(Clone)]
pub struct Rewritten {
    pub model: Model,
    pub facts: Rewrite,
}

impl RewriteForm {
    fn steps(self, model: &Model) -> Vec<RewriteStep> {
        use RewriteStep::*;
        let is_wanted = |step: &RewriteStep| match step {
            Fp32 => self.widens && model.precision.is_half(),
            // The scripts have no part in that one.
            Fixed => false,
            _ if !self.rewrites => false,
            Weights => model.has_sign(Weights),
            Gelu | Attention => self.is_for_own_kernels,
            Transformer => self.is_for_own_kernels && model.is_transformer && model.bytes <= LARGE_BYTES,
            _ => true,
        };
        RewriteStep::value_variants().iter().copied().filter(is_wanted).collect()
    }
}

impl Rewritten {
    pub fn unchanged(model: &Model) -> Self {
        Self { model: model.clone(), facts: Rewrite { from: model.name.clone(), ..Rewrite::default() } }
    }

    fn becomes(self, made: Model, changes: Vec<Places>) -> Self {
        let Self { model, facts } = self;
        let facts = Rewrite { file: Some(made.name.clone()), changes: [facts.changes, changes].concat(), ..facts };
        // Its inputs keep their type, which says nothing of how it computes.
        let precision = if facts.has(RewriteStep::Fp32) { Precision::Fp32 } else { model.precision };
        Self { model: Model { precision, metadata: model.metadata, test_data: model.test_data, ..made }, facts }
    }

    /// Gives its free axes these sizes. That needs no tools, and changes no node.
    pub fn with_sizes(self, sizes: &Sizes) -> Result<Self> {
        let model = &self.model;
        let free = |(name, dims): &(String, Vec<usize>)| {
            let own = &model.inputs.iter().find(|input| input.name == *name)?.dims;
            Some(own.as_ref().map_or(dims.len(), |own| own.iter().filter(|dim| matches!(dim, Dim::Free(_))).count()))
        };
        let count = sizes.iter().filter_map(free).sum();
        if count == 0 {
            return Ok(self);
        }
        refuse_ort_format(model)?;
        let scratch = Scratch::new()?;
        let shelf = Shelf::new(model, "fixed", json!(sizes), &[], &scratch)?;
        if shelf.model().is_err() {
            let bytes = std::fs::read(&model.path).map_err(|cause| Error::unreadable(&model.path, cause))?;
            let bytes = fixed::with_sizes(&bytes, sizes).ok_or_else(|| failed("its file is damaged"))?;
            let made = scratch.subfolder("made")?;
            let copy = |file: &PathBuf| {
                let Some(copy) = files::within(file, files::folder_of(&model.path)).map(|name| made.join(name)) else {
                    return Err(std::io::Error::other("the model's weights lie outside its folder"));
                };
                std::fs::create_dir_all(files::folder_of(&copy))?;
                std::fs::copy(file, copy).map(drop)
            };
            let written = std::fs::write(made.join(&shelf.name), bytes);
            written
                .and_then(|()| model.weights.iter().try_for_each(copy))
                .map_err(|why| cache::unwritable(&made, why))?;
            shelf.put(&made, || shelf.model().is_ok())?;
        }
        Ok(self.becomes(shelf.model()?, vec![Places { step: RewriteStep::Fixed, count }]))
    }
}

impl Converter {
    /// The rewritten model from the cache. If it has to be made, it is checked on what `samples` gives.
    pub fn rewritten(
        &mut self,
        model: &Model,
        form: RewriteForm,
        custom_ops: &[PathBuf],
        samples: impl FnOnce(&Scratch) -> Result<Vec<Vec<TensorFile>>>,
    ) -> Result<Rewritten> {
        let steps = form.steps(model);
        if steps.is_empty() {
            return Ok(Rewritten::unchanged(model));
        }
        refuse_ort_format(model)?;
        let scratch = Scratch::new()?;
        let shelf = Shelf::new(model, if form.rewrites { "rewritten" } else { "fp32" }, json!(steps), &[], &scratch)?;
        let read = || {
            let outcome: Rewrite = serde_json::from_slice(&std::fs::read(shelf.folder.join(OUTCOME)).ok()?).ok()?;
            let mut unchanged = Rewritten::unchanged(model);
            unchanged.facts.left_out = outcome.left_out;
            Some(if outcome.changes.is_empty() {
                unchanged
            } else {
                unchanged.becomes(shelf.model().ok()?, outcome.changes)
            })
        };
        if let Some(found) = read() {
            return Ok(found);
        }

        let samples = samples(&scratch)?;
        // A program would else wait for the same failure at each start.
        let tensors = || samples.iter().flatten();
        let shapes: Vec<_> = tensors().map(|tensor| &tensor.dims).collect();
        let values: Vec<_> = tensors().map(|tensor| PathBuf::from(&tensor.file)).collect();
        let attempt = Shelf::new(model, "unchecked", json!([shapes, custom_ops]), &values, &scratch)?;
        let refusal = shelf.folder.join(attempt.name).with_extension("txt");
        if let Ok(why) = std::fs::read_to_string(&refusal) {
            return Err(failed(&why).into());
        }
        let noted = |why: &str| {
            if why.starts_with(CANNOT_CHECK) {
                let _ = std::fs::create_dir_all(&shelf.folder).and_then(|()| files::replace(&refusal, why.as_bytes()));
            }
            failed(why)
        };

        let tools = self.ensure_tools()?;
        self.fetcher.progress.say(format!("Rewriting {}", model.name));
        let made = scratch.subfolder("made")?;
        let rounding = if model.precision.is_half() { model.precision } else { Precision::Fp32 };
        let job = json!({
            "steps": steps, "samples": samples, "tolerance": rounding.tolerance(),
            "custom_ops": custom_ops.iter().map(|file| text(&files::resolve(file))).collect::<Vec<_>>(),
            "target": text(&made.join(&shelf.name)), "outcome": text(&made.join(OUTCOME)),
        });
        scripts::run(&tools, model, job, self.timeout, &scratch, noted)?;
        shelf.put(&made, || read().is_some())?;
        read().ok_or_else(|| failed("the new file cannot be read").into())
    }
}

pub fn refuse_ort_format(model: &Model) -> Result<()> {
    let failure = Code::NotConverted.because("an .ort file cannot be converted");
    if model.is_in_ort_format() { Err(failure.fix("give the .onnx file that it was made from").into()) } else { Ok(()) }
}

fn failed(why: &str) -> Failure {
    let (cause, fix) = match why.split_once(": ") {
        Some((CANNOT_CHECK, why)) => (
            format!("a rewrite that cannot be checked is not used ({})", shorten(why, 300)),
            "check it on real inputs: give --input, or measure the program with `epbench --ep SPEC -- COMMAND`",
        ),
        Some(("Differs", error)) => (format!("in fp32 its results differ by {error}"), "export the model in fp32"),
        _ => (format!("the model could not be rewritten ({})", shorten(why, 400)), "leave that key out"),
    };
    Code::NotConverted.because(cause).fix(fix)
}
