//! What stops the loader: files that it does not find or cannot use, and symbols that they lack.

use std::path::{Path, PathBuf};

use crate::binary::{Binary, System};
use crate::doctor::advice;
use crate::doctor::application::case::{ApplicationCase, folder};
use crate::doctor::finding::{MissingCause, Problem, Severity};
use crate::doctor::installed::{Family, InstalledLibrary, Moment};
use crate::doctor::loader::tree::{ImportTarget, Link};
use crate::failure::Code;
use crate::files;
use crate::text::{distinct, list};

const SYMBOLS_SHOWN: usize = 3;

pub fn findings(case: &ApplicationCase) -> Vec<Problem> {
    let mut findings = Vec::new();
    for link in &case.tree.links {
        let found = case.tree.library(link);
        let of_symbols = found.map(|library| symbols(case, link, library)).unwrap_or_default();
        findings.extend(file(case, link).into_iter().chain(of_symbols).map(|finding| case.about(link, finding)));
    }
    let unchecked = case.tree.links.iter().filter(|link| link.target == ImportTarget::NotChecked);
    let unchecked = distinct(unchecked.map(|link| link.need.name.to_lowercase()));
    if !unchecked.is_empty() {
        let system = case.installation.system;
        let names = list(unchecked);
        let message =
            format!("The files of {system:?} itself cannot be seen from here, so these were not checked: {names}.");
        let fix = "Run the doctor on the machine that has the problem.";
        findings.push(Code::NotChecked.of("", message, fix).at_most(Severity::Note));
    }
    findings
}

fn file(case: &ApplicationCase, link: &Link) -> Option<Problem> {
    let name = &link.need.name;
    let asker = case.asker(link);
    let needs = match link.moment {
        Moment::Start | Moment::Import => format!("{asker} needs {name}"),
        Moment::Use | Moment::GuardedUse => format!("{asker} opens {name} when a model runs"),
        Moment::RareUse => format!("{asker} may open {name} for some models"),
    };
    let code = match Family::from_name(name) {
        // The driver has a check of its own.
        Family::Driver if case.advice.needs.cuda.is_some() => return None,
        Family::Driver => Code::Driver,
        Family::VisualCpp | Family::LinuxRuntime => Code::SystemRuntime,
        _ => Code::MissingLibrary,
    };
    let missing = |cause, how: String, fix| {
        Some(Problem { cause: Some(cause), ..code.of(name, format!("{needs}, {how}."), fix) })
    };
    let get = || {
        if link.provider.is_plugin() && Family::from_name(name).is_nvidias() {
            case.advice.with_the_plugin()
        } else {
            case.advice.get(name)
        }
    };
    let is_unlinked = |other: &&PathBuf| files::name_of(other).starts_with(&format!("{name}."));
    match &link.target {
        ImportTarget::Missing(others) if let Some(file) = others.iter().find(is_unlinked) => {
            let how =
                format!("which is in {} only as {}, with no link of that name", folder(file), files::name_of(file));
            missing(MissingCause::OffPath, how, case.advice.link(file, name))
        }
        ImportTarget::Library(index) if case.tree.libraries[*index].off_path => {
            let location = folder(&case.tree.libraries[*index].path);
            let how = format!("which is in {location}, a folder that is not on the search path");
            missing(MissingCause::OffPath, how, off_path_fix(case))
        }
        ImportTarget::Missing(others) => match others
            .iter()
            .max_by_key(|other| files::name_of(other).contains(char::is_numeric))
        {
            None => missing(MissingCause::Absent, "which was not found".to_owned(), get()),
            Some(other) => {
                let how =
                    format!("but another major version is installed: {} in {}", files::name_of(other), folder(other));
                missing(MissingCause::WrongMajor, how, get())
            }
        },
        ImportTarget::Damaged(path, why) => {
            Some(Code::DamagedFile.of(name, format!("{} cannot be loaded: {why}.", path.display()), advice::REINSTALL))
        }
        ImportTarget::OtherArchitecture(path, arch) => {
            let wanted = case.installation.arch.name();
            let location = folder(path);
            let arch = arch.name();
            let message =
                format!("{needs}, but the copy in {location} is for {arch}, and the runtime is for {wanted}.");
            let fix = format!("Replace it with the build for {wanted}. {}", case.advice.get(name));
            Some(Code::WrongArchitecture.of(name, message, fix))
        }
        ImportTarget::Library(_) | ImportTarget::System | ImportTarget::NotChecked => None,
    }
}

