//! Whether a set-up was applied, and why not.

use super::substitutes::Substitutes;
use super::supplier::Supplier;
use crate::failure::{Code, Failure};
use crate::model::{Model, RewriteStep};
use crate::plan::Change;
use crate::provider::Provider;
use crate::record::{Rewrite, Watched};
use crate::recorder::orders::{Note, Obstacle};
use crate::text::{distinct, list_some, pattern};
use crate::worker::protocol::Stage;
use crate::{doctor, files};

#[derive(Debug, Default)]
pub struct SteeringOutcome {
    pub failure: Option<Failure>,
    /// Why it is not known that the provider did the work.
    pub doubt: Option<Failure>,
    pub warnings: Vec<String>,
    /// The models that got each change.
    pub applied: Vec<Vec<String>>,
    pub rewrites: Vec<Rewrite>,
}

impl SteeringOutcome {
    pub(super) fn from_notes(notes: &[Note], supplier: &Supplier, watched: &Watched, has_failed: bool) -> Self {
        let mut outcome = Self { failure: failure(notes, supplier), ..Self::default() };
        for (index, change) in supplier.changes.iter().enumerate() {
            let models = |wanted: Option<bool>| {
                let model = |note: &Note| match note {
                    Note::Applied { change, model } if (*change, wanted) == (index, None) => Some(model.clone()),
                    Note::Traced { change, model, has_worked } if (*change, wanted) == (index, Some(*has_worked)) => {
                        Some(model.clone())
                    }
                    _ => None,
                };
                distinct(notes.iter().filter_map(model))
            };
            let applied = models(None);
            let busy = models(Some(true));
            // A twin with fixed sizes may have had nodes where the program's own session had none.
            let idle: Vec<_> = models(Some(false)).into_iter().filter(|model| !busy.contains(model)).collect();
            let took_none = format!("{} took no node of {}", change.setup.title(), list_some(&idle));
            let trouble = if applied.is_empty() {
                change.spec.get("for").and_then(|wanted| unmatched(wanted, watched))
            } else if let Some(wanted) = left_out(change, watched) {
                unmatched(wanted, watched)
            } else if busy.is_empty() && !idle.is_empty() {
                Some(Code::NoNodes.because(took_none.clone()).fix("another provider did the work, so use that"))
            } else {
                // That memory may be for a model which keeps its provider.
                let binds = if has_failed || !change.spec.sets("for") { binds_its_own(notes, change) } else { None };
                binds.or_else(|| half_saved(notes, index))
            };
            if !busy.is_empty() && !idle.is_empty() {
                outcome.warnings.push(took_none);
            }
            outcome.failure = outcome.failure.or(trouble);
            outcome.doubt = outcome.doubt.or_else(|| untraced(notes, index, change));
            outcome.applied.push(applied);
        }
        outcome.failure = outcome.failure.or_else(|| lost(watched));
        outcome
    }

    /// A model that cannot be rewritten keeps its own file. That fails the set-up only if no other could be.
    pub(super) fn with(mut self, substitutes: &Substitutes, supplier: &Supplier) -> Self {
        let (made, failures) = (substitutes.made(), substitutes.failures());
        if made.iter().any(|rewrite| rewrite.file.is_some()) {
            self.warnings.extend(failures.iter().map(ToString::to_string));
        } else {
            self.failure = self.failure.or(failures.first().cloned());
        }
        let fixes = supplier.changes.iter().any(|change| change.spec.is_on("fixed"));
        if fixes && failures.is_empty() && !made.iter().any(|rewrite| rewrite.has(RewriteStep::Fixed)) {
            let why = "no model with free axes had two plain calls of one size in a row";
            self.warnings.push(format!("fixed=1 changed nothing, because {why}"));
        }
        Self { rewrites: made, ..self }
    }
}

/// What is known as soon as it is noted.
pub(super) fn failure(notes: &[Note], supplier: &Supplier) -> Option<Failure> {
    notes.iter().find_map(|note| match note {
        Note::Failed { change, model, text } => {
            Some(not_created(supplier.changes.get(*change)?, model, text, supplier))
        }
        Note::Refused { model, obstacle, .. } => Some(refused(model, *obstacle)),
        Note::NotSwapped { text } => Some(
            Code::NotLoaded
                .because(format!("the runtime that was to take the place of the program's did not load ({text})"))
                .fix("give another with --runtime"),
        ),
        Note::ChangedAfterBinding { input } => Some(
            Code::NotApplied
                .because(format!(
                    "the program changes its input {input} after binding it. Its own GPU provider would use the earlier \
                     values, and it now got the later ones, so its answers may differ"
                ))
                .fix("keep its provider, or have it bind the input just before each call"),
        ),
        Note::TooOld => Some(
            Code::OldRuntime
                .because("the program needs a newer ONNX Runtime than the one that took the place of its own")
                .fix("give a newer one that has the provider with --runtime"),
        ),
        _ => None,
    })
}

