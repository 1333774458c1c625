//! The one list of what to change in a program: what `with` can apply, and what needs an edit.

use super::program;
use crate::analysis::SetUps;
use crate::analysis::program::median_of;
use crate::decide::{Decision, watched};
use crate::provider::Spec;
use crate::record::edit::{Edit, Twin, Way};
use crate::record::own_code::Doing;
use crate::record::tuning::Examined;
use crate::record::{Candidate, Finding, FindingCode, Measure, Record, Trial, in_calls_ms};
use crate::text::{Message, Millis, figure, small_percent, time};

/// An edit that makes the calls less than so many times as fast is not worth the work.
const WORTH_AN_EDIT: f64 = 1.1;
/// An edit leads only if it has this share of the run at stake.
const NOTABLE: f64 = 0.02;

#[derive(Debug, Clone)]
pub struct Changes {
    /// The first is the headline, if it decides.
    pub findings: Vec<Finding>,
    /// It is there if an edit leads.
    pub headline: Option<String>,
    /// Each part's title and lines. The part with the largest gain comes first.
    pub parts: Vec<(&'static str, Vec<Message>)>,
    /// Says what was suspected, and did not hold.
    pub refuted: Vec<String>,
    pub denied_gpu: Option<String>,
}

impl Changes {
    /// `None` unless the record is of a search on a program.
    pub fn new(record: &Record, decision: &Decision) -> Option<Self> {
        let examined = record.tuning()?.examined.as_ref()?;
        let set_ups = SetUps::from_record(record)?;
        let mut refuted = Vec::new();
        let mut findings = Vec::new();
        for suspected in examined.suspected.iter().filter(|finding| finding.code != FindingCode::ShapeChange) {
            match examined.edit_for(suspected).map(|edit| measured(suspected, edit)) {
                Some(Ok(finding)) => findings.push(finding),
                Some(Err(why)) => refuted.push(why),
                None => findings.push(Finding { needs_name: true, ..suspected.clone() }),
            }
        }
        let applied = add_the_choice(&mut findings, record, decision, &set_ups);
        if let Some(choice) = program::chosen(decision, record) {
            findings
                .iter_mut()
                .filter(|one| one.code == FindingCode::OutsideRuntime)
                .for_each(|one| after_the_choice(one, &set_ups, choice));
        }
        // A whole search has tried the cures of the other settings, and they did not win.
        let is_whole = Trial::count_untried(&record.tuning()?.trials) == 0;
        let has_lost = |one: &Finding| {
            Some(one.code) != applied && one.at_stake_ms.is_some() && !keys_that_cure(one.code).is_empty()
        };
        findings.retain(|one| !(is_whole && has_lost(one)));

        let run_ms = median_of(set_ups.baseline, |run| run.wall_ms).value;
        let saves = |finding: &&Finding| {
            finding.at_stake_ms > Some(NOTABLE * run_ms)
                && (needs_an_edit(finding.code) || Some(finding.code) == applied)
        };
        let largest = findings
            .iter()
            .filter(saves)
            .max_by(|a, b| a.at_stake_ms.unwrap_or(0.0).total_cmp(&b.at_stake_ms.unwrap_or(0.0)));
        let is_for_time = matches!(set_ups.measure, Measure::Time | Measure::Call);
        let leading = if is_for_time { largest.map(|finding| finding.code).or(applied) } else { applied };
        watched::order(&mut findings, leading);

        let first = findings.first().filter(|first| first.decides && Some(first.code) != applied);
        let headline = first.map(|first| headline(first, examined, run_ms));
        let title = |finding: &Finding| match finding.code {
            code if Some(code) == applied => "What needs no edit",
            code if needs_an_edit(code) && finding.at_stake_ms.is_some() => "What needs an edit",
            _ => "Also seen",
        };
        let titles = crate::text::distinct(findings.iter().map(title));
        let lines = |part| findings.iter().filter(|finding| title(finding) == part).map(Finding::with_code).collect();
        let parts = titles.into_iter().map(|part| (part, lines(part))).collect();
        Some(Self { findings, headline, parts, refuted, denied_gpu: examined.denied_gpu.clone() })
    }
}

fn needs_an_edit(code: FindingCode) -> bool {
    use FindingCode::*;
    matches!(code, Padding | CouldBatch | OutsideRuntime | SessionRecreated | OneShot | EngineBuild)
}

fn keys_that_cure(code: FindingCode) -> &'static [&'static str] {
    use FindingCode::*;
    match code {
        IdleCores | TooManyThreads => &["threads"],
        CompetingPools | IdleSpin | CallsOverlap => &["spin", "threads"],
        MemoryHeld => &["arena", "shrink"],
        _ => &[],
    }
}

