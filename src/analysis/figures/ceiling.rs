//! How near a call comes to the most that its candidate can do.

use schemars::JsonSchema;
use serde::Serialize;

use crate::record::floors::Floors;
use crate::text::Millis;

/// With less of the time counted, a share would say too little of the call.
const MOSTLY: f64 = 0.5;
/// The time of hidden nodes cannot be told apart, so nearly all must be counted.
const NEARLY_ALL: f64 = 0.95;

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Ceiling {
    /// The operations of one call. A multiplication and an addition are two.
    pub flops: f64,
    /// The least time that the counted nodes could take.
    pub floor_ms: Millis,
    /// The share of the call's time that is in those nodes.
    pub counted: f64,
    /// The floor over that part of a warm call. It is null if too little was counted.
    pub share: Option<f64>,
}

impl Ceiling {
    pub fn new(&Floors { flops, floor_ms, counted, hidden, .. }: &Floors, call_ms: Millis) -> Self {
        let (least, counted_ms) = if hidden.is_some() { (NEARLY_ALL, call_ms) } else { (MOSTLY, counted * call_ms) };
        let floor_ms = floor_ms.min(counted_ms);
        Self { flops, floor_ms, counted, share: (counted >= least && counted_ms > 0.0).then(|| floor_ms / counted_ms) }
    }
}
