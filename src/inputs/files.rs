//! Finds the tensors in a file or a folder, and the input or the expected output that each is.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::files::{self, stem};
use crate::model::{Model, Stored, locate};
use crate::progress::Warnings;
use crate::text::{composed, list_some, pattern};

/// The tensors of one call.
#[derive(Default)]
pub struct FileSample {
    /// Each with its input's place in the model.
    pub inputs: Vec<(usize, Stored)>,
    /// Each named after its output.
    pub expected: Vec<Stored>,
}

/// Reads the samples in a file or a folder. With `only`, every tensor is for that input.
pub fn samples(model: &Model, path: &Path, only: Option<usize>, warnings: &mut Warnings) -> Result<Vec<FileSample>> {
    if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("txt")) {
        return Err(Error::input(format!("{} holds no tensors; give a file of sentences with --text", path.display())));
    }
    let only = only.or((model.inputs.len() == 1).then_some(0));
    let groups = if path.is_dir() { groups(model, path, only) } else { vec![vec![path.to_owned()]] };
    if groups.is_empty() {
        return Err(Error::input(format!(
            "{} holds no .npy, .npz or .pb file; give a folder of those, or images with --image",
            path.display()
        )));
    }
    groups.iter().map(|group| sample(model, group, only, warnings)).collect()
}

/// The files of each call.
fn groups(model: &Model, folder: &Path, only: Option<usize>) -> Vec<Vec<PathBuf>> {
    let at_the_top = tensor_files(folder);
    let is_zoo = locate::has_test_data(folder);
    if at_the_top.is_empty() || is_zoo {
        let inner = in_order(folder).into_iter().filter(|inner| !is_zoo || locate::is_test_data(inner));
        return inner.map(|inner| tensor_files(&inner)).filter(|group| !group.is_empty()).collect();
    }
    let is_archive = |file: &PathBuf| file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("npz"));
    let has_its_name = |file: &PathBuf| named(model, &stem(file)).is_some() || output_place(model, file).is_some();
    if at_the_top.iter().all(is_archive) || (only.is_some() && !at_the_top.iter().any(has_its_name)) {
        return at_the_top.into_iter().map(|file| vec![file]).collect();
    }
    vec![at_the_top]
}

fn sample(model: &Model, group: &[PathBuf], only: Option<usize>, warnings: &mut Warnings) -> Result<FileSample> {
    let mut sample = FileSample::default();
    let mut tensors = Vec::new();
    let mut strays = Vec::new();
    for file in group {
        let may_be_an_output = group.len() > 1 || model.inputs.is_empty();
        let output = if may_be_an_output { output_place(model, file) } else { None };
        match output {
            Some(index) if model.outputs[index].is_tensor => {
                sample.expected.extend(Stored::all_in(file)?.into_iter().map(|mut stored| {
                    if model.outputs.iter().all(|output| output.name != stored.form.name) {
                        stored.form.name.clone_from(&model.outputs[index].name);
                    }
                    stored
                }));
            }
            Some(_) => {}
            None => tensors.extend(Stored::all_in(file)?),
        }
    }
    let lone = if tensors.len() == 1 { only } else { None };
    for stored in tensors {
        let names = [stored.form.name.clone(), stem(&stored.path)];
        let numbered = |name: &String| number_after("input|arr", name).filter(|&index| index < model.inputs.len());
        let index = lone.or(named(model, &names[0])).or(names.iter().find_map(numbered));
        match index.filter(|&index| only.is_none_or(|only| only == index)) {
            Some(index) if sample.inputs.iter().all(|(taken, _)| *taken != index) => {
                sample.inputs.push((index, stored))
            }
            _ => strays.push(stored.to_string()),
        }
    }
    if sample.inputs.is_empty() && !model.inputs.is_empty() {
        let what = if strays.is_empty() { group[0].display().to_string() } else { list_some(strays) };
        return Err(Error::input(format!(
            "nothing says which input {what} is for; {} takes {}, so name each array after one, or write \
             --input NAME=FILE",
            model.name,
            model.takes()
        )));
    }
    if !strays.is_empty() {
        warnings.add(format!("not used, for want of an input of that name: {}", list_some(strays)));
    }
    Ok(sample)
}

/// A file's name cannot hold every character that an input's can.
fn named(model: &Model, name: &str) -> Option<usize> {
    let bare = |name: &str| pattern!(r"[\W_]").replace_all(&composed(name), "").to_lowercase();
    let inputs = || model.inputs.iter();
    inputs().position(|input| input.name == name).or(inputs().position(|input| bare(&input.name) == bare(name)))
}

fn output_place(model: &Model, file: &Path) -> Option<usize> {
    let name = stem(file);
    number_after("output", &name).filter(|&index| index < model.outputs.len() && named(model, &name).is_none())
}

fn number_after(words: &str, name: &str) -> Option<usize> {
    words.split('|').find_map(|word| name.strip_prefix(word)?.strip_prefix('_')?.parse().ok())
}

fn tensor_files(folder: &Path) -> Vec<PathBuf> {
    in_order(folder).into_iter().filter(|file| Stored::is_named_like_one(file)).collect()
}

/// Number 9 before number 10, and without hidden entries.
fn in_order(folder: &Path) -> Vec<PathBuf> {
    let mut entries = files::entries(folder);
    entries.retain(|entry| !files::name_of(entry).starts_with('.'));
    entries.sort_by_key(|entry| entry.as_os_str().len());
    entries
}
