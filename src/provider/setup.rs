//! One candidate, as everything after the plan knows it.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::device::{Class, Device, Memory};
use super::entry::{Cache, Compiles, Options, Provider, Route, Saves};
use super::first_use::EngineLog;
use super::known::{AS_IS, BASE, PLUGIN, UNLISTED};
use super::packages::Packages;
use super::session::{GraphLevel, SessionSettings};
use crate::files;
use crate::model::Precision;

pub(super) const CONTEXT_SWITCH: &str = "ep.context_enable";
pub(super) const CONTEXT_FILE: &str = "ep.context_file_path";
const DISABLED_OPTIMISERS: &str = "optimization.disable_specified_optimizers";
/// It gives each Conv an int32 bias, whose DequantizeLinear NVIDIA's providers leave to the processor.
pub const BIAS_OPTIMISER: &str = "WeightBiasQuantization";

/// It is part of the record, so a new field needs a default. What is the same for every candidate
/// of a provider is not stored, but asked of its entry.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Setup {
    /// The provider's name here.
    pub provider: String,
    pub own: Registration,
    /// Registered second, for the nodes that the first does not take.
    pub behind: Option<Registration>,
    pub session: SessionSettings,
    /// Environment variables that its process starts with.
    #[serde(skip_serializing_if = "Options::is_empty")]
    pub variables: Options,
    pub device: Device,
    pub precision: Precision,
    pub compiles: Compiles,
    /// The first call is captured as a graph, which later ones replay at the same addresses.
    pub replays: bool,
    /// Inputs and outputs stay in device memory between calls.
    pub on_device: bool,
    /// Sessions load a model that the first-ever start has saved.
    pub saved: bool,
}

/// One provider on a session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Registration {
    /// ONNX Runtime's name for it.
    pub name: String,
    pub options: Options,
    /// Absent where the runtime has it built in.
    pub plugin: Option<Plugin>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plugin {
    /// What the library is registered as. Some plugins name their provider after it.
    pub name: String,
    pub library: PathBuf,
}

