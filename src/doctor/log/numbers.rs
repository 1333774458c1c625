//! Spells out the numbers by which a system reports a failure, so that one sign serves every way to write it.

use std::borrow::Cow;

use regex::Captures;

use crate::text::pattern;

/// The signals whose numbers are the same on Linux and macOS, and Linux's bus error.
const SIGNALS: [(u32, &str); 6] =
    [(4, "SIGILL"), (6, "SIGABRT"), (7, "SIGBUS"), (8, "SIGFPE"), (9, "SIGKILL"), (11, "SIGSEGV")];
/// The error numbers that are the same in every C library.
const ERRNOS: [(u32, &str); 8] = [
    (1, "EPERM"),
    (2, "ENOENT"),
    (12, "ENOMEM"),
    (13, "EACCES"),
    (20, "ENOTDIR"),
    (21, "EISDIR"),
    (22, "EINVAL"),
    (24, "EMFILE"),
];
/// A shell adds this to the number of the signal that ended a program.
const BY_A_SIGNAL: u32 = 128;
pub const NUMBER: &str = r"(?ix-u) (?: (?<exit> exit \x20? _? (?:code|status|value) | exited (?:\x20with (?:\x20(?:code|status))?)?
                            | sent\x20code | return \x20? code | status= )
                    | (?<signal> \b signal | \b sig ) | (?<errno> system\x20error\x20number ) )
                  (?:\x20(?:is|of|was))? [\x20:='(]{0,4} (?<small> -?\d{1,3} ) \b
                | (?<large> (?: -107374 | -214702 | -200527 | 322122 | 214794 | 228969 ) \d{4} ) \b
                | (?m-i: (?: ^ | \d\x20 ) (?<word> Killed | Aborted | Illegal\x20instruction ) (?: \r?$ | \x20\x20 ) )";

/// Adds the name to each known number, as in `exit code 139 (SIGSEGV)`, `-1073741819 (0xC0000005)` and `system error
/// number 13 (EACCES)`.
pub fn spelt_out(text: &str) -> Cow<'_, str> {
    pattern!(NUMBER).replace_all(text, |found: &Captures| match name(found) {
        Some(name) => format!("{} ({name})", found[0].trim_end()),
        None => found[0].to_owned(),
    })
}

fn name(found: &Captures) -> Option<String> {
    if let Some(large) = found.name("large") {
        // An NTSTATUS or an HRESULT, signed or not.
        return Some(format!("0x{:08X}", large.as_str().parse::<i64>().ok()? as u32));
    }
    if let Some(word) = found.name("word") {
        // All that a shell prints of it.
        let names = [("Killed", "SIGKILL"), ("Aborted", "SIGABRT")];
        return Some(
            names.iter().find(|(said, _)| *said == word.as_str()).map_or("SIGILL", |(_, name)| name).to_owned(),
        );
    }
    let number: i32 = found["small"].parse().ok()?;
    let (names, number) = match (found.name("errno"), found.name("signal")) {
        (Some(_), _) => (&ERRNOS[..], number.unsigned_abs()),
        // Python gives a signal as a negative exit code.
        (_, signal) if signal.is_some() || number < 0 => (&SIGNALS[..], number.unsigned_abs()),
        _ => (&SIGNALS[..], number.unsigned_abs().checked_sub(BY_A_SIGNAL)?),
    };
    names.iter().find(|(known, _)| *known == number).map(|(_, name)| (*name).to_owned())
}
