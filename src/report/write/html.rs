//! A document as one page, with no scripts and nothing to fetch.

use std::fmt;

use askama::Template;
use askama::filters::Escaper;

use crate::report::document::{Content, Document};
use crate::text::{Piece, printable};

/// The template escapes every text but the style and the charts.
#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    document: &'a Document,
    style: &'static str,
}

pub fn write(document: &Document) -> askama::Result<String> {
    Page { document, style: include_str!("page.css") }.render()
}

/// The escaper that `askama.toml` names. Unlike askama's own, it defuses control codes too.
#[derive(Clone, Copy)]
struct HtmlText;

impl Escaper for HtmlText {
    fn write_escaped_str<W: fmt::Write>(&self, mut page: W, text: &str) -> fmt::Result {
        let text = printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        page.write_str(&text.replace('"', "&quot;"))
    }
}
