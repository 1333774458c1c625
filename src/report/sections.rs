//! What the reports say, as tables. The terminal, the page and the Markdown all draw on these.

use super::table::Table;
use crate::analysis::Speedup;
use crate::analysis::break_even::{BreakEven, Payoff};
use crate::analysis::figures::StartPhases;
use crate::analysis::{Analysis, Estimate, Row};
use crate::provider::Provider;
use crate::record::{Candidate, DeviceFacts, ModelFacts, Record};
use crate::text::units::{self, count, counted, figure};
use crate::text::{distinct, list, list_some, shell};

const COSTLIEST_OPERATORS: usize = 8;
const MOST_SHAPES: usize = 8;
pub const ABSENT: &str = "-";

pub struct Section {
    pub title: &'static str,
    pub remark: &'static str,
    pub table: Table,
}

/// The models, then the devices.
pub fn headings(record: &Record) -> Vec<String> {
    [models(record), devices(record)].concat()
}

/// One line per GPU. A software device has a note of its own.
pub fn devices(record: &Record) -> Vec<String> {
    let devices = record.measured().filter_map(|candidate| candidate.device.as_ref()).filter(|device| !device.software);
    let devices = distinct(devices);
    let has_several = devices.len() > 1;
    let line = |device: &DeviceFacts| {
        let users = record.measured().filter(|candidate| candidate.device.as_ref() == Some(device));
        // Two rows of one provider can be on two cards.
        let names = users.map(|candidate| if has_several { &candidate.name } else { candidate.setup.title() });
        let who = list(distinct(names));
        format!("{who} ran on {}", device.name)
    };
    devices.into_iter().map(line).collect()
}

/// One line per model: its name, shapes and precision.
pub fn models(record: &Record) -> Vec<String> {
    let heading = |model: &ModelFacts| {
        let untrained = if model.untrained { " (untrained weights: timings only)" } else { "" };
        let assumed = if model.assumed.is_empty() {
            String::new()
        } else {
            format!(" (assumed {}; set it with --dim)", list_some(&model.assumed))
        };
        let shapes = if model.inputs.len() > MOST_SHAPES { list_some(model.named_shapes()) } else { model.shapes() };
        format!("{} {shapes} {}{untrained}{assumed}", model.name, model.precision.name())
    };
    distinct(
        record
            .candidates
            .iter()
            .filter(|candidate| candidate.pads.is_none())
            .map(|candidate| heading(&candidate.model)),
    )
}

/// Tells one of several records from the others.
pub fn origin(place: usize, record: &Record) -> String {
    format!("[{}] {}, {}, {}", place + 1, record.machine.cpu, record.machine.os, record.created)
}

pub fn repeat_command(record: &Record) -> String {
    shell::command(&record.command)
}

fn optional(value: Option<f64>) -> String {
    value.map_or(ABSENT.to_owned(), figure)
}

pub fn line<const N: usize>(name: &str, cells: [String; N]) -> Vec<String> {
    std::iter::once(name.to_owned()).chain(cells).collect()
}

pub fn reason(candidate: &Candidate) -> Vec<String> {
    line(&candidate.name, [format!("{}: {}", candidate.status.name(), candidate.reason.as_deref().unwrap_or_default())])
}

/// The main table.
pub fn overview(parts: &[Analysis]) -> Table {
    let rows: Vec<Row> = parts.iter().flat_map(|part| part.rows()).collect();
    let shows_precision =
        distinct(rows.iter().flat_map(|row| [row.candidate.precision, row.candidate.model.precision])).len() > 1;
    let start = |start: &StartPhases| {
        start
            .parts()
            .map(|(_, ms)| ms)
            .into_iter()
            .chain([start.first_result.ms])
            .map(|ms| if ms < 0.05 { "0".to_owned() } else { figure(ms) })
    };
    let mut lines = Vec::new();
    for Row { candidate, figures, .. } in rows {
        let warmup = figures.phases.warmup;
        let warm = [
            if warmup.settled { counted(warmup.runs, "run") } else { "unsettled".to_owned() },
            figure(figures.phases.steady.ms),
            optional(figures.latency.p99),
        ];
        let name = candidate.name.clone() + candidate.flag();
        let about =
            [name, candidate.runtime.version.clone().unwrap_or_default(), candidate.precision.name().to_owned()];
        lines.push(about.into_iter().chain(start(&figures.phases.start)).chain(warm).collect::<Vec<_>>());
        let first_ever = ["  its first-ever start", "", ""].map(str::to_owned).into_iter();
        lines.extend(
            figures.slow_first_ever().map(|ever| first_ever.chain(start(ever)).chain(vec![String::new(); 3]).collect()),
        );
    }
    let mut table = Table::new(
        [
            "times in ms",
            "runtime",
            "precision",
            "load",
            "provider",
            "session",
            "first run",
            "first result",
            "warm-up",
            "steady",
            "p99",
        ],
        lines,
    );
    if !shows_precision {
        std::iter::once(&mut table.header).chain(&mut table.rows).for_each(|row| drop(row.remove(2)));
    }
    table.rows.extend(
        parts.iter().flat_map(|part| &part.record.candidates).filter(|candidate| !candidate.is_measured()).map(reason),
    );
    table
}

