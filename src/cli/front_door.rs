//! `epbench PATH`: chooses the command for what was typed, or dropped on `epbench.exe`.

use std::ffi::OsString;
use std::path::PathBuf;

use super::path_kind::{self, PathKind};
use crate::error::{Error, Result};
use crate::files;
use crate::model::builtin::Builtin;
use crate::progress::Progress::Stderr;
use crate::text::privacy::scrub_paths;
use crate::text::{list_some, shell};

/// The arguments with the command that `paths` call for. It says which that is, but for models it only gives the
/// words: they are for once those have been read, so that an error stands alone.
pub fn choose(
    mut arguments: Vec<OsString>,
    paths: &[PathBuf],
    is_dropped: bool,
) -> Result<(Vec<OsString>, Option<String>)> {
    let mut paths = paths.to_vec();
    for path in &mut paths {
        let Some(folder) = path_kind::folder_behind(path) else { continue };
        arguments.iter_mut().filter(|word| *word == path.as_os_str()).for_each(|word| *word = folder.clone().into());
        *path = folder;
    }
    let subjects: Vec<_> = paths.iter().map(|path| PathKind::of(path)).collect();
    let words: Vec<_> = paths.iter().map(|path| scrub_paths(&path.to_string_lossy())).collect();
    let (Some(&first), Some(name)) = (subjects.first(), words.first()) else { return Ok((arguments, None)) };

    if first == PathKind::Script || is_a_command(&paths, first) {
        let typed: Vec<_> = paths.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        return Err(never_run(name, &typed, first));
    }
    let is_measured = |subject: &PathKind| match subject {
        PathKind::ApplicationWithModels => !is_dropped,
        _ => matches!(subject, PathKind::Model | PathKind::Capture),
    };
    let command = if subjects.iter().all(is_measured) {
        None
    } else if subjects.iter().all(|subject| *subject == PathKind::Record) {
        Some("report")
    } else if paths.len() == 1 {
        Some("doctor")
    } else {
        let names = list_some(&words);
        return Err(Error::input(format!("{names} cannot go together; give models, or records, or one other path")));
    };

    let mut choice = Some(match (first, paths.len()) {
        (_, 1) => what_is_done(name, first, is_dropped),
        (PathKind::Record, _) => "Taking these as records: putting them side by side.".to_owned(),
        _ => "Taking these as models: comparing providers on each.".to_owned(),
    });
    choice.take_if(|_| first != PathKind::Model).into_iter().for_each(|choice| Stderr.say(choice));
    arguments.splice(1..1, command.map(OsString::from));
    Ok((arguments, choice))
}

fn what_is_done(name: &str, subject: PathKind, is_dropped: bool) -> String {
    let doctor = shell::command(["doctor", name]);
    match subject {
        PathKind::Model => format!("Taking {name} as a model: comparing providers on it."),
        PathKind::Capture => format!("Taking {name} as a capture: replaying its program's models."),
        PathKind::Record => format!("Taking {name} as a record: showing its report."),
        PathKind::Application => format!("Taking {name} as a program: the doctor examines it."),
        PathKind::ApplicationWithModels if is_dropped => {
            format!("Taking {name} as a program: the doctor examines it. To time one of its models, drop that.")
        }
        PathKind::ApplicationWithModels => format!(
            "Taking {name} as a model: comparing providers on it.\n\
             It also holds ONNX Runtime. For the doctor, which says why a provider does not load, run `{doctor}`."
        ),
        PathKind::Library => format!("Taking {name} as a library: the doctor examines it."),
        PathKind::Program | PathKind::Script => {
            format!("Taking {name} as a program: the doctor examines its folder. To run it, put -- before it.")
        }
        PathKind::Log => format!("Taking {name} as a log: the doctor explains it."),
    }
}

/// Whether the words are a command, such as `python app.py` or `App.exe photo.jpg`.
fn is_a_command(paths: &[PathBuf], first: PathKind) -> bool {
    let is_on_the_path = |word: &PathBuf| {
        let is_unknown = !files::resolve(word).exists() && Builtin::meant_by(word).is_none();
        is_unknown && files::find_program(word.as_os_str()).is_some()
    };
    (first == PathKind::Program && paths.len() > 1) || paths.first().is_some_and(is_on_the_path)
}

fn never_run(name: &str, words: &[String], first: PathKind) -> Error {
    let ending =
        if first == PathKind::Script { name.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()) } else { None };
    let interpreter = match ending.as_deref() {
        Some("py" | "pyw") => "python ",
        Some("js" | "cjs" | "mjs") => "node ",
        Some("jar") => "java -jar ",
        Some("ps1") => "powershell -File ",
        Some("sh") => "bash ",
        _ => "",
    };
    let command = words.iter().map(|word| shell::quote(word)).collect::<Vec<_>>().join(" ");
    Error::input(format!(
        "{name} is a program, and epbench runs one only if it follows --; if it is slow, run `epbench watch -- \
         {interpreter}{command}`, and if it fails, `epbench doctor -- {interpreter}{command}`"
    ))
}
