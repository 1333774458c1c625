//! Finds what a full disk or a restored CI cache has done to a fetched package.

use std::path::Path;

use super::locate;
use crate::files;
use crate::text::units;

/// What is wrong with a package's libraries, by the sizes in the wheel's own list of its files.
pub fn of(folder: &Path) -> Option<String> {
    let lists = files::entries(folder)
        .into_iter()
        .filter(|entry| entry.extension().is_some_and(|ending| ending == "dist-info"));
    let lists =
        lists.filter_map(|about| csv::ReaderBuilder::new().has_headers(false).from_path(about.join("RECORD")).ok());
    let mut listed = lists.flat_map(|list| list.into_deserialize::<(String, String, u64)>().flatten());
    listed.find_map(|(file, _, bytes)| {
        let name = files::name_of(file.as_ref());
        let path = folder.join(&file);
        // What lay outside the package was put elsewhere.
        if !locate::is_library(&name) || file.starts_with("..") {
            return None;
        }
        match path.metadata().map(|about| about.len()) {
            Ok(found) if found == bytes => None,
            Ok(found) => Some(format!("{name} has {} of its {} bytes", units::count(found), units::count(bytes))),
            Err(_) => Some(format!("{name} is missing")),
        }
    })
}