impl Setup {
    pub(super) fn entry(&self) -> &'static Provider {
        Provider::find(&self.provider).unwrap_or(&UNLISTED)
    }

    /// The provider's name, or a plugin's own.
    pub fn title(&self) -> &String {
        if self.entry() == &PLUGIN { &self.own.name } else { &self.provider }
    }

    /// Gives the providers in the order in which they are registered.
    pub fn registrations(&self) -> impl Iterator<Item = &Registration> {
        std::iter::once(&self.own).chain(&self.behind)
    }

    /// It is the runtime's own provider.
    pub fn is_base(&self) -> bool {
        matches!(self.own.route(), Route::Always)
    }

    /// It runs ONNX Runtime's own kernels, and so knows the operators that only ONNX Runtime has.
    pub fn has_own_kernels(&self) -> bool {
        self.is_base() || self.is_as_is() || self.entry().has_own_kernels
    }

    /// The environment variable with which each node waits for its work on the device.
    pub fn blocking(&self) -> Option<&'static str> {
        self.entry().blocking
    }

    /// It keeps the providers that a program has chosen.
    pub fn is_as_is(&self) -> bool {
        self.entry() == &AS_IS
    }

    /// The value of the run option that shrinks them, if its calls do.
    pub fn shrunk_arenas(&self) -> Option<String> {
        let has_one_on_its_card = self.device.is_nvidia() && self.own.plugin.is_none();
        let on_card = has_one_on_its_card.then(|| format!(";gpu:{}", self.device.id.unwrap_or(0)));
        self.session.shrinks.then(|| format!("cpu:0{}", on_card.unwrap_or_default()))
    }

    pub fn packages(&self) -> &'static Packages {
        &self.entry().packages
    }

    pub fn memory(&self) -> Option<Memory> {
        self.entry().memory
    }

    /// Whether its session has to be closed, lest it leave temporary files.
    pub fn leaves_files(&self) -> bool {
        self.entry().leaves_files
    }

    /// An option, as `key=value`, that makes it search for its convolutions in another way, unless it has that key.
    pub fn other_search(&self) -> Option<&'static str> {
        self.entry().search_knob.filter(|knob| !self.own.options.keys().any(|key| knob.starts_with(key)))
    }

    /// What to add to the advice of a warm-up for each shape.
    pub fn shapes_remark(&self) -> Option<&'static str> {
        self.entry().first_use.as_ref()?.shapes_remark
    }

    /// Turns off the optimiser that spoils an int8 model's biases. The user's own list of optimisers stays.
    pub fn leave_biases_alone(&mut self) {
        if self.device.is_nvidia() {
            self.session.entries.entry(DISABLED_OPTIMISERS.to_owned()).or_insert(BIAS_OPTIMISER.to_owned());
        }
    }

    pub fn leaves_biases_alone(&self) -> bool {
        self.session.entries.get(DISABLED_OPTIMISERS).is_some_and(|names| names.contains(BIAS_OPTIMISER))
    }

    pub fn opens_device(&self) -> bool {
        self.entry().opens_device
    }

    pub fn engine_log(&self) -> Option<&'static EngineLog> {
        self.entry().engine_log.as_ref()
    }

    /// Gives the set-up of the session whose log is to show the engine's time.
    pub fn logging_its_engine(&self) -> Self {
        let mut setup = self.clone();
        setup.own.options.extend(self.engine_log().map(|log| (log.opener.to_owned(), "1".to_owned())));
        setup
    }

    pub fn engine_cache(&self) -> Option<&'static Cache> {
        self.entry().engine_cache()
    }

    /// Whether every new session builds an engine.
    pub fn rebuilds(&self) -> bool {
        let is_cached = self.engine_cache().is_some_and(|cache| cache.is_on(&self.own.options));
        self.compiles == Compiles::Engine && !self.saved && !is_cached
    }

    /// Whether it keeps its engine in a cache that is off unless a program asks for it.
    pub fn was_given_a_cache(&self) -> bool {
        !self.saved && self.entry().caches_its_engine(&self.own.options) == Some(true)
    }

    /// Whether a start may leave something that makes the next one quicker. The drivers of devices keep caches of
    /// their own.
    pub fn may_cache(&self) -> bool {
        let names_a_cache =
            self.own.options.iter().any(|(key, value)| (key.clone() + value).to_lowercase().contains("cache"));
        self.device.class != Class::Cpu || self.saved || self.compiles == Compiles::Engine || names_a_cache
    }

    /// Points its caches at `folder`, unless the user chose a place for them.
    pub fn cache_in(&mut self, folder: &Path) {
        for cache in self.entry().caches {
            if cache.is_on(&self.own.options) {
                self.own.options.entry(cache.folder_key.to_owned()).or_insert(folder.to_string_lossy().into_owned());
            }
        }
    }

    pub fn saves(&self) -> Option<Saves> {
        if self.saved { self.entry().saves } else { None }
    }

    /// Where the user wants the saved model.
    pub fn saved_file(&self) -> Option<&str> {
        self.session.entries.get(CONTEXT_FILE).map(String::as_str)
    }

    /// Gives the set-up of the session that writes the saved model.
    pub fn saving(&self, file: &Path) -> Self {
        let mut setup = self.clone();
        let path = file.to_string_lossy().into_owned();
        let pairs = |switch: &str, folder_key: &str| {
            [(switch.to_owned(), "1".to_owned()), (folder_key.to_owned(), path.clone())]
        };
        match self.saves() {
            Some(Saves::Optimised) => setup.session.optimised_file = Some(path),
            Some(Saves::Compiled) => setup.session.entries.extend(pairs(CONTEXT_SWITCH, CONTEXT_FILE)),
            Some(Saves::CompiledBy(switch, folder_key)) => setup.own.options.extend(pairs(switch, folder_key)),
            None => {}
        }
        setup
    }

    /// Gives the set-up of the sessions that load the saved model.
    pub fn loading(&self) -> Self {
        let mut setup = self.clone();
        if self.saves() == Some(Saves::Optimised) {
            setup.session.level = Some(GraphLevel::None);
        }
        setup
    }

    /// The fix, if none of `folders` holds the library with which it loads a saved model.
    pub fn lacks_to_reload(&self, folders: &[PathBuf]) -> Option<&'static str> {
        let (part, fix) = self.entry().reloads_with?;
        let mut all = folders.iter().flat_map(|folder| files::entries(folder));
        (!all.any(|file| files::name_of(&file).contains(part))).then_some(fix)
    }

    /// Gives the set-up of a small session beside this one, which copies and waits. It has only the last provider,
    /// which shares the first one's memory and builds no engine.
    pub fn helper(&self) -> Self {
        let mut registration = self.behind.as_ref().unwrap_or(&self.own).clone();
        registration.options.retain(|key, _| key == "device_id");
        let session = SessionSettings {
            threads: Some(1),
            level: Some(GraphLevel::None),
            mem_pattern: self.session.mem_pattern,
            ..SessionSettings::default()
        };
        Self { own: registration, behind: None, session, ..self.clone() }
    }

    /// The runtime's own provider with its defaults, for the same model.
    pub fn on_the_processor(&self) -> Self {
        let session = SessionSettings { custom_ops: self.session.custom_ops.clone(), ..SessionSettings::default() };
        let registration = Registration { name: BASE.ort_name.to_owned(), ..Registration::default() };
        Self { provider: BASE.name.to_owned(), own: registration, session, ..Self::default() }
    }

    /// Tells where to find the plugin of a provider that is known by name.
    pub fn load_from(&mut self, library: PathBuf) {
        self.own.plugin = Some(Plugin { name: self.own.name.clone(), library });
    }
}

