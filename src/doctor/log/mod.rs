//! Explains pasted error output.

mod rules;
mod seen;
mod squeezed;

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use self::rules::Kind;
use self::seen::Seen;
use self::squeezed::Squeezed;
use super::advice::Advice;
use super::diagnosis::Diagnosis;
use super::finding::{Code, Finding, Severity};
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

/// For a runtime that is known to lack a provider.
pub fn not_built(known: &Advice) -> Finding {
    let seen = Seen { kind: Kind::NotBuilt, file: String::new(), folder: None, symbol: String::new() };
    seen.finding(Some(known), known.needs)
}

#[cfg(test)]
mod tests;
