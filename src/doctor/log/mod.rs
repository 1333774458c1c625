//! Explains pasted error output.

mod rules;
mod squeezed;

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use self::rules::Kind;
use self::squeezed::Squeezed;
use super::Diagnosis;
use super::advice::{self, Advice};
use super::finding::{Code, Finding, Severity};
use super::names::Family;
use crate::binary::System;
use crate::error::{Error, Result};
use crate::runtime::nvidia::Needs;

const LARGEST_BYTES: u64 = 1_000_000_000;
/// Different messages of one kind that are read; a log that has more only repeats itself.
const MOST_OF_A_KIND: usize = 200;
const MOST_FINDINGS: usize = 40;

static PATTERNS: LazyLock<Vec<(Kind, Regex)>> = LazyLock::new(|| {
    let compile = |(kind, pattern): &(Kind, &str)| {
        (*kind, Regex::new(&rules::expand(pattern)).expect("each rule is a valid literal"))
    };
    rules::RULES.iter().map(compile).collect()
});

/// One recognised message.
struct Seen {
    kind: Kind,
    /// The file's name, and the folder that the message gives it.
    file: String,
    folder: Option<String>,
    symbol: String,
}

/// `-` is standard input.
pub fn read(path: &Path) -> Result<Diagnosis> {
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => {
            Box::new(std::fs::File::open(crate::files::resolve(path)).map_err(|cause| Error::unreadable(path, cause))?)
        }
    };
    let mut bytes = Vec::new();
    source.take(LARGEST_BYTES + 1).read_to_end(&mut bytes).map_err(|cause| Error::unreadable(path, cause))?;
    if bytes.len() as u64 > LARGEST_BYTES {
        return Err(Error::input("the log is above the 1 GB limit; give the part around the first error"));
    }
    Ok(Diagnosis::new(explain(&bytes), Vec::new()))
}

fn explain(bytes: &[u8]) -> Vec<Finding> {
    let mut findings = recognise(&crate::text::decode(bytes), None);
    // `>>` can add plain text to a file that began as UTF-16.
    if findings.is_empty() && bytes.contains(&0) {
        findings = recognise(&String::from_utf8_lossy(bytes), None);
    }
    if findings.is_empty() {
        let fix = "Run `epbench doctor` with the application's folder, which needs no error message.";
        findings.push(
            Code::Unrecognised.of("", "This text holds no message that the doctor knows.", fix).at_most(Severity::Note),
        );
    }
    findings
}

/// The findings for the messages in `text`. `known` is the application, if it has been examined.
pub fn recognise(text: &str, known: Option<&Advice>) -> Vec<Finding> {
    let mut seen = messages(&Squeezed::new(text));
    let has = |seen: &[Seen], kinds: &[Kind]| seen.iter().any(|message| kinds.contains(&message.kind));
    // A wrapper repeats, with less detail, what the loader has said.
    let exact = [Kind::Missing, Kind::Symbol, Kind::Version, Kind::Architecture, Kind::Initialisation];
    if has(&seen, &exact) {
        seen.retain(|message| message.kind != Kind::NotLoaded || message.file.to_lowercase().ends_with(".dll"));
    }
    if seen.iter().any(|message| ![Kind::Vague, Kind::CudaPath, Kind::ToCpu, Kind::ToCuda].contains(&message.kind)) {
        seen.retain(|message| message.kind != Kind::Vague);
    }
    let to_cuda = has(&seen, &[Kind::ToCuda]) && !has(&seen, &[Kind::ToCpu]);
    if seen.iter().any(|message| message.kind != Kind::ToCuda) {
        seen.retain(|message| message.kind != Kind::ToCuda);
    }
    let needs = Needs::of_names(seen.iter().map(|message| &message.file));
    let mut said = HashSet::new();
    let mut findings: Vec<_> = seen.iter().map(|message| message.finding(known, needs)).collect();
    findings.retain(|finding| said.insert((finding.code.name(), finding.subject.to_lowercase())));
    findings.sort_by_key(|finding| finding.code);
    findings.truncate(MOST_FINDINGS);
    if let Some(first) = findings.first_mut().filter(|first| to_cuda && first.code != Code::CpuFallback) {
        first.message += " The program went on with CUDA, so its timings are CUDA's, not TensorRT's.";
    }
    findings
}

fn messages(log: &Squeezed) -> Vec<Seen> {
    let mut seen = Vec::new();
    for (kind, pattern) in PATTERNS.iter() {
        let mut wordings = HashSet::new();
        for found in
            pattern.find_iter(&log.bytes).filter(|found| wordings.insert(found.as_bytes())).take(MOST_OF_A_KIND)
        {
            let Some(parts) = pattern.captures_at(&log.bytes[..found.end()], found.start()) else { continue };
            let part = |name| parts.name(name).map(|part| log.written(part.range())).unwrap_or_default();
            let code = part("code").parse().or(u32::from_str_radix(&part("hex"), 16)).unwrap_or(126);
            let kind = match (kind, code) {
                (_, 126) => *kind,
                (_, 127) => Kind::Symbol,
                (_, 11 | 193 | 216) => Kind::Architecture,
                (_, 1114) => Kind::Initialisation,
                _ => continue,
            };
            let path = part("file");
            let (folder, file) =
                path.rsplit_once(['\\', '/']).map_or((None, &path[..]), |(folder, file)| (Some(folder), file));
            let symbol = part("symbol").split(' ').next().unwrap_or_default().to_owned();
            seen.push(Seen { kind, file: file.to_owned(), folder: folder.map(crate::text::privacy::scrub), symbol });
        }
    }
    seen
}

