//! Turns a spec into the settings that a session is created with.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Provider, Registration, Spec};
use crate::error::{Error, Result};

const MOST_THREADS: usize = 1024;

/// The number format that a candidate computes in, from finest to coarsest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    #[default]
    Fp32,
    Tf32,
    Fp16,
    Bf16,
    Int8,
}

impl Precision {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fp32 => "fp32",
            Self::Tf32 => "tf32",
            Self::Fp16 => "fp16",
            Self::Bf16 => "bf16",
            Self::Int8 => "int8",
        }
    }

    /// The largest error accepted, as a share of the largest output. TF32 and fp16 keep 10 bits
    /// of mantissa and bf16 7; fp16 also stores its intermediate results that coarsely.
    pub fn tolerance(self) -> f64 {
        match self {
            Self::Fp32 => 0.001,
            Self::Tf32 => 0.02,
            Self::Fp16 => 0.05,
            Self::Bf16 => 0.15,
            Self::Int8 => 0.3,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum GraphLevel {
    None,
    Basic,
    Extended,
    All,
}

/// What is set on a session. Whatever is absent stays at ONNX Runtime's default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionSettings {
    pub threads: Option<usize>,
    pub level: Option<GraphLevel>,
    pub config: BTreeMap<String, String>,
    pub provider: BTreeMap<String, String>,
}

impl SessionSettings {
    pub fn device_id(&self) -> u32 {
        self.provider.get("device_id").and_then(|id| id.parse().ok()).unwrap_or(0)
    }

    /// Whether the first call is captured as a graph, which later ones replay.
    pub fn replays(&self) -> bool {
        let is_on = |key: &&str| self.provider.get(*key).and_then(|value| flag(value)) == Some(true);
        ["enable_cuda_graph", "trt_cuda_graph_enable", "enableGraphCapture"].iter().any(is_on)
    }
}

/// A spec, checked and sorted into what belongs to the session and what belongs to epbench.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub session: SessionSettings,
    /// Inputs and outputs stay in device memory between calls.
    pub on_device: bool,
    /// Sessions load a model that was optimised and saved beforehand.
    pub saved: bool,
}

impl Options {
    pub fn of(spec: &Spec) -> Result<Self> {
        let provider = spec.provider;
        let mut options = Self::default();
        let defaults =
            provider.defaults.iter().copied().chain(provider.caches.iter().map(|&(switch, _)| (switch, "1")));
        options.session.provider.extend(defaults.map(|(key, value)| (key.to_owned(), value.to_owned())));
        for (key, value) in &spec.pairs {
            options
                .set(provider, key, value)
                .map_err(|fix| Error::input(format!("bad option {key}={value} for {}: {fix}", provider.name)))?;
        }
        // A graph replays fixed device addresses.
        options.on_device |= options.uses_graph();
        // OpenVINO runs its own pool, which ONNX Runtime's thread count does not reach.
        if let (Some(threads), true) = (options.session.threads, provider == &super::OPENVINO) {
            options.session.provider.entry("num_of_threads".to_owned()).or_insert(threads.to_string());
        }
        Ok(options)
    }

    fn set(&mut self, provider: &Provider, key: &str, value: &str) -> Result<(), String> {
        let (lower_key, lower_value) = (key.to_lowercase(), value.to_lowercase());
        let switch = || flag(value).ok_or("use 0 or 1");
        if let Some((_, own_key)) =
            provider.shorthands.iter().find(|&&(short, own)| lower_key == short || lower_key == own)
        {
            self.session.provider.insert((*own_key).to_owned(), u8::from(switch()?).to_string());
            return Ok(());
        }
        match lower_key.as_str() {
            "label" | "runtime" | "model" => {}
            "threads" => {
                let threads = value.parse().ok().filter(|&threads| threads <= MOST_THREADS);
                self.session.threads =
                    Some(threads.ok_or(format!("use a whole number from 1 to {MOST_THREADS}, or 0 for the default"))?);
            }
            "spin" => {
                self.session
                    .config
                    .insert("session.intra_op.allow_spinning".to_owned(), u8::from(switch()?).to_string());
            }
            "opt" => {
                self.session.level = Some(match lower_value.as_str() {
                    "none" => GraphLevel::None,
                    "basic" => GraphLevel::Basic,
                    "extended" => GraphLevel::Extended,
                    "all" => GraphLevel::All,
                    _ => return Err("use none, basic, extended or all".into()),
                });
            }
            "saved" if !provider.start_knobs.contains(&"saved=1") => {
                return Err("only cpu and cuda can save an optimised model".into());
            }
            "saved" => self.saved = switch()?,
            "io" => match lower_value.as_str() {
                "host" => {}
                "device" if provider.device_memory().is_some() => self.on_device = true,
                "device" => return Err("this provider has no device memory; leave the option out".into()),
                _ => return Err("use host or device".into()),
            },
            "fp16" => {
                return Err(
                    "this provider computes in the model's precision; give an fp16 export with model=FILE".into()
                );
            }
            "device_id" if value.parse::<u16>().is_err() => return Err("use the number of the GPU, from 0".into()),
            _ if key.starts_with("session.") => drop(self.session.config.insert(key.to_owned(), value.to_owned())),
            _ if provider.registration == Registration::BuiltIn => {
                return Err("use threads, spin, opt, saved, runtime, model, label or a session.* key".into());
            }
            _ if provider.registration == Registration::DirectMl && lower_key != "device_id" => {
                return Err("its only option is device_id".into());
            }
            // WebGPU's keys are in camel case; every other provider's are in lower case.
            _ if provider.library.is_some() && provider != &super::WEBGPU || lower_key == "device_id" => {
                self.session.provider.insert(lower_key, value.to_owned());
            }
            _ => drop(self.session.provider.insert(key.to_owned(), value.to_owned())),
        }
        Ok(())
    }

