//! Reads a page of the manual: its links, its headings, and the steps that its reader takes.

use std::path::PathBuf;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::support::in_repository;

pub struct Page {
    pub file: PathBuf,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
    pub steps: Vec<Step>,
}

pub enum Step {
    /// A code block with `title=NAME` is a file to save.
    Save { name: String, text: String },
    /// One with `edit=NAME` replaces the function of its first line in that file.
    Edit { name: String, text: String },
    /// A line of a `console` block. `source` is the comment before the block, which says where its output comes from.
    Type { command: String, shown: String, source: Option<String> },
}

/// Every Markdown file that is written by hand or generated for the manual.
pub fn all() -> Vec<Page> {
    let folders = ["docs", "models", "results/guide", "tests/null-cuda", "tests/windows"].map(in_repository);
    let files = folders.into_iter().flat_map(walkdir::WalkDir::new).flatten().map(|entry| entry.into_path());
    let files = files.chain(["README.md", "CHANGELOG.md"].map(in_repository));
    files.filter(|file| file.extension() == Some("md".as_ref())).map(Page::read).collect()
}

pub fn named(name: &str) -> Page {
    Page::read(in_repository(name))
}

impl Page {
    pub fn read(file: PathBuf) -> Self {
        let markdown = std::fs::read_to_string(&file).unwrap();
        let mut page = Self { file, links: Vec::new(), anchors: Vec::new(), steps: Vec::new() };
        let mut text = String::new();
        let mut info = String::new();
        let mut source = None;
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string())
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    info = if let CodeBlockKind::Fenced(info) = kind { info.to_string() } else { String::new() };
                }
                Event::Text(part) | Event::Code(part) => text += &part,
                Event::Html(html) => {
                    source =
                        html.trim().strip_prefix("<!-- ").and_then(|rest| rest.strip_suffix(" -->")).map(str::to_owned)
                }
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::End(TagEnd::CodeBlock) => page.steps.extend(steps(&info, &text, source.take())),
                _ => {}
            }
        }
        page
    }
}

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    heading
        .to_lowercase()
        .replace(|letter: char| !(letter.is_alphanumeric() || " -_".contains(letter)), "")
        .replace(' ', "-")
}

fn steps(info: &str, text: &str, source: Option<String>) -> Vec<Step> {
    if let Some((_, name)) = info.split_once(" title=") {
        return vec![Step::Save { name: name.to_owned(), text: text.to_owned() }];
    }
    if let Some((_, name)) = info.split_once(" edit=") {
        return vec![Step::Edit { name: name.to_owned(), text: text.to_owned() }];
    }
    if info != "console" {
        return Vec::new();
    }
    let typed = |part: &str| {
        let (command, shown) = part.split_once('\n').unwrap_or((part, ""));
        Step::Type { command: command.to_owned(), shown: shown.to_owned(), source: source.clone() }
    };
    format!("\n{text}").split("\n$ ").skip(1).map(typed).collect()
}

/// The manual leaves parts out at each `...`, and may break and align the rest as it likes.
#[track_caller]
pub fn assert_shows(printed: &str, shown: &str) {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let printed_words = words(printed);
    let mut rest = &printed_words[..];
    for part in shown.split("...").map(words) {
        let Some((_, after)) = rest.split_once(&part) else {
            panic!("the manual shows\n{part}\nbut it prints\n{printed}")
        };
        rest = after;
    }
}
