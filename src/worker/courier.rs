//! Copies tensors between the host and a device, in a way that every runtime version has.
//!
//! It is a session with no nodes, whose outputs are its inputs. Binding an input brings it to the
//! host, and a run takes it to where its output is bound. A node such as Identity would add a copy
//! within the device.

use ort::memory::MemoryInfo;
use ort::session::{IoBinding, Session};
use ort::value::{DynTensor, DynValue};

use super::protocol::{Job, Reply};
use super::session::Factory;
use crate::model::{Element, graph};

pub struct Courier {
    /// For the model's inputs, and for its outputs.
    up: Route,
    down: Route,
    session: Session,
}

struct Route {
    binding: IoBinding,
    names: Vec<String>,
}

impl Courier {
    pub fn new(factory: &mut Factory, job: &Job, outputs: &[Element]) -> Reply<Self> {
        let elements: Vec<_> = job.feeds[0].iter().map(|feed| feed.element).chain(outputs.iter().copied()).collect();
        let session = factory.helper(&graph::pass_through(&elements), &job.settings)?;
        let (inputs, outputs) = session.inputs().split_at(job.feeds[0].len());
        let [up, down] = [inputs, outputs].map(|values| {
            let names = values.iter().map(|value| value.name().to_owned()).collect();
            session.create_binding().map(|binding| Route { binding, names })
        });
        Ok(Self { up: up?, down: down?, session })
    }

    /// Overwrites the device's tensors, which stay where they are.
    pub fn overwrite(&mut self, on_device: &mut [DynTensor], with: &[DynTensor]) -> ort::Result<()> {
        let Route { binding, names } = &mut self.up;
        for ((name, from), to) in names.iter().zip(with).zip(on_device) {
            binding.bind_input(name, from)?;
            binding.bind_output(name, to)?;
        }
        if names.is_empty() { Ok(()) } else { self.session.run_binding(binding).map(drop) }
    }

    /// Only the copy, so that it can be timed. [`Courier::downloaded`] gives the values.
    pub fn download(&mut self, on_device: &[DynValue]) -> ort::Result<()> {
        let Route { binding, names } = &mut self.down;
        names.iter().zip(on_device).try_for_each(|(name, value)| binding.bind_input(name, value))
    }

    pub fn downloaded(&mut self) -> ort::Result<Vec<DynValue>> {
        let Route { binding, names } = &mut self.down;
        names.iter().try_for_each(|name| binding.bind_output_to_device(name, &MemoryInfo::default()))?;
        Ok(self.session.run_binding(binding)?.into_iter().map(|(_, value)| value).collect())
    }
}
