//! Records sessions and calls, in whatever language they were made.

pub mod clock;
pub mod kept;
mod log;
mod memory;
mod meter;
mod process;
mod tally;

use std::sync::LazyLock;

use self::kept::{Input, Model};
pub use self::log::note_program;
pub use self::meter::Key;
use self::process::Process;
pub use self::process::{Wanted, search_path};
use crate::format::{
    Activity, Fact, InputSeen, Keeps, LARGEST_SLOT, MOST_SESSIONS, Millis, OutputsSeen, RuntimeSeen, SHORT_CALL_MS,
    Sample, SessionSetup, values_in,
};
use crate::guarded::Guarded;
use crate::{settings, system};

/// The most bytes of a small output.
const SMALL_BYTES: usize = 256 << 10;

fn with<T>(work: impl FnOnce(&mut Process) -> T) -> Option<T> {
    static PROCESS: LazyLock<Guarded<Process>> = LazyLock::new(|| {
        log::count_missed(0);
        system::notice_forks();
        Guarded::default()
    });
    PROCESS.with(|process| {
        if system::has_forked() {
            process.after_fork();
        }
        work(process)
    })
}

pub fn imported(span: (Millis, Millis)) {
    with(|process| process.span(Activity::Import, 0, 1, span));
}

pub fn error(text: &str) {
    if with(|process| process.error(text)) == Some(true) {
        tell_libraries();
    }
}

/// After the [`error`] that said so.
pub fn refused(provider: &str, runtime: &RuntimeSeen) {
    with(|process| process.refused(provider.to_owned(), runtime.clone()));
}

/// A program may load CUDA by its full path, from a folder that is on no search path.
fn tell_libraries() {
    let files = system::libraries();
    with(|process| process.libraries(files));
}

pub fn released(session: Key) {
    with(|process| process.released(session));
}

pub fn lost(sessions: (Key, Key), providers: Vec<String>, text: String) {
    with(|process| process.lost(sessions, providers, text));
    tell_libraries();
}

pub fn keeps_values() -> bool {
    settings::keeps().inputs || settings::keeps().outputs
}

/// Whether the values of its next call's inputs will be wanted.
pub fn keeps_next_call(session: Key) -> bool {
    keeps_values() && with(|process| process.samples_next_call(session)) == Some(true)
}

/// A binding's copies count as a part of the next call, or of the last one.
pub fn copied_inputs(session: Key, ms: Millis) {
    with(|process| process.copied_inputs(session, ms));
}

pub fn copied_outputs(session: Key, ms: Millis) {
    with(|process| process.copied_outputs(session, ms));
}

/// A session that is being created.
pub struct Creation {
    threads: Vec<u32>,
    begun: Millis,
}

/// A session that now exists.
pub struct Created<'a> {
    pub session: Key,
    /// Without its model.
    pub setup: SessionSetup,
    pub model: Model<'a>,
    pub runtime: &'a RuntimeSeen,
    /// When its providers were loaded, if that was before its creation.
    pub preparations: Vec<(Millis, Millis)>,
}

impl Creation {
    pub fn begin() -> Self {
        with(|process| process.meter.begin_creation(process.log.usage()));
        Self { threads: system::threads(), begun: clock::now() }
    }

    pub fn abandon(self) {
        with(|process| process.meter.end_creation(process.log.usage()));
    }

    pub fn end(self, ended: Millis, Created { session, setup, model, runtime, preparations }: Created) {
        let pool = system::threads().into_iter().filter(|id| !self.threads.contains(id));
        let setup = SessionSetup { model: kept::model(model), ..setup };
        let is_new = with(|process| {
            process.count_cores();
            let was_alone = process.meter.end_creation(process.log.usage());
            let (number, is_new) = process.created(session, setup, runtime)?;
            preparations.into_iter().for_each(|span| process.span(Activity::Creation, number, 0, span));
            process.span(Activity::Creation, number, 1, (self.begun, ended));
            // The threads of sessions that are created at the same time cannot be told apart.
            if was_alone && usize::from(number) < MOST_SESSIONS {
                process.meter.add_pool(session, number.into(), pool);
            }
            Some(is_new)
        });
        if is_new == Some(Some(true)) {
            tell_libraries();
        }
    }
}

/// A call in flight.
pub struct Call {
    pub session: Key,
    hash: u64,
    begun: Millis,
}

