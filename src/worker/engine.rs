//! A started job: its start-up phases, and the commands that need its session.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use image::RgbImage;
use ort::session::Session;
use ort::session::builder::SessionBuilder;

use super::caller::Caller;
use super::device::Resident;
use super::direct::Direct;
use super::engine_log::EngineWatch;
use super::libraries::Libraries;
use super::placement_log::PlacementWatch;
use super::protocol::{BesideProfile, Calls, Fault, Outputs, Ranking, Replay, Reply, Stage, Started, Task};
use super::session::Factory;
use super::split;
use super::tensors::bytes_of;
use super::timing::{self, Clock};
use crate::failure::Code;
use crate::model::tensor::Form;
use crate::model::{Element, Feed, Source};
use crate::os;
use crate::provider::Setup;
use crate::record::{Block, Copies, ImageTimes, SecondSession, Startup};
use crate::text::{Millis, millis, units};
use crate::vision::{self, scores};

/// What postprocessing is timed to produce.
const TOP_LABELS: usize = 5;
const FEWEST_IMAGES: usize = 2;

pub struct Engine {
    pub callers: Vec<Caller>,
    factory: Factory,
    task: Task,
    /// The image that was decoded last.
    photo: Option<RgbImage>,
    watch: EngineWatch,
}

impl Engine {
    pub fn start(task: Task, clock: Clock) -> Reply<(Self, Started)> {
        task.preload.iter().try_for_each(|library| preload(library))?;
        let start_ms = clock.at(Instant::now());
        let watch = EngineWatch::default();
        let placement = PlacementWatch::default();
        let logger = match task.profile_to {
            Some(_) if task.logs_placement => Some(placement.logger()),
            Some(_) => task.setup.engine_log().map(|log| watch.logger(log)),
            None => None,
        };
        let (mut factory, load_ms) = timed(|| Factory::load(&task.library, logger))?;
        if task.logs_placement {
            factory.log_level = ort::logging::LogLevel::Info;
        }
        let version = factory.library.version.clone();
        let mut engine = Self { callers: Vec::new(), factory, task, photo: None, watch };
        let (startup, beside_profile) =
            engine.first_result(clock).map_err(|fault| Fault { version: Some(version.clone()), ..fault })?;
        let startup = Startup { start_ms, load_ms, ..startup };
        let beside_profile = BesideProfile { left: placement.take(), ..beside_profile };
        let started = Started { version, beside_profile, device: engine.factory.device.clone(), startup };
        Ok((engine, started))
    }

    fn first_result(&mut self, clock: Clock) -> Reply<(Startup, BesideProfile)> {
        let setup = self.setup(self.task.profile_to.as_deref());
        let (builder, provider_ms) = timed(|| self.factory.builder(&setup))?;
        let libraries_ms = Some(millis(self.factory.loading));
        let (session, session_ms) = timed(|| self.commit(profiled(builder, self.task.profile_to.as_deref())?))?;
        let engine_ms = self.watch.take(setup.rebuilds());
        self.add_caller(session)?;
        let before = self.task.profile_to.is_some().then(Libraries::now);
        let (first_image, first_run_ms) = match self.task.image.clone() {
            Some((image, _)) if self.task.profile_to.is_none() => {
                self.one_image(&image, clock).map(|times| (Some(times), times.run_ms))?
            }
            // A profiled start keeps its outputs, to be compared.
            image => {
                image.map(|(image, _)| self.load_image(&image)).transpose()?;
                (None, timed(|| upload_and_call(&mut self.callers[0], 0))?.1)
            }
        };
        let loaded = before.map(Libraries::loaded_since).unwrap_or_default();
        for _ in 1..self.task.callers {
            if self.task.shared_session {
                self.add_caller(Arc::clone(&self.callers[0].direct.session))?;
            } else {
                let builder = self.factory.builder(&self.task.setup)?;
                self.add_caller(self.commit(builder)?)?;
            }
        }
        for caller in 0..self.callers.len() {
            (usize::from(caller == 0)..self.task.feeds.len()).try_for_each(|shape| self.ready(caller, shape))?;
        }
        let startup =
            Startup { provider_ms, libraries_ms, session_ms, first_run_ms, first_image, ..Startup::default() };
        Ok((startup, BesideProfile { engine_ms, loaded, left: Vec::new() }))
    }

    fn setup(&self, profile_to: Option<&Path>) -> Setup {
        if profile_to.is_some() { self.task.setup.logging_its_engine() } else { self.task.setup.clone() }
    }

