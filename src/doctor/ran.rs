//! The diagnosis of one run of a program: what it loaded, what the runtime answered, and how it ended.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use super::advice::Advice;
use super::application::case::ApplicationCase;
use super::application::target::Target;
use super::checks::predict;
use super::diagnosis::{Diagnosis, Examined};
use super::finding::{Problem, Severity};
use super::log;
use super::watched::{core_among, is_of_a_provider, is_of_one_kind, why_on_the_cpu};
use crate::failure::Code;
use crate::files;
use crate::provider::BASE;
use crate::record::Watched;
use crate::record::watched::Session;
use crate::text::{self, Message, counted, list_some, pattern};

/// The exit codes of Ctrl-C, of `kill`, and of Ctrl-C on Windows.
const STOPPED: [i32; 3] = [130, 143, 0xC000_013A_u32 as i32];

pub struct ObservedRun {
    pub watched: Watched,
    /// The program's standard output and standard error, as one.
    pub output: Vec<u8>,
    /// The errors that the runtime returned, whether or not the program printed them.
    pub errors: Vec<String>,
    pub libraries: Vec<PathBuf>,
    /// The file that was started, or that .NET was told to start.
    pub program: PathBuf,
}

pub fn of_a_run(run: &ObservedRun) -> Diagnosis {
    let target = run.target();
    let cases: Vec<_> = target.iter().flat_map(Target::cases).collect();
    let on_the_cpu = run.fallbacks();
    let mut logged = run.logged(cases.first().map(|case| &case.advice));
    logged.retain(|one| !on_the_cpu.iter().any(|exact| is_of_one_kind(one, exact)));
    let mut findings = match logged.first() {
        Some(first) if first.is_error() => {
            let exact =
                if cases.is_empty() { Vec::from_iter(run.lack(first)) } else { run.in_the_files(&cases, first) };
            logged.retain(|one| !exact.iter().any(|exact| is_of_one_kind(one, exact)));
            let survived = on_the_cpu.into_iter().map(|one| match run.watched.refused {
                Some(_) => one,
                None => one.at_most(Severity::Warning),
            });
            exact.into_iter().chain(logged).chain(survived).collect()
        }
        _ => [on_the_cpu, logged].concat(),
    };
    findings.sort_by_key(|finding| finding.severity);
    findings.push(run.summary());
    let examined = |case| Examined::from_case(case, Vec::new()).without(&run.needless(case));
    Diagnosis::new(findings, cases.iter().map(examined).collect())
}

impl ObservedRun {
    fn exit(&self) -> i32 {
        self.watched.exit.unwrap_or(0)
    }

    fn has_failed(&self) -> bool {
        self.exit() != 0 && !STOPPED.contains(&self.exit())
    }

    fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.watched.sessions.iter().chain(&self.watched.refused)
    }

    /// The files of the providers that it does not use, if it asks for another one. Their faults do not matter.
    fn needless(&self, case: &ApplicationCase) -> Vec<String> {
        let asked = || self.sessions().flat_map(|session| &session.setup.requested).map(|asked| &asked.name);
        let is_loaded = |name: &String| self.libraries.iter().any(|library| files::name_of(library) == *name);
        let has_chosen = asked().any(|name| name != BASE.ort_name);
        let providers = case.installation.providers.iter();
        let unasked = providers.filter(|(provider, _)| has_chosen && asked().all(|name| name != provider.ort_name));
        unasked.map(|(_, file)| files::name_of(file)).filter(|name| !is_loaded(name)).collect()
    }

    /// Why sessions ran on the processor, or were refused their provider.
    fn fallbacks(&self) -> Vec<Problem> {
        let of_session = |session: &Session| {
            let (lead, cause) = why_on_the_cpu(session, &self.errors, &self.watched.machine.nvidia)?;
            let subject = match &session.name[..] {
                "" => "A session was not created.".to_owned(),
                name => format!("{name} ran on the CPU."),
            };
            let is_unasked = session.denied().is_empty() && self.errors.is_empty();
            let finding = Problem { message: format!("{subject} {lead}{}", cause.message), ..cause };
            Some(finding.at_most(if is_unasked { Severity::Warning } else { Severity::Error }))
        };
        let on_the_cpu = |session: &&Session| session.provider() == BASE.ort_name && session.lost.is_none();
        self.sessions().filter(on_the_cpu).filter_map(of_session).collect()
    }

    fn has_worked(&self) -> bool {
        self.watched.sessions.iter().any(|session| session.calls > 0)
    }

    /// What its output, the runtime's errors and its exit code say.
    fn logged(&self, known: Option<&Advice>) -> Vec<Problem> {
        let mut output = text::decode(&self.output).into_owned();
        if self.has_failed() {
            output += &format!("\nIt ended with exit code {}", self.exit());
        }
        let text = self.hidden_errors(&output) + &output;
        let mut findings = log::of_output(text.as_bytes(), known);
        let is_explained = findings.iter().any(|one| one.is_error() || one.code == Code::Unrecognised);
        if self.has_failed() {
            let cannot_tell = || {
                let fix = "Nothing shows that ONNX Runtime is the cause. Read its output, or ask the program's makers.";
                Code::Unrecognised.of("", "The program failed, and the doctor cannot tell why.", fix)
            };
            findings.splice(..0, (!is_explained).then(|| log::unknown_failure(&text).unwrap_or_else(cannot_tell)));
            // It is an error, even if the doctor does not know it.
            if let [first @ Problem { code: Code::Unrecognised, .. }, survived @ ..] = &mut findings[..] {
                first.severity = Severity::Error;
                for one in survived.iter_mut() {
                    one.severity = one.severity.max(Severity::Warning);
                }
            }
            return findings;
        }
        findings.retain(|one| one.code != Code::Unrecognised);
        findings
            .extend(self.errors.last().filter(|_| findings.is_empty()).and_then(|error| log::unknown_failure(error)));
        let is_lost = self.watched.sessions.iter().any(|session| session.lost.is_some());
        let gravest = if self.has_worked() && !is_lost { Severity::Warning } else { Severity::Error };
        findings.into_iter().map(|finding| finding.at_most(gravest)).collect()
    }

    /// Gives the runtime's errors that the program did not print, as the runtime would log them.
    fn hidden_errors(&self, output: &str) -> String {
        let losses = self.watched.sessions.iter().filter_map(|session| Some(&session.lost.as_ref()?.error));
        let hidden = self.errors.iter().chain(losses).filter(|error| !output.contains(error.trim()));
        let failed_otherwise = LazyCell::new(|| log::shows_a_failure(output));
        let line = |error: &String| {
            let of_a_provider = log::recognise(error, None).iter().any(|one| is_of_a_provider(one.code));
            let is_survived = self.has_worked() && (of_a_provider || *failed_otherwise);
            // Python's mark would make an error of any line.
            let words = error.replace('\n', " ").replace("[ONNXRuntimeError] ", "");
            format!("[{}:onnxruntime] {words}\n", if is_survived { 'W' } else { 'E' })
        };
        hidden.map(line).collect()
    }

    /// The runtime that it loaded, or else those that lie with the program.
    fn target(&self) -> Option<Target> {
        let session = self.sessions().next();
        let of_session = session.and_then(|session| core_among(&files::entries(&session.runtime.folder)));
        let loaded = of_session.or_else(|| core_among(&self.libraries));
        let location = loaded.or_else(|| self.has_failed().then(|| home_of(&self.program)))?;
        let search = session.map(|session| session.search.clone()).unwrap_or_default();
        let mut target = Target::find(Some(&location), None, search).ok()?;
        target.process.loaded.clone_from(&self.libraries);
        Some(target)
    }

    /// The faults of the files that can be behind an error of the loader.
    fn in_the_files(&self, cases: &[ApplicationCase], logged: &Problem) -> Vec<Problem> {
        let predicted = cases.iter().flat_map(|case| predict::findings(case, &self.watched.machine.nvidia));
        // With no runtime loaded, a provider's faults have had no effect yet.
        let has_loaded = core_among(&self.libraries).is_some();
        let is_reached = |one: &Problem| has_loaded || one.concerns(BASE);
        predicted.filter(|one| one.is_error() && is_of_one_kind(one, logged) && is_reached(one)).collect()
    }

    /// Explains a program that could not load the runtime, and has none with it.
    fn lack(&self, logged: &Problem) -> Option<Problem> {
        let is_of_the_runtime = pattern!(r"(?i)^(lib)?onnxruntime(\.|$)").is_match(&logged.subject);
        // An interpreter's folder says nothing of its programs.
        let is_a_command = which::which(files::name_of(&self.program)).is_ok();
        let is_lacking = logged.code == Code::MissingLibrary && is_of_the_runtime && !is_a_command;
        let folder = home_of(&self.program);
        let message = format!("{} did not load, and there is none in or below {}.", logged.subject, folder.display());
        let fix = format!("Ship it with the program. {}", log::supply(&text::decode(&self.output)));
        is_lacking.then(|| Code::MissingLibrary.of(&logged.subject, message, fix.trim_end()))
    }

    fn summary(&self) -> Problem {
        let watched = &self.watched;
        let ran = watched.sessions.iter().map(|session| {
            format!("{} on {} ({})", session.name, session.provider_in_words(), counted(session.calls as usize, "call"))
        });
        let ending = match self.exit() {
            code if STOPPED.contains(&code) => "was stopped".to_owned(),
            code if code < 0 => format!("ended with exit code 0x{code:08X}"),
            code => format!("ended with exit code {code}"),
        };
        let (code, seen) = match watched.sessions.is_empty() {
            true if self.errors.is_empty() && !self.has_failed() => {
                let notes = watched.notes.iter().map(|note| Message::from_stored(note).to_string());
                (Code::NotChecked, notes.collect::<Vec<_>>().join(" "))
            }
            true => (Code::InUse, "No session was seen.".to_owned()),
            false => (Code::InUse, format!("It had {}.", list_some(ran))),
        };
        code.of("", format!("{} {ending}. {seen}", watched.program), "").at_most(Severity::Note)
    }
}

/// A Python's environment, and any other program's folder.
fn home_of(program: &Path) -> PathBuf {
    let is_environment = |folder: &&Path| folder.join("pyvenv.cfg").exists() || folder.join("conda-meta").exists();
    let is_python = files::name_of(program).to_lowercase().starts_with("python");
    let environment = if is_python { program.ancestors().skip(1).take(2).find(is_environment) } else { None };
    environment.unwrap_or(files::folder_of(program)).to_owned()
}
