//! Each candidate against the baseline, in sentences: the field `verdict`, and the library's function of that name.

use super::card;
use crate::analysis::{Compared, Question, Row, Verdict};
use crate::decide::{Exclusion, eligibility};
use crate::text::{about, time};

pub fn lines(compared: &Compared) -> Vec<String> {
    let record = &compared.record;
    let mut lines: Vec<_> = card::unmeasured(record).iter().map(ToString::to_string).collect();
    for row in compared.rows() {
        let fault = match eligibility::exclusion(row.candidate, &record.candidates) {
            Some(Exclusion::OutputsDiffer) => "gives different outputs",
            Some(Exclusion::LosesAccuracy) => "loses too much quality",
            Some(Exclusion::NoOriginal | Exclusion::NotCompared) => "was not compared with the original",
            Some(Exclusion::Padded) | None => continue,
        };
        lines.push(format!("{} {fault} and is not recommended, whatever its speed.", row.name()));
    }
    for rows in eligibility::groups(compared) {
        if let [only] = rows[..] {
            let [start, warm] = [Question::FirstResult, Question::Steady].map(|question| time(only.time(question)));
            lines.push(format!("{} takes {start} to its first result, and {warm} for a warm call.", only.name()));
        }
        for &row in &rows[1..] {
            let questions = [Question::FirstCall, Question::FirstResult, Question::Steady];
            let answers = questions.map(|question| answer(compared, [rows[0], row], question));
            let titled = ["First call", "First result", "Warm call"].into_iter().zip(answers);
            lines.extend(titled.map(|(title, answer)| format!("{title}: {answer}")));
        }
    }
    if compared.rows().is_empty() {
        lines.push("Nothing could be measured.".to_owned());
    }
    lines
}

fn answer(compared: &Compared, rows: [Row; 2], question: Question) -> String {
    let ranked = compared.ranked(&rows, question);
    let pair = compared.compare(ranked[1], ranked[0]);
    let best = &pair.candidate;
    let other = &pair.baseline;
    let speedup = pair.speedup(question);
    let faster = format!("{best} is {} faster than {other}{}.", speedup.times(), speedup.in_brackets());
    match pair.break_even.runs {
        _ if speedup.verdict != Verdict::Faster => {
            format!("undecided between {} and {}.", rows[0].name(), rows[1].name())
        }
        Some(calls @ 2..) if question == Question::Steady => {
            format!("{faster} It pays off after about {} calls.", about(calls))
        }
        _ => faster,
    }
}