/// One line for all of them.
fn off_path_fix(case: &ApplicationCase) -> String {
    let off_path = case.tree.libraries.iter().filter(|library| library.off_path);
    let folders = distinct(off_path.map(|library| files::folder_of(&library.path)));
    let packages = case.installation.site_packages();
    let in_packages = packages.is_some_and(|packages| folders.iter().any(|folder| folder.starts_with(packages)));
    let preload = if in_packages && case.advice.minor >= Some(21) {
        "\nIn your own Python code, calling onnxruntime.preload_dlls() before the first session does the same for \
         CUDA and cuDNN."
    } else {
        ""
    };
    let conda =
        if case.installation.conda_libraries().is_some_and(|conda_folder| folders.contains(&conda_folder.as_path())) {
            "\nStarting the program after `conda activate` does the same."
        } else {
            ""
        };
    case.advice.add_to_path(&folders) + preload + conda
}

/// What a library lacks of what this link asks of it; on Linux also what it finds nowhere itself.
fn symbols(case: &ApplicationCase, link: &Link, library: &InstalledLibrary) -> Vec<Problem> {
    let asker = link.from.map(|from| &case.tree.libraries[from]);
    let lacks = |binary: &Binary| {
        let is_lacking = |version: &&String| !binary.versions.is_empty() && !binary.versions.contains(version);
        let versions = link.need.versions.iter().filter(is_lacking);
        let names = link.need.symbols.iter().filter(|symbol| !binary.exports.contains(*symbol));
        versions.chain(names).cloned().collect::<Vec<_>>()
    };
    let lacking = lacks(&library.binary);
    match asker {
        Some(asker) if !lacking.is_empty() => {
            mismatch(case, asker, &[library], &lacking, |copy| lacks(copy).is_empty())
        }
        _ if library.parent == link.from && library.binary.system == System::Linux => undefined(case, link, library),
        _ => Vec::new(),
    }
}

/// Linux does not say which library is to supply a symbol: any that is loaded may.
fn undefined(case: &ApplicationCase, link: &Link, library: &InstalledLibrary) -> Vec<Problem> {
    let ImportTarget::Library(index) = link.target else { return Vec::new() };
    let tree = &case.tree;
    let is_open = |other: &Link| {
        other.moment == Moment::Import && tree.library(other).is_none() && other.target != ImportTarget::System
    };
    if Family::from_name(&library.name).is_systems()
        || tree.links.iter().any(|other| other.provider == link.provider && is_open(other))
    {
        return Vec::new();
    }
    let has = |binary: &Binary, name: &String| binary.exports.contains(name);
    let lacking = library.binary.undefined.iter().map(|symbol| &symbol.name).filter(|name| {
        !name.trim_start_matches('_').starts_with("Py") && !tree.libraries.iter().any(|other| has(&other.binary, name))
    });
    let lacking: Vec<String> = lacking.cloned().collect();
    if lacking.iter().any(|name| name == "Provider_GetHost") && case.installation.bridge.is_none() {
        let bridge = "libonnxruntime_providers_shared.so";
        let message = format!("{} needs {bridge} beside it, which was not found.", library.name);
        let finding = Code::MissingLibrary.of(bridge, message, case.advice.get(bridge));
        return vec![Problem { cause: Some(MissingCause::Absent), ..finding }];
    }
    let Some(first) = library.binary.undefined.iter().find(|symbol| lacking.contains(&symbol.name)) else {
        return Vec::new();
    };
    let needed: Vec<_> = tree.links_from(Some(index)).filter_map(|need| tree.library(need)).collect();
    let is_likely = |other: &&InstalledLibrary| match &first.version {
        Some((_, file)) => other.name == *file,
        None => !Family::from_name(&other.name).is_systems(),
    };
    let likely: Vec<_> = needed.iter().copied().filter(is_likely).collect();
    mismatch(case, library, if likely.is_empty() { &needed } else { &likely }, &lacking, |copy| has(copy, &first.name))
}

