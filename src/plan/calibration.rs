//! Samples as the converter reads them, and the real ones from which an int8 variant takes the range of each tensor.

use super::images::ImageSet;
use super::samples::{Role, Sample};
use super::work::Work;
use crate::cache::Scratch;
use crate::convert::{Method, TensorFile};
use crate::error::Result;
use crate::failure::Code;
use crate::model::{Dim, Element, Feed, Source};
use crate::record::Calibration;
use crate::text::quoted;
use crate::{interrupt, vision};

/// The inputs of each sample, written to `scratch` under this name. An image that cannot be read is left out.
pub fn write(work: &Work, samples: &[Sample], name: &str, scratch: &Scratch) -> Result<Vec<Vec<TensorFile>>> {
    let mut written = Vec::new();
    for sample in samples {
        interrupt::check()?;
        let Ok(photo) = sample.image.map(|image| vision::decode(image)).transpose() else { continue };
        let mut set = sample.set.clone();
        // A batch would only repeat its image.
        if let ([input], [feed], Some(_)) = (&work.model.inputs[..], &mut set[..], &photo)
            && !matches!(input.dims.as_deref(), Some([Dim::Fixed(_), ..]))
        {
            feed.dims[0] = 1;
        }
        let tensor = |(index, feed): (usize, &Feed)| {
            let mut bytes = vec![0; feed.element.bytes(feed.count())];
            match (&feed.source, &photo, &work.preprocess) {
                (Source::Image, Some(photo), Some(preprocess)) => {
                    preprocess.apply(photo, &feed.dims, feed.element, &mut bytes)?
                }
                _ => feed.fill(&mut bytes)?,
            }
            let file = scratch.write(&format!("{name}-{}-{index}", written.len()), &bytes)?;
            let file = file.to_string_lossy().into_owned();
            Ok(TensorFile { name: feed.name.clone(), element: feed.element.name(), dims: feed.dims.clone(), file })
        };
        written.push(set.iter().enumerate().map(tensor).collect::<Result<_>>()?);
    }
    Ok(written)
}

/// There are none for a method that is not calibrated.
pub fn prepare(
    work: &Work,
    method: Method,
    images: &ImageSet,
    scratch: &Scratch,
) -> Result<(Vec<Vec<TensorFile>>, Option<Calibration>)> {
    if method != Method::Int8Static {
        return Ok((Vec::new(), None));
    }
    check(work, images)?;
    let mut samples = work.samples(images);
    samples.retain(|sample| sample.role.calibrates());
    let written = write(work, &samples, "sample", scratch)?;
    let held_out = samples.iter().all(|sample| sample.role == Role::Calibrates);
    let facts = Calibration { samples: written.len(), of_images: work.preprocess.is_some(), held_out };
    Ok((written, Some(facts)))
}

/// Ranges that are taken from noise or from the sample photo make a model that looks fit to ship, and is not.
fn check(work: &Work, images: &ImageSet) -> Result<()> {
    if work.sets.iter().flatten().any(|feed| feed.element == Element::Text) {
        let failure = Code::NotConverted.because("int8 cannot be calibrated on an input of text");
        return Err(failure.fix("use convert=int8-dynamic, or export the model without its tokenizer").into());
    }
    let Some(names) = work.invented_inputs(images.root.is_some()) else { return Ok(()) };
    let names = quoted(&names);
    let cause = format!("int8 is calibrated on your own data, never on noise, and none was given for {names}");
    Err(Code::NotConverted
        .because(cause)
        .fix("give --image FOLDER, --text FILE, or --input with a folder of samples")
        .into())
}
