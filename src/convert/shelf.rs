//! The models that epbench has made, each in a folder of the cache that has its name.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::scripts::SCRIPTS;
use super::tools::PINS;
use crate::cache::{self, Scratch};
use crate::error::Result;
use crate::files;
use crate::model::Model;
use crate::recorder::content::sha256;
use crate::runtime::store::VARIANTS;

/// The place of one model, whether it has been made or not.
pub struct Shelf {
    pub folder: PathBuf,
    /// The name of the model's file.
    pub name: String,
}

impl Shelf {
    /// Its name holds `kind`, and a hash of all that it is made from: the original, `recipe` and the files `data`.
    pub fn new(original: &Model, kind: &str, recipe: Value, data: &[PathBuf], scratch: &Scratch) -> Result<Self> {
        let recipe = json!([original.sha256()?, SCRIPTS, PINS, recipe]);
        let recipe = scratch.write("recipe", recipe.to_string().as_bytes())?;
        let hash = sha256([&recipe].into_iter().chain(data)).map_err(|cause| cache::unwritable(&recipe, cause))?;
        let stem: String = files::stem(original.name.as_ref()).chars().take(50).collect();
        Self::of(&format!("{stem}-{kind}-{}.onnx", &hash[..12]))
    }

    pub fn of(name: &str) -> Result<Self> {
        Ok(Self { folder: cache::folder(VARIANTS)?.join(files::stem(name.as_ref())), name: name.to_owned() })
    }

    pub fn file(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    pub fn model(&self) -> Result<Model> {
        Model::read(&self.file())
    }

    /// Takes the folder `made`. Another run may have put the same there meanwhile, which `is_whole` tells.
    pub fn put(&self, made: &Path, is_whole: impl Fn() -> bool) -> Result<()> {
        if self.folder.is_dir() && !is_whole() {
            cache::remove(&self.folder)?;
        }
        match files::rename(made, &self.folder) {
            Err(cause) if !self.folder.is_dir() => Err(cache::unwritable(&self.folder, cause)),
            _ => Ok(()),
        }
    }
}
