//! What is installed: the files under a folder, and the runtimes among them.

pub mod installation;
pub mod inventory;
pub mod library;
pub mod names;
