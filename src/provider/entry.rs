//! The form that each provider fills in.

use std::collections::BTreeMap;

use ort::ep::{ArbitrarilyConfigurableExecutionProvider, ExecutionProvider};
use ort::session::builder::SessionBuilder;

use super::device::{Class, Memory};
use super::first_use::{EngineLog, FirstUse};
use super::packages::Packages;
use super::session::SessionSettings;
use crate::machine::Gpu;
use crate::model::Precision;

pub type Options = BTreeMap<String, String>;

#[derive(Debug)]
pub struct Provider {
    pub name: &'static str,
    /// The name in ONNX Runtime's own lists and profiles.
    pub ort_name: &'static str,
    /// The name by which old runtimes register it, as new ones do too.
    pub(super) short_name: Option<&'static str>,
    pub(super) aliases: &'static [&'static str],
    pub(super) route: Route,
    /// Loads its libraries and leaves the device alone, so that the two can be timed apart.
    pub(super) loads: Option<fn() -> ort::Result<()>>,
    /// What is left of registering it, once its libraries are loaded, sets its device up.
    pub(super) opens_device: bool,
    pub(super) first_use: Option<FirstUse>,
    pub(super) engine_log: Option<EngineLog>,
    /// Keys for environment variables that its driver reads, and each variable's name.
    pub(super) variables: &'static [(&'static str, &'static str)],
    /// The environment variable with which each node waits for its work on the device.
    pub(super) blocking: Option<&'static str>,
    /// Like the CPU's provider, it has kernels for the operators that only ONNX Runtime has.
    pub(super) has_own_kernels: bool,
    /// The provider's type in the `ort` crate, if that takes its options.
    pub(super) rust_type: Option<&'static str>,
    /// Registered after it, for the nodes that it does not take.
    pub behind: Option<&'static Provider>,
    pub packages: Packages,
    pub(super) class: Class,
    /// Where epbench can keep tensors on its device.
    pub(super) memory: Option<Memory>,
    pub(super) keys: Keys,
    /// The options that epbench knows, with spaces between. It is `None` if the provider refuses a wrong one itself.
    pub(super) options: Option<&'static str>,
    /// Short keys for its switches, and its own key for each.
    pub(super) shorthands: &'static [(&'static str, &'static str)],
    /// The switch that makes it capture the first call as a graph, and replay that.
    pub(super) replay: Option<&'static str>,
    /// Whether Python's binding wants this option as `True` or `False`.
    pub(super) is_python_switch: fn(&str) -> bool,
    pub(super) caches: &'static [Cache],
    /// How its options for the ranges of dynamic inputs begin.
    pub(super) profiles: Option<&'static str>,
    pub(super) compiles: Compiles,
    pub(super) saves: Option<Saves>,
    /// Part of the name of a library that it needs only to load a saved model, and the fix if that is absent.
    pub(super) reloads_with: Option<(&'static str, &'static str)>,
    /// It keeps files in the system's temporary folder until its session is closed.
    pub(super) leaves_files: bool,
    /// Settings that `tune` tries, each alone at first. The likeliest to help come first, since the budget can end the list.
    pub knobs: &'static [&'static str],
    /// The changes that it tries instead for a start.
    pub start_knobs: &'static [&'static str],
    /// One that may make new shapes cheaper, by another convolution search.
    pub(super) search_knob: Option<&'static str>,
    /// It has no int8 kernels for the nodes between QuantizeLinear and DequantizeLinear.
    pub lacks_int8: bool,
    /// Fills in its defaults, and what follows from the user's options.
    pub(super) settle: fn(&mut Choices),
}

/// Which of ONNX Runtime's entry points registers a provider.
#[derive(Debug, Clone, Copy)]
pub enum Route {
    /// Every session has it.
    Always,
    /// A function of its own. In C#, the names in its options' class and in its method.
    Function { append: Append, csharp: Option<(&'static str, &'static str)> },
    /// A function of its own, which takes the number of a display adapter.
    Adapter { append: fn(&mut SessionBuilder, u32) -> ort::Result<()> },
    /// It is registered by its name. Runtimes before that minor version have only an exported function.
    Named { older: Option<(u32, Argument)> },
    /// A function that the library exports under its name.
    Exported(Argument),
    /// It is registered from a library, or by its name if the runtime has it built in.
    Plugin,
}

pub type Append = fn(&mut SessionBuilder, &Options) -> ort::Result<()>;

/// All that an exported function takes.
#[derive(Debug, Clone, Copy)]
pub enum Argument {
    Nothing,
    Number(u32),
    DeviceId,
}

/// The keys that go to the provider.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Keys {
    None,
    OnlyDevice,
    LowerCase,
    AsWritten,
}

/// A cache on disk, which epbench turns on and keeps private.
#[derive(Debug, PartialEq)]
pub struct Cache {
    pub switch: Option<&'static str>,
    /// The option that names its folder.
    pub folder_key: &'static str,
    pub holds_engine: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Compiles {
    /// It runs the model node by node.
    #[default]
    Nothing,
    Graph,
    /// Into an engine, which can take minutes.
    Engine,
}

/// What `saved=1` writes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Saves {
    Optimised,
    /// It saves an EPContext model.
    Compiled,
    /// It saves an EPContext model through options of its own: the switch, and the one that names the file.
    CompiledBy(&'static str, &'static str),
}

