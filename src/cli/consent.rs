//! Asks before a program is run many times, and remembers a yes.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::error::{Error, Result};
use crate::plan::{Program, Request};
use crate::progress::Progress::Stderr;
use crate::{cache, files, interrupt};

/// The cache's folder, with an empty file for each command that the user has agreed to.
const AGREED: &str = "agreed";

pub fn to_many_runs(request: &Request, program: &Program) -> Result<()> {
    let mut hasher = DefaultHasher::new();
    (files::resolve("."), &program.command).hash(&mut hasher);
    let name = format!("{:016x}", hasher.finish());
    let remembered = cache::root().join(AGREED).join(&name);

    let title = program.title();
    let what = format!("epbench will run {title} many times. Whatever it writes, sends or deletes, it does each time.");
    if request.yes || !Stderr.can_ask() || remembered.exists() {
        Stderr.say(what);
        return Ok(());
    }
    if !Stderr.agrees(&format!("{what} Go on?")) {
        interrupt::check()?;
        return Err(Error::input(format!("{title} was not run; `epbench watch` runs a program only once")));
    }
    // With a cache that is read-only, the question comes again.
    let _ = cache::folder(AGREED).map(|folder| std::fs::write(folder.join(name), ""));
    Ok(())
}
