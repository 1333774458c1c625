//! The language binding that a log came through, and where that looks for ONNX Runtime's library.

use serde::Deserialize;

use super::normalized::Normalized;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Binding {
    Python,
    DotNet,
    Java,
    Node,
    Go,
    Rust,
    Cpp,
    /// A phone or a browser, where epbench does not run.
    Elsewhere,
}

/// Names that only that binding prints, and then those of its language, which may only have started the program. The
/// first that fits counts.
const SIGNS: [(Binding, &[&str]); 13] = [
    (Binding::Elsewhere, &["dlopenfailed:library", "/data/app/", "androidruntime", "ort-wasm", "onnxruntime-web"]),
    (Binding::DotNet, &["microsoft.ml.onnxruntime", "dllnotfoundexception"]),
    (Binding::Java, &["ai.onnxruntime", "onnxruntime-java", "java.lang."]),
    (Binding::Node, &["onnxruntime-node", "onnxruntime_binding.node", "node:internal/", "nodejsbinding"]),
    (Binding::Go, &["onnxruntime_go", "errorloadingonnxsharedlibrary", "platform-specificinitialization"]),
    (Binding::Rust, &["onnxruntimedylib", "onnxruntimebinary", "ort_dylib_path", "ort-2.", "ort-1.", "ort::ep"]),
    (Binding::Python, &["onnxruntime_pybind", "onnxruntime.capi", "onnxruntime_inference_collection", "site-packages"]),
    (Binding::Cpp, &["ort::exception"]),
    (
        Binding::DotNet,
        &["[errorcode:", "onnxruntimeexception", "system.entrypointnotfoundexception", "runtimes\\win-x64\\native"],
    ),
    (Binding::Node, &["node_modules", "noavailablebackendfound", "processticksandrejections"]),
    (
        Binding::Rust,
        &["'panickedat", "rust_backtrace", "cargofeature", "ort::execution_providers", "didn'texitsuccessfully"],
    ),
    (Binding::Python, &["traceback(mostrecentcall", "userwarning:", "importerror:", "']andretrying"]),
    (Binding::Go, &["goroutine1["]),
];

impl Binding {
    pub fn of(log: &Normalized) -> Option<Self> {
        SIGNS.iter().find(|(_, signs)| log.has_any(signs)).map(|(binding, _)| *binding)
    }

    fn language(self) -> &'static str {
        match self {
            Self::Python => "Python",
            Self::DotNet => ".NET",
            Self::Java => "Java",
            Self::Node => "Node",
            Self::Go => "Go",
            Self::Rust => "Rust",
            Self::Cpp => "C++",
            Self::Elsewhere => "an app or a browser",
        }
    }

    /// Says which package has a provider, in this language or else in each.
    pub fn right_package(binding: Option<Self>) -> String {
        let packages = [
            (
                Self::Python,
                "use onnxruntime-gpu for CUDA and TensorRT, or onnxruntime-directml, -openvino or -migraphx.",
            ),
            (
                Self::DotNet,
                "use Microsoft.ML.OnnxRuntime.Gpu for CUDA and TensorRT, or Microsoft.ML.OnnxRuntime.DirectML.",
            ),
            (Self::Java, "use onnxruntime_gpu."),
            (
                Self::Node,
                "ask for a provider that onnxruntime-node has on this system. `wasm` is only in onnxruntime-web.",
            ),
            (Self::Rust, "turn on ort's feature for the provider."),
        ];
        format!("Keep only the package that has the provider.{}", Self::advice_for(binding, packages))
    }

    /// Gives the line of advice for that language. If it is not known, each language gets its line.
    pub fn advice_for<'a>(binding: Option<Self>, advice: impl IntoIterator<Item = (Self, &'a str)>) -> String {
        let fitting = advice.into_iter().filter(|(of, _)| binding.is_none_or(|binding| binding == *of));
        fitting.map(|(of, words)| format!("\nIn {}, {words}", of.language())).collect()
    }

    /// How a program of this kind gets its runtime.
    pub fn supply(self) -> &'static str {
        match self {
            Self::DotNet => {
                "In .NET, the project that starts must itself refer to Microsoft.ML.OnnxRuntime, .Gpu or .DirectML, \
                 since .Managed holds no library. Build for x64 or arm64, not AnyCPU with \"Prefer 32-bit\", and \
                 ship the `runtimes` folder."
            }
            Self::Java => {
                "Java unpacks the library from the onnxruntime jar, which must have one for this system and \
                 processor. -Donnxruntime.native.path=FOLDER names your own."
            }
            Self::Node => {
                "Node loads it from node_modules/onnxruntime-node/bin. Install that package on this system, and keep \
                 all of that folder out of any bundle or asar archive."
            }
            Self::Go => {
                "In Go, give SetSharedLibraryPath the library's full path, before InitializeEnvironment. The Go \
                 module brings no library."
            }
            Self::Rust => {
                "With load-dynamic, the ort crate brings no library: set ORT_DYLIB_PATH to its full path, or put it \
                 beside the program."
            }
            Self::Python | Self::Cpp | Self::Elsewhere => "",
        }
    }
}
