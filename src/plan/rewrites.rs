//! Gives each candidate that has `rewrite=1`, `convert=fp32` or `fixed=1` its model, which computes what the original
//! does.

use std::path::{Path, PathBuf};

use super::calibration;
use super::images::ImageSet;
use super::request::Request;
use super::wanted::Load;
use super::work::Work;
use crate::cache::Scratch;
use crate::convert::{Converter, RewriteForm, Rewritten, TensorFile};
use crate::error::Result;
use crate::failure::Code;
use crate::model::{Element, Feed, Model, Precision};
use crate::progress::{Progress, Warnings};
use crate::provider::{Setup, Spec};
use crate::recorder::orders::Sizes;
use crate::text::distinct;

/// A rewrite is checked on so many samples when it is made. A comparison then holds all of them against the original.
const MOST_SAMPLES: usize = 3;

pub fn form(spec: &Spec, setup: &Setup) -> Option<RewriteForm> {
    let (rewrites, widens) = (spec.is_on("rewrite"), spec.conversion() == Some(Precision::Fp32));
    (rewrites || widens).then_some(RewriteForm { rewrites, widens, is_for_own_kernels: setup.has_own_kernels() })
}

/// The changes that are worth a search's time, by what the model's file shows. Each is written as `rewrite=1` is.
pub fn worth_trying(model: &Model, is_on_the_cpu: bool, is_for_its_start: bool) -> Vec<String> {
    /// With so many nodes, the runtime's own clean-up is much of a session.
    const MANY_NODES: usize = 1000;
    /// Providers are late with kernels for the operator sets after this one.
    const USUAL_OPSET: u32 = 18;
    let rewrites = !model.signs.is_empty()
        || model.is_transformer
        || (is_for_its_start && model.nodes >= MANY_NODES)
        || (!is_on_the_cpu && model.opset > Some(USUAL_OPSET));
    let changes = [("rewrite=1", rewrites), ("convert=fp32", is_on_the_cpu && model.precision.is_half())];
    let worth_it = changes.into_iter().filter(|&(_, helps)| helps && !model.is_in_ort_format());
    worth_it.map(|(change, _)| change.to_owned()).collect()
}

pub fn of_work(
    work: &Work,
    form: RewriteForm,
    converter: &mut Converter,
    images: &ImageSet,
    custom_ops: &[PathBuf],
) -> Result<Rewritten> {
    converter.rewritten(&work.model, form, custom_ops, |scratch| samples(work, images, scratch))
}

/// The same for a program's model. It is checked on the request's inputs, and on invented ones if that has none.
pub fn of_file(file: &Path, form: RewriteForm, converter: &mut Converter, request: &Request) -> Result<Rewritten> {
    let model = Model::read(file)?;
    converter.rewritten(&model, form, &request.custom_ops, |scratch| {
        let mut unsaid = Warnings { progress: Progress::Silent, said: Vec::new() };
        let load = Load { batch: None, callers: 1 };
        let works = Work::all(std::slice::from_ref(&model), load, request, &request.overrides, &mut unsaid)?;
        samples(&works[0], &ImageSet::gather(request, false, scratch, &mut unsaid)?, scratch)
    })
}

fn samples(work: &Work, images: &ImageSet, scratch: &Scratch) -> Result<Vec<Vec<TensorFile>>> {
    if work.sets.iter().flatten().any(|feed| feed.element == Element::Text) {
        let failure = Code::NotConverted.because("a rewrite cannot be checked on an input of text");
        return Err(failure.fix("export the model without its tokenizer").into());
    }
    let mut all = work.samples(images);
    all.retain(|sample| sample.image.is_none_or(|image| images.timed.contains(image)));
    let some: Vec<_> = all.iter().copied().step_by(all.len().div_ceil(MOST_SAMPLES).max(1)).collect();
    calibration::write(work, &some, "sample", scratch)
}

/// The sizes that all its calls have.
pub fn only_sizes(work: &Work) -> Result<Sizes> {
    let sizes = |set: Vec<Feed>| set.into_iter().map(|feed| (feed.name, feed.dims)).collect::<Sizes>();
    match &distinct(work.all_sets().into_iter().map(sizes))[..] {
        [only] if work.recipe.ranges.is_empty() => Ok(only.clone()),
        _ => {
            let failure = Code::NotConverted.because("fixed=1 is for one size, and these calls have several");
            Err(failure.fix("give inputs of one size, or leave that key out").into())
        }
    }
}
