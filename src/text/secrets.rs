//! An option's value may be a key or a password, so only values that are known to be harmless are shared.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::pattern;

pub const HIDDEN: &str = "HIDDEN";
/// A shorter text is hidden only where it is an option's value: elsewhere it may be an ordinary word.
const DISTINCTIVE: usize = 8;

/// Whether it is a number, a switch, or a word for one of the providers' usual options.
pub fn is_harmless(key: &str, value: &str) -> bool {
    let is_plain = pattern!(r"(?i)^(|-?\d{1,20}(\.\d+)?|true|false|on|off|yes|no)$").is_match(value);
    let names_a_device =
        pattern!(r"(?i)^([cgn]pu|auto|default|cuda|tensorrt|openvino|[fb]p?(16|32)|int8)$").is_match(value);
    let takes_words = pattern!(concat!(
        r"(?i)(^|\.)(trt|nv|cudnn|cuda|migraphx|htp|enable|disable|use|prefer|device|arena|num)_",
        r"|(type|precision|mode|level|format|units|priority|preference|strategy|layout|shapes|affinities|_hint)$"
    ));
    let is_a_word = takes_words.is_match(key) && pattern!(r"^[\w.,:;+-]+$").is_match(value);
    let are_shapes = key.ends_with("_shapes") && pattern!(r":\d+(x\d+)*$").is_match(value);
    let is_private = pattern!(r"(?i)key|token|secret|pass|auth|cred|pin$|prefix|name$").is_match(key);
    !is_private && !names_a_file(key) && (is_plain || names_a_device || is_a_word || are_shapes)
}

pub fn names_a_file(key: &str) -> bool {
    pattern!(r"(?i)(path|dir|file|folder)$").is_match(key)
}

pub fn shown<'a>(key: &str, value: &'a str) -> &'a str {
    if is_harmless(key, value) { value } else { HIDDEN }
}

/// Each text that is hidden from now on, and what stands for it.
fn known() -> MutexGuard<'static, Vec<(String, String)>> {
    static KNOWN: Mutex<Vec<(String, String)>> = Mutex::new(Vec::new());
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has every shared text hide this value. Two values stay two, since candidates may differ in nothing else.
pub fn hide(value: &str) {
    let number = known().len() + 1;
    hide_as(value, format!("{HIDDEN}{number}"));
}

pub fn hide_as(text: &str, stand_in: String) {
    let mut known = known();
    if !text.is_empty() && !text.starts_with(HIDDEN) && known.iter().all(|(own, _)| own != text) {
        known.push((text.to_owned(), stand_in));
        known.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
    }
}

pub(super) fn without_hidden(text: &str) -> String {
    known().iter().fold(text.to_owned(), |text, (secret, stand_in)| match secret.len() >= DISTINCTIVE {
        true => text.replace(secret, stand_in),
        false if text == *secret => stand_in.clone(),
        false => {
            let hide = |found: &regex::Captures| format!("={}", if found[1] == *secret { stand_in } else { &found[1] });
            pattern!(r#"=([^\s,"']+)"#).replace_all(&text, hide).into_owned()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_known_to_be_harmless_is_shown() {
        let shown =
            ["intra_op_num_threads=4", "device_type=HETERO:GPU,CPU", "cudnn_conv_algo_search=HEURISTIC", "a=True"];
        let hidden = ["azure.auth_key=12345", "azure.uri=https://a.b", "trt_engine_cache_path=cache", "session.x=abc"];
        let is_shown = |option: &str| option.split_once('=').is_some_and(|(key, value)| is_harmless(key, value));
        assert_eq!([shown.map(is_shown), hidden.map(is_shown)], [[true; 4], [false; 4]]);
    }
}
