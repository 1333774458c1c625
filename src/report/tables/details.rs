//! The tables after the main one. Those that have nothing to say are left out.

use super::main;
use crate::analysis::{BreakEven, Estimate, Payoff, Phases, Row, Speedup};
use crate::explain::shortfall::p99;
use crate::provider::{Class, Provider};
use crate::record::Standing;
use crate::record::capacity::{RateLevel, TailVerdict};
use crate::record::stored::JobName;
use crate::report::document::Level::{Details, Screen, Summary};
use crate::report::document::{Content, Document};
use crate::report::results::Results;
use crate::report::table::{ABSENT, Table, line};
use crate::text::{amount, count, counted, distinct, figure, json, list, units};

const COSTLIEST_OPERATORS: usize = 8;

pub fn add_tables(document: &mut Document, results: &Results) {
    let rows = results.rows();
    let remark = "Times are in ms, and include the wait in the queue. Busy is the callers' share of time in calls.";
    document.add_table("rates", Summary, "Rates tried", remark, rates(&rows));
    let has_quality = |Row { candidate, .. }: &Row| {
        let has_loss = candidate.measured_quality().is_some() && candidate.standing() != Standing::Agrees;
        has_loss || candidate.accuracy.is_some() || candidate.map.is_some() || candidate.model.conversion.is_some()
    };
    if results.job() != JobName::Ship && rows.iter().any(has_quality) {
        let remark = "Losses and errors are against the reference, and ranges are 95% intervals.";
        document.add_table("accuracy", Summary, "Quality", remark, main::accuracy(&rows));
    }
    let remark = "Cosines, neighbours and boxes are against the reference.";
    document.add_table("quality", Summary, "Quality in detail", remark, main::quality_in_detail(&rows));
    // A search for capacity has one round, which says too little of times.
    if results.job() != JobName::Capacity {
        let remark = "2x means that the candidate is twice as fast as the baseline. The brackets are 95% intervals, which hold all at once.";
        document.add_table("comparisons", Summary, "Comparisons", remark, comparisons(results));
        let remark = "Times are in ms, and are medians over new processes. The first result adds up the four steps before it, and has its 95% interval. The first-ever start and the second session are single samples.";
        document.add_table("start-up", Summary, "Start-up", remark, start_up(&rows));
        let remark = "The shares come from one start with the profiler on. Shares under 0.5% are left out.";
        document.add_table("causes", Summary, "The start by cause", remark, anatomy(&rows));
        let remark =
            "Times are in ms, and no slow call is left out. The processor time is that of one round.".to_owned();
        let remark =
            results.parts().filter_map(|part| p99(part)).take(1).fold(remark, |remark, more| remark + " " + &more);
        document.add_table("warm", Details, "Warm calls", &remark, latency(&rows));
        let remark = "Times are in ms. Your own preprocessing may be slower than this one.";
        document.add_table("images", Summary, "Per image", remark, images(&rows));
        let remark =
            "These are the parts of a warm call, in ms. The copies are timed by themselves, and compute is the rest.";
        document.add_table("copies", Details, "Copies against compute", remark, copies(&rows));
        document.add_table("patterns", Details, "Gaps and shapes", "Times are in ms for one call.", patterns(&rows));
    }
    let remark = "Outputs are compared with the expected ones, or else with those of the most precise candidate. Labels are not counted where two scores are nearly equal.";
    document.add_table("agreement", Summary, "Output agreement", remark, agreement(&rows));
    let remark = "Nodes are counted after the runtime has optimised the model. A compiled subgraph counts as the nodes that it replaced.";
    document.add_table("placement", Summary, "Node placement", remark, placement(results));

    let trials = results.records().into_iter().flat_map(|record| record.tuning()).flat_map(|tuning| &tuning.trials);
    let untried = distinct(trials.filter(|trial| trial.untried).map(|trial| trial.name.clone()));
    document.add("untried", Summary, "Not tried", [Content::lines(untried)]);
    for candidate in results.candidates().filter(|candidate| !candidate.log.is_empty()) {
        let lines = Content::Code(candidate.log.join("\n") + "\n");
        document.add("log", Summary, &format!("{} last printed", candidate.name), [lines]);
    }
}

fn optional(value: Option<f64>) -> String {
    value.map(figure).unwrap_or_default()
}

fn rates(rows: &[Row]) -> Table {
    let cells = |RateLevel { rate, latency, late_ms, load, .. }: &RateLevel| {
        let is_overloaded = latency.outcome == TailVerdict::Fails && *load >= 1.0;
        let outcome = if is_overloaded { "overloaded".to_owned() } else { json::name(latency.outcome) };
        let [calls, over] = [latency.calls, latency.over_limit].map(|calls| count(calls as u64));
        let [median, tail, late] = [latency.median_ms, latency.percentile_ms, *late_ms].map(figure);
        [amount(*rate), calls, over, median, tail, units::whole_percent(*load), late, outcome]
    };
    let rows = rows.iter().flat_map(|row| {
        row.candidate.capacity.iter().flat_map(|found| &found.levels).map(|level| line(row.name(), cells(level)))
    });
    Table::new(["", "a second", "calls", "over limit", "median", "percentile", "busy", "sent late", ""], rows)
}

