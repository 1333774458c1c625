//! Why no session was seen.

use std::ffi::OsString;
use std::path::Path;

use super::events::Traces;
use super::launch::path_file_in;
use crate::files;
use crate::text::privacy::scrub;
use crate::text::shell;

const OTHERS: &str = "Programs in .NET, Rust, C++ and other languages cannot be watched yet, and neither can a Python \
    program that is packed into an .exe, or that reaches ONNX Runtime through a native library. While such a program \
    runs, `epbench doctor --pid N` says which providers it has loaded.";
const OUTLIVED: &str = "A launcher that ends before its program does, or that sets PYTHONPATH anew, hides that program: \
    give the command that the launcher runs.";

pub fn reasons(traces: &Traces, command: &[OsString]) -> Vec<String> {
    if traces.processes > 0 {
        let why = match traces.errors.is_empty() {
            true => "The program imported ONNX Runtime, and ended before it created a session. Make it run a model.",
            false => "The program reached ONNX Runtime, which raised an error before any session existed.",
        };
        return vec![why.to_owned()];
    }
    let first = match traces.saw_python {
        true => "Python started, and never imported onnxruntime. The program may have ended before it needed a model.",
        false => "No Python 3.7 or later started that reads PYTHONPATH.",
    };
    let launcher = command.first().map(files::resolve).filter(|file| file.is_file());
    let near = launcher.iter().map(|file| files::folder_of(file)).chain([Path::new(".")]);
    let embedded = near.flat_map(|folder| walkdir::WalkDir::new(folder).max_depth(2).into_iter().flatten().take(2000));
    let embedded = embedded.filter(|entry| entry.file_type().is_dir()).find_map(|entry| path_file_in(entry.path()));
    let python = embedded.map(|file| {
        let name = if cfg!(windows) { "python.exe".into() } else { file.file_stem().unwrap_or_default().to_owned() };
        shell::quote(&scrub(&file.with_file_name(name).to_string_lossy()))
    });
    let way = match python {
        Some(python) => format!(
            "This program has an embedded Python, which is watched only if epbench starts it. Open the launcher in an \
             editor, and give the line that runs Python, as in `epbench watch -- {python} SCRIPT ARGUMENTS`."
        ),
        None => format!("{OUTLIVED} So does an embedded Python, or one that it starts with -I, -E or -S."),
    };
    vec![first.to_owned(), way, OTHERS.to_owned()]
}
