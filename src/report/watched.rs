//! The reports on a watched program. They hold no input, argument or private path.

use std::error::Error;
use std::path::Path;

use serde_json::{Value, json};

use super::charts::{NARROW, WIDE, timeline};
use super::html::{self, Figure, Opening, Origin, Page};
use super::sections::{ABSENT, Section, line};
use super::table::Table;
use super::{machine, markdown, terminal};
use crate::analysis::watched::Reading;
use crate::record::watched::{ACTIVITIES, Session, Watched};
use crate::text::privacy::scrub_paths;
use crate::text::units::{count, time, whole_percent};
use crate::text::{self, distinct, list, wrap};

pub struct WatchReport {
    watched: Watched,
    reading: Reading,
    /// The command that replays it.
    replay: String,
}

impl WatchReport {
    pub fn of(watched: Watched, folder: &Path) -> Self {
        let replay = text::shell::command([scrub_paths(&folder.to_string_lossy())]);
        Self { reading: Reading::of(&watched), watched, replay }
    }

    pub fn to_json(&self) -> String {
        let (Watched { format, epbench, created, program, exit, machine, wall_ms, time, .. }, reading) =
            (&self.watched, &self.reading);
        text::json::text(&json!({
            "format": format, "watched": program, "exit": exit, "recommendation": reading.recommendation,
            "reasons": reading.reasons, "findings": reading.findings, "notes": reading.notes,
            "time": {
                "wall_ms": wall_ms, "import_ms": time[0], "create_ms": time[1], "first_calls_ms": time[2],
                "warm_calls_ms": time[3], "outside_ms": self.watched.outside_ms(),
            },
            "sessions": self.watched.sessions.iter().map(session).collect::<Vec<_>>(),
            "epbench": epbench, "created": created, "machine": machine,
        }))
    }

    pub fn to_text(&self) -> String {
        let Reading { recommendation, reasons, findings, notes } = &self.reading;
        let lines = |lines: &[String]| lines.iter().map(|line| wrap(line, "")).collect::<String>();
        let tables = [self.times(), self.models()].map(|table| table.to_text());
        let tables = tables.into_iter().filter(|_| !self.watched.sessions.is_empty());
        let blocks = [wrap(recommendation, "") + &lines(reasons)].into_iter().chain(tables);
        let blocks = blocks.chain([lines(notes), terminal::findings(findings), lines(&self.next_step())]);
        blocks.filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n")
    }

    pub fn save(&self, folder: &Path) -> crate::error::Result<()> {
        super::write(folder, crate::record::file::NAME, Ok(self.to_json().into()))?;
        super::write(folder, "summary.md", Ok(self.markdown().into()))?;
        super::write(folder, html::NAME, self.page().map(Into::into))?;
        super::write(folder, "timeline.png", timeline::picture(&self.watched, &self.reading.recommendation, WIDE).png())
    }

    fn next_step(&self) -> Vec<String> {
        let has_calls = self.watched.sessions.iter().any(|session| session.calls > 0);
        has_calls
            .then(|| format!("To compare providers on these models and inputs, run `{}`.", self.replay))
            .into_iter()
            .collect()
    }

    fn heading(&self) -> String {
        let versions = distinct(self.watched.sessions.iter().map(|session| &session.runtime.version));
        let runtime = if versions.is_empty() { String::new() } else { format!(", on ONNX Runtime {}", list(versions)) };
        format!("{}{runtime}", self.watched.program)
    }

    fn markdown(&self) -> String {
        let Reading { recommendation, reasons, findings, notes } = &self.reading;
        let facts: Vec<_> = self.machine().rows.iter().map(|row| row.join(": ")).collect();
        let mut blocks = vec![markdown::opening(recommendation, reasons), markdown::heading(&self.heading())];
        blocks.extend([markdown::table(&self.times()), markdown::table(&self.models()), markdown::bullets(notes)]);
        blocks.extend([markdown::findings(findings), markdown::section(&self.setups())]);
        blocks.extend(["### Machine\n".to_owned(), markdown::bullets(&facts), markdown::bullets(&self.next_step())]);
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n")
    }

