//! The codes of findings. docs/reference/codes.md is made from their comments.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FindingCode {
    /// The outputs are too far from those of the reference. Fix: Do not use this candidate until you have checked it on
    /// your own data, with `--max-drop`.
    OutputsDiffer,
    /// The candidate loses more quality than `--max-drop` allows. Fix: Use a finer precision, or keep some nodes in
    /// fp32.
    AccuracyDrop,
    /// An output holds NaN or infinity. Fix: Give real inputs, or use a finer precision.
    NotFinite,
    /// The error of a converted model begins at the nodes that are named. Fix: Run the command that keeps those nodes
    /// in fp32.
    Departs,
    /// epbench invented a value that decides how much work a call does. Fix: Give a real value with `--input`.
    InventedInput,
    /// The model found nothing in the input, so some of its work was not timed. Fix: Give a real input with `--image`
    /// or `--input`.
    EmptyOutput,
    /// The model gives other outputs each time, so they cannot be compared. Fix: If an input sets its noise, set that
    /// to zero with `--input`.
    RandomOutputs,
    /// Other programs used the processor, so the results may be wrong. Fix: Close them and run again.
    MachineBusy,
    /// The first result takes as long as many warm calls. Fix: Create the session once, and keep the program running.
    StartupDominates,
    /// TensorRT builds its engine at each start that has no cached one. Fix: Turn the engine cache on, or load a saved
    /// model.
    EngineBuild,
    /// A start with an empty cache is much slower than the later ones. Fix: Keep the cache folder between runs, also in
    /// a container.
    CacheHelps,
    /// The first calls are much slower than warm calls. Fix: Make warm-up calls at start-up. `epbench tune --goal
    /// first-call` prints the code.
    SlowWarmup,
    /// The inputs change their size, and each new size can cost time. Fix: Pad the inputs to one size, or keep a
    /// session for each size.
    ShapeChange,
    /// Some nodes ran on another provider. Fix: See what they cost with `--profile`, and try `rewrite=1`.
    PartialPlacement,
    /// This provider gains nothing from this int8 model. Fix: Use fp16 on `cuda`. On `cpu` or `tensorrt`, quantise with
    /// `convert=int8`.
    SlowInt8,
    /// Copies to and from the GPU take much of each call. Fix: Keep the data on the GPU with I/O binding. `io=device`
    /// measures that.
    CopyBound,
    /// The model is so small that the CPU beats the GPU. Fix: Stay on the CPU, or try larger batches with `--batch`.
    ModelTooSmall,
    /// Reading and resizing an image takes longer than the model. Fix: Do that work on another thread.
    PreprocessBound,
    /// Calls are slower after a pause. Fix: Set the power plan of the system or the GPU to its highest performance.
    SlowAfterIdle,
    /// Other programs used the GPU. Fix: Close them and run again.
    GpuShared,
    /// The same work took very different times, so the intervals are wide. Fix: Close other programs, or give a larger
    /// `--budget`.
    NoisyMachine,
    /// The program runs on the CPU, though it asked for a GPU or the machine has one. Fix: Follow the fix in the
    /// finding, or run `epbench doctor -- COMMAND`.
    CpuFallback,
    /// The program spends much of its time in its own code, in imports or in waiting. Fix: Change the line that the
    /// finding names.
    OutsideRuntime,
    /// The program makes only a few calls, so it mostly waits for its start. Fix: Give one process many inputs, or keep
    /// it running as a server.
    OneShot,
    /// The program creates the same session again and again. Fix: Create the session once, and keep it.
    SessionRecreated,
    /// Some weights are too small for a normal float, which slows Intel's processors. Fix: Measure
    /// `cpu:flush_denormals=1`.
    Denormals,
    /// The GPU's memory was nearly full, so Windows may have used slow shared memory. Fix: Close other programs, or use
    /// a smaller batch or fp16.
    GpuMemoryFull,
    /// The runtime's threads use the processor while they wait between calls. Fix: Use `threads=1` for a small model,
    /// and `spin=0` for a large one.
    IdleSpin,
    /// The idle threads of one session slow the calls of another. Fix: Use `spin=0`.
    CompetingPools,
    /// A call uses more threads than the process has cores. Fix: Set `threads` to the number of cores.
    TooManyThreads,
    /// The runtime keeps the memory of the program's largest calls. Fix: Use `arena=0`.
    MemoryHeld,
    /// Several calls run at once, and wait for each other. Fix: Put the requests in a queue.
    CallsOverlap,
    /// Most of each input is padding. Fix: Pad each call only to its longest row.
    Padding,
    /// The program makes many small calls of a model that accepts batches. Fix: Join many rows into one call.
    CouldBatch,
    /// The program uses few threads while cores are idle. Fix: Raise `threads`, or leave it out.
    IdleCores,
    /// `tune` found a provider or a setting that makes the program better. Fix: Run the `epbench with` command that it
    /// prints.
    FasterSetup,
    /// The model lists its weights as inputs, so the runtime cannot optimise them. Fix: Measure `rewrite=1`.
    WeightsAsInputs,
    /// The model is fp16, but this processor computes in fp32. Fix: Measure `convert=fp32`.
    Fp16OnCpu,
    /// The model does in many nodes what fewer could do. Fix: Measure `rewrite=1`.
    CouldRewrite,
}