impl Seen {
    fn finding(&self, known: Option<&Advice>, mut needs: Needs) -> Finding {
        let (file, symbol, family) = (&self.file, &self.symbol, Family::of(&self.file));
        let system = if file.contains(".so") { System::Linux } else { System::Windows };
        // Each CUDA major has its usual cuDNN.
        needs.cudnn = needs.cudnn.or(needs.cuda.map(|cuda| if cuda < 12 { 8 } else { 9 }));
        let own = Advice { system, needs, minor: None, folder: self.folder.clone() };
        let advice = known.unwrap_or(&own);
        let examine = format!(
            "This lists everything that is wrong, and the versions that go with the program:\n  {}",
            advice.command("doctor")
        );
        let named = if file.is_empty() { "A library" } else { file };
        let (code, message, fix) = match self.kind {
            Kind::Missing if family == Family::Driver => (Code::Driver, format!("{file}, which is part of NVIDIA's driver, was not found."), advice::driver(needs.cuda)),
            Kind::Missing if family == Family::VisualCpp => (Code::SystemRuntime, format!("{file}, which is part of Visual C++, was not found."), advice.get(file)),
            Kind::Missing => {
                let built = Some(Needs::of_names([file]).to_string()).filter(|built| !built.is_empty());
                let built = built.map(|built| format!(" The program is built for {built}; no other major version will do.")).unwrap_or_default();
                let message = format!("{file} is not installed, or not on the search path.{built} The loader names only the first library that it misses.");
                (Code::MissingLibrary, message, format!("{}\n{examine}", advice.get(file)))
            }
            Kind::NotLoaded => {
                let hint = match family {
                    Family::Cudnn => " For cuDNN 8 that is often zlibwapi.dll.",
                    Family::Runtime if !file.to_lowercase().contains("providers") => " It is often the Visual C++ Redistributable.",
                    _ => "",
                };
                (Code::MissingLibrary, format!("{named} did not load (error 126). The file itself is usually there, but a library that it needs is not, and this message cannot say which.{hint}"), examine)
            }
            Kind::Version if family == Family::LinuxRuntime => (Code::SystemRuntime, format!("This system's {file} is too old: it lacks {symbol}."), advice::LINUX_RUNTIME.to_owned()),
            Kind::Symbol | Kind::Version => {
                let (cause, fix) = match family {
                    Family::Cudnn => ("files from two cuDNN releases on the search path", format!("{}\n{examine}", advice::ONE_CUDNN)),
                    _ => ("an older copy of a library that is found before the right one", examine),
                };
                let what = if symbol.is_empty() { "a function (error 127)" } else { symbol };
                (Code::MissingSymbol, format!("{named} was found, but {what} is lacking between it and a library that goes with it. The likely cause is {cause}."), fix)
            }
            Kind::Architecture => (Code::WrongArchitecture, format!("{named}, or one that it needs, is for another processor than the program: usually 32-bit against 64-bit."), format!("Use 64-bit builds of the program and of every library, zlibwapi.dll included. {examine}")),
            Kind::Initialisation => (Code::SystemRuntime, format!("{named} crashed as it started (error 1114). With ONNX Runtime the usual cause is an old Visual C++ runtime."), advice::VISUAL_CPP.to_owned()),
            Kind::Vague => (Code::MissingLibrary, "The GPU provider could not load a CUDA, cuDNN or TensorRT library, and this message does not say which.".to_owned(), examine),
            Kind::CudaPath => (Code::MissingLibrary, "CUDA or cuDNN was not found. CUDA_PATH is not a search path: the bin folders of the right CUDA and cuDNN major versions must be on PATH.".to_owned(), examine),
            Kind::MixedCudnn => (Code::MixedVersions, "Files from two cuDNN releases were loaded together.".to_owned(), format!("{}\n{examine}", advice::ONE_CUDNN)),
            Kind::OldDriver => (Code::Driver, "CUDA cannot use the NVIDIA driver: there is none, it is too old for this CUDA, or this is a container that was started without the GPU.".to_owned(), advice::driver(advice.needs.cuda)),
            Kind::NoDevice => (Code::Driver, "CUDA finds no GPU: there is no NVIDIA card or no working driver, or CUDA_VISIBLE_DEVICES hides it.".to_owned(), advice::driver(advice.needs.cuda)),
            Kind::NoKernel => (Code::GpuArchitecture, "This build has no code for the GPU's compute capability: the card is too old or too new for it.".to_owned(), advice::OTHER_GPU_BUILD.to_owned()),
            Kind::NotBuilt => (Code::ProviderNotBuilt, "The ONNX Runtime that was loaded is built without that provider. Often the CPU package is installed, or both it and the GPU package, which share one folder.".to_owned(), format!("In .NET use only Microsoft.ML.OnnxRuntime.Gpu; in Java, onnxruntime_gpu; in Rust, turn on ort's feature for the provider. In Python: {}", advice::ONE_PACKAGE)),
            Kind::OldRuntime => (Code::ShadowedRuntime, "An older ONNX Runtime was loaded than the program was built for. On Windows it is usually System32's onnxruntime.dll, which wins over PATH.".to_owned(), format!("Put the program's own runtime beside its .exe, or load it by its full path (in Rust, ORT_DYLIB_PATH). {examine}")),
            Kind::ToCpu => (Code::CpuFallback, "The program went on without the provider, so every timing of it is a CPU timing.".to_owned(), "Fix the provider, and make its failure an error: in Rust with error_on_failure(), in Python by checking session.get_providers().".to_owned()),
            Kind::ToCuda => (Code::MissingLibrary, "TensorRT did not start.".to_owned(), examine),
        };
        code.of(file, message, fix)
    }
}

#[cfg(test)]
mod tests;
