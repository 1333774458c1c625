//! Decisions and findings, in words. Each sentence is made once, and never read back.

pub mod capacity;
pub mod card;
mod caveats;
pub mod cures;
pub mod diff;
mod diff_runs;
mod explanation;
pub mod findings;
pub mod gate;
mod headline;
mod next;
mod notes;
mod part;
pub mod quality;
pub mod shortfall;
#[cfg(test)]
mod tests;
pub mod tune;
mod verdict;
mod waste;
pub mod watched;
pub mod whole;
pub mod words;

pub use self::explanation::Explanation;
pub use self::findings::finding::{Finding, FindingCode};
pub use self::part::Part;
