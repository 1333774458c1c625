//! One sentence that says what to use and when, and which row and question decide it.

use super::break_even::Payoff;
use super::compare::Question;
use super::compared::{Compared, Row};
use super::nvidia::unmeasured_card;
use super::shipping;
use super::speedup::{Speedup, Verdict};
use super::verdict::{about, title};
use crate::provider::Class;
use crate::record::Workload;
use crate::stats;
use crate::text::units::{figure, time};
use crate::text::{distinct, list, list_some};

pub struct Recommendation {
    pub sentence: String,
    pub reasons: Vec<String>,
    /// The row whose slowness needs explaining, and where it is slow.
    pub hinge: Option<(usize, Question)>,
}

/// Who to use from which number of inferences on.
type Ladder<'a> = Vec<(u64, Row<'a>)>;

pub fn of(compared: &Compared) -> Recommendation {
    let mut groups = compared.groups();
    groups.iter_mut().for_each(|(_, rows)| rows.retain(|row| !row.candidate.disagrees() && !row.is_padded()));
    groups.retain(|(_, rows)| !rows.is_empty());
    let (advice, hinge) = match &groups[..] {
        [] if compared.rows().is_empty() => {
            ("Nothing can be recommended, since nothing could be measured".to_owned(), None)
        }
        [] => ("Use none of these, since none gives the expected outputs".to_owned(), None),
        _ if compared.rows().iter().all(|row| row.candidate.model.conversion.is_some()) => {
            ("epbench cannot tell what to ship without the original beside it: add --ep cpu".to_owned(), None)
        }
        [(_, rows)] if shipping::is_asked(&compared.record) && (rows.len() == 1 || has_rounds_enough(rows)) => {
            return to_ship(compared, rows);
        }
        [(_, rows)] => {
            (for_one(compared, rows) + &with_padding(compared, rows).unwrap_or_default(), hinge(compared, rows))
        }
        _ => (for_several(compared, &groups), None),
    };
    Recommendation { sentence: ended(compared, advice), reasons: Vec::new(), hinge }
}

/// With its full stop, or with the card that was left out.
pub fn ended(compared: &Compared, advice: String) -> String {
    let card = unmeasured_card(&compared.record).map(|line| format!("; but t{}", &line[1..]));
    advice + card.as_deref().unwrap_or(".")
}

fn has_rounds_enough(rows: &[Row]) -> bool {
    rows[0].figures.processes.len() >= stats::FEWEST
}

fn to_ship(compared: &Compared, rows: &[Row]) -> Recommendation {
    let (chosen, mut all) = (shipping::choice(compared, rows), compared.rows());
    all.retain(|row| !row.is_padded());
    let advice = format!("Ship {}: {}", name(chosen), shipping::why(compared, chosen, rows, &all));
    let mut reasons = shipping::reasons(compared, chosen.candidate);
    if let [(_, first), .., (from, last)] = ladder(compared, rows)[..] {
        let start =
            format!("For fewer than about {} inferences a start, {} takes less time.", about(from), name(first));
        reasons.extend((last.index == chosen.index).then_some(start));
    }
    Recommendation { sentence: ended(compared, advice), reasons, hinge: None }
}

/// With what its figures take for granted.
pub fn name(row: Row) -> String {
    let is_software = row.candidate.device.as_ref().is_some_and(|device| device.software);
    let remarks =
        [(row.candidate.on_device, " (with your data kept on the device)"), (is_software, " (a software device)")];
    remarks.into_iter().filter(|(applies, _)| *applies).fold(row.name().to_owned(), |name, (_, remark)| name + remark)
}

