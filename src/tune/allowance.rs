//! How a search spends its time. The budget is for the whole of it, but for building engines.

use std::sync::Arc;
use std::time::Instant;

use crate::host::Host;
use crate::measure::Pool;
use crate::text::{Millis, millis};

/// What must be measured may take this many budgets, and this long whatever the budget.
const CEILING: (f64, Millis) = (1.35, 6500.0);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stage {
    pub name: &'static str,
    /// The share of the budget that its rounds may take. What it leaves goes to the confirmation.
    pub share: f64,
    /// The share of the time before the confirmation by which it must be over.
    pub ends_by: f64,
}

pub const LOAD: Stage = Stage { name: "load", share: 0.2, ends_by: 0.6 };
pub const PROVIDER: Stage = Stage { name: "provider", ..LOAD };
pub const SINGLES: Stage = Stage { name: "one change", share: 0.3, ends_by: 0.9 };
pub const TOGETHER: Stage = Stage { name: "together", share: 0.1, ends_by: 1.0 };

pub fn ceiling_ms(budget_ms: Millis) -> Millis {
    (CEILING.0 * budget_ms).max(CEILING.1)
}

pub struct Allowance {
    host: Arc<dyn Host>,
    begun: Instant,
    pub budget_ms: Millis,
}

impl Allowance {
    pub fn start(host: Arc<dyn Host>, budget_ms: Millis) -> Self {
        Self { begun: host.now(), host, budget_ms }
    }

    pub fn spent_ms(&self, pool: &Pool) -> Millis {
        millis(self.host.now() - self.begun) - pool.building_ms()
    }

    pub fn ceiling_ms(&self) -> Millis {
        ceiling_ms(self.budget_ms)
    }

    /// When a stage must be over, if so much is kept for the confirmation.
    pub fn deadline_ms(&self, stage: Stage, reserve_ms: Millis) -> Millis {
        stage.ends_by * (self.ceiling_ms() - reserve_ms)
    }
}