fn comparisons(results: &Results) -> Table {
    let speedup = |speedup: Speedup| match speedup.low {
        None => "undecided".to_owned(),
        Some(_) => format!("{}: {}{}", json::name(speedup.verdict), speedup.times(), speedup.in_brackets()),
    };
    let break_even = |even: BreakEven| match (even.status, even.runs) {
        (Payoff::After, Some(runs)) => {
            let high = even.bound().map_or("unbounded".to_owned(), count);
            format!("after {} ({}-{high})", count(runs), count(even.low.unwrap_or(1)))
        }
        (status, _) => json::name(status),
    };
    let rows = results.parts().flat_map(|part| part.as_timed()).map(|pair| {
        let first_ever =
            pair.first_ever_break_even.map(|even| format!("; first-ever: {}", break_even(even))).unwrap_or_default();
        let break_even = break_even(pair.break_even) + &first_ever;
        vec![pair.candidate, pair.baseline, speedup(pair.first_result), speedup(pair.steady), break_even]
    });
    Table::new(["candidate", "baseline", "first result", "warm call", "break-even"], rows).with_words(5)
}

fn with_interval(estimate: Estimate) -> String {
    let bounds =
        units::telling(estimate.low, estimate.high).map(|(low, high)| format!(" ({}-{})", figure(low), figure(high)));
    figure(estimate.ms) + &bounds.unwrap_or_default()
}

fn anatomy(rows: &[Row]) -> Table {
    let rows = rows.iter().filter(|row| row.candidate.details.start.is_some()).flat_map(|row| {
        let total_ms = row.figures.phases.start.first_result.ms;
        let shown = row.figures.anatomy.iter().filter(move |cause| cause.ms >= 0.005 * total_ms);
        shown.map(move |cause| {
            let why = match &cause.why {
                Some(why) if cause.is_operator => format!(": {why}"),
                _ => String::new(),
            };
            let share = units::whole_percent(cause.ms / total_ms);
            line(row.name(), [cause.label() + &why, cause.paid.words().to_owned(), figure(cause.ms), share])
        })
    });
    Table::new(["", "cause", "paid", "ms", "share"], rows).with_words(3)
}

fn start_up(rows: &[Row]) -> Table {
    let rows = rows.iter().map(|Row { candidate, figures, .. }| {
        let Phases { start, warmup, .. } = &figures.phases;
        let mut cells = vec![candidate.name.clone()];
        cells.extend(start.parts().map(|(_, ms)| if ms < 0.05 { "0".to_owned() } else { figure(ms) }));
        cells.extend([
            with_interval(start.first_result),
            match warmup.runs {
                _ if !warmup.settled => "unsettled".to_owned(),
                0 => "none".to_owned(),
                calls => format!("{} in {}", figure(warmup.excess.ms), counted(calls, "call")),
            },
            optional(figures.first_ever.map(|ever| ever.first_result.ms)),
            optional(candidate.details.second_session.map(|second| second.session_ms)),
            optional(candidate.details.second_session.map(|second| second.first_run_ms)),
        ]);
        cells
    });
    let first = ["", "load", "provider", "session", "first call", "first result", "warm-up"];
    Table::new(first.into_iter().chain(["first ever", "second session", "its first call"]), rows)
}

fn latency(rows: &[Row]) -> Table {
    let has_batches = rows.iter().any(|row| row.candidate.workload.batch.is_some());
    let rate = if has_batches { "items a second" } else { "calls a second" };
    let rows = rows.iter().map(|row @ Row { candidate, figures, .. }| {
        let calls = figures.latency;
        let [mean, p90, p99, max, rate, cpu] =
            [Some(calls.mean), calls.p90, calls.p99, Some(calls.max), Some(row.items_per_second()), figures.cpu_ms]
                .map(optional);
        let typical = with_interval(figures.phases.steady);
        line(&candidate.name, [count(calls.samples as u64), typical, mean, p90, p99, max, rate, cpu])
    });
    Table::new(["", "calls", "warm call", "mean", "p90", "p99", "max", rate, "processor time"], rows)
}

fn images(rows: &[Row]) -> Table {
    let rows = rows.iter().filter_map(|row| {
        let image = row.figures.phases.image?;
        let steps = [image.decode.ms, image.preprocess.ms, image.inference, image.postprocess.ms, image.end_to_end.ms];
        Some(line(row.name(), steps.map(figure)))
    });
    Table::new(["", "decode", "preprocess", "warm call", "postprocess", "end to end"], rows)
}

fn copies(rows: &[Row]) -> Table {
    let rows = rows.iter().filter_map(|row| {
        let split = row.figures.copies?;
        let name = row.name().to_owned() + &row.figures.with_copies_shape();
        Some(line(&name, [split.upload_ms, split.compute_ms, split.download_ms].map(figure)))
    });
    Table::new(["", "upload", "compute", "download"], rows)
}

