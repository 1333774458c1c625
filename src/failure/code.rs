//! The codes of failures. docs/reference/codes.md is made from their comments.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The kind of a failure. The doctor's codes come first, in the order in which they are to be fixed: an earlier one
/// often causes the later ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    /// Packages have overwritten each other, or their versions do not fit together. Fix: Remove all the ONNX Runtime
    /// packages, and install one.
    ConflictingPackages,
    /// The ONNX Runtime that was loaded does not have this provider. Often it is the CPU package. Fix: Install the
    /// package that has the provider, or run the program with `epbench with`.
    ProviderNotBuilt,
    /// A library or a model cannot be read. Fix: Download or install it again.
    DamagedFile,
    /// A library is for another processor than the program, such as 32-bit in a 64-bit program. Fix: Use 64-bit builds
    /// of the program and of every library.
    WrongArchitecture,
    /// An older copy of a library is found before the right one. Fix: Put the right copy beside the program, or remove
    /// the older one.
    ShadowedRuntime,
    /// Visual C++, glibc or libstdc++ is missing or too old, or the system refuses a library. Fix: Install the update
    /// that the message names.
    SystemRuntime,
    /// Files of two cuDNN releases are mixed, or cuDNN is for another CUDA. Fix: Keep the files of one release on the
    /// search path.
    MixedVersions,
    /// A library was not found. Windows calls this error 126. Fix: Add its folder to the search path, or fetch it with
    /// `epbench with cuda -- COMMAND`.
    MissingLibrary,
    /// A library was found, but it lacks a function. Windows calls this error 127. Fix: Remove the older copy that the
    /// doctor names.
    MissingSymbol,
    /// There is no GPU driver, or it is too old. Fix: Install the newest driver. Start a container with `--gpus all`.
    Driver,
    /// This build of ONNX Runtime has no code for your graphics card. Fix: Use the release that the message names.
    GpuArchitecture,
    /// An option was refused, or the program used the runtime in a wrong way. Fix: Correct what the message quotes.
    BadOption,
    /// The memory of the machine or of the GPU ran out. Fix: Close other programs, or use a smaller batch or input.
    OutOfMemory,
    /// The model needs a newer ONNX Runtime. Fix: Upgrade ONNX Runtime, or export the model with an older opset.
    ModelTooNew,
    /// The runtime lacks one of the model's operators. Fix: Give its library with `--custom-ops`, or export the model
    /// without it.
    UnknownOperator,
    /// The model's file is missing, incomplete or not valid. Fix: Check its path, and download or export it again.
    BadModel,
    /// An input has the wrong name, type or size. Fix: Give the model the inputs that it declares.
    BadInput,
    /// The GPU or its libraries failed while they worked. Fix: Try a smaller input, and check the libraries with
    /// `epbench doctor`.
    GpuFailure,
    /// The provider could not compile the model. Fix: Read the provider's own lines before the error, or try another
    /// provider.
    EngineBuild,
    /// A node of the model failed in a call. Fix: Run the same inputs on `cpu`. If that fails too, the inputs are the
    /// cause.
    NodeFailed,
    /// The session could not be created. Fix: Try the model on `cpu`, or on a newer runtime.
    SessionFailed,
    /// The program died in native code or was killed, and its output shows no cause. Fix: Run `epbench doctor --
    /// COMMAND`.
    Crash,
    /// The files look right, but the doctor's small test model failed. Fix: Report the problem with the output of
    /// `epbench doctor --json`.
    ProbeFailed,
    /// The program went on without its provider, so its times are the CPU's. Fix: Cure the error that comes before this
    /// one.
    CpuFallback,
    /// Some nodes run on the CPU, and the provider runs the rest. Fix: See what they cost with `epbench MODEL
    /// --profile`.
    PartialPlacement,
    /// No ONNX Runtime was found. Fix: Give the doctor the program's own folder, or install the package.
    NoRuntime,
    /// The doctor could not see something. Fix: Run the doctor on the machine that has the problem.
    NotChecked,
    /// This says what a program has loaded or run. Fix: Nothing needs to be done.
    InUse,
    /// The log has a warning that does no harm. Fix: Nothing needs to be done.
    Harmless,
    /// The doctor does not know this message, or it does not come from ONNX Runtime. Fix: Run `epbench doctor --
    /// COMMAND`, or ask the program's makers.
    Unrecognised,

    /// The provider's libraries have not been fetched. Fix: Run the `epbench setup` command that the message gives.
    NotInstalled,
    /// No package has this provider or version for your system. Fix: Give your own build with `--runtime`.
    NoPackage,
    /// A download failed. Fix: Check your network and the settings of pip or uv, and try again.
    FetchFailed,
    /// The runtime is too old for this provider or option. Fix: Give a newer `--runtime`.
    OldRuntime,
    /// The runtime or the provider did not load. Fix: Run the `epbench doctor` command that the message gives.
    NotLoaded,
    /// No NVIDIA driver was found. Fix: If the machine has an NVIDIA card, install its driver.
    NoDriver,
    /// The provider found no GPU or NPU that it can use. Fix: Check that the machine has one, and that its driver is
    /// installed.
    NoDevice,
    /// No device has that `device_id`. Fix: Use a number that the message lists.
    NoSuchDevice,
    /// Another process holds the GPU for itself. Fix: Close that process.
    GpuBusy,
    /// The model cannot run as one CUDA graph. Fix: Leave `graph=1` out.
    NoGraph,
    /// TensorRT refused the ranges of the input sizes. Fix: Correct the `trt_profile_*_shapes` options, or leave them
    /// out.
    ShapeProfiles,
    /// The provider took no node of the model, so it has no times. Fix: Try another provider, or another export of the
    /// model.
    NoNodes,
    /// A model from `saved=1` could not be saved or loaded again. Fix: Leave `saved=1` out.
    NotSaved,
    /// The model could not be converted or rewritten. Fix: Give what the message asks for, such as inputs to calibrate
    /// with.
    NotConverted,
    /// A set-up could not be applied to the program. Fix: See [the limits for
    /// programs](limits.md#set-ups-that-cannot-be-applied).
    NotApplied,
    /// The process that measured this candidate crashed. Fix: Try another `--runtime`. Its last lines are in the
    /// report.
    Crashed,
    /// One step took longer than `--timeout`. Fix: Give a larger `--timeout`.
    TimedOut,
    /// The run was stopped before this candidate was measured. Fix: Run it again.
    Interrupted,
    /// Only the runtime's own words are known. A code from a later release is also read as this one. Fix: Read those
    /// words, or give them to `epbench doctor`.
    #[default]
    #[serde(other)]
    Unknown,
}
