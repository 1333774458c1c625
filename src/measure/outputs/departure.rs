//! Has the converter find where each variant that is ruled out departs from its original.

use super::answers::Answers;
use crate::cache::Scratch;
use crate::error::{ErrorKind, Result};
use crate::measure::process::{Context, Runner};
use crate::plan::{Conditions, Work, calibration};
use crate::record::{Departure, Quality};
use crate::text::{millis, printable};

/// `worst` has the index of each one's worst sample.
pub fn find_all(runners: &mut [Runner], answers: &[Answers], worst: &[usize], context: &mut Context) -> Result<()> {
    let begun = context.conditions.host.now();
    for (answered, &sample) in answers.iter().zip(worst) {
        let candidate = &runners[answered.index].candidate;
        let is_sound = |quality: &Quality| quality.loss <= Some(quality.limit()) && quality.left_out.is_empty();
        let fails =
            candidate.is_malformed() || (candidate.disagrees() && !candidate.measured_quality().is_some_and(is_sound));
        if answered.work.variant.is_none() || !fails {
            continue;
        }
        let doing = format!("{}: finding where it departs from the original", printable(&candidate.name));
        context.pulse.set(doing.clone());
        let spinner = context.conditions.warnings.progress.elapsed(doing);
        // The search runs on the CPU, so it serves every provider that has this variant.
        let twins = runners.iter().filter(|other| other.candidate.model.name == candidate.model.name);
        let known = twins.filter_map(|other| other.candidate.departure.clone()).next();
        let found = if known.is_some() { Ok(known) } else { find(&answered.work, sample, &mut context.conditions) };
        drop(spinner);
        match found {
            Ok(departure) => runners[answered.index].candidate.departure = departure,
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(_) => context.conditions.warnings.add(format!(
                "epbench cannot tell where {} departs from the original, since the converter cannot run it node by node",
                candidate.name
            )),
        }
    }
    context.building_ms += millis(context.conditions.host.now() - begun);
    Ok(())
}

fn find(
    work: &Work,
    sample: usize,
    Conditions { image_set, converter, .. }: &mut Conditions,
) -> Result<Option<Departure>> {
    let scratch = Scratch::new()?;
    let samples = work.samples(image_set);
    let (Some(variant), Some(&sample)) = (&work.variant, samples.get(sample)) else { return Ok(None) };
    let Some(failing) = calibration::write(work, &[sample], "failing", &scratch)?.pop() else { return Ok(None) };
    let (calibrating, _) = calibration::prepare(work, variant.form.method, image_set, &scratch)?;
    converter.departure(&variant.original, &variant.form, &calibrating, &failing, &scratch)
}
