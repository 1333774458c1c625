//! Whether two runs of a program did the same work. If not, their times say nothing of their set-ups.

use crate::record::Watched;
use crate::text::{count, counted};

/// Numbers of calls that are further apart than this factor, and by more than one call, are of other work.
const CALLS: f64 = 1.5;
/// The sizes of inputs vary much more by chance.
const VALUES: f64 = 10.0;

/// How the run differs from the first, such as "made 1 call, and not 151".
pub fn difference(run: &Watched, first: &Watched) -> Option<String> {
    let calls = |now: u64, then: u64, whose: &str| {
        let is_other = now.abs_diff(then) > 1 && are_apart(now as f64, then as f64, CALLS);
        is_other.then(|| format!("made {}{whose}, and not {}", counted(now as usize, "call"), count(then)))
    };
    // A set-up can make two sessions of one model alike, so they are counted by their model.
    let of_model = |watched: &Watched, model| {
        let sessions = watched.sessions.iter().filter(|session| session.setup.model.path.as_ref() == Some(model));
        sessions.map(|session| session.calls).reduce(u64::saturating_add)
    };
    let of_a_model = || {
        first.sessions.iter().find_map(|session| {
            let model = session.setup.model.path.as_ref()?;
            calls(of_model(run, model)?, of_model(first, model)?, &format!(" of {}", session.name))
        })
    };
    let of_values = || {
        let now = run.input_values();
        let then = first.input_values();
        let words = || format!("gave its models {} values, and not {}", count(now as u64), count(then as u64));
        are_apart(now, then, VALUES).then(words)
    };
    calls(run.as_run().calls(), first.as_run().calls(), "").or_else(of_a_model).or_else(of_values)
}

fn are_apart(one: f64, other: f64, factor: f64) -> bool {
    one.max(other) > factor * one.min(other)
}
