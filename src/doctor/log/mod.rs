//! Explains pasted error output.

mod binding;
mod details;
mod excerpt;
mod failure;
mod lines;
mod loader;
mod margins;
mod normalized;
mod numbers;
mod rules;
mod scan;
mod seen;
mod signs;

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

use self::binding::Binding;
use self::failure::Owner;
pub use self::lines::plain;
use self::normalized::Normalized;
use self::rules::{Loader, RULES, Rank, RuleOrigin};
use self::seen::{SeenMessage, Setting};
use super::advice::Advice;
use super::diagnosis::Diagnosis;
use super::finding::{Problem, Severity};
use crate::binary::System;
use crate::error::{Error, Result};
use crate::failure::Code;
use crate::runtime::nvidia::Needs;
use crate::text::pattern;

const MOST_FINDINGS: usize = 40;

/// `-` is standard input.
pub fn read(path: &Path) -> Result<Diagnosis> {
    let source: Box<dyn Read + Send> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => {
            Box::new(std::fs::File::open(crate::files::resolve(path)).map_err(|cause| Error::unreadable(path, cause))?)
        }
    };
    let bytes = excerpt::of(source).map_err(|cause| Error::unreadable(path, cause))?;
    Ok(Diagnosis::new(explain(&bytes), Vec::new()))
}

fn explain(bytes: &[u8]) -> Vec<Problem> {
    let mut findings = of_output(bytes, None);
    if findings.first().is_none_or(|first| first.code == Code::Unrecognised) {
        let text = crate::text::decode(bytes);
        if findings.is_empty() {
            let last_line = || text.rfind(char::is_alphanumeric).map(|index| unrecognised(&text, index));
            let empty = || Code::Unrecognised.of("", "The log is empty.", STANDARD_ERROR).at_most(Severity::Note);
            findings.push(unknown_failure(&text).or_else(last_line).unwrap_or_else(empty));
        }
        // An error is one even if the doctor does not know it. A warning, or a log that speaks of no error, is none.
        let complaint = failure::last(&text, 0).or_else(|| failure::last_complaint(&text));
        if findings[0].code == Code::Unrecognised && complaint.is_some_and(|at| !lines::is_warning(&text, at)) {
            findings[0].severity = Severity::Error;
        }
    }
    let head = crate::text::decode(&bytes[..bytes.len().min(1 << 20)]);
    let can_be_run = Binding::of(&Normalized::new(&head)) != Some(Binding::Elsewhere);
    if let Some(first) = findings.first_mut().filter(|first| first.is_open && can_be_run) {
        first.fix += "\nThe log alone does not prove the cause. To see more, let the doctor run the program once:\n  \
            epbench doctor -- YOUR_COMMAND";
    }
    findings
}

/// Nothing, if it holds no message that is known.
pub fn of_output(bytes: &[u8], known: Option<&Advice>) -> Vec<Problem> {
    let findings = diagnose(&crate::text::decode(bytes), known);
    // `>>` can add plain text to a file that began as UTF-16.
    if findings.is_empty() && bytes.contains(&0) { diagnose(&String::from_utf8_lossy(bytes), known) } else { findings }
}

/// The last exception, or else the last line that speaks of an error.
pub fn unknown_failure(text: &str) -> Option<Problem> {
    failure::last(text, 0).or_else(|| failure::last_complaint(text)).map(|index| unrecognised(text, index))
}

/// How the binding that it came through gets the runtime, if that is known.
pub fn supply(text: &str) -> &'static str {
    Binding::of(&Normalized::new(text)).map_or("", Binding::supply)
}

/// Whether it shows an exception or a crash.
pub fn shows_a_failure(text: &str) -> bool {
    failure::last(text, 0).is_some() || diagnose(text, None).iter().any(|finding| finding.code == Code::Crash)
}

const STANDARD_ERROR: &str = "Errors go to standard error, so save a program's output with `> log.txt 2>&1`.";