/// The tables after the main one, without those that have nothing to say.
pub fn details(parts: &[Analysis]) -> Vec<Section> {
    let rows: Vec<Row> = parts.iter().flat_map(|part| part.rows()).collect();
    let candidates: Vec<&Candidate> = parts.iter().flat_map(|part| &part.record.candidates).collect();
    let sections = [
        (
            "Comparisons",
            "Speed-up is the baseline's time over the candidate's. The 95% intervals hold for all of them at once.",
            comparisons(parts),
        ),
        (
            "Start-up",
            "Milliseconds: the median over new processes, with its 95% interval unless that is too wide to say anything. The first-ever start and the second session are single samples.",
            start_up(&rows),
        ),
        (
            "The start by cause",
            "Each phase is its median over processes, shared out as in one profiled start. Shares under 0.5% are left out.",
            anatomy(&rows),
        ),
        (
            "Steady calls",
            "Milliseconds. No outlier is dropped; a percentile with too few calls is left out. CPU time is that of one whole round.",
            latency(&rows),
        ),
        ("Per image", "Milliseconds. Your own preprocessing may be slower than this one.", images(&rows)),
        (
            "Copies against compute",
            "Milliseconds of a steady call. Each copy is waited for, and compute is the rest.",
            copies(&rows),
        ),
        ("Gaps and shapes", "Milliseconds per call.", patterns(&rows)),
        (
            "Output agreement",
            "Each candidate against the expected outputs or the most precise one, on the same inputs. Label counts leave out near-ties.",
            agreement(&rows),
        ),
        (
            "Node placement",
            "From a profiled run, after the runtime's graph optimisations. A compiled subgraph counts as the nodes that it replaced.",
            placement(&candidates),
        ),
        operators(&rows),
        ("Not measured", "", not_measured(&candidates)),
    ];
    sections
        .into_iter()
        .filter(|(_, _, table)| !table.rows.is_empty())
        .map(|(title, remark, table)| Section { title, remark, table })
        .collect()
}

fn comparisons(parts: &[Analysis]) -> Table {
    let speedup = |speedup: Speedup| match speedup.low {
        None => "undecided".to_owned(),
        Some(_) => format!("{}: {}{}", speedup.verdict.name(), speedup.times(), speedup.in_brackets()),
    };
    let break_even = |even: BreakEven| match (even.status, even.runs) {
        (Payoff::After, Some(runs)) => format!(
            "after {} ({}-{})",
            count(runs),
            count(even.low.unwrap_or(1)),
            even.bound().map_or("unbounded".to_owned(), count)
        ),
        (status, _) => status.name().to_owned(),
    };
    let rows = parts.iter().flat_map(|part| &part.comparisons).map(|pair| {
        let first_ever =
            pair.first_ever_break_even.map(|even| format!("; first-ever: {}", break_even(even))).unwrap_or_default();
        line(
            &pair.candidate,
            [
                pair.baseline.clone(),
                speedup(pair.first_call),
                speedup(pair.first_result),
                speedup(pair.steady),
                break_even(pair.break_even) + &first_ever,
            ],
        )
    });
    Table::new(["candidate", "baseline", "first call", "first result", "steady", "break-even"], rows).with_words(6)
}

