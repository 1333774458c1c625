//! The `PROVIDER[:key=value,...]` syntax of `--ep`.

use std::fmt;

use super::entry::{Keys, Provider, Saves};
use super::known::{self, PLUGIN, UNLISTED};
use super::session;
use super::setup::CONTEXT_SWITCH;
use crate::error::{Error, Result};
use crate::model::Precision;
use crate::text::pattern;

/// The keys that are epbench's, and not the session's or a provider's.
pub(super) const OURS: [&str; 13] = [
    "label",
    "for",
    "runtime",
    "model",
    "convert",
    "keep",
    "rewrite",
    "fixed",
    "saved",
    "io",
    "fp16",
    "library",
    "device_id",
];

/// One candidate as the user wrote it.
#[derive(Debug, Clone, PartialEq)]
pub struct Spec {
    pub provider: &'static Provider,
    /// ONNX Runtime's name for a provider that has no entry of its own.
    unlisted: Option<String>,
    pub pairs: Vec<(String, String)>,
}

impl Spec {
    pub fn plain(provider: &'static Provider) -> Self {
        Self { provider, unlisted: None, pairs: Vec::new() }
    }

    fn named(name: &str) -> Result<Self> {
        match Provider::find(name) {
            Some(provider) => Ok(Self::plain(provider)),
            None if pattern!(r"^\w+ExecutionProvider$").is_match(name) => {
                Ok(Self { unlisted: Some(name.to_owned()), ..Self::plain(&UNLISTED) })
            }
            None => Err(Error::input(format!(
                "unknown provider \"{name}\"; use one of {}, plugin:library=PATH, or ONNX Runtime's own name for one",
                known::names()
            ))),
        }
    }