fn for_one(compared: &Compared, rows: &[Row]) -> String {
    if let [only] = rows {
        let why = if compared.rows().iter().any(|row| row.candidate.disagrees()) {
            "gives the right outputs"
        } else {
            "was measured"
        };
        return format!("Use {}, the only candidate that {why}", name(*only));
    }
    if !has_rounds_enough(rows) {
        return format!("Measure again with at least {} rounds: fewer cannot say what to use", stats::FEWEST);
    }
    let ladder = ladder(compared, rows);
    let (_, last) = ladder[ladder.len() - 1];
    let others = || rows.iter().copied().filter(move |row| row.index != last.index);
    let level: Vec<_> = others().filter(|&row| !compared.beats(last, row, Question::Steady)).collect();
    let starts_later = |&row: &Row| compared.beats(last, row, Question::FirstResult);
    let ties = list(level.iter().filter(|row| !starts_later(row)).map(|row| row.name()));
    let or_tied =
        if ties.is_empty() { String::new() } else { format!(" (or {ties}: once warm, no difference is clear)") };
    if ladder.len() > 1 {
        let steps =
            ladder.windows(2).map(|pair| format!("{} for fewer than about {}", name(pair[0].1), about(pair[1].0)));
        let steps: Vec<_> =
            steps.enumerate().map(|(place, step)| step + if place == 0 { " inferences a start" } else { "" }).collect();
        return format!("Use {}, and {} beyond{or_tied}", steps.join(", "), name(last));
    }
    let slower = others().filter(|&row| compared.beats(last, row, Question::Steady));
    match slower.min_by(|a, b| a.time(Question::Steady).total_cmp(&b.time(Question::Steady))) {
        Some(next) => {
            let speedup = compared.compare(next, last).steady.times();
            let start = if starts_later(&next) { "and starts sooner" } else { "and its start is not clearly slower" };
            let start =
                if compared.beats(next, last, Question::FirstResult) { "though it starts later" } else { start };
            format!("Use {}{or_tied}: it is {speedup} as fast as {} once warm, {start}", name(last), next.name())
        }
        None if level.iter().any(starts_later) => {
            let or = if ties.is_empty() { String::new() } else { format!(" or {ties}") };
            format!("Use {}{or}: it starts sooner, and no other is clearly faster once warm", name(last))
        }
        None => format!(
            "Use whichever is easier of {}: no difference is clear",
            list_some(rows.iter().map(|row| row.name()))
        ),
    }
}

/// From the quickest to start, each step is to the row that is clearly faster once warm and overtakes first.
fn ladder<'a>(compared: &Compared, rows: &[Row<'a>]) -> Ladder<'a> {
    let mut ladder = vec![(1, compared.leader(rows, Question::FirstResult))];
    for _ in rows {
        let (from, current) = ladder[ladder.len() - 1];
        let overtakes = |row: &Row<'a>| {
            let even = compared.compare(current, *row).break_even;
            let is_faster = compared.beats(*row, current, Question::Steady)
                && matches!(even.status, Payoff::After | Payoff::Always);
            is_faster.then_some((even.runs?, *row))
        };
        let Some((runs, next)) = rows.iter().filter_map(overtakes).min_by_key(|(runs, _)| *runs) else { break };
        // A stretch counts only for a row that clearly starts sooner, and if it is not a sliver.
        if compared.beats(current, next, Question::FirstResult) && runs > from + from / 4 {
            ladder.push((runs, next));
        } else {
            ladder.pop();
            ladder.push((from, next));
        }
    }
    ladder
}

fn with_padding(compared: &Compared, rows: &[Row]) -> Option<String> {
    let (plain, twin) =
        compared.best_padded(rows).filter(|&(plain, twin)| compared.beats(twin, plain, Question::Steady))?;
    let original = rows.iter().find(|row| twin.candidate.pads == Some(row.index))?;
    let runs =
        compared.compare(plain, twin).break_even.runs.filter(|_| compared.beats(plain, twin, Question::FirstResult));
    let beyond = runs.map(|runs| format!(" beyond about {} inferences a start", about(runs))).unwrap_or_default();
    Some(format!(
        "; or, if you can pad inputs to {}, {}{beyond}",
        original.candidate.model.largest_sizes(),
        name(*original)
    ))
}

