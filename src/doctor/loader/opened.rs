//! The libraries that NVIDIA's code opens at run time, which no import table names.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::binary::System;
use crate::doctor::installed::installation::library_version;
use crate::doctor::installed::{InstalledLibrary, Moment};
use crate::runtime::nvidia::{Needs, opened_later};
use crate::text::pattern;

/// TensorRT's file for building engines, whose name goes on with a version or a GPU generation.
pub const BUILDER_RESOURCE: &str = "nvinfer_builder_resource";
/// From this release `zlibwapi.dll` is left only as a string, as it is in cuDNN 9, which needs none.
const ZLIB_IN_DOUBT: [u32; 3] = [8, 9, 4];

static NAMES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x-u) cudnn_[a-z_]+64_\d+\.dll | libcudnn_[a-z_]+\.so | zlibwapi\.dll | nvinfer_builder_resource
          | cublas(?:Lt)?64_\d+\.dll | libcublas(?:Lt)?\.so\.\d+",
    )
    .expect("the pattern is a valid literal")
});

pub fn by(library: &InstalledLibrary) -> Vec<(String, Moment)> {
    let name = library.name.to_lowercase();
    let binary = &library.binary;
    let moment = |needed| if needed { Moment::Use } else { Moment::RareUse };
    let strings = || binary.strings(&library.path, &NAMES).into_iter();
    let mut opened = Vec::new();
    if name.contains("onnxruntime_providers_cuda") {
        if !binary.needs.iter().any(|need| need.name.to_lowercase().contains("cudnn")) {
            let names = opened_later(&library.path, binary).into_iter();
            let when = |name: &str| if name.contains("cudnn") { Moment::GuardedUse } else { Moment::RareUse };
            opened.extend(names.map(|name| (name.clone(), when(&name))));
        }
    } else if pattern!(r"^(lib)?nvinfer(_\d+)?\.").is_match(&name) {
        let named = strings().any(|string| string == BUILDER_RESOURCE);
        opened.push((binary.system.library(BUILDER_RESOURCE), moment(named)));
    } else if pattern!(r"^(lib)?cudnn(_graph|_ops_infer)?(64_\d+)?\.").is_match(&name) {
        let major = Needs::of_names([&name]).cudnn.unwrap_or(0);
        let version = library_version(&library.path, binary);
        for string in strings() {
            if string.contains("cudnn") {
                // A convolution needs none of these.
                let needed = !pattern!("train|adv|_ext|tensor_ir").is_match(&string);
                let name = if binary.system == System::Linux { format!("{string}.{major}") } else { string };
                opened.push((name, moment(needed)));
            } else if string == "zlibwapi.dll" && major == 8 {
                opened.push((string, moment(version.as_ref().is_none_or(|version| version[..] < ZLIB_IN_DOUBT[..]))));
            }
        }
    }
    let is_known = |name: &str| {
        binary.needs.iter().map(|need| &need.name).chain([&library.name]).any(|known| known.eq_ignore_ascii_case(name))
    };
    opened.retain(|(name, _)| !is_known(name));
    opened
}

/// The CUDA major that a part of cuDNN was built for. Its builds for different majors share their
/// file names, so only the cuBLAS that it names can tell.
pub fn cuda_of(library: &InstalledLibrary) -> Option<u32> {
    // The other parts have too many constants to search.
    if !pattern!(r"(?i)^(lib)?cudnn_(ops_infer|adv|graph)(64_|\.)").is_match(&library.name) {
        return None;
    }
    let imports = library.binary.needs.iter().map(|need| need.name.clone());
    let named = imports.chain(library.binary.strings(&library.path, &NAMES));
    let majors = crate::text::distinct(named.filter_map(|name| Needs::of_names([name]).cuda));
    (majors.len() == 1).then(|| majors[0])
}