    /// Reads one `--ep` value, which may hold several: `cpu:threads=1,spin=0,cuda`.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        let mut specs: Vec<Self> = Vec::new();
        for item in split_outside_quotes(text)? {
            let key_end = item.find('=').unwrap_or(item.len());
            let (head, pair) = match item[..key_end].split_once(':') {
                Some((head, _)) => (Some(head), &item[head.len() + 1..]),
                None if key_end == item.len() => (Some(item), ""),
                None => (None, item),
            };
            if let Some(head) = head {
                specs.push(Self::named(head.trim()).map_err(|unknown| after_a_comma(specs.last(), item, unknown))?);
            }
            if pair.trim().is_empty() {
                continue;
            }
            let parts = pair.split_once('=').map(|(key, value)| (key.trim(), unquote(value.trim())));
            match (specs.last_mut(), parts) {
                (Some(spec), Some((key, value))) if !key.is_empty() && !value.is_empty() && !pair.contains('\0') => {
                    if spec.get(key).is_some() {
                        return Err(Error::input(format!(
                            "\"{key}\" is set twice in \"{text}\"; to compare two values, give --ep twice"
                        )));
                    }
                    spec.pairs.push((key.to_owned(), value.to_owned()));
                }
                _ => {
                    return Err(Error::input(format!(
                        "cannot read \"{item}\"; write PROVIDER:key=value, such as cpu:threads=2"
                    )));
                }
            }
        }
        if specs.is_empty() {
            return Err(Error::input("no provider was named; try --ep cpu,cuda"));
        }
        Ok(specs)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.pairs.iter().find(|(known, _)| known.eq_ignore_ascii_case(key)).map(|(_, value)| value.as_str())
    }

    /// This spec with one key set, in place of any value that it had under any of its names.
    pub fn with(&self, key: &str, value: &str) -> Self {
        let mut spec = self.clone();
        spec.pairs.retain(|(known, _)| self.own_key(known) != self.own_key(key));
        spec.pairs.push((key.to_owned(), value.to_owned()));
        spec
    }

    pub fn without(&self, key: &str) -> Self {
        let mut spec = self.clone();
        spec.pairs.retain(|(known, _)| !known.eq_ignore_ascii_case(key));
        spec
    }

    /// Whether it sets this, under any of its names.
    pub fn sets(&self, key: &str) -> bool {
        self.pairs.iter().any(|(known, _)| self.own_key(known) == self.own_key(key))
    }

    /// The precision that its model is to be converted to.
    pub fn conversion(&self) -> Option<Precision> {
        Precision::converted_to(self.get("convert")?)
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| session::flag(value) == Ok(true))
    }

    /// Whether epbench makes a model for it.
    pub fn makes_a_model(&self) -> bool {
        self.sets("convert") || self.is_on("rewrite") || self.is_on("fixed")
    }

    /// Whether that model gives up precision.
    pub fn lowers_precision(&self) -> bool {
        self.conversion() > Some(Precision::Fp32)
    }

    /// Whether it asks for a graph that is replayed.
    pub fn replays(&self) -> bool {
        self.pairs.iter().any(|(key, value)| self.is_replay(key) && session::flag(value) == Ok(true))
    }

    pub fn without_replay(&self) -> Self {
        Self { pairs: self.pairs.iter().filter(|(key, _)| !self.is_replay(key)).cloned().collect(), ..self.clone() }
    }

    fn is_replay(&self, key: &str) -> bool {
        self.provider.replay == Some(&self.own_key(key))
    }

    /// The one key that all the names of an option stand for.
    pub(super) fn own_key(&self, key: &str) -> String {
        let lower = key.to_lowercase();
        let provider = self.provider;
        // The runtime passes an entry of this form on to the provider, as an option.
        let passed_on = key.strip_prefix(&format!("ep.{}.", self.ort_name().to_lowercase()));
        match provider.shorthands.iter().find(|&&(short, full)| lower == short || lower == full) {
            Some((_, full)) => (*full).to_owned(),
            None if lower == CONTEXT_SWITCH && provider.saves.is_some_and(|saves| saves != Saves::Optimised) => {
                // Every process would write that file again, beside the user's model.
                "saved".to_owned()
            }
            None if OURS.contains(&&*lower) => lower,
            None => match (session::key_of(key), passed_on) {
                (Some(setting), _) => setting.to_owned(),
                (_, Some(option)) if provider.keys != Keys::None => option.to_owned(),
                _ if provider.keys == Keys::LowerCase && !session::is_entry(key) => lower,
                _ => key.to_owned(),
            },
        }
    }

    /// Gives this spec for a program that has that provider. `as-is` becomes it, with the same options, and any other
    /// stays.
    pub fn on(&self, spec: &Self) -> Self {
        if self.is_as_is() { Self { pairs: self.pairs.clone(), ..spec.clone() } } else { self.clone() }
    }

    /// Parses a stored spec, or a provider's name.
    pub fn parse_one(text: &str) -> Option<Self> {
        Self::parse_list(text).ok()?.pop()
    }

    /// Whether it keeps the providers that a program has chosen.
    pub fn is_as_is(&self) -> bool {
        self.provider == &known::AS_IS
    }

    /// Whether both are of one provider.
    pub fn is_of(&self, other: &Self) -> bool {
        self.provider_name() == other.provider_name() && self.get("library") == other.get("library")
    }

    /// Whether only its library can tell which provider it is.
    pub fn is_any_plugin(&self) -> bool {
        self.provider == &PLUGIN
    }

    /// Gives this spec once its library has offered a provider of this name, if that has an entry of its own.
    pub fn recognised_as(&self, ort_name: &str) -> Option<Self> {
        let provider = Provider::find(ort_name).filter(|known| known.is_plugin() && known.ort_name == ort_name)?;
        Some(Self { provider, ..self.clone() })
    }

    pub(super) fn provider_name(&self) -> &str {
        self.unlisted.as_deref().unwrap_or(self.provider.name)
    }

    pub fn ort_name(&self) -> &str {
        self.unlisted.as_deref().unwrap_or(self.provider.ort_name)
    }

    /// The label, or else the spec itself.
    pub fn name(&self) -> String {
        self.get("label").map_or_else(|| self.to_string(), str::to_owned)
    }

    /// Gives [`Spec::name`], with what a plugin calls itself in place of its file.
    pub fn name_as(&self, ort_name: &str) -> String {
        Self { unlisted: Some(ort_name.to_owned()), ..self.without("library") }.name()
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.provider_name())?;
        for (index, (key, value)) in self.pairs.iter().enumerate() {
            let quote = match (value.contains(','), value.contains('"')) {
                (false, _) => "",
                (true, false) => "\"",
                (true, true) => "'",
            };
            write!(f, "{}{key}={quote}{value}{quote}", if index == 0 { ':' } else { ',' })?;
        }
        Ok(())
    }
}

