//! The code for the winner of a search: with its model's file, its warm-up and its hand-over.

use std::path::PathBuf;

use crate::convert::Shelf;
use crate::decide::tuned::Tuned;
use crate::error::{Error, Result};
use crate::files;
use crate::model::builtin::{self, Builtin};
use crate::plan::{Entry, Launch, Request, Wanted};
use crate::text::shell;
use crate::tune::code::{self, Script, WarmUp};

pub fn add_to(tuned: &mut Tuned, request: &Request, winner: &Wanted, given: &[Entry]) -> Result<()> {
    let has_its_file =
        |entry: &&Entry| entry.launch.is_ok() && entry.wanted.spec.get("model") == winner.spec.get("model");
    let entry = given.iter().filter(has_its_file).min_by_key(|entry| entry.candidate.has_a_made_model());
    let entry = entry.ok_or_else(|| Error::unavailable("the winner's model is not known"))?;

    let named = winner.spec.get("model").map(PathBuf::from).or(request.models.first().cloned());
    let named = named.unwrap_or(builtin::DEFAULT.into());
    let made = tuned.winner.made_models().first().map(|name| Shelf::of(name)).transpose()?;
    let built_in = if made.is_some() { None } else { Builtin::meant_by(&named) };
    let file = match (made, built_in) {
        (Some(shelf), _) => shelf.file(),
        (_, Some(builtin)) => format!("{}.onnx", builtin.name()).into(),
        // A folder or an address on the hub is nothing that the runtime can open.
        _ if !files::resolve(&named).is_file() => entry.model.path.clone(),
        _ => named,
    };
    let file = file.to_string_lossy();

    let mut script = Script::new(tuned.winner.setup.clone(), winner.load, &file, winner.spec.sets("library"));
    if let (Some(warmed), Ok(Launch { work, .. })) = (tuned.warm_up, &entry.launch) {
        script.warm_up(WarmUp::from_sets(&work.sets[..warmed.shapes.min(work.sets.len())], warmed.turns));
    }
    script.hands_over = tuned.hands_over;
    script.stops_python = tuned.tuning.stops_python;
    tuned.tuning.code = code::listings(&script);
    let dynamic = winner.load.batch.map(|_| "--dynamic");
    tuned.tuning.model_command =
        built_in.map(|builtin| shell::command(["model", builtin.name(), "--out", &file].into_iter().chain(dynamic)));
    Ok(())
}
