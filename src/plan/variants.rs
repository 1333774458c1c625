//! Gives each candidate that has `convert=` its variant of the model.

use std::path::PathBuf;
use std::sync::Arc;

use super::calibration;
use super::draft::Draft;
use super::images::{ENOUGH_IMAGES, ImageSet};
use super::work::Work;
use crate::cache::Scratch;
use crate::convert::{Converter, Form};
use crate::error::Result;
use crate::failure::Code;
use crate::model::{Model, Precision};
use crate::progress::Warnings;
use crate::record::Conversion;
use crate::text::counted;

type Variant = (Arc<Model>, Conversion);

pub struct Variants {
    pub converter: Converter,
    /// By the original's file. One serves every provider and load that can take it.
    pub made: Vec<((PathBuf, Form), Result<Variant>)>,
}

impl Variants {
    pub fn apply(&mut self, draft: &mut Draft, image_set: &ImageSet, warnings: &mut Warnings) -> Result<()> {
        let Some(precision) = draft.wanted.spec.conversion() else { return Ok(()) };
        // NVIDIA's engines refuse any other zero point.
        let form = Form { precision, symmetric: precision == Precision::Int8 && draft.setup.device.is_nvidia() };
        let key = (draft.work.model.path.clone(), form);
        let variant = match self.made.iter().find(|(known, _)| *known == key) {
            Some((_, variant)) => variant.clone(),
            None => {
                let variant = self.make(&draft.work, form, image_set, warnings);
                self.made.push((key, variant.clone()));
                variant
            }
        };
        let (model, conversion) = variant?;
        draft.work = Arc::new(draft.work.on(model, conversion));
        draft.setup.precision = draft.setup.precision.max(precision);
        Ok(())
    }

    fn make(&mut self, work: &Work, form: Form, image_set: &ImageSet, warnings: &mut Warnings) -> Result<Variant> {
        let original = &work.model;
        let is_int8 = form.precision == Precision::Int8;
        let refuse = |cause: String, fix: &str| Err(Code::NotConverted.because(cause).fix(fix).into());
        if original.precision != Precision::Fp32 {
            let cause = format!("{} is {} already", original.name, original.precision.name());
            return refuse(cause, "convert its fp32 export");
        }
        if original.path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("ort")) {
            return refuse("an .ort file cannot be converted".to_owned(), "give the .onnx file that it was made from");
        }
        let scratch = Scratch::new()?;
        let samples = if is_int8 { calibration::write(work, &image_set.calibrating, &scratch)? } else { Vec::new() };
        let made = self.converter.variant(original, form, &samples, &scratch)?;
        if made.precision != form.precision {
            let cause = format!("ONNX Runtime's tools found nothing to convert to {}", form.precision.name());
            return refuse(cause, "leave convert= out");
        }
        let calibration = is_int8.then(|| calibration::facts(work, samples.len(), image_set.all.len()));
        if let Some(facts) = calibration.filter(|facts| !facts.held_out) {
            let (noun, fix) = match facts.of_images {
                true => ("image", format!("give at least {ENOUGH_IMAGES}, and they are split")),
                false => ("input", "check it on others with model=FILE".to_owned()),
            };
            let samples = counted(facts.samples, noun);
            warnings.add(format!("int8 is calibrated and judged on the same {samples}, which flatters it; {fix}"));
        }
        let model = Model { metadata: original.metadata.clone(), test_data: original.test_data.clone(), ..made };
        Ok((Arc::new(model), Conversion { from: original.name.clone(), calibration }))
    }
}
