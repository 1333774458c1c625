//! Which candidate is fastest, for which number of calls or under which load.

use super::decision::{Caveat, Decision};
use super::eligibility;
use super::reason::{Leaders, Reason, Stretch};
use super::tuned::WORTHWHILE;
use crate::analysis::{Compared, Payoff, Question, Row, Speedup, Verdict};
use crate::stats::FEWEST;
use crate::text::distinct;

pub fn decide(compared: &Compared) -> Decision {
    let groups = eligibility::groups(compared);
    let rows = groups.concat();
    let models = distinct(rows.iter().map(|row| &row.candidate.workload.model));
    let has_rivals = groups.iter().any(|rows| rows.len() > 1);
    let mut decision = match &groups[..] {
        _ if rows.len() == 1 || (models.len() > 1 && !has_rivals) => {
            Decision::for_row(compared, rows[0], Reason::OnlyCandidate)
        }
        _ if compared.record.rounds() < FEWEST => return Decision::none(compared, Reason::TooFewRounds),
        [rows] => by_number_of_calls(compared, rows),
        _ if has_rivals => by_load(compared, &groups),
        _ => by_items_a_second(compared, &rows),
    };
    if let [rows] = &groups[..] {
        decision.caveats.extend(padding(compared, rows));
    }
    decision
}

fn by_number_of_calls(compared: &Compared, rows: &[Row]) -> Decision {
    let ladder = ladder(compared, &worth_their_files(compared, rows));
    let (_, choice) = ladder[ladder.len() - 1];
    let others = compared.ranked(rows, Question::Steady).into_iter().filter(|row| row.index != choice.index);
    let (slower, level): (Vec<_>, Vec<_>) = others.partition(|&row| compared.beats(choice, row, Question::Steady));
    let (start_later, tied): (Vec<_>, Vec<_>) =
        level.into_iter().partition(|&row| compared.beats(choice, row, Question::FirstResult));

    let reason = if ladder.len() > 1 {
        let step = |&(from, row): &(u64, Row)| Stretch { candidate: row.name().to_owned(), from };
        Reason::BreakEven { steps: ladder.iter().map(step).collect() }
    } else if let Some(&next) = slower.first() {
        Reason::FasterWarm { than: next.name().to_owned(), speedup: compared.compare(next, choice).steady }
    } else if !start_later.is_empty() {
        Reason::StartsSooner
    } else {
        let among = rows.iter().map(|row| row.name().to_owned()).collect();
        return Decision::none(compared, Reason::NoDifference { among });
    };
    Decision::for_row(compared, choice, reason).tied_with(&tied)
}

/// Leaves out each row whose model epbench made, unless it is clearly faster than the best rows that need no new file.
fn worth_their_files<'a>(compared: &Compared, rows: &[Row<'a>]) -> Vec<Row<'a>> {
    let plain: Vec<_> = rows.iter().copied().filter(|row| !row.candidate.has_a_made_model()).collect();
    let wins = |row: Row, question| {
        let best = compared.leader(&plain, question);
        compared.beats(row, best, question) && best.time(question) >= WORTHWHILE * row.time(question)
    };
    let is_worth_it = |&row: &Row| {
        !row.candidate.has_a_made_model() || wins(row, Question::Steady) || wins(row, Question::FirstResult)
    };
    rows.iter().copied().filter(|row| plain.is_empty() || is_worth_it(row)).collect()
}

/// Whom to use from which number of calls on. From the quickest to start, each step is to the row that is clearly
/// faster once warm and overtakes first.
pub fn ladder<'a>(compared: &Compared, rows: &[Row<'a>]) -> Vec<(u64, Row<'a>)> {
    let mut ladder = vec![(1, compared.leader(rows, Question::FirstResult))];
    for _ in rows {
        let (from, current) = ladder[ladder.len() - 1];
        let overtakes = |&row: &Row<'a>| {
            let even = compared.compare(current, row).break_even;
            let pays_off = matches!(even.status, Payoff::After | Payoff::Always);
            (pays_off && compared.beats(row, current, Question::Steady)).then_some((even.runs?, row))
        };
        let Some((calls, next)) = rows.iter().filter_map(overtakes).min_by_key(|(calls, _)| *calls) else { break };
        // A step counts only for a row that clearly starts sooner, and if it is not a sliver.
        if compared.beats(current, next, Question::FirstResult) && calls > from + from / 4 {
            ladder.push((calls, next));
        } else {
            ladder.pop();
            ladder.push((from, next));
        }
    }
    ladder
}

fn padding(compared: &Compared, rows: &[Row]) -> Option<Caveat> {
    let (plain, twin) = compared.best_padded(rows)?;
    let original = rows.iter().find(|row| twin.candidate.pads == Some(row.index))?;
    let starts_later = compared.beats(plain, twin, Question::FirstResult);
    let from = if starts_later { compared.compare(plain, twin).break_even.runs } else { None };
    compared
        .beats(twin, plain, Question::Steady)
        .then(|| Caveat::PaddingWins { candidate: original.name().to_owned(), from })
}

fn by_load(compared: &Compared, groups: &[Vec<Row>]) -> Decision {
    let leaders = |rows: &Vec<Row>| {
        let mut unbeaten = compared.unbeaten(rows, Question::Steady);
        unbeaten.sort_by_key(|row| row.index);
        if rows.len() > 1 && unbeaten.len() == rows.len() {
            unbeaten.clear();
        }
        let leaders = unbeaten.iter().map(|row| row.candidate.label()).collect();
        Leaders { workload: rows[0].candidate.workload.clone(), leaders }
    };
    let loads: Vec<_> = groups.iter().map(leaders).collect();
    let has_one_winner = loads.iter().all(|load| load.leaders.len() == 1 && load.leaders == loads[0].leaders);
    let reason = Reason::ByLoad { loads };
    if has_one_winner {
        Decision::for_row(compared, compared.leader(&groups[0], Question::Steady), reason)
    } else {
        Decision::none(compared, reason)
    }
}

/// One candidate under several loads.
fn by_items_a_second(compared: &Compared, rows: &[Row]) -> Decision {
    let mut rows = rows.to_vec();
    rows.sort_by(|a, b| b.items_per_second().total_cmp(&a.items_per_second()));
    let risk = compared.risk().steady / rows.len() as f64;
    let best = rows.remove(0);
    rows.retain(|row| {
        Speedup::from_pairs(best.item_rates().into_iter().zip(row.item_rates()), risk).verdict != Verdict::Faster
    });
    Decision::for_row(compared, best, Reason::MostItems).tied_with(&rows)
}
