//! No provider, but whichever a program has chosen. Only its sessions' own options can be changed.

use super::cpu::CPU;
use crate::provider::entry::{Keys, Provider, Route};

pub static AS_IS: Provider =
    Provider { name: "as-is", route: Route::Always, keys: Keys::None, saves: CPU.saves, ..Provider::PLAIN };
