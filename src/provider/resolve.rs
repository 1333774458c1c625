//! Checks a spec's options, and sorts them into the provider's, the session's and epbench's own.

use std::path::Path;

use super::device::{Device, Vendor};
use super::entry::{Choices, Keys, Options, Provider};
use super::known::{ALL, AS_IS, PLUGIN};
use super::packages::NvidiaLibraries;
use super::session::{self, SessionSettings, flag};
use super::setup::{CONTEXT_FILE, CONTEXT_SWITCH, Plugin, Registration, Setup};
use super::spec::Spec;
use crate::binary::{Binary, System};
use crate::error::{Error, Result};
use crate::files;
use crate::machine::Nvidia;
use crate::model::Precision;
use crate::text::{list, pattern};

/// The options as they were given.
#[derive(Default)]
struct Sorted {
    options: Options,
    session: SessionSettings,
    variables: Options,
    plugin: Option<Plugin>,
    on_device: bool,
    saved: bool,
}

/// `model` is the precision that the model's own weights have.
pub fn resolve(spec: &Spec, model: Precision, nvidia: &Nvidia) -> Result<Setup> {
    let provider = spec.provider;
    let mut sorted = Sorted::default();
    for (index, (key, value)) in spec.pairs.iter().enumerate() {
        let full_key = spec.own_key(key);
        let outcome = match spec.pairs[..index].iter().find(|(earlier, _)| spec.own_key(earlier) == full_key) {
            Some((earlier, _)) => Err(format!("{earlier} sets the same thing; to compare two values, give --ep twice")),
            None => sorted.set(provider, &full_key, value),
        };
        outcome.map_err(|fix| Error::input(format!("bad option {key}={value} for {}: {fix}", spec.provider_name())))?;
    }
    sorted.check(provider)?;
    if spec.sets("keep") && !spec.lowers_precision() {
        return Err(Error::input("keep= names what a conversion leaves in fp32; add convert=fp16 or convert=int8"));
    }
    let Sorted { options, session, variables, plugin, on_device, saved } = sorted;
    let id = options.get("device_id").and_then(|id| id.parse().ok());
    let card = provider.packages.nvidia.and_then(|libraries| match libraries {
        // A plugin lists its devices in an order of its own.
        NvidiaLibraries::Bundled => (nvidia.gpus.len() == 1).then_some(0),
        _ => Some(id.unwrap_or(0)),
    });
    // For their precision, all the cards that such a plugin takes are alike.
    let newest = nvidia.gpus.iter().max_by_key(|gpu| gpu.compute_capability);
    let gpu = card.map_or(newest, |card| nvidia.gpus.get(card as usize));
    let converted = spec.conversion().filter(|_| spec.lowers_precision());
    let model = if spec.conversion() == Some(Precision::Fp32) && model.is_half() { Precision::Fp32 } else { model };
    let mut choices =
        Choices { options, session, saved, converted, gpu, class: provider.class, precision: Precision::Fp32 };
    (provider.settle)(&mut choices);
    for key in provider.caches.iter().filter_map(|cache| cache.switch) {
        choices.default_to(key, 1);
    }
    let replays = provider.replay.is_some_and(|key| choices.is_on(key));
    let Choices { options, session, class, precision, .. } = choices;
    let behind = provider.behind.map(|behind| Registration {
        name: behind.ort_name.to_owned(),
        options: id.iter().map(|id| ("device_id".to_owned(), id.to_string())).collect(),
        plugin: None,
    });
    Ok(Setup {
        provider: spec.provider_name().to_owned(),
        own: Registration { name: spec.ort_name().to_owned(), options, plugin },
        behind,
        session,
        variables,
        device: Device { class, vendor: provider.packages.nvidia.map(|_| Vendor::Nvidia), id, card },
        precision: precision.max(model),
        compiles: provider.compiles,
        replays,
        on_device: on_device || replays,
        saved,
    })
}

/// Makes the set-up of a candidate that was stored with none. `options` are those that its provider was given.
pub fn recall(provider: &str, spec: &str, options: &Options, model: Precision, nvidia: &Nvidia) -> Setup {
    let resolved = |text| resolve(&Spec::parse_one(text)?, model, nvidia).ok();
    let known = resolved(spec).filter(|setup| setup.provider == provider).or_else(|| resolved(provider));
    let mut setup = known.unwrap_or_else(|| Setup { provider: provider.to_owned(), ..Setup::default() });
    setup.own.options.extend(options.clone());
    setup
}

