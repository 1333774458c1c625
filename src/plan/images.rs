//! Decides which images a comparison uses, and how each model takes them.

use std::path::PathBuf;

use clap::ValueEnum;

use super::request::Request;
use super::samples::Role;
use crate::cache::Scratch;
use crate::error::{Error, Result};
use crate::model::{Feed, Model, Origin};
use crate::progress::Warnings;
use crate::record::Kind;
use crate::text::units;
use crate::vision::{self, Layout, Preprocess, Preset};
use crate::{files, interrupt};

const MOST_IMAGES: usize = 200;

#[derive(Default)]
pub struct ImageSet {
    /// The user's first that judge and can be decoded, or else the sample photo.
    pub timed: Vec<PathBuf>,
    /// What the user gave.
    pub root: Option<PathBuf>,
    /// Every image in it, or else the sample photo, and what each is for.
    pub all: Vec<PathBuf>,
    pub roles: Vec<Role>,
    pub labels: Option<Vec<String>>,
}

impl ImageSet {
    pub fn gather(request: &Request, calibrates: bool, scratch: &Scratch, warnings: &mut Warnings) -> Result<Self> {
        if cfg!(debug_assertions) {
            warnings.add("this is a debug build, whose image steps are many times slower; build with --release");
        }
        let Some(path) = &request.image.path else {
            let all = vec![scratch.write("photo.png", vision::SAMPLE_PHOTO)?];
            return Ok(Self { timed: all.clone(), all, roles: vec![Role::Judges], ..Self::default() });
        };
        let root = files::resolve(path);
        let all = vision::folder::candidates(&root)?;
        let roles = Role::share_out(all.len(), calibrates);
        let labels = request.image.labels.clone();
        let mut image_set = Self { timed: Vec::new(), root: Some(root), all, roles, labels };
        image_set.timed = image_set.usable(warnings)?;
        if image_set.timed.is_empty() {
            return Err(Error::input(format!(
                "none of the images in {} can be read; save them again as JPEG or PNG",
                path.display()
            )));
        }
        Ok(image_set)
    }

    pub fn has_subfolders(&self) -> bool {
        self.all
            .iter()
            .any(|image| self.root.as_ref().is_some_and(|root| image != root && image.parent() != Some(root)))
    }

    fn usable(&self, warnings: &mut Warnings) -> Result<Vec<PathBuf>> {
        let mut usable = Vec::new();
        for (image, _) in self.all.iter().zip(&self.roles).filter(|(_, role)| role.judges()) {
            interrupt::check()?;
            if usable.len() == MOST_IMAGES {
                let all = units::counted(self.all.len(), "image");
                warnings.add(format!("only the first {MOST_IMAGES} of {all} are timed"));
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

/// The index of the input that takes the images. `None` if the model runs on generated inputs: the sample
/// photo is used only where the preprocessing is known.
pub fn attach(
    model: &Model,
    Request { image: asked, kind, .. }: &Request,
    feeds: &[Feed],
    warnings: &mut Warnings,
) -> Result<Option<(usize, Preprocess)>> {
    let metadata = &model.metadata;
    let required = asked.required || asked.path.is_some();
    let from_metadata = metadata.preset.as_ref().and_then(|name| Preset::from_str(name, true).ok()).or(match metadata
        .task
        .as_deref()
    {
        Some("classify") => Some(Preset::Yolo),
        Some("detect" | "segment" | "pose" | "obb") if required => Some(Preset::Letterbox),
        // YOLOv5 names no task.
        _ if required && (*kind == Some(Kind::Detection) || model.is_early_yolo()) => Some(Preset::Letterbox),
        _ => None,
    });
    let described = asked.preset.is_some() || asked.mean.is_some() || asked.std.is_some();
    if !required && from_metadata.is_none() && !described {
        return Ok(None);
    }
    let is_free = |(_, feed): &(usize, &Feed)| feed.origin == Origin::Invented && feed.element.bits() >= 8;
    let found =
        feeds.iter().enumerate().filter(is_free).find_map(|(index, feed)| Some((Layout::of(&feed.dims)?, index)));
    let Some((layout, index)) = found else {
        let refusal = || {
            let name = &model.name;
            let inputs = model.takes();
            Error::input(format!(
                "{name} has no free input of shape Nx3xHxW or NxHxWx3 for an image; it takes {inputs}"
            ))
        };
        return if required { Err(refusal()) } else { Ok(None) };
    };
    if from_metadata.is_none() && !described {
        warnings.add(format!("{} does not say how to prepare images, so --preprocess imagenet is assumed", model.name));
    }
    let preset = Preprocess::new(asked.preset.or(from_metadata).unwrap_or(Preset::Imagenet), layout);
    let mean = asked.mean.unwrap_or(preset.mean);
    let std = asked.std.unwrap_or(preset.std);
    Ok(Some((index, Preprocess { mean, std, ..preset })))
}
