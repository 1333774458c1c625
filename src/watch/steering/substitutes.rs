//! Makes the models that take the place of a program's own, as its sessions ask for them.

use std::collections::BTreeMap;

use crate::convert::{Converter, Rewritten};
use crate::error::Result;
use crate::failure::{Code, Failure};
use crate::inputs::InputOverrides;
use crate::model::{Model, RewriteStep};
use crate::plan::{Change, Request, rewrites};
use crate::record::Rewrite;
use crate::recorder::orders::{Substitute, Wish};

pub struct Substitutes {
    converter: Converter,
    /// What came of each model that was asked for.
    pub made: Vec<Rewrite>,
    /// By the names of their models.
    pub failures: BTreeMap<String, Failure>,
}

impl Substitutes {
    pub fn new(converter: Converter) -> Self {
        Self { converter, made: Vec::new(), failures: BTreeMap::new() }
    }

    /// `None` leaves the program its own model.
    pub fn answer(&mut self, wish: &Wish, change: &Change) -> Option<Substitute> {
        let Rewritten { model, facts } = match self.make(wish, change) {
            Ok(made) => made,
            Err(error) => {
                let failure = error.into_failure();
                let may_need_sizes = wish.sizes.is_none() && failure.code == Code::NotConverted;
                let cause = format!("for {}, {}", wish.model, failure.cause);
                self.failures.insert(wish.model.clone(), Failure { cause, ..failure });
                return may_need_sizes.then_some(Substitute::NeedsSizes);
            }
        };
        self.failures.remove(&wish.model);
        let fixes = wish.sizes.is_some() && change.spec.is_on("fixed");
        let is_new = if fixes { facts.has(RewriteStep::Fixed) } else { facts.file.is_some() };
        let most_inputs = facts.has(RewriteStep::Weights).then_some(model.inputs.len());
        // A model with fixed sizes has all the changes of the one that it is made from.
        let is_its_base = |known: &Rewrite| known.from == wish.model && facts.changes.starts_with(&known.changes);
        self.made.retain(|known| !is_its_base(known));
        self.made.push(Rewrite { from: wish.model.clone(), ..facts });
        is_new.then_some(Substitute::Made { file: model.path, most_inputs })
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
