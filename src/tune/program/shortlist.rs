//! Decides by replays which set-ups are worth a run of the program, and which models another provider should get.

use crate::error::Result;
use crate::measure::{ProgramBench, Screened};
use crate::provider::{AS_IS, Spec};
use crate::record::watched::Session;
use crate::record::{Goal, Trial};
use crate::text::{Millis, distinct};

/// A set-up must be expected to save this share of a model's time.
const PROMISING: f64 = 0.05;
/// A model with a smaller share of the time in ONNX Runtime keeps its provider.
const MINOR: f64 = 0.05;
/// These act between sessions or between runs, so a replay cannot show what they gain.
const NEED_THE_PROGRAM: [&str; 2] = ["spin", "saved"];

pub struct Shortlist<'a> {
    pub bench: &'a mut ProgramBench,
    /// The replays end once so much of the budget is spent.
    until_ms: Millis,
    /// What is left of the time of warm calls, with the cure that all the set-ups have.
    pub warm_share: f64,
    /// What came of each set-up that was replayed.
    pub trials: Vec<Trial>,
}

impl<'a> Shortlist<'a> {
    pub fn new(bench: &'a mut ProgramBench, until_ms: Millis) -> Self {
        Self { bench, until_ms, warm_share: 1.0, trials: Vec::new() }
    }

    fn as_cured(&self, session: &Session) -> Session {
        let mut cured = Session { warm_ms: session.warm_ms.map(|ms| ms * self.warm_share), ..session.clone() };
        cured.time[3] *= self.warm_share;
        cured
    }

    /// Gives each provider that promises a gain over `base`, for the models on which it does.
    pub fn providers(&mut self, base: &Spec, providers: &[Spec]) -> Result<Vec<Spec>> {
        let seen = self.bench.seen().clone();
        let major: Vec<_> = seen
            .sessions
            .iter()
            .filter(|one| one.calls > 0 && one.runtime_ms() >= MINOR * seen.inside_ms())
            .map(|one| self.as_cured(one))
            .collect();
        let mut by_session = Vec::new();
        for session in &major {
            by_session.push(self.replay(session, base, providers)?);
        }

        let mut promising = Vec::new();
        for (index, provider) in providers.iter().enumerate() {
            let results = || major.iter().zip(&by_session).map(|(session, found)| (session, &found[index]));
            let helped: Vec<_> = results().filter(|(session, found)| is_worth_a_run(session, found)).collect();
            let names = helped.iter().map(|(session, _)| name_of(session, &seen.sessions)).collect::<Option<Vec<_>>>();
            let spec = match names {
                Some(names) if !helped.is_empty() && helped.len() < seen.sessions.len() => {
                    provider.with("for", &distinct(names).join("+"))
                }
                _ => provider.clone(),
            };
            let counted = if spec.sets("for") { helped.clone() } else { results().collect() };
            self.note(&spec, counted.into_iter().map(|(_, found)| found));
            promising.extend((!helped.is_empty()).then_some(spec));
        }
        Ok(promising)
    }

    /// Keeps those of `singles` that promise a gain over `base` on its busiest model, or of which a replay cannot tell.
    /// The likeliest come first.
    pub fn settings(&mut self, base: &Spec, singles: Vec<Spec>) -> Result<Vec<Spec>> {
        let is_replayable = |spec: &Spec| NEED_THE_PROGRAM.iter().all(|key| spec.sets(key) == base.sets(key));
        let (replayable, others): (Vec<_>, Vec<_>) = singles.into_iter().partition(is_replayable);
        let Some(session) = busiest_for(base, &self.bench.seen().sessions).map(|one| self.as_cured(one)) else {
            return Ok([others, replayable].concat());
        };
        let found = self.replay(&session, base, &replayable)?;

        let mut ranked: Vec<_> = others.into_iter().map(|spec| (spec, 0.0)).collect();
        for (spec, found) in replayable.into_iter().zip(found) {
            self.note(&spec, [&found].into_iter());
            if is_worth_a_run(&session, &found) {
                ranked.push((spec, if let Screened::Saves(ms) = found { ms } else { 0.0 }));
            }
        }
        ranked.sort_by(|one, other| other.1.total_cmp(&one.1));
        Ok(ranked.into_iter().map(|(spec, _)| spec).collect())
    }

    fn replay(&mut self, session: &Session, base: &Spec, others: &[Spec]) -> Result<Vec<Screened>> {
        let own = Spec::parse_one(session.provider()).unwrap_or(Spec::plain(&AS_IS));
        let for_a_worker = |spec: &Spec| spec.without("for").on(&own);
        let others: Vec<_> = others.iter().map(for_a_worker).collect();
        self.bench.screen_by_replays(session, &for_a_worker(base), &others, self.until_ms)
    }

    fn note<'b>(&mut self, spec: &Spec, results: impl Iterator<Item = &'b Screened>) {
        let mut trial =
            Trial { name: spec.name(), stage: "replay".to_owned(), measure: Goal::Latency, ..Trial::default() };
        for result in results {
            match result {
                Screened::Saves(ms) => *trial.replay_saves_ms.get_or_insert(0.0) += ms,
                Screened::Failed(failure) => trial.reason = Some(failure.to_string()),
                Screened::Unknown => {}
            }
        }
        if trial.replay_saves_ms.is_some() || trial.reason.is_some() {
            self.trials.push(trial);
        }
    }
}

fn is_worth_a_run(session: &Session, found: &Screened) -> bool {
    match *found {
        Screened::Saves(ms) => ms >= PROMISING * session.runtime_ms(),
        Screened::Failed(_) => false,
        Screened::Unknown => true,
    }
}

/// Gives the name by which `for=` finds only this session's model. A model in memory has none.
fn name_of(session: &Session, all: &[Session]) -> Option<String> {
    let path = session.setup.model.path.as_ref().filter(|_| session.setup.model.copy.is_none())?;
    let is_alone =
        |name: &String| all.iter().all(|other| other.setup.model.path.as_ref() == Some(path) || !other.is_named(name));
    let names = [path.file_stem()?.to_str()?.to_owned(), session.name.clone()];
    names.into_iter().find(|name| !name.contains([',', '+']) && session.is_named(name) && is_alone(name))
}

/// Of the sessions that a set-up is for, gives the one that took longest.
pub fn busiest_for<'a>(spec: &Spec, sessions: &'a [Session]) -> Option<&'a Session> {
    let named = sessions
        .iter()
        .filter(|session| session.calls > 0 && spec.get("for").is_none_or(|name| session.is_named(name)));
    named.max_by(|one, other| one.runtime_ms().total_cmp(&other.runtime_ms()))
}
