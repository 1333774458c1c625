//! Files that load, but come from releases that do not go together.

use std::path::{Path, PathBuf};

use super::loading::unshadow;
use crate::binary::{Binary, System};
use crate::doctor::advice;
use crate::doctor::application::case::{ApplicationCase, folder};
use crate::doctor::finding::{Problem, Severity};
use crate::doctor::installed::installation::{dotted, library_version, runtime_version};
use crate::doctor::installed::{Family, InstalledLibrary, Moment};
use crate::doctor::loader::opened;
use crate::failure::Code;
use crate::files;
use crate::runtime::pins::numbers;
use crate::text::{distinct, list, pattern};

/// Code from this compiler on crashes in the mutex of an older `msvcp140.dll`.
const NEW_MUTEX: (u8, u8) = (14, 40);

pub fn findings(case: &ApplicationCase) -> Vec<Problem> {
    let mut findings: Vec<_> = [packages(case), program(case), shadowed_runtime(case)].into_iter().flatten().collect();
    for link in &case.tree.links {
        if let (Some(from), Some(library)) = (link.from, case.tree.library(link)) {
            let asker = &case.tree.libraries[from];
            let is_first = library.parent == link.from;
            let of_the_first =
                is_first.then(|| [other_cuda(case, library), older_copy(case, library)]).into_iter().flatten();
            let found =
                of_the_first.chain([mixed_cudnn(case, asker, library), old_visual_cpp(asker, library)]).flatten();
            findings.extend(found.map(|finding| finding.blocking(link.provider)));
        }
    }
    findings
}

fn version(library: &InstalledLibrary) -> Option<Vec<u32>> {
    library_version(&library.path, &library.binary)
}

fn packages(case: &ApplicationCase) -> Option<Problem> {
    let here = case.inventory.packages.iter().filter(|package| package.parent() == case.installation.site_packages());
    let names = distinct(here.filter_map(|package| {
        let name = files::name_of(package).to_lowercase();
        let found = pattern!(r"^(onnxruntime(?:[_-](?:gpu|directml|openvino|qnn|training|rocm|migraphx))?)-\d")
            .captures(&name)?;
        Some(found[1].replace('_', "-"))
    }));
    let message = format!(
        "{} are installed together. They share one folder, so each has overwritten the other's files.",
        list(&names)
    );
    (names.len() > 1).then(|| Code::ConflictingPackages.of("", message, advice::ONE_PACKAGE))
}

fn program(case: &ApplicationCase) -> Option<Problem> {
    let path =
        case.search.process.program.clone().or(case.installation.program.clone()).or(case.installation.python())?;
    let arch = case.installation.arch;
    let theirs = Binary::read(&path).ok().filter(|program| !program.managed)?.arch;
    let name = files::name_of(&path);
    let own_name = arch.name();
    let message = format!("{name} is for {}, and cannot load this runtime, which is for {own_name}.", theirs.name());
    // A folder may hold a launcher or a tool for another processor beside the real program.
    let beside = case.inventory.programs.iter().filter(|other| other.parent() == path.parent());
    let has_match =
        arch == theirs || beside.filter_map(|other| Binary::read(other).ok()).any(|other| other.arch == arch);
    let fix = format!("Build or install the program for {own_name}; in .NET, set the platform target.");
    (!has_match).then(|| Code::WrongArchitecture.of(name, message, fix))
}

/// A program that asks for the runtime by its bare name may be given another.
fn shadowed_runtime(case: &ApplicationCase) -> Option<Problem> {
    let installation = case.installation;
    let search = &case.search;
    if installation.extension.is_some() || installation.portable_root().is_some() {
        return None;
    }
    let runtime = installation.library.as_ref()?;
    let name = files::name_of(runtime);
    let copies = search.copies(&name, &[], Moment::Use);
    let first = copies.first().filter(|first| first.canonicalize().ok() != runtime.canonicalize().ok());
    // With no program in sight, the runtime's own folder only stood in for the program's.
    let unplaced =
        installation.system == System::Windows && installation.program.is_none() && search.process.program.is_none();
    let first = first.or(if unplaced { copies.get(1) } else { None })?;
    let theirs = runtime_version(first);
    let ours = runtime_version(runtime);
    let both = theirs.as_ref().zip(ours.as_ref());
    let is_older = both.map(|(theirs, ours)| numbers(theirs).iter().take(2).lt(numbers(ours).iter().take(2)));
    let same_size = first.metadata().ok()?.len() == runtime.metadata().ok()?.len();
    if is_older == Some(false) || (is_older.is_none() && same_size) {
        return None;
    }
    let named = |path: &Path, version: Option<String>| {
        format!("{}{}", path.display(), version.map(|version| format!(" ({version})")).unwrap_or_default())
    };
    let when = if unplaced { "Unless the program lies beside its own copy or loads it by its full path, " } else { "" };
    let message = format!("{when}{} is found before {}.", named(first, theirs), named(runtime, ours));
    let fix = match installation.system {
        System::Windows => "Put the program's onnxruntime.dll and its providers beside its .exe: that folder \
            comes before System32 and PATH. In Rust, ORT_DYLIB_PATH can name the file."
            .to_owned(),
        System::Linux => case.advice.add_to_path(&[&installation.folder]),
    };
    let certain = is_older.is_some()
        && !unplaced
        && (installation.program.is_some() || copies.contains(runtime) || search.process.loaded.contains(first));
    let severity = if certain { Severity::Error } else { Severity::Warning };
    Some(Code::ShadowedRuntime.of(name, message, fix).at_most(severity))
}

