//! What a log's lines say apart from any rule: where it is from, which only warn, and how one is quoted.

use std::ops::Range;

use super::normalized::Normalized;
use super::rules::RuleOrigin;
use crate::text::{pattern, shorten};

/// So much of a line is kept on either side of what was found in it.
const REACH: usize = 1500;
const LONGEST_QUOTE: usize = 400;

/// Tells a log's system by its paths, which include those of the machine that built the runtime. Gives `None` if they
/// show none, or two.
pub fn origin(log: &Normalized) -> Option<RuleOrigin> {
    let has = |signs: &[&str]| log.has_any(signs);
    let windows = has(&[".dll", ".pyd", r"c:\", r"d:\", r"e:\", "c:/", "winerror", "loadlibrary"]);
    let linux = has(&[".so.", ".so:", "/onnxruntime_src/", "/home/", "/usr/lib/", "dist-packages", "linux-gnu"]);
    let mac = has(&[".dylib", "darwin", "coremlexecutionprovider", "/opt/homebrew/", "/library/frameworks/"]);
    match (windows, linux, mac || (has(&["/users/"]) && !windows && !linux)) {
        (false, _, true) => Some(RuleOrigin::Mac),
        (true, false, false) => Some(RuleOrigin::Windows),
        (false, true, false) => Some(RuleOrigin::Linux),
        _ => None,
    }
}

/// The line that holds `place`.
pub fn around(text: &str, index: usize) -> Range<usize> {
    let from = text.floor_char_boundary(index.saturating_sub(REACH));
    let to = text.floor_char_boundary(index + REACH);
    let start = text[from..index].rfind('\n').map_or(from, |end| from + end + 1);
    start..text[index..to].find('\n').map_or(to, |end| index + end)
}

/// Whether a logger calls the line that holds `place` a warning.
pub fn is_warning(text: &str, index: usize) -> bool {
    let line = around(text, index);
    let normalized = |part| String::from_utf8_lossy(&Normalized::new(part).bytes).into_owned();
    // TensorRT's errors were once logged as warnings, and so was a failed import.
    pattern!(r"\[w[:\]]|warn|(^|:)w(tensorflow|external)|^w\d{4}").is_match(&normalized(&text[line.start..index]))
        && !pattern!(r"error\]|cannotloadonnxruntime").is_match(&normalized(&text[line]))
}

/// Whether its logger has it below an error. The level of a folded message is on its first line.
pub fn is_a_remark(text: &str, index: usize) -> bool {
    let up_to = &text[text.floor_char_boundary(index.saturating_sub(REACH))..index];
    let level = pattern!(r"\b(?:DEBUG|INFO|TRACE)\b[^\n]*(?:\n {6,}[^\n]*){0,4}\z");
    level.is_match(up_to) && !pattern!(r"Error|ERROR").is_match(&text[around(text, index)])
}

/// Whether it is of a try to load a provider, after which a program goes on without.
pub fn is_an_attempt(text: &str, index: usize) -> bool {
    pattern!(r"TryGetProviderInfo|when attempting to register").is_match(&text[around(text, index)])
}

/// Whether it is a line of source code, as Python's rich shows around a failure.
pub fn is_source(text: &str, index: usize) -> bool {
    pattern!(r"│[ ❱]+\d+ (│|  )").is_match(&text[around(text, index).start..index])
}

/// The message that holds `place`, for a reader.
pub fn quote(text: &str, index: usize) -> String {
    let line = around(text, index);
    let margin = pattern!(r"^(?:\S+ *\|)? {6,}").find(&text[line.clone()]).map(|margin| margin.as_str());
    // A folded message goes on at its indent, and ONNX Runtime lists wrong sizes on lines of their own.
    let more = text[line.end..].lines().skip(1).take(12).map_while(|next| match margin {
        Some(margin) => next.strip_prefix(margin).filter(|rest| !rest.starts_with(['│', '╭', '╰'])),
        None => next.trim_start().starts_with("index:").then_some(next),
    });
    let first = &text[line.start + margin.map_or(0, str::len)..line.end];
    let whole = more.fold(first.to_owned(), |whole, next| whole + &shorten(next, REACH));
    let whole = pattern!(r"\x1b\[[\d;]*m|\x00").replace_all(&whole, "");
    shorten(
        &plain(&pattern!(r"^.*\[[EWF]:onnxruntime[^\]]*\]|^#+ |^(?:\[?[\d/:.,TZ+ -]{8,}\]?\s+)+").replace(&whole, "")),
        LONGEST_QUOTE,
    )
}

/// The runtime's message without the source lines and C++ signatures that it wraps it in.
pub fn plain(message: &str) -> String {
    let position = pattern!(
        r"(?x) (?:\b[A-Za-z]:)? [\w./\\-]+ \.(?:cc|h|cpp|cu|mm) :\d+ \x20
          (?: [\w:<>*&,\x20]+ \( (?:[^()]|\([^()]*\))* \) (?:\x20const)? (?:\x20\[with\x20[^\]]*\])? \x20? )?"
    );
    let message = pattern!(r" ; GPU=.*? ; line=\d+").replace_all(message, "");
    // DirectML's place has the addresses of the code, and the number of the thread.
    let of_directml =
        pattern!(r"(?:\b[A-Za-z]:)?[\w./\\-]+\.(?:cc|h|cpp)\(\d+\)\S* \((?i:caller): \w+\) \w+\(\d+\) tid\(\w+\)");
    let message = of_directml.replace_all(&message, " ");
    let words: Vec<_> = position.replace_all(&message, " ").split_whitespace().map(str::to_owned).collect();
    words.join(" ").trim_end_matches(['.', ';', ' ']).to_owned()
}