/// An accelerator that loses once warm, or else the row that starts too slowly to win at once.
fn hinge(compared: &Compared, rows: &[Row]) -> Option<(usize, Question)> {
    let loses = |row: Row, question| rows.iter().any(|&other| compared.beats(other, row, question));
    let warm = compared.leader(rows, Question::Steady);
    let accelerators =
        || rows.iter().copied().filter(|row| matches!(row.candidate.setup.device.class, Class::Gpu | Class::Npu));
    match ladder(compared, rows).get(1) {
        Some((_, row)) => Some((row.index, Question::FirstResult)),
        None if rows.len() == 1 => Some((warm.index, Question::FirstResult)),
        None => accelerators().find_map(|row| {
            let on_the_cpu = |other: &Row| {
                other.candidate.setup.device.class == Class::Cpu && compared.beats(*other, row, Question::Steady)
            };
            let question = if rows.iter().any(on_the_cpu) { Question::Steady } else { Question::FirstResult };
            loses(row, question).then_some((row.index, question))
        }),
    }
}

fn for_several(compared: &Compared, groups: &[(&Workload, Vec<Row>)]) -> String {
    if groups.iter().all(|(_, rows)| rows.len() == 1) {
        return for_loads(compared, groups);
    }
    // Those that no other beats, unless that is all of them.
    let unbeaten = |rows: &[Row]| {
        let is_unbeaten = |row: &&Row| !rows.iter().any(|&other| compared.beats(other, **row, Question::Steady));
        let labels: Vec<_> = rows.iter().filter(is_unbeaten).map(|row| row.candidate.label()).collect();
        (labels.len() < rows.len().max(2)).then(|| labels.join(" or "))
    };
    let leaders: Vec<_> = groups.iter().map(|(workload, rows)| (unbeaten(rows), workload)).collect();
    let places = |wanted: &Option<String>| {
        let own: Vec<_> = leaders.iter().filter(|(leader, _)| leader == wanted).collect();
        let titles = own.iter().map(|(_, workload)| title(workload, groups).replace(", ", " with "));
        if own.len() == leaders.len() { "every load".to_owned() } else { list_some(titles) }
    };
    let decided = distinct(leaders.iter().filter_map(|(leader, _)| leader.clone()));
    let uses: Vec<_> =
        decided.into_iter().map(|leader| format!("{leader} for {}", places(&Some(leader.clone())))).collect();
    match (uses.is_empty(), leaders.iter().any(|(leader, _)| leader.is_none())) {
        (true, _) => "Use whichever is easier: once warm, no difference is clear under any load".to_owned(),
        (false, false) => format!("Once warm, use {}", uses.join(", and ")),
        (false, true) => {
            format!("Once warm, use {}; for {} no difference is clear", uses.join(", and "), places(&None))
        }
    }
}

/// One candidate under several loads, or on several models.
fn for_loads(compared: &Compared, groups: &[(&Workload, Vec<Row>)]) -> String {
    let rows: Vec<_> = groups.iter().map(|(_, rows)| rows[0]).collect();
    let (label, named) = (rows[0].candidate.label(), |row: &Row| title(&row.candidate.workload, groups));
    let best = rows
        .iter()
        .fold(rows[0], |best, &row| if row.items_per_second() > best.items_per_second() { row } else { best });
    if distinct(rows.iter().map(|row| &row.candidate.workload.model)).len() > 1 {
        let times = rows.iter().map(|row| format!("{} on {}", time(row.time(Question::Steady)), named(row)));
        return format!("Use {label}, the only candidate here; a warm call takes {}", list_some(times));
    }
    let is_behind = |row: &&Row| {
        let pairs = best.item_rates().into_iter().zip(row.item_rates());
        Speedup::of(pairs, compared.risk().steady / rows.len() as f64).verdict == Verdict::Faster
    };
    let level = list_some(rows.iter().filter(|row| row.index != best.index && !is_behind(row)).map(named));
    let or = if level.is_empty() { String::new() } else { format!(", though it is not clearly ahead of {level}") };
    format!(
        "For the most items a second, about {}, use {label} with {}{or}",
        figure(best.items_per_second()),
        named(&best)
    )
}
