//! What a loader's message means, by the file that it names.

use super::binding::Binding;
use super::rules::Loader;
use crate::binary::System;
use crate::doctor::advice::{self, Advice};
use crate::doctor::finding::Problem;
use crate::doctor::installed::Family;
use crate::failure::Code;
use crate::runtime::nvidia::Needs;

pub struct Unloaded<'a> {
    pub file: &'a str,
    pub symbol: &'a str,
    pub windows_error: Option<u32>,
    pub advice: &'a Advice,
    /// The advice to examine the application's files.
    pub examine: &'a str,
    pub binding: Option<Binding>,
}

impl Unloaded<'_> {
    pub fn finding(&self, shown: Loader) -> Option<Problem> {
        let file = self.file;
        let named = self.named();
        let examine = self.examine;
        Some(match shown {
            Loader::Retried => return None,
            Loader::Missing => self.missing(),
            Loader::NotLoaded => self.not_loaded(),
            Loader::Symbol | Loader::Version => self.mismatch(shown),
            Loader::Architecture => Code::WrongArchitecture.of(
                file,
                format!(
                    "{named}, or one that it needs, is for another processor than the program: \
                     usually 32-bit against 64-bit."
                ),
                format!(
                    "Use 64-bit builds of the program and of every library{}. {examine}",
                    if self.advice.system == System::Windows { ", zlibwapi.dll included" } else { "" }
                ),
            ),
            Loader::Refused => Code::SystemRuntime.of(
                file,
                format!(
                    "Windows refused to load {named} (error {}): this user may not read or run it, or a virus \
                     scanner or a policy forbids it.",
                    self.windows_error.unwrap_or_default()
                ),
                "Look at the file's permissions and at the scanner's history, and try the program in another folder.",
            ),
            Loader::Initialisation => Code::SystemRuntime.of(
                file,
                format!(
                    "{named} crashed as it started (error 1114). With ONNX Runtime the usual cause is an old Visual \
                     C++ runtime: Windows' own, or a copy that Java, conda or PyQt loaded first."
                ),
                match self.binding {
                    None | Some(Binding::Python) => {
                        format!("{} In Python, import onnxruntime before anything else.", advice::VISUAL_CPP)
                    }
                    Some(_) => advice::VISUAL_CPP.to_owned(),
                },
            ),
        })
    }

    fn supply(&self) -> &'static str {
        self.binding.map_or("", Binding::supply)
    }

    fn named(&self) -> &str {
        if self.file.is_empty() { "A library" } else { self.file }
    }

    /// Whether the file is the runtime itself, or its binding.
    fn is_core(&self) -> bool {
        Family::from_name(self.file) == Family::Runtime && !self.file.to_lowercase().contains("providers")
    }

    fn missing(&self) -> Problem {
        let Self { file, advice, examine, .. } = *self;
        let part_of = |whole| format!("{file}, which is part of {whole}, was not found.");
        match Family::from_name(file) {
            Family::Driver => Code::Driver.of(file, part_of("NVIDIA's driver"), advice::driver(advice.needs.cuda)),
            Family::VisualCpp => Code::SystemRuntime.of(file, part_of("Visual C++"), advice.get(file)),
            _ => {
                let built = Some(Needs::of_names([file]).to_string()).filter(|built| !built.is_empty());
                let built =
                    built.map(|built| format!(" The program is built for {built}; no other major version will work."));
                let message = format!(
                    "{file} is not installed, or not on the search path.{} \
                     The loader names only the first library that it misses.",
                    built.unwrap_or_default()
                );
                let get = if self.is_core() && !self.supply().is_empty() { self.supply() } else { &advice.get(file) };
                Code::MissingLibrary.of(file, message, format!("{get}\n{examine}"))
            }
        }
    }

    fn not_loaded(&self) -> Problem {
        let named = self.named();
        let is_windows = self.advice.system == System::Windows;
        let is_core = self.is_core();
        let hint = match Family::from_name(self.file) {
            Family::Cudnn if self.file.contains("_8") => " For cuDNN 8 that is often zlibwapi.dll.",
            _ if is_core && is_windows => " It is often the Visual C++ Redistributable.",
            _ => "",
        };
        // A provider and a Python extension are found first, and then loaded by their paths.
        let lacking = if self.file.contains("providers") || self.file.contains("pybind") {
            "The file itself is usually there, but a library that it needs is not"
        } else {
            "Either it is not where the program looks, or a library that it needs is missing"
        };
        let message = match self.windows_error {
            Some(error) => {
                format!("{named} did not load (error {error}). {lacking}, and this message cannot say which.{hint}")
            }
            None => format!("{named} did not load, and this message does not say why. {lacking}, as a rule.{hint}"),
        };
        let steps = [self.supply(), if is_windows { advice::VISUAL_CPP } else { "" }].into_iter();
        let install: String =
            steps.filter(|step| is_core && !step.is_empty()).map(|step| format!("{step}\n")).collect();
        let fix = match self.examine {
            "" => "Check that the library for this Mac's processor is shipped with the program.",
            examine => examine,
        };
        Code::MissingLibrary.of(self.file, message, install + fix)
    }

    fn mismatch(&self, shown: Loader) -> Problem {
        let Self { file, symbol, examine, .. } = *self;
        let (cause, fix) = match Family::from_name(file) {
            Family::LinuxRuntime if shown == Loader::Version => {
                let message = format!("This system's {file} is too old: it lacks {symbol}.");
                return Code::SystemRuntime.of(file, message, advice::LINUX_RUNTIME);
            }
            Family::Cudnn => {
                ("files from two cuDNN releases on the search path", format!("{}\n{examine}", advice::ONE_CUDNN))
            }
            _ => ("an older copy of a library that is found before the right one", examine.to_owned()),
        };
        let what = if symbol.is_empty() { "a function (error 127)" } else { symbol };
        let message = format!(
            "{} was found, but it and another library do not fit together: one of them lacks {what}. \
             The likely cause is {cause}.",
            self.named()
        );
        // Python names the module that it imported, whichever library is at fault.
        Code::MissingSymbol.of(if file.contains("pybind") { "" } else { file }, message, fix)
    }
}
