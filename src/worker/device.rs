//! Keeps a session's inputs and outputs in device memory, so that upload, compute and download
//! can each be run, and waited for, alone. The same code serves every GPU provider.

use std::ptr::{NonNull, null, null_mut};

use ort::AsPointer;
use ort::memory::{AllocationDevice, Allocator, AllocatorType, MemoryInfo, MemoryType};
use ort::session::{IoBinding, Session};
use ort::value::{DynTensor, DynValue};

use super::api::{Strings, call};
use super::device_copy::DeviceCopy;
use super::direct::Direct;
use super::protocol::{Reply, Stage, Task};
use super::session::Factory;
use super::tensors::element_of;
use crate::failure::Code;
use crate::model::{Element, Feed, graph};
use crate::provider::Wait;

pub struct Resident {
    /// There is one binding for each shape.
    bindings: Vec<IoBinding>,
    input_names: Vec<String>,
    output_names: Strings,
    device: MemoryInfo<'static>,
    /// A graph replays the addresses that it was captured with, whatever is bound later.
    replays: bool,
    pub device_copy: DeviceCopy,
    waiter: Waiter,
}

/// Each [`Wait`], with what it needs.
enum Waiter {
    Device(Box<IoBinding>),
    Binding,
    ReadBack(Box<Direct>),
}

impl Resident {
    /// Binds the outputs. The inputs follow with [`Resident::upload`].
    pub fn new(factory: &mut Factory, task: &Task, session: &Session) -> Reply<Self> {
        let elements = session.outputs().iter().map(|output| element_of(output.dtype().tensor_type()?));
        let takes_text = task.feeds[0].iter().any(|feed| feed.element == Element::Text);
        let elements = elements.collect::<Option<Vec<_>>>().filter(|all| !takes_text && !all.contains(&Element::Text));
        let (Some(memory), Some(elements)) = (task.setup.memory(), elements) else {
            let failure = Code::BadOption.because("only tensors of numbers can stay on a device");
            return Err(Stage::Input.fault(failure.fix("leave io=device out")));
        };
        let ordinal = task.setup.device.card.unwrap_or(0) as i32;
        let device =
            MemoryInfo::new(AllocationDevice::new(memory.name), ordinal, AllocatorType::Device, MemoryType::Default)?;
        let mut resident = Self {
            bindings: task.feeds.iter().map(|_| session.create_binding()).collect::<ort::Result<_>>()?,
            input_names: task.feeds[0].iter().map(|feed| feed.name.clone()).collect(),
            output_names: Strings::new(session.outputs().iter().map(|output| output.name()))?,
            replays: task.setup.replays,
            device_copy: DeviceCopy::new(factory, task, &elements, &device)?,
            waiter: Waiter::new(memory.wait, factory, task)?,
            device,
        };
        (0..task.feeds.len()).try_for_each(|shape| resident.bind_outputs(shape))?;
        Ok(resident)
    }

    /// Binding an input is what copies it, unless it has to go where a graph expects it.
    pub fn upload(&mut self, shape: usize, inputs: &[DynTensor]) -> ort::Result<()> {
        let binding = &mut self.bindings[shape];
        let names = self.input_names.iter();
        if self.replays {
            names
                .zip(self.device_copy.upload(inputs)?)
                .try_for_each(|(name, value)| binding.bind_input(name, &value))?;
        } else {
            names.zip(inputs).try_for_each(|(name, tensor)| binding.bind_input(name, tensor))?;
        }
        match &self.waiter {
            Waiter::Device(binding) => binding.synchronize_inputs(),
            _ => self.wait(shape),
        }
    }

    pub fn compute(&mut self, session: &Session, shape: usize) -> ort::Result<()> {
        // A run writes into the last one's outputs, and fails if a detector now has more boxes.
        if !self.replays {
            self.bind_outputs(shape)?;
        }
        // SAFETY: the binding was made from this session, which may run on several threads at once.
        // `run_binding` is not used because it allocates.
        unsafe { call!(RunWithBinding(session.ptr().cast_mut(), null(), self.bindings[shape].ptr())) }?;
        self.wait(shape)
    }

    /// Lets the next run make its outputs on the device.
    fn bind_outputs(&mut self, shape: usize) -> ort::Result<()> {
        let binding = self.bindings[shape].ptr_mut();
        // SAFETY: `self` owns all three. `bind_output_to_device` is not used because it allocates.
        let bind = |name: &_| unsafe { call!(BindOutputToDevice(binding, *name, self.device.ptr())) };
        self.output_names.pointers.iter().try_for_each(bind)
    }

    /// The last call's outputs, still on the device.
    pub fn outputs(&self, shape: usize) -> ort::Result<Vec<DynValue>> {
        let allocator = Allocator::default();
        let mut values = null_mut();
        let mut count = 0;
        let binding = self.bindings[shape].ptr();
        // SAFETY: on success `values` is an array of `count` values, from `allocator`; we own both.
        unsafe {
            call!(GetBoundOutputValues(binding, allocator.ptr().cast_mut(), &mut values, &mut count))?;
            let present = (0..count).filter_map(|index| NonNull::new(*values.add(index)));
            let outputs = present.map(|value| DynValue::from_ptr(value, Some(&allocator))).collect();
            call!(AllocatorFree(allocator.ptr().cast_mut(), values.cast()))?;
            Ok(outputs)
        }
    }

    /// Waits for what a run leaves undone.
    pub fn wait(&mut self, shape: usize) -> ort::Result<()> {
        match &mut self.waiter {
            Waiter::Device(_) => Ok(()),
            // Both ends, since each asks only the providers of the nodes at that end.
            Waiter::Binding => self.bindings[shape].synchronize(),
            Waiter::ReadBack(direct) => direct.call(0),
        }
    }
}

impl Waiter {
    fn new(wait: Wait, factory: &mut Factory, task: &Task) -> Reply<Self> {
        let one = Feed::noise("x", &[1]);
        let mut session = || factory.helper(&graph::negation(&one.name), &task.setup);
        Ok(match wait {
            Wait::Binding => Self::Binding,
            Wait::Device => Self::Device(Box::new(session()?.create_binding()?)),
            Wait::ReadBack => {
                let mut direct = Direct::with(session()?, &[vec![one]], None)?;
                direct.call(0)?;
                Self::ReadBack(Box::new(direct))
            }
        })
    }
}
