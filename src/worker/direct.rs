//! One session with its inputs in host memory, ready to be called with no allocation.

use std::path::PathBuf;
use std::ptr::{NonNull, null, null_mut};
use std::sync::Arc;

use ort::AsPointer;
use ort::memory::Allocator;
use ort::session::{RunOptions, Session};
use ort::sys::OrtValue;
use ort::value::{DynTensor, DynValue};

use super::api::{Strings, call};
use super::protocol::{Reply, Stage, Task};
use super::tensors;
use crate::model::Feed;
use crate::recorder::orders::SHRINK;

pub struct Direct {
    // Fields drop in this order: whatever holds the session's memory goes before the session.
    /// The last call's outputs, or nulls.
    outputs: Vec<*mut OrtValue>,
    /// One set per shape.
    pub inputs: Vec<Vec<DynTensor>>,
    input_pointers: Vec<Vec<*const OrtValue>>,
    input_names: Strings,
    output_names: Strings,
    run_options: Option<RunOptions>,
    /// Other callers may have it too.
    pub session: Arc<Session>,
}

impl Direct {
    pub fn new(session: impl Into<Arc<Session>>, task: &Task) -> Reply<Self> {
        Self::with(session, &task.feeds, task.setup.shrunk_arenas())
    }

    /// Those arenas shrink after each call.
    pub fn with(session: impl Into<Arc<Session>>, feeds: &[Vec<Feed>], arenas: Option<String>) -> Reply<Self> {
        let mut run_options = None;
        if let Some(arenas) = arenas {
            run_options.insert(RunOptions::new()?).set(SHRINK, arenas)?;
        }
        let session = session.into();
        let inputs = feeds.iter().map(|set| filled(set)).collect::<Reply<Vec<_>>>()?;
        Ok(Self {
            outputs: vec![null_mut(); session.outputs().len()],
            input_pointers: inputs.iter().map(|set| pointers(set)).collect(),
            inputs,
            input_names: Strings::new(feeds[0].iter().map(|feed| &feed.name))?,
            output_names: Strings::new(session.outputs().iter().map(|output| output.name()))?,
            run_options,
            session,
        })
    }

    pub fn replace_first(&mut self, set: &[Feed]) -> Reply<()> {
        self.inputs[0] = filled(set)?;
        self.input_pointers[0] = pointers(&self.inputs[0]);
        Ok(())
    }

    /// Makes one call. That includes freeing the last one's outputs, as a real program's does.
    #[inline]
    pub fn call(&mut self, shape: usize) -> ort::Result<()> {
        self.release();
        let names = &self.input_names.pointers;
        let values = &self.input_pointers[shape];
        let wanted = self.output_names.pointers.as_ptr();
        let outputs = self.outputs.as_mut_ptr();
        // SAFETY: names and values are of equal length, as are `wanted` and the null `outputs`, and
        // `self` owns them all. `Run` may be called on one session from several threads.
        // `Session::run` is not used because it allocates.
        unsafe {
            call!(Run(
                self.session.ptr().cast_mut(),
                self.run_options.as_ref().map_or(null(), AsPointer::ptr),
                names.as_ptr(),
                values.as_ptr(),
                values.len(),
                wanted,
                self.outputs.len(),
                outputs
            ))
        }
    }

    /// Gives the trace's file.
    pub fn end_profile(&mut self) -> Reply<PathBuf> {
        let session =
            Arc::get_mut(&mut self.session).ok_or_else(|| Stage::Run.said("a shared session is not profiled"))?;
        Ok(session.end_profiling()?.into())
    }

    fn release(&mut self) {
        for output in self.outputs.iter_mut().filter(|output| !output.is_null()) {
            // SAFETY: `Run` gave this value to us, and the slot is cleared so that it is freed once.
            unsafe { (ort::api().ReleaseValue)(std::mem::take(output)) };
        }
    }

    pub fn take_outputs(&mut self) -> Vec<DynValue> {
        let taken = self.outputs.iter_mut().filter_map(|output| NonNull::new(std::mem::take(output)));
        // SAFETY: `Run` gave each value to us, and its slot has just been cleared. The allocator
        // is only held by `ort`; the value keeps its real one alive itself.
        taken.map(|output| unsafe { DynValue::from_ptr(output, Some(&Allocator::default())) }).collect()
    }
}

fn filled(set: &[Feed]) -> Reply<Vec<DynTensor>> {
    set.iter().map(tensors::filled).collect()
}

fn pointers(set: &[DynTensor]) -> Vec<*const OrtValue> {
    set.iter().map(|tensor| tensor.ptr()).collect()
}

impl Drop for Direct {
    fn drop(&mut self) {
        self.release();
    }
}