    fn commit(&self, mut builder: SessionBuilder) -> Reply<Session> {
        builder.commit_from_file(&self.task.model).map_err(|cause| Stage::Session.said(cause))
    }

    fn add_caller(&mut self, session: impl Into<Arc<Session>>) -> Reply<()> {
        let direct = Direct::new(session, &self.task)?;
        let resident = self.task.setup.on_device.then(|| Resident::new(&mut self.factory, &self.task, &direct.session));
        self.callers.push(Caller { resident: resident.transpose()?, direct });
        Ok(())
    }

    /// Gives a set of inputs its image, and takes it to the device if it is to stay there.
    fn ready(&mut self, caller: usize, shape: usize) -> Reply<()> {
        self.paint(caller, shape)?;
        Ok(self.callers[caller].upload(shape)?)
    }

    fn paint(&mut self, caller: usize, shape: usize) -> Reply<()> {
        let feed = self.task.feeds[shape].iter().enumerate().find(|(_, feed)| feed.source == Source::Image);
        if let (Some((position, feed)), Some((_, preprocess)), Some(photo)) = (feed, &self.task.image, &self.photo) {
            let tensor = bytes_of(&mut self.callers[caller].direct.inputs[shape][position]);
            preprocess.apply(photo, &feed.dims, feed.element, tensor)?;
        }
        Ok(())
    }

    /// Decodes an image into the first caller's input, and gives the two times.
    fn load_image(&mut self, path: &Path) -> Reply<(Millis, Millis)> {
        self.photo = None;
        let (photo, decode_ms) = timed(|| Ok(vision::decode(path)?))?;
        self.photo = Some(photo);
        Ok((decode_ms, timed(|| self.paint(0, 0))?.1))
    }

    fn one_image(&mut self, path: &Path, clock: Clock) -> Reply<ImageTimes> {
        let start_ms = clock.at(Instant::now());
        let (decode_ms, preprocess_ms) = self.load_image(path)?;
        let ((), run_ms) = timed(|| upload_and_call(&mut self.callers[0], 0))?;
        let (_, postprocess_ms) = timed(|| self.top_scores(TOP_LABELS).map(std::hint::black_box))?;
        Ok(ImageTimes { start_ms, decode_ms, preprocess_ms, run_ms, postprocess_ms })
    }

    /// The number of classes and the likeliest of them for the last call's first image, or what
    /// the output is if it is not scores.
    fn top_scores(&mut self, count: usize) -> Reply<Result<Ranking, String>> {
        let mut outputs = self.callers[0].take_outputs(0)?;
        let Some(output) = outputs.first_mut().filter(|output| output.about.element != Element::Text) else {
            return Ok(Err("not numbers".to_owned()));
        };
        let Some(classes) = scores::classes(&output.about.dims) else {
            return Ok(Err(units::shape(&output.about.dims)));
        };
        let element = output.about.element;
        let bytes = output.bytes();
        let row = bytes.chunks(element.bytes(classes)).next().unwrap_or_default();
        Ok(Ok(Ranking { classes, likeliest: scores::top(element.read(row), count) }))
    }

    pub fn pipeline(&mut self, images: &[PathBuf], time: Duration, clock: Clock) -> Reply<Vec<ImageTimes>> {
        let begun = Instant::now();
        let mut times = Vec::new();
        for image in images.iter().cycle() {
            times.push(self.one_image(image, clock)?);
            if times.len() >= FEWEST_IMAGES && begun.elapsed() >= time {
                break;
            }
        }
        Ok(times)
    }

    pub fn classify(&mut self, image: &Path, count: usize) -> Reply<Ranking> {
        self.load_image(image)?;
        upload_and_call(&mut self.callers[0], 0)?;
        let refuse = |shape| {
            Stage::Run.said(format!("the model's first output is {shape}, not one score per class; give a classifier"))
        };
        let ranking = self.top_scores(count)?.map_err(refuse)?;
        if ranking.likeliest.iter().any(|score| !score.probability.is_finite()) {
            return Err(Stage::Input
                .said(format!("the model's scores for {} are NaN or infinite; check --preprocess", image.display())));
        }
        Ok(ranking)
    }

