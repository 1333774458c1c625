//! The flags that every command that runs a model shares.

use std::path::PathBuf;
use std::time::Duration;

use crate::error::Result;
use crate::files;
use crate::inputs::{InputOverrides, Sentences};
use crate::plan::{ImageRequest, Request};
use crate::progress::Progress;
use crate::provider;
use crate::record::Kind;
use crate::runtime::nvidia::CudaMajor;
use crate::text::units::{parse_duration, parse_percent, parse_share};
use crate::vision::{Preset, labels};

#[derive(clap::Args)]
pub struct Shared {
    /// The candidates, such as cpu,cuda or tensorrt:fp16=1
    #[arg(long, value_name = "SPEC", long_help = ep_help())]
    ep: Vec<String>,

    #[command(flatten)]
    runtimes: Runtimes,
    /// A library of custom operators that the model needs
    #[arg(long, value_name = "LIBRARY", help_heading = "Runtime")]
    custom_ops: Vec<PathBuf>,
    /// Give up on a worker that takes longer than this over one step, or on one run of a program
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = parse_duration, help_heading = "Runtime")]
    timeout: Duration,

    /// The shape of an input; several for one input take turns
    #[arg(long, value_name = "NAME=1x3x224x224", help_heading = "Inputs")]
    shape: Vec<String>,
    /// A named size in every input; NAME=320..1280 draws a new one for each call
    #[arg(long, value_name = "NAME=32", help_heading = "Inputs")]
    dim: Vec<String>,
    /// Real values: NAME=1,2,3, NAME=TEXT, or an .npy, .npz or .pb file or a folder of them
    #[arg(long, value_name = "[NAME=]VALUES|FILE", allow_negative_numbers = true, help_heading = "Inputs")]
    input: Vec<String>,
    /// For a text model: a file with one sentence a line
    #[arg(long, alias = "sentences", value_name = "FILE", help_heading = "Inputs")]
    text: Option<PathBuf>,
    /// Its tokenizer.json [default: the one beside the model]
    #[arg(long, value_name = "FILE", requires = "text", help_heading = "Inputs")]
    tokenizer: Option<PathBuf>,
    /// How to turn an image into the input [default: from the model's metadata, else imagenet]
    #[arg(long, alias = "preset", value_name = "PRESET", ignore_case = true, help_heading = "Inputs")]
    preprocess: Option<Preset>,
    /// Subtracted from pixels that have been scaled to 0-1
    #[arg(long, value_name = "R,G,B", value_parser = parse_channels, allow_hyphen_values = true, help_heading = "Inputs")]
    mean: Option<[f32; 3]>,
    /// What they are then divided by
    #[arg(long, value_name = "R,G,B", value_parser = parse_divisors, help_heading = "Inputs")]
    std: Option<[f32; 3]>,
}

impl Shared {
    pub fn into_request(self) -> Result<Request> {
        let mut overrides = InputOverrides::parse(&self.shape, &self.dim, self.input)?;
        overrides.sentences = self
            .text
            .map(|file| Sentences { file: files::resolve(file), tokenizer: self.tokenizer.map(files::resolve) });
        Ok(Request {
            specs: provider::typed_specs(&self.ep)?,
            timeout: Some(self.timeout),
            overrides,
            custom_ops: self.custom_ops,
            image: ImageRequest { preset: self.preprocess, mean: self.mean, std: self.std, ..ImageRequest::default() },
            ..self.runtimes.into_request()
        })
    }
}

/// Where a runtime and its libraries come from.
#[derive(clap::Args)]
pub struct Runtimes {
    /// An ONNX Runtime library, a folder that holds one, or a version to fetch [env: ORT_DYLIB_PATH]
    #[arg(long, value_name = "PATH|VERSION", help_heading = "Runtime")]
    runtime: Option<String>,
    /// Put a folder at the front of the library search path
    #[arg(long, value_name = "DIR", help_heading = "Runtime")]
    lib_dir: Vec<PathBuf>,
    /// Which fetched CUDA to use [default: chosen from the driver and the card]
    #[arg(long, help_heading = "Runtime")]
    cuda: Option<CudaMajor>,
    /// Never download anything
    #[arg(long, help_heading = "Runtime")]
    offline: bool,
    /// Ask nothing: agree to large downloads, and to many runs of a program
    #[arg(long, short, help_heading = "Runtime")]
    yes: bool,
}