fn unrecognised(text: &str, index: usize) -> Problem {
    const UNKNOWN: &str = "The doctor does not know this message";
    const ANOTHERS: &str = "This error is not ONNX Runtime's";
    let owner = failure::owner(text, index);
    let may_follow = failure::is_of_a_null(text, index);
    let (lead, fix) = match owner {
        Owner::Another if may_follow => (
            ANOTHERS,
            "The program used something that was never made. An earlier error, which it hid, may be the cause.",
        ),
        Owner::Another => {
            (ANOTHERS, "It comes from the program or from another of its libraries, so ask the program's makers.")
        }
        Owner::Runtime => (
            UNKNOWN,
            "The cause may come earlier in the output. If not, search for that line at \
             https://github.com/microsoft/onnxruntime/issues.",
        ),
        Owner::Unknown => (
            UNKNOWN,
            "Nothing in it shows that it is ONNX Runtime's. The cause may come earlier in the output. If not, ask \
             the program's makers.",
        ),
    };
    let finding = Code::Unrecognised.of("", format!("{lead}: {}", lines::quote(text, index)), fix);
    Problem { is_open: owner != Owner::Another || may_follow, ..finding.at_most(Severity::Note) }
}

/// The errors that `text` shows, the root cause first. `known` is the application, if it has been examined.
pub fn recognise(text: &str, known: Option<&Advice>) -> Vec<Problem> {
    // Whoever asks knows of a crash already.
    let is_news = |finding: &Problem| finding.is_error() && (finding.code != Code::Crash || finding.in_run.is_some());
    diagnose(text, known).into_iter().filter(is_news).collect()
}

/// Whether a finding's message is a rule's as it stands, with nothing from the log in it.
pub fn is_own_words(message: &str) -> bool {
    RULES
        .iter()
        .any(|(rule, _)| !rule.message.is_empty() && !rule.message.contains('{') && message.starts_with(&rule.message))
}

/// What stopped the program comes first, and then what it survived.
fn diagnose(text: &str, known: Option<&Advice>) -> Vec<Problem> {
    // As a web page has them.
    let spaced = pattern!("\u{a0}").replace_all(text, " ");
    let text = &numbers::spelt_out(&spaced)[..];
    let (seen, source) = scan::messages(text);
    let Some(end) = seen.iter().map(|message| message.last.end).max() else { return Vec::new() };
    let setting = Setting { text, source, advice: known.cloned().unwrap_or_else(|| advice(&seen, source.origin)) };
    let line_end = text[end..].find('\n').map_or(text.len(), |line_end| end + line_end);
    let later = failure::last(text, line_end);
    let ended_otherwise = later.is_some_and(|index| failure::owner(text, index) == Owner::Another)
        || seen.iter().any(|message| message.rule.code == Some(Code::Crash) && message.last.end == end);
    let went_on = seen.iter().filter(|message| message.rule.rank == Rank::WentOn).map(|message| message.last.end).max();
    let (survived, stopping): (Vec<_>, Vec<_>) = seen.iter().partition(|message| {
        matches!(message.rank(text), Rank::Warning | Rank::Trivial)
            || Some(message.last.start) < went_on
            || (lines::is_warning(text, message.last.start) && message.rule.code != Some(Code::Crash))
            || (ended_otherwise && lines::is_an_attempt(text, message.last.start))
    });
    let mut findings = findings_of(&stopping, &setting);
    let mut earlier = findings_of(&survived, &setting);
    if let Some(first) = earlier.first_mut()
        && is_tensorrt_to_cuda(&survived, text)
        && findings.is_empty()
    {
        first.message += " The program went on with CUDA, and the log shows no failure of that: its timings are \
            CUDA's, not TensorRT's.";
    }
    if findings.is_empty() {
        // An error that speaks of the provider follows from its absence.
        let follows = |index: &usize| {
            earlier.iter().any(Problem::is_error)
                && pattern!(r"(?i)cuda|gpu|provider|tensorrt").is_match(&lines::quote(text, *index))
        };
        // After a warning that is known, an error need not be an exception.
        let is_only_warned = !earlier.iter().any(Problem::is_error);
        let complaint = || Some(line_end + failure::last_complaint(&text[line_end..])?);
        let later = later.or_else(|| complaint().filter(|&at| is_only_warned && !lines::is_warning(text, at)));
        findings.extend(later.filter(|index| !follows(index)).map(|index| unrecognised(text, index)));
    }
    let is_stopped = findings.iter().any(Problem::is_error);
    if let Some(first) = earlier.first_mut().filter(|first| !findings.is_empty() && first.code < Code::CpuFallback) {
        first.message += " The program went on after this.";
    }
    // What only costs time is beside the point of a failure.
    earlier.retain(|finding| !is_stopped || finding.code != Code::PartialPlacement);
    findings.extend(earlier.into_iter().map(|one| if is_stopped { one.at_most(Severity::Warning) } else { one }));
    if findings.iter().any(|finding| finding.severity != Severity::Note || finding.code == Code::Unrecognised) {
        findings.retain(|finding| finding.severity != Severity::Note || finding.code == Code::Unrecognised);
    }
    let mut said = HashSet::new();
    findings.retain(|finding| said.insert((finding.code, finding.subject.to_lowercase())));
    findings.truncate(MOST_FINDINGS);
    findings
}