    fn page(&self) -> Result<String, Box<dyn Error>> {
        let Reading { recommendation, reasons, findings, notes } = &self.reading;
        let svg = |width| timeline::picture(&self.watched, recommendation, width).svg();
        let remark = "Warm is the median call after a session's first. The gap is the median idle time before one.";
        Page {
            title: format!("epbench: {}", self.heading()),
            openings: vec![Opening {
                recommendation,
                reasons,
                remarks: [notes.clone(), self.next_step()].concat(),
                warnings: &[],
            }],
            figures: vec![Figure {
                subject: "Timeline",
                caption: "When ONNX Runtime worked. A bar is as high as it was busy.",
                wide: svg(WIDE)?,
                narrow: svg(NARROW)?,
            }],
            overview: self.times(),
            findings: findings.iter().collect(),
            details: vec![Section { title: "Models", remark, table: self.models() }, self.setups()],
            origins: vec![Origin { machine: self.machine(), purpose: "To replay it", command: self.replay.clone() }],
            ..Page::default()
        }
        .to_html()
    }

    fn machine(&self) -> Table {
        Table::new::<&str>([], machine::hardware(&self.watched.machine))
    }

    fn times(&self) -> Table {
        let Watched { time: inside, wall_ms, .. } = self.watched;
        let rest = [("outside ONNX Runtime", self.watched.outside_ms()), ("the whole program", wall_ms)];
        let row = |(activity, ms): (&str, f64)| line(activity, [time(ms), whole_percent(ms / wall_ms.max(1e-9))]);
        Table::new(["", "time", "share"], ACTIVITIES.into_iter().zip(inside).chain(rest).map(row))
    }

    fn models(&self) -> Table {
        let row = |session: &Session| {
            let each = |ms: f64, times: u64| if times == 0 { ABSENT.to_owned() } else { time(ms / times as f64) };
            let cells = [
                session.provider_in_words(),
                count(session.created),
                count(session.calls),
                count(session.shapes as u64) + if session.has_more_shapes { "+" } else { "" },
                each(session.time[1], session.created),
                each(session.time[2], session.first_calls),
                session.warm_ms.map_or(ABSENT.to_owned(), time),
                session.gap_ms.map_or(ABSENT.to_owned(), time),
            ];
            line(&session.name, cells)
        };
        let header = ["model", "provider", "created", "calls", "shapes", "session", "first call", "warm", "gap"];
        Table::new(header, self.watched.sessions.iter().map(row)).with_words(2)
    }

    fn setups(&self) -> Section {
        let row = |session: &Session| {
            let asked = session.setup.requested.iter();
            let options = session.setup.options.iter().chain(asked.clone().flat_map(|asked| &asked.options));
            let cells = [
                asked.map(|asked| asked.name.clone()).collect::<Vec<_>>(),
                options.map(|(key, value)| format!("{key}={}", scrub_paths(value))).collect(),
                session.shapes_in_words(),
            ];
            line(&session.name, cells.map(|items| if items.is_empty() { ABSENT.to_owned() } else { items.join(", ") }))
        };
        let table =
            Table::new(["model", "asked for", "options", "first shapes"], self.watched.sessions.iter().map(row));
        Section { title: "Sessions", remark: "The options are those that the program set.", table: table.with_words(4) }
    }
}

fn session(session: &Session) -> Value {
    let Session { name, setup, runtime, created, calls, shapes, processes, time, warm_ms, gap_ms, .. } = session;
    let scrubbed = |options: &std::collections::BTreeMap<String, String>| -> Value {
        options.iter().map(|(key, value)| (key.clone(), scrub_paths(value))).collect()
    };
    json!({
        "model": setup.model.path.as_ref().map_or(name.clone(), |path| scrub_paths(&path.to_string_lossy())),
        "name": name,
        "requested": setup.requested.iter().map(|asked| &asked.name).collect::<Vec<_>>(),
        "providers": setup.providers, "created": created, "calls": calls, "shapes": shapes, "processes": processes,
        "create_ms": time[1], "first_calls_ms": time[2], "warm_calls_ms": time[3], "warm_ms": warm_ms, "gap_ms": gap_ms,
        "first_shapes": session.shapes_in_words(), "options": scrubbed(&setup.options),
        "provider_options": setup.requested.iter().map(|asked| scrubbed(&asked.options)).collect::<Vec<_>>(),
        "runtime": runtime.version, "lost": session.lost.as_ref().map(|lost| &lost.provider),
    })
}
