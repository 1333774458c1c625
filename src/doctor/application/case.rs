//! One installation under examination.

use std::path::Path;

use crate::doctor::advice::Advice;
use crate::doctor::finding::{Problem, Severity};
use crate::doctor::installed::{Installation, Inventory};
use crate::doctor::loader::search::{LibrarySearch, LoadingProcess};
use crate::doctor::loader::tree::{Link, Tree};
use crate::runtime::nvidia::Needs;

pub struct ApplicationCase<'a> {
    pub installation: &'a Installation,
    pub inventory: &'a Inventory,
    pub search: LibrarySearch<'a>,
    pub tree: Tree,
    pub advice: Advice,
}

impl<'a> ApplicationCase<'a> {
    pub fn new(installation: &'a Installation, inventory: &'a Inventory, process: &'a LoadingProcess) -> Self {
        let search = LibrarySearch::new(process, installation);
        let tree = Tree::follow(installation, &search, inventory);
        // Only what the providers themselves name: a cuDNN for another CUDA must not
        // count, nor a plugin's own CUDA.
        let is_root = |link: &&Link| {
            !link.provider.is_plugin() && link.from.is_some_and(|from| tree.libraries[from].parent.is_none())
        };
        let needs = Needs::of_names(tree.links.iter().filter(is_root).map(|link| &link.need.name));
        let folder = Some(crate::text::privacy::scrub(&installation.folder.to_string_lossy()));
        let program = if installation.extension.is_none() { installation.program.as_ref() } else { None };
        let program = program.map(|file| crate::text::privacy::scrub(&file.to_string_lossy()));
        let advice = Advice { system: installation.system, needs, minor: installation.minor(), folder, program };
        Self { installation, inventory, search, tree, advice }
    }

    /// Ties a finding to the provider that a link belongs to.
    pub fn about(&self, link: &Link, finding: Problem) -> Problem {
        let severity = if self.tree.is_optional(link) { Severity::Warning } else { Severity::Error };
        finding.at_most(severity).blocking(link.provider)
    }

    pub fn asker(&self, link: &Link) -> &str {
        link.from.map_or("The program", |from| &self.tree.libraries[from].name)
    }
}

pub fn folder(path: &Path) -> std::path::Display<'_> {
    crate::files::folder_of(path).display()
}
