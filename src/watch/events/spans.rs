//! Stretches of time, and where they lie in a run.

use std::path::Path;

use crate::record::watched::Lane;
use crate::recorder::{self, Activity};
use crate::text::Millis;

/// One or more calls or creations in a row, timed from the program's start.
pub struct Interval {
    pub activity: Activity,
    pub session: u16,
    pub count: u32,
    pub start_ms: Millis,
    pub end_ms: Millis,
    /// How much of that time they took.
    pub ms: Millis,
    pub shape: u32,
}

pub fn read(file: &Path, begun_ms: Millis) -> Vec<Interval> {
    let span = |bytes| {
        let recorder::Span { activity, session, count, start_ms, end_ms, ms, shape } =
            bytemuck::pod_read_unaligned(bytes);
        let start_ms = start_ms - begun_ms;
        let end_ms = end_ms - begun_ms;
        let ms = Millis::from(ms);
        let is_possible = [end_ms - start_ms, ms].iter().all(|ms| ms.is_finite() && *ms >= 0.0);
        is_possible.then_some(Interval {
            activity: Activity::from_code(activity)?,
            session,
            count,
            start_ms,
            end_ms,
            ms,
            shape,
        })
    };
    std::fs::read(file).unwrap_or_default().chunks_exact(size_of::<recorder::Span>()).filter_map(span).collect()
}

impl Interval {
    pub fn is_of_calls(&self) -> bool {
        matches!(self.activity, Activity::FirstCall | Activity::WarmCall)
    }

    /// Adds its time to the slices that it lies in.
    pub fn spread(&self, lane: &mut Lane, wall_ms: Millis) {
        let width = wall_ms / lane.len() as f64;
        let last = lane.len() - 1;
        let [from, to] = [self.start_ms, self.end_ms].map(|ms| ((ms / width) as usize).min(last));
        for (index, slice) in lane.iter_mut().enumerate().take(to + 1).skip(from) {
            let within = self.end_ms.min((index + 1) as f64 * width) - self.start_ms.max(index as f64 * width);
            let share = if from == to { 1.0 } else { within / (self.end_ms - self.start_ms) };
            slice[self.activity as usize] += self.ms * share;
        }
    }
}
