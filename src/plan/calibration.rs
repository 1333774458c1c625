//! The real inputs from which an int8 variant takes the range of each tensor.

use std::path::PathBuf;

use super::images::ENOUGH_IMAGES;
use super::work::Work;
use crate::cache::Scratch;
use crate::convert::Tensor;
use crate::error::Result;
use crate::failure::Code;
use crate::model::{Dim, Element, Feed, Origin, Source};
use crate::record::Calibration;
use crate::text::list_some;
use crate::{interrupt, vision};

/// The inputs of each calibrating call, written to `scratch`.
pub fn write(work: &Work, images: &[PathBuf], scratch: &Scratch) -> Result<Vec<Vec<Tensor>>> {
    check(work, images)?;
    let mut samples = Vec::new();
    let mut first = work.sets[0].clone();
    // A batch would only repeat its image.
    if let ([input], [feed], Some(_)) = (&work.model.inputs[..], &mut first[..], &work.preprocess)
        && !matches!(input.dims.as_deref(), Some([Dim::Fixed(_), ..]))
    {
        feed.dims[0] = 1;
    }
    let photos = images.iter().filter_map(|image| vision::decode(image).ok()).map(|photo| (&first, Some(photo)));
    let sets = work.all_sets();
    let calls: Box<dyn Iterator<Item = _>> =
        if work.preprocess.is_some() { Box::new(photos) } else { Box::new(sets.iter().map(|set| (set, None))) };
    for (set, photo) in calls {
        interrupt::check()?;
        let tensor = |(place, feed): (usize, &Feed)| {
            let mut bytes = vec![0; feed.element.bytes(feed.count())];
            match (&feed.source, &photo, &work.preprocess) {
                (Source::Image, Some(photo), Some(preprocess)) => {
                    preprocess.apply(photo, &feed.dims, feed.element, &mut bytes)?
                }
                _ => feed.fill(&mut bytes)?,
            }
            let file = scratch.write(&format!("sample-{}-{place}", samples.len()), &bytes)?;
            Ok(Tensor { name: feed.name.clone(), element: feed.element.name(), dims: feed.dims.clone(), file })
        };
        samples.push(set.iter().enumerate().map(tensor).collect::<Result<_>>()?);
    }
    Ok(samples)
}

pub fn facts(work: &Work, samples: usize, all_images: usize) -> Calibration {
    let of_images = work.preprocess.is_some();
    Calibration { samples, of_images, held_out: of_images && all_images >= ENOUGH_IMAGES }
}

/// Ranges that are taken from noise or from the sample photo make a model that looks fit to ship, and is not.
fn check(work: &Work, images: &[PathBuf]) -> Result<()> {
    let feeds = || work.sets.iter().flatten();
    if feeds().any(|feed| feed.element == Element::Text) {
        let failure = Code::NotConverted.because("int8 cannot be calibrated on an input of text");
        return Err(failure.fix("export the model without its tokenizer").into());
    }
    let is_real = |feed: &Feed| feed.origin == Origin::Given || (feed.origin == Origin::Image && !images.is_empty());
    let has_real = feeds().any(is_real);
    // Beside real data, a mask of ones is what most programs pass.
    let is_fit = |feed: &Feed| is_real(feed) || (has_real && matches!(feed.source, Source::Repeated(_)));
    let unfit = crate::text::distinct(feeds().filter(|feed| !is_fit(feed)).map(|feed| format!("\"{}\"", feed.name)));
    if unfit.is_empty() {
        return Ok(());
    }
    let cause =
        format!("int8 is calibrated on your own data, never on noise, and none was given for {}", list_some(unfit));
    Err(Code::NotConverted.because(cause).fix("give --image FOLDER, or --input with a folder of samples").into())
}
