//! A call's split into upload, compute and download, which is given only if it adds up.

use schemars::JsonSchema;
use serde::Serialize;

use crate::record::Copies;
use crate::stats::median;
use crate::text::Millis;

/// How far the parts may be from the call: a share of it, or what three waits can cost.
const SLACK_SHARE: f64 = 0.1;
const SLACK_MS: Millis = 0.02;

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct CopySplit {
    pub upload_ms: Millis,
    pub compute_ms: Millis,
    pub download_ms: Millis,
}

/// Parts that are not those of the call. Data that the CPU makes is copied once more to keep it on
/// the device, and a real call can overlap what is waited for apart.
#[derive(Debug, Clone, Copy)]
pub struct Mismatch {
    pub parts_ms: Millis,
    pub call_ms: Millis,
}

impl CopySplit {
    /// The parts as they were timed apart, whatever they add up to.
    pub fn timed(copies: &Copies) -> Self {
        let [upload_ms, compute_ms, download_ms] =
            [&copies.upload_ms, &copies.compute_ms, &copies.download_ms].map(|samples| median(samples));
        Self { upload_ms, compute_ms, download_ms }
    }

    /// The parts of a call. `steady` is its time from the rounds, if they made that same call.
    ///
    /// Compute is the rest of it: timed apart, it also has the host's work that a call does during the upload.
    pub fn checked(copies: &Copies, steady: Option<Millis>) -> Result<Self, Mismatch> {
        let timed = Self::timed(copies);
        // Without whole calls there is nothing to hold the parts against.
        if copies.call_ms.is_empty() {
            return Ok(timed);
        }
        // Pass by pass, so that the machine's drift cancels.
        let passes = copies.upload_ms.iter().zip(&copies.compute_ms).zip(&copies.download_ms).zip(&copies.call_ms);
        let excess: Vec<_> = passes.map(|(((up, compute), down), call)| up + compute + down - call).collect();
        let call_ms = median(&copies.call_ms);
        let excess = median(&excess);
        if excess.abs() > SLACK_MS.max(SLACK_SHARE * call_ms) {
            return Err(Mismatch { parts_ms: call_ms + excess, call_ms });
        }
        match steady.unwrap_or(call_ms) {
            call_total_ms if call_total_ms > timed.copying_ms() => {
                Ok(Self { compute_ms: call_total_ms - timed.copying_ms(), ..timed })
            }
            call_total_ms => Err(Mismatch { parts_ms: call_ms + excess, call_ms: call_total_ms }),
        }
    }

    pub fn copying_ms(self) -> Millis {
        self.upload_ms + self.download_ms
    }
}
