//! Holds the outputs of a program's sampled calls against those of its own set-up, where the inputs were the same.

use std::collections::BTreeMap;
use std::io;

use crate::machine::Nvidia;
use crate::measure::outputs::agreement::{self, Reference, Tolerance};
use crate::measure::outputs::case::Case;
use crate::model::{Model, Precision, Stored};
use crate::plan;
use crate::provider;
use crate::record::watched::Session;
use crate::record::{Agreement, Obstacle};
use crate::recorder::{INPUTS, Sample};
use crate::text::distinct;
use crate::watch::replay;
use crate::watch::runs::Run;

/// What the program gave with its own set-up.
pub struct Answers {
    pub first: Run,
    /// It shows which outputs are random. It is made only when something needs it.
    pub second: Option<Run>,
    /// Of each session of the first.
    precisions: Vec<Precision>,
}

/// Who is judged, and how strictly.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub baseline: &'a str,
    pub precision: Precision,
    /// The user's, in place of that of the precision.
    pub tolerance: Option<f64>,
}

#[derive(Default)]
pub struct Judgement {
    /// That of the model which is furthest off. `None` if no model was compared.
    pub agreement: Option<Agreement>,
    /// By the model's name.
    pub not_compared: BTreeMap<String, Obstacle>,
}

impl Answers {
    pub fn new(first: Run, nvidia: &Nvidia) -> Self {
        let precision = |session: &Session| {
            let model = replay::model(session, first.private.path()).and_then(|file| Model::read(&file));
            let of_model = model.map_or(Precision::Fp32, |model| model.precision);
            let own = plan::own_spec(&session.setup, session.provider(), nvidia);
            own.and_then(|own| provider::resolve(&own, of_model, nvidia).ok()).map_or(of_model, |setup| setup.precision)
        };
        Self { precisions: first.watched.sessions.iter().map(precision).collect(), first, second: None }
    }

    pub fn judge(&self, run: &Run, terms: Terms) -> io::Result<Judgement> {
        let mut judgement = Judgement::default();
        for (session, &precision) in self.first.watched.sessions.iter().zip(&self.precisions) {
            let tolerance = Tolerance::new(terms.tolerance, terms.precision.max(precision));
            let random = self.random_outputs(session, tolerance.share)?;
            let [cases, own] = with_the_same_inputs(session, [&self.first, run])?;
            let reference = Reference { name: terms.baseline, cases: &cases, random: &random, is_expected: false };
            let outcome = agreement::compare(&reference, &own, tolerance, false)?;
            let mut obstacles = outcome.not_compared.into_values();
            let has_some = session.samples.iter().any(|sample| sample.outputs.is_some());
            let obstacle = match outcome.agreement {
                Some(_) => obstacles.find(|&obstacle| obstacle != Obstacle::Empty),
                None => obstacles.next().or(Some(if has_some { Obstacle::OtherCalls } else { Obstacle::NotKept })),
            };
            judgement
                .not_compared
                .extend(obstacle.filter(|_| session.calls > 0).map(|why| (session.name.clone(), why)));

            let found = outcome.agreement.map(|found| Agreement {
                model: Some(session.name.clone()),
                in_part_of: None,
                ..found
            });
            let distance = |one: &Option<Agreement>| one.as_ref().map(|one| (!one.agrees, one.max_rel_error));
            if distance(&found) > distance(&judgement.agreement) {
                judgement.agreement = found;
            }
        }
        Ok(judgement)
    }

    fn random_outputs(&self, session: &Session, tolerance: f64) -> io::Result<Vec<String>> {
        let Some(second) = &self.second else { return Ok(Vec::new()) };
        let [one, other] = with_the_same_inputs(session, [&self.first, second])?;
        let changed = one.iter().zip(&other).map(|(one, other)| agreement::changed(one, other, tolerance));
        Ok(distinct(changed.collect::<io::Result<Vec<_>>>()?.concat()))
    }
}

/// The outputs of the calls that a session of the first run shares with the other run.
fn with_the_same_inputs(session: &Session, [first, other]: [&Run; 2]) -> io::Result<[Vec<Case>; 2]> {
    // Sessions that a set-up makes alike count as one, and a temporary file has another name each time.
    let model = session.setup.lasting().model;
    let sessions = || other.watched.sessions.iter();
    let mut counterparts: Vec<_> = sessions().filter(|own| own.setup.lasting().model == model).collect();
    if counterparts.is_empty() {
        counterparts.extend(sessions().filter(|own| own.name == session.name));
    }

    let inputs = |sample: &Sample| Some(sample.outputs.as_ref()?.inputs);
    let mut cases = [Vec::new(), Vec::new()];
    for sample in session.samples.iter().filter(|sample| sample.outputs.is_some()) {
        let all = counterparts.iter().flat_map(|own| &own.samples).filter(|own| inputs(own) == inputs(sample));
        let twin = all.min_by_key(|own| own.call.abs_diff(sample.call));
        if let Some((one, twin)) = outputs(first, sample)?.zip(twin.map_or(Ok(None), |twin| outputs(other, twin))?) {
            cases[0].push(one);
            cases[1].push(twin);
        }
    }
    Ok(cases)
}

/// `None` if the program was stopped before it had written them.
fn outputs(run: &Run, sample: &Sample) -> io::Result<Option<Case>> {
    let file = sample.outputs.as_ref().map(|seen| run.private.path().join(INPUTS).join(&seen.file));
    let Some(stored) = file.and_then(|file| Stored::all_in(&file).ok()) else { return Ok(None) };
    let (_, copy) = tempfile::NamedTempFile::new_in(run.private.path())?.keep()?;
    Case::from_stored(&stored, copy).map(Some)
}
