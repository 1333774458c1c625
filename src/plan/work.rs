//! A model with its inputs, chosen once for all the candidates that do that work.

use super::images;
use super::request::Request;
use super::wanted::Load;
use crate::error::Result;
use crate::model::Model;
use crate::model::feed::Feed;
use crate::model::shapes::{self, Feeds, Wishes};
use crate::progress::Warnings;
use crate::record::{InputFacts, ModelFacts};
use crate::vision::Preprocess;

pub struct Work {
    pub model: Model,
    pub load: Load,
    pub feeds: Feeds,
    pub preprocess: Option<Preprocess>,
}

impl Work {
    pub fn new(model: Model, load: Load, request: &Request, memory: u64, warnings: &mut Warnings) -> Result<Self> {
        let wishes = Wishes { batch: load.batch, ..request.wishes.clone() };
        let mut feeds = shapes::resolve(&model, &wishes, memory / load.callers as u64)?;
        let preprocess = images::attach(&model, &request.image, &mut feeds.sets[0], warnings)?;
        Ok(Self { model, load, feeds, preprocess })
    }

    pub fn facts(&self) -> ModelFacts {
        let Self { model, feeds, preprocess, .. } = self;
        let input = |(position, feed): (usize, &Feed)| InputFacts {
            name: feed.name.clone(),
            element: feed.element,
            shapes: feeds.sets.iter().map(|set| set[position].dims.clone()).collect(),
        };
        ModelFacts {
            name: model.name.clone(),
            bytes: model.bytes,
            nodes: model.nodes,
            precision: model.precision,
            untrained: model.metadata.untrained,
            inputs: feeds.sets[0].iter().enumerate().map(input).collect(),
            assumed: feeds.assumed.clone(),
            preprocess: preprocess.as_ref().map(|preprocess| preprocess.preset.name()),
        }
    }
}