impl Runtimes {
    pub fn into_request(self) -> Request {
        let Self { runtime, lib_dir: lib_dirs, cuda, offline, yes } = self;
        Request { runtime, lib_dirs, cuda, offline, yes, progress: Progress::Stderr, ..Request::default() }
    }
}

/// What decides whether a candidate's outputs are good enough.
#[derive(clap::Args)]
pub struct Judging {
    /// An image or a folder of them; a subfolder for each class, or YOLO's label files, give accuracy
    #[arg(long, value_name = "PATH", help_heading = "Inputs")]
    image: Option<PathBuf>,
    /// Class names: one a line, JSON or YAML [default: from the model's metadata]
    #[arg(long, value_name = "FILE", requires = "image", help_heading = "Quality")]
    labels: Option<PathBuf>,
    /// What the model's output is, which decides how its quality is measured [default: from the model]
    #[arg(long, value_enum, ignore_case = true, help_heading = "Quality")]
    kind: Option<Kind>,
    /// Recommend only what loses at most this much quality on your inputs, whatever its output error
    #[arg(long, value_name = "PERCENT", value_parser = parse_share, help_heading = "Quality")]
    max_drop: Option<f64>,
    /// The largest output error accepted, as a share of the largest output [default: by precision]
    #[arg(long, value_name = "SHARE", value_parser = parse_tolerance, help_heading = "Quality")]
    tolerance: Option<f64>,
}

impl Judging {
    pub fn add_to(self, request: Request) -> Result<Request> {
        let Self { image: path, labels, kind, max_drop, tolerance } = self;
        let labels = labels.map(|file| labels::read(&files::resolve(file))).transpose()?;
        Ok(Request { kind, max_drop, tolerance, image: ImageRequest { path, labels, ..request.image }, ..request })
    }
}

#[derive(Clone, clap::Args)]
pub struct OutputArgs {
    /// Where to write the results [default: a new folder in results/]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Clone, Copy, clap::Args)]
pub struct Format {
    /// Print the whole record as JSON
    #[arg(long, help_heading = "Output")]
    pub json: bool,
    /// Print every table, finding and note of the report
    #[arg(long, conflicts_with = "json", help_heading = "Output")]
    pub details: bool,
}

fn ep_help() -> String {
    let others = "plugin:library=PATH, or ONNX Runtime's own name for a provider of your runtime";
    let converts = "rewrite=1 makes a faster model with the same answers, and fixed=1 gives its free axes their sizes. \
        convert=fp32, convert=fp16 or convert=int8 converts the model, and keep=NAME+NAME leaves those nodes in fp32";
    let programs = "For a program, as-is keeps its own providers, and for=NAME changes only that model";
    format!("A candidate, as PROVIDER[:key=value,...]: {}, {others}. {converts}. {programs}", provider::names())
}

fn parse_channels(text: &str) -> Result<[f32; 3], String> {
    let numbers = text.split([',', ' ', '[', ']', '(', ')']).filter(|number| !number.is_empty());
    match numbers
        .map(|number| number.parse().ok().filter(|number: &f32| number.is_finite()))
        .collect::<Option<Vec<_>>>()
        .as_deref()
    {
        Some(values) if values.iter().any(|value| value.abs() > 10.0) => {
            Err("pixels are scaled to 0-1 first, so divide these values by 255".to_owned())
        }
        Some(&[all]) => Ok([all; 3]),
        Some(&[red, green, blue]) => Ok([red, green, blue]),
        _ => Err("give one number or three, such as 0.485,0.456,0.406".to_owned()),
    }
}

fn parse_divisors(text: &str) -> Result<[f32; 3], String> {
    let values = parse_channels(text)?;
    values.iter().all(|&value| value > 0.0).then_some(values).ok_or("each value must be above zero".to_owned())
}

/// A whole number from 1 to `MOST`.
pub fn parse_count<const MOST: usize>(text: &str) -> Result<usize, String> {
    let count = text.trim().parse().ok().filter(|count| (1..=MOST).contains(count));
    count.ok_or(format!("give a whole number from 1 to {MOST}"))
}

pub fn parse_tolerance(text: &str) -> Result<f64, String> {
    let share = text.parse().ok().filter(|share: &f64| share.is_finite() && *share >= 0.0);
    share.or(parse_percent(text).ok()).ok_or("give a share of the largest output, such as 0.01 or 1%".to_owned())
}
