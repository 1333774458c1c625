//! Settings as code to paste, a file per language.

mod csharp;
mod python;
mod rust;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::race::Entrant;
use crate::error::Result;
use crate::provider::{GraphLevel, Options, Provider, SessionSettings};

#[derive(Debug, Serialize)]
pub struct Code {
    pub rust: String,
    pub python: String,
    pub csharp: String,
}

/// One session to create.
struct Session {
    provider: &'static Provider,
    settings: SessionSettings,
    model: String,
    /// Where the optimised model is saved at the first start, and loaded from at later ones.
    saved: Option<String>,
    /// What a program must do besides.
    remarks: Vec<String>,
}

impl Code {
    pub fn of(entrant: &Entrant, model: &str, shape_profiles: &BTreeMap<String, String>) -> Result<Self> {
        let (provider, load, mut options) = (entrant.spec.provider, entrant.load, Options::of(&entrant.spec)?);
        options.cache_in(provider, Path::new("engine_cache"));
        options.session.provider.extend(shape_profiles.clone());
        let remarks = [
            load.batch.filter(|&batch| batch > 1).map(|batch| format!("Pass {batch} items in each call.")),
            (load.callers > 1)
                .then(|| format!("Create {} such sessions, and call each from its own thread.", load.callers)),
            options.on_device.then(|| {
                "Run it through I/O binding, with inputs and outputs that stay at the same device addresses.".to_owned()
            }),
            options.saved.then(|| {
                "The saved model suits only this machine and runtime. Delete it when either, or the model, changes."
                    .to_owned()
            }),
        ];
        let session = Session {
            provider,
            saved: options
                .saved
                .then(|| Path::new(model).with_extension("optimised.onnx").to_string_lossy().into_owned()),
            settings: options.session,
            model: model.to_owned(),
            remarks: remarks.into_iter().flatten().collect(),
        };
        Ok(Self { rust: rust::of(&session), python: python::of(&session), csharp: csharp::of(&session) })
    }
}

impl Session {
    /// The provider's options; for a plugin without `device_id`, which picks its device instead.
    fn options(&self, is_plugin: bool) -> impl Iterator<Item = (&String, &String)> {
        self.settings.provider.iter().filter(move |(key, _)| !is_plugin || *key != "device_id")
    }

    /// The remarks as comments, then the lines.
    fn listing(&self, comment: &str, lines: Vec<String>) -> String {
        self.remarks.iter().map(|remark| format!("{comment} {remark}")).chain(lines).map(|line| line + "\n").collect()
    }
}

/// A string literal for Python and C#, both of which read JSON's.
fn literal(text: &str) -> String {
    crate::report::json::text(&text).trim_end().to_owned()
}

/// The name that Python and C# share.
fn level_name(level: GraphLevel) -> &'static str {
    match level {
        GraphLevel::None => "GraphOptimizationLevel.ORT_DISABLE_ALL",
        GraphLevel::Basic => "GraphOptimizationLevel.ORT_ENABLE_BASIC",
        GraphLevel::Extended => "GraphOptimizationLevel.ORT_ENABLE_EXTENDED",
        GraphLevel::All => "GraphOptimizationLevel.ORT_ENABLE_ALL",
    }
}

// A plugin's file is named as on this system.
#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::measure::Load;
    use crate::provider::Spec;

    fn code(spec: &str) -> Code {
        let entrant = Entrant::new(Spec::parse_list(spec).unwrap().remove(0), Load { batch: Some(8), callers: 1 });
        Code::of(&entrant, r#"C:\a "b".onnx"#, &BTreeMap::new()).unwrap()
    }

    #[test]
    fn snapshot_of_every_route_and_setting() {
        let specs = [
            "cpu",
            "cpu:threads=3,spin=0,opt=basic,saved=1",
            "cuda:graph=1,cudnn_conv_algo_search=HEURISTIC",
            "trt:fp16=1,trt_builder_optimization_level=1,device_id=1",
            "openvino:threads=2",
            "webgpu:preferredLayout=NCHW,device_id=1",
            "directml",
            "directml:device_id=1",
            "coreml:ModelFormat=MLProgram",
        ];
        let listings = specs.map(|spec| {
            let Code { rust, python, csharp } = code(spec);
            format!("== {spec}\n{rust}\n{python}\n{csharp}\n")
        });
        insta::assert_snapshot!("code", listings.concat());
    }
}