fn mixed_cudnn(case: &ApplicationCase, asker: &InstalledLibrary, library: &InstalledLibrary) -> Option<Problem> {
    if ![asker, library].iter().all(|part| Family::from_name(&part.name) == Family::Cudnn) {
        return None;
    }
    let (message, severity) = match version(asker).zip(version(library)) {
        Some((first, second)) if first != second => {
            let first = dotted(&first);
            let second = dotted(&second);
            let [one, other] = [&asker.path, &library.path].map(|path| path.display());
            (format!("{one} is from cuDNN {first}, and {other} from cuDNN {second}."), Severity::Error)
        }
        None if files::folder_of(&asker.path).canonicalize().ok()
            != files::folder_of(&library.path).canonicalize().ok() =>
        {
            let both = format!("{} and {}", asker.path.display(), library.path.display());
            (format!("{both} lie in different folders, and may be from different cuDNN releases."), Severity::Warning)
        }
        _ => return None,
    };
    let fix = format!("{}\n{}", advice::ONE_CUDNN, case.advice.cuda());
    Some(Code::MixedVersions.of(&library.name, message, fix).at_most(severity))
}

fn other_cuda(case: &ApplicationCase, library: &InstalledLibrary) -> Option<Problem> {
    let theirs = opened::cuda_of(library)?;
    let ours = case.advice.needs.cuda?;
    let message = format!(
        "The cuDNN in {} is built for CUDA {theirs}, and the runtime for CUDA {ours}. The two builds have the same \
         file names.",
        folder(&library.path)
    );
    (theirs != ours)
        .then(|| Code::MixedVersions.of(&library.name, message, format!("Remove that cuDNN. {}", case.advice.cuda())))
}

/// An older copy that wins over a newer one, now or once PyTorch is imported. It may still do.
fn older_copy(case: &ApplicationCase, library: &InstalledLibrary) -> Option<Problem> {
    if !Family::from_name(&library.name).is_nvidias() {
        return None;
    }
    let loaded_version = version(library)?;
    let release = |path: &Path| library_version(path, &Binary::read(path).ok()?);
    let newer = |copy: &PathBuf| release(copy).filter(|theirs| *theirs > loaded_version);
    let hidden =
        library.hidden.iter().find_map(|copy| Some((&library.path, loaded_version.clone(), copy, newer(copy)?)));
    let torch =
        case.installation.site_packages().map(|packages| packages.join("torch").join("lib").join(&library.name));
    let preloaded = torch.as_ref().and_then(|copy| {
        Some((copy, release(copy).filter(|theirs| *theirs < loaded_version)?, &library.path, loaded_version.clone()))
    });
    let when = if hidden.is_none() { "Once PyTorch is imported, " } else { "" };
    let (older, old, newer, new) = hidden.or(preloaded)?;
    let used = format!("{} ({})", older.display(), dotted(&old));
    let message = format!("{when}{used} is used instead of the newer {} ({}).", newer.display(), dotted(&new));
    Some(Code::ShadowedRuntime.of(&library.name, message, unshadow(case, older, newer)).at_most(Severity::Warning))
}

fn old_visual_cpp(asker: &InstalledLibrary, library: &InstalledLibrary) -> Option<Problem> {
    let [major, minor, ..] =
        library.binary.file_version.filter(|_| library.name.eq_ignore_ascii_case("msvcp140.dll"))?;
    let is_runtime = Family::from_name(&asker.name) == Family::Runtime;
    let built = asker.binary.linker_version.filter(|&built| is_runtime && built >= NEW_MUTEX)?;
    let found = format!("{} is Visual C++ {major}.{minor}", library.path.display());
    let message = format!("{found}, too old for {}, which was built with {}.{}.", asker.name, built.0, built.1);
    ((major, minor) < (NEW_MUTEX.0.into(), NEW_MUTEX.1.into()))
        .then(|| Code::SystemRuntime.of(&library.name, message, advice::VISUAL_CPP))
}
