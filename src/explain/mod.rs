//! Decisions and findings, in words. Each sentence is made once, and never read back.

pub mod capacity;
pub mod card;
mod caveats;
pub mod ceiling;
mod changes;
pub mod cures;
pub mod diff;
mod diff_runs;
mod explanation;
pub mod findings;
pub mod gate;
mod headline;
mod needless;
mod next;
mod notes;
mod outside;
mod part;
mod program;
pub mod quality;
mod replay;
pub mod rewrite;
pub mod shortfall;
#[cfg(test)]
mod tests;
pub mod tune;
mod waste;
pub mod watched;
pub mod words;

pub use self::explanation::Explanation;
pub use self::part::Part;
