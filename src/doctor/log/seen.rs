//! One recognised message, and the finding that it stands for.

use std::collections::HashMap;
use std::ops::Range;

use regex::Captures;

use super::binding::Binding;
use super::failure::Owner;
use super::loader::Unloaded;
use super::rules::{Loader, Rank, Rule, RuleOrigin};
use super::{details, failure, lines};
use crate::doctor::advice::{self, Advice};
use crate::doctor::finding::{Problem, Severity};
use crate::doctor::installed::Family;
use crate::failure::Code;
use crate::machine::DRIVER_PAGE;
use crate::text::{pattern, units};

/// The newest IR version and opset that each release takes, tried on its package.
const NEWEST_READ: [(&str, u32, u32); 8] = [
    ("1.15", 9, 19),
    ("1.17", 9, 20),
    ("1.18", 10, 21),
    ("1.21", 10, 22),
    ("1.23", 11, 23),
    ("1.24", 13, 25),
    ("1.25", 13, 26),
    ("1.32", 14, 28),
];
/// More than a card has, so that freeing memory is no cure.
const VAST_BYTES: u64 = 100 << 30;

pub struct SeenMessage {
    pub rule: &'static Rule,
    /// The rule's, or the one that Windows' error shows.
    pub loader: Option<Loader>,
    pub windows_error: Option<u32>,
    /// Where the log has it first and last.
    pub first: usize,
    pub last: Range<usize>,
    groups: HashMap<String, String>,
}

/// The system and the binding that a log came from, where it shows them.
#[derive(Clone, Copy)]
pub struct LogSource {
    pub origin: Option<RuleOrigin>,
    pub binding: Option<Binding>,
}

/// What all the messages of a log share.
pub struct Setting<'a> {
    pub text: &'a str,
    pub source: LogSource,
    pub advice: Advice,
}

impl SeenMessage {
    pub fn new(rule: &'static Rule, groups: HashMap<String, String>, first: usize, last: Range<usize>) -> Self {
        Self { rule, loader: rule.loader, windows_error: None, first, last, groups }
    }

    pub fn group(&self, name: &str) -> &str {
        self.groups.get(name).map_or("", String::as_str)
    }

    pub fn file(&self) -> &str {
        self.group("file").rsplit(['\\', '/']).next().unwrap_or_default()
    }

    /// Some programs raise what others only warn of.
    pub fn rank(&self, text: &str) -> Rank {
        let is_raised = || pattern!(r"^\S*(Error|Exception): ").is_match(&text[lines::around(text, self.last.start)]);
        if self.rule.rank == Rank::Warning && is_raised() { Rank::Cause } else { self.rule.rank }
    }

    pub fn folder(&self) -> Option<&str> {
        Some(self.group("file").rsplit_once(['\\', '/'])?.0)
    }

    pub fn finding(&self, setting: &Setting) -> Option<Problem> {
        let Rule { code, message, fix, windows, linux, rank, run, crowding, open, .. } = self.rule;
        if let Some(loader) = self.loader {
            let symbol = self.group("symbol").split(' ').next().unwrap_or_default();
            let file = self.file();
            let advice = &setting.advice;
            let examine = &setting.examine();
            let windows_error = self.windows_error;
            let binding = setting.source.binding;
            let finding = Unloaded { file, symbol, windows_error, advice, examine, binding }.finding(loader)?;
            return Some(Problem { is_open: loader != Loader::Missing, ..finding });
        }
        let mut fix = fix.clone();
        for (system, addition) in [(RuleOrigin::Windows, windows), (RuleOrigin::Linux, linux)] {
            match (addition, setting.source.origin) {
                (Some(addition), Some(origin)) if origin == system => fix += &format!(" {addition}"),
                (Some(addition), None) => fix += &format!("\nOn {system:?}: {}", addition.replace("{examine}", "")),
                _ => {}
            }
        }
        let instead = setting.source.binding.and_then(|binding| self.rule.instead.get(&binding));
        let by_language = self.rule.language.iter().map(|(binding, words)| (*binding, words.as_str()));
        let fix =
            instead.unwrap_or(&fix).replace("{language}", &Binding::advice_for(setting.source.binding, by_language));
        let fill = |text: &str| {
            let filled = pattern!(r"\{(\w+)\}").replace_all(text, |name: &Captures| self.word(&name[1], setting));
            // A name that stands for nothing leaves its spaces behind.
            let lines = filled.lines().map(str::trim_end).filter(|line| !line.is_empty());
            lines.collect::<Vec<_>>().join("\n").trim().to_owned()
        };
        let finding = (*code)?.of([self.file(), self.group("subject")].concat(), fill(message), fill(&fix));
        let severity = match (self.rank(setting.text), finding.code) {
            (Rank::Trivial, _) => Severity::Note,
            (Rank::Warning, Code::PartialPlacement | Code::BadOption) => Severity::Warning,
            _ => Severity::Error,
        };
        let is_open = *open || *rank == Rank::Vague;
        Some(Problem { severity, is_open, in_run: run.as_ref(), is_crowding: *crowding, ..finding })
    }

