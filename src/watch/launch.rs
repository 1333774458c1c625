//! Starts the program with the recorder on its way, and waits for it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Instant, SystemTime};

use crate::error::{Error, Result};
use crate::text::{Millis, millis, pattern};
use crate::{cache, files, os};

const START: &str = "epbench_start.py";
const PYTHON: [(&str, &str); 4] = [
    ("sitecustomize.py", include_str!("python/sitecustomize.py")),
    (START, include_str!("python/epbench_start.py")),
    ("epbench_libraries.py", include_str!("python/epbench_libraries.py")),
    ("epbench_record.py", include_str!("python/epbench_record.py")),
];

#[derive(Debug, Clone, Copy)]
pub struct Options {
    pub keeps_inputs: bool,
    /// The program's standard output goes to standard error.
    pub frees_stdout: bool,
}

pub struct Ended {
    pub exit: i32,
    /// Since 1970, as the recorder's times are.
    pub begun_ms: Millis,
    pub wall_ms: Millis,
}

pub fn run(command: &[OsString], private: &Path, options: Options) -> Result<Ended> {
    let (name, arguments) = command.split_first().ok_or_else(|| Error::input("give the program's command after --"))?;
    let refuse = |why: &dyn std::fmt::Display| {
        let fix = "give the command as you would type it, such as -- python app.py";
        Error::input(format!("cannot start {}: {why}; {fix}", name.display()))
    };
    let program = find(name).unwrap_or(name.into());
    let unwritable = |cause| cache::unwritable(&std::env::temp_dir(), cause);
    let hook = tempfile::Builder::new().prefix("epbench-watch-").tempdir().map_err(unwritable)?;
    PYTHON.iter().try_for_each(|(name, source)| std::fs::write(hook.path().join(name), source)).map_err(unwritable)?;
    let own = std::env::var_os("PYTHONPATH").filter(|path| !path.is_empty());
    let path = std::iter::once(hook.path().to_owned()).chain(own.iter().flat_map(std::env::split_paths));
    let mut child = Command::new(&program);
    child.args(through_start(&program, arguments, &hook.path().join(START)).as_deref().unwrap_or(arguments));
    child.env("PYTHONPATH", std::env::join_paths(path).map_err(|cause| refuse(&cause))?);
    child.env("EPBENCH_WATCH", private).env("EPBENCH_WATCH_INPUTS", if options.keeps_inputs { "1" } else { "0" });
    if options.frees_stdout {
        child.stdout(std::io::stderr());
    }
    let (begun_ms, begun) = (SystemTime::UNIX_EPOCH.elapsed().map_or(0.0, millis), Instant::now());
    let exit = os::run_in_front(&mut child).map_err(|cause| refuse(&cause))?;
    Ok(Ended { exit, begun_ms, wall_ms: millis(begun.elapsed()) })
}

/// As the shell does. cmd.exe looks in the current folder first, and finds a .bat by its bare name.
fn find(name: &OsStr) -> Option<PathBuf> {
    let here = files::resolve(".");
    let looks_here = cfg!(windows) && std::env::var_os("NoDefaultCurrentDirectoryInExePath").is_none();
    let found_here = looks_here.then(|| which::which_in(Path::new(".").join(name), None::<&str>, &here).ok());
    found_here.flatten().or_else(|| which::which_in(name, std::env::var_os("PATH"), ".").ok())
}

/// The program's name and its script's.
pub fn title(command: &[OsString]) -> String {
    let names = command.iter().map(|word| files::name_of(word.as_ref()));
    let is_script = |name: &String| pattern!(r"(?i)^\S+\.(pyw?|sh|bat|cmd|ps1)$").is_match(name);
    names.clone().take(1).chain(names.skip(1).find(is_script)).collect::<Vec<_>>().join(" ")
}

/// The file by which an embedded Python ignores `PYTHONPATH`.
pub fn path_file_in(folder: &Path) -> Option<PathBuf> {
    files::entries(folder)
        .into_iter()
        .find(|file| pattern!(r"(?i)^python[\w.]*\._pth$").is_match(&files::name_of(file)))
}

/// For a Python that would not find the recorder by itself: its arguments, with `start` as its script.
fn through_start(program: &Path, arguments: &[OsString], start: &Path) -> Option<Vec<OsString>> {
    pattern!(r"(?i)^python[\d.]*[tw]?(\.exe)?$").is_match(&files::name_of(program)).then_some(())?;
    let (mut is_deaf, mut flags, mut rest) = (path_file_in(files::folder_of(program)).is_some(), Vec::new(), arguments);
    let mut target = Vec::new();
    while let Some((flag, later)) = rest.split_first().filter(|(flag, _)| flag.as_encoded_bytes().starts_with(b"-")) {
        // Letters that stand alone, then one that takes a value.
        let parts = pattern!(r"(?s)^-([bBdEiIOPqRsSuvx]*)(?:([cmWX])(.*))?$").captures(flag.to_str()?)?;
        let part = |place| parts.get(place).map_or("", |part| part.as_str());
        (is_deaf, rest) = (is_deaf || part(1).contains(['E', 'I', 'S']), later);
        flags.extend((!part(1).is_empty()).then(|| OsString::from(format!("-{}", part(1)))));
        if part(2).is_empty() {
            (!part(1).is_empty()).then_some(())?;
            continue;
        }
        let value: &OsStr = if part(3).is_empty() { rest.split_off_first()? } else { part(3).as_ref() };
        let pair = [format!("-{}", part(2)).into(), value.to_owned()];
        if matches!(part(2), "c" | "m") {
            target.extend(pair);
            break;
        }
        flags.extend(pair);
    }
    target.extend(rest.iter().cloned());
    (is_deaf && !target.is_empty()).then(|| [flags, vec![start.into()], target].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_python_that_ignores_the_environment_gets_another_script() {
        let started = |line: &str| {
            let words: Vec<OsString> = line.split(' ').map(Into::into).collect();
            let arguments = through_start(words[0].as_ref(), &words[1..], "START".as_ref())?;
            arguments.join(" ".as_ref()).into_string().ok()
        };
        assert_eq!(started("python3 -I -W ignore app.py -m x").unwrap(), "-I -W ignore START app.py -m x");
        assert_eq!(started("python -uEmapp -I").unwrap(), "-uE START -m app -I");
        for plain in ["python -s app.py -I", "python -I", "python -I -", "node -I app.js", "python -c -I"] {
            assert_eq!(started(plain), None, "{plain}");
        }
    }
}
