//! Gives each candidate the model that its spec asks for: first rewritten, then converted, and last with fixed sizes.

use std::path::PathBuf;
use std::sync::Arc;

use super::draft::Draft;
use super::images::ImageSet;
use super::work::{Variant, Work, method};
use super::{calibration, rewrites, samples};
use crate::cache::Scratch;
use crate::convert::{Converter, Method, RewriteForm, Rewritten, VariantForm, refuse_ort_format};
use crate::error::Result;
use crate::failure::Code;
use crate::model::{Model, Precision};
use crate::progress::Warnings;
use crate::record::Conversion;
use crate::text::counted;

type Made = Result<(Arc<Model>, Variant)>;

/// What has been made, by the originals' files. One serves every provider and load that can take it.
#[derive(Default)]
pub struct Variants {
    rewritten: Vec<((PathBuf, RewriteForm), Result<Rewritten>)>,
    converted: Vec<((PathBuf, VariantForm), Made)>,
}

/// What a conversion needs beside its work.
pub struct Means<'a> {
    pub converter: &'a mut Converter,
    pub image_set: &'a ImageSet,
    pub custom_ops: &'a [PathBuf],
    pub warnings: &'a mut Warnings,
    /// The model is one of a watched program's several.
    pub is_one_of_several: bool,
}

impl Variants {
    pub fn apply(&mut self, draft: &mut Draft, mut means: Means) -> Result<()> {
        let spec = draft.wanted.spec.clone();
        let sizes = spec.is_on("fixed").then(|| rewrites::only_sizes(&draft.work)).transpose()?;
        let unchanged = Rewritten::unchanged(&draft.work.model);
        if let Some(form) = rewrites::form(&spec, &draft.setup) {
            let work = &draft.work;
            if form.widens && work.model.precision == Precision::Int8 {
                let failure =
                    Code::NotConverted.because(format!("{} is int8, which cannot be undone", work.model.name));
                return Err(failure.fix("give its fp32 export with model=FILE").into());
            }
            let make = || rewrites::of_work(work, form, means.converter, means.image_set, means.custom_ops);
            let rewritten = once(&mut self.rewritten, (work.model.path.clone(), form), make)?;
            draft.work = Arc::new(work.rewritten(rewritten));
        }
        self.convert(draft, &mut means)?;
        if let Some(sizes) = sizes {
            let facts = draft.work.rewrite.clone().unwrap_or(unchanged.facts);
            let fixed = Rewritten { model: Model::clone(&draft.work.model), facts }.with_sizes(&sizes)?;
            draft.work = Arc::new(draft.work.rewritten(fixed));
        }
        Ok(())
    }

    fn convert(&mut self, draft: &mut Draft, means: &mut Means) -> Result<()> {
        let spec = &draft.wanted.spec;
        let Some(method) = method(spec, &draft.work.model) else { return Ok(()) };
        let keep = spec.get("keep").into_iter().flat_map(|names| names.split(['+', ',']));
        let form = VariantForm {
            method,
            // NVIDIA's engines refuse any other zero point.
            symmetric: method == Method::Int8Static && draft.setup.device.is_nvidia(),
            keep: keep.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect(),
            is_one_of_several: means.is_one_of_several,
        };
        let key = (draft.work.model.path.clone(), form.clone());
        let (model, variant) = once(&mut self.converted, key, || make(&draft.work, &form, means))?;
        draft.setup.precision = draft.setup.precision.max(variant.form.precision());
        draft.work = Arc::new(draft.work.on(model, variant));
        Ok(())
    }
}

/// Makes it, unless `known` has it. A failure is kept too.
fn once<K: PartialEq, T: Clone>(known: &mut Vec<(K, T)>, key: K, make: impl FnOnce() -> T) -> T {
    if let Some((_, made)) = known.iter().find(|(other, _)| *other == key) {
        return made.clone();
    }
    known.push_mut((key, make())).1.clone()
}

fn make(work: &Work, form: &VariantForm, Means { converter, image_set, warnings, .. }: &mut Means) -> Made {
    let original = &work.model;
    let refuse = |cause: String, fix: &str| Err(Code::NotConverted.because(cause).fix(fix).into());
    if original.precision != Precision::Fp32 {
        let cause = format!("{} is {} already", original.name, original.precision.name());
        return refuse(cause, "convert its fp32 export");
    }
    refuse_ort_format(original)?;
    let scratch = Scratch::new()?;
    let (samples, calibration) = calibration::prepare(work, form.method, image_set, &scratch)?;
    let made = converter.variant(original, form, &samples, &scratch)?;
    if made.precision != form.precision() {
        let cause = format!("ONNX Runtime's tools found nothing to convert to {}", form.precision().name());
        return refuse(cause, if form.keep.is_empty() { "leave convert= out" } else { "name less in keep=" });
    }
    if let Some(facts) = calibration.filter(|facts| !facts.held_out) {
        let same = counted(facts.samples, if facts.of_images { "image" } else { "input" });
        let fix = format!("give at least {}, and they are split", samples::ENOUGH);
        warnings.add(format!("int8 is calibrated and judged on the same {same}, which flatters it; {fix}"));
    }
    let model = Model { metadata: original.metadata.clone(), test_data: original.test_data.clone(), ..made };
    let from = work.rewrite.as_ref().map_or(&original.name, |rewrite| &rewrite.from).clone();
    let conversion = Conversion { from, calibration, dynamic: form.method == Method::Int8Dynamic };
    Ok((Arc::new(model), Variant { original: Arc::clone(original), form: form.clone(), conversion }))
}
