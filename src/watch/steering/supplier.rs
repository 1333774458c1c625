//! Finds what a set-up needs in a program: a runtime that has its provider, and that runtime's libraries.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::Result;
use crate::failure::Code;
use crate::host::{Host, Surroundings};
use crate::plan::{Change, rewrites};
use crate::provider::{BASE, NvidiaLibraries, PLAIN_RUNTIME, Provider, Setup};
use crate::recorder::RuntimeSeen;
use crate::recorder::orders::{self, Libraries, Orders, Question, WITH_PLUGINS};
use crate::runtime::cards::Card;
use crate::runtime::nvidia::Needs;
use crate::runtime::pins::{self, Package};
use crate::runtime::{Choice, Runtime, Supply, cuda_sets, locate};
use crate::text::{distinct, pattern};
use crate::worker::plugin;
use crate::worker::protocol::Offers;
use crate::{cache, doctor, files, os};

pub struct Supplier {
    pub(super) changes: Vec<Change>,
    pub(super) supply: Supply,
    host: Arc<dyn Host>,
    /// Where engines and saved models stay.
    kept: PathBuf,
    /// An empty folder. On Linux it is on the program's search path, and is filled with links.
    pub(super) links: PathBuf,
    /// The one that was last asked about, or that takes its place.
    pub(super) runtime: Option<Runtime>,
}

/// Whether every runtime has what it needs.
fn is_plain(change: &Change) -> bool {
    change.setup.is_base() && change.choice == Choice::Default
}

fn needs_cuda(setup: &Setup) -> bool {
    matches!(setup.packages().nvidia, Some(NvidiaLibraries::Cuda | NvidiaLibraries::CudaAndTensorRt))
}

impl Supplier {
    pub fn new(changes: Vec<Change>, supply: Supply, host: &Arc<dyn Host>, kept: PathBuf) -> Self {
        Self { changes, supply, host: Arc::clone(host), kept, links: PathBuf::new(), runtime: None }
    }

    pub(super) fn for_any_runtime(&self) -> Option<Orders> {
        self.changes.iter().all(is_plain).then(|| self.orders(self.changes.iter().map(|one| &one.setup), false))
    }

    pub(super) fn search_path(&self) -> Vec<PathBuf> {
        let links = (cfg!(unix) && !self.changes.iter().all(is_plain)).then(|| self.links.clone());
        self.supply.lib_dirs.iter().cloned().chain(links).collect()
    }

