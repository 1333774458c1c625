//! The reports on a watched program.

use std::path::{Path, PathBuf};

use super::charts::{self, timeline};
use super::document::{Content, Document, Level};
use super::folder;
use super::json::WatchFile;
use super::sharing::{self, Audience};
use super::table::{ABSENT, Table, line};
use super::tables::machine;
use super::write::terminal;
use crate::error::Result;
use crate::explain::watched::{WatchExplanation, has_gpu};
use crate::files;
use crate::flags::shared::Format;
use crate::record::load::{DecoderStep, ProgramUsage};
use crate::record::own_code::OwnLine;
use crate::record::watched::Session;
use crate::record::{ACTIVITIES, Finding, FindingCode, Watched};
use crate::text::secrets::HIDDEN;
use crate::text::units::{self, size};
use crate::text::{self, Message, count, counted, distinct, list, time, whole_percent};

const LINES_SHOWN: usize = 5;
/// A line with a smaller share of the run has too few samples to be shown.
const LEAST_SHARE: f64 = 0.03;
const SHAPES_SHOWN: usize = 3;

pub struct WatchReport {
    watched: Watched,
    reading: WatchExplanation,
    /// The capture's, as the command that replays it has it.
    folder: PathBuf,
}

impl WatchReport {
    pub fn new(watched: Watched, folder: &Path) -> Self {
        Self { reading: WatchExplanation::new(&watched), watched, folder: folder.to_owned() }
    }

    fn to_json(&self) -> String {
        text::json::text(&WatchFile::new(&self.watched, &self.reading))
    }

    pub fn to_text(&self) -> String {
        terminal::write(&self.document(None), Level::Screen)
    }

    pub fn in_format(&self, format: Format) -> Result<String> {
        let level = if format.details { Level::Details } else { Level::Screen };
        let printed = Self::new(sharing::watched(&self.watched, Audience::Owner)?, &self.folder);
        Ok(if format.json { printed.to_json() } else { terminal::write(&printed.document(None), level) })
    }

    pub fn save(&self, into: &Path) -> Result<()> {
        let name = files::name_of(&files::resolve(&self.folder));
        Self::new(sharing::watched(&self.watched, Audience::Anyone)?, name.as_ref()).write(into)
    }

    fn write(&self, into: &Path) -> Result<()> {
        folder::write(into, crate::record::file::NAME, Ok(self.to_json().into()))?;
        let picture = |width| timeline::picture(&self.watched, &self.reading.recommendation, width);
        let caption = "A model's bar is as high as it was busy. A lane of memory goes from zero to its peak.";
        let chart = charts::content("Timeline", caption, picture);
        folder::write_document(into, chart.map(|chart| self.document(Some(chart))))?;
        folder::write(into, "timeline.png", picture(charts::WIDE).png_of_bars())
    }

    fn document(&self, chart: Option<Content>) -> Document {
        let Watched { program, sessions, machine, .. } = &self.watched;
        let WatchExplanation { denied, recommendation, reasons, findings, notes } = &self.reading;
        let versions = distinct(sessions.iter().map(|session| &session.runtime.version));
        let runtime = if versions.is_empty() { String::new() } else { format!(", on ONNX Runtime {}", list(versions)) };
        let mut document = Document::new(&format!("{program}{runtime}"));

        let said = findings.iter().find(|finding| finding.decides);
        let why = Content::Lines(said.map_or(reasons.clone(), |finding| vec![finding.with_code()]));
        let opening = [Content::Headline(recommendation.clone()), why, Content::Warnings(notes.clone())];
        document.add("denied", Level::Screen, "", [Content::Warnings(denied.iter().cloned().collect())]);
        document.add("recommendation", Level::Screen, "", opening);
        if !sessions.is_empty() {
            document.add_table("times", Level::Screen, "", "", self.times());
            document.add_table("own-code", Level::Screen, "", "", self.own_code());
            document.add_table("models", Level::Screen, "", "", self.models());
            document.add_table("shapes", Level::Screen, "", "", self.shapes());
            document.add(
                "resources",
                Level::Screen,
                "",
                self.watched.process.iter().map(|process| Content::lines(self.resources(process))),
            );
        }
        let applies = |finding: &&Finding| finding.code != FindingCode::ShapeChange || has_gpu(&self.watched);
        document.add_findings(Level::Screen, findings.iter().filter(|&finding| Some(finding) != said).filter(applies));
        if sessions.iter().any(|session| session.calls > 0) {
            let replay = text::shell::command([self.folder.to_string_lossy()]);
            let tune = text::shell::command(["tune".to_owned()].into_iter().chain(self.watched.words_to_repeat()));
            let next = [
                Message::from("To measure what each change would gain, by running the program many times:")
                    .command(tune),
                Message::from("To compare providers quickly, by a replay of these models and inputs:").command(replay),
            ];
            document.add("next", Level::Screen, "", [Content::lines(next)]);
        }
        document.add("charts", Level::Details, "", chart);
        let remark = "p50 and p99 are of warm calls. The threads are those that worked in its calls.";
        document.add_table("calls", Level::Summary, "Calls", remark, self.calls());
        let remark = format!("The options are those that the program set. A value that may be private is {HIDDEN}.");
        document.add_table("sessions", Level::Summary, "Sessions", &remark, self.setups());
        document.add("machine", Level::Summary, "Machine", [Content::lines(machine::hardware(machine))]);
        document
    }

