//! Chooses what a model is fed: what the user gave, and valid sizes and values for the rest.

mod expression;
mod files;
mod given;
mod invent;
mod overrides;
mod range;
mod recipe;
mod sentences;
mod sizes;
#[cfg(test)]
mod tests;

pub use self::overrides::{Call, InputOverrides};
pub use self::range::SizeRange;
pub use self::recipe::Recipe;
pub use self::sentences::Sentences;
