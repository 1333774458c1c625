//! Finds the folders in a text, and puts `FOLDER1` and so on in their place. The names of files stay.

use std::collections::HashMap;
use std::path::Path;

use regex::{Regex, escape};

use crate::files;
use crate::text::pattern;
use crate::text::secrets::{FOLDER, has_a_stand_in};

const SEPARATORS: [char; 2] = ['/', '\\'];
/// No folder has a longer name.
const LONGEST_NAME: usize = 255;

#[derive(Default)]
pub struct Folders {
    /// The folders that the user typed, the longest first. They need not be absolute, or exist.
    typed: Vec<Regex>,
    /// The number of each folder, by the parts of its path.
    numbers: HashMap<Vec<String>, usize>,
    /// The stand-ins up to this one are in the text already.
    pub taken: usize,
}

impl Folders {
    /// Notes a path that the user typed. Gives its stand-in if all of it is a folder.
    pub fn add(&mut self, path: &str, is_a_folder: bool) -> Option<String> {
        let folder = if is_a_folder { path } else { &path[..path.rfind(SEPARATORS)?] };
        let folder = folder.trim_end_matches(SEPARATORS);
        if parts(folder).iter().all(|part| part == "." || part == "..") || has_a_stand_in(folder) {
            return None;
        }
        // Code has each backslash twice.
        let spelt = pattern!(r"[/\\]+").split(folder).map(escape).collect::<Vec<_>>().join(r"[/\\]+");
        self.typed.extend(Regex::new(&format!("^{spelt}")));
        self.typed.sort_by_key(|typed| std::cmp::Reverse(typed.as_str().len()));
        let stand_in = self.stand_in(folder);
        is_a_folder.then_some(stand_in)
    }

    pub fn hide(&mut self, text: &str) -> String {
        let mut hidden = String::new();
        let mut done = 0;
        let is_in_a_path = |letter: char| letter.is_alphanumeric() || "_-./\\~%".contains(letter);
        let mut before = ' ';
        for (start, letter) in text.char_indices() {
            let is_a_start = start >= done && !is_in_a_path(before) && !text[start..].starts_with("//");
            if let Some(length) = is_a_start.then(|| self.folder_at(&text[start..], before)).flatten() {
                hidden += &text[done..start];
                done = start + length;
                hidden += &self.stand_in(&text[start..done]);
            }
            before = letter;
        }
        hidden + &text[done..]
    }

    /// The length of the folder that a text begins with, after the letter `before`.
    fn folder_at(&self, text: &str, before: char) -> Option<usize> {
        let is_whole = |&length: &usize| {
            let (folder, rest) = text.split_at(length);
            // A folder with a plain word for its name is told from that word by what stands around it.
            let is_a_path = before == '=' || folder.contains(SEPARATORS);
            rest.starts_with(SEPARATORS) || (is_a_path && !pattern!(r"^\.?[\w-]").is_match(rest))
        };
        let typed = self.typed.iter().filter_map(|typed| Some(typed.find(text)?.end())).find(is_whole);
        let mut length = typed.or_else(|| root_of(text))?;
        while let Some(more) = next_folder(text, length) {
            length += more;
        }
        Some(length)
    }

    fn stand_in(&mut self, folder: &str) -> String {
        let next = self.taken + self.numbers.len() + 1;
        format!("{FOLDER}{}", self.numbers.entry(parts(folder)).or_insert(next))
    }
}

fn parts(folder: &str) -> Vec<String> {
    folder.split(SEPARATORS).filter(|part| !part.is_empty()).map(str::to_owned).collect()
}

