//! `summary.md`, for pasting into a ticket.

use super::sections::Section;
use super::table::Table;
use super::{Report, decision, machine, sections};
use crate::analysis::findings::Finding;
use crate::text::{pattern, printable};

/// A ticket needs these beside the main table; the page has the rest.
const SECTIONS: [&str; 5] =
    ["The start by cause", "Per image", "Output agreement", "Node placement", "Costliest operators"];

pub fn summary(report: &Report) -> String {
    let mut blocks = vec![bullets(&report.warnings)];
    blocks.extend(report.program.iter().map(|program| opening(&program.recommendation, &program.reasons)));
    for (place, part) in report.parts.iter().enumerate() {
        let title =
            report.origin(place).into_iter().chain(sections::headings(&part.record)).collect::<Vec<_>>().join("; ");
        blocks.extend([opening(&part.recommendation, &part.reasons), heading(&title), bullets(&part.verdict)]);
    }
    blocks.push(table(&report.overview()));
    blocks.extend(decision::sections(&report.parts).iter().map(section));
    for part in &report.parts {
        blocks.extend([bullets(&[&part.notes[..], &part.record.warnings].concat()), findings(&part.findings)]);
    }
    blocks.extend(report.details().iter().filter(|section| SECTIONS.contains(&section.title)).map(section));
    for part in &report.parts {
        let facts: Vec<_> = machine::table(&part.record).rows.iter().map(|row| row.join(": ")).collect();
        let repeat = code_block(&sections::repeat_command(&part.record));
        blocks.extend(["### Machine\n".to_owned(), bullets(&facts), "To repeat:\n".to_owned(), repeat]);
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

pub fn opening(recommendation: &str, reasons: &[String]) -> String {
    format!("**{}**\n{}{}", escape(recommendation), if reasons.is_empty() { "" } else { "\n" }, bullets(reasons))
}

pub fn heading(title: &str) -> String {
    format!("## epbench: {}\n", escape(title))
}

pub fn findings(findings: &[Finding]) -> String {
    let line = |finding: &Finding| {
        format!("- **{}** (`{}`): {}\n", escape(&finding.candidate), finding.code, sentence(&finding.message))
    };
    findings.first().map(|_| "### Findings\n\n".to_owned()).into_iter().chain(findings.iter().map(line)).collect()
}

pub fn section(section: &Section) -> String {
    format!("### {}\n\n{}\n\n{}", section.title, section.remark, table(&section.table))
}

pub fn bullets(lines: &[String]) -> String {
    lines.iter().map(|line| format!("- {}\n", sentence(line))).collect()
}

/// A command in it stays one that can be copied. Its marks are the only ones left unescaped, so they pair.
fn sentence(text: &str) -> String {
    let (text, mut written, mut done) = (printable(text).trim().to_owned(), String::new(), 0);
    for found in pattern!(r"(^|\s)`(epbench [^`]*)`|\bCode: (epbench [^`]*)$").captures_iter(&text) {
        let Some((whole, command)) = found.get(0).zip(found.get(2).or(found.get(3))) else { continue };
        written +=
            &format!("{} `{}`", escape_all(text[done..command.start()].trim_end_matches(['`', ' '])), command.as_str());
        done = whole.end();
    }
    written += &escape_all(&text[done..]);
    // It would start a list within the list.
    format!("{}{}", if written.starts_with(['-', '+']) { "\\" } else { "" }, written.trim())
}

/// Its fence is longer than any run of marks in it.
fn code_block(line: &str) -> String {
    let longest = line.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}\n{}\n{fence}\n", printable(line))
}

pub fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let escaped = |row: &Vec<String>| {
        line(
            (0..table.header.len())
                .map(|column| row.get(column).map(|cell| escape(cell)).unwrap_or_default())
                .collect(),
        )
    };
    let rule = line(
        (0..table.header.len()).map(|column| if column < table.words { ":--" } else { "--:" }.to_owned()).collect(),
    );
    // Markdown has no cell that spans columns, so remarks follow the table.
    let (remarks, rows): (Vec<_>, Vec<_>) = table.rows.iter().partition(|row| table.is_remark(row));
    let remarks: String = remarks
        .iter()
        .map(|row| format!("- {}\n", sentence(&row.join(" is ").replacen(" is failed:", " failed:", 1))))
        .collect();
    format!(
        "{}{rule}{}{}{remarks}",
        escaped(&table.header),
        rows.into_iter().map(escaped).collect::<String>(),
        if remarks.is_empty() { "" } else { "\n" }
    )
}

fn escape(text: &str) -> String {
    escape_all(printable(text).trim())
}

fn escape_all(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' | '!' | '@' => escaped.extend(['\\', c]),
            c => escaped.push(c),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_code_and_no_name_can_end_it() {
        assert_eq!(sentence("a_b; run `epbench doctor a_b` now"), r"a\_b; run `epbench doctor a_b` now");
        assert_eq!(sentence("Code: epbench tune '`<b>'"), r"Code: epbench tune '\`&lt;b&gt;'");
        assert_eq!(code_block("epbench '```\n<b>'"), "````\nepbench '``` <b>'\n````\n");
    }
}