/// `would_do` tells whether another copy of a supplier has what is lacking.
fn mismatch(
    case: &ApplicationCase,
    asker: &InstalledLibrary,
    suppliers: &[&InstalledLibrary],
    lacking: &[String],
    would_do: impl Fn(&Binary) -> bool,
) -> Vec<Problem> {
    let more = lacking.len().checked_sub(SYMBOLS_SHOWN).filter(|&more| more > 0).map(|more| format!("{more} more"));
    let names = list(lacking.iter().take(SYMBOLS_SHOWN).cloned().chain(more));
    let files = list(suppliers.iter().map(|supplier| supplier.path.display().to_string()));
    let error = if asker.binary.system == System::Windows { " (error 127)" } else { "" };
    let location = if files.is_empty() { "any library" } else { &files };
    let message = format!("{} needs symbols that are not in {location}{error}: {names}.", asker.path.display());
    let better = suppliers.iter().find_map(|supplier| {
        let is_good = |copy: &&std::path::PathBuf| {
            Binary::read(copy).is_ok_and(|copy| copy.arch == asker.binary.arch && would_do(&copy))
        };
        Some((*supplier, supplier.hidden.iter().find(is_good)?))
    });
    let supplier = better.map(|(supplier, _)| supplier).or(suppliers.first().copied()).unwrap_or(asker);
    let family = Family::from_name(&supplier.name);
    let fix = match (better, family) {
        (Some((older, right)), _) => unshadow(case, &older.path, right),
        (_, Family::VisualCpp) => advice::VISUAL_CPP.to_owned(),
        (_, Family::LinuxRuntime) => advice::LINUX_RUNTIME.to_owned(),
        (_, Family::Cudnn) => format!("{}\n{}", advice::ONE_CUDNN, case.advice.cuda()),
        _ => format!(
            "The two come from releases that do not go together: replace the older. {}",
            case.advice.get(&supplier.name)
        ),
    };
    if matches!(family, Family::VisualCpp | Family::LinuxRuntime) {
        return vec![Code::SystemRuntime.of(&supplier.name, format!("{} is too old: {message}", supplier.name), fix)];
    }
    let shadow = better.map(|(older, right)| {
        let message =
            format!("{} is found first, and hides the right copy, {}.", older.path.display(), right.display());
        Code::ShadowedRuntime.of(&older.name, message, &fix)
    });
    let mixed = (family == Family::Cudnn && Family::from_name(&asker.name) == Family::Cudnn).then(|| {
        let message = format!("{} and {} come from different cuDNN releases.", asker.name, supplier.name);
        Code::MixedVersions.of(&asker.name, message, &fix)
    });
    shadow.into_iter().chain(mixed).chain([Code::MissingSymbol.of(&asker.name, message, &fix)]).collect()
}

pub fn unshadow(case: &ApplicationCase, older: &Path, right: &Path) -> String {
    let location = folder(older);
    let variable = case.advice.variable();
    if older.components().any(|part| part.as_os_str() == "torch") {
        return format!(
            "PyTorch loads its own copies from {location}. Upgrade PyTorch, or create the ONNX Runtime session before \
             `import torch`."
        );
    }
    if case.search.finds_only_by_path(older) {
        return format!("Put the right copy first. {}", case.advice.add_to_path(&[files::folder_of(right)]));
    }
    format!("Remove or rename the copy in {location}. The order of {variable} does not help against that folder.")
}
