//! Makes the models that take the place of a program's own, as its sessions ask for them.

use std::path::PathBuf;

use crate::convert::{Converter, Rewritten};
use crate::error::{Error, Result};
use crate::failure::{Code, Failure};
use crate::inputs::InputOverrides;
use crate::model::{Model, RewriteStep};
use crate::plan::{Change, Request, rewrites};
use crate::record::Rewrite;
use crate::recorder::orders::{Substitute, Wish};

pub struct Substitutes {
    converter: Converter,
    /// What last came of each model, by its file.
    outcomes: Vec<(PathBuf, std::result::Result<Rewrite, Failure>)>,
}

impl Substitutes {
    pub fn new(converter: Converter) -> Self {
        Self { converter, outcomes: Vec::new() }
    }

    /// `None` leaves the program its own model.
    pub fn answer(&mut self, wish: &Wish, change: &Change) -> Option<Substitute> {
        let made = self.make(wish, change).map_err(Error::into_failure);
        let outcome = match &made {
            Ok(made) => Ok(Rewrite { from: wish.model.clone(), ..made.facts.clone() }),
            Err(failure) => Err(Failure { cause: format!("for {}, {}", wish.model, failure.cause), ..failure.clone() }),
        };
        // A rewrite stays in use though its twin has failed.
        self.outcomes.retain(|(file, known)| *file != wish.file || (known.is_ok() && outcome.is_err()));
        self.outcomes.push((wish.file.clone(), outcome));

        match made {
            Ok(Rewritten { model, facts }) => {
                let fixes = wish.sizes.is_some() && change.spec.is_on("fixed");
                let is_new = if fixes { facts.has(RewriteStep::Fixed) } else { facts.file.is_some() };
                let most_inputs = facts.has(RewriteStep::Weights).then_some(model.inputs.len());
                is_new.then_some(Substitute::Made { file: model.path, most_inputs })
            }
            Err(failure) => {
                (wish.sizes.is_none() && failure.code == Code::NotConverted).then_some(Substitute::NeedsSizes)
            }
        }
    }

    pub fn made(&self) -> Vec<Rewrite> {
        self.outcomes.iter().filter_map(|(_, outcome)| outcome.clone().ok()).collect()
    }

    pub fn failures(&self) -> Vec<Failure> {
        self.outcomes.iter().filter_map(|(_, outcome)| outcome.clone().err()).collect()
    }

    fn make(&mut self, wish: &Wish, Change { spec, setup, .. }: &Change) -> Result<Rewritten> {
        let overrides = InputOverrides::of_shapes(wish.sizes.iter().flatten().cloned());
        let request = Request { custom_ops: wish.custom_ops.clone(), overrides, ..Request::default() };
        let rewritten = match rewrites::form(spec, setup) {
            Some(form) => rewrites::of_file(&wish.file, form, &mut self.converter, &request)?,
            None => Rewritten::unchanged(&Model::read(&wish.file)?),
        };
        match wish.sizes.as_ref().filter(|_| spec.is_on("fixed")) {
            Some(sizes) => rewritten.with_sizes(sizes),
            None => Ok(rewritten),
        }
    }
}
