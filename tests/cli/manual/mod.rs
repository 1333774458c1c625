//! The manual stays true: its links lead somewhere, its outputs are real, and its guides can be followed.
//!
//! `src/cli/tests` holds all its commands against the parser.

pub mod page;

use std::process::Command;

use self::page::{Page, Step, assert_shows};
use crate::support::{Desk, Done, in_repository, tools};

#[test]
fn every_link_leads_to_a_file_and_a_heading_and_every_page_is_linked() {
    let pages = page::all();
    let mut linked = Vec::new();
    for page in &pages {
        for link in page.links.iter().filter(|link| !link.starts_with("https://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { page.file.clone() } else { page.file.with_file_name(path) };
            let target = target.canonicalize().unwrap_or_else(|_| panic!("{:?}: {link}", page.file));
            let has_heading = anchor.is_empty() || Page::read(target.clone()).anchors.iter().any(|one| one == anchor);
            assert!(has_heading, "{:?}: {link}", page.file);
            linked.push(target);
        }
    }
    for page in pages.iter().filter(|page| page.file.starts_with(in_repository("docs"))) {
        assert!(linked.contains(&page.file.canonicalize().unwrap()), "nothing links to {:?}", page.file);
    }
}

#[test]
fn every_output_is_what_its_stored_run_gives() {
    let desk = Desk::new();
    desk.copy("results/example/result.json", "example/result.json");
    let stored = in_repository("results/guide");
    for file in walkdir::WalkDir::new(&stored).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let name = file.path().strip_prefix(&stored).unwrap().to_str().unwrap();
        desk.write(name, std::fs::read(file.path()).unwrap());
    }

    let mut checked = 0;
    for step in page::all().into_iter().flat_map(|page| page.steps) {
        match step {
            Step::Save { name, text } => drop(desk.write(&name, text)),
            Step::Type { shown, source: Some(source), .. } if !shown.is_empty() => {
                let Some(arguments) = source.strip_prefix("same as: epbench ") else { continue };
                assert_shows(&desk.run(arguments).stdout, &shown);
                checked += 1;
            }
            _ => {}
        }
    }
    assert!(checked >= 15, "{checked}");
}

/// Takes the steps of a guide, with the least measuring. `start` makes the command for epbench's arguments.
pub fn follow(desk: &Desk, guide: &str, start: impl Fn(&str) -> Command) -> String {
    let mut printed = String::new();
    for step in page::named(&format!("docs/guide/{guide}.md")).steps {
        match step {
            Step::Save { name, text } => drop(desk.write(&name, text)),
            Step::Edit { name, text } => {
                let old = desk.read(&name);
                let function = old.split("\n\n\n").find(|part| part.lines().next() == text.lines().next()).unwrap();
                desk.write(&name, old.replace(function, text.trim_end()));
            }
            // A block with no source is for the reader's own files.
            Step::Type { command, source: Some(_), .. } => {
                let Some(arguments) = command.strip_prefix("epbench ") else { continue };
                let brief = match arguments.split(' ').next().unwrap() {
                    "tune" | "capacity" => " --budget 1s",
                    "model.onnx" => " --rounds 1",
                    _ => "",
                };
                let output = start(&format!("{arguments}{brief}")).done();
                let may_say_no = arguments.contains("--max-slowdown") || arguments.starts_with("diff");
                assert!(output.code == 0 || (output.code == 1 && may_say_no), "{command}\n{}", output.stderr);
                printed += &(output.stdout + &output.stderr);
            }
            Step::Type { .. } => {}
        }
    }
    printed
}

#[test]
fn the_guides_to_a_gate_and_a_server_can_be_followed() {
    for (guide, said) in [("gate-in-ci", "The gate of 5% ... The gate of 5%"), ("server", "callers=1 ... callers=2")] {
        let desk = Desk::new();
        assert_shows(&follow(&desk, guide, |arguments| desk.command(arguments)), said);
    }
}

#[test]
fn the_guide_to_a_slow_python_program_can_be_followed() {
    let (desk, Some((_, python))) = (Desk::new(), tools::python()) else { return };
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path =
        std::env::join_paths([python.with_file_name("")].into_iter().chain(std::env::split_paths(&path))).unwrap();
    let printed = follow(&desk, "slow-python-program", |arguments| {
        let mut command = desk.command(arguments);
        command.env("PATH", &path);
        command
    });
    assert_shows(&printed, "Speed up preprocess at classify.py:9 ... Better: - as-is, whole run");
}
