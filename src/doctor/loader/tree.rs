//! Follows every dependency of an installation as its loader would, and goes on past each failure.

use std::path::{Path, PathBuf};

use super::opened;
use super::search::LibrarySearch;
use crate::binary::{Arch, Binary, Need, System};
use crate::doctor::installed::names::unversioned;
use crate::doctor::installed::{Family, Installation, InstalledLibrary, Inventory, Moment};
use crate::files;
use crate::provider::{BASE, Provider};

/// Far above any real installation.
const MOST_LIBRARIES: usize = 2000;

#[derive(Debug, Clone, PartialEq)]
pub enum ImportTarget {
    Library(usize),
    /// Part of the system or of the interpreter.
    System,
    /// Part of a system that cannot be seen from here.
    NotChecked,
    Damaged(PathBuf, String),
    OtherArchitecture(PathBuf, Arch),
    /// It is missing, and these other major versions of it are there.
    Missing(Vec<PathBuf>),
}

#[derive(Debug)]
pub struct Link {
    /// The index of the library that needs it, or `None` for the application itself.
    pub from: Option<usize>,
    pub need: Need,
    pub moment: Moment,
    /// The provider that led here. [`BASE`] stands for the runtime itself.
    pub provider: &'static Provider,
    pub target: ImportTarget,
}

#[derive(Debug, Default)]
pub struct Tree {
    pub libraries: Vec<InstalledLibrary>,
    pub links: Vec<Link>,
    /// The resources that TensorRT can find.
    pub builder_resources: Vec<PathBuf>,
}

struct Walk<'a> {
    tree: Tree,
    installation: &'a Installation,
    search: &'a LibrarySearch<'a>,
    inventory: &'a Inventory,
}

impl Tree {
    pub fn follow(installation: &Installation, search: &LibrarySearch, inventory: &Inventory) -> Self {
        let mut walk = Walk { tree: Self::default(), installation, search, inventory };
        if let Some(core) = installation.core() {
            walk.start(core, BASE);
        }
        let first = installation.providers.iter().map(|(provider, _)| *provider).find(|provider| !provider.is_plugin());
        if let Some((bridge, provider)) = installation.bridge.as_ref().zip(first) {
            walk.start(bridge, provider);
        }
        for (provider, file) in &installation.providers {
            walk.start(file, provider);
        }
        walk.tree
    }

    pub fn library(&self, link: &Link) -> Option<&InstalledLibrary> {
        if let ImportTarget::Library(index) = link.target { self.libraries.get(index) } else { None }
    }

    /// A library, the one that asked for it, and so on.
    pub fn chain(&self, index: usize) -> Vec<&InstalledLibrary> {
        let indices = std::iter::successors(Some(index), |&index| self.libraries[index].parent);
        indices.map(|index| &self.libraries[index]).collect()
    }

    pub fn links_from(&self, from: Option<usize>) -> impl Iterator<Item = &Link> {
        self.links.iter().filter(move |link| link.from == from)
    }

    /// Whether most models run without it.
    pub fn is_optional(&self, link: &Link) -> bool {
        let above = link.from.map(|from| self.chain(from)).unwrap_or_default();
        link.moment == Moment::RareUse || above.iter().any(|library| library.moment == Moment::RareUse)
    }
}