    pub fn write_outputs(
        &mut self,
        &Outputs { shape, ref image, ref set, of_last_call, ref file }: &Outputs,
    ) -> Reply<Vec<Form>> {
        set.iter().try_for_each(|set| self.replace_first(set.clone()))?;
        match image {
            None if of_last_call => {}
            Some(image) => self.load_image(image).and_then(|_| upload_and_call(&mut self.callers[0], shape))?,
            None => self.callers[0].call(shape)?,
        }
        let mut outputs = self.callers[0].take_outputs(shape)?;
        let written = std::fs::File::create(file)
            .and_then(|mut file| outputs.iter_mut().try_for_each(|output| file.write_all(&output.bytes())));
        written.map_err(|cause| Stage::Input.said(crate::cache::unwritable(file, cause)))?;
        Ok(outputs.into_iter().map(|output| output.about).collect())
    }

    /// What the model costs once the process has paid for the runtime and the device. It replaces
    /// the first session, so that the two need not fit in memory together.
    pub fn second_session(&mut self, profile_to: Option<&Path>) -> Reply<(SecondSession, Option<Millis>)> {
        self.callers.clear();
        let builder = profiled(self.factory.builder(&self.setup(profile_to))?, profile_to)?;
        // The first run may have loaded one too.
        self.watch.take(false);
        let (session, session_ms) = timed(|| self.commit(builder))?;
        let engine_ms = self.watch.take(false);
        self.add_caller(session)?;
        self.paint(0, 0)?;
        let ((), first_run_ms) = timed(|| upload_and_call(&mut self.callers[0], 0))?;
        Ok((SecondSession { session_ms, first_run_ms }, engine_ms))
    }

    fn replace_first(&mut self, set: Vec<Feed>) -> Reply<()> {
        self.callers[0].direct.replace_first(&set)?;
        self.task.feeds[0] = set;
        self.ready(0, 0)
    }

    pub fn replay(&mut self, Replay { kind, sets, gap }: Replay, clock: Clock) -> Reply<Block> {
        let mut all = Block { kind, ..Block::default() };
        for set in sets {
            self.replace_first(set)?;
            let one = Calls { gap, shape: Some(0), ..Calls::exactly(kind, 1) };
            all.append(timing::block(&mut self.callers[..1], one, clock)?);
        }
        Ok(all)
    }

    /// Creates another session and calls it once with each shape, while this one keeps answering.
    pub fn take_over(&mut self, task: &Task) -> Reply<Millis> {
        let Self { callers, factory, .. } = self;
        let is_ready = &AtomicBool::new(false);
        let answering = &mut callers[0];
        std::thread::scope(|scope| {
            scope.spawn(move || while !is_ready.load(Ordering::Relaxed) && answering.call(0).is_ok() {});
            let ready = timed(|| {
                let session = factory
                    .builder(&task.setup)?
                    .commit_from_file(&task.model)
                    .map_err(|cause| Stage::Session.said(cause))?;
                let mut next = Direct::new(session, task)?;
                (0..task.feeds.len()).try_for_each(|shape| next.call(shape))?;
                Ok(next)
            });
            is_ready.store(true, Ordering::Relaxed);
            Ok(ready?.1)
        })
    }

    pub fn copies(&mut self) -> Reply<Copies> {
        let Caller { resident, direct } = &mut self.callers[0];
        Ok(match resident {
            Some(resident) => split::measure(resident, direct, false)?,
            None => split::measure(&mut Resident::new(&mut self.factory, &self.task, &direct.session)?, direct, true)?,
        })
    }
}

fn profiled(builder: SessionBuilder, prefix: Option<&Path>) -> ort::Result<SessionBuilder> {
    match prefix {
        Some(prefix) => Ok(builder.with_profiling(prefix)?),
        None => Ok(builder),
    }
}

fn preload(library: &Path) -> Reply<()> {
    os::load_for_all(library).map_err(|cause| {
        let cause = format!("the custom operators are in a Python module, which needs Python's library ({cause})");
        let fix = "install that library (on Debian, libpython3-dev), or give its folder with --lib-dir";
        Stage::Load.fault(Code::NotLoaded.because(cause).fix(fix))
    })
}

/// A call whose inputs are new, so that a device does not have them yet.
fn upload_and_call(caller: &mut Caller, shape: usize) -> Reply<()> {
    caller.upload(shape)?;
    Ok(caller.call(shape)?)
}

fn timed<T>(step: impl FnOnce() -> Reply<T>) -> Reply<(T, Millis)> {
    let start = Instant::now();
    let value = step()?;
    Ok((value, millis(start.elapsed())))
}
