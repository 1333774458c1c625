//! Made-up records with known answers. No figure in them was measured.

use super::candidate::Candidate;
use super::run::Record;
use super::samples::{Block, BlockKind, Round, Startup};
use crate::text::Millis;

/// A process that takes `start` to its first result, the first run included, and `steady` for each call.
pub fn round(start: Millis, steady: Millis) -> Round {
    Round {
        startup: Startup { session_ms: start - steady, first_run_ms: steady, ..Startup::default() },
        blocks: vec![block(BlockKind::Warmup, &[steady; 6]), block(BlockKind::Steady, &[steady; 4])],
        ..Round::default()
    }
}

pub fn block(kind: BlockKind, ms: &[Millis]) -> Block {
    Block { kind, start_ms: vec![0.0; ms.len()], ms: ms.to_vec(), ..Block::default() }
}

/// Ten rounds within 1% of these times.
pub fn candidate(spec: &str, start: Millis, steady: Millis) -> Candidate {
    let wobble = |index: usize| 1.0 + 0.005 * (((index + spec.len()) % 5) as f64 - 2.0);
    let provider = spec.split(':').next().unwrap().to_owned();
    Candidate {
        name: spec.to_owned(),
        setup: crate::provider::recall(&provider, spec, &Default::default(), Default::default(), &Default::default()),
        spec: spec.to_owned(),
        rounds: (0..10).map(|index| round(start * wobble(index), steady * wobble(index))).collect(),
        ..Candidate::default()
    }
}

pub fn record(candidates: impl Into<Vec<Candidate>>) -> Record {
    let mut record = Record { candidates: candidates.into(), ..Record::default() };
    record.settle_job();
    record
}
