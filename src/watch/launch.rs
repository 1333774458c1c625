//! Starts the program with the recorder on its way, and waits for it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use super::capture::{self, Launch};
use super::kit::Kit;
use super::python;
use super::sampler::{Cards, Sampler, Users};
use crate::error::{Error, Result};
use crate::files;
use crate::host::Launcher;
use crate::os::{self, Front};
use crate::progress::Progress;
use crate::recorder::{EVENTS, Refusal, variable};
use crate::runtime::Runtime;
use crate::text::{Millis, millis, pattern};

/// How long the programs that a launcher leaves behind have to reach ONNX Runtime.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
pub struct Options {
    pub keeps_inputs: bool,
    /// More than Python's binding is watched.
    pub watches_native: bool,
    /// What a program that is built on the `ort` crate is to load.
    pub runtime: Option<Runtime>,
    /// The program's standard output goes to standard error.
    pub frees_stdout: bool,
    pub progress: Progress,
}

pub struct Ended {
    pub exit: i32,
    pub wall_ms: Millis,
    pub cpu_ms: Millis,
    /// The command's own file, and why the recorder is not in it.
    pub program: PathBuf,
    pub refusal: Option<Refusal>,
    pub missed_calls: u64,
    /// Processes that use ONNX Runtime still run.
    pub is_outlived: bool,
}

pub fn run(command: &[OsString], private: &Path, options: &Options, host: &Launcher) -> Result<(Launch, Ended)> {
    let (name, arguments) = command.split_first().ok_or_else(|| Error::input("give the program's command after --"))?;
    let refuse = |why: &dyn std::fmt::Display| {
        let fix = "give the command as you would type it, such as -- python app.py";
        Error::input(format!("cannot start {}: {why}; {fix}", name.display()))
    };
    let (program, kit, events) = (find(name).unwrap_or(name.into()), Kit::unpack()?, private.join(EVENTS));
    let mut child = Command::new(&program);
    child.args(python::through_start(&program, arguments, &kit.python_start()).as_deref().unwrap_or(arguments));
    kit.lead_python(&mut child).map_err(|cause| refuse(&cause))?;
    let switches = [(variable::KEEPS_INPUTS, options.keeps_inputs), (variable::NATIVE, options.watches_native)];
    child.env(variable::FOLDER, private).envs(switches.map(|(name, is_on)| (name, u8::from(is_on).to_string())));
    if let Some(Runtime { library, search, .. }) = &options.runtime {
        let own = std::env::var_os(os::SEARCH_PATH).filter(|path| !path.is_empty());
        let path = std::env::join_paths(search.iter().cloned().chain(own.iter().flat_map(std::env::split_paths)));
        child.env("ORT_DYLIB_PATH", library).env(os::SEARCH_PATH, path.map_err(|cause| refuse(&cause))?);
    }
    if options.frees_stdout {
        child.stdout(std::io::stderr());
    }
    let library = options.watches_native.then(|| kit.library());
    let not_preloaded = library.as_ref().and_then(|_| kit.preload(&mut child));

    let (cards, mut front) = (Cards::ask(host), Front::prepare().map_err(|cause| refuse(&cause))?);
    let launch = Launch { program: title(command), begun_ms: SystemTime::UNIX_EPOCH.elapsed().map_or(0.0, millis) };
    let (begun, mut wall) = (Instant::now(), Duration::ZERO);
    capture::save_launch(private, &launch)?;
    let (id, not_injected) = front.start(&mut child, library.as_deref()).map_err(|cause| refuse(&cause))?;
    let sampler = Sampler::start(&events, id, cards, begun);
    let exit = front.wait(|| wall = begun.elapsed());
    if wait_for_the_launched(&front, &events, options.progress) {
        wall = begun.elapsed();
    }
    sampler.stop();
    // Helpers, such as that of Python's multiprocessing, end a moment after their program.
    let still_run = |_| front.has_left_some_behind().then(|| std::thread::sleep(Duration::from_millis(50))).is_some();
    let (has_left_some, cpu_ms) = ((0..10).all(still_run), millis(front.processor_time()));

    let (missed_calls, is_outlived) = (kit.missed_calls(), has_left_some && Users::now(&events).running > 0);
    if has_left_some {
        kit.leave();
    }
    let refusal = not_preloaded.or(not_injected);
    Ok((launch, Ended { exit, wall_ms: millis(wall), cpu_ms, program, refusal, missed_calls, is_outlived }))
}

/// A launcher may end before its program. Gives whether that was so.
fn wait_for_the_launched(front: &Front, events: &Path, progress: Progress) -> bool {
    // Once a process has used ONNX Runtime and ended, what is left is taken to be a service.
    if !front.has_left_some_behind() || Users::now(events).ended > 0 {
        return false;
    }
    progress.say("The command has ended, and epbench waits for what it started. Press Ctrl-C for the report.");
    let since = Instant::now();
    loop {
        let users = Users::now(events);
        let may_come = users.running > 0 || (users.ended == 0 && since.elapsed() < PATIENCE);
        if !may_come || front.was_interrupted() || !front.has_left_some_behind() {
            return users.running + users.ended > 0;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// As the shell does. cmd.exe looks in the current folder first, and finds a .bat by its bare name.
fn find(name: &OsStr) -> Option<PathBuf> {
    let here = files::resolve(".");
    let looks_here = cfg!(windows) && std::env::var_os("NoDefaultCurrentDirectoryInExePath").is_none();
    let found_here = looks_here.then(|| which::which_in(Path::new(".").join(name), None::<&str>, &here).ok());
    found_here.flatten().or_else(|| which::which_in(name, std::env::var_os("PATH"), ".").ok())
}

/// The program's name, and an interpreter's script. Any other argument may be the user's data.
fn title(command: &[OsString]) -> String {
    let interpreter =
        pattern!(r"(?i)^(py|python[\d.]*[tw]?|(ba|da|z)?sh|cmd|pwsh|powershell|node|dotnet|java)(\.exe)?$");
    let before_a_script = pattern!(r"(?i)^(-[BEIOPsSux]+|-jar|-file|/c)$");
    let script = pattern!(r"(?i)^\S+\.(pyw?|sh|bat|cmd|ps1|[cm]?js|dll|jar)$");
    let Some((program, arguments)) = command.split_first() else { return String::new() };
    let program = files::name_of(program.as_ref());
    let first = arguments.iter().find(|word| !before_a_script.is_match(&word.to_string_lossy()));
    match first.filter(|word| !word.as_encoded_bytes().starts_with(b"-")).map(|word| files::name_of(word.as_ref())) {
        Some(name) if interpreter.is_match(&program) && script.is_match(&name) => format!("{program} {name}"),
        _ => program,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_title_names_only_a_script_that_is_run() {
        let cases = [
            ("./run private.py", "run"),
            ("/bin/python3 -u src/app.py private.py", "python3 app.py"),
            ("python -m tool private.py", "python"),
            ("python tool private.py", "python"),
            ("node --require=private.js app.js", "node"),
            ("dotnet bin/App.dll private.dll", "dotnet App.dll"),
        ];
        for (line, title) in cases {
            assert_eq!(super::title(&line.split(' ').map(Into::into).collect::<Vec<_>>()), title);
        }
    }
}
