//! What `result.json` holds. `docs/record.schema.json` is generated from these types.

mod candidate;
mod result;
#[cfg(test)]
mod schema;
mod search;
mod watched;

pub use self::result::ResultFile;
pub use self::watched::WatchFile;
