//! The one command to run next.

use super::part::{Part, find_row};
use crate::decide::{Caveat, Decision, Reason};
use crate::flags::repeat::{self, again};
use crate::provider::{BASE, Provider};
use crate::record::{Goal, Job};
use crate::text::{Message, as_flag, counted, distinct};

pub fn step(decision: &Decision, parts: &[Part]) -> Option<Message> {
    let record = &parts[0].record;
    let say = |words: &str, command| Some(Message::from(words).command(command));
    let own = record.replayed.as_ref().map_or(BASE.name, |seen| Provider::short_name(&seen.provider));
    let too_small = decision.caveats.iter().find_map(|caveat| match *caveat {
        Caveat::BudgetTooSmall { untried, enough_ms } => Some((untried, as_flag(enough_ms))),
        _ => None,
    });
    match (&decision.reason, record.job()) {
        (Reason::NothingMeasured | Reason::NoneEligible | Reason::TooSlow | Reason::NoRate, _) => None,
        (Reason::NoOriginal | Reason::NoBaseline, _) => say("To measure that too:", again(record, &[["ep", own]], &[])),
        _ if let Some(seen) = record.replayed.as_ref().filter(|_| decision.is_unlike_the_program()) => say(
            "To measure the program itself, give its whole command after --:",
            repeat::on_the_program(record, &seen.program),
        ),
        (Reason::TooFewRounds, _) => say("To measure enough:", again(record, &[["rounds", "5"]], &["budget"])),
        _ if record.tuning.is_none() && decision.may_be_faster() => {
            say("To measure more:", again(record, &[["rounds", &(3 * record.rounds()).to_string()]], &["budget"]))
        }
        (_, Job::Tune(_) | Job::Program) => {
            let (untried, budget) = too_small?;
            let lacks = if untried > 0 { counted(untried, "more setting") } else { "a full confirmation".to_owned() };
            let command = again(record, &[["budget", &budget]], &[]);
            say(&format!("The budget had no room for {lacks}. This should do:"), command)
        }
        (_, job) => {
            let row = find_row(parts, decision.choice.as_ref().unwrap_or(&decision.baseline))?;
            let specs = match &decision.program {
                // A search needs the program's own set-up as its baseline.
                Some(program) => {
                    let chosen = program.models.iter().filter_map(|model| find_row(parts, &model.candidate));
                    let others =
                        chosen.filter(|row| row.candidate.as_seen != Some(true)).map(|row| row.candidate.spec.clone());
                    distinct([own.to_owned()].into_iter().chain(others))
                }
                None => vec![row.candidate.spec.clone()],
            };
            let goal = job.slo().map(|_| Goal::Throughput);
            say("To search for faster settings:", repeat::tune(record, goal, row.candidate, &specs))
        }
    }
}