/// What a provider settles about one candidate.
pub(super) struct Choices<'a> {
    pub options: Options,
    pub session: SessionSettings,
    pub saved: bool,
    /// The precision that the model is converted to.
    pub converted: Option<Precision>,
    /// The NVIDIA card that it runs on.
    pub gpu: Option<&'a Gpu>,
    pub class: Class,
    pub precision: Precision,
}

impl Provider {
    /// A provider of which nothing is known but that the runtime has it.
    pub(super) const PLAIN: Self = Self {
        name: "",
        ort_name: "",
        short_name: None,
        aliases: &[],
        route: Route::Named { older: None },
        loads: None,
        opens_device: false,
        first_use: None,
        engine_log: None,
        variables: &[],
        blocking: None,
        has_own_kernels: false,
        rust_type: None,
        behind: None,
        packages: Packages::NONE,
        class: Class::Unknown,
        memory: None,
        keys: Keys::AsWritten,
        shorthands: &[],
        replay: None,
        is_python_switch: |_| false,
        caches: &[],
        profiles: None,
        compiles: Compiles::Nothing,
        saves: None,
        reloads_with: None,
        leaves_files: false,
        options: Some(""),
        knobs: &[],
        start_knobs: &[],
        search_knob: None,
        lacks_int8: false,
        settle: |_| (),
    };

    /// The cache that can hold its engine, whether it is on or not.
    pub fn engine_cache(&self) -> Option<&'static Cache> {
        self.caches.iter().find(|cache| cache.holds_engine)
    }

    /// Whether it caches its engine, given a program's own options. Gives `None` if it has no switch for that.
    pub fn caches_its_engine(&self, options: &Options) -> Option<bool> {
        self.engine_cache().filter(|cache| cache.switch.is_some()).map(|cache| cache.is_on(options))
    }

    pub fn is_on_a_gpu(&self) -> bool {
        self.class == Class::Gpu
    }

    pub fn is_plugin(&self) -> bool {
        matches!(self.route, Route::Plugin)
    }
}

impl Cache {
    pub(super) fn is_on(&self, options: &Options) -> bool {
        self.switch.is_none_or(|key| switch(options, key) == Some(true))
    }

    /// `None` if it is always on.
    pub fn advice(&self) -> Option<String> {
        Some(format!("Set {}=True and {} in your program.", self.switch?, self.folder_key))
    }
}

impl PartialEq for Provider {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Argument {
    pub fn value(self, device_id: Option<u32>) -> Option<u32> {
        match self {
            Self::Nothing => None,
            Self::Number(number) => Some(number),
            Self::DeviceId => Some(device_id.unwrap_or(0)),
        }
    }
}

impl Choices<'_> {
    pub fn default_to(&mut self, key: &str, value: impl ToString) {
        self.options.entry(key.to_owned()).or_insert(value.to_string());
    }

    pub fn switch(&self, key: &str) -> Option<bool> {
        switch(&self.options, key)
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.switch(key) == Some(true)
    }

    /// The coarsest that a switch such as `{prefix}_fp16_enable` turns on.
    pub fn enabled_precision(&self, prefix: &str) -> Option<Precision> {
        let is_enabled = |precision: &Precision| self.is_on(&format!("{prefix}_{}_enable", precision.name()));
        [Precision::Int8, Precision::Bf16, Precision::Fp16].into_iter().find(is_enabled)
    }

    /// Gives an option's value in upper case. That is empty if the option is not set.
    pub fn word(&self, key: &str) -> String {
        self.options.get(key).map(|value| value.to_uppercase()).unwrap_or_default()
    }
}

fn switch(options: &Options, key: &str) -> Option<bool> {
    options.get(key).and_then(|value| super::session::flag(value).ok())
}

pub(super) fn append<E>(builder: &mut SessionBuilder, options: &Options) -> ort::Result<()>
where
    E: ArbitrarilyConfigurableExecutionProvider + ExecutionProvider + Default,
{
    let provider =
        options.iter().fold(E::default(), |configured, (key, value)| configured.with_arbitrary_config(key, value));
    provider.register(builder)
}

/// The runtime loads a provider's library to read its options, and with none to read does no more.
macro_rules! read_no_options {
    ($create:ident, $update:ident, $release:ident) => {
        || {
            let api = ort::api();
            let mut options = std::ptr::null_mut();
            // SAFETY: the options are created, updated from two lists of no entries, and released once.
            unsafe {
                ort::Error::result_from_status((api.$create)(&mut options))?;
                let status = (api.$update)(options, std::ptr::null(), std::ptr::null(), 0);
                (api.$release)(options);
                ort::Error::result_from_status(status)
            }
        }
    };
}
pub(super) use read_no_options;
