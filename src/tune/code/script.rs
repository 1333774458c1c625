//! What a listing has to do, in any language.

use std::path::Path;

use super::warm_up::WarmUp;
use crate::plan::Load;
use crate::provider::{Saves, Setup};

pub struct Script {
    pub setup: Setup,
    /// The file that the session opens.
    pub model: String,
    pub saved: Saved,
    /// The Python module that knows where its plugin is.
    pub module: Option<&'static str>,
    pub warm_up: Option<WarmUp>,
    /// The processor gives the first results, from the `source` model, while the session is made on another thread.
    pub hands_over: bool,
    /// This runtime holds Python's lock while it makes a session.
    pub stops_python: bool,
    pub source: String,
    /// What a program must do besides.
    remarks: Vec<String>,
}

pub enum Saved {
    No,
    /// The first start writes this file, and later ones open it instead.
    Optimised(String),
    /// If `model` is absent, a session with this setup on this source writes it first.
    Compiled(Box<Setup>, String),
}

impl Script {
    /// With `own_plugin`, the user has named the plugin's file.
    pub fn new(mut setup: Setup, load: Load, model: &str, own_plugin: bool) -> Self {
        setup.cache_in(Path::new("engine_cache"));
        let package = if setup.own.plugin.is_some() { setup.packages().plugin.as_ref() } else { None };
        let remarks = [
            load.batch.filter(|&batch| batch > 1).map(|batch| format!("Pass {batch} items in each call.")),
            (load.callers > 1)
                .then(|| format!("Create {} such sessions, and call each from its own thread.", load.callers)),
            setup.on_device.then(|| {
                "Run it through I/O binding, with inputs and outputs that stay at the same device addresses.".to_owned()
            }),
            setup.session.shrinks.then(|| "Pass the run options to each call.".to_owned()),
            setup.saved.then(|| {
                "The saved model suits only this machine and runtime. Delete it when either, or the model, changes."
                    .to_owned()
            }),
            package.filter(|package| package.preloads.is_some() && cfg!(target_os = "linux")).map(|_| {
                "The plugin's folder must be on LD_LIBRARY_PATH, with its libraries' links; `epbench doctor` checks \
                 that."
                    .to_owned()
            }),
        ];
        let beside = |ending| Path::new(model).with_extension(ending).to_string_lossy().into_owned();
        let source = model.to_owned();
        let (model, saved) = match setup.saves() {
            None => (model.to_owned(), Saved::No),
            Some(Saves::Optimised) => (model.to_owned(), Saved::Optimised(beside("optimised.onnx"))),
            Some(_) => {
                let file = setup.saved_file().map_or(beside("compiled.onnx"), str::to_owned);
                let saving = Box::new(setup.saving(file.as_ref()));
                (file, Saved::Compiled(saving, model.to_owned()))
            }
        };
        let module = if own_plugin { None } else { package.map(|package| package.module) };
        let remarks = remarks.into_iter().flatten().collect();
        Self { setup, model, saved, module, warm_up: None, hands_over: false, stops_python: false, source, remarks }
    }

    /// Where no code can make the inputs, a remark asks for the calls.
    pub fn warm_up(&mut self, calls: Option<WarmUp>) {
        self.warm_up = if self.setup.on_device { None } else { calls };
        let remark = "Warm it up: call it at start-up with inputs like your own.";
        if self.warm_up.is_none() {
            self.remarks.push(remark.to_owned());
        }
    }

    /// It was measured on top of a program's own options.
    pub fn add_to_a_program(&mut self, for_models: Option<&str>) {
        let whose = match for_models {
            None => "each of your sessions".to_owned(),
            Some(names) if names.contains('+') => {
                format!("the session of each of {}", crate::text::printable(&crate::text::list(names.split('+'))))
            }
            Some(_) => "this model's session".to_owned(),
        };
        self.remarks.insert(0, format!("Add these settings to those that {whose} has."));
    }

    /// The file that it opens takes the place of only one of a program's models.
    pub fn replaces_only(&mut self, model: &str) {
        let model = crate::text::printable(model);
        self.remarks.push(format!("This file is only for {model}. Give each other session its own model."));
    }

    /// The remarks as comments, then the lines.
    pub fn listing(&self, comment: &str, lines: Vec<String>) -> String {
        self.remarks.iter().map(|remark| format!("{comment} {remark}")).chain(lines).map(|line| line + "\n").collect()
    }
}

pub const WARM_UP: &str = "Warm-up: these calls pay what the first real one would.";
pub const HAND_OVER: &str =
    "Give the first result with that session here. Then the faster one is made in the background.";

pub fn indented(lines: Vec<String>) -> String {
    textwrap::indent(&lines.join("\n"), "    ")
}

/// A string literal for Python and C#, both of which read JSON's.
pub fn literal(text: &str) -> String {
    crate::text::json::text(&text).trim_end().to_owned()
}