fn patterns(rows: &[Row]) -> Table {
    let rows = rows.iter().filter_map(|row| {
        let phases = &row.figures.phases;
        phases.back_to_back.or(phases.same_shape)?;
        let calls = [Some(phases.steady), phases.back_to_back, phases.same_shape, phases.new_shape];
        Some(line(row.name(), calls.map(|phase| optional(phase.map(|phase| phase.ms)))))
    });
    Table::new(["", "warm call", "without the gap", "one shape repeated", "a new shape"], rows)
}

fn agreement(rows: &[Row]) -> Table {
    let rows = rows.iter().filter_map(|row| {
        let found = row.candidate.agreement.as_ref()?;
        let outcome = match row.candidate.standing() {
            Standing::Agrees => "agrees with",
            Standing::Differs => "DIFFERS from",
            Standing::KeepsQuality => "keeps the quality of",
            Standing::LosesQuality => "LOSES QUALITY against",
            Standing::Unproved => "quality unproved against",
            Standing::NotJudged | Standing::NotCompared => "quality not judged against",
        };
        let outcome = format!("{outcome} {}", found.baseline);
        let labels = found.labels.as_ref().map_or(ABSENT.to_owned(), |labels| {
            let counts = [(1, labels.top1_same, labels.top1_compared), (5, labels.top5_same, labels.top5_compared)];
            let counts =
                counts.iter().filter(|(.., of)| *of > 0).map(|(top, same, of)| format!("top-{top} {same}/{of}, "));
            match counts.collect::<String>() {
                counts if counts.is_empty() => "only near-ties".to_owned(),
                counts => format!("{counts}of {}", counted(labels.images, "image")),
            }
        });
        let absolute = if found.max_abs_error == 0.0 { "0".to_owned() } else { format!("{:.1e}", found.max_abs_error) };
        let [relative, tolerance] = [found.max_rel_error, found.tolerance].map(units::small_percent);
        let to_spread = found.error_to_spread.map(units::small_percent).unwrap_or_default();
        let cosine = format!("{:.6}", found.cosine);
        Some(line(
            row.name(),
            [outcome, absolute, relative, tolerance, to_spread, cosine, count(found.non_finite), labels],
        ))
    });
    let errors = ["largest error", "relative", "tolerance", "error to spread"];
    Table::new([&["", "outcome"][..], &errors, &["cosine", "NaN or infinite", "labels"]].concat(), rows).with_words(2)
}

fn placement(results: &Results) -> Table {
    let rows = results.candidates().filter(|candidate| !candidate.placement.is_empty()).map(|candidate| {
        let nodes =
            candidate.placement.iter().map(|(name, nodes)| format!("{nodes} on {}", Provider::short_name(name)));
        let left = list(candidate.left_behind().map(|operator| format!("{} {}", operator.nodes, operator.op)));
        let device = candidate.device.as_ref().map(|device| device.name.clone());
        line(&candidate.name, [list(nodes), left, device.unwrap_or_default()])
    });
    Table::new(["", "nodes", "left behind", "device"], rows).with_words(4)
}

/// They were asked for, if they have times.
pub fn add_operators(document: &mut Document, rows: &[Row]) {
    let mut lines = Vec::new();
    for row in rows {
        let all = &row.candidate.operators;
        let inside = row.profiled_ms();
        let steady = row.figures.phases.steady.ms;
        // A GPU's operators only queue their work, and the call waits for it after the last of them.
        let outside = Some(steady - inside).filter(|&outside| inside > 0.0 && outside > inside);
        let share = |ms: f64| units::whole_percent(ms / (inside + outside.unwrap_or(0.0)).max(f64::MIN_POSITIVE));
        let mut add = |provider: &str, op: &str, nodes: String, ms: f64| {
            lines.push(line(row.name(), [provider.to_owned(), op.to_owned(), nodes, figure(ms), share(ms)]));
        };
        if let Some(ms) = outside {
            add(ABSENT, "outside any operator", String::new(), ms);
        }
        for provider in distinct(all.iter().map(|operator| &operator.provider)) {
            let ranked = all.iter().filter(|operator| &operator.provider == provider).enumerate();
            for (_, operator) in ranked.filter(|(rank, operator)| *rank < COSTLIEST_OPERATORS || operator.is_copy()) {
                let Some(ms) = operator.ms else { continue };
                add(Provider::short_name(provider), &operator.op, operator.nodes.to_string(), ms);
            }
        }
    }
    let queues = |Row { candidate, .. }: &Row| {
        let waits = candidate.details.floors.as_ref().is_some_and(|floors| floors.hidden.is_none());
        candidate.setup.device.class == Class::Gpu && !waits
    };
    let has_gpu = rows.iter().any(queues);
    let queued =
        if has_gpu { " A GPU's work shows at the copy that waits for it, or outside any operator." } else { "" };
    let table = Table::new(["", "provider", "operator", "nodes", "ms per call", "share"], lines).with_words(3);
    document.add_table(
        "operators",
        Screen,
        "Costliest operators",
        &format!("These times come from a separate run.{queued}"),
        table,
    );
}
