//! Gives each candidate that has `convert=` its variant of the model.

use std::path::PathBuf;
use std::sync::Arc;

use super::calibration;
use super::draft::Draft;
use super::images::ImageSet;
use super::samples;
use super::work::{Variant, Work, method};
use crate::cache::Scratch;
use crate::convert::{Converter, Method, VariantForm};
use crate::error::Result;
use crate::failure::Code;
use crate::model::{Model, Precision};
use crate::progress::Warnings;
use crate::record::Conversion;
use crate::text::counted;

type Made = Result<(Arc<Model>, Variant)>;

/// The variants that have been made, by their originals' files. One serves every provider and load that can take it.
#[derive(Default)]
pub struct Variants(Vec<((PathBuf, VariantForm), Made)>);

/// What a conversion needs beside its work.
pub struct Means<'a> {
    pub converter: &'a mut Converter,
    pub image_set: &'a ImageSet,
    pub warnings: &'a mut Warnings,
    /// The model is one of a watched program's several.
    pub is_one_of_several: bool,
}

impl Variants {
    pub fn apply(&mut self, draft: &mut Draft, means: Means) -> Result<()> {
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
        let key = (draft.work.model.path.clone(), form);
        let made = match self.0.iter().find(|(known, _)| *known == key) {
            Some((_, made)) => made.clone(),
            None => {
                let made = make(&draft.work, &key.1, means);
                self.0.push((key, made.clone()));
                made
            }
        };
        let (model, variant) = made?;
        draft.setup.precision = draft.setup.precision.max(variant.form.precision());
        draft.work = Arc::new(draft.work.on(model, variant));
        Ok(())
    }
}

fn make(work: &Work, form: &VariantForm, Means { converter, image_set, warnings, .. }: Means) -> Made {
    let original = &work.model;
    let refuse = |cause: String, fix: &str| Err(Code::NotConverted.because(cause).fix(fix).into());
    if original.precision != Precision::Fp32 {
        let cause = format!("{} is {} already", original.name, original.precision.name());
        return refuse(cause, "convert its fp32 export");
    }
    if original.path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("ort")) {
        return refuse("an .ort file cannot be converted".to_owned(), "give the .onnx file that it was made from");
    }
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
    let conversion =
        Conversion { from: original.name.clone(), calibration, dynamic: form.method == Method::Int8Dynamic };
    Ok((Arc::new(model), Variant { original: Arc::clone(original), form: form.clone(), conversion }))
}
