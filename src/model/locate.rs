//! What a MODEL argument stands for: a file, a model-zoo folder, a built-in model or a file on Hugging Face.

use std::path::{Path, PathBuf};

use super::builtin::{self, Builtin};
use super::hub::HubFile;
use super::{Model, read, weights};
use crate::error::{Error, Result};
use crate::files;
use crate::progress::Progress;
use crate::text::list_some;

/// `dynamic` asks for a built-in that takes any batch and size.
pub fn open(argument: &Path, dynamic: bool, offline: bool, progress: Progress) -> Result<Model> {
    let path = files::resolve(argument);
    let text = argument.to_string_lossy();
    if let Some(builtin) = Builtin::meant_by(argument) {
        let model = Model::read(&builtin.cached(dynamic, offline, progress)?)?;
        return Ok(Model { name: builtin.name().to_owned(), ..model });
    }
    if let Some(address) = text.strip_prefix("hf:") {
        let file = HubFile::parse(address)?;
        let name = format!("{}/{}", file.repository, file.name);
        return Ok(Model { name, ..Model::read(&fetch(file, offline, progress)?)? });
    }
    if !path.exists() {
        return Err(Error::input(format!(
            "the model \"{text}\" does not exist; give the path of an .onnx file, hf:OWNER/REPO/FILE, or one of {}",
            builtin::names()
        )));
    }
    if !path.is_dir() {
        return Model::read(&path);
    }
    let model = Model::read(&only_model_in(&path)?)?;
    // Every folder of the zoo calls its file model.onnx.
    Ok(if has_test_data(&path) { Model { name: files::name_of(&path), test_data: Some(path), ..model } } else { model })
}

/// The `tokenizer.json` beside a model, or one folder up, where Hugging Face has it.
pub fn tokenizer(argument: &Path, model: &Model, offline: bool, progress: Progress) -> Result<Option<PathBuf>> {
    const NAME: &str = "tokenizer.json";
    let path = std::path::absolute(&model.path).unwrap_or(model.path.clone());
    let found = path.ancestors().skip(1).take(2).map(|folder| folder.join(NAME)).find(|file| file.is_file());
    match argument.to_string_lossy().strip_prefix("hf:") {
        Some(address) if found.is_none() => {
            HubFile { name: NAME, ..HubFile::parse(address)? }.get(offline, progress).map(Some)
        }
        _ => Ok(found),
    }
}

pub fn has_test_data(folder: &Path) -> bool {
    files::entries(folder).iter().any(|entry| is_test_data(entry))
}

pub fn is_test_data(path: &Path) -> bool {
    files::name_of(path).starts_with("test_data_set") && path.is_dir()
}

pub fn is_named_like_a_model(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("onnx") || ending.eq_ignore_ascii_case("ort"))
}

pub fn models_in(folder: &Path) -> Vec<PathBuf> {
    // Archives from a Mac have a hidden twin of each file.
    let is_model = |path: &PathBuf| is_named_like_a_model(path) && !files::name_of(path).starts_with('.');
    files::entries(folder).into_iter().filter(is_model).collect()
}

fn only_model_in(folder: &Path) -> Result<PathBuf> {
    let holds = match &models_in(folder)[..] {
        [only] => return Ok(only.clone()),
        [] => "no .onnx file".to_owned(),
        several => list_some(several.iter().map(|path| files::name_of(path))),
    };
    Err(Error::input(format!("{} is a folder that holds {holds}; give one model's file", folder.display())))
}

/// Fetches a model with its external weights.
fn fetch(file: HubFile, offline: bool, progress: Progress) -> Result<PathBuf> {
    let path = file.get(offline, progress)?;
    let folder = file.name.rsplit_once('/').map_or(String::new(), |(folder, _)| format!("{folder}/"));
    // The branch may have moved on since the model was fetched.
    let commit = files::name_of(path.ancestors().nth(file.name.split('/').count()).unwrap_or(&path));
    for location in weights::external(&read::outline(&path)?.graph.unwrap_or_default()).keys() {
        let name = format!("{folder}{}", location.trim_start_matches("./"));
        HubFile { name: &name, revision: &commit, ..file }.get(offline, progress)?;
    }
    Ok(path)
}
