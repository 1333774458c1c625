//! One run of a program for the doctor, which also needs what it prints.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use super::kit::Kit;
use super::launch::{Launched, Streams, WatchOptions};
use super::printed::Ends;
use super::{capture, opened};
use crate::cache::{self, Scratch};
use crate::doctor::ObservedRun;
use crate::error::{Error, Result};
use crate::files;
use crate::progress::Progress;
use crate::record::PRIVATE;

/// Of a long output, so much is kept from its start, and as much from its end.
const KEPT_BYTES: usize = 4 << 20;

/// Nothing is stored. What the program prints goes to standard error.
pub fn for_the_doctor(command: &[OsString], progress: Progress) -> Result<ObservedRun> {
    let scratch = Scratch::new()?;
    let mut kit = Kit::unpack()?;
    let private = scratch.subfolder(PRIVATE)?;
    capture::fill(&private)?;
    // A file, since a pipe would break under a process that outlives epbench.
    let path = scratch.write("output.txt", b"")?;
    let unwritable = |cause| cache::unwritable(&path, cause);
    let mut output = Printed { file: File::open(&path).map_err(unwritable)?, kept: Ends::new(KEPT_BYTES) };
    let streams = Streams::Heard(File::options().append(true).open(&path).map_err(unwritable)?);

    let options = WatchOptions { progress, ..WatchOptions::default() };
    let mut launched = Launched::start(command, streams, &private, &options, &mut kit, None)?;
    let exit = launched.wait(progress, |_| {
        output.pass_on();
        false
    });
    let (launch, ended) = launched.finish(exit.ok_or_else(Error::interrupted)?);
    output.pass_on();
    progress.say("");

    let host = opened::host()?;
    let (watched, traces) = opened::after_a_run(&private, &launch, &ended, &options, opened::survey_with(&host));
    let program = assembly_in(command).unwrap_or(ended.program);
    Ok(ObservedRun {
        watched,
        output: output.kept.into_bytes(),
        errors: traces.errors,
        libraries: traces.libraries,
        program,
    })
}

/// Finds the assembly in a command such as `dotnet App.dll`.
fn assembly_in(command: &[OsString]) -> Option<PathBuf> {
    let first = Path::new(command.get(1)?);
    first.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("dll")).then(|| files::resolve(first))
}

struct Printed {
    file: File,
    kept: Ends,
}

impl Printed {
    /// Shows and keeps what has been printed since the last time.
    fn pass_on(&mut self) {
        let mut unread = self.file.metadata().map_or(0, |about| about.len());
        let mut part = vec![0; 1 << 16];
        // No further than the file's length now, or a program that never pauses would hold this loop.
        while unread > 0
            && let Ok(length @ 1..) = self.file.read(&mut part)
        {
            unread = unread.saturating_sub(length as u64);
            let _ = std::io::stderr().write_all(&part[..length]);
            self.kept.add(&part[..length]);
        }
    }
}