impl Call {
    /// `hash` is of the names and sizes of its inputs.
    pub fn begin(session: Key, hash: u64) -> Self {
        Self { session, hash, begun: with(|process| process.begin_call(session, hash)).unwrap_or_else(clock::now) }
    }

    pub fn abandon(self) {
        with(|process| process.meter.end_call(self.session, clock::now(), process.log.usage()));
    }

    /// Of most calls nothing more is wanted.
    pub fn end(self) -> Option<Wanted> {
        let span = (self.begun, clock::now());
        let wanted = with(|process| process.called(self.session, span, self.hash)).flatten();
        if wanted.is_none() {
            log::count_missed(1);
        }
        wanted.filter(|wanted| wanted.new_shape.is_some() || wanted.slot.is_some())
    }
}

impl Wanted {
    pub fn needs_values(&self) -> bool {
        self.slot.is_some() && keeps_values()
    }

    pub fn needs_outputs(&self) -> bool {
        let Keeps { outputs, small_outputs, .. } = settings::keeps();
        self.slot.is_some() && (outputs || (small_outputs && self.ms <= SHORT_CALL_MS))
    }

    /// The inputs are wanted once more if they turn out to be the largest so far.
    pub fn give<'a>(self, mut inputs: Vec<Input<'a>>, mut outputs: Vec<Input<'a>>) -> Option<Self> {
        let session = self.session;
        let call = self.call;
        let seen = |input: &Input, kept| InputSeen { name: input.name.clone(), dims: input.dims.clone(), kept };
        let is_largest = self.new_shape.and_then(|shape| {
            let inputs: Vec<_> = inputs.iter().map(|input| seen(input, false)).collect();
            let values = values_in(&inputs) as usize;
            with(|process| {
                process.new_shape(session, shape, inputs);
                process.tallies.get_mut(usize::from(session)).is_some_and(|tally| tally.is_largest(values))
            })
        });
        if let Some(slot) = self.slot {
            let begun = clock::now();
            inputs.iter_mut().chain(&mut outputs).for_each(|one| drop(one.values.take_if(|values| !values.fit())));
            if !settings::keeps().outputs {
                outputs.iter_mut().for_each(|one| drop(one.values.take_if(|values| values.bytes() > SMALL_BYTES)));
            }
            let checksum = self.needs_outputs().then(|| kept::checksum(&inputs)).flatten();
            let outputs = checksum.and_then(|inputs| self.keep_outputs(slot, inputs, &outputs));
            let file = settings::keeps().inputs.then(|| self.keep((slot, "npz"), &inputs)).flatten();
            let inputs = inputs.iter().map(|input| seen(input, file.is_some() && input.values.is_some())).collect();
            let sample = Sample { call, inputs, file, outputs };
            with(|process| {
                process.log.tell(&Fact::Sample { session, slot, sample });
                process.tallies.get_mut(usize::from(session)).map(|tally| tally.keeping_ms += clock::now() - begun)
            });
            // cuDNN loads its parts only now.
            if call == 0 {
                tell_libraries();
            }
        }
        // The first call's slot is never given to another.
        let is_wanted = is_largest == Some(true) && call > 0 && !settings::keeps().outputs;
        is_wanted.then_some(Self { new_shape: None, slot: Some(LARGEST_SLOT), ..self })
    }

    /// `inputs` is the checksum of those that gave them.
    fn keep_outputs(&self, slot: u16, inputs: u32, outputs: &[Input]) -> Option<OutputsSeen> {
        let names: Vec<_> = outputs.iter().filter(|one| one.values.is_some()).map(|one| one.name.clone()).collect();
        let file = self.keep((slot, "out.npz"), outputs)?;
        Some(OutputsSeen { inputs, file, is_partial: names.len() < outputs.len(), names })
    }

    fn keep(&self, (slot, ending): (u16, &'static str), tensors: &[Input]) -> Option<String> {
        let (file, replaced) = with(|process| {
            let file = format!("{}-{}-{}-{slot}.{ending}", process.log.name()?, self.session, self.call);
            let tally = process.tallies.get_mut(usize::from(self.session))?;
            tally.written_bytes +=
                tensors.iter().flat_map(|one| &one.values).map(kept::Values::bytes).sum::<usize>() as u64;
            let replaced = tally.files.insert((slot, ending), file.clone());
            Some((file, replaced))
        })??;
        replaced.iter().for_each(|file| kept::forget_tensors(file));
        kept::tensors(&file, tensors).then_some(file)
    }
}