impl Registration {
    fn entry(&self) -> &'static Provider {
        Provider::find(&self.name).unwrap_or(&UNLISTED)
    }

    pub fn route(&self) -> Route {
        match (&self.plugin, self.entry().route) {
            (Some(_), _) => Route::Plugin,
            (None, Route::Plugin) => Route::Named { older: None },
            (None, route) => route,
        }
    }

    /// The name that registers it, which old runtimes know as well as new ones.
    pub fn short_name(&self) -> &str {
        self.entry().short_name.unwrap_or(&self.name)
    }

    /// The function that the library exports for it, if it exports one.
    pub fn export(&self) -> String {
        format!("OrtSessionOptionsAppendExecutionProvider_{}", self.short_name())
    }

    pub fn loader(&self) -> Option<fn() -> ort::Result<()>> {
        if self.plugin.is_none() { self.entry().loads } else { None }
    }

    /// Whether all there is to registering it is to load a library of its own.
    pub fn is_only_a_library(&self) -> bool {
        self.plugin.is_some() || (self.entry().packages.library.is_some() && !self.entry().opens_device)
    }

    pub fn rust_type(&self) -> Option<&'static str> {
        self.entry().rust_type
    }

    /// An option's value as Python wants it. With another, the session falls back.
    pub fn in_python<'a>(&self, key: &str, value: &'a str) -> &'a str {
        match value {
            "0" if (self.entry().is_python_switch)(key) => "False",
            "1" if (self.entry().is_python_switch)(key) => "True",
            _ => value,
        }
    }

    /// Gives the options that the provider reads. A plugin's `device_id` picks its device instead.
    pub fn given_options(&self) -> impl Iterator<Item = (&String, &String)> {
        self.options.iter().filter(|(key, _)| self.plugin.is_none() || *key != "device_id")
    }

    /// Gives the options as `ort` wants them with a plugin's device: each key after the provider's name.
    pub fn prefixed_options(&self) -> Vec<(String, String)> {
        self.given_options().map(|(key, value)| (format!("{}.{key}", self.name), value.clone())).collect()
    }
}
