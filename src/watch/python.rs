//! Pythons that ignore `PYTHONPATH`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::files;
use crate::text::pattern;

/// The file by which an embedded Python ignores `PYTHONPATH`.
pub fn path_file_in(folder: &Path) -> Option<PathBuf> {
    files::entries(folder)
        .into_iter()
        .find(|file| pattern!(r"(?i-u)^python[\w.]*\._pth$").is_match(&files::name_of(file)))
}

/// Gives the arguments that make `start` the script of a Python that would not find the recorder by itself.
pub fn through_start(program: &Path, arguments: &[OsString], start: &Path) -> Option<Vec<OsString>> {
    if !pattern!(r"(?i-u)^python[\d.]*[tw]?(\.exe)?$").is_match(&files::name_of(program)) {
        return None;
    }
    let mut is_deaf = path_file_in(files::folder_of(program)).is_some();
    let mut flags = Vec::new();
    let mut rest = arguments;
    let mut target = Vec::new();
    while let Some((flag, later)) = rest.split_first().filter(|(flag, _)| flag.as_encoded_bytes().starts_with(b"-")) {
        // Letters that stand alone, then one that takes a value.
        let parts = pattern!(r"(?s)^-([bBdEiIOPqRsSuvx]*)(?:([cmWX])(.*))?$").captures(flag.to_str()?)?;
        let part = |index| parts.get(index).map_or("", |part| part.as_str());
        is_deaf = is_deaf || part(1).contains(['E', 'I', 'S']);
        rest = later;
        if !part(1).is_empty() {
            flags.push(OsString::from(format!("-{}", part(1))));
        }
        if part(2).is_empty() {
            if part(1).is_empty() {
                return None;
            }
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
