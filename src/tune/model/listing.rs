//! The code for the winner of a search: with its model's file, its warm-up and its hand-over.

use std::path::PathBuf;

use crate::decide::tuned::Tuned;
use crate::error::{Error, Result};
use crate::files;
use crate::model::builtin::{self, Builtin};
use crate::plan::{Entry, Launch, Request, Wanted};
use crate::text::shell;
use crate::tune::code::{self, Script, WarmUp};

pub fn add_to(tuned: &mut Tuned, request: &Request, winner: &Wanted, given: &[Entry]) -> Result<()> {
    let has_its_file = |entry: &&Entry| {
        let spec = &entry.wanted.spec;
        let is_same_file = ["model", "convert", "keep"].into_iter().all(|key| spec.get(key) == winner.spec.get(key));
        entry.launch.is_ok() && is_same_file && (spec.conversion().is_none() || spec.is_of(&winner.spec))
    };
    let entry = given.iter().find(has_its_file).ok_or_else(|| Error::unavailable("the winner's model is not known"))?;

    let named = winner.spec.get("model").map(PathBuf::from).or(request.models.first().cloned());
    let named = named.unwrap_or(builtin::DEFAULT.into());
    let is_converted = winner.spec.conversion().is_some();
    let built_in = if is_converted { None } else { Builtin::meant_by(&named) };
    let file = match built_in {
        Some(builtin) => format!("{}.onnx", builtin.name()),
        // A folder or an address on the hub is nothing that the runtime can open.
        None if is_converted || !files::resolve(&named).is_file() => entry.model.path.to_string_lossy().into_owned(),
        None => named.to_string_lossy().into_owned(),
    };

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