fn with_interval(estimate: Estimate) -> String {
    let bounds =
        units::telling(estimate.low, estimate.high).map(|(low, high)| format!(" ({}-{})", figure(low), figure(high)));
    figure(estimate.ms) + &bounds.unwrap_or_default()
}

fn anatomy(rows: &[Row]) -> Table {
    let rows = rows.iter().filter(|row| row.candidate.details.start.is_some()).flat_map(|row| {
        let whole = row.figures.phases.start.first_result.ms;
        let shown = row.figures.anatomy.iter().filter(move |cause| cause.ms >= 0.005 * whole);
        shown.map(move |cause| {
            let why = cause.why.clone().filter(|_| cause.is_operator).map(|why| format!(": {why}")).unwrap_or_default();
            line(
                row.name(),
                [
                    cause.label() + &why,
                    cause.paid.words().to_owned(),
                    figure(cause.ms),
                    units::whole_percent(cause.ms / whole),
                ],
            )
        })
    });
    Table::new(["", "cause", "paid", "ms", "share"], rows).with_words(3)
}

fn start_up(rows: &[Row]) -> Table {
    let rows = rows.iter().map(|row| {
        let (phases, second) = (&row.figures.phases, row.candidate.details.second_session);
        let [call, result, warmup] =
            [phases.start.first_call, phases.start.first_result, phases.warmup.excess].map(with_interval);
        let ever = optional(row.figures.first_ever.map(|ever| ever.first_result.ms));
        line(
            row.name(),
            [
                call,
                result,
                warmup,
                ever,
                optional(second.map(|second| second.session_ms)),
                optional(second.map(|second| second.first_run_ms)),
            ],
        )
    });
    Table::new(
        [
            "",
            "first call",
            "first result",
            "warm-up above steady",
            "first-ever result",
            "second session",
            "its first run",
        ],
        rows,
    )
}

fn latency(rows: &[Row]) -> Table {
    let has_batches = rows.iter().any(|row| row.candidate.workload.batch.is_some());
    let rate = if has_batches { "items a second" } else { "calls a second" };
    let rows = rows.iter().map(|row @ Row { candidate, figures, .. }| {
        let calls = figures.latency;
        let [mean, p90, p99, max, rate, cpu] =
            [Some(calls.mean), calls.p90, calls.p99, Some(calls.max), Some(row.items_per_second()), figures.cpu_ms]
                .map(optional);
        let memory = figures.peak_memory_bytes.map_or(ABSENT.to_owned(), units::size);
        line(
            &candidate.name,
            [count(calls.samples as u64), with_interval(figures.phases.steady), mean, p90, p99, max, rate, memory, cpu],
        )
    });
    Table::new(["", "calls", "steady", "mean", "p90", "p99", "max", rate, "peak memory", "CPU time"], rows)
}

fn images(rows: &[Row]) -> Table {
    let rows = rows.iter().filter_map(|row| {
        let image = row.figures.phases.image?;
        Some(line(
            row.name(),
            [image.decode.ms, image.preprocess.ms, image.inference, image.postprocess.ms, image.end_to_end.ms]
                .map(figure),
        ))
    });
    Table::new(["", "decode", "preprocess", "inference", "postprocess", "end to end"], rows)
}

fn copies(rows: &[Row]) -> Table {
    let rows = rows.iter().filter_map(|row| {
        let (split, name) = (row.figures.copies?, row.name().to_owned() + &row.figures.with_copies_shape());
        Some(line(&name, [split.upload_ms, split.compute_ms, split.download_ms].map(figure)))
    });
    Table::new(["", "upload", "compute", "download"], rows)
}

fn patterns(rows: &[Row]) -> Table {
    let rows = rows.iter().filter_map(|row| {
        let phases = &row.figures.phases;
        phases.back_to_back.or(phases.same_shape)?;
        Some(line(
            row.name(),
            [Some(phases.steady), phases.back_to_back, phases.same_shape, phases.new_shape]
                .map(|phase| optional(phase.map(|phase| phase.ms))),
        ))
    });
    Table::new(["", "steady", "without the gap", "one shape repeated", "a new shape"], rows)
}

