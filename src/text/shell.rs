//! Command lines that work when they are pasted.

/// Quotes one argument for this platform's shells.
pub fn quote(argument: &str) -> String {
    quote_for(argument, cfg!(windows))
}

pub fn quote_for(argument: &str, windows: bool) -> String {
    // PowerShell reads a bare comma as a list, and cmd knows only double quotes.
    let plain = if windows { "-_./:=\\+" } else { "-_./:=,+%" };
    if !argument.is_empty() && argument.chars().all(|c| c.is_alphanumeric() || plain.contains(c)) {
        argument.to_owned()
    } else if windows {
        // Backslashes are doubled only where a quote follows them.
        let doubled = super::pattern!(r#"(\\+)("|$)"#).replace_all(argument, "$1$1$2");
        format!("\"{}\"", doubled.replace('"', "\\\""))
    } else {
        format!("'{}'", argument.replace('\'', r"'\''"))
    }
}

/// Quotes a path in which `~` stands for the home folder, as [`quote_for`] does.
pub fn quote_scrubbed(path: &str, windows: bool) -> String {
    let in_home = if windows { None } else { path.strip_prefix("~/") };
    match in_home {
        Some(rest) => format!("~/{}", quote_for(rest, false)),
        None => quote_for(path, windows),
    }
}

/// An `epbench` command with these arguments.
pub fn command<S: AsRef<str>>(arguments: impl IntoIterator<Item = S>) -> String {
    arguments.into_iter().fold("epbench".to_owned(), |line, argument| format!("{line} {}", quote(argument.as_ref())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backslash_never_escapes_the_closing_quote() {
        let quoted = [r"C:\My App\", r"C:\App\", r#"a\"b c"#, r"\\host\a b"].map(|text| quote_for(text, true));
        assert_eq!(quoted, [r#""C:\My App\\""#, r"C:\App\", r#""a\\\"b c""#, r#""\\host\a b""#]);
    }
}
