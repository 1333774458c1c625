//! Reads what the recorder left, one process at a time. Whatever is cut short or damaged is passed over.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::record::Watched;
use crate::record::watched::{InputSeen, Lane, Lost, RuntimeSeen, Sample, Session, SessionSetup, Times};
use crate::text::{Millis, counted, distinct};
use crate::{doctor, files, stats};

/// The slices of the run in which overlapping work is found, and those that the timeline shows.
const FINE: usize = 100_000;
const SHOWN: usize = 400;
const SHAPES_SHOWN: usize = 6;
/// Of calls that a median is taken from, and of shapes that are told apart.
const MOST_KEPT: usize = 200_000;
/// As in the recorder.
const MOST_PROCESSES: usize = 2000;
const MOST_SESSIONS: usize = 1000;

const IMPORT: usize = 0;
const CREATION: usize = 1;
const FIRST_CALL: usize = 2;

#[derive(Default)]
pub struct Traces {
    pub saw_python: bool,
    /// Those that imported ONNX Runtime, or went on from one that had.
    pub processes: usize,
    pub errors: Vec<String>,
}

#[derive(Deserialize)]
#[serde(tag = "fact", rename_all = "lowercase")]
enum Fact {
    Runtime { runtime: RuntimeSeen },
    Session { session: u16, setup: SessionSetup, search: Vec<PathBuf> },
    Shape { session: u16, shape: u32, inputs: Vec<InputSeen> },
    Sample { session: u16, slot: u8, sample: Sample },
    Libraries { files: Vec<PathBuf> },
    Lost { session: u16, providers: Vec<String>, text: String },
    Error { text: String },
}

/// One or more calls or creations in a row.
struct Span {
    /// Its place in [`Times`].
    activity: usize,
    session: u16,
    count: u32,
    start_ms: Millis,
    end_ms: Millis,
    /// How much of that time they took.
    ms: Millis,
    shape: u32,
}

#[derive(Default)]
struct Tally {
    session: Session,
    first_ms: Option<Millis>,
    shapes: HashSet<u64>,
    warm_ms: Vec<Millis>,
    gaps_ms: Vec<Millis>,
    /// The calls of the process that its samples are from.
    sampled_calls: u64,
    /// The providers that it went on with after one failed, and that error.
    lost: Option<(Vec<String>, String)>,
}

/// One process's part of a tally.
#[derive(Default)]
struct Own {
    tally: usize,
    shapes: HashMap<u32, Vec<InputSeen>>,
    samples: BTreeMap<u8, Sample>,
    created: u64,
    calls: u64,
}

struct Reader {
    begun_ms: Millis,
    wall_ms: Millis,
    all: Lane,
    importing: Lane,
    tallies: Vec<Tally>,
    hasher: RandomState,
    traces: Traces,
    unlisted: u64,
}

/// Fills in the sessions and the times.
pub fn read(folder: &Path, begun_ms: Millis, watched: &mut Watched) -> Traces {
    let mut reader = Reader {
        begun_ms,
        wall_ms: watched.wall_ms.max(1e-3),
        all: vec![Times::default(); FINE],
        importing: vec![Times::default(); SHOWN],
        tallies: Vec::new(),
        hasher: RandomState::new(),
        traces: Traces { saw_python: folder.join("python").exists(), ..Traces::default() },
        unlisted: 0,
    };
    let is_spans = |file: &PathBuf| file.extension().is_some_and(|ending| ending == "spans");
    files::entries(folder).into_iter().filter(is_spans).for_each(|file| reader.process(&file));
    let Reader { all, importing, mut tallies, traces, wall_ms, unlisted, .. } = reader;
    for slice in all {
        let overlap = (slice.iter().sum::<f64>() / (wall_ms / FINE as f64)).max(1.0);
        watched.time.iter_mut().zip(slice).for_each(|(total, ms)| *total += ms / overlap);
    }
    tallies.sort_by(|one, other| one.first_ms.unwrap_or(f64::MAX).total_cmp(&other.first_ms.unwrap_or(f64::MAX)));
    watched.sessions = tallies.into_iter().map(Tally::finish).collect();
    watched.importing = importing;
    name(&mut watched.sessions);
    if traces.processes >= MOST_PROCESSES {
        watched.notes.push(format!("Only the first {MOST_PROCESSES} processes were watched."));
    }
    if unlisted > 0 {
        let (calls, most) = (counted(unlisted as usize, "call"), MOST_SESSIONS);
        watched.notes.push(format!("Only the first {most} models are listed; {calls} to others count in the times."));
    }
    traces
}