impl Walk<'_> {
    /// Breadth first, as glibc goes: a library that is loaded by then needs no search.
    fn start(&mut self, path: &Path, provider: &'static Provider) {
        let name = files::name_of(path);
        let mut next = self.tree.libraries.len();
        let target =
            self.load(&name, &[path.to_owned()], None, Moment::Start).unwrap_or(ImportTarget::Missing(Vec::new()));
        let need = Need { name, ..Need::default() };
        self.tree.links.push(Link { from: None, need, moment: Moment::Start, provider, target });
        while let Some(library) = self.tree.libraries.get(next)
            && next < MOST_LIBRARIES
        {
            let imports = library.binary.needs.iter().map(|need| {
                // A provider exists to call NVIDIA's libraries; other delayed imports are for rare paths.
                let delayed = if Family::from_name(&need.name).is_nvidias() { Moment::Use } else { Moment::RareUse };
                (need.clone(), if need.delayed { delayed } else { Moment::Import })
            });
            let later =
                opened::by(library).into_iter().map(|(name, moment)| (Need { name, ..Need::default() }, moment));
            for (need, moment) in imports.chain(later).collect::<Vec<_>>() {
                let target = self.resolve(&need.name, next, moment, provider);
                self.tree.links.push(Link { from: Some(next), need, moment, provider, target });
            }
            next += 1;
        }
    }

    fn resolve(&mut self, name: &str, from: usize, moment: Moment, provider: &Provider) -> ImportTarget {
        let family = Family::from_name(name);
        let windows = self.installation.system == System::Windows;
        let is_it =
            |library: &InstalledLibrary| library.name == name || (windows && library.name.eq_ignore_ascii_case(name));
        if let Some(index) = self.tree.libraries.iter().position(is_it) {
            return ImportTarget::Library(index);
        }
        let chain = self.tree.chain(from);
        if name.contains(opened::BUILDER_RESOURCE) {
            // On Linux, those with `_win` build engines for Windows.
            let is_resource = |name: &str| name.contains(opened::BUILDER_RESOURCE) && !name.contains("_win");
            let mut found = files::entries(files::folder_of(&chain[0].path));
            found.retain(|file| is_resource(&files::name_of(file).to_lowercase()));
            found.extend(self.search.matching(&chain, moment, is_resource));
            let target = if found.is_empty() { ImportTarget::Missing(Vec::new()) } else { ImportTarget::System };
            self.tree.builder_resources.extend(found);
            return target;
        }
        let by_plugin = self.installation.loaded_by_plugin(provider, name);
        let copies: Vec<_> = by_plugin.into_iter().chain(self.search.copies(name, &chain, moment)).collect();
        let is_api_set = name.to_lowercase().starts_with("api-ms-") || name.to_lowercase().starts_with("ext-ms-");
        let in_system =
            |copy: &PathBuf| self.search.windows_folders().iter().any(|folder| files::folder_of(copy) == folder);
        let is_windows_own = matches!(family, Family::Windows | Family::Driver | Family::Other);
        if is_api_set || family == Family::Python || (is_windows_own && copies.first().is_some_and(in_system)) {
            return ImportTarget::System;
        }
        let other_majors = |file: &str| unversioned(file) == unversioned(name) && !file.eq_ignore_ascii_case(name);
        let mut others =
            if copies.is_empty() { self.search.matching(&chain, moment, other_majors) } else { Vec::new() };
        let on_path = self.load(name, &copies, Some(from), moment);
        match on_path {
            Some(found @ (ImportTarget::Library(_) | ImportTarget::Damaged(..))) => found,
            _ if self.search.foreign && family.is_systems() => ImportTarget::NotChecked,
            _ => self.off_path(name, from, moment).or(on_path).unwrap_or_else(|| {
                let known = self.inventory.libraries.iter().filter(|(file, _)| other_majors(file));
                others.extend(known.flat_map(|(_, copies)| copies).cloned());
                ImportTarget::Missing(others)
            }),
        }
    }

    fn off_path(&mut self, name: &str, from: usize, moment: Moment) -> Option<ImportTarget> {
        let mut copies = self.inventory.named(name).to_vec();
        // One folder should serve as many libraries as it can, and PyTorch's copies are its own.
        let in_use = |copy: &Path| self.tree.libraries.iter().any(|library| library.path.parent() == copy.parent());
        copies.sort_by_key(|copy| (!in_use(copy), copy.components().any(|part| part.as_os_str() == "torch")));
        copies.retain(|copy| !Family::from_name(name).is_systems() && Binary::read(copy).is_ok());
        let target = self.load(name, &copies, Some(from), moment)?;
        if let ImportTarget::Library(index) = target {
            self.tree.libraries[index].off_path = true;
            self.tree.libraries[index].hidden = Vec::new();
        }
        Some(target)
    }

    /// Both loaders pass over a file for another processor, and stop at a damaged one.
    fn load(&mut self, name: &str, copies: &[PathBuf], parent: Option<usize>, moment: Moment) -> Option<ImportTarget> {
        let mut passed = None;
        for (index, path) in copies.iter().enumerate() {
            match Binary::read(path) {
                Err(why) => return Some(ImportTarget::Damaged(path.clone(), why)),
                Ok(binary) if binary.system != self.installation.system => {
                    return Some(ImportTarget::Damaged(path.clone(), format!("it is a {:?} library", binary.system)));
                }
                Ok(binary) if binary.arch != self.installation.arch => {
                    passed.get_or_insert(ImportTarget::OtherArchitecture(path.clone(), binary.arch));
                }
                Ok(binary) => {
                    let name = name.to_owned();
                    let path = path.clone();
                    let hidden = copies[index + 1..].to_vec();
                    self.tree.libraries.push(InstalledLibrary {
                        name,
                        path,
                        binary,
                        moment,
                        parent,
                        off_path: false,
                        hidden,
                    });
                    return Some(ImportTarget::Library(self.tree.libraries.len() - 1));
                }
            }
        }
        passed
    }
}