impl Sorted {
    fn set(&mut self, provider: &Provider, key: &str, value: &str) -> Result<(), String> {
        // A shared command has a stand-in for the home folder, which no provider knows.
        let is_at_home = pattern!(r"^(~|%USERPROFILE%)[/\\]").is_match(value);
        let value = &*if is_at_home { files::resolve(value).to_string_lossy().into_owned() } else { value.to_owned() };
        let mut option = |value: &str| drop(self.options.insert(key.to_owned(), value.to_owned()));
        match key {
            "convert" if Precision::converted_to(value).is_none() => {
                return Err("use fp32, fp16 or int8, or else int8-static or int8-dynamic".into());
            }
            "label" | "for" | "runtime" | "model" | "convert" | "keep" => {}
            "rewrite" | "fixed" => drop(flag(value)?),
            _ if provider.shorthands.iter().any(|(_, full)| *full == key) => {
                option(if flag(value)? { "1" } else { "0" })
            }
            _ if let Some((_, name)) = provider.variables.iter().find(|(short, _)| *short == key) => {
                if !pattern!("(?i)^(lazy|eager)$").is_match(value) {
                    return Err("use LAZY or EAGER".into());
                }
                self.variables.insert((*name).to_owned(), value.to_uppercase());
            }
            "saved" if provider.saves.is_none() => {
                let able = ALL.iter().filter(|provider| provider.saves.is_some()).map(|provider| provider.name);
                return Err(format!("only {} can save a model", list(able)));
            }
            CONTEXT_SWITCH if flag(value)? => {
                return Err("this provider saves no compiled model; leave the option out".into());
            }
            "saved" => self.saved = flag(value)?,
            "io" => match value.to_lowercase().as_str() {
                "host" => {}
                "device" if provider.memory.is_some() => self.on_device = true,
                "device" => {
                    return Err("epbench cannot keep data on this provider's device; leave the option out".into());
                }
                _ => return Err("use host or device".into()),
            },
            "fp16" => {
                let fix = "write convert=fp16, or give an fp16 export with model=FILE";
                return Err(format!("this provider computes in the model's precision; {fix}"));
            }
            "library" if provider.is_plugin() => self.plugin = Some(plugin(provider, value)?),
            "device_id" if value.parse::<u16>().is_err() => return Err("use the number of the device, from 0".into()),
            _ if session::key_of(key).is_some() || session::is_entry(key) => self.session.set(key, value)?,
            _ if provider.keys == Keys::None => {
                let keys: Vec<_> = session::keys().chain(provider.saves.map(|_| "saved")).collect();
                let keys = keys.join(", ");
                if provider == &AS_IS {
                    return Err(format!(
                        "use {keys}, rewrite, fixed or a session.* key. For a provider's own option, name that provider"
                    ));
                }
                return Err(format!(
                    "use {keys}, runtime, model, convert, rewrite, fixed, label or a session.* or ep.* key"
                ));
            }
            _ if provider.keys == Keys::OnlyDevice && key != "device_id" => {
                return Err("its only option is device_id".into());
            }
            _ => option(value),
        }
        Ok(())
    }

    fn check(&self, provider: &Provider) -> Result<()> {
        if provider == &PLUGIN && self.plugin.is_none() {
            return Err(Error::input("a plugin needs its file; write --ep plugin:library=PATH"));
        }
        if self.session.shrinks && (self.session.arena == Some(false) || self.on_device) {
            return Err(Error::input("shrink=1 goes with neither arena=0 nor io=device; leave one of them out"));
        }
        match self.session.entries.get(CONTEXT_FILE) {
            Some(file) if self.saved && Path::new(file).exists() => Err(Error::input(format!(
                "{file} exists, and is never overwritten; give a new {CONTEXT_FILE}, or measure that file with model=FILE"
            ))),
            _ => Ok(()),
        }
    }
}