/// The root cause first, without what only repeats it.
fn findings_of(seen: &[&SeenMessage], setting: &Setting) -> Vec<Problem> {
    let has_cause = seen.iter().any(|message| message.rule.rank == Rank::Cause);
    let vague = if has_cause { None } else { seen.iter().find(|message| message.rule.rank == Rank::Vague) };
    // A wrapper repeats, with less detail, what the loader has said.
    let is_exact =
        |message: &&SeenMessage| message.rule.rank == Rank::Cause && message.loader != Some(Loader::NotLoaded);
    let is_wrapper = |message: &SeenMessage| {
        message.loader == Some(Loader::NotLoaded) && !message.file().to_lowercase().ends_with(".dll")
    };
    let exact: Vec<_> = seen.iter().copied().filter(is_exact).filter_map(|one| one.finding(setting)).collect();
    let is_explained = exact.iter().any(|finding| finding.code <= Code::MissingSymbol);
    let kept = seen.iter().filter(|one| one.rule.rank != Rank::Vague && !(is_explained && is_wrapper(one)));
    let with_its_owner = |one: &SeenMessage| {
        let mut finding = one.finding(setting)?;
        let library = failure::other_library(setting.text, one.last.start);
        finding.message.extend(library.map(|library| format!(" It was raised in {library}, not in ONNX Runtime.")));
        Some((one.first, finding))
    };
    let mut findings: Vec<_> = kept.chain(vague).copied().filter_map(with_its_owner).collect();
    // Of one code, the earlier rule says more, and so does a finding that names a file.
    let named: HashSet<_> =
        findings.iter().filter(|(_, one)| !one.subject.is_empty()).map(|(_, one)| one.code).collect();
    let mut said = HashSet::new();
    findings.retain(|(_, one)| {
        (!one.subject.is_empty() || !named.contains(&one.code)) && said.insert((one.code, one.subject.clone()))
    });
    // Once the provider has loaded, the first error causes the later ones.
    findings.sort_by_key(|(first, one)| match one.code {
        code if (Code::BadOption..=Code::NodeFailed).contains(&code) => (one.severity, Code::BadOption, *first),
        code => (one.severity, code, 0),
    });
    findings.into_iter().map(|(_, finding)| finding).collect()
}

/// Whether only TensorRT failed, and the program tried again with CUDA.
fn is_tensorrt_to_cuda(survived: &[&SeenMessage], text: &str) -> bool {
    let words =
        |one: &&SeenMessage| String::from_utf8_lossy(&Normalized::new(&text[one.last.clone()]).bytes).into_owned();
    let failures = survived.iter().filter(|one| !matches!(one.rule.rank, Rank::Warning | Rank::Trivial)).map(words);
    let (retries, failures): (Vec<_>, Vec<_>) = failures.partition(|words| pattern!("^falling.*cuda").is_match(words));
    !retries.is_empty() && failures.iter().all(|words| pattern!("tensorrt|nvinfer|nvonnx").is_match(words))
}

/// What the log itself tells of the application.
fn advice(seen: &[SeenMessage], origin: Option<RuleOrigin>) -> Advice {
    let mut needs = Needs::of_names(seen.iter().map(SeenMessage::file));
    // Each CUDA major has its usual cuDNN.
    needs.cudnn = needs.cudnn.or(needs.cuda.map(|cuda| if cuda < 12 { 8 } else { 9 }));
    let is_unix = matches!(origin, Some(RuleOrigin::Linux | RuleOrigin::Mac))
        || seen.iter().any(|one| one.file().contains(".so"));
    let folder = seen.iter().find_map(SeenMessage::folder).map(crate::text::privacy::scrub);
    Advice { system: if is_unix { System::Linux } else { System::Windows }, needs, minor: None, folder, program: None }
}

/// Gives the problems of a runtime that is known to lack a provider.
pub fn not_built(known: &Advice) -> Vec<Problem> {
    recognise("execution provider is not enabled in this build", Some(known))
}

#[cfg(test)]
mod tests;
