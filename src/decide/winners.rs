//! Which candidate has the least total time at which number of calls.

use serde::Serialize;

use super::eligibility;
use crate::analysis::comparison::break_even::Race;
use crate::analysis::comparison::compared::{Compared, Row};
use crate::analysis::comparison::pair::Question;
use crate::record::Workload;

const DECADES: u32 = 7;

/// A range of numbers of calls with one outcome.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Stretch {
    pub workload: Workload,
    pub from: u64,
    /// `None`: unbounded.
    pub to: Option<u64>,
    /// `None`: undecided.
    pub winner: Option<String>,
}

pub fn by_number_of_calls(compared: &Compared) -> Vec<Stretch> {
    let contested = eligibility::groups(compared).into_iter().filter(|rows| rows.len() > 1);
    contested.flat_map(|rows| for_one_load(compared, &rows)).collect()
}

fn for_one_load(compared: &Compared, rows: &[Row]) -> Vec<Stretch> {
    // A lead counts only for a row that has won a verdict, so that trying hundreds of counts adds
    // no chance of a false winner.
    let race = |row: Row<'_>, other: Row<'_>| {
        [Question::FirstResult, Question::Steady].iter().any(|&question| compared.beats(row, other, question))
    };
    let races: Vec<Option<Vec<Race>>> = rows
        .iter()
        .map(|&row| {
            let others = rows.iter().filter(|other| other.index != row.index);
            others
                .map(|&other| race(row, other).then(|| Race::new(other.figures, row.figures, compared.risk().steady)))
                .collect()
        })
        .collect();
    // Every count with two significant digits.
    let counts = (1..10).chain((0..DECADES).flat_map(|decade| (10..100).map(move |digits| digits * 10u64.pow(decade))));
    let mut stretches: Vec<Stretch> = Vec::new();
    for count in counts {
        let leads = |races: &Vec<Race>| races.iter().all(|race| race.lead(count).low().is_some_and(|lead| lead > 0.0));
        let winner =
            races.iter().position(|races| races.as_ref().is_some_and(leads)).map(|place| rows[place].name().to_owned());
        if stretches.last().is_none_or(|last| last.winner != winner) {
            if let Some(last) = stretches.last_mut() {
                last.to = Some(count - 1);
            }
            stretches.push(Stretch { workload: rows[0].candidate.workload.clone(), from: count, to: None, winner });
        }
    }
    stretches
}
