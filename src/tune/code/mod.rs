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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::Load;
    use crate::provider::Spec;

    fn code(spec: &str) -> Code {
        let entrant = Entrant::new(Spec::parse_list(spec).unwrap().remove(0), Load { batch: Some(8), callers: 1 });
        Code::of(&entrant, r#"C:\a "b".onnx"#, &BTreeMap::new()).unwrap()
    }

    #[test]
    fn python_spells_tensorrts_switches_as_words() {
        let python = code("trt:fp16=1,trt_builder_optimization_level=1").python;
        assert!(python.contains(r#""trt_fp16_enable": "True""#) && python.contains(r#"_level": "1""#), "{python}");
    }

    #[test]
    fn every_language_gets_every_setting() {
        let Code { rust, python, csharp } = code("trt:fp16=1,threads=3,spin=0,device_id=1");
        for listing in [rust, python, csharp] {
            for part in [
                "trt_fp16_enable",
                "trt_engine_cache_path",
                "3",
                "allow_spinning",
                "CUDA",
                "Pass 8 items",
                r#""C:\\a \"b\".onnx""#,
            ] {
                assert!(listing.contains(part), "{part} in {listing}");
            }
        }
    }
}
