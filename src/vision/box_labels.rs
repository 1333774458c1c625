//! The true boxes of an image, from YOLO's label files.

use std::path::{Path, PathBuf};

use super::boxes::Detection;
use crate::error::{Error, Result};
use crate::text;

const LARGEST_FILE: u64 = 10_000_000;

/// `images/val/a.jpg` has `labels/val/a.txt`, or else `a.txt` beside it.
pub fn file_for(image: &Path) -> Option<PathBuf> {
    let image = std::path::absolute(image).ok()?;
    let images = image
        .ancestors()
        .skip(1)
        .find(|folder| folder.file_name().is_some_and(|name| name.eq_ignore_ascii_case("images")));
    let apart = images.and_then(|folder| Some(folder.with_file_name("labels").join(image.strip_prefix(folder).ok()?)));
    apart.into_iter().chain([image.clone()]).map(|path| path.with_extension("txt")).find(|file| file.is_file())
}

/// Their edges are shares of the image's sides. With `has_keypoints`, the numbers after a box are no outline.
pub fn read(file: &Path, has_keypoints: bool) -> Result<Vec<Detection>> {
    let refuse = |line: usize| {
        let fix = "write CLASS X Y WIDTH HEIGHT, with the last four from 0 to 1";
        Error::input(format!("line {line} of {} is not a YOLO label; {fix}", file.display()))
    };
    let unreadable = |cause| Error::unreadable(file, cause);
    if std::fs::metadata(file).map_err(unreadable)?.len() > LARGEST_FILE {
        return Err(refuse(1));
    }
    let bytes = std::fs::read(file).map_err(unreadable)?;
    let text = text::decode(&bytes).replace("\r\n", "\n");
    let lines = text.split(['\r', '\n', '\u{1a}']).enumerate().filter(|(_, line)| !line.trim().is_empty());
    lines.map(|(index, line)| parse(line, has_keypoints).ok_or_else(|| refuse(index + 1))).collect()
}

fn parse(line: &str, has_keypoints: bool) -> Option<Detection> {
    // A program that follows its locale writes a decimal comma.
    let numbers =
        line.split_whitespace().map(|word| word.replace(',', ".").parse().ok()).collect::<Option<Vec<f64>>>()?;
    let (&class, rest) = numbers.split_first()?;
    let is_outline = rest.len() >= 6 && rest.len().is_multiple_of(2) && !has_keypoints;
    let shape = if is_outline { rest } else { rest.get(..4)? };
    if class < 0.0 || class.fract() != 0.0 || !shape.iter().all(|share| (-0.01..=1.01).contains(share)) {
        return None;
    }
    if !is_outline {
        return Some(Detection::from_centre(shape.try_into().ok()?, class as usize, 1.0));
    }
    let along = |axis: usize, pick: fn(f64, f64) -> f64| shape.iter().copied().skip(axis).step_by(2).reduce(pick);
    let edges = [along(0, f64::min)?, along(1, f64::min)?, along(0, f64::max)?, along(1, f64::max)?];
    Some(Detection { edges, class: class as usize, score: 1.0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_an_outline_and_keypoints_are_read() {
        let wanted = Some(Detection { edges: [0.25, 0.0, 0.75, 1.0], class: 3, score: 1.0 });
        for line in ["3 0.5 0.5 0.5 1", "3.0\t0,5 0,5 0,5 1 0.9", "3 0.25 0 0.75 0.5 0.5 1"] {
            assert_eq!(parse(line, false), wanted, "{line}");
        }
        assert_eq!(parse("3 0.5 0.5 0.5 1 0.1 0.1 2 0.2 0.2 2", true), wanted);
        for line in ["cat 0.5 0.5 0.5 1", "3 320 240 50 60", "3 0.5 0.5", "nan 0.5 0.5 0.5 1"] {
            assert_eq!(parse(line, false), None, "{line}");
        }
    }
}
