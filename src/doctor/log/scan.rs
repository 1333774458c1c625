//! Finds the rules' signs in a log.

use std::collections::HashMap;
use std::ops::Range;

use regex::bytes::Regex;

use super::binding::Binding;
use super::normalized::Normalized;
use super::rules::{Loader, RULES, Rank, Rule};
use super::seen::{LogSource, SeenMessage};
use super::signs::Runs;
use super::{lines, margins};
use crate::text::pattern;

/// Different messages of one sign that are read; a log that has more only repeats itself.
const MOST_OF_A_SIGN: usize = 200;
/// How far from a file's name Windows' text about it may be.
const NEAR: usize = 100;

/// What looks like a margin may be the start of a message, so the text is read both ways. It comes last as it is.
pub fn forms<'a>(text: &'a str, blanked: Option<&'a str>) -> Vec<(Normalized<'a>, Runs)> {
    let with_runs = |form: Normalized<'a>| {
        let runs = Runs::of(&form.bytes);
        (form, runs)
    };
    blanked.into_iter().chain([text]).map(Normalized::new).map(with_runs).collect()
}

/// The messages in the order of their rules, and where they are from.
pub fn messages(text: &str) -> (Vec<SeenMessage>, LogSource) {
    let blanked = margins::blanked(text);
    let forms = forms(text, blanked.as_deref());
    let as_it_is = forms.last().map(|(form, _)| form);
    let origin = as_it_is.and_then(lines::origin);
    let source = LogSource { origin, binding: as_it_is.and_then(Binding::of) };
    let mut all: Vec<SeenMessage> = Vec::new();
    for (rule, signs) in RULES.iter().filter(|(rule, _)| rule.on.is_none() || rule.on == origin) {
        let of_form = |(log, runs): &(Normalized, Runs)| -> Vec<_> {
            let possible = signs.iter().filter_map(|sign| sign.for_text_with(runs));
            possible.flat_map(|sign| of_sign(rule, sign, log)).collect()
        };
        for seen in forms.iter().flat_map(of_form) {
            let overlaps = |other: &SeenMessage| other.last.start < seen.last.end && seen.last.start < other.last.end;
            let is_rival = |other: &&SeenMessage| (other.rule.rank == Rank::Vague) == (rule.rank == Rank::Vague);
            let has_its_detail = || rule.requires.as_ref().is_none_or(|name| seen.detail(name, text).is_some());
            if !all.iter().filter(is_rival).any(overlaps)
                && !lines::is_source(text, seen.last.start)
                && has_its_detail()
            {
                all.push(seen);
            }
        }
    }
    all.retain(|seen| !seen.is_beside_the_point(text));
    (all, source)
}

fn of_sign(rule: &'static Rule, sign: &Regex, log: &Normalized) -> Vec<SeenMessage> {
    let mut wordings: HashMap<&[u8], (usize, Range<usize>)> = HashMap::new();
    for found in sign.find_iter(&log.bytes) {
        let has_room = wordings.len() < MOST_OF_A_SIGN;
        match wordings.get_mut(found.as_bytes()) {
            Some((_, last)) => *last = found.range(),
            None if has_room => drop(wordings.insert(found.as_bytes(), (found.start(), found.range()))),
            None => {}
        }
    }
    let mut indices: Vec<_> = wordings.into_values().collect();
    indices.sort_by_key(|(first, _)| *first);
    let read = |(first, last): (usize, Range<usize>)| {
        let parts = sign.captures_at(&log.bytes, last.start)?;
        let groups = sign.capture_names().flatten();
        let groups = groups.filter_map(|name| Some((name.to_owned(), log.written(parts.name(name)?.range()))));
        let mut seen = SeenMessage::new(rule, groups.collect(), log.place(first), log.span(last.clone()));
        if rule.loader == Some(Loader::NotLoaded) {
            let stated = seen.group("code").parse().or(u32::from_str_radix(seen.group("hex"), 16)).ok();
            seen.windows_error = stated.or_else(|| error_by_its_text(log, last));
            seen.loader = Some(match seen.windows_error {
                None | Some(126) => Loader::NotLoaded,
                Some(127 | 182) => Loader::Symbol,
                Some(11 | 193 | 216) => Loader::Architecture,
                Some(1114) => Loader::Initialisation,
                Some(5 | 225 | 577 | 1260 | 4551) => Loader::Refused,
                Some(_) => return None,
            });
        }
        Some(seen)
    };
    indices.into_iter().filter_map(read).collect()
}

/// Python, Java and Node print no number, and only Windows' own text, in its language.
fn error_by_its_text(log: &Normalized, message: Range<usize>) -> Option<u32> {
    let texts = pattern!(
        r"(?x) (specifiedmodule | angegebenemodul | modulespécifié | m.dulo(?:especificado|specificato) | 指定的模
            | указанныймодуль | 指定されたモジュール | 지정된모듈 | finddependentlibraries | dll_not_found | 0xc0000135)
          | (specifiedprocedure | angegebeneprozedur | procédurespécifiée | proce(?:so|dimi?ento)especificado
            | proceduraspecificata | 指定的程序 | указаннаяпроцедура | プロシージャ | 프로시저)
          | (\(dll\) | dll-initiali)
          | (%1 | validwin32)
          | (accessisdenied | applicationcontrolpolicy | blockedbygrouppolicy)"
    );
    let after = message.start..log.bytes.len().min(message.end + NEAR);
    [after, message.start.saturating_sub(NEAR)..message.start].into_iter().find_map(|near| {
        let near = String::from_utf8_lossy(&log.bytes[near]);
        let found = texts.captures(&near)?;
        found.iter().skip(1).zip([126, 127, 1114, 193, 5]).find_map(|(text, error)| text.and(Some(error)))
    })
}
