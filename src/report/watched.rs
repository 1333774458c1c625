//! The reports on a watched program. They hold no input, argument or private path.

use std::path::Path;

use serde_json::{Value, json};

use super::charts::{self, timeline};
use super::document::{Content, Document, Level};
use super::folder;
use super::table::{ABSENT, Table, line};
use super::tables::machine;
use super::write::terminal;
use crate::explain::watched::{Reading, has_gpu};
use crate::explain::{Finding, FindingCode};
use crate::record::Watched;
use crate::record::watched::{ACTIVITIES, Session};
use crate::text::privacy::scrub_paths;
use crate::text::{self, Message, count, distinct, list, time, whole_percent};

pub struct WatchReport {
    watched: Watched,
    reading: Reading,
    /// The command that replays it.
    replay: String,
}

impl WatchReport {
    pub fn new(watched: Watched, folder: &Path) -> Self {
        let replay = text::shell::command([scrub_paths(&folder.to_string_lossy())]);
        Self { reading: Reading::new(&watched), watched, replay }
    }

    pub fn to_json(&self) -> String {
        let (Watched { format, epbench, created, program, exit, machine, wall_ms, time, .. }, reading) =
            (&self.watched, &self.reading);
        text::json::text(&json!({
            "format": format, "watched": program, "exit": exit, "recommendation": reading.recommendation,
            "decision": {"choice": null, "baseline": "as-is"},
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
        terminal::write(&self.document(None), Level::Screen)
    }

    pub fn save(&self, into: &Path) -> crate::error::Result<()> {
        folder::write(into, crate::record::file::NAME, Ok(self.to_json().into()))?;
        let picture = |width| timeline::picture(&self.watched, &self.reading.recommendation, width);
        let chart = charts::content("Timeline", "When ONNX Runtime worked. A bar is as high as it was busy.", picture);
        folder::write_document(into, chart.map(|chart| self.document(Some(chart))))?;
        folder::write(into, "timeline.png", picture(charts::WIDE).png())
    }

    fn document(&self, chart: Option<Content>) -> Document {
        let Watched { program, sessions, machine, .. } = &self.watched;
        let Reading { recommendation, reasons, findings, notes } = &self.reading;
        let versions = distinct(sessions.iter().map(|session| &session.runtime.version));
        let runtime = if versions.is_empty() { String::new() } else { format!(", on ONNX Runtime {}", list(versions)) };
        let mut document = Document::new(&format!("{program}{runtime}"));

        let said = findings.iter().find(|finding| finding.decides);
        let why = Content::Lines(said.map_or(reasons.clone(), |finding| vec![finding.with_code()]));
        let opening = [Content::Headline(recommendation.clone()), why, Content::Warnings(notes.clone())];
        document.add("recommendation", Level::Screen, "", opening);
        if !sessions.is_empty() {
            document.add_table("times", Level::Screen, "", "", self.times());
            document.add_table("models", Level::Screen, "", "", self.models());
        }
        let applies = |finding: &&Finding| finding.code != FindingCode::ShapeChange || has_gpu(&self.watched);
        document.add_findings(Level::Screen, findings.iter().filter(|&finding| Some(finding) != said).filter(applies));
        if sessions.iter().any(|session| session.calls > 0) {
            let next = Message::from("To compare providers on these models and inputs:").command(self.replay.clone());
            document.add("next", Level::Screen, "", [Content::Lines(vec![next])]);
        }
        document.add("charts", Level::Details, "", chart);
        let remark = "The options are those that the program set.";
        document.add_table("sessions", Level::Summary, "Sessions", remark, self.setups());
        document.add("machine", Level::Summary, "Machine", [Content::lines(machine::hardware(machine))]);
        document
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
        let header = ["model", "provider", "created", "calls", "shapes", "session", "first call", "warm call", "gap"];
        Table::new(header, self.watched.sessions.iter().map(row)).with_words(2)
    }

    fn setups(&self) -> Table {
        let row = |session: &Session| {
            let asked = session.setup.requested.iter();
            let options = session.setup.options.iter().chain(asked.clone().flat_map(|asked| &asked.options));
            let cells = [
                asked.map(|asked| asked.name.clone()).collect::<Vec<_>>(),
                options.map(|(key, value)| format!("{key}={}", scrub_paths(value))).collect(),
                session.shapes_in_words(),
            ];
            line(&session.name, cells.map(|items| items.join(", ")))
        };
        Table::new(["model", "asked for", "options", "first shapes"], self.watched.sessions.iter().map(row))
            .with_words(4)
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
