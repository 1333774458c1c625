//! `epbench with`, and comparisons of programs, as Windows has them.

use super::Pc;
use super::first_reports::{CONVOLUTIONS, PYTHON};
use crate::manual::page::{self, Step};
use crate::support::native::WINDOWS;
use crate::support::{Desk, each, number};
use crate::watch::START;
use crate::watch::native::{ASKS_FOR_DIRECTML, LINKED};

#[test]
fn the_guide_cures_error_126_in_dotnet_and_a_bat_file_does_the_same() {
    let Some(mut pc) = Pc::with_a_model("") else { return };
    pc.install("dotnet/dotnet", "dotnet");
    pc.install("classify", "MyApp");
    pc.install_runtime("MyApp/runtimes/win-x64/native");
    pc.set("WINEPATH", &format!("{};{}", pc.on_c("bin"), pc.on_c("dotnet")));
    let mut plans = Vec::new();
    for step in ["README.md", "docs/guide/error-126.md"].into_iter().flat_map(|name| page::named(name).steps) {
        if let Step::Type { command, shown, source } = step
            && source.as_deref() == Some("same as under Wine")
        {
            let output = pc.types(&command);
            page::assert_shows(&(output.stdout + &output.stderr), &shown);
            plans.push(pc.count("plan"));
        }
    }
    assert_eq!(plans, [0, 0, CONVOLUTIONS, 0]);
    pc.types(r"dotnet MyApp\Classify.dll model.onnx cuda").exits(1).says("Error 126");

    pc.types(r#"epbench with cuda --offline --script "on GPU.bat" -- dotnet MyApp\Classify.dll model.onnx cpu"#)
        .exits(0);
    pc.types("cd bin\ncall \"..\\on GPU.bat\" 3").exits(0).says("The call took");
    assert_eq!(pc.count("plan"), CONVOLUTIONS);
}

#[test]
fn the_same_line_cures_it_in_python_also_where_that_ignores_the_path() {
    let Some(pc) = Pc::with_a_model("") else { return };
    pc.install_venv();
    // A packaged program, such as the Microsoft Store's Python, searches so from its start.
    pc.copy(&Desk::new().library(WINDOWS, "spare.dll", "spare", "", ""), "more/spare.dll");
    let has_spare = "print('spare', bool(system.GetModuleHandleW('spare.dll')))";
    // Libraries are loaded beforehand only where that is needed.
    for (start, spare) in [("", "spare False"), ("system.SetDefaultDllDirectories(0x1000)", "spare True")] {
        pc.write("app.py", &format!("import ctypes; system = ctypes.windll.kernel32\n{start}\n{PYTHON}\n{has_spare}"));
        let output = pc.types(r"epbench with cuda --lib-dir more -- venv\Scripts\python.exe app.py");
        output.exits(0).says("It ran on CUDA").says(spare);
        assert_eq!(pc.count("plan"), CONVOLUTIONS);
    }
    pc.install_libraries("cu", "cuda");
    pc.types("set \"PATH=%CD%\\cuda;%PATH%\"\nvenv\\Scripts\\python.exe app.py").says("It ran on CPU");
}

#[test]
fn a_file_that_a_scanner_holds_for_a_moment_is_still_replaced() {
    let Some(pc) = Pc::new("") else { return };
    pc.install("python", "python");
    pc.copy(&crate::support::in_repository("tests/data/records/example.json"), "out/result.json");
    pc.write("out/summary.csv", "old");
    let scanner = "import os, subprocess, sys, time
held, report = open('out/summary.csv'), subprocess.Popen('epbench report out')
while len(os.listdir('out')) == 2 and report.poll() is None: time.sleep(0.01)
time.sleep(0.3); print(open('out/summary.csv').read()); held.close(); sys.exit(report.wait())";
    pc.write("scanner.py", scanner);
    pc.types(r"python\python.exe scanner.py").exits(0).says("\nold");
    assert!(std::fs::read_to_string(pc.path("out/summary.csv")).unwrap().contains("openvino"));
}

#[test]
fn a_program_is_compared_with_its_own_runtime_and_with_another() {
    let (Some(pc), desk) = (Pc::new(""), Desk::new()) else { return };
    pc.install_runtime("other");
    pc.install_libraries("cu", "cuda");
    pc.copy(&pc.path("other/onnxruntime.dll"), "onnxruntime.dll");
    std::os::unix::fs::symlink(pc.path("onnxruntime.dll"), desk.path("onnxruntime.dll")).unwrap();
    pc.copy(&desk.compile(WINDOWS, "linked.exe", LINKED, "-std=gnu17 onnxruntime.dll"), "linked.exe");
    pc.copy(&desk.compile(WINDOWS, "asks.exe", ASKS_FOR_DIRECTML, "-std=gnu17 onnxruntime.dll"), "asks.exe");
    pc.types("asks.exe").exits(0).says("no export").says("no table");
    assert_eq!(pc.types("epbench with cuda:runtime=other --lib-dir cuda -- asks.exe").exits(0).stdout, "");

    let specs = "--ep as-is:threads=1 --ep cuda:runtime=other --lib-dir cuda";
    let record = pc.json(&format!("epbench {specs} --rounds 1 --json -- linked.exe"));
    assert_eq!(each(&record["candidates"], "status"), ["measured"; 3]);
    assert!(record["candidates"][1]["agreement"]["agrees"] == true && pc.count("plan") > 0);
    assert!(["cpu_ms", "peak_bytes"].iter().all(|key| number(&record["candidates"][0]["whole"][key]) > 0.0));
}

#[test]
fn a_server_is_measured_under_a_load_and_is_stopped() {
    let Some(pc) = Pc::new("") else { return };
    pc.install_venv();
    let serves = "session = ort.InferenceSession(MODEL); call(session)
while True:
    if os.path.exists('the request'): call(session); os.remove('the request')
    time.sleep(0.05)";
    pc.write("app.py", &format!("{START}{serves}"));
    let asks =
        "import os, time\nopen('the request', 'w').close()\nwhile os.path.exists('the request'): time.sleep(0.01)";
    pc.write("my load.py", asks);
    let flags = r#"--ep as-is:spin=0 --rounds 1 --json --load "python\python.exe \"my load.py\"""#;
    let record = pc.json(&format!(r"epbench {flags} -- venv\Scripts\python.exe app.py"));
    assert_eq!(record["candidates"][1]["whole"]["models"][0]["calls"], 2);

    // A virtual environment's python.exe only starts the real one. If that were left, it would take this request.
    pc.write("the request", "");
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert!(pc.path("the request").exists());
}
