//! Chooses what a model is fed: what the user gave, and valid sizes and values for the rest.

mod expression;
mod files;
mod given;
mod invent;
mod range;
mod recipe;
mod sizes;
#[cfg(test)]
mod tests;
mod wishes;

pub use self::range::SizeRange;
pub use self::recipe::Recipe;
pub use self::wishes::{Call, Wishes};