    fn is_on(&self, key: &str) -> Option<bool> {
        self.session.provider.get(key).and_then(|value| flag(value))
    }

    pub fn uses_graph(&self) -> bool {
        self.session.replays()
    }

    pub fn caches_engine(&self) -> bool {
        self.is_on("trt_engine_cache_enable") == Some(true)
    }

    pub fn device_id(&self) -> u32 {
        self.session.device_id()
    }

    /// Points the provider's caches at `folder`, unless the user chose a place for them.
    pub fn cache_in(&mut self, provider: &Provider, folder: &Path) {
        for (switch, place) in provider.caches {
            if self.is_on(switch) == Some(true) {
                self.session.provider.entry((*place).to_owned()).or_insert(folder.to_string_lossy().into_owned());
            }
        }
    }

    /// The precision that these options allow, on a GPU that has TF32 or not.
    pub fn precision(&self, provider: &Provider, gpu_has_tf32: bool) -> Precision {
        let own = |key: &str| self.session.provider.get(key).map(|value| value.to_uppercase()).unwrap_or_default();
        let on = |key| self.is_on(key) == Some(true);
        // OpenVINO's GPU and NPU devices default to half precision.
        let accelerated = ["GPU", "NPU"].iter().any(|device| own("device_type").contains(device));
        match provider.registration {
            _ if on("trt_int8_enable") => Precision::Int8,
            _ if on("trt_bf16_enable") || own("load_config").contains("BF16") => Precision::Bf16,
            _ if on("trt_fp16_enable") || own("precision") == "FP16" || own("load_config").contains("F16") => {
                Precision::Fp16
            }
            _ if (accelerated && own("precision").is_empty()) || provider == &super::COREML => Precision::Fp16,
            Registration::Cuda | Registration::TensorRt if gpu_has_tf32 && self.is_on("use_tf32") != Some(false) => {
                Precision::Tf32
            }
            _ => Precision::Fp32,
        }
    }
}

fn flag(value: &str) -> Option<bool> {
    match value.to_lowercase().as_str() {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::{CUDA, TENSORRT};

    fn options(text: &str) -> Options {
        Options::of(&Spec::parse_list(text).unwrap()[0]).unwrap()
    }

    #[test]
    fn precision_follows_the_options_and_the_card() {
        assert_eq!(options("cuda").precision(&CUDA, true), Precision::Tf32);
        assert_eq!(options("cuda").precision(&CUDA, false), Precision::Fp32);
        assert_eq!(options("cuda:tf32=off").precision(&CUDA, true), Precision::Fp32);
        assert_eq!(options("trt:fp16=true").precision(&TENSORRT, true), Precision::Fp16);
    }

    #[test]
    fn tensorrt_gets_private_caches() {
        let mut options = options("trt:trt_timing_cache_enable=0");
        options.cache_in(&TENSORRT, Path::new("private"));
        let set = &options.session.provider;
        assert_eq!(set["trt_engine_cache_path"], "private");
        assert!(!set.contains_key("trt_timing_cache_path"));
    }

    #[test]
    fn a_graph_keeps_data_on_the_device() {
        assert!(options("cuda:graph=1").on_device);
        assert!(!options("cuda:graph=0").on_device);
    }
}