fn not_created(change: &Change, model: &str, text: &str, supplier: &Supplier) -> Failure {
    let setup = &change.setup;
    let said = if text.is_empty() { format!("{} did not load", setup.title()) } else { text.to_owned() };
    match &supplier.runtime {
        Some(runtime) if !setup.is_base() => {
            doctor::explain(&Stage::Provider.said(said), setup, runtime, &supplier.supply.nvidia)
        }
        _ => Code::SessionFailed
            .because(format!("{model} cannot be opened with it ({})", doctor::log::plain(&said)))
            .fix("leave out the option that this names"),
    }
}

fn refused(model: &str, obstacle: Obstacle) -> Failure {
    let (does, fix) = match obstacle {
        Obstacle::OwnStream => ("gives its provider a stream of its own", "name that provider alone, with no options"),
        Obstacle::OwnModel => {
            ("changes or saves the model through its options", "leave out saved, rewrite, fixed and convert")
        }
        Obstacle::LateOptions => ("adds to its options after it has registered a provider", "leave for= out"),
        Obstacle::OldRuntime => ("has too old an ONNX Runtime", "give a newer one with runtime=VERSION"),
    };
    Code::NotApplied.because(format!("for {model}, the program {does}")).fix(fix)
}

fn untraced(notes: &[Note], index: usize, Change { setup, .. }: &Change) -> Option<Failure> {
    let model = notes.iter().find_map(|note| match note {
        Note::Untraced { change, model } if *change == index && !setup.is_base() => Some(model),
        _ => None,
    })?;
    let cause = format!("the program profiles {model} itself, so epbench cannot see whether {} runs it", setup.title());
    Some(Code::NotApplied.because(cause).fix("turn its profiling off"))
}

/// Of the several models that a change names, gives one that the program did not open.
fn left_out<'a>(change: &'a Change, watched: &Watched) -> Option<&'a str> {
    let names = change.spec.get("for")?;
    let files = || watched.sessions.iter().filter_map(|session| session.setup.model.path.as_deref());
    let is_one_name = files().any(|file| file.to_string_lossy().to_lowercase().contains(&names.to_lowercase()));
    let is_unopened = |name: &&str| watched.sessions.iter().all(|session| !session.is_named(name));
    if is_one_name || !names.contains('+') { None } else { names.split('+').find(is_unopened) }
}

/// `None` if the program made no session.
fn unmatched(wanted: &str, watched: &Watched) -> Option<Failure> {
    let first = watched.sessions.first()?;
    let files = watched.sessions.iter().filter_map(|session| Some(files::name_of(session.setup.model.path.as_ref()?)));
    let fix = match &distinct(files)[..] {
        [] => format!("it opens {}, which has no name; leave for= out", first.name),
        names => format!("it opens {}", list_some(names)),
    };
    Some(Code::NotApplied.because(format!("the program opens no model named {wanted}")).fix(fix))
}

fn binds_its_own(notes: &[Note], Change { setup, .. }: &Change) -> Option<Failure> {
    let is_served =
        |name: &str| setup.memory().is_some_and(|memory| name.to_lowercase().starts_with(&memory.name.to_lowercase()));
    let is_host_memory = |name: &str| pattern!("(?i)pinned|cpu").is_match(name);
    let name = notes.iter().find_map(|note| match note {
        Note::DeviceMemory { name } if !setup.is_as_is() && !is_served(name) && !is_host_memory(name) => Some(name),
        _ => None,
    })?;
    let cause = format!("the program binds {name} device memory itself, which {} cannot use", setup.title());
    Some(Code::NotApplied.because(cause).fix("keep its provider, or change its source"))
}

/// A provider that takes only part of a model may save only that part. No later run may load that.
fn half_saved(notes: &[Note], index: usize) -> Option<Failure> {
    notes.iter().find_map(|note| {
        let Note::Saved { change, original, file } = note else { return None };
        let is_whole = || Some(Model::read(file).ok()?.ends() == Model::read(original.as_ref()?).ok()?.ends());
        (*change == index && (!file.is_file() || is_whole() == Some(false))).then(|| {
            let _ = std::fs::remove_dir_all(files::folder_of(file));
            Code::NotSaved.because("the provider did not save the whole model").fix("leave saved=1 out")
        })
    })
}

fn lost(watched: &Watched) -> Option<Failure> {
    let (session, lost) = watched.sessions.iter().find_map(|session| Some((session, session.lost.as_ref()?)))?;
    let failure = doctor::remedy(&lost.error);
    let provider = Provider::short_name(&lost.provider);
    Some(Failure {
        cause: format!("{} lost {provider} when a call failed. {}", session.name, failure.cause),
        ..failure
    })
}
