//! Copies tensors between the host and a device, in a way that every runtime version has.
//!
//! It is a session with no nodes, whose outputs are its inputs. Binding an input brings it to the
//! host, and a run takes it to where its output is bound. A node such as Identity would add a copy
//! within the device.

use ort::memory::MemoryInfo;
use ort::session::{IoBinding, Session};
use ort::value::{DynTensor, DynValue, Value, ValueTypeMarker};

use super::protocol::{Reply, Task};
use super::session::Factory;
use crate::model::{Element, graph};

pub struct DeviceCopy {
    /// How the model's inputs go up, and how its outputs come down.
    up: CopyRoute,
    down: CopyRoute,
    session: Session,
}

struct CopyRoute {
    binding: IoBinding,
    names: Vec<String>,
}

impl DeviceCopy {
    pub fn new(factory: &mut Factory, task: &Task, outputs: &[Element], device: &MemoryInfo) -> Reply<Self> {
        let elements: Vec<_> = task.feeds[0].iter().map(|feed| feed.element).chain(outputs.iter().copied()).collect();
        let session = factory.helper(&graph::pass_through(&elements), &task.setup)?;
        let (inputs, outputs) = session.inputs().split_at(task.feeds[0].len());
        let [up, down] = [inputs, outputs].map(|values| {
            let names = values.iter().map(|value| value.name().to_owned()).collect();
            session.create_binding().map(|binding| CopyRoute { binding, names })
        });
        let mut up = up?;
        up.bind_outputs(device)?;
        Ok(Self { up, down: down?, session })
    }

    /// Always to the same addresses, since a run writes into the last one's outputs.
    pub fn upload(&mut self, on_host: &[DynTensor]) -> ort::Result<Vec<DynValue>> {
        self.up.bind_inputs(on_host)?;
        self.up.run(&mut self.session)
    }

    /// Makes only the copy, so that it can be timed. [`DeviceCopy::downloaded`] gives the values.
    pub fn download(&mut self, on_device: &[DynValue]) -> ort::Result<()> {
        self.down.bind_inputs(on_device)
    }

    pub fn downloaded(&mut self) -> ort::Result<Vec<DynValue>> {
        self.down.bind_outputs(&MemoryInfo::default())?;
        self.down.run(&mut self.session)
    }
}

impl CopyRoute {
    fn bind_inputs<T: ValueTypeMarker + ?Sized>(&mut self, values: &[Value<T>]) -> ort::Result<()> {
        self.names.iter().zip(values).try_for_each(|(name, value)| self.binding.bind_input(name, value))
    }

    fn bind_outputs(&mut self, memory: &MemoryInfo) -> ort::Result<()> {
        self.names.iter().try_for_each(|name| self.binding.bind_output_to_device(name, memory))
    }

    fn run(&self, session: &mut Session) -> ort::Result<Vec<DynValue>> {
        if self.names.is_empty() {
            return Ok(Vec::new());
        }
        Ok(session.run_binding(&self.binding)?.into_iter().map(|(_, value)| value).collect())
    }
}
