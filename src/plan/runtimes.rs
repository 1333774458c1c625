//! Finds each candidate its runtime and its plugin, and completes its setup with what they tell.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::draft::{self, Draft};
use crate::error::Result;
use crate::host::{Host, Surroundings};
use crate::progress::Warnings;
use crate::provider::{self, Plugin, Setup};
use crate::runtime::{Choice, Runtime, Supply, keys, locate, nvidia};
use crate::worker::plugin;
use crate::worker::protocol::{Offered, Offers};
use crate::{doctor, files};

/// The provider, the runtime asked for, the card, and the plugin that the user gave.
type Key = (String, Choice, Option<u32>, Option<PathBuf>);

pub struct RuntimeFinder<'a> {
    pub supply: Supply,
    pub host: &'a (dyn Host + 'static),
    /// The user has named the providers.
    pub requested: bool,
    /// Each outcome is kept, so that a download is asked for, or fails, only once.
    pub found: HashMap<Key, Result<(Runtime, Option<PathBuf>)>>,
}

impl RuntimeFinder<'_> {
    /// `private` is a folder for this candidate alone.
    pub fn runtime_for(&mut self, draft: &mut Draft, private: &Path, warnings: &mut Warnings) -> Result<Runtime> {
        let Draft { setup, choice, .. } = draft;
        let given = setup.own.plugin.as_ref().map(|plugin| plugin.library.clone());
        let key = (setup.provider.clone(), choice.clone(), setup.device.card, given);
        let found = self.found.get(&key).cloned().unwrap_or_else(|| self.find(setup, choice));
        let (mut runtime, plugin) = self.found.entry(key).or_insert(found).clone()?;
        if let Some(library) = plugin {
            setup.load_from(library);
        }
        if let Some(Plugin { library, .. }) = &draft.setup.own.plugin {
            let folder = files::folder_of(library);
            locate::link_sonames(folder, private).map_err(|cause| crate::cache::unwritable(private, cause))?;
            runtime.search.extend([folder, private].map(Path::to_owned));
        }
        if draft.wanted.spec.is_any_plugin() {
            self.identify(draft, &runtime, warnings)?;
        }
        check_entries(&draft.setup, &runtime, warnings);
        Ok(runtime)
    }

    fn find(&self, setup: &Setup, choice: &Choice) -> Result<(Runtime, Option<PathBuf>)> {
        if !self.requested && setup.device.is_nvidia() && self.supply.nvidia.driver.is_none() {
            return Err(nvidia::no_driver().into());
        }
        let runtime = self.supply.runtime(setup, choice)?;
        let lacks_plugin = setup.packages().plugin.is_some() && setup.own.plugin.is_none();
        if !lacks_plugin || self.offers(setup, &runtime)?.built_in.contains(&setup.own.name) {
            return Ok((runtime, None));
        }
        let plugin = self.supply.plugin(setup, choice, Some(&runtime))?;
        Ok((runtime, plugin))
    }

    fn offers(&self, setup: &Setup, runtime: &Runtime) -> Result<Offered> {
        let surroundings = Surroundings { search: runtime.search.clone(), ..Surroundings::default() };
        let asked = Offers { library: runtime.library.clone(), plugin: setup.own.plugin.clone() };
        let offered = self.host.ask(&surroundings, asked);
        crate::interrupt::check()?;
        Ok(offered.map_err(|fault| doctor::explain(&fault, setup, runtime, &self.supply.nvidia))?)
    }

    /// Asks a plugin that was given only as a file for its name and its devices.
    fn identify(&self, draft: &mut Draft, runtime: &Runtime, warnings: &mut Warnings) -> Result<()> {
        let offers = self.offers(&draft.setup, runtime)?.devices;
        let spec = &draft.wanted.spec;
        let plugin = draft.setup.own.plugin.clone();
        let id = draft.setup.device.id.unwrap_or(0) as usize;
        let file = plugin.as_ref().map(|plugin| files::name_of(&plugin.library)).unwrap_or_default();
        let offer = offers.get(id).ok_or_else(|| plugin::no_device(&file, id, &offers, None))?;
        if offers.len() > 1 && draft.setup.device.id.is_none() {
            warnings
                .add(format!("{file} has several devices, and the first is measured: {}", plugin::choices(&offers)));
        }
        let known = spec.recognised_as(&offer.provider);
        let mut setup = draft::resolve(known.as_ref().unwrap_or(spec), &draft.work, &self.supply.nvidia)?;
        if known.is_none() {
            setup.device.class = offer.class;
        }
        setup.device.id = Some(plugin::place_among_its_own(&offers, id));
        setup.own.name = offer.provider.clone();
        setup.own.plugin = plugin;
        draft.name = spec.name_as(&offer.provider);
        draft.setup = setup;
        Ok(())
    }
}

fn check_entries(setup: &Setup, runtime: &Runtime, warnings: &mut Warnings) {
    let beside =
        setup.packages().library.and_then(|stem| locate::library_in([files::folder_of(&runtime.library)], stem));
    let plugin = setup.own.plugin.as_ref().map(|plugin| plugin.library.clone());
    let files: Vec<_> = [runtime.library.clone()].into_iter().chain(beside).chain(plugin).collect();
    // A key that epbench itself does not know has had its warning.
    for key in setup.session.entries.keys() {
        if provider::is_known_entry(key) && !keys::is_known(key, &files) {
            warnings.add(format!(
                "ONNX Runtime does not seem to know the session key {key}: its files for {} do not hold that name, \
                 and it ignores unknown keys; check the spelling, or try a newer --runtime",
                setup.title()
            ));
        }
    }
}
