//! The `PROVIDER[:key=value,...]` syntax of `--ep`.

use std::fmt;

use super::{Options, Provider};
use crate::error::{Error, Result};

/// One candidate as the user wrote it.
#[derive(Debug, Clone, PartialEq)]
pub struct Spec {
    pub provider: &'static Provider,
    pub pairs: Vec<(String, String)>,
}

impl Spec {
    pub fn plain(provider: &'static Provider) -> Self {
        Self { provider, pairs: Vec::new() }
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
                specs.push(Self::plain(Provider::named(head)?));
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

    /// This spec with one key set, in place of any value that it had.
    pub fn with(&self, key: &str, value: &str) -> Self {
        let mut spec = self.without(key);
        spec.pairs.push((key.to_owned(), value.to_owned()));
        spec
    }

    pub fn without(&self, key: &str) -> Self {
        let mut spec = self.clone();
        spec.pairs.retain(|(known, _)| !known.eq_ignore_ascii_case(key));
        spec
    }

    pub fn uses_graph(&self) -> bool {
        Options::of(self).is_ok_and(|options| options.uses_graph())
    }

    /// The label, or else the spec itself.
    pub fn name(&self) -> String {
        self.get("label").map_or_else(|| self.to_string(), str::to_owned)
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.provider.name)?;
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

/// A quote opens only at the start of a value, so that `label=Jo's` needs no escape.
fn split_outside_quotes(text: &str) -> Result<Vec<&str>> {
    let (mut items, mut start, mut open, mut previous) = (Vec::new(), 0, None, ' ');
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
