//! All that epbench knows of execution providers. A [`Spec`] is resolved once into a [`Setup`],
//! and the rest of the program reads only that.

mod device;
mod entry;
mod first_use;
mod keys;
mod known;
mod orders;
mod packages;
mod resolve;
mod session;
mod setup;
mod shape_profiles;
mod spec;

pub use self::device::{Class, Wait};
pub use self::entry::{Compiles, Provider, Route, Saves};
pub use self::first_use::{COMPILED, EngineLog, Paid};
pub use self::keys::{doubts_about_keys, is_known_entry, typed_specs};
pub use self::known::{ALL, AS_IS, BASE, computes, defaults, is_compiled, names, nvidia};
pub use self::packages::{NvidiaLibraries, PLAIN_RUNTIME, Packages};
pub use self::resolve::{recall, resolve};
pub use self::session::{GraphLevel, SPIN, SessionSettings, mode_name};
pub use self::setup::{BIAS_OPTIMISER, Plugin, Registration, Setup};
pub use self::shape_profiles::{NO_PROFILES, Profiles};
pub use self::spec::Spec;