    fn orders<'a>(&self, setups: impl Iterator<Item = &'a Setup>, is_for_python: bool) -> Orders {
        let change = |(change, setup): (&Change, &Setup)| orders::Change {
            model: change.spec.get("for").map(str::to_owned),
            export: change.export.clone(),
            rewrites: rewrites::form(&change.spec, setup).is_some(),
            fixes: change.spec.is_on("fixed"),
            ..setup.as_change(is_for_python)
        };
        Orders {
            changes: self.changes.iter().zip(setups).map(change).collect(),
            kept: self.kept.clone(),
            hashes: cache::hashes(),
            ..Orders::default()
        }
    }

    /// The one that decides which runtime it is. TensorRT's has CUDA too.
    fn lead(&self) -> Change {
        let demands =
            |one: &&Change| (!one.setup.is_base(), one.setup.packages().runtime.is_some(), one.setup.behind.is_some());
        let chosen = self.changes.iter().map(|change| change.choice.clone()).find(|choice| *choice != Choice::Default);
        Change {
            choice: chosen.unwrap_or_default(),
            ..self.changes.iter().max_by_key(demands).unwrap_or(&self.changes[0]).clone()
        }
    }

    pub(super) fn answer(&mut self, Question { runtime, python, libraries }: &Question) -> Result<Orders> {
        self.supply.python = *python;
        let (mut orders, search) = match libraries {
            None => self.as_it_loads(runtime, *python)?,
            Some(libraries) => self.nvidias_libraries(runtime, libraries)?,
        };
        let folders = search.into_iter().filter(|folder| !self.supply.lib_dirs.contains(folder));
        orders.search = distinct(self.supply.lib_dirs.iter().cloned().chain(folders.clone()));
        if cfg!(windows) {
            orders.preload = to_preload(&orders.search, libraries.as_ref());
        } else {
            // A runtime finds what lies beside it by itself.
            let mut apart = folders.filter(|folder| core_in(folder).is_none());
            apart.try_for_each(|folder| self.link(&folder)).map_err(|cause| cache::unwritable(&self.links, cause))?;
        }
        // For the doctor, should the provider not load all the same.
        if let Some(runtime) = &mut self.runtime {
            let programs_folders = libraries.iter().flat_map(|seen| &seen.search);
            runtime.search = distinct(orders.search.iter().chain(&runtime.search).chain(programs_folders).cloned());
        }
        Ok(orders)
    }

    fn link(&self, folder: &Path) -> std::io::Result<()> {
        for library in files::entries(folder).iter().filter(|file| locate::is_library(&files::name_of(file))) {
            let link = self.links.join(files::name_of(library));
            if !link.exists() {
                os::link(library, &link)?;
            }
        }
        locate::link_sonames(folder, &self.links)
    }

    /// Gives the orders with the folders that are needed at once. NVIDIA's come later, since the program may yet load
    /// its own.
    fn as_it_loads(&mut self, programs: &RuntimeSeen, python: Option<u32>) -> Result<(Orders, Vec<PathBuf>)> {
        let lead = self.lead();
        let minor = minor_of(programs);
        let library = core_in(&programs.folder).unwrap_or(programs.folder.clone());
        let lacks_the_provider = !self.has_provider(programs, minor, &lead.setup);
        let serves =
            |change: &Change| self.has_provider(programs, minor, &change.setup) && self.suits(&library, &change.setup);
        let mut runtime = match &lead.choice {
            Choice::Default if self.changes.iter().all(serves) => {
                let search = locate::site_packages(&library).map(locate::companion_folders).unwrap_or_default();
                Runtime { library, search, lib_dirs: self.supply.lib_dirs.clone(), fetched: false }
            }
            Choice::Default => self.one_that_fits(&lead.setup, minor)?,
            chosen => self.supply.runtime(&lead.setup, chosen)?,
        };
        let is_other = files::folder_of(&runtime.library).canonicalize().ok() != programs.folder.canonicalize().ok();
        let in_its_place = match python {
            _ if !is_other => None,
            None => Some(runtime.library.clone()),
            Some(_) => Some(locate::site_packages(&runtime.library).map(Path::to_owned).ok_or_else(|| {
                let failure = Code::NoPackage.because(format!("{} is in no Python package", runtime.library.display()));
                failure.fix("give a version, or a folder into which pip has installed ONNX Runtime")
            })?),
        };

        let mut search = if needs_cuda(&lead.setup) { Vec::new() } else { runtime.search.clone() };
        let mut setups: Vec<_> = self.changes.iter().map(|change| change.setup.clone()).collect();
        for (setup, Change { spec, .. }) in setups.iter_mut().zip(&self.changes) {
            let is_built_in = !is_other && programs.available.contains(&setup.own.name);
            if setup.own.plugin.is_none()
                && !is_built_in
                && let Some(file) = self.supply.plugin(setup, &lead.choice, Some(&runtime))?
            {
                setup.load_from(file);
            }
            search.extend(setup.own.plugin.iter().map(|plugin| files::folder_of(&plugin.library).to_owned()));
            if spec.is_any_plugin() {
                runtime.search.extend(search.clone());
                self.identify(setup, &runtime)?;
            }
        }
        let orders = self.orders(setups.iter(), python.is_some());
        self.runtime = Some(runtime);
        let needs_libraries = needs_cuda(&lead.setup);
        Ok((Orders { runtime: in_its_place, needs_libraries, lacks_the_provider, ..orders }, search))
    }

    /// Asks a plugin that was given only as a file for its provider's name.
    fn identify(&self, setup: &mut Setup, runtime: &Runtime) -> Result<()> {
        let library =
            locate::runtime(files::folder_of(&runtime.library), setup.packages(), self.supply.fetcher.progress)?;
        let surroundings = Surroundings { search: runtime.search.clone(), ..Surroundings::default() };
        let offered = self.host.ask(&surroundings, Offers { library, plugin: setup.own.plugin.clone() });
        let offers = offered.map_err(|fault| doctor::explain(&fault, setup, runtime, &self.supply.nvidia))?.devices;
        let id = setup.device.id.unwrap_or(0) as usize;
        let offer = offers.get(id).ok_or_else(|| plugin::no_device(&setup.provider, id, &offers, None))?;
        setup.device.id = Some(plugin::place_among_its_own(&offers, id));
        setup.own.name.clone_from(&offer.provider);
        Ok(())
    }

    /// Whether a runtime that has the provider can work with the card and its driver.
    fn suits(&self, runtime: &Path, setup: &Setup) -> bool {
        let card = Card::of(&self.supply.nvidia, setup.device.card.unwrap_or(0));
        let needs = || Needs::of_folder(files::folder_of(runtime), setup.packages());
        !needs_cuda(setup)
            || (needs().is_none_or(|needs| card.check(needs, None).is_ok()) && card.check_code_beside(runtime).is_ok())
    }

    /// Whether the program's own runtime has the provider. Where there is no other to fetch, that runtime is tried.
    fn has_provider(&self, runtime: &RuntimeSeen, minor: Option<u32>, setup: &Setup) -> bool {
        let packages = setup.packages();
        let beside = |stem| locate::library_in([runtime.folder.as_path()], stem).is_some();
        let is_listed = runtime.available.contains(&setup.own.name);
        if setup.own.plugin.is_some() || packages.plugin.is_some() {
            let oldest = packages.plugin.as_ref().map_or(WITH_PLUGINS, |plugin| plugin.oldest_runtime);
            return is_listed || minor.is_none_or(|minor| minor >= oldest);
        }
        match (packages.library, packages.import) {
            (Some(stem), _) => beside(stem) && (is_listed || !runtime.is_native),
            (_, Some(file)) if !runtime.is_native => runtime.folder.join(file).is_file(),
            _ => is_listed || !runtime.is_native || packages.runtime.is_none() || setup.is_base(),
        }
    }

    /// Fetches a runtime of the program's own version if there is one, and else the usual one. A Python may be too old
    /// for that.
    fn one_that_fits(&self, setup: &Setup, minor: Option<u32>) -> Result<Runtime> {
        let packages = setup.packages();
        let host = pins::this_host();
        let name = packages.runtime.unwrap_or(PLAIN_RUNTIME);
        let same = if packages.runtime.is_some() { minor } else { None };
        let same = same.and_then(|minor| Package::find(name, &format!("1.{minor}"), &host));
        let mut older: Vec<_> = pins::all().filter(|pin| pin.name == name && pin.host == host).collect();
        older.pop();
        let older =
            older.into_iter().rev().take(if self.supply.python.is_some() && !needs_cuda(setup) { 2 } else { 0 });
        let version = |package: Package| Choice::Version(package.version);

        let mut last = Code::Unknown.because("no runtime has that provider");
        for choice in same.map(version).into_iter().chain([Choice::Default]).chain(older.map(version)) {
            match self.supply.runtime(setup, &choice) {
                Ok(runtime) => return Ok(runtime),
                Err(error) => last = error.into_absence()?,
            }
            // The user has not let it download.
            if last.code == Code::NotInstalled {
                break;
            }
        }
        Err(last.into())
    }

    /// Nothing is fetched where the process finds the right ones.
    fn nvidias_libraries(&self, seen: &RuntimeSeen, libraries: &Libraries) -> Result<(Orders, Vec<PathBuf>)> {
        let Change { setup, .. } = self.lead();
        let Supply { nvidia, lib_dirs, fetcher, .. } = &self.supply;
        let Some((runtime, core)) = self.runtime.as_ref().zip(core_in(&seen.folder)) else {
            return Ok(Default::default());
        };
        let provider = Provider::find(&setup.provider).unwrap_or(BASE);
        let loaded: Vec<_> = libraries.loaded.iter().filter(|file| doctor::serves_a_gpu(file)).cloned().collect();
        let is_given = |folder: &&PathBuf| lib_dirs.contains(folder) || **folder == self.links;
        let programs_folders: Vec<_> = libraries.search.iter().filter(|folder| !is_given(folder)).cloned().collect();
        let is_enough = |folders: &[&[PathBuf]]| {
            !doctor::lacks_libraries(
                &loaded,
                &core,
                &[folders.concat(), programs_folders.clone()].concat(),
                provider,
                nvidia,
            )
        };
        let orders = Orders { lacks_the_provider: !is_enough(&[]), ..Orders::default() };
        if runtime.fetched {
            return Ok((orders, runtime.search.clone()));
        }
        if lib_dirs.is_empty() && !orders.lacks_the_provider {
            return Ok((orders, Vec::new()));
        }
        let near = locate::site_packages(&core).map(locate::companion_folders).unwrap_or_default();
        if let Some(folders) = [Vec::new(), near].into_iter().find(|folders| is_enough(&[lib_dirs, folders])) {
            return Ok((orders, folders));
        }
        let Some(needs) = Needs::of_folder(&seen.folder, setup.packages()) else { return Ok((orders, Vec::new())) };
        let card = Card::of(nvidia, setup.device.card.unwrap_or(0));
        Ok((orders, vec![cuda_sets::for_application(needs, &pins::this_host(), provider.name, card, *fetcher)?]))
    }
}

