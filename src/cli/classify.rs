//! `epbench classify`

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::outcome::{Outcome, print};
use crate::error::{Error, ErrorKind, Result};
use crate::flags::shared::{Shared, parse_count};
use crate::measure::{Bench, Live};
use crate::plan::{Plan, Request};
use crate::progress::Progress::Stderr;
use crate::provider::{self, Spec};
use crate::text::{json, printable, units};
use crate::vision::scores::Score;
use crate::vision::{folder, labels};
use crate::worker::protocol::{Classify, Ranking, Stage};
use crate::{files, interrupt};

const UNTRAINED: &str = "this model is untrained, so its labels mean nothing; try `epbench classify resnet18 IMAGE`";

#[derive(clap::Args)]
pub struct Args {
    /// An .onnx classifier, or a built-in one such as resnet18
    model: PathBuf,
    /// Images, or folders of them
    #[arg(value_name = "IMAGE", required = true)]
    images: Vec<PathBuf>,
    /// How many labels to print
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = parse_count::<1_000_000>)]
    top: usize,
    /// Class names: one a line, or JSON [default: from the model's metadata]
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Default, Serialize)]
struct ClassifiedImages {
    untrained: bool,
    images: Vec<Image>,
    skipped: Vec<Skipped>,
}

#[derive(Serialize)]
struct Image {
    path: String,
    top: Vec<Label>,
}

#[derive(Serialize)]
struct Label {
    class: usize,
    label: String,
    probability: f64,
}

#[derive(Serialize)]
struct Skipped {
    path: String,
    reason: String,
}

pub fn run(args: Args) -> Result<Outcome> {
    let own_names = args.labels.as_deref().map(labels::read).transpose()?;
    let mut request = Request { models: vec![args.model], ..args.shared.into_request()? };
    request.image.required = true;
    match request.specs.len() {
        0 => request.specs.push(Spec::plain(provider::BASE)),
        1 => {}
        _ => {
            return Err(Error::input(
                "classify uses one provider; to compare their answers, use `epbench run MODEL --image PATH`",
            ));
        }
    }
    let mut answer = ClassifiedImages::default();
    let mut images = Vec::new();
    for path in &args.images {
        match folder::candidates(path) {
            Ok(found) => images.extend(found),
            Err(error) if args.images.len() == 1 => return Err(error),
            Err(error) => answer.skip(path, error.to_string()),
        }
    }
    interrupt::catch();
    let plan = Plan::new(&request, request.host()?)?;
    let names = own_names.clone().unwrap_or_else(|| plan.entries[0].model.metadata.names.clone());
    answer.untrained = plan.entries[0].candidate.model.untrained;
    let mut bench = Bench::new(plan);
    let mut live = start(&mut bench)?;
    if answer.untrained {
        Stderr.warn(UNTRAINED);
    }
    for image in &images {
        match live.worker.ask(Classify { image: files::resolve(image), top: args.top }) {
            Ok(Ranking { classes, .. }) if own_names.is_some() && classes != names.len() => {
                let labels = units::counted(names.len(), "label");
                return Err(Error::input(format!(
                    "--labels holds {labels}, but the model has {classes} classes; give one name per class, with no heading"
                )));
            }
            Ok(ranking) => answer.add(image, &ranking.likeliest, &names),
            Err(fault) if fault.stage == Stage::Input && args.images.len() + images.len() > 2 => {
                answer.skip(image, fault.failure.to_string())
            }
            Err(fault) if fault.is_interrupt() => break,
            Err(fault) if fault.stage == Stage::Process => {
                return Err(Error::unavailable(format!("{}: {}", image.display(), fault.failure)));
            }
            Err(fault) => return Err(Error::input(fault.failure.to_string())),
        }
    }
    print(&if args.json { json::text(&answer) } else { answer.to_text() })?;
    interrupt::check()?;
    Ok(if answer.images.is_empty() { Outcome::Partly(ErrorKind::Input) } else { Outcome::Done })
}

fn start(bench: &mut Bench) -> Result<Live> {
    bench.start_checked(0).or_else(|fault| {
        let reason = crate::text::privacy::scrub(&bench.fail(0, fault)?.to_string());
        Err(Error::unavailable(format!("{} cannot run the model: {reason}", bench.candidate(0).name)))
    })
}

impl ClassifiedImages {
    fn add(&mut self, path: &Path, scores: &[Score], names: &[String]) {
        let label = |&Score { class, probability }: &Score| {
            let label =
                names.get(class).filter(|name| !name.is_empty()).cloned().unwrap_or_else(|| format!("class {class}"));
            Label { class, label, probability }
        };
        self.images.push(Image { path: path.to_string_lossy().into_owned(), top: scores.iter().map(label).collect() });
    }

    fn skip(&mut self, path: &Path, reason: String) {
        let path = path.to_string_lossy().into_owned();
        let named = if reason.contains(&files::name_of(path.as_ref())) { String::new() } else { format!("{path}: ") };
        Stderr.warn(printable(&format!("skipped: {named}{reason}")));
        self.skipped.push(Skipped { path, reason });
    }

    fn to_text(&self) -> String {
        let remark = if self.untrained { " (untrained model: the labels mean nothing)" } else { "" };
        let image = |image: &Image| {
            let labels =
                image.top.iter().map(|top| format!("  {:5.1}%  {}\n", 100.0 * top.probability, printable(&top.label)));
            format!("{}{remark}\n{}", printable(&image.path), labels.collect::<String>())
        };
        self.images.iter().map(image).collect()
    }
}
