//! One recognised message, and the finding that it stands for.

use super::rules::Kind;
use crate::binary::System;
use crate::doctor::advice::{self, Advice};
use crate::doctor::finding::{Code, Finding};
use crate::doctor::names::Family;
use crate::runtime::nvidia::Needs;

pub struct Seen {
    pub kind: Kind,
    /// The file's name, and the folder that the message gives it.
    pub file: String,
    pub folder: Option<String>,
    pub symbol: String,
}

impl Seen {
    /// `known` is the application, if it has been examined. `needs` is what all the log's files stand for.
    pub fn finding(&self, known: Option<&Advice>, mut needs: Needs) -> Finding {
        let system = if self.file.contains(".so") { System::Linux } else { System::Windows };
        // Each CUDA major has its usual cuDNN.
        needs.cudnn = needs.cudnn.or(needs.cuda.map(|cuda| if cuda < 12 { 8 } else { 9 }));
        let own = Advice { system, needs, minor: None, folder: self.folder.clone() };
        let advice = known.unwrap_or(&own);
        let examine = format!(
            "This lists everything that is wrong, and the versions that go with the program:\n  {}",
            advice.command("doctor")
        );
        let (file, named) = (&self.file, self.named());
        let of = |code: Code, message: &str, fix: &str| code.of(file, message, fix);
        match self.kind {
            Kind::Missing => self.missing(advice, needs, &examine),
            Kind::NotLoaded => self.not_loaded(&examine),
            Kind::Symbol | Kind::Version => self.mismatch(&examine),
            Kind::Architecture => of(
                Code::WrongArchitecture,
                &format!(
                    "{named}, or one that it needs, is for another processor than the program: \
                     usually 32-bit against 64-bit."
                ),
                &format!("Use 64-bit builds of the program and of every library, zlibwapi.dll included. {examine}"),
            ),
            Kind::Initialisation => of(
                Code::SystemRuntime,
                &format!(
                    "{named} crashed as it started (error 1114). \
                     With ONNX Runtime the usual cause is an old Visual C++ runtime."
                ),
                advice::VISUAL_CPP,
            ),
            Kind::Vague => of(
                Code::MissingLibrary,
                "The GPU provider could not load a CUDA, cuDNN or TensorRT library, \
                 and this message does not say which.",
                &examine,
            ),
            Kind::CudaPath => of(
                Code::MissingLibrary,
                "CUDA or cuDNN was not found. CUDA_PATH is not a search path: \
                 the bin folders of the right CUDA and cuDNN major versions must be on PATH.",
                &examine,
            ),
            Kind::MixedCudnn => of(
                Code::MixedVersions,
                "Files from two cuDNN releases were loaded together.",
                &format!("{}\n{examine}", advice::ONE_CUDNN),
            ),
            Kind::OldDriver => of(
                Code::Driver,
                "CUDA cannot use the NVIDIA driver: there is none, it is too old for this CUDA, \
                 or this is a container that was started without the GPU.",
                &advice::driver(advice.needs.cuda),
            ),
            Kind::NoDevice => of(
                Code::Driver,
                "CUDA finds no GPU: there is no NVIDIA card or no working driver, or CUDA_VISIBLE_DEVICES hides it.",
                &advice::driver(advice.needs.cuda),
            ),
            Kind::NoKernel => of(
                Code::GpuArchitecture,
                "This build has no code for the GPU's compute capability: the card is too old or too new for it.",
                advice::OTHER_GPU_BUILD,
            ),
            Kind::NotRtx => of(
                Code::GpuArchitecture,
                "TensorRT-RTX does not support this card: it needs a GeForce RTX 30 or later.",
                "Use the CUDA or the TensorRT provider on this card.",
            ),
            Kind::NotBuilt => of(
                Code::ProviderNotBuilt,
                "The ONNX Runtime that was loaded is built without that provider. \
                 Often the CPU package is installed, or both it and the GPU package, which share one folder.",
                &format!(
                    "In .NET use only Microsoft.ML.OnnxRuntime.Gpu; in Java, onnxruntime_gpu; \
                     in Rust, turn on ort's feature for the provider. In Python: {}",
                    advice::ONE_PACKAGE
                ),
            ),
            Kind::OldRuntime => of(
                Code::ShadowedRuntime,
                "An older ONNX Runtime was loaded than the program was built for. \
                 On Windows it is usually System32's onnxruntime.dll, which wins over PATH.",
                &format!(
                    "Put the program's own runtime beside its .exe, \
                     or load it by its full path (in Rust, ORT_DYLIB_PATH). {examine}"
                ),
            ),
            Kind::ToCpu => of(
                Code::CpuFallback,
                "The program went on without the provider, so every timing of it is a CPU timing.",
                "Fix the provider, and make its failure an error: \
                 in Rust with error_on_failure(), in Python by checking session.get_providers().",
            ),
            Kind::ToCuda => of(Code::MissingLibrary, "TensorRT did not start.", &examine),
        }
    }

    fn named(&self) -> &str {
        if self.file.is_empty() { "A library" } else { &self.file }
    }

    fn missing(&self, advice: &Advice, needs: Needs, examine: &str) -> Finding {
        let file = &self.file;
        let part_of = |whole| format!("{file}, which is part of {whole}, was not found.");
        match Family::of(file) {
            Family::Driver => Code::Driver.of(file, part_of("NVIDIA's driver"), advice::driver(needs.cuda)),
            Family::VisualCpp => Code::SystemRuntime.of(file, part_of("Visual C++"), advice.get(file)),
            _ => {
                let built = Some(Needs::of_names([file]).to_string()).filter(|built| !built.is_empty());
                let built =
                    built.map(|built| format!(" The program is built for {built}; no other major version will do."));
                let message = format!(
                    "{file} is not installed, or not on the search path.{} \
                     The loader names only the first library that it misses.",
                    built.unwrap_or_default()
                );
                Code::MissingLibrary.of(file, message, format!("{}\n{examine}", advice.get(file)))
            }
        }
    }

    fn not_loaded(&self, examine: &str) -> Finding {
        let hint = match Family::of(&self.file) {
            Family::Cudnn => " For cuDNN 8 that is often zlibwapi.dll.",
            Family::Runtime if !self.file.to_lowercase().contains("providers") => {
                " It is often the Visual C++ Redistributable."
            }
            _ => "",
        };
        let message = format!(
            "{} did not load (error 126). The file itself is usually there, but a library that it needs is not, \
             and this message cannot say which.{hint}",
            self.named()
        );
        Code::MissingLibrary.of(&self.file, message, examine)
    }

    fn mismatch(&self, examine: &str) -> Finding {
        let Self { kind, file, symbol, .. } = self;
        let (cause, fix) = match Family::of(file) {
            Family::LinuxRuntime if *kind == Kind::Version => {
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
            "{} was found, but {what} is lacking between it and a library that goes with it. \
             The likely cause is {cause}.",
            self.named()
        );
        Code::MissingSymbol.of(file, message, fix)
    }
}