/// Gives the finding with its measured gain, or else says why the edit is not advised.
fn measured(suspected: &Finding, edit: &Edit) -> Result<Finding, String> {
    let Finding { code, candidate, evidence, advice, .. } = suspected;
    let what = if *code == FindingCode::Padding { "Trimming the padding" } else { "Joining the calls" };
    let Some(best) = edit.best() else {
        let estimate = format!("{evidence} The gain was not measured, since the calls could not be made in that way.");
        return match edit.twins.first() {
            None => Ok(Finding::new(*code, candidate, suspected.at_stake_ms, estimate, advice.clone())),
            Some(twin) => {
                Err(format!("{what} of {candidate} changes its answers, by {}.", small_percent(twin.max_rel_error)))
            }
        };
    };
    if best.speedup < WORTH_AN_EDIT {
        return Err(format!(
            "{what} of {candidate} gains too little: its calls are then {}x as fast.",
            figure(best.speedup)
        ));
    }
    let saved_ms = edit.calls_ms * (1.0 - 1.0 / best.speedup);
    let others = edit.twins.iter().filter(|twin| twin.agrees && twin.way != best.way);
    let others: String = others.map(|twin| format!(" {}.", gain(twin, "they"))).collect();
    let saves = format!("That saves {} of their {}", time(saved_ms), time(edit.calls_ms));
    let evidence = format!("{evidence} {}, with the same answers. {saves}.{others}", gain(best, "its calls"));
    Ok(Finding::new(*code, candidate, Some(saved_ms), evidence, advice.clone()))
}

fn gain(twin: &Twin, calls: &str) -> String {
    let way = match twin.way {
        Way::Trimmed => "With less padding".to_owned(),
        Way::Sorted => "With sorted rows and less padding".to_owned(),
        Way::Batched(rows) => format!("With batches of {rows} rows"),
    };
    format!("{way}, {calls} are {}x as fast", figure(twin.speedup))
}

/// Gives the chosen set-up's gain to the finding that it cures, or else to a new one. Gives that finding's code.
fn add_the_choice(
    findings: &mut Vec<Finding>,
    record: &Record,
    decision: &Decision,
    set_ups: &SetUps,
) -> Option<FindingCode> {
    let (choice, gain) = program::chosen(decision, record).zip(decision.gain)?;
    let spec = Spec::parse_one(&choice.spec)?;
    let saved_ms = |figure: fn(&_) -> Millis| median_of(set_ups.baseline, figure).value * (1.0 - 1.0 / gain.speedup);
    let at_stake_ms = match set_ups.measure {
        Measure::Time => Some(saved_ms(|run| run.wall_ms)),
        Measure::Call => Some(saved_ms(|run| in_calls_ms(run.time))),
        Measure::Cpu | Measure::Memory => None,
    };
    let cures = |finding: &Finding| match finding.code {
        FindingCode::CpuFallback => spec.provider.is_on_a_gpu(),
        code => {
            keys_that_cure(code).iter().any(|key| spec.sets(key))
                && finding.at_stake_ms.is_some() == at_stake_ms.is_some()
        }
    };
    let effect = format!("With {}, {}.", choice.name, program::effect(decision, record)?);
    let finding = match findings.iter().position(cures).map(|index| findings.remove(index)) {
        Some(cured) => {
            findings.retain(|other| other.code != cured.code);
            Finding::new(
                cured.code,
                &cured.candidate,
                at_stake_ms,
                format!("{} {effect}", cured.evidence),
                cured.advice,
            )
        }
        None => {
            let advice = "Use the last command below, or put the settings into your code.";
            Finding {
                needs_name: false,
                ..Finding::new(FindingCode::FasterSetup, &choice.name, at_stake_ms, effect, advice)
            }
        }
    };
    findings.push(finding);
    findings.last().map(|finding| finding.code)
}

/// A set-up can speed the program's own code up too, as when threads stop spinning beside it. Less is then at stake.
fn after_the_choice(outside: &mut Finding, set_ups: &SetUps, choice: &Candidate) {
    const NOTABLY_LESS: f64 = 0.8;
    let [before, after] =
        [set_ups.baseline, choice].map(|one| median_of(one, |run| run.wall_ms - run.runtime_ms()).value);
    if let Some(ms) = outside.at_stake_ms.filter(|_| after < NOTABLY_LESS * before) {
        let left_ms = (ms - (before - after)).max(0.0);
        let evidence = format!("{} With {}, about {} of it is left.", outside.evidence, choice.name, time(left_ms));
        *outside = Finding::new(outside.code, &outside.candidate, Some(left_ms), evidence, outside.advice.clone());
    }
}

fn headline(finding: &Finding, examined: &Examined, run_ms: Millis) -> String {
    let Finding { code, candidate, .. } = finding;
    let of_the_run =
        format!("{} of the program's {}", time(finding.at_stake_ms.unwrap_or(0.0).min(run_ms)), time(run_ms));
    let gain = match examined.edit_for(finding).and_then(Edit::best) {
        Some(best) => format!("the model's calls are then {}x as fast", figure(best.speedup)),
        None => format!("that may save {of_the_run}"),
    };
    let line = examined
        .own_code
        .iter()
        .find(|line| line.doing != Doing::Waiting && finding.evidence.contains(&line.to_string()));
    match (code, line) {
        (FindingCode::Padding, _) => format!("Pad the inputs of {candidate} less: {gain}."),
        (FindingCode::CouldBatch, _) => format!("Give {candidate} batches: {gain}."),
        (FindingCode::SessionRecreated, _) => format!("Create each session once: {gain}."),
        (FindingCode::OneShot, _) => format!("Keep one process running: {gain}."),
        (FindingCode::EngineBuild, _) => format!("Turn the engine cache on: {gain}."),
        (_, Some(line)) => format!(
            "Speed up {line}: that can save {} of the program's {} at most.",
            time(line.ms.min(run_ms)),
            time(run_ms)
        ),
        (_, None) => format!("Speed up the program's own code: that can save {of_the_run} at most."),
    }
}
