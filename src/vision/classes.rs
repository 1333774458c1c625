//! The true class of an image, from the name of the folder that it lies in.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::files;
use crate::text::{composed, pattern};

/// ImageNet's folders are named after WordNet's ids.
const IMAGENET_IDS: &str = include_str!("../../models/imagenet-ids.txt");

pub struct Truth {
    /// The classes of each image. It has none if its folder names no class, and several if that many have its name.
    pub classes: Vec<Vec<usize>>,
    /// The folders whose images have no class.
    pub unmatched: Vec<String>,
    /// The folders that may mean several classes, with those classes.
    pub doubtful: Vec<(String, Vec<usize>)>,
}

/// How a folder's name is compared, and the classes that each name then stands for.
type Lookup = (fn(&str) -> String, HashMap<String, Vec<usize>>);

impl Truth {
    /// `images` lie below `root`. `names` may be empty.
    pub fn from_folders(root: &Path, images: &[PathBuf], names: &[String], count: usize) -> Self {
        let lookups = lookups(names, count);
        let find = |name: &String| lookups.iter().find_map(|(key, known)| known.get(&key(name)));
        let mut truth = Self { classes: Vec::new(), unmatched: Vec::new(), doubtful: Vec::new() };
        for image in images {
            let folders = image.ancestors().skip(1).take_while(|folder| *folder != root && folder.starts_with(root));
            let folders: Vec<_> = folders.map(files::name_of).collect();
            let found = folders.iter().find_map(|name| Some((name.clone(), find(name)?.clone())));
            match (&found, folders.first()) {
                (Some(found), _) if found.1.len() > 1 && !truth.doubtful.contains(found) => {
                    truth.doubtful.push(found.clone())
                }
                (None, Some(name)) if !truth.unmatched.contains(name) => truth.unmatched.push(name.clone()),
                _ => {}
            }
            truth.classes.push(found.map(|(_, classes)| classes).unwrap_or_default());
        }
        truth
    }

    pub fn labelled(&self) -> usize {
        self.classes.iter().filter(|classes| !classes.is_empty()).count()
    }
}

/// The surest first: a whole name or a synonym as it is written, either in another case, an ImageNet id, a number.
fn lookups(names: &[String], count: usize) -> Vec<Lookup> {
    let lookup = |key: fn(&str) -> String, names: &[(usize, &str)]| {
        let mut known: HashMap<_, BTreeSet<_>> = HashMap::new();
        for &(class, name) in names {
            known.entry(key(name)).or_default().insert(class);
        }
        (key, known.into_iter().map(|(name, classes)| (name, classes.into_iter().collect())).collect())
    };
    let whole: Vec<_> = names.iter().map(String::as_str).enumerate().collect();
    let synonyms = whole.iter().flat_map(|&(class, name)| name.split(',').map(move |synonym| (class, synonym)));
    let synonyms: Vec<_> = synonyms.collect();
    let mut lookups = vec![
        lookup(composed, &whole),
        lookup(joined, &whole),
        lookup(joined, &synonyms),
        lookup(bare, &[&whole[..], &synonyms].concat()),
    ];

    let ids: Vec<_> = IMAGENET_IDS.lines().enumerate().collect();
    if ids.len() == count {
        lookups.push(lookup(bare, &ids));
    }
    // Where classes are named by numbers, a number is no place in the list.
    if !names.first().is_some_and(|name| is_number(name)) {
        lookups.push((bare, (0..count).map(|class| (class.to_string(), vec![class])).collect()));
    }
    lookups
}

fn is_number(name: &str) -> bool {
    name.parse::<u64>().is_ok()
}

/// "golden_retriever" is "golden retriever".
fn joined(name: &str) -> String {
    composed(&pattern!(r"[\s_'’-]").replace_all(name, ""))
}

/// So is "Golden_Retriever", and "007" is 7.
fn bare(name: &str) -> String {
    let letters = joined(name).to_lowercase();
    letters.parse::<u64>().map_or(letters, |number| number.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn truth(paths: &[&str], names: &[&str], count: usize) -> Truth {
        let images: Vec<_> = paths.iter().map(|path| Path::new("cat").join(path)).collect();
        Truth::from_folders(
            "cat".as_ref(),
            &images,
            &names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>(),
            count,
        )
    }

    #[test]
    fn folders_match_as_people_name_them() {
        let paths = ["Hot_Dog/a", "val/cat/more/a", "tabby/a", "crane/a", "001/a", "misc/a", "misc/b", "a"];
        let found = truth(&paths, &["cat, tabby", "hot dog", "crane", "crane"], 4);
        assert_eq!(found.classes, [&[1][..], &[0], &[0], &[2, 3], &[1], &[], &[], &[]]);
        assert_eq!(found.unmatched, ["misc"]);
    }

    #[test]
    fn an_exact_name_wins_and_a_doubtful_one_is_named() {
        let paths = ["cardigan/a", "Cardigan/a", "cardigan_welsh_corgi/a", "CARDIGAN/a", "cafe\u{301}/a"];
        let found = truth(&paths, &["Cardigan, Cardigan Welsh corgi", "cardigan", "café"], 3);
        assert_eq!(found.classes, [&[1][..], &[0], &[0], &[0, 1], &[2]]);
        assert_eq!(found.doubtful, [("CARDIGAN".to_owned(), vec![0, 1])]);
    }

    #[test]
    fn ids_and_numbers_count_only_where_they_can_mean_nothing_else() {
        assert_eq!(truth(&["n03888257/a"], &[], 1000).classes, [[701]]);
        assert_eq!(truth(&["n03888257/a"], &[], 1001).labelled(), 0);
        assert_eq!(truth(&["10/a", "1/a"], &["5", "10"], 2).classes, [&[1][..], &[]]);
    }
}
