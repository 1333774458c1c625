//! Every comparison in a sentence: the field `verdict`, and the library's function of that name.

use super::words::load_title;
use crate::analysis::comparison::break_even::{BreakEven, Payoff};
use crate::analysis::comparison::compared::{Compared, Row};
use crate::analysis::comparison::pair::Question;
use crate::analysis::comparison::speedup::Speedup;
use crate::decide::eligibility::{self, Exclusion};
use crate::decide::winners::Stretch;
use crate::stats;
use crate::text::units::{self, about, time};
use crate::text::{Message, list};

pub fn lines(compared: &Compared, winners: &[Stretch]) -> Vec<String> {
    let mut lines: Vec<_> = super::card::unmeasured(&compared.record).iter().map(Message::to_string).collect();
    let groups = compared.groups();
    if groups.is_empty() {
        lines.push("Nothing could be measured.".to_owned());
    }
    let workloads: Vec<_> = groups.iter().map(|(workload, _)| *workload).collect();
    for (workload, rows) in &groups {
        let title = load_title(workload, &workloads, ", ");
        let heading = |line: String| if groups.len() > 1 { format!("{title}: {line}") } else { line };
        let mut sound = Vec::new();
        for &row in rows {
            let mut exclude =
                |fault| lines.push(format!("{} {fault} and is not recommended, whatever its speed.", row.name()));
            match eligibility::exclusion(row.candidate, &compared.record.candidates) {
                Some(Exclusion::OutputsDiffer) => exclude("gives different outputs"),
                Some(Exclusion::LosesAccuracy) => exclude("loses too much accuracy"),
                Some(Exclusion::NoOriginal | Exclusion::NotCompared) => exclude("was not compared with the original"),
                Some(Exclusion::Padded) => {}
                None => sound.push(row),
            }
        }
        match sound[..] {
            [] => {}
            [only] if groups.len() > 1 => lines.push(heading(format!(
                "{} per call, {} items a second.",
                time(only.time(Question::Steady)),
                units::figure(only.items_per_second())
            ))),
            [only] => lines.push(alone(only)),
            _ if groups.len() > 1 => {
                lines.push(heading(format!("once warm, {}", answer(compared, &sound, Question::Steady))))
            }
            _ => {
                lines.push(format!("The first call alone: {}", answer(compared, &sound, Question::FirstCall)));
                lines.push(format!(
                    "From program start to the first answer: {}",
                    answer(compared, &sound, Question::FirstResult)
                ));
                let changing =
                    if sound[0].candidate.model.ranges.is_empty() { "" } else { ", with a new size for each call" };
                lines.push(format!("Once warm{changing}: {}", answer(compared, &sound, Question::Steady)));
                lines.extend(by_count(winners));
            }
        }
        lines.extend(padding(compared, &sound).map(heading));
    }
    lines
}

/// What the padded twins of these rows gain.
fn padding(compared: &Compared, rows: &[Row]) -> Option<String> {
    let steady = |row: &Row| row.time(Question::Steady);
    let (plain, twin) = compared.best_padded(rows)?;
    let pairs: Vec<_> = rows.iter().filter_map(|row| Some((*row, compared.padded_twin(*row)?))).collect();
    let sizes = plain.candidate.model.largest_sizes();
    let times = pairs
        .iter()
        .map(|(row, twin)| format!("{} takes {} instead of {}", row.name(), time(steady(twin)), time(steady(row))));
    let outcome = match compared.beats(twin, plain, Question::Steady) {
        true => format!("So {}", answer(compared, &[plain, twin], Question::Steady)),
        false => format!("No padded row is clearly faster than {}.", plain.name()),
    };
    Some(format!("Padded to {sizes}, {}. {outcome}", list(times)))
}

fn alone(row: Row) -> String {
    let (start, steady) = (time(row.time(Question::FirstResult)), time(row.time(Question::Steady)));
    format!(
        "{} takes {start} from program start to the first answer, and {steady} per call once warm. There is nothing \
         to compare it with.",
        row.name()
    )
}

fn answer(compared: &Compared, rows: &[Row], question: Question) -> String {
    let mut others = compared.ranked(rows, question);
    let best = others.remove(0);
    let (beaten, level): (Vec<Row>, Vec<Row>) =
        others.iter().partition(|&&other| compared.beats(best, other, question));
    let Some(&against) = beaten.iter().find(|row| row.index == rows[0].index).or(beaten.first()) else {
        let few = best.figures.processes.len() < stats::FEWEST;
        return if few {
            format!("undecided; a verdict needs at least {} rounds.", stats::FEWEST)
        } else {
            "undecided, no clear difference.".to_owned()
        };
    };
    let comparison = compared.compare(against, best);
    let mut text = format!("{} is {}", best.name(), faster(comparison.speedup(question), against.name()));
    if !level.is_empty() {
        text += &format!("; against {} it is undecided", list(level.iter().map(|row| row.name())));
    }
    text.push('.');
    if question == Question::Steady {
        text += &format!(" {}", payoff(comparison.break_even, "It"));
        text.extend(
            comparison
                .first_ever_break_even
                .filter(|even| even.runs != comparison.break_even.runs)
                .map(|even| format!(" {}", payoff(even, "From a first-ever start, with empty caches, it"))),
        );
    }
    text
}

fn faster(speedup: Speedup, other: &str) -> String {
    format!("{} faster than {other}{}", speedup.times(), speedup.in_brackets())
}

fn payoff(even: BreakEven, subject: &str) -> String {
    let range = match (even.low.map(about), even.bound().map(about)) {
        (Some(low), Some(high)) => format!("{low}-{high}"),
        (low, _) => format!("at least {}, with no upper bound", low.unwrap_or_else(|| "1".to_owned())),
    };
    match (even.status, even.runs) {
        (Payoff::Always, _) => format!("{subject} is ahead from the first inference."),
        (Payoff::After, Some(1)) => format!("{subject} probably pays off from the first inference ({range})."),
        (Payoff::After, Some(runs)) => format!("{subject} pays off after about {} inferences ({range}).", about(runs)),
        _ => "Whether that pays off is undecided: its mean is not lower.".to_owned(),
    }
}

fn by_count(winners: &[Stretch]) -> Option<String> {
    let decided: Vec<_> = winners.iter().filter_map(|stretch| Some((stretch.winner.as_ref()?, stretch))).collect();
    let ranges = decided.iter().map(|(winner, stretch)| match (stretch.from, stretch.to) {
        (1, None) => format!("{winner} at any number of inferences"),
        (1, Some(1)) => format!("{winner} for a single inference"),
        (1, Some(to)) => format!("{winner} up to {} inferences", about(to)),
        (from, None) => format!("{winner} from {} inferences", about(from)),
        (from, Some(to)) => format!("{winner} from {} to {}", about(from), about(to)),
    });
    let otherwise = if decided.len() < winners.len() { "; otherwise undecided" } else { "" };
    (!decided.is_empty()).then(|| format!("Least total time: {}{otherwise}.", ranges.collect::<Vec<_>>().join(", ")))
}
