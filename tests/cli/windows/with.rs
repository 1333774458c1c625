//! `epbench with`, and comparisons of programs, as Windows has them.

use super::Pc;
use super::first_reports::{CONVOLUTIONS, DOTNET, PYTHON};
use crate::support::native::WINDOWS;
use crate::support::{Desk, each, number};
use crate::watch::START;
use crate::watch::native::LINKED;

#[test]
fn one_line_cures_error_126_in_dotnet_and_a_bat_file_does_the_same() {
    let Some(pc) = Pc::with_a_model("") else { return };
    pc.install_dotnet_program();
    pc.types("epbench doctor app").exits(1).says("epbench with cuda -- ");
    pc.types(&format!("epbench with cuda -- {DOTNET} cuda")).exits(0).says("ran model.onnx with cuda");
    assert_eq!(pc.count("plan"), CONVOLUTIONS);
    pc.types(&format!("{DOTNET} cuda")).exits(1).says("Error 126");

    pc.types(&format!("epbench with cuda --offline --script \"on GPU.bat\" -- {DOTNET} cpu")).exits(0);
    pc.types("cd bin\ncall \"..\\on GPU.bat\" 3").exits(0).says("The call took");
    assert_eq!(pc.count("plan"), CONVOLUTIONS);
}

#[test]
fn the_same_line_cures_it_in_python() {
    let Some(pc) = Pc::with_a_model("") else { return };
    pc.install_venv();
    pc.write("app.py", PYTHON);
    pc.types(r"epbench with cuda -- venv\Scripts\python.exe app.py").exits(0).says("It ran on CUDA");
    assert_eq!(pc.count("plan"), CONVOLUTIONS);
}

#[test]
fn a_program_is_compared_with_its_own_runtime_and_with_another() {
    let (Some(pc), desk) = (Pc::new(""), Desk::new()) else { return };
    pc.install_runtime("other");
    pc.install_libraries("cu", "cuda");
    pc.copy(&pc.path("other/onnxruntime.dll"), "onnxruntime.dll");
    std::os::unix::fs::symlink(pc.path("onnxruntime.dll"), desk.path("onnxruntime.dll")).unwrap();
    pc.copy(&desk.compile(WINDOWS, "linked.exe", LINKED, "-std=gnu17 onnxruntime.dll"), "linked.exe");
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
