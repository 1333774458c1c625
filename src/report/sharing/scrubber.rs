//! Takes what is private out of every text of a JSON document, whatever its field.

use std::collections::{BTreeMap, HashMap};

use regex::{Captures, Regex, escape};

use super::folders::Folders;
use crate::files;
use crate::text::secrets::{HIDDEN, has_a_stand_in, is_harmless, names_a_file};
use crate::text::{json, pattern, privacy};

/// A shorter value is hidden only where it follows its `=`. Elsewhere it may be a word of epbench's.
const DISTINCTIVE: usize = 4;
/// The fields that hold other software's words.
const FREE_TEXT: [&str; 3] = ["cause", "reason", "log"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Audience {
    /// Whoever gets a report's files. Only labels and the names of files, tensors and options stay.
    Anyone,
    /// The user's own program, which reads `--json`. Paths still work, and hold no user's name.
    Owner,
}

pub struct Scrubber {
    audience: Audience,
    /// The texts to hide, the longest first.
    secrets: Vec<Secret>,
    /// The stand-ins up to this one are in the text already.
    taken: usize,
    /// Two values stay two, since candidates may differ in nothing else. Otherwise each is just `HIDDEN`.
    pub numbers_values: bool,
    folders: Folders,
    /// What has become of each text. The second map is for free text.
    seen: [HashMap<String, String>; 2],
    /// Each text that was changed, as it is now and as it was.
    pub originals: BTreeMap<String, String>,
}

struct Secret {
    /// The keys of the options that have this value.
    keys: Vec<String>,
    value: String,
    within: Option<Regex>,
    stand_in: String,
}

impl Scrubber {
    /// `document` may have been scrubbed before.
    pub fn new(audience: Audience, document: &str) -> Self {
        let last = |marks: &Regex| marks.captures_iter(document).filter_map(|found| found[1].parse().ok()).max();
        let mut folders = Folders::default();
        folders.taken = last(pattern!(r"FOLDER(\d{1,6})")).unwrap_or(0);
        let taken = last(pattern!(r"HIDDEN(\d{1,6})")).unwrap_or(0);
        let (secrets, seen, originals) = Default::default();
        Self { audience, secrets, taken, numbers_values: true, folders, seen, originals }
    }

    pub fn add_option(&mut self, key: &str, value: &str) {
        if names_a_file(key) && !is_harmless("", value) {
            let name = files::name_of(value.as_ref());
            let stand_in = self.add_path(value, !name.contains('.'));
            if let Some(stand_in) = stand_in {
                self.add_secret(key, value, Some(stand_in));
            }
        } else if !is_harmless(key, value) {
            self.add_secret(key, value, None);
        }
    }

    /// Gives its stand-in if all of it is a folder that is to be hidden.
    pub fn add_path(&mut self, path: &str, is_a_folder: bool) -> Option<String> {
        if self.audience != Audience::Anyone {
            return None;
        }
        // The disk of a server that a foreign record names is not asked.
        let is_a_folder = is_a_folder || (!path.starts_with(r"\\") && files::resolve(path).is_dir());
        self.folders.add(path, is_a_folder)
    }

    /// The values of an input, which the user typed.
    pub fn add_input(&mut self, name: &str, values: &str) {
        if self.audience == Audience::Anyone {
            self.add_secret(name, values, None);
            // With no name before them, they are a whole word of the command.
            self.add_secret("command", values, None);
        }
    }

    pub fn add_secret(&mut self, key: &str, value: &str, stand_in: Option<String>) {
        if value.is_empty() || has_a_stand_in(value) {
            return;
        }
        if let Some(known) = self.secrets.iter_mut().find(|known| known.value == value) {
            return known.keys.push(key.to_owned());
        }
        let number = self.taken + 1 + self.secrets.iter().filter(|one| one.stand_in.starts_with(HIDDEN)).count();
        let is_a_folder = stand_in.is_some();
        let stand_in =
            stand_in.unwrap_or(if self.numbers_values { format!("{HIDDEN}{number}") } else { HIDDEN.into() });
        // Code has it with escapes, and a provider may repeat it in capitals.
        let literal = json::line(&value);
        let spelt = format!("(?i:{}|{})", escape(value), escape(&literal[1..literal.len() - 1]));
        let before = if value.len() < DISTINCTIVE || is_a_folder { r#"=["']?|, ?"|: ?""# } else { r"^|[^\pL\pN]" };
        let within = Regex::new(&format!(r"({before}){spelt}($|[^\pL\pN])")).ok();
        self.secrets.push(Secret { keys: vec![key.to_owned()], value: value.to_owned(), within, stand_in });
        self.secrets.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
    }

    pub fn json(&mut self, document: &str) -> String {
        json::with_texts(document, |key, text| {
            let scrubbed = match key {
                Some(key) => self.value(key, text),
                // Only a model's name can be a key and hold a folder.
                None if text.contains('/') => self.value("", text),
                None => return None,
            };
            (scrubbed != text).then(|| self.replaced(text, scrubbed))
        })
    }

    /// Notes what a text has become, and gives that.
    pub fn replaced(&mut self, text: &str, with: String) -> String {
        self.originals.insert(with.clone(), text.to_owned());
        with
    }

    fn value(&mut self, key: &str, text: &str) -> String {
        let is_its_value = |secret: &&Secret| secret.value == text && secret.keys.iter().any(|known| known == key);
        if let Some(secret) = self.secrets.iter().find(is_its_value) {
            return secret.stand_in.clone();
        }
        // A single word may be one of the format's own, such as a status.
        let is_free = FREE_TEXT.contains(&key);
        if !is_free && text.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter)) {
            return text.to_owned();
        }
        if let Some(known) = self.seen[usize::from(is_free)].get(text) {
            return known.clone();
        }
        let scrubbed = self.sentence(text, is_free);
        self.seen[usize::from(is_free)].insert(text.to_owned(), scrubbed.clone());
        scrubbed
    }

    fn sentence(&mut self, text: &str, is_free: bool) -> String {
        // What is left of a word that was cut can no longer be known for a secret or a path.
        let mut text =
            if is_free { pattern!(r"\S*…\S*").replace_all(text, "…").into_owned() } else { text.to_owned() };
        for Secret { value, within, stand_in, .. } in &self.secrets {
            let hide = |found: &Captures| format!("{}{stand_in}{}", &found[1], &found[2]);
            text = match within {
                // Twice, because neighbours share the letter between them.
                Some(within) => within.replace_all(&within.replace_all(&text, hide), hide).into_owned(),
                None => text.replace(value, stand_in),
            };
        }
        if self.audience == Audience::Anyone {
            text = self.folders.hide(&text);
        }
        if is_free { privacy::scrub(&text) } else { privacy::scrub_paths(&text) }
    }
}
