//! What a watched program does outside ONNX Runtime, and at which line.

use crate::record::own_code::{Doing, OwnCode, OwnLine};
use crate::record::{Finding, FindingCode, Watched};
use crate::text::{Message, Millis, figure, shell, time, whole_percent};

/// From this share of the run on, the time outside ONNX Runtime is worth a finding, whatever it is.
const DOMINANT: f64 = 0.6;
/// The program's own work is worth one from this share of its busy time, if it also takes so long.
const MUCH_WORK: (f64, Millis) = (0.25, 200.0);
/// Every program imports its libraries, so only slower imports are worth a finding.
const SLOW_IMPORTS_MS: Millis = 2500.0;

/// A language's start and end are never sampled. Only more time than this is worth another profiler.
const UNSAMPLED_MS: Millis = 1000.0;

/// What the time outside mostly is.
enum Cause<'a> {
    Sampled(Doing, &'a OwnCode),
    Waiting,
    Unknown,
}

fn cause(watched: &Watched) -> Option<Cause<'_>> {
    let is_dominant = watched.outside_ms() >= DOMINANT * watched.wall_ms;
    let is_sampled = watched.unsampled_ms() <= UNSAMPLED_MS.max(watched.outside_ms() / 2.0);
    let (Some(code), true) = (&watched.own_code, is_sampled) else {
        return is_dominant.then_some(if watched.waits() { Cause::Waiting } else { Cause::Unknown });
    };
    let is_much = |doing, least_ms: Millis| code.ms(doing) >= least_ms.max(MUCH_WORK.0 * watched.busy_ms());
    let much = [(Doing::Work, MUCH_WORK.1), (Doing::Import, SLOW_IMPORTS_MS)]
        .into_iter()
        .filter(|&(doing, ms)| is_much(doing, ms));
    match much.map(|(doing, _)| doing).max_by(|&a, &b| code.ms(a).total_cmp(&code.ms(b))) {
        Some(doing) => Some(Cause::Sampled(doing, code)),
        None => (is_dominant && code.ms(Doing::Waiting) >= watched.outside_ms() / 2.0).then_some(Cause::Waiting),
    }
}

pub fn finding(watched: &Watched) -> Option<Finding> {
    let share = |ms: Millis| whole_percent(ms / watched.wall_ms);
    let outside_ms = watched.outside_ms();
    let without_it = format!(
        "If ONNX Runtime took no time, the program would be {}x as fast.",
        figure(watched.wall_ms / outside_ms)
    );
    let (at_stake_ms, evidence, advice) = match cause(watched)? {
        Cause::Waiting => {
            let line = watched.own_code.as_ref().and_then(|code| code.lines_of(Doing::Waiting).next());
            let place = line.map(|line| format!(" It waits longest in {line}.")).unwrap_or_default();
            let evidence = format!("{} of the run is mostly waiting.{place} {without_it}", share(outside_ms));
            (None, evidence, "Judge the program by the times of its calls, and not by its whole run.".into())
        }
        Cause::Unknown => {
            let what = "the program's own work, other imports or waiting";
            (Some(outside_ms), format!("{} of the run is {what}. {without_it}", share(outside_ms)), profiler(watched))
        }
        Cause::Sampled(doing, code) => {
            let ms = code.ms(doing);
            let whole = format!("{} of the run is {}.", share(ms), doing.in_words());
            let (evidence, advice) = match code.lines_of(doing).next() {
                None => (whole, profiler(watched)),
                Some(line) => {
                    let largest =
                        format!("The largest part is {line}: {}, or {} of the run.", time(line.ms), share(line.ms));
                    (format!("{whole} {largest} A change to this line cannot save more than that."), cure(line).into())
                }
            };
            (Some(ms), evidence, advice)
        }
    };
    Some(Finding::new(FindingCode::OutsideRuntime, &watched.program, at_stake_ms, evidence, advice))
}

pub fn headline(watched: &Watched) -> String {
    let of_the_run = |ms: Millis| format!("{} of its {}", time(ms), time(watched.wall_ms));
    if let Some(Cause::Sampled(doing, code)) = cause(watched)
        && let Some(line) = code.lines_of(doing).next()
    {
        let verb = if doing == Doing::Import { "Look at" } else { "Speed up" };
        return format!("{verb} {line}: the program spends {} on {}.", of_the_run(code.ms(doing)), doing.in_words());
    }
    format!("No provider will help much: the program spends {} outside ONNX Runtime.", of_the_run(watched.outside_ms()))
}

fn cure(line: &OwnLine) -> &'static str {
    match (line.doing, &line.callee) {
        (Doing::Import, _) => "Leave out an import that the program does not need, or give one process many inputs.",
        (_, Some(_)) => "Call that library less often or with less data, or use a faster function.",
        (_, None) => {
            "If the line goes through values one by one, work on the whole array at once. If it repeats work, keep the result."
        }
    }
}

/// Gives the command of a profiler that is made for native programs.
fn profiler(watched: &Watched) -> Message {
    if watched.own_code.is_some() || watched.sessions.iter().any(|session| !session.runtime.is_native) {
        return "epbench could not sample the code that takes this time. Use the profiler of the program's language."
            .into();
    }
    let program = watched.program_words().iter().map(|word| shell::quote(word)).collect::<Vec<_>>().join(" ");
    let (words, command) = if watched.machine.os.contains("Windows") {
        (
            "samply, from github.com/mstange/samply, shows which of its functions take the time:",
            format!("samply record {program}"),
        )
    } else if watched.machine.os.contains("Linux") {
        ("perf shows which of its functions take the time:", format!("perf record -g -- {program} && perf report"))
    } else {
        return "Profile the program itself.".into();
    };
    Message::from(words).command(command)
}
