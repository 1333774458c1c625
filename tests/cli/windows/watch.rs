//! Python programs that are started in Windows' ways, watched and replayed.

use serde_json::{Value, json};

use super::Pc;
use crate::support::{each, finding, holds, items};
use crate::watch::START;

const ON_CUDA: &str = "def work():
    session = ort.InferenceSession(MODEL, providers=['CUDAExecutionProvider', 'CPUExecutionProvider'])
    for _ in range(3): call(session)
";

impl Pc {
    /// The report on `app.py`, which `command` starts.
    #[track_caller]
    fn watches(&self, command: &str, program: &str) -> Value {
        self.write("app.py", &format!("{START}{ON_CUDA}{program}"));
        self.json(&format!("epbench watch --json --out seen -- {command}"))
    }
}

/// The provider, and the counts of sessions and of calls.
#[track_caller]
fn only_session(report: &Value) -> Value {
    let [session] = items(&report["sessions"]) else { panic!("{report}") };
    json!([session["providers"][0], session["created"], session["calls"]])
}

#[test]
fn libraries_that_were_loaded_by_their_full_path_serve_the_replay() {
    let Some(pc) = Pc::new("") else { return };
    pc.install_venv();
    // As PyTorch has them and loads them, where nothing else would look.
    pc.install_libraries("cu", "venv/Lib/site-packages/framework/lib");
    let program = "import ctypes, glob
for file in glob.glob(os.path.join(sys.prefix, 'Lib/site-packages/framework/lib/*.dll')): ctypes.CDLL(file)
work()";
    let report = pc.watches(r"venv\Scripts\python.exe app.py", program);
    assert_eq!(only_session(&report), json!(["CUDAExecutionProvider", 1, 3]));
    let replay = pc.json("epbench seen --ep cpu,cuda --tolerance 1e30 --rounds 3 --json");
    assert_eq!(each(&replay["candidates"], "status"), ["measured"; 2], "{}", replay["candidates"]);
    assert!(pc.count("plan") > 0);
}

#[test]
fn an_error_that_was_raised_outranks_libraries_that_are_off_the_path() {
    let Some(pc) = Pc::new("CUDA_DRIVER=11080") else { return };
    pc.install_venv();
    pc.install_nvidia_packages();
    let report = pc.watches(r"venv\Scripts\python.exe app.py", "ort.preload_dlls(); work()");
    holds(&finding(&report, "cpu-fallback").unwrap()["message"], "driver is too old");
}

#[test]
fn a_bat_file_that_starts_several_processes() {
    let Some(pc) = Pc::new("") else { return };
    pc.install_venv();
    pc.install_libraries("cu", "cuda");
    let start = ["@echo off", r"set PATH=%~dp0cuda;%PATH%", r"venv\Scripts\python.exe app.py %1"];
    pc.write("run me.bat", &start.join("\r\n"));
    let program = "import multiprocessing
if __name__ == '__main__':
    assert sys.argv[1] == 'my photo.jpg'
    children = [multiprocessing.Process(target=work) for _ in range(2)]
    [child.start() for child in children]; work(); [child.join() for child in children]";
    let report = pc.watches(r#""run me" "my photo.jpg""#, program);
    assert_eq!(only_session(&report), json!(["CUDAExecutionProvider", 3, 9]));
    let tuning = pc.json("epbench tune seen --ep cuda --tolerance 1e30 --budget 1s --json");
    assert!(pc.count("plan") > 0, "{tuning}");
}

#[test]
fn an_embedded_python_that_is_typed_in_its_own_folder() {
    let Some(pc) = Pc::new("") else { return };
    pc.install("python", "");
    pc.install_packages(".");
    pc.install_libraries("cu", "bin");
    pc.write("python311._pth", "Lib\nDLLs\n.\nimport site\n");
    let report = pc.watches("python.exe -s app.py", "assert sys.flags.ignore_environment; work()");
    assert_eq!(only_session(&report), json!(["CUDAExecutionProvider", 1, 3]));
    let replay = pc.json("epbench seen --ep cuda --rounds 1 --json");
    assert_eq!(each(&replay["candidates"], "status"), ["measured"]);
}
