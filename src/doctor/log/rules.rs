//! The messages that the log reader knows. Patterns are written as the messages read; they are
//! matched without white space or letter case, and never rely on text that a system translates.

/// What a message shows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// `file` was not found.
    Missing,
    /// `file` did not load, with Windows' error `code` or else 126.
    NotLoaded,
    /// `file` lacks `symbol`, or some function.
    Symbol,
    /// `file` is older than `symbol`, a version that is asked of it.
    Version,
    Architecture,
    /// A library's start-up code crashed.
    Initialisation,
    /// Some NVIDIA library did not load. Said only if nothing more exact is.
    Vague,
    CudaPath,
    MixedCudnn,
    OldDriver,
    NoDevice,
    NoKernel,
    NotRtx,
    NotBuilt,
    OldRuntime,
    ToCpu,
    ToCuda,
}

/// `PATH` is a Windows library with any folder before it, `SO` a Linux library, `Q` any quotation
/// mark, and `GAP` a translated message.
pub const RULES: &[(Kind, &str)] = &[
    // ONNX Runtime, before and after it began to name the dependency.
    (Kind::Missing, r"which depends on Q (?<file>[\w.+-]{1,80}\.dll) Q which is missing"),
    (Kind::Missing, r"error loading Q PATH Q which is missing"),
    (Kind::NotLoaded, r"error loading Q PATH Q [.,]? \( error (?<code>\d+)"),
    (Kind::NotLoaded, r"loadlibrary\w{0,3} failed with error (?<code>\d+) (?: GAP when trying to load Q PATH)?"),
    // cuDNN, TensorRT and PyTorch.
    (Kind::NotLoaded, r"could not load library PATH \.? error code (?<code>\d+)"),
    (Kind::NotLoaded, r"could not load symbol \w{1,80} from PATH \.? error code (?<code>\d+)"),
    (Kind::NotLoaded, r"\[ winerror (?<code>\d+) \] GAP error loading Q PATH"),
    (Kind::Missing, r"could not locate (?<file>[\w.+-]{1,80}\.dll)"),
    (Kind::Missing, r"unable to load any of \{ SO"),
    (Kind::Missing, r"unable to load library : (?<file>(?:lib)?nvinfer[\w.]{0,60}?\.(?:dll|so(?:\.\d+)*))"),
    (Kind::Missing, r"cannot (?:proceed|start) because (?<file>[\w.+-]{1,80}\.dll) (?:was not found|is missing)"),
    // Linux loaders.
    (Kind::Missing, r#"[^\w.+-] SO : (?:cannot open shared object|no such file)"#),
    (Kind::Missing, r"(?:\A|loading shared library) SO : (?:cannot open shared object|no such file)"),
    (Kind::Missing, r"\.so with error : SO : (?:kann|ne peut|no se puede|impossibile|n[^:]{1,4}o |[^\x00-\x7f])"),
    (Kind::Symbol, r"(?:[/:]|\A) SO : undefined symbol :? (?<symbol>\w{1,120})"),
    (Kind::Version, r"(?:[/:]|\A) SO : version [^\w]{1,3} (?<symbol>[\w.]{1,40}) [^\w]{1,3} not found"),
    (Kind::Architecture, r"(?:[/:]|\A) SO : (?:wrong elf class|invalid elf header)"),
    // .NET
    (
        Kind::NotLoaded,
        r"unable to load (?:dll|shared library) Q (?<file>[\w.]{0,40}onnxruntime[\w.]{0,40}) Q
          (?: GAP 0x8007 (?<hex>[0-9a-f]{4}))?",
    ),
    (Kind::NotBuilt, r"entry point named Q ortsessionoptionsappendexecutionprovider"),
    (Kind::OldRuntime, r"entry point named Q ortget"),
    (
        Kind::Architecture,
        r"badimageformatexception|is not a valid win32 application|0xc000007b|t load (?:ia 32|amd 64)-bit \.dll on",
    ),
    // Java, Node, Python and Rust.
    (Kind::NotLoaded, r"unsatisfiedlinkerror : PATH : (?:can.{1,3}t find dependent|the specified module)"),
    (Kind::Symbol, r"unsatisfiedlinkerror : PATH : the specified procedure"),
    (Kind::Missing, r"no (?<file>onnxruntime\w{0,20}?) in java\.library\.path"),
    (Kind::NotLoaded, r"\\\\\?\\ (?<file>[^<>|*?]{1,300}? onnxruntime_binding\.node)"),
    (Kind::NotLoaded, r"dll load failed while importing (?<file>onnxruntime_pybind11_state)"),
    (Kind::NotLoaded, r"load the onnx runtime binary at Q PATH Q : loadlibrary"),
    (Kind::NotLoaded, r"status_dll_not_found"),
    (Kind::Symbol, r"status_entrypoint_not_found"),
    (
        Kind::Symbol,
        r"procedure entry point (?<symbol>[^:]{1,200}?) could not be located in the dynamic link library PATH",
    ),
    (Kind::Initialisation, r"\(dll\) initiali[sz]ation routine failed"),
    (
        Kind::OldRuntime,
        r"requested api version \[ \d+ \] is not available
          | given version \[ \d+ \] is not supported
          | is not compatible with the onnx runtime binary",
    ),
    // The providers.
    (Kind::CudaPath, r"cuda_path is set but cuda wasn"),
    (
        Kind::Vague,
        r"failed to create (?:cuda|tensorrt) executionprovider
          | please install tensorrt libraries
          | failed to find (?:cuda|tensorrt) shared provider",
    ),
    (
        Kind::Vague,
        r"_(?:cuda|tensorrt) : failed to load shared library
          | cudnn_status_sublibrary_loading_failed
          | invalid handle\. cannot load symbol cudnn
          | cudnn is (?:unavailable|not available)",
    ),
    (Kind::MixedCudnn, r"cudnn_status_(?:sublibrary_)?version_mismatch|cudnn version incompatibility"),
    (
        Kind::OldDriver,
        r"cuda failure (?:35|222|803|804) :
          | driver version is insufficient for cuda
          | cudaerrorinsufficientdriver
          | initialization failure with error : 35
          | ptx was compiled with an unsupported toolchain",
    ),
    (Kind::NoDevice, r"cuda failure 100 :|no cuda-capable device is detected|cudaerrornodevice|found no nvidia driver"),
    (
        Kind::NoKernel,
        r"no kernel image is available
          | cudaerrornokernelimagefordevice
          | cuda failure 209 :
          | cu(?:blas|dnn)_status_(?:not_supported_)?arch_mismatch
          | unsupported sm :",
    ),
    (
        Kind::NotBuilt,
        r"is not in available provider names
          | execution provider is not (?:enabled|supported) in this build
          | is not supported in this build of onnx",
    ),
    (
        Kind::NotBuilt,
        r"binary was not compiled with \w{1,12} support
          | corresponding cargo feature is (?:not enabled|disabled)
          | \[ (?:cuda|tensorrt|dml) \] backend not found",
    ),
    (Kind::NotRtx, r"only supports rtx devices with compute capabilities"),
    (Kind::ToCpu, r"(?:falling|fall) back to [^\w]{0,3} cpu"),
    (Kind::ToCuda, r"falling back to [^\w]{0,3} cuda"),
];

pub fn expand(pattern: &str) -> String {
    let parts = [
        ("PATH", r#"(?<file>[^"<>|*?]{1,300}?\.dll)"#),
        ("SO", r"(?<file>lib[\w.+-]{1,80}?\.so(?:\.\d+)*)"),
        ("Q", r#"(?:\\{0,3}["'`]|\xe2\x80[\x98\x99\x9c\x9d]|&quot;)?"#),
        ("GAP", r"[^/]{0,240}?"),
    ];
    parts
        .iter()
        .fold(format!("(?-u){}", pattern.replace([' ', '\n'], "")), |pattern, (name, part)| pattern.replace(name, part))
}
