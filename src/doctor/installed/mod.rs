//! What is installed: the files under a folder, and the runtimes among them.

pub mod installation;
pub mod inventory;
pub mod library;
pub mod names;

pub use self::installation::Installation;
pub use self::inventory::Inventory;
pub use self::library::{InstalledLibrary, Moment};
pub use self::names::Family;
