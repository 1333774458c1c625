//! Decides which images a comparison uses, and how each model takes them.

use std::path::PathBuf;

use clap::ValueEnum;

use super::request::{ImageRequest, Request};
use crate::cache::Scratch;
use crate::error::{Error, Result};
use crate::model::{Feed, Model, Origin};
use crate::progress::Warnings;
use crate::text::units;
use crate::vision::{self, Layout, Preprocess, Preset};
use crate::{files, interrupt};

const MOST_IMAGES: usize = 200;
/// Fewer are not split into some that calibrate and some that judge.
pub const ENOUGH_IMAGES: usize = 20;

#[derive(Default)]
pub struct ImageSet {
    /// Those that are timed and whose outputs are compared: the user's that decode, or else the sample photo.
    pub timed: Vec<PathBuf>,
    /// What the user gave, and every image in it.
    pub root: Option<PathBuf>,
    pub all: Vec<PathBuf>,
    pub calibrating: Vec<PathBuf>,
    pub labels: Option<Vec<String>>,
}

impl ImageSet {
    pub fn gather(request: &Request, calibrates: bool, scratch: &Scratch, warnings: &mut Warnings) -> Result<Self> {
        if cfg!(debug_assertions) {
            warnings.add("this is a debug build, whose image steps are many times slower; build with --release");
        }
        let Some(path) = &request.image.path else {
            return Ok(Self { timed: vec![scratch.write("photo.png", vision::SAMPLE_PHOTO)?], ..Self::default() });
        };
        let root = files::resolve(path);
        let all = vision::folder::candidates(&root)?;
        let calibrating = if calibrates { to_calibrate(&all) } else { Vec::new() };
        let labels = request.image.labels.clone();
        let mut image_set = Self { timed: Vec::new(), root: Some(root), all, calibrating, labels };
        image_set.timed = image_set.usable(warnings)?;
        if image_set.timed.is_empty() {
            return Err(Error::input(format!(
                "none of the images in {} can be read; save them again as JPEG or PNG",
                path.display()
            )));
        }
        Ok(image_set)
    }

    /// An image that calibrates judges only where there are no others.
    pub fn judges(&self, image: &PathBuf) -> bool {
        self.calibrating.len() == self.all.len() || !self.calibrating.contains(image)
    }

    pub fn has_subfolders(&self) -> bool {
        self.all
            .iter()
            .any(|image| self.root.as_ref().is_some_and(|root| image != root && image.parent() != Some(root)))
    }

    fn usable(&self, warnings: &mut Warnings) -> Result<Vec<PathBuf>> {
        let mut usable = Vec::new();
        for image in self.all.iter().filter(|image| self.judges(image)) {
            interrupt::check()?;
            if usable.len() == MOST_IMAGES {
                let all = units::counted(self.all.len(), "image");
                warnings
                    .add(format!("only the first {MOST_IMAGES} of {all} are timed, and have their outputs compared"));
                break;
            }
            let named = image
                .to_str()
                .ok_or_else(|| Error::input(format!("the name of {} is not Unicode; rename it", image.display())));
            match named.and_then(|_| vision::decode(image)) {
                Ok(_) => usable.push(image.clone()),
                Err(error) if self.all.len() == 1 => return Err(error),
                Err(error) => warnings.add(format!("skipped: {error}")),
            }
        }
        Ok(usable)
    }
}

/// A quarter of the images, from all over the folder, so that each class has its part.
fn to_calibrate(all: &[PathBuf]) -> Vec<PathBuf> {
    let count = if all.len() < ENOUGH_IMAGES { all.len() } else { (all.len() / 4).clamp(8, 100) };
    (0..count).map(|place| all[(2 * place + 1) * all.len() / (2 * count)].clone()).collect()
}

/// The place of the input that takes the images. `None` if the model runs on generated inputs: the sample
/// photo is used only where the preprocessing is known.
pub fn attach(
    model: &Model,
    asked: &ImageRequest,
    feeds: &[Feed],
    warnings: &mut Warnings,
) -> Result<Option<(usize, Preprocess)>> {
    let metadata = &model.metadata;
    let required = asked.required || asked.path.is_some();
    let own = metadata.preset.as_ref().and_then(|name| Preset::from_str(name, true).ok()).or(
        match metadata.task.as_deref() {
            Some("classify") => Some(Preset::Yolo),
            Some("detect" | "segment" | "pose" | "obb") if required => Some(Preset::Letterbox),
            _ => None,
        },
    );
    let described = asked.preset.is_some() || asked.mean.is_some() || asked.std.is_some();
    if !required && own.is_none() && !described {
        return Ok(None);
    }
    let is_free = |(_, feed): &(usize, &Feed)| feed.origin == Origin::Invented && feed.element.bits() >= 8;
    let found =
        feeds.iter().enumerate().filter(is_free).find_map(|(place, feed)| Some((Layout::of(&feed.dims)?, place)));
    let Some((layout, place)) = found else {
        let refusal = || {
            let name = &model.name;
            let inputs = model.takes();
            Error::input(format!(
                "{name} has no free input of shape Nx3xHxW or NxHxWx3 for an image; it takes {inputs}"
            ))
        };
        return if required { Err(refusal()) } else { Ok(None) };
    };
    if own.is_none() && !described {
        warnings.add(format!("{} does not say how to prepare images, so --preprocess imagenet is assumed", model.name));
    }
    let preset = Preprocess::new(asked.preset.or(own).unwrap_or(Preset::Imagenet), layout);
    let (mean, std) = (asked.mean.unwrap_or(preset.mean), asked.std.unwrap_or(preset.std));
    Ok(Some((place, Preprocess { mean, std, ..preset })))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quarter_calibrates_from_all_over_the_folder() {
        let chosen =
            |count: usize| to_calibrate(&(0..count).map(|number| number.to_string().into()).collect::<Vec<_>>());
        assert_eq!([0, 19, 20, 60, 5000].map(|count| chosen(count).len()), [0, 19, 8, 15, 100]);
        assert_eq!(chosen(32), ["2", "6", "10", "14", "18", "22", "26", "30"].map(PathBuf::from));
    }
}