impl Reader {
    fn process(&mut self, spans: &Path) {
        self.traces.processes += 1;
        let mut sessions = self.facts(&spans.with_extension("jsonl"));
        let (bytes, mut idle_from) = (std::fs::read(spans).unwrap_or_default(), None::<Millis>);
        for span in bytes.as_chunks().0.iter().filter_map(|bytes| Span::read(bytes, self.begun_ms)) {
            span.spread(&mut self.all, self.wall_ms);
            let gap_ms = idle_from.map(|from| (span.start_ms - from).max(0.0));
            idle_from = Some(idle_from.map_or(span.end_ms, |from| from.max(span.end_ms)));
            match sessions.get_mut(&span.session) {
                _ if span.activity == IMPORT => span.spread(&mut self.importing, self.wall_ms),
                Some(own) => self.tallies[own.tally].add(&span, gap_ms, own, (self.wall_ms, &self.hasher)),
                None => self.unlisted += if span.activity == CREATION { 0 } else { span.count.into() },
            }
        }
        for own in sessions.into_values().filter(|own| own.created + own.calls > 0) {
            let tally = &mut self.tallies[own.tally];
            tally.session.processes += 1;
            tally.session.recreated += own.created.saturating_sub(1);
            if own.calls > tally.sampled_calls {
                (tally.sampled_calls, tally.session.samples) = (own.calls, own.samples.into_values().collect());
            }
        }
    }

    fn facts(&mut self, file: &Path) -> HashMap<u16, Own> {
        let (mut sessions, mut seen) = (HashMap::<u16, Own>::new(), RuntimeSeen::default());
        let (bytes, mut libraries) = (std::fs::read(file).unwrap_or_default(), Vec::new());
        for fact in bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()) {
            match fact {
                Fact::Runtime { runtime } => seen = runtime,
                Fact::Session { session, setup, search } => {
                    let new = Session { setup, search, runtime: seen.clone(), ..Session::default() };
                    sessions.extend(self.place_of(new).map(|tally| (session, Own { tally, ..Own::default() })));
                }
                Fact::Shape { session, shape, inputs } if let Some(own) = sessions.get_mut(&session) => {
                    own.shapes.insert(shape, inputs);
                }
                Fact::Sample { session, slot, sample } if let Some(own) = sessions.get_mut(&session) => {
                    own.samples.insert(slot, sample);
                }
                Fact::Libraries { files } => {
                    libraries.extend(files.into_iter().filter(|file| doctor::serves_a_gpu(file)))
                }
                Fact::Lost { session, providers, text } if let Some(own) = sessions.get(&session) => {
                    self.tallies[own.tally].lost.get_or_insert((providers, text));
                }
                Fact::Error { text } if !self.traces.errors.contains(&text) && self.traces.errors.len() < 20 => {
                    self.traces.errors.push(text);
                }
                _ => {}
            }
        }
        for own in sessions.values() {
            let known = &mut self.tallies[own.tally].session.libraries;
            *known = distinct(known.iter().chain(&libraries).cloned());
        }
        sessions
    }

    fn place_of(&mut self, mut new: Session) -> Option<usize> {
        // A temporary file has another name each time, and is known by its copy.
        let without_name = |setup: &SessionSetup| {
            let mut setup = setup.clone();
            setup.model.path.take_if(|_| setup.model.copy.is_some());
            setup
        };
        let setup = without_name(&new.setup);
        let is_same =
            |tally: &Tally| without_name(&tally.session.setup) == setup && tally.session.runtime == new.runtime;
        self.tallies.iter().position(is_same).or_else(|| {
            (self.tallies.len() < MOST_SESSIONS).then(|| {
                new.lane = vec![Times::default(); SHOWN];
                self.tallies.push(Tally { session: new, ..Tally::default() });
                self.tallies.len() - 1
            })
        })
    }
}