/// The libraries in the folders that are supplied, and then NVIDIA's on the program's own search path, each name once.
fn to_preload(supplied: &[PathBuf], programs: Option<&Libraries>) -> Vec<PathBuf> {
    let libraries_in = |folder: &PathBuf| files::entries(folder);
    let of_nvidia = programs
        .iter()
        .flat_map(|libraries| &libraries.search)
        .flat_map(libraries_in)
        .filter(|file| doctor::serves_a_gpu(file));
    let mut names = HashSet::new();
    let is_wanted = |file: &PathBuf| {
        let name = files::name_of(file).to_lowercase();
        // A provider's own file must be loaded by its runtime.
        locate::is_library(&name) && !name.starts_with("onnxruntime") && names.insert(name)
    };
    supplied.iter().flat_map(libraries_in).chain(of_nvidia).filter(is_wanted).collect()
}

/// The runtime's library, or else Python's extension.
fn core_in(folder: &Path) -> Option<PathBuf> {
    let all = files::entries(folder);
    let named = |is_it: fn(&str) -> bool| all.iter().find(|file| is_it(&files::name_of(file))).cloned();
    named(locate::is_runtime).or_else(|| named(locate::is_python_extension))
}

/// A package that has not been imported has its version in a file.
fn minor_of(runtime: &RuntimeSeen) -> Option<u32> {
    let of_package = || {
        let source = std::fs::read_to_string(runtime.folder.with_file_name("__init__.py")).ok()?;
        pattern!(r#"__version__ = "1\.(\d+)"#).captures(&source)?[1].parse().ok()
    };
    pins::numbers(&runtime.version).get(1).copied().or_else(of_package)
}
