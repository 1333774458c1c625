//! Times upload, compute and download apart, in turn with the whole call that they should add up to.

use std::time::{Duration, Instant};

use super::device::Resident;
use super::direct::Direct;
use crate::record::Copies;
use crate::text::{Millis, millis};

const MOST_PASSES: usize = 200;
/// Either of these is enough: that many passes, and that much time.
const ENOUGH: [(usize, Duration); 2] = [(5, Duration::from_millis(100)), (2, Duration::from_secs(1))];

/// Times the copies with the first shape, less the cost of waiting on an idle device. `direct` makes the whole call
/// from host memory, if `with_calls` is set.
pub fn measure(resident: &mut Resident, direct: &mut Direct, with_calls: bool) -> ort::Result<Copies> {
    let mut copies = Copies::default();
    let begun = Instant::now();
    for pass in 0..=MOST_PASSES {
        let call = with_calls.then(|| timed(|| direct.call(0))).transpose()?;
        let upload = timed(|| resident.upload(0, &direct.inputs[0]))?;
        let compute = timed(|| resident.compute(&direct.session, 0))?;
        let outputs = resident.outputs(0)?;
        let download = timed(|| resident.device_copy.download(&outputs))?;
        let idle = timed(|| resident.wait(0))?;
        // The first pass allocates.
        if pass > 0 {
            copies.call_ms.extend(call);
            copies.upload_ms.push((upload - idle).max(0.0));
            copies.compute_ms.push((compute - idle).max(0.0));
            copies.download_ms.push(download);
        }
        if ENOUGH.iter().any(|&(passes, time)| pass >= passes && begun.elapsed() > time) {
            break;
        }
    }
    Ok(copies)
}

fn timed(step: impl FnOnce() -> ort::Result<()>) -> ort::Result<Millis> {
    let start = Instant::now();
    step()?;
    Ok(millis(start.elapsed()))
}
