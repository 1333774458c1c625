//! The file that `epbench with --script` writes. It works from any folder, and passes its arguments on.

use std::ffi::OsString;
use std::path::Path;

use crate::error::{Error, ErrorKind, Result};
use crate::plan::Request;
use crate::text::{pattern, shell};
use crate::{files, os};

/// Only a file with this line is written over.
const MARK: &str = "Written by epbench with --script.";

pub fn write(file: &Path, spec: &str, request: &Request, command: &[OsString]) -> Result<()> {
    let is_batch = pattern!(r"(?i)\.(bat|cmd)$").is_match(&files::name_of(file));
    if cfg!(windows) && !is_batch {
        return Err(Error::input("Windows starts such a script by its ending; give a name that ends with .bat"));
    }
    if file.exists() && !std::fs::read_to_string(file).is_ok_and(|text| text.contains(MARK)) {
        let message = format!("{} exists, and epbench did not write it; choose another name", file.display());
        return Err(Error::new(ErrorKind::Output, message));
    }
    let words = words(spec, request, command)?;
    let folder = text(files::resolve(".").as_os_str())?;
    let contents = if is_batch { batch(&words, &folder)? } else { posix(&words, &folder) };
    let written = files::replace(file, contents.as_bytes()).and_then(|()| os::set_mode(file, 0o755));
    written.map_err(|cause| Error::unwritable(file, cause))
}

fn text(word: &std::ffi::OsStr) -> Result<String> {
    let refuse = || Error::input(format!("{} is not Unicode, so no script can hold it; rename it", word.display()));
    word.to_str().map(str::to_owned).ok_or_else(refuse)
}

/// Gives the script's command with the full paths of both programs, since a double click has another search path.
fn words(spec: &str, request: &Request, command: &[OsString]) -> Result<Vec<String>> {
    let executable = std::env::current_exe().map_err(|cause| Error::unreadable("epbench".as_ref(), cause))?;
    let program = files::find_program(&command[0]).map(files::resolve).ok_or_else(|| {
        Error::input(format!("cannot find {}; give the command as you would type it", command[0].display()))
    })?;
    let mut words: Vec<OsString> = vec![executable.into(), "with".into(), spec.into(), "--yes".into()];
    words.extend(request.runtime.iter().flat_map(|runtime| ["--runtime".into(), runtime.into()]));
    words.extend(request.lib_dirs.iter().flat_map(|folder| ["--lib-dir".into(), folder.into()]));
    words.extend(request.cuda.iter().flat_map(|cuda| ["--cuda".into(), (*cuda as u32).to_string().into()]));
    if request.offline {
        words.push("--offline".into());
    }
    words.extend(["--".into(), program.into()].into_iter().chain(command[1..].iter().cloned()));
    words.iter().map(|word| text(word)).collect()
}

fn posix(words: &[String], folder: &str) -> String {
    let quote = |word: &str| shell::quote_for(word, false);
    let line = words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
    format!("#!/bin/sh\n# {MARK}\ncd {} || exit\nexec {line} \"$@\"\n", quote(folder))
}

/// A window that a double click opened stays open after an error.
fn batch(words: &[String], folder: &str) -> Result<String> {
    if words.iter().any(|word| word.contains(['\n', '\r'])) {
        return Err(Error::input("a .bat file cannot hold an argument with a line break; leave that out"));
    }
    let home = std::env::home_dir().map(|home| format!("{}\\", home.display()));
    let quote = |word: &str| {
        // Without a console, cmd cannot read a user's name that is not ASCII.
        if let Some(rest) = home.as_ref().and_then(|home| word.strip_prefix(home)).filter(|rest| !rest.ends_with('\\'))
        {
            return format!("\"%USERPROFILE%\\{}\"", rest.replace('%', "%%"));
        }
        let quoted = shell::quote_for(word, true).replace('%', "%%");
        // A quote inside it would end cmd's own quoting.
        if word.contains('"') { pattern!(r#"["^&|<>()]"#).replace_all(&quoted, "^$0").into_owned() } else { quoted }
    };
    let lines = [
        "@echo off".to_owned(),
        format!("rem {MARK}"),
        "setlocal DisableDelayedExpansion".to_owned(),
        "chcp 65001 >nul".to_owned(),
        format!("pushd {}", quote(folder)),
        "if errorlevel 1 (pause & exit /b 1)".to_owned(),
        words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ") + " %*",
        "set EPBENCH_EXIT=%ERRORLEVEL%".to_owned(),
        "popd".to_owned(),
        "if not %EPBENCH_EXIT%==0 pause".to_owned(),
        "exit /b %EPBENCH_EXIT%".to_owned(),
    ];
    Ok(lines.map(|line| line + "\r\n").concat())
}