    /// What `{name}` stands for in a rule's text.
    fn word(&self, name: &str, setting: &Setting) -> String {
        match name {
            "said" => lines::quote(setting.text, self.last.start),
            "examine" => setting.examine(),
            "supply" => setting.supply().to_owned(),
            "too_long" | "misfit" | "malformed_path" | "crashed_in" | "last_error" | "qnn_status" => {
                self.detail(name, setting.text).unwrap_or_default()
            }
            "first_runtime" => self.first_runtime().unwrap_or_default(),
            "request" => self.request().unwrap_or_default(),
            "file" => self.file().to_owned(),
            "variable" => setting.advice.variable().to_owned(),
            "driver_page" => DRIVER_PAGE.to_owned(),
            "one_cudnn" => advice::ONE_CUDNN.to_owned(),
            "one_package" if matches!(setting.source.binding, None | Some(Binding::Python)) => {
                advice::ONE_PACKAGE.to_owned()
            }
            "one_package" | "right_package" => Binding::right_package(setting.source.binding),
            "other_gpu_build" => advice::OTHER_GPU_BUILD.to_owned(),
            "reinstall" => advice::REINSTALL.to_owned(),
            "visual_cpp" => advice::VISUAL_CPP.to_owned(),
            group => self.groups.get(group).cloned().unwrap_or_else(|| format!("{{{group}}}")),
        }
    }

    /// Whether the program only looked for an optional library of its own.
    pub fn is_beside_the_point(&self, text: &str) -> bool {
        let is_foreign =
            self.loader.is_some() && !self.file().is_empty() && Family::from_name(self.file()) == Family::Other;
        is_foreign
            && lines::is_a_remark(text, self.last.start)
            && failure::owner(text, self.last.start) != Owner::Runtime
    }

    /// A sentence on what the log holds beyond the sign.
    pub fn detail(&self, name: &str, text: &str) -> Option<String> {
        let line = &text[lines::around(text, self.last.start)];
        match name {
            "too_long" => details::too_long(line),
            "misfit" => details::misfit(&lines::quote(text, self.last.start)),
            "malformed_path" => details::malformed_path(line),
            "qnn_status" => details::qnn_status(line),
            "of_directml" => pattern!(r"(?i)dml|directml|d3d12").is_match(line).then(String::new),
            // Where the loader gives its reason, the rules for that say more.
            "no_loaders_reason" => {
                let reason =
                    pattern!(r"-bit instead of|ELF class|cannot open shared|undefined symbol|which is missing");
                (!reason.is_match(line)).then(String::new)
            }
            "crashed_in" => Some(match failure::crashed_in(text) {
                Some(location) => format!(" It happened in {location}, though the mistake may be its caller's."),
                None => " The log cannot say whose code that was.".to_owned(),
            }),
            "last_error" => {
                let last = lines::quote(text, failure::last(text, 0)?);
                let is_said = self.rule.message.contains("{said}") && last == lines::quote(text, self.last.start);
                (!is_said).then(|| format!(" Its last error was: {last}."))
            }
            "raised_by_the_runtime" => (failure::owner(text, self.last.start) == Owner::Runtime).then(String::new),
            _ => None,
        }
    }

    fn first_runtime(&self) -> Option<String> {
        let [ir, opset] = ["ir", "opset"].map(|name| self.group(name).parse::<u32>().ok());
        let what = ir.map(|ir| format!("IR version {ir}")).or(opset.map(|opset| format!("Opset {opset}")))?;
        let first = NEWEST_READ.iter().position(|read| ir <= Some(read.1) && opset <= Some(read.2));
        Some(match first {
            Some(0) if ir != Some(9) && opset != Some(19) => format!(" {what} is read by 1.15, and some before it."),
            Some(first) => format!(" {what} needs ONNX Runtime {} or later.", NEWEST_READ[first].0),
            None => format!(" {what} is read by no release up to {}.", NEWEST_READ.last()?.0),
        })
    }

    fn request(&self) -> Option<String> {
        let bytes = self.group("bytes").parse().ok()?;
        let remark =
            if bytes > VAST_BYTES { " So large a one comes from a wrong or far too large input size." } else { "" };
        Some(format!(" The arena could not grow by {}.{remark}", units::size(bytes)))
    }
}

impl Setting<'_> {
    fn supply(&self) -> &'static str {
        self.source.binding.map_or("", Binding::supply)
    }

    /// The libraries of a Mac are not read.
    fn examine(&self) -> String {
        let command = self.advice.command("doctor");
        let words = "To check the program's files and their versions, run:";
        if self.source.origin == Some(RuleOrigin::Mac) { String::new() } else { format!("{words}\n  {command}") }
    }
}