fn plugin(provider: &Provider, path: &str) -> Result<Plugin, String> {
    let library = files::resolve(path);
    if !library.is_file() {
        return Err("there is no such file; give the plugin's .dll, .so or .dylib".into());
    }
    match Binary::read(&library) {
        Ok(binary) if !binary.exports.contains("CreateEpFactories") => {
            return Err("that library is no plugin, since it lacks CreateEpFactories; give the provider's own".into());
        }
        Err(why) if System::HOST.is_some() => return Err(format!("{why}; give the plugin's library")),
        _ => {}
    }
    let file = files::name_of(&library);
    let stem = pattern!(r"^lib|\..*$").replace_all(&file, "");
    let has_stem = |known: &&Provider| known.is_plugin() && known.packages.library == Some(&stem);
    let known = Some(provider).filter(|provider| *provider != &PLUGIN).or(ALL.into_iter().find(has_stem));
    Ok(Plugin { name: known.map_or(&*stem, |known| known.ort_name).to_owned(), library })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Gpu;
    use crate::provider::GraphLevel;

    fn on(capability: (u32, u32), text: &str) -> Result<Setup> {
        let gpus = vec![Gpu { compute_capability: Some(capability), ..Gpu::default() }];
        resolve(&Spec::parse_list(text)?[0], Precision::Fp32, &Nvidia { gpus, ..Nvidia::default() })
    }

    fn setup(text: &str) -> Setup {
        on((8, 9), text).unwrap()
    }

    #[test]
    fn precision_follows_the_options_and_the_card() {
        use Precision::*;
        assert_eq!(on((7, 5), "cuda").unwrap().precision, Fp32);
        let specs =
            ["cuda", "cuda:tf32=off", "trt:fp16=true", "rtx", "ov", "ov:device_type=GPU", "migraphx:fp16=1", "qnn"];
        assert_eq!(specs.map(|text| setup(text).precision), [Tf32, Fp32, Fp16, Tf32, Fp32, Fp16, Fp16, Fp16]);
    }

    #[test]
    fn caches_that_are_on_get_a_private_folder() {
        let places = |text| {
            let mut setup = setup(text);
            setup.cache_in(Path::new("private"));
            setup
                .own
                .options
                .into_iter()
                .filter(|(_, value)| value == "private")
                .map(|(key, _)| key)
                .collect::<Vec<_>>()
        };
        assert_eq!(places("trt:trt_timing_cache_enable=0"), ["trt_engine_cache_path"]);
        assert_eq!(places("tensorrt-rtx"), ["nv_runtime_cache_path"]);
        assert!(places("tensorrt-rtx:nv_runtime_cache_path=mine").is_empty());
    }

    #[test]
    fn a_graph_that_is_replayed_keeps_data_on_the_device() {
        let specs =
            ["cuda:graph=1", "webgpu:ep.webgpuexecutionprovider.enableGraphCapture=1", "cuda:graph=0", "rtx:graph=1"];
        assert_eq!(specs.map(|text| setup(text).on_device), [true, true, false, false]);
    }

    #[test]
    fn session_options_go_by_the_runtimes_own_names_too() {
        let ours = setup("cuda:threads=3,inter_threads=2,parallel=1,arena=0,mem_pattern=0,opt=basic,flush_denormals=1");
        let python = "cuda:intra_op_num_threads=3,inter_op_num_threads=2,execution_mode=ORT_PARALLEL,\
            enable_cpu_mem_arena=False,enable_mem_pattern=False,graph_optimization_level=ORT_ENABLE_BASIC,\
            session.set_denormal_as_zero=1";
        let csharp = "cuda:IntraOpNumThreads=3,InterOpNumThreads=2,ExecutionMode=ExecutionMode.ORT_PARALLEL,\
            EnableCpuMemArena=false,EnableMemoryPattern=false,GraphOptimizationLevel=1,set_denormal_as_zero=1";
        assert_eq!([&setup(python), &setup(csharp)], [&ours; 2]);
        let expected = SessionSettings {
            threads: Some(3),
            inter_threads: Some(2),
            parallel: Some(true),
            arena: Some(false),
            mem_pattern: Some(false),
            level: Some(GraphLevel::Basic),
            entries: [("session.set_denormal_as_zero".into(), "1".into())].into(),
            ..SessionSettings::default()
        };
        assert_eq!((ours.session, ours.own.options.len()), (expected, 0));
    }

    #[test]
    fn openvino_gets_a_thread_count_only_if_there_is_one() {
        let count = |text| setup(text).own.options.remove("num_of_threads");
        assert_eq!([count("ov:threads=0"), count("ov"), count("ov:threads=3")], [None, None, Some("3".into())]);
    }

    #[test]
    fn what_cannot_be_meant_is_refused_with_its_fix() {
        for (text, fix) in [
            ("cpu:threads=1,intra_op_num_threads=2", "threads sets the same thing"),
            ("cpu:ep.context_enable=1", "saves no compiled model"),
            ("webgpu:saved=1", "only cpu, cuda, tensorrt, tensorrt-rtx, openvino and qnn"),
            ("ov:ep.context_enable=1,ep.context_file_path=Cargo.toml", "never overwritten"),
            ("plugin", "library=PATH"),
            ("plugin:library=absent.so", "no such file"),
            ("dnnl:use_arena=0", "use threads"),
        ] {
            let error = on((8, 9), text).unwrap_err().to_string();
            assert!(error.contains(fix), "{text}: {error}");
        }
    }
}