impl Span {
    fn read(bytes: &[u8; 32], begun_ms: Millis) -> Option<Self> {
        let field = |at: usize| &bytes[at..];
        let span = Self {
            activity: usize::from(u16::from_le_bytes(*field(0).first_chunk()?)).checked_sub(1)?,
            session: u16::from_le_bytes(*field(2).first_chunk()?),
            count: u32::from_le_bytes(*field(4).first_chunk()?),
            start_ms: f64::from_le_bytes(*field(8).first_chunk()?) - begun_ms,
            end_ms: f64::from_le_bytes(*field(16).first_chunk()?) - begun_ms,
            ms: f32::from_le_bytes(*field(24).first_chunk()?).into(),
            shape: u32::from_le_bytes(*field(28).first_chunk()?),
        };
        let is_possible = [span.end_ms - span.start_ms, span.ms].iter().all(|ms| ms.is_finite() && *ms >= 0.0);
        (span.activity < Times::default().len() && is_possible).then_some(span)
    }

    /// Adds its time to the slices that it lies in.
    fn spread(&self, lane: &mut Lane, wall_ms: Millis) {
        let (width, last) = (wall_ms / lane.len() as f64, lane.len() - 1);
        let [from, to] = [self.start_ms, self.end_ms].map(|ms| ((ms / width) as usize).min(last));
        for (place, slice) in lane.iter_mut().enumerate().take(to + 1).skip(from) {
            let within = self.end_ms.min((place + 1) as f64 * width) - self.start_ms.max(place as f64 * width);
            slice[self.activity] += self.ms * if from == to { 1.0 } else { within / (self.end_ms - self.start_ms) };
        }
    }
}

impl Tally {
    fn add(&mut self, span: &Span, gap_ms: Option<Millis>, own: &mut Own, (wall_ms, hasher): (Millis, &RandomState)) {
        let (session, count) = (&mut self.session, u64::from(span.count));
        self.first_ms = Some(self.first_ms.map_or(span.start_ms, |first| first.min(span.start_ms)));
        session.time[span.activity] += span.ms;
        span.spread(&mut session.lane, wall_ms);
        if span.activity == CREATION {
            (session.created, own.created) = (session.created + count, own.created + count);
            return;
        }
        (session.calls, own.calls) = (session.calls + count, own.calls + count);
        session.has_more_shapes |= span.shape == 0;
        // A span of many calls names only one of their shapes.
        let shapes = match span.count {
            1 => own.shapes.remove(&span.shape).into_iter().collect(),
            _ => own.shapes.drain().map(|(_, shape)| shape).collect::<Vec<_>>(),
        };
        for mut shape in shapes {
            shape.sort_by(|one, other| one.name.cmp(&other.name));
            let is_new = self.shapes.len() < MOST_KEPT && self.shapes.insert(hasher.hash_one(&shape));
            session.some_shapes.extend((is_new && self.shapes.len() <= SHAPES_SHOWN).then_some(shape));
        }
        if span.activity == FIRST_CALL {
            session.first_calls += count;
        } else if span.count == 1 && self.warm_ms.len() < MOST_KEPT {
            self.warm_ms.push(span.ms);
            self.gaps_ms.extend(gap_ms);
        }
    }

    fn finish(self) -> Session {
        let median = |values: &[Millis]| (!values.is_empty()).then(|| stats::median(values));
        let mut session = self.session;
        if let Some((providers, error)) = self.lost {
            session.lost = Some(Lost { provider: session.provider().to_owned(), error });
            session.setup.providers = providers;
        }
        session.samples.sort_by_key(|sample| sample.call);
        Session { shapes: self.shapes.len(), warm_ms: median(&self.warm_ms), gap_ms: median(&self.gaps_ms), ..session }
    }
}

/// By their files, with a folder or a number where that is not enough.
fn name(sessions: &mut [Session]) {
    let paths: Vec<_> = sessions.iter().map(|session| session.setup.model.path.clone()).collect();
    let mut taken = HashSet::new();
    for session in sessions {
        let model = &session.setup.model;
        let is_namesake = |one: &Path, other: &Path| one != other && one.file_name() == other.file_name();
        let name = match &model.path {
            Some(path) if paths.iter().flatten().any(|other| is_namesake(path, other)) => crate::text::privacy::scrub(
                &format!("{}/{}", files::name_of(files::folder_of(path)), files::name_of(path)),
            ),
            Some(path) => files::name_of(path),
            None => format!("a model of {} in memory", crate::text::units::size(model.bytes)),
        };
        let numbered = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}#{number}")));
        session.name = numbered.into_iter().find(|name| taken.insert(name.clone())).unwrap_or_default();
    }
}
