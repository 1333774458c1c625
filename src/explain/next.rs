//! The commands to run next.

use super::part::{Part, find_row};
use super::program;
use crate::decide::{Caveat, Decision, Reason};
use crate::flags::repeat::{self, again};
use crate::provider::{BASE, Provider};
use crate::record::{Goal, Job, Measure, Record, Subject, Trial};
use crate::text::{Message, as_flag, counted};

fn say(words: &str, command: String) -> Option<Message> {
    Some(Message::from(words).command(command))
}

/// Gives the command that completes this measurement, or that searches on from it.
pub fn step(decision: &Decision, parts: &[Part]) -> Option<Message> {
    let record = &parts[0].record;
    match (&decision.reason, &record.job) {
        (Reason::NothingMeasured | Reason::NoneEligible | Reason::TooSlow | Reason::NoRate, _) => None,
        (Reason::NoOriginal | Reason::NoBaseline, _) => {
            let original = record.replayed().map_or(BASE.name, |seen| Provider::short_name(&seen.provider));
            say("To measure that too:", again(record, &[["ep", original]], &[]))
        }
        (Reason::TooFewRounds, _) => say("To measure enough:", again(record, &[["rounds", "5"]], &["budget"])),
        (_, Job::Tune(_)) => confirm_the_leader(decision, record).or_else(|| larger_budget(decision, record)),
        _ if decision.may_be_faster() => {
            say("To measure more:", again(record, &[["rounds", &(3 * record.rounds()).to_string()]], &["budget"]))
        }
        (_, Job::Compare) if record.subject != Subject::Model => None,
        (_, job) => {
            let row = find_row(parts, decision.choice.as_ref().unwrap_or(&decision.baseline))?;
            let goal = job.slo().map(|_| Goal::Throughput);
            say("To search for faster settings:", repeat::tune(record, goal, row.candidate))
        }
    }
}

/// A search on a program that has tried everything need not be repeated to settle its leader.
fn confirm_the_leader(decision: &Decision, record: &Record) -> Option<Message> {
    let is_for_time = matches!(record.program()?.measure, Measure::Time | Measure::Call);
    let name = decision.caveats.iter().find_map(|caveat| match caveat {
        Caveat::MayBeFaster { candidates, .. } => candidates.first(),
        _ => None,
    })?;
    if !is_for_time || Trial::count_untried(&record.tuning()?.trials) > 0 {
        return None;
    }
    let leader = record.candidates.iter().find(|candidate| candidate.name == *name)?;
    say("To measure only that, for longer:", repeat::compare_program(record, &leader.spec))
}

fn larger_budget(decision: &Decision, record: &Record) -> Option<Message> {
    let (untried, budget) = decision.caveats.iter().find_map(|caveat| match *caveat {
        Caveat::BudgetTooSmall { untried, enough_ms } => Some((untried, as_flag(enough_ms))),
        _ => None,
    })?;
    let lacks = if untried > 0 { counted(untried, "more setting") } else { "a full confirmation".to_owned() };
    say(
        &format!("The budget had no room for {lacks}. To search for longer:"),
        again(record, &[["budget", &budget]], &[]),
    )
}

/// Gives the command that takes a choice to the user's program.
pub fn last_step(decision: &Decision, record: &Record) -> Option<Message> {
    decision.choice.as_ref()?;
    match &record.subject {
        Subject::Capture(seen) if record.job.slo().is_none() => say(
            "To measure the program itself, give its whole command after --:",
            repeat::on_the_program(record, &seen.program),
        ),
        Subject::Program(_) if let Some(choice) = program::chosen(decision, record) => {
            say("To run it in that way, with no change to its source:", repeat::with(record, &choice.spec))
        }
        Subject::Program(_) if record.job == Job::Compare && !decision.may_be_faster() => {
            say("To search for better settings:", repeat::tune_program(record))
        }
        _ => None,
    }
}
