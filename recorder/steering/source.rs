//! A program's model as epbench is asked to rewrite it.

use std::path::PathBuf;

use super::channel;
use super::kept_folder::KeptFolder;
use crate::format::SessionSetup;
use crate::format::orders::{Orders, Sizes, Substitute, Wish};
use crate::recording::kept::{Model, write_whole};
use crate::settings;

#[derive(Clone)]
pub struct Source {
    /// For a model in memory, this is a copy.
    pub file: PathBuf,
    /// It is made from the model's content, since a program may write another model under the same name.
    key: String,
    custom_ops: Vec<PathBuf>,
}

impl Source {
    pub fn new(model: &Model, setup: &SessionSetup, orders: &Orders) -> Option<Self> {
        let key = KeptFolder::for_model(model, setup, &[], orders)?.path.file_name()?.to_str()?.to_owned();
        let file = match model {
            Model::File(_) => model.full_path()?,
            Model::Bytes(bytes) => {
                let copy = settings::get()?.steering.as_ref()?.join(format!("{key}.onnx"));
                (copy.exists() || write_whole(&copy, |part| std::fs::write(part, bytes)).is_ok()).then_some(copy)?
            }
        };
        Some(Self { file, key, custom_ops: setup.custom_ops.clone() })
    }

    /// `None` if epbench has nothing to change, or cannot. It says why itself.
    pub fn substitute(&self, change: usize, model: &str, sizes: Option<Sizes>) -> Option<Substitute> {
        let key = format!("{}-{:08x}", self.key, crc32fast::hash(&serde_json::to_vec(&(change, &sizes)).ok()?));
        let Self { file, custom_ops, .. } = self.clone();
        channel::wish(&key, &Wish { change, model: model.to_owned(), file, custom_ops, sizes })
    }
}