/// The length of the start of an absolute path, unless that is the system's own.
fn root_of(text: &str) -> Option<usize> {
    let is_public = pattern!(concat!(
        r"(?i)^(/(usr/)?(lib(32|64)?|s?bin)/|/usr/local/cuda|/(etc|proc|dev)/",
        r"|[a-z]:[/\\]+(windows[/\\]+sys|program files[/\\]+nvidia))"
    ));
    let root = pattern!(r"^(?:(?:\\\\\?\\)?[a-zA-Z]:|~(?:user\d+)?|%USERPROFILE%|\\{2,}[\w.$@-]+|(/[^/\s]+))");
    if is_public.is_match(text) {
        return None;
    }
    let found = root.captures(text)?;
    let length = found[0].len();
    // The name of a node looks like a path too.
    let is_here = found.get(1).is_none_or(|first| Path::new(first.as_str()).is_dir());
    (is_here && text[length..].starts_with(SEPARATORS) && !text[length..].starts_with("//")).then_some(length)
}

/// The length of the separators and the folder that follow `text[..length]`. `None` at a file, or at the path's end.
fn next_folder(text: &str, length: usize) -> Option<usize> {
    let found = pattern!(r#"^([/\\]+)([^/\\\s"'`,;:()<>|*?]*)"#).captures(&text[length..])?;
    let start = length + found[1].len();
    let name = found[2].trim_end_matches('.');
    // Only the disk can tell where a name with a space ends. A server's is not asked.
    let on_disk = |end: usize| if text.starts_with(r"\\") { Default::default() } else { files::resolve(&text[..end]) };
    let rest = text[start..].split(SEPARATORS).next().unwrap_or_default();
    let breaks = rest.char_indices().filter(|(_, letter)| !letter.is_alphanumeric()).map(|(at, _)| at);
    let ends = breaks.chain([rest.len()]).filter(|&end| end >= name.len().max(1) && end <= LONGEST_NAME);
    let existing = ends.filter(|&end| on_disk(start + end).is_dir()).max();

    let has_more = text[start + found[2].len()..].starts_with(SEPARATORS);
    let is_a_file =
        name.is_empty() || name.trim_start_matches('.').contains('.') || on_disk(start + name.len()).is_file();
    let by_its_looks = if has_more { Some(found[2].len()) } else { (!is_a_file).then_some(name.len()) };
    existing.or(by_its_looks).map(|end| found[1].len() + end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_go_and_the_names_of_files_and_nodes_stay() {
        let here = tempfile::tempdir().unwrap();
        let spaced = here.path().join("Acme, Inc (old)");
        std::fs::create_dir(&spaced).unwrap();
        let mut folders = Folders::default();
        assert_eq!(
            [folders.add("photos", true), folders.add(r"my work\m.onnx", false)],
            [Some("FOLDER1".into()), None]
        );
        for (text, shared) in [
            ("photos/cats/1.jpg is one of the photos", "FOLDER3/1.jpg is one of the photos"),
            (
                r#"cpu:runtime=photos,model=my work\m.onnx "my work\\m.onnx""#,
                r#"cpu:runtime=FOLDER1,model=FOLDER2\m.onnx "FOLDER2\\m.onnx""#,
            ),
            (&format!("load {}/x.so, or look in {0}.", spaced.display()), "load FOLDER4/x.so, or look in FOLDER4."),
            (r"D:\jobs\acme\m.onnx ~/acme/lib: \\nas\acme\m.onnx", r"FOLDER5\m.onnx FOLDER6: FOLDER7\m.onnx"),
        ] {
            assert_eq!(folders.hide(text), shared);
        }
        for kept in
            ["/encoder.0/conv/Conv", "/usr/lib/libcuda.so.1", "https://example.org/a/b", "FOLDER1/m.onnx", "a/b"]
        {
            assert_eq!(folders.hide(kept), kept);
        }
    }

    proptest::proptest! {
        #[test]
        fn a_typed_folder_of_any_name_goes(name in r"[\pL\pN][\pL\pN .,()&'~-]{0,12}\pL", around in r"[ф/\\~:. ]{0,6}") {
            let mut folders = Folders::default();
            let path = format!("work/{name}/m.onnx");
            folders.add(&path, false);
            let shared = folders.hide(&format!("{around} {path} {around}"));
            proptest::prop_assert!(shared.contains(" FOLDER1/m.onnx "));
        }
    }
}
