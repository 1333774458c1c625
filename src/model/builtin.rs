//! The models that need no file from the user.

use std::path::{Path, PathBuf};

use super::yolo::YoloScale;
use super::{read, resnet, yolo};
use crate::error::Result;
use crate::progress::Progress;
use crate::{cache, files};

pub const DEFAULT: &str = "yolov8n-cls";
/// Part of each cached file's name: raise it when a generator changes.
const EDITION: u32 = 2;

#[derive(Debug, Clone, Copy)]
pub struct Builtin(&'static str, Network);

#[derive(Debug, Clone, Copy)]
enum Network {
    Yolo(YoloScale),
    Resnet,
}

const ALL: [Builtin; 6] = [
    Builtin(DEFAULT, Network::Yolo(YoloScale { depth: 0.33, width: 0.25 })),
    Builtin("yolov8s-cls", Network::Yolo(YoloScale { depth: 0.33, width: 0.5 })),
    Builtin("yolov8m-cls", Network::Yolo(YoloScale { depth: 0.67, width: 0.75 })),
    Builtin("yolov8l-cls", Network::Yolo(YoloScale { depth: 1.0, width: 1.0 })),
    Builtin("yolov8x-cls", Network::Yolo(YoloScale { depth: 1.0, width: 1.25 })),
    Builtin("resnet18", Network::Resnet),
];

pub fn names() -> String {
    ALL.map(Builtin::name).join(", ")
}

impl Builtin {
    pub fn named(name: &str) -> Option<Self> {
        ALL.into_iter().find(|builtin| builtin.0.eq_ignore_ascii_case(name))
    }

    /// The one that a MODEL argument stands for. A file of that name comes first.
    pub fn meant_by(argument: &Path) -> Option<Self> {
        if argument.is_file() { None } else { Self::named(&argument.to_string_lossy()) }
    }

    pub fn name(self) -> &'static str {
        self.0
    }

    pub fn is_trained(self) -> bool {
        matches!(self.1, Network::Resnet)
    }

    pub fn build(self, dynamic: bool, offline: bool, progress: Progress) -> Result<Vec<u8>> {
        match self.1 {
            Network::Yolo(scale) => Ok(yolo::build(scale, dynamic)),
            Network::Resnet => resnet::build(&resnet::weights(offline, progress)?, dynamic),
        }
    }

    /// The model's file in the cache, built if it is absent or damaged.
    pub fn cached(self, dynamic: bool, offline: bool, progress: Progress) -> Result<PathBuf> {
        let form = if dynamic { "-dynamic" } else { "" };
        let path = cache::folder("models")?.join(format!("{}{form}-{EDITION}.onnx", self.0));
        if read::outline(&path).is_err() {
            files::replace(&path, &self.build(dynamic, offline, progress)?)
                .map_err(|cause| cache::unwritable(&path, cause))?;
        }
        Ok(path)
    }
}