/// `item` is no provider, and may be the rest of the value before it.
fn after_a_comma(last: Option<&Spec>, item: &str, unknown: Error) -> Error {
    let Some((spec, (key, value))) = last.and_then(|spec| Some((spec, spec.pairs.last()?))) else { return unknown };
    // These quotes pass through every shell.
    let fix = format!("put the whole value in quotes: --ep \"{}:{key}='{value},{item}'\"", spec.provider_name());
    if item.contains(['/', '\\', '.', ' ']) {
        Error::input(format!("the comma in \"{value},{item}\" ends the value of {key}; {fix}"))
    } else {
        Error::input(format!("{unknown}. If the comma is part of {key}, {fix}"))
    }
}

/// A quote opens only at the start of a value, so that `label=Jo's` needs no escape.
fn split_outside_quotes(text: &str) -> Result<Vec<&str>> {
    let mut items = Vec::new();
    let mut start = 0;
    let mut open = None;
    let mut previous = ' ';
    for (index, c) in text.char_indices() {
        match (open, c) {
            (None, '"' | '\'') if previous == '=' => open = Some(c),
            (Some(quote), _) if quote == c => open = None,
            (None, ',') => {
                items.push(text[start..index].trim());
                start = index + 1;
            }
            _ => {}
        }
        previous = c;
    }
    if let Some(quote) = open {
        return Err(Error::input(format!("a quote is not closed in {text}; add the closing {quote}")));
    }
    items.push(text[start..].trim());
    items.retain(|item| !item.is_empty());
    Ok(items)
}

fn unquote(value: &str) -> &str {
    ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Vec<String> {
        Spec::parse_list(text).unwrap().iter().map(Spec::name).collect()
    }

    #[test]
    fn lists_aliases_and_options_mix() {
        assert_eq!(names("CPU, CUDAExecutionProvider,trt"), ["cpu", "cuda", "tensorrt"]);
        assert_eq!(names("cpu:threads=1,spin=0,cpu:threads=2"), ["cpu:threads=1,spin=0", "cpu:threads=2"]);
        assert_eq!(names("cpu:label=Jo's"), ["Jo's"]);
        assert_eq!(names("DnnlExecutionProvider,NewExecutionProvider:a=1"), ["dnnl", "NewExecutionProvider:a=1"]);
    }

    #[test]
    fn values_keep_their_commas_and_colons() {
        let specs = Spec::parse_list(r#"trt:trt_profile_min_shapes="a:1x3,b:1",runtime=C:\ort"#).unwrap();
        assert_eq!(specs[0].get("trt_profile_min_shapes"), Some("a:1x3,b:1"));
        assert_eq!(specs[0].get("runtime"), Some(r"C:\ort"));
        assert_eq!(Spec::parse_list(&specs[0].to_string()).unwrap(), specs);
    }

    #[test]
    fn malformed_specs_are_refused() {
        for text in ["", "threads=1", "cpu:threads", "cpu:=1", "cpu:label=\"a", "cpu:threads=1,threads=2", "gpu"] {
            assert!(Spec::parse_list(text).is_err(), "{text}");
        }
    }
}
