//! The figures of a program's own runs: a column for each set-up.

use crate::analysis::program::{estimate, median_of, model_names, of_model, providers, runs_of_model};
use crate::analysis::{Estimate, SetUps};
use crate::explain::words;
use crate::record::{ACTIVITIES, Candidate, Measure, ProgramRun, Record, Until};
use crate::report::table::Table;
use crate::stats::Median;
use crate::text::units::{telling, time_range};
use crate::text::{list, size, time};

/// With more, a table is wider than a terminal.
const MOST_COLUMNS: usize = 3;
/// The screen shows so many models. `summary.md` has them all.
const MOST_MODELS: usize = 6;

/// Writes a time with its interval, as in "1.23 s (1.20-1.31)".
pub fn time_with_interval(Estimate { ms, low, high }: Estimate) -> String {
    let median = time(ms);
    let unit = median.rsplit(' ').next().unwrap_or_default();
    let range = telling(low, high).map(|(low, high)| time_range(low, high));
    let short =
        |range: &String| range.strip_suffix(&format!(" {unit}")).filter(|rest| !rest.contains(' ')).map(str::to_owned);
    range.map_or(median.clone(), |range| format!("{median} ({})", short(&range).unwrap_or(range)))
}

pub fn size_with_interval(Median { value: bytes, low, high }: Median) -> String {
    let [low, high] = [low, high].map(|bytes| bytes.map(|bytes| bytes / 1e6));
    let range = telling(low, high).map(|(low, high)| format!(" ({low:.0}-{high:.0})")).unwrap_or_default();
    if bytes < 1e6 { size(bytes as u64) } else { format!("{:.0} MB{range}", bytes / 1e6) }
}

/// What a run's own time is of.
pub fn wall_title(record: &Record) -> &'static str {
    match record.program().map(|subject| subject.until) {
        Some(Until::Load) => "the load",
        _ => "the whole program",
    }
}

struct Rows<'a> {
    columns: &'a [&'a Candidate],
    rows: Vec<Vec<String>>,
}

impl Rows<'_> {
    /// A row with nothing in it is left out.
    fn add(&mut self, title: &str, cell: impl Fn(&Candidate) -> Option<String>) {
        let cells: Vec<_> = self.columns.iter().map(|candidate| cell(candidate).unwrap_or_default()).collect();
        if cells.iter().any(|cell| !cell.is_empty()) {
            self.rows.push([vec![title.to_owned()], cells].concat());
        }
    }

    fn add_time(&mut self, title: &str, figure: impl Fn(&ProgramRun) -> f64) {
        self.add(title, |candidate| {
            Some(estimate(candidate, &figure)).filter(|found| found.ms > 0.0).map(time_with_interval)
        });
    }
}

fn tables(record: &Record, fill: impl Fn(&mut Rows, &SetUps)) -> Vec<Table> {
    let Some(set_ups) = SetUps::from_record(record) else { return Vec::new() };
    let table = |columns: &[&Candidate]| {
        let mut rows = Rows { columns, rows: Vec::new() };
        fill(&mut rows, &set_ups);
        Table::new([""].into_iter().chain(columns.iter().map(|candidate| &candidate.name[..])), rows.rows)
    };
    record.measured().collect::<Vec<_>>().chunks(MOST_COLUMNS).map(table).collect()
}

pub fn main(record: &Record) -> Vec<Table> {
    let models = model_names(record.measured());
    tables(record, |rows, set_ups| {
        rows.add_time(wall_title(record), |run| run.wall_ms);
        rows.add_time("in ONNX Runtime", ProgramRun::runtime_ms);
        for (index, activity) in ACTIVITIES.iter().enumerate() {
            rows.add_time(&format!("  {}", activity.trim_end_matches(" ONNX Runtime")), |run| run.time[index]);
        }
        for name in models.iter().take(if models.len() > 1 { MOST_MODELS } else { 0 }) {
            let all = |candidate: &Candidate| of_model(candidate, name, |model| Some(model.time.iter().sum()));
            rows.add(&format!("  {name}"), |candidate| all(candidate).map(time_with_interval));
        }
        if set_ups.measure == Measure::Call {
            rows.add_time("mean call", |run| run.value(Measure::Call));
        }
        rows.add_time("processor time", |run| run.cpu_ms);
        rows.add("peak memory", |candidate| {
            Some(size_with_interval(median_of(candidate, |run| run.peak_bytes as f64)))
        });
        if set_ups.measure == Measure::Memory {
            rows.add("memory at the end", |candidate| {
                Some(size_with_interval(median_of(candidate, |run| run.final_bytes as f64)))
            });
        }
        rows.add("provider", |candidate| Some(list(providers(candidate))));
        let gain = |candidate: &Candidate| {
            let gain = set_ups.gain(candidate);
            (candidate.name != set_ups.baseline.name && gain.low.is_some()).then(|| gain.times() + &gain.in_brackets())
        };
        rows.add(words::gain_title(set_ups.measure), gain);
        rows.add("outputs", |candidate| (candidate.name != set_ups.baseline.name).then(|| outputs(candidate)));
    })
}

fn outputs(candidate: &Candidate) -> String {
    let has_gaps = candidate.outputs.iter().any(|facts| !facts.not_compared.is_empty());
    match &candidate.agreement {
        None => "not compared".to_owned(),
        Some(found) if found.agrees && has_gaps => "partly compared".to_owned(),
        Some(_) => crate::explain::quality::cell(candidate),
    }
}

pub fn by_model(record: &Record) -> Vec<Table> {
    tables(record, |rows, _| {
        for name in model_names(record.measured()) {
            rows.add(name, |candidate| runs_of_model(candidate, name).next().map(|model| model.provider.clone()));
            for (index, activity) in ACTIVITIES.iter().enumerate().skip(1) {
                let all = |candidate: &Candidate| {
                    of_model(candidate, name, |model| Some(model.time[index]).filter(|&ms| ms > 0.0))
                };
                rows.add(&format!("  {activity}"), |candidate| all(candidate).map(time_with_interval));
            }
            rows.add("  mean warm call", |candidate| {
                of_model(candidate, name, |model| model.warm_call_ms()).map(time_with_interval)
            });
        }
    })
}
