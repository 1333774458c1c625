//! Criterion benches of every phase on every provider. See docs/guide/cargo-bench.md.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::ExitCode;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use epbench::bench::{Phase, Stopwatch, time_image};
use epbench::{Comparison, Error};

const GROUPS: [(&str, Phase); 5] = [
    ("cold_start", Phase::ColdStart),
    ("session_creation", Phase::SessionCreation),
    ("first_inference", Phase::FirstInference),
    ("warmup", Phase::Warmup),
    ("inference", Phase::Inference),
];
/// Criterion needs at least eleven iterations, so this keeps one benchmark to about a minute.
const SLOWEST_ITERATION: Duration = Duration::from_secs(6);

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Error> {
    let defaults = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(5));
    let mut criterion = defaults.configure_from_args();
    let arguments = Arguments::read();
    let mut stopwatch = Stopwatch::new(comparison())?;
    if !arguments.listing {
        stopwatch.prepare(|name| GROUPS.iter().any(|(group, _)| arguments.selects(&format!("{group}/{name}"))))?;
    }
    for (name, reason) in stopwatch.skipped() {
        eprintln!("Skipping {name}: {reason}");
    }
    for (title, phase) in GROUPS {
        let mut group = criterion.benchmark_group(title);
        group.sampling_mode(SamplingMode::Flat);
        for name in stopwatch.candidates() {
            if let Ok(cost) = stopwatch.cost(&name, phase)
                && cost > SLOWEST_ITERATION
            {
                eprintln!("Skipping {title}/{name}: one iteration takes {cost:.0?}. The charts still include it.");
                continue;
            }
            // Criterion cannot be told that a benchmark failed, and must not be handed a made-up time.
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                group.bench_function(&name, |bencher| {
                    or_leave(stopwatch.time(&name, phase, 0));
                    bencher.iter_custom(|iterations| or_leave(stopwatch.time(&name, phase, iterations)));
                });
            }));
            match outcome.map_err(|payload| payload.downcast::<Error>()) {
                Ok(()) => {}
                Err(Ok(reason)) => eprintln!("Skipping {name}: {reason}"),
                Err(Err(panic)) => resume_unwind(panic),
            }
        }
        group.finish();
    }
    let card = if !arguments.listing && arguments.filter.is_none() { stopwatch.unmeasured_card() } else { None };
    // Either way the last worker ends here: its threads would spin beside the image benches.
    let report = arguments.is_full_run().then(move || stopwatch.compare());
    let mut group = criterion.benchmark_group("preprocess");
    group.bench_function("decode", |bencher| bencher.iter_custom(|iterations| or_leave(time_image(iterations)).0));
    group.bench_function("to_tensor", |bencher| bencher.iter_custom(|iterations| or_leave(time_image(iterations)).1));
    group.finish();
    criterion.final_summary();
    if let Some(report) = report {
        println!("{report}\nCharts and report.html: {}", report.save(None)?.display());
    }
    if let Some(card) = card {
        eprintln!("{card}");
    }
    Ok(())
}

fn comparison() -> Comparison {
    type Setter = fn(Comparison, String) -> Comparison;
    let settings: [(&str, Setter); 3] = [
        ("EPBENCH_MODEL", Comparison::model),
        ("EPBENCH_EP", Comparison::provider),
        ("EPBENCH_RUNTIME", Comparison::runtime),
    ];
    let plain = Comparison::new().interactive(true).worker(env!("CARGO_BIN_EXE_epbench"));
    settings.into_iter().fold(plain, |comparison, (variable, set)| {
        std::env::var(variable).into_iter().filter(|value| !value.is_empty()).fold(comparison, set)
    })
}

/// Leaves the benchmark with the error, without the message of a panic.
fn or_leave<T>(result: Result<T, Error>) -> T {
    result.unwrap_or_else(|error| resume_unwind(Box::new(error)))
}

/// What Criterion was asked to do. It does not tell, and an engine should not be built for a
/// candidate that the filter leaves out.
#[derive(Default)]
struct Arguments {
    filter: Option<String>,
    exact: bool,
    listing: bool,
    benching: bool,
    measures_nothing: bool,
}

impl Arguments {
    fn read() -> Self {
        const WITH_VALUE: &str = "-c --color -s --save-baseline -b --baseline --baseline-lenient --format --profile-time --load-baseline \
            --sample-size --warm-up-time --measurement-time --nresamples --noise-threshold --confidence-level \
            --significance-level --plotting-backend --output-format";
        let mut found = Self::default();
        let mut arguments = std::env::args().skip(1);
        while let Some(argument) = arguments.next() {
            match argument.split('=').next().unwrap_or_default() {
                "--exact" => found.exact = true,
                "--list" => found.listing = true,
                "--bench" => found.benching = true,
                "--test" | "--profile-time" | "--load-baseline" | "--ignored" => found.measures_nothing = true,
                _ if !argument.starts_with('-') => found.filter = Some(argument.clone()),
                _ => {}
            }
            if WITH_VALUE.split_whitespace().any(|flag| flag == argument) {
                arguments.next();
            }
        }
        found
    }

    fn selects(&self, id: &str) -> bool {
        self.filter.as_ref().is_none_or(|filter| {
            if self.exact { filter == id } else { regex::Regex::new(filter).is_ok_and(|filter| filter.is_match(id)) }
        })
    }

    fn is_full_run(&self) -> bool {
        self.benching && !self.listing && !self.measures_nothing && self.filter.is_none()
    }
}
