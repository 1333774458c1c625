//! Keeps a session's inputs and outputs in device memory, so that upload, compute and download
//! can each be run, and waited for, alone. The same code serves every GPU provider.

use std::ptr::{NonNull, null, null_mut};
use std::time::{Duration, Instant};

use ort::AsPointer;
use ort::memory::{AllocationDevice, Allocator, AllocatorType, MemoryInfo, MemoryType};
use ort::session::{IoBinding, Session};
use ort::value::{DynTensor, DynValue};

use super::api::call;
use super::caller::{Caller, element_of};
use super::protocol::{Job, Reply, Stage};
use super::session::Factory;
use crate::analysis::stats::median;
use crate::model::feed::{Feed, Source};
use crate::model::{Element, graph};
use crate::provider::Device;
use crate::record::Copies;
use crate::text::units::millis;

const COPY_SAMPLES: std::ops::Range<usize> = 5..200;
const COPY_TIME: Duration = Duration::from_millis(500);

pub struct Resident {
    /// One per shape.
    bindings: Vec<IoBinding>,
    input_names: Vec<String>,
    /// An Identity session with its outputs on the host: a download that every runtime version has.
    download: (IoBinding, Session),
    /// CUDA waits for its stream. The others only queue work, in order, so reading one number
    /// back from the device is what proves that all earlier work is done.
    fence: Option<Box<Caller>>,
}

impl Resident {
    /// Binds the outputs. The inputs follow with [`Resident::upload`].
    pub fn new(factory: &mut Factory, job: &Job, session: &Session) -> Reply<Self> {
        let device_id = job.settings.provider.get("device_id");
        let elements = session
            .outputs()
            .iter()
            .map(|output| element_of(output.dtype().tensor_type()?))
            .collect::<Option<Vec<_>>>();
        let (Some(memory), Some(elements)) = (factory.provider.device_memory(), elements) else {
            return Err(Stage::Run.failure("only tensors of numbers can stay on a device; leave io=device out"));
        };
        let ordinal =
            device_id.filter(|_| factory.provider.device == Device::Nvidia).and_then(|id| id.parse().ok()).unwrap_or(0);
        let device =
            MemoryInfo::new(AllocationDevice::new(memory), ordinal, AllocatorType::Device, MemoryType::Default)?;
        let bindings = job.feeds.iter().map(|_| bind_outputs(session, &device)).collect::<ort::Result<_>>()?;
        let copier = factory.helper(&graph::elementwise("Identity", &elements), device_id)?;
        let mut fence = None;
        if factory.provider.device != Device::Nvidia {
            let one =
                Feed { name: "in0".to_owned(), element: Element::Float32, dims: vec![1], source: Source::Generated };
            let mut caller =
                Caller::new(factory.helper(&graph::elementwise("Neg", &[one.element]), device_id)?, &[vec![one]])?;
            caller.call(0)?;
            fence = Some(Box::new(caller));
        }
        let input_names = job.feeds[0].iter().map(|feed| feed.name.clone()).collect();
        Ok(Self { bindings, input_names, download: (copier.create_binding()?, copier), fence })
    }

    /// Binding an input is what copies it.
    pub fn upload(&mut self, shape: usize, inputs: &[DynTensor]) -> ort::Result<()> {
        for (name, tensor) in self.input_names.iter().zip(inputs) {
            self.bindings[shape].bind_input(name, tensor)?;
        }
        self.bindings[shape].synchronize_inputs()?;
        self.wait()
    }

    pub fn compute(&mut self, session: &mut Session, shape: usize) -> ort::Result<()> {
        // SAFETY: the binding was made from this session. `run_binding` is not used because it allocates.
        unsafe { call!(RunWithBinding(session.ptr_mut(), null(), self.bindings[shape].ptr())) }?;
        self.wait()
    }

    /// The last call's outputs, still on the device.
    pub fn outputs(&self, shape: usize) -> ort::Result<Vec<DynValue>> {
        let (allocator, mut values, mut count) = (Allocator::default(), null_mut(), 0);
        // SAFETY: on success `values` is an array of `count` values, from `allocator`; we own both.
        unsafe {
            call!(GetBoundOutputValues(
                self.bindings[shape].ptr(),
                allocator.ptr().cast_mut(),
                &mut values,
                &mut count
            ))?;
            let outputs = (0..count)
                .filter_map(|index| NonNull::new(*values.add(index)))
                .map(|value| DynValue::from_ptr(value, Some(&allocator)))
                .collect();
            call!(AllocatorFree(allocator.ptr().cast_mut(), values.cast()))?;
            Ok(outputs)
        }
    }

    pub fn download(&mut self, outputs: &[DynValue]) -> ort::Result<Vec<DynValue>> {
        let (binding, copier) = &mut self.download;
        let host = MemoryInfo::default();
        for (index, value) in outputs.iter().enumerate() {
            binding.bind_input(format!("in{index}"), value)?;
            binding.bind_output_to_device(format!("out{index}"), &host)?;
        }
        Ok(copier.run_binding(binding)?.into_iter().map(|(_, value)| value).collect())
    }

    fn wait(&mut self) -> ort::Result<()> {
        self.fence.as_mut().map_or(Ok(()), |fence| fence.call(0))
    }

    /// Times the three parts of a call, less the cost of waiting on an idle device.
    pub fn split(&mut self, caller: &mut Caller) -> ort::Result<Copies> {
        let idle: Vec<_> = (0..9).map(|_| timed(|| self.wait())).collect::<ort::Result<_>>()?;
        let idle = median(&idle);
        let (mut copies, begun) = (Copies::default(), Instant::now());
        for pass in 0..=COPY_SAMPLES.end {
            let upload = timed(|| self.upload(0, &caller.inputs[0]))?;
            let compute = timed(|| self.compute(&mut caller.session, 0))?;
            let outputs = self.outputs(0)?;
            let download = timed(|| self.download(&outputs).map(drop))?;
            // The first pass allocates.
            if pass > 0 {
                copies.upload_ms.push((upload - idle).max(0.0));
                copies.compute_ms.push((compute - idle).max(0.0));
                copies.download_ms.push(download);
            }
            if pass >= COPY_SAMPLES.start && begun.elapsed() > COPY_TIME {
                break;
            }
        }
        Ok(copies)
    }
}

fn bind_outputs(session: &Session, memory: &MemoryInfo) -> ort::Result<IoBinding> {
    let mut binding = session.create_binding()?;
    for output in session.outputs() {
        binding.bind_output_to_device(output.name(), memory)?;
    }
    Ok(binding)
}

fn timed(step: impl FnOnce() -> ort::Result<()>) -> ort::Result<f64> {
    let start = Instant::now();
    step()?;
    Ok(millis(start.elapsed()))
}
