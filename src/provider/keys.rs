//! The keys that a user types. ONNX Runtime and most providers ignore one that they do not know, and a misspelt key
//! would then get a row and a verdict of its own.

use super::entry::Keys;
use super::session::{self, SessionSettings};
use super::spec::{OURS, Spec};
use crate::error::{Error, Result};
use crate::text::secrets::{IS_FROM_A_REPORT, has_a_stand_in};

/// The configuration entries of ONNX Runtime 1.32.
const ENTRIES: &str = include_str!("entries.txt");

/// Reads what the user gave to `--ep` or to `with`.
pub fn typed_specs(texts: &[String]) -> Result<Vec<Spec>> {
    let specs = texts.iter().map(|text| Spec::parse_list(text)).collect::<Result<Vec<_>>>()?.concat();
    specs.iter().try_for_each(check)?;
    Ok(specs)
}

/// A sentence for each key that is not known.
pub fn doubts_about_keys(spec: &Spec) -> Vec<String> {
    let doubt = |key: &String| {
        format!("epbench does not know the key {key}. It may have no effect, since unknown keys are often ignored")
    };
    spec.pairs.iter().map(|(key, _)| key).filter(|key| !is_known(spec, key)).map(doubt).collect()
}

fn check(spec: &Spec) -> Result<()> {
    for (key, value) in &spec.pairs {
        if has_a_stand_in(value) && !key.eq_ignore_ascii_case("label") {
            return Err(Error::input(format!("{key}={value} {IS_FROM_A_REPORT}")));
        }
        if let Some(meant) = (!is_known(spec, key)).then(|| meant_by(spec, key)).flatten() {
            return Err(Error::input(format!(
                "{key} is no key of {}, and would be ignored; write {meant} instead",
                spec.provider_name()
            )));
        }
    }
    Ok(())
}

/// A key that something else refuses if it is wrong counts as known too.
fn is_known(spec: &Spec, key: &str) -> bool {
    let full_key = spec.own_key(key);
    let provider = spec.provider;
    if session::is_entry(&full_key) {
        return is_known_entry(&full_key);
    }
    let is_refused_if_wrong = provider.options.is_none() || matches!(provider.keys, Keys::None | Keys::OnlyDevice);
    is_refused_if_wrong || known_beside_entries(spec).any(|known| known == full_key)
}

/// Whether some release of ONNX Runtime has this session configuration entry.
pub fn is_known_entry(key: &str) -> bool {
    ENTRIES.lines().any(|entry| entry == key || (entry.ends_with('.') && key.starts_with(entry)))
}

fn known_beside_entries(spec: &Spec) -> impl Iterator<Item = &'static str> {
    let options = spec.provider.options.into_iter().flat_map(str::split_whitespace);
    options.chain(OURS).chain(session::keys())
}

/// The known key that it differs from by no more than a slip. One with other digits is taken to be a new key.
fn meant_by<'a>(spec: &Spec, key: &'a str) -> Option<&'a str> {
    let bare = |key: &str| key.replace(['_', '-', '.'], "").to_lowercase();
    let digits = |key: &str| key.replace(|letter: char| !letter.is_ascii_digit(), "");
    let typed = bare(&spec.own_key(key));
    let slips = |known: &&str| {
        // An entry is also known without its first part.
        let forms = [*known, known.split_once('.').map_or(known, |(_, rest)| rest)];
        forms.map(|form| strsim::osa_distance(&typed, &bare(form))).into_iter().min().unwrap_or(usize::MAX)
    };
    let known = known_beside_entries(spec).chain(session::names()).chain(ENTRIES.lines());
    let closest = known.filter(|known| digits(known) == digits(&typed) && !known.ends_with('.')).min_by_key(slips);
    SessionSettings::meant_by(key).or(closest.filter(|known| slips(known) <= (typed.len() / 5).min(2)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::ALL;

    fn typed(text: &str) -> Result<Spec> {
        typed_specs(&[text.to_owned()]).map(|mut specs| specs.remove(0))
    }

    #[test]
    fn a_slip_is_refused_with_the_key_that_was_meant() {
        for (text, meant) in [
            ("webgpu:prefered_layout=NHWC", "preferredLayout"),
            ("webgpu:preferredlayout=NHWC", "preferredLayout"),
            ("webgpu:ep.webgpuexecutionprovider.preferedLayout=NHWC", "preferredLayout"),
            ("as-is:session.intra_op.alow_spinning=0", "session.intra_op.allow_spinning"),
            ("cuda:session.disable_prepackign=1", "session.disable_prepacking"),
            ("cpu:session.intra_op_num_threads=1", "intra_op_num_threads"),
            ("openvino:thread=2", "threads"),
            ("qnn:disable_prepacking=1", "session.disable_prepacking"),
            ("coreml:model_format=MLProgram", "ModelFormat"),
        ] {
            let error = typed(text).unwrap_err().to_string();
            assert!(error.ends_with(&format!("write {meant} instead")), "{error}");
        }
        assert!(typed("cpu:session.own=HIDDEN1").unwrap_err().to_string().contains("from a shared report"));
    }

    #[test]
    fn any_other_key_is_doubted_unless_it_is_known() {
        let doubts = |text: &str| doubts_about_keys(&typed(text).unwrap()).len();
        assert_eq!(
            ["cpu:session.mine=1", "webgpu:colour=red", "qnn:htp_bf32_enable=1", "NewExecutionProvider:a=1"]
                .map(doubts),
            [1; 4]
        );
        assert_eq!(
            ["cuda:any=1", "webgpu:preferredLayout=NCHW,label=a", "cpu:session.inter_op.allow_spinning=0"].map(doubts),
            [0; 3]
        );
        for provider in ALL {
            let knobs = provider.knobs.iter().chain(provider.start_knobs);
            for knob in knobs {
                assert_eq!(doubts(&format!("{}:{knob}", provider.name)), 0, "{knob}");
            }
        }
    }

    #[test]
    fn the_reference_has_every_provider_and_key() {
        let page = include_str!("../../docs/reference/keys.md");
        let providers = crate::provider::ALL.into_iter();
        let shorthands = providers.clone().flat_map(|provider| provider.shorthands).map(|(key, _)| *key);
        let settings = session::NAMES.map(|(key, _)| key);
        for name in providers.map(|provider| provider.name).chain(shorthands).chain(OURS).chain(settings) {
            assert!(page.contains(&format!("`{name}`")) || page.contains(&format!("`{name}=")), "{name}");
        }
    }
}