    fn times(&self) -> Table {
        let Watched { time: inside, wall_ms, .. } = self.watched;
        let rest = [("outside ONNX Runtime", self.watched.outside_ms()), ("the whole program", wall_ms)];
        let row = |(activity, ms): (&str, f64)| line(activity, [time(ms), whole_percent(ms / wall_ms.max(1e-9))]);
        Table::new(["", "time", "share"], ACTIVITIES.into_iter().zip(inside).chain(rest).map(row))
    }

    /// The lines that the time outside ONNX Runtime went to.
    fn own_code(&self) -> Table {
        let wall_ms = self.watched.wall_ms;
        let lines = self.watched.own_code.iter().flat_map(|code| &code.lines);
        let row = |own: &OwnLine| {
            line(&own.to_string(), [text::json::name(own.doing), time(own.ms), whole_percent(own.ms / wall_ms)])
        };
        let rows = lines.take(LINES_SHOWN).filter(|own| own.ms >= LEAST_SHARE * wall_ms).map(row);
        Table::new(["outside ONNX Runtime", "kind", "time", "share"], rows).with_words(2)
    }

    fn shapes(&self) -> Table {
        let row = |session: &Session| {
            let more = if session.shapes > SHAPES_SHOWN { ", …" } else { "" };
            let shapes: Vec<_> = session.shapes_in_words().into_iter().take(SHAPES_SHOWN).collect();
            line(&session.name, [shapes.join(", ") + more])
        };
        let called = self.watched.sessions.iter().filter(|session| session.shapes > 0);
        Table::new(["model", "shapes of its inputs"], called.map(row)).with_words(2)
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
            let step = |(name, step): (&str, DecoderStep)| {
                let mut cells: [String; 8] = Default::default();
                cells[2] = count(step.calls);
                cells[6] = time(step.ms);
                line(name, cells)
            };
            let steps = session
                .steps
                .iter()
                .flat_map(|steps| [("  its first step", steps.first), ("  its later steps", steps.later)]);
            std::iter::once(line(&session.name, cells)).chain(steps.map(step)).collect::<Vec<_>>()
        };
        let header = ["model", "provider", "created", "calls", "shapes", "session", "first call", "warm call", "gap"];
        Table::new(header, self.watched.sessions.iter().flat_map(row)).with_words(2)
    }

    fn resources(&self, process: &ProgramUsage) -> [String; 2] {
        let [all, inside, between] = [process.cpu_ms, process.cpu_in_calls_ms, process.cpu_between_calls_ms].map(time);
        let cores = process.cores.map(|cores| format!(" It may use {}.", counted(cores, "core"))).unwrap_or_default();
        let [peak, held] = [process.peak_bytes, process.final_bytes].map(size);
        let card = self.watched.card().map(|card| {
            let [peak, total] = [card.peak_bytes, card.total_bytes].map(size);
            format!(" On {}, {peak} at most of {total}, with other programs.", self.watched.card_name())
        });
        [
            format!("Processor time: {all}, with {inside} in calls and {between} between them.{cores}"),
            format!("Memory: {peak} at most, and {held} after the last call.{}", card.unwrap_or_default()),
        ]
    }

    fn calls(&self) -> Table {
        let row = |session: &Session| {
            let times = [session.warm_ms, session.p99_ms].map(|ms| ms.map(time).unwrap_or_default());
            let rate = session.calls_per_second.map(units::amount).unwrap_or_default();
            let [p50, p99] = times;
            line(
                &session.name,
                [rate, p50, p99, session.threads().map(|threads| threads.to_string()).unwrap_or_default()],
            )
        };
        Table::new(["model", "calls a second", "p50", "p99", "threads"], self.watched.sessions.iter().map(row))
    }

    fn setups(&self) -> Table {
        let row = |session: &Session| {
            let asked = session.setup.requested.iter();
            let options = session.setup.options.iter().chain(asked.clone().flat_map(|asked| &asked.options));
            let cells = [
                asked.map(|asked| asked.name.clone()).collect::<Vec<_>>(),
                options.map(|(key, value)| format!("{key}={value}")).collect(),
            ];
            line(&session.name, cells.map(|items| items.join(", ")))
        };
        Table::new(["model", "asked for", "options"], self.watched.sessions.iter().map(row)).with_words(3)
    }
}
