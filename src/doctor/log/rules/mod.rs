//! The messages that the log reader knows, as tables. To teach it another, add a row to one of them.
//!
//! Order counts: text that one row has matched is not given to a later row, unless that one is vague.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::binding::Binding;
use super::signs::Sign;
use crate::doctor::finding::InRun;
use crate::failure::Code;

const TABLES: [&str; 11] = [
    include_str!("bindings.toml"),
    include_str!("directml.toml"),
    include_str!("openvino.toml"),
    include_str!("coreml.toml"),
    include_str!("qnn.toml"),
    include_str!("providers.toml"),
    include_str!("loaders.toml"),
    include_str!("packages.toml"),
    include_str!("nvidia.toml"),
    include_str!("models.toml"),
    include_str!("crashes.toml"),
];

/// What a sign may use in capitals.
const PARTS: [(&str, &str); 7] = [
    // A Windows library, with any folder before it or with none, and a Linux one.
    ("PATH", r#"(?<file>[^"<>|*?]{1,300}?\.dll)"#),
    ("DLL", r"(?<file>[\w.+-]{1,80}\.dll)"),
    ("SO", r"(?<file>lib[\w.+-]{1,80}?\.so(?:\.\d+)*)"),
    // Any quotation mark.
    ("Q", r#"(?:\\{0,3}["'`]|\xe2\x80[\x98\x99\x9c\x9d]|&quot;|&#39;)?"#),
    // A translated message.
    ("GAP", r"[^/]{0,240}?"),
    // What comes before one of CUDA's status codes, and after any number.
    ("CUDA", r"cuda(?:failure|initializationfailurewitherror:)"),
    ("END", r"(?:[^\d]|\z)"),
];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Patterns in small letters, matched without white space. They rely on no text that a system translates.
    signs: Vec<String>,
    /// Either this gives the answer, or `code`, `message` and `fix` do.
    pub loader: Option<Loader>,
    pub code: Option<Code>,
    /// A `{name}` in a text is that group of the sign, or one of those in `Seen::word`.
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub fix: String,
    /// Added to the fix if the log may be from that system.
    pub windows: Option<String>,
    pub linux: Option<String>,
    /// What `{language}` stands for: the words for the log's language, or for each if the log does not show one.
    #[serde(default)]
    pub language: BTreeMap<Binding, String>,
    /// The whole fix for a log in that language, where the usual one does not apply.
    #[serde(default)]
    pub instead: BTreeMap<Binding, String>,
    /// The only system whose logs it is for.
    pub on: Option<RuleOrigin>,
    #[serde(default)]
    pub rank: Rank,
    /// The row is passed over unless this one of `Seen::detail` has an answer.
    pub requires: Option<String>,
    /// The message has several causes. Every vague one has.
    #[serde(default)]
    pub open: bool,
    /// The other workers of a round can be what causes it.
    #[serde(default)]
    pub crowding: bool,
    /// Where `run` has better to say than the message and the fix.
    pub run: Option<InRun>,
    /// A message that must get this row's answer.
    #[cfg_attr(not(test), expect(dead_code))]
    pub example: String,
}

/// What a loader's message shows.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loader {
    /// `file` was not found.
    Missing,
    /// `file` did not load, with Windows' error `code` or `hex`.
    NotLoaded,
    /// `file` lacks `symbol`, or some function.
    Symbol,
    /// `file` is older than `symbol`, a version that is asked of it.
    Version,
    Architecture,
    /// A library's start-up code crashed.
    Initialisation,
    /// Windows forbids it.
    Refused,
    /// The program tried again on a GPU, which is no finding.
    Retried,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rank {
    #[default]
    Cause,
    /// Said only if no cause is known, and then only the first such.
    Vague,
    /// The program goes on after it.
    Warning,
    /// A warning that is said only if nothing else is.
    Trivial,
    /// The program went on after all that came before it.
    WentOn,
}

/// The system that a log came from.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleOrigin {
    Windows,
    Linux,
    Mac,
}

pub static RULES: LazyLock<Vec<(Rule, Vec<Sign>)>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct RuleFile {
        rule: Vec<Rule>,
    }
    let rules = TABLES.iter().flat_map(|table| toml::from_str::<RuleFile>(table).expect("each table is tested").rule);
    let with_signs = |rule: Rule| {
        // A pattern can have a group's name only once. Signs with none are sought in one pass.
        let (mut named, plain): (Vec<_>, Vec<_>) =
            rule.signs.iter().map(|sign| expand(sign)).partition(|sign| sign.contains("(?<"));
        if !plain.is_empty() {
            named.push(plain.join("|"));
        }
        (rule, named.iter().map(|pattern| Sign::new(pattern)).collect())
    };
    rules.map(with_signs).collect()
});

fn expand(sign: &str) -> String {
    PARTS.iter().fold(sign.replace(' ', ""), |sign, (name, part)| sign.replace(name, part))
}
