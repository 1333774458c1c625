//! `epbench model`

use std::path::PathBuf;

use super::outcome::Outcome;
use crate::error::{Error, ErrorKind, Result};
use crate::files;
use crate::model::builtin::{self, Builtin};
use crate::progress::Progress::Stderr;

#[derive(clap::Args)]
pub struct Args {
    /// yolov8{n,s,m,l,x}-cls (untrained) or resnet18 (trained; a 47 MB download)
    name: String,
    /// The file to write
    #[arg(long, value_name = "FILE.onnx")]
    out: PathBuf,
    /// Accept any batch and image size
    #[arg(long)]
    dynamic: bool,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Never download anything
    #[arg(long)]
    offline: bool,
}

pub fn run(Args { name, out, dynamic, force, offline }: Args) -> Result<Outcome> {
    let builtin = Builtin::named(&name).ok_or_else(|| {
        Error::input(format!("there is no built-in model \"{name}\"; choose one of {}", builtin::names()))
    })?;
    let bytes = builtin.build(dynamic, offline, Stderr)?;
    // The user's own trained yolov8n-cls.onnx may well have this very name.
    if !force
        && out.is_file()
        && out.metadata().is_ok_and(|about| about.len() > 0)
        && std::fs::read(&out).is_ok_and(|existing| existing != bytes)
    {
        return Err(Error::new(
            ErrorKind::Output,
            format!("{} exists already; choose another name, or add --force to replace it", out.display()),
        ));
    }
    std::fs::create_dir_all(files::folder_of(&out))
        .and_then(|()| files::replace(&out, &bytes))
        .map_err(|cause| Error::unwritable(&out, cause))?;
    let weights = if builtin.is_trained() { "" } else { " (untrained weights: timings only)" };
    Stderr.say(format!("Wrote {}{weights} to {}", builtin.name(), out.display()));
    Ok(Outcome::Done)
}
