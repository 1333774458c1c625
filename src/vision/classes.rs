//! The true class of an image, from the name of the folder that it lies in.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::files;
use crate::text::pattern;

/// ImageNet's folders are named after WordNet's ids.
const IMAGENET_IDS: &str = include_str!("../../models/imagenet-ids.txt");

pub struct Truth {
    /// For each image. None if its folder names no class, and several if that many have its name.
    pub classes: Vec<Vec<usize>>,
    /// The folders whose images have no class.
    pub unmatched: Vec<String>,
}

impl Truth {
    /// `images` lie below `root`. `names` may be empty.
    pub fn of(root: &Path, images: &[PathBuf], names: &[String], count: usize) -> Self {
        let known = index(names, count);
        let mut truth = Self { classes: Vec::new(), unmatched: Vec::new() };
        for image in images {
            let folders = image.ancestors().skip(1).take_while(|folder| *folder != root && folder.starts_with(root));
            let folders: Vec<_> = folders.map(files::name_of).collect();
            let found = folders.iter().find_map(|name| known.get(&bare(name)));
            if let Some(name) = folders.first().filter(|name| found.is_none() && !truth.unmatched.contains(name)) {
                truth.unmatched.push(name.clone());
            }
            truth.classes.push(found.cloned().unwrap_or_default());
        }
        truth
    }

    pub fn labelled(&self) -> usize {
        self.classes.iter().filter(|classes| !classes.is_empty()).count()
    }
}

/// A class goes by its whole name, or else by a synonym, its ImageNet id or its number.
fn index(names: &[String], count: usize) -> HashMap<String, Vec<usize>> {
    let named = || names.iter().enumerate();
    let ids: Vec<_> = IMAGENET_IDS.lines().collect();
    let kinds: [Vec<(usize, String)>; 4] = [
        named().map(|(class, name)| (class, bare(name))).collect(),
        named().flat_map(|(class, name)| name.split(',').map(move |synonym| (class, bare(synonym)))).collect(),
        ids.iter().filter(|_| ids.len() == count).map(|id| bare(id)).enumerate().collect(),
        // Where classes are named by numbers, a number is no place in the list.
        (0..count)
            .filter(|_| !names.first().is_some_and(|name| is_number(name)))
            .map(|at| (at, at.to_string()))
            .collect(),
    ];
    let mut known = HashMap::new();
    for kind in kinds.into_iter().rev() {
        let mut own: HashMap<_, Vec<_>> = HashMap::new();
        kind.into_iter().for_each(|(class, name)| own.entry(name).or_default().push(class));
        known.extend(own);
    }
    known
}

fn is_number(name: &str) -> bool {
    name.parse::<u64>().is_ok()
}

/// "Golden_Retriever" is "golden retriever", and "007" is 7.
fn bare(name: &str) -> String {
    let letters = pattern!(r"[\s_'’-]").replace_all(name, "").to_lowercase();
    letters.parse::<u64>().map_or(letters, |number| number.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn truth(paths: &[&str], names: &[&str], count: usize) -> Truth {
        let images: Vec<_> = paths.iter().map(|path| Path::new("cat").join(path)).collect();
        Truth::of("cat".as_ref(), &images, &names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>(), count)
    }

    #[test]
    fn folders_match_as_people_name_them() {
        let paths = ["Hot_Dog/a", "val/cat/more/a", "tabby/a", "crane/a", "001/a", "misc/a", "misc/b", "a"];
        let found = truth(&paths, &["cat, tabby", "hot dog", "crane", "crane"], 4);
        assert_eq!(found.classes, [&[1][..], &[0], &[0], &[2, 3], &[1], &[], &[], &[]]);
        assert_eq!(found.unmatched, ["misc"]);
    }

    #[test]
    fn ids_and_numbers_count_only_where_they_can_mean_nothing_else() {
        assert_eq!(truth(&["n03888257/a"], &[], 1000).classes, [[701]]);
        assert_eq!(truth(&["n03888257/a"], &[], 1001).labelled(), 0);
        assert_eq!(truth(&["10/a", "1/a"], &["5", "10"], 2).classes, [&[1][..], &[]]);
    }
}
