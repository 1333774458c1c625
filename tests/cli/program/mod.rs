//! Programs that run with another set-up, once or against their own. Those on the null device are in `nvidia/with`.

pub mod bindings;
mod compare;
mod replay;
mod rewrites;
mod runs;
mod with;

use std::process::Command;

use crate::support::Desk;
use crate::support::tools::python;
use crate::watch::START;

/// That command of epbench's, on `python app.py`.
pub fn on(desk: &Desk, words: &str, program: &str) -> Option<Command> {
    desk.write("app.py", format!("{START}{program}"));
    let mut command = desk.command(&format!("{words} --"));
    command.arg(python()?.1).arg("app.py");
    Some(command)
}
