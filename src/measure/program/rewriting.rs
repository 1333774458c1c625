//! Rewrites a program's models before it runs with them, since only its first run has real inputs to check them on.

use super::ProgramBench;
use crate::convert::Converter;
use crate::error::Result;
use crate::model::Model;
use crate::plan::{Change, rewrites};
use crate::record::watched::Session;
use crate::text::{distinct, millis};
use crate::watch::{self, needless, replay};

impl ProgramBench {
    /// The models are then in the cache. What fails here fails again when the program asks for it, and is said then.
    pub(super) fn rewrite_on_real_inputs(&mut self, Change { spec, setup, export, .. }: &Change) -> Result<()> {
        let Some(form) = rewrites::form(spec, setup) else { return Ok(()) };
        let begun = self.plan.host.now();
        let mut converter = Converter::new(self.plan.supply.fetcher, self.plan.request.timeout());
        let (seen, private) = (self.seen(), self.answers.first.private.path());
        for session in seen.sessions.iter().filter(|session| spec.get("for").is_none_or(|name| session.is_named(name)))
        {
            let samples: Vec<_> = needless::usual_calls(session).collect();
            if let Some(request) = replay::of_calls(&self.plan.request, seen, private, session, &samples, private) {
                let _ =
                    rewrites::of_file(export.as_ref().unwrap_or(&request.models[0]), form, &mut converter, &request);
            }
            crate::interrupt::check()?;
        }
        self.building_ms += millis(self.plan.host.now() - begun);
        Ok(())
    }

    /// The changes to the program's models that are worth a search's time.
    pub fn rewrites_to_try(&self, is_on_the_cpu: bool, is_for_its_start: bool) -> Vec<String> {
        let model =
            |session: &Session| Model::read(&watch::model(session, self.answers.first.private.path()).ok()?).ok();
        let models = self.seen().sessions.iter().filter(|session| session.calls > 0).filter_map(model);
        distinct(models.flat_map(|model| rewrites::worth_trying(&model, is_on_the_cpu, is_for_its_start)))
    }
}
