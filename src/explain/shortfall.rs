//! What a run was too short for, and what would give it.

use crate::analysis::RowPair;
use crate::analysis::comparison::compared::Compared;
use crate::analysis::comparison::speedup::Verdict;
use crate::analysis::comparison::stopping::NEGLIGIBLE;
use crate::analysis::figures::FEWEST_FOR_P99;
use crate::record::{Ending, Subject};
use crate::stats::{self, FEWEST, log};
use crate::text::{Millis, as_flag, counted, percent, roughly};

/// Three rounds give an interval, and five one that says something.
const USEFUL_ROUNDS: usize = 5;
const MOST_ROUNDS: usize = 200;

/// The budget that would give the verdict that this one could not.
pub fn rounds(compared: &Compared) -> Option<String> {
    let rounds = compared.record.rounds();
    let round_ms = round_ms(compared)?;
    let lacks =
        if compared.comparisons.is_empty() && compared.record.program().is_none() { "an interval" } else { "a choice" };
    let had = counted(rounds, "round");
    let round = roughly(round_ms);
    // A program's budget also holds the checks before its rounds, and its models share it.
    let checks = usize::from(compared.record.subject != Subject::Model);
    let models = compared.record.replayed().map_or(1, |seen| seen.models.max(1));
    let enough = flag((USEFUL_ROUNDS + checks) * models, round_ms);
    (rounds < FEWEST)
        .then(|| format!("The budget allowed {had} of {round}, too few for {lacks}; {enough} allows {USEFUL_ROUNDS}."))
}

/// The budget that would decide the closest call.
pub fn decision(compared: &Compared) -> Option<String> {
    let round_ms = round_ms(compared)?;
    if compared.record.rounds() < FEWEST {
        return None;
    }
    let undecided = compared.comparisons.iter().filter(|pair| pair.steady.verdict == Verdict::Undecided);
    let (needed, pair) = undecided
        .filter_map(|pair| Some((rounds_to_decide(compared, pair)?, pair)))
        .min_by_key(|(needed, _)| *needed)?;
    let size = percent((100.0 * pair.steady.speedup.ln().abs().exp_m1()).round() / 100.0);
    let RowPair { baseline, candidate, .. } = pair;
    let budget = flag(needed, round_ms);
    Some(format!("If the {size} between {baseline} and {candidate} is real, {budget} should show it."))
}

/// `None` unless the budget ended the run.
fn round_ms(Compared { record, .. }: &Compared) -> Option<Millis> {
    let wall_ms: Millis = record.measured().flat_map(|candidate| &candidate.rounds).map(|round| round.wall_ms).sum();
    (record.ending == Ending::Budget && wall_ms > 0.0).then(|| wall_ms / record.rounds().max(1) as f64)
}

/// Gives the budget for so many rounds. It has a tenth to spare, since a round that might run over is not begun.
fn flag(rounds: usize, round_ms: Millis) -> String {
    format!("--budget {}", as_flag(1.1 * rounds as f64 * round_ms))
}

/// Gives the number of rounds at which the difference that was seen would be half again as large as its margin.
fn rounds_to_decide(compared: &Compared, RowPair { pair, steady, .. }: &RowPair) -> Option<usize> {
    let size = Some(steady.speedup.ln().abs()).filter(|size| *size > NEGLIGIBLE.ln())?;
    let [baseline, candidate] = [pair.0, pair.1].map(|index| compared.figures[index].as_ref());
    let pairs = baseline?.processes.iter().zip(&candidate?.processes);
    let ratios: Vec<_> = pairs.map(|(baseline, candidate)| log(baseline.steady) - log(candidate.steady)).collect();
    let from = (ratios.len() + 1).max(USEFUL_ROUNDS);
    let alpha = compared.risk().steady / 2.0;
    (from..=MOST_ROUNDS).find(|&rounds| 1.5 * stats::reach_with(rounds, &ratios, alpha) <= size)
}

pub fn p99(compared: &Compared) -> Option<String> {
    let mut rows = compared.rows();
    rows.retain(|row| row.figures.latency.p99.is_none());
    let fewest = rows.iter().map(|row| row.figures.latency.samples).min()?;
    let gap_ms = compared.record.settings.gap_ms.unwrap_or(0.0);
    let calls = FEWEST_FOR_P99 + 1;
    let ms: Millis = rows.iter().map(|row| calls as f64 * (row.figures.latency.mean + gap_ms)).sum();
    let cost = if ms > 10_000.0 { format!(", in about {}", roughly(ms)) } else { String::new() };
    let who = match &rows[..] {
        [only] => format!("{} has", only.name()),
        _ => "some rows have".to_owned(),
    };
    Some(format!("A p99 needs {FEWEST_FOR_P99} calls, and {who} only {fewest}; --calls {calls} makes them{cost}."))
}
