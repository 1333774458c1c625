//! The failure that ended a program, whatever it was: the line that has its cause, and whose it is.

use super::lines::{self, around};
use crate::text::pattern;

/// So many bytes of a failure's stack are read.
const STACK: usize = 3000;
/// An exception or a panic.
pub const FAILURE: &str = r"(?xm-u) (?:Error|Exception|Fail|InvalidArgument|InvalidGraph|NotImplemented) (?:\x20\(0x\w+\))? :\s
          | [a-z]\.\w+(?:Error|Exception)\r?$ | cv2\.error:\x20 | panicked\x20at | ^panic:\x20 | what\(\):
          | uncaught\x20exception\x20(?:of\x20type|') | Check\x20failed: | Assertion\x20[\x20-~]{1,200}failed
          | ^Caused\x20by:\r?$ | \[[EF]:onnxruntime";
/// Any word of an error.
pub const COMPLAINT: &str = concat!(
    r"(?i-u:\b(?:error|fail|fatal|exception|cannot|can't|could ?n[o']t|unable|invalid|unsupported|denied|abort",
    r"|missing|mismatch|crash|refus|timed out|no such|(?:is|are|was|do|does|did) not|not (?:supported|found)",
    r"|fehler|erreur|erro\b))|错误|失败|エラー|오류|[Оо]шибка"
);

/// Whose code raised an error.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Owner {
    Runtime,
    Another,
    Unknown,
}

/// The index of the cause of the last exception or panic from `start` on.
pub fn last(text: &str, start: usize) -> Option<usize> {
    let indices = pattern!(FAILURE).find_iter(&text[start..]).map(|found| start + found.start());
    let found = outside_frames(text, indices).find(|&at| !lines::is_source(text, at))?;
    Some(cause_under(text, found)).filter(|&at| !lines::is_warning(text, at))
}

/// Rust prints a panic's reason under its location, and the causes of an error under that, the deepest last.
fn cause_under(text: &str, index: usize) -> usize {
    let line = around(text, index);
    let is_list = text[line.clone()].starts_with("Caused by:");
    let mut starts = text[line.end..].match_indices('\n').map(|(at, _)| line.end + at + 1).take(20);
    let words = |start: &usize| text[around(text, *start)].trim();
    let under = match text[line.clone()].trim_end().ends_with(':') {
        true if is_list => starts.take_while(|start| !words(start).is_empty()).last(),
        true => starts.find(|start| !words(start).is_empty()).filter(|start| !is_frame(words(start))),
        false => None,
    };
    under.unwrap_or(index)
}

/// Gives those of the last few indices that are in no stack frame, the latest first.
fn outside_frames(text: &str, indices: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
    const MOST_TRIED: usize = 200;
    let latest = indices.collect::<Vec<_>>().into_iter().rev().take(MOST_TRIED);
    latest.filter(|&at| !is_frame(&text[around(text, at)]))
}

fn is_frame(line: &str) -> bool {
    pattern!(r#"^\s*(?:File "|raise |except |throw |#\d+ +0x|(?:\d+:\s+)?\d+ +\S+ +0x[0-9a-f]{8}|\S+\(\S*\+0x\w+\) ?\[0x|at \S+ ?\(|(?:bei|à|en|в|在|場所) \S+\(|note: )"#)
        .is_match(line)
}

/// The index of the last line that speaks of an error at all.
pub fn last_complaint(text: &str) -> Option<usize> {
    outside_frames(text, pattern!(COMPLAINT).find_iter(text).map(|found| found.start()))
        .next()
        .map(|at| cause_under(text, at))
}

/// Tells whose failure it is by the exception's type and its innermost frame.
pub fn owner(text: &str, index: usize) -> Owner {
    let is_runtimes = |part: &str| {
        pattern!(r"(?i:onnx[ _]?runtime|ExecutionProvider)|\bOrt[A-Z:]|\bort(?:::|-\d)|\bORT_|InferenceSession|sess(?:ion)?\.run")
            .is_match(part)
    };
    let line = &text[around(text, index)];
    let frame = innermost_frame(text, index);
    let kind = pattern!(r"\b(\w*(?:Error|Exception))(?::|\r?$)|(cv2\.error):").captures_iter(line).last();
    let kind = kind.map_or("", |kind| kind.get(1).or(kind.get(2)).map_or("", |name| name.as_str()));
    // A wrapper passes the runtime's words on under these.
    let may_pass_on = pattern!(
        r"^(|Runtime|Execution|Aggregate|Invalid(Operation|Argument)|IllegalState|TargetInvocation|TypeInitialization|SEH|Engine|Translate|Platform|.*(Model|Inference|Load).*)(Error|Exception)?$"
    );
    let needs_a_frame = matches!(
        kind,
        "ValueError" | "TypeError" | "ImportError" | "OSError" | "RangeError" | "SystemError" | "UnicodeDecodeError"
    );
    // A line of the program's source that calls the runtime may fail for any reason.
    let is_within = |frame: &str| frame.lines().take(1).any(is_runtimes) || frame.contains("self._sess.");
    if is_runtimes(line) || frame.is_some_and(is_within) {
        Owner::Runtime
    } else if may_pass_on.is_match(kind) || frame.is_some_and(is_runtimes) || (needs_a_frame && frame.is_none()) {
        Owner::Unknown
    } else {
        Owner::Another
    }
}

/// Whether it is the use of something that is not there, as happens after an error that was hidden.
pub fn is_of_a_null(text: &str, index: usize) -> bool {
    pattern!(r"NoneType|NullReference|NullPointer|of (undefined|null)|is not defined")
        .is_match(&text[around(text, index)])
}

/// The other library of machine learning that raised a Python error, which may read like ONNX Runtime's.
pub fn other_library(text: &str, index: usize) -> Option<&str> {
    let library =
        pattern!(r"-packages[/\\]+(torch|tensorflow|cv2|paddle|cupy|jax|ctranslate2)[/\\]|\b(torch)\.\S*Error:");
    let line = &text[around(text, index)];
    let frame = if pattern!(r"Error: ").is_match(line) { innermost_frame(text, index) } else { None };
    let found = library.captures(line).or_else(|| library.captures(frame?))?;
    found.get(1).or(found.get(2)).map(|name| name.as_str()).filter(|_| owner(text, index) != Owner::Runtime)
}

/// Python has it above the message, with its line of source, and the other languages below.
fn innermost_frame(text: &str, index: usize) -> Option<&str> {
    let line = around(text, index);
    let above = &text[text.floor_char_boundary(line.start.saturating_sub(STACK))..line.start];
    let below = text[line.end..text.floor_char_boundary(line.end + STACK)].lines().take(3);
    // As Python prints it, as IPython does, and as rich does.
    let start = pattern!(r#"File "|File \S+:\d+, in |\.py(?::\d+)? in |--> +\d+ "#).find_iter(above).last();
    let is_this_errors = |frame: &&str| frame.lines().count() <= 12 && !pattern!(r"(?m)^\S*Error: ").is_match(frame);
    let python = start.map(|start| &above[around(above, start.start()).start..]).filter(is_this_errors);
    python.or_else(|| below.into_iter().find(|line| is_frame(line) && !line.contains("note: ")))
}

/// Where a crash report puts the crash.
pub fn crashed_in(text: &str) -> Option<&str> {
    let module = pattern!(
        r#"(?x) (?i: Faulting\x20module\x20name: \s* | ViolationException'\x20occurred\x20in\x20 | Problematic\x20frame: [^\[]{1,80} \[ ) (?<file> [\w.+-]+? ) (?: \+0x | [^\w.+-] | $ )
          | (?: \#0+ \x20 [^\n]*? [/\x20] | \x20at\x200x\w+\x20\( | segfault\x20at [^\n]*? \x20in\x20 ) (?<frame> [\w.-]+ \.(?:so|dll|pyd|dylib) )
          | (?:Current\x20thread[^\n]*\n) [^\n]*? File\x20" [^"\n]*? -packages [/\\] (?<package> \w+ )
          | AccessViolationException [^\n]* \n (?:[^\n]*\n){0,2}? \s* at\x20 (?<class> Microsoft\.ML\.OnnxRuntime )"#
    );
    let found = module.captures(text)?;
    ["file", "frame", "package", "class"].iter().find_map(|name| found.name(name)).map(|name| name.as_str())
}