fn agreement(rows: &[Row]) -> Table {
    let rows = rows.iter().filter_map(|row| {
        let found = row.candidate.agreement.as_ref()?;
        let outcome = match (found.agrees, row.candidate.disagrees()) {
            (true, _) => format!("agrees with {}", found.baseline),
            (false, true) => format!("DIFFERS from {}", found.baseline),
            (false, false) => format!("differs from {}, within --max-drop", found.baseline),
        };
        let labels = found.labels.as_ref().map_or(ABSENT.to_owned(), |labels| {
            let counts = [(1, labels.top1_same, labels.top1_compared), (5, labels.top5_same, labels.top5_compared)];
            let counts =
                counts.iter().filter(|(.., of)| *of > 0).map(|(top, same, of)| format!("top-{top} {same}/{of}, "));
            match counts.collect::<String>() {
                counts if counts.is_empty() => "only near-ties".to_owned(),
                counts => format!("{counts}of {}", counted(labels.images, "image")),
            }
        });
        let [absolute, relative, tolerance] =
            [found.max_abs_error, found.max_rel_error, found.tolerance].map(|error| format!("{error:.1e}"));
        Some(line(
            row.name(),
            [outcome, absolute, relative, tolerance, format!("{:.6}", found.cosine), count(found.non_finite), labels],
        ))
    });
    Table::new(["", "outcome", "largest error", "relative", "tolerance", "cosine", "NaN or infinite", "labels"], rows)
        .with_words(2)
}

fn placement(candidates: &[&Candidate]) -> Table {
    let rows = candidates.iter().filter(|candidate| !candidate.placement.is_empty()).map(|candidate| {
        let nodes = candidate
            .placement
            .iter()
            .map(|(provider, nodes)| format!("{nodes} on {}", Provider::short_name(provider)));
        let left = Some(list(candidate.left_behind().map(|operator| format!("{} {}", operator.nodes, operator.op))))
            .filter(|left| !left.is_empty());
        line(
            &candidate.name,
            [
                list(nodes),
                left.unwrap_or("none".to_owned()),
                candidate.device.as_ref().map_or(ABSENT.to_owned(), |device| device.name.clone()),
            ],
        )
    });
    Table::new(["", "nodes", "left behind", "device"], rows).with_words(4)
}

pub fn operators(rows: &[Row]) -> (&'static str, &'static str, Table) {
    let mut lines = Vec::new();
    for row in rows {
        let all = &row.candidate.operators;
        let (inside, steady) =
            (all.iter().filter_map(|operator| operator.ms).sum::<f64>(), row.figures.phases.steady.ms);
        // A GPU's operators only queue their work, and the call waits for it after the last of them.
        let outside = Some(steady - inside).filter(|&outside| inside > 0.0 && outside > inside);
        let share = |ms: f64| units::whole_percent(ms / (inside + outside.unwrap_or(0.0)).max(f64::MIN_POSITIVE));
        lines.extend(outside.map(|ms| {
            line(
                row.name(),
                [ABSENT.to_owned(), "outside any operator".to_owned(), ABSENT.to_owned(), figure(ms), share(ms)],
            )
        }));
        for provider in distinct(all.iter().map(|operator| &operator.provider)) {
            let ranked = all.iter().filter(|operator| &operator.provider == provider).enumerate();
            for (_, operator) in ranked.filter(|(rank, operator)| *rank < COSTLIEST_OPERATORS || operator.is_copy()) {
                let cells = |ms| {
                    [
                        Provider::short_name(provider).to_owned(),
                        operator.op.clone(),
                        operator.nodes.to_string(),
                        figure(ms),
                        share(ms),
                    ]
                };
                lines.extend(operator.ms.map(|ms| line(row.name(), cells(ms))));
            }
        }
    }
    let remark = "From a separate run, as the host saw them. A GPU's work is queued, and shows at the copy that waits for it or outside any operator.";
    (
        "Costliest operators",
        remark,
        Table::new(["", "provider", "operator", "nodes", "ms per call", "share"], lines).with_words(3),
    )
}

fn not_measured(candidates: &[&Candidate]) -> Table {
    let unmeasured = candidates.iter().filter(|candidate| !candidate.is_measured());
    let rows = unmeasured.flat_map(|candidate| {
        std::iter::once(reason(candidate))
            .chain(candidate.log.iter().map(|printed| line("  printed", [printed.clone()])))
    });
    Table::new::<&str>([], rows)
}
