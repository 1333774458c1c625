//! One writer of documents for each format.

pub mod html;
pub mod markdown;
pub mod terminal;
