//! A rule's pattern, and the words without which it cannot match. One pass over a text rules out most words, so only
//! a few patterns are ever compiled and run.

use std::sync::OnceLock;

use regex::bytes::Regex;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::literal::Extractor;
use regex_syntax::hir::{Hir, HirKind};

/// A word is known by its runs of so many letters. A shorter word is never ruled out.
const RUN: usize = 5;
const HASH_BITS: u32 = 18;

pub struct Sign {
    pattern: String,
    needs: Needs,
    compiled: OnceLock<Regex>,
}

enum Needs {
    Word(Box<[u8]>),
    All(Vec<Needs>),
    Any(Vec<Needs>),
}

/// Which runs of letters a text has, by their hashes.
pub struct Runs(Vec<bool>);

impl Sign {
    pub fn new(pattern: &str) -> Self {
        let pattern = format!("(?-u){pattern}");
        let parsed = ParserBuilder::new().utf8(false).build().parse(&pattern).expect("each sign is tested");
        Self { needs: Needs::of(&parsed), pattern, compiled: OnceLock::new() }
    }

    /// `None` if it cannot match a text with only those runs.
    pub fn for_text_with(&self, runs: &Runs) -> Option<&Regex> {
        let compile = || Regex::new(&self.pattern).expect("each sign is tested");
        self.needs.may_be_met(runs).then(|| self.compiled.get_or_init(compile))
    }
}

impl Needs {
    fn of(pattern: &Hir) -> Self {
        match pattern.kind() {
            HirKind::Literal(word) => Self::Word(word.0.clone()),
            HirKind::Concat(parts) => {
                Self::All(parts.iter().map(Self::of).chain(Self::at_its_start(pattern)).collect())
            }
            HirKind::Alternation(parts) => Self::Any(parts.iter().map(Self::of).collect()),
            HirKind::Capture(group) => Self::of(&group.sub),
            HirKind::Repetition(repeated) if repeated.min > 0 => Self::of(&repeated.sub),
            _ => Self::All(Vec::new()),
        }
    }

    /// Parts that are short alone make longer words together, as in `sig(?:segv|bus)`.
    fn at_its_start(pattern: &Hir) -> Option<Self> {
        let starts = Extractor::new().limit_total(16).limit_literal_len(16).extract(pattern);
        Some(Self::Any(starts.literals()?.iter().map(|start| Self::Word(start.as_bytes().into())).collect()))
    }

    fn may_be_met(&self, runs: &Runs) -> bool {
        match self {
            Self::Word(word) => word.array_windows().all(|run| runs.0[hash(run)]),
            Self::All(parts) => parts.iter().all(|part| part.may_be_met(runs)),
            Self::Any(parts) => parts.iter().any(|part| part.may_be_met(runs)),
        }
    }
}

impl Runs {
    pub fn of(text: &[u8]) -> Self {
        let mut found = vec![false; 1 << HASH_BITS];
        for run in text.array_windows() {
            found[hash(run)] = true;
        }
        Self(found)
    }
}

/// This is Fibonacci hashing.
fn hash(&[a, b, c, d, e]: &[u8; RUN]) -> usize {
    (u64::from_le_bytes([a, b, c, d, e, 0, 0, 0]).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - HASH_BITS)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_run_only_on_a_text_that_has_its_words() {
        let sign = Sign::new(r"(?:cannot|couldnot)load(?<file>\w+)(?:again)?whichismissing");
        let is_run = |text: &str| sign.for_text_with(&Runs::of(text.as_bytes())).is_some();
        assert!(is_run("couldnotloadxwhichismissing") && is_run("whichismissing,cannotload"));
        assert!(!is_run("cannotloadxagain") && !is_run("loadxwhichismissing"));
    }
}
