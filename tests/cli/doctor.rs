//! The doctor on logs and on healthy installations. Faults are in `loaders`.

use crate::support::tools::python;
use crate::support::{Desk, Done, each, holds, in_repository, items};

#[test]
fn every_sample_log_gets_its_diagnosis() {
    let desk = Desk::new();
    let expected = std::fs::read_to_string(in_repository("tests/data/logs/expected.tsv")).unwrap();
    for line in expected.lines().skip(1) {
        let [file, codes, subject, _] = line.split('\t').collect::<Vec<_>>().try_into().unwrap();
        let log = std::fs::File::open(in_repository("tests/data/logs").join(file)).unwrap();
        let output =
            desk.command("doctor --json --log -").stdin(log).done().exits(i32::from(codes != "partial-placement"));
        let findings = &output.json()["findings"];
        assert_eq!(
            (each(findings, "code").join(","), each(findings, "subject")[0]),
            (codes.to_owned(), subject),
            "{file}"
        );
        assert!(!output.stdout.replace("examples", "").contains("example"), "{file} shows its user's name");
    }
}

#[test]
fn a_run_is_diagnosed_from_what_happened() {
    let (desk, Some((_, python))) = (Desk::new(), python()) else { return };
    desk.write(
        "app.py",
        r#"
import ctypes, sys, numpy, onnxruntime
session = onnxruntime.InferenceSession("conv.onnx", providers=["CUDAExecutionProvider"] * ("cuda" in sys.argv) or None)
about = session.get_inputs()[0]
if "hide" in sys.argv:
    try: session.run(None, {about.name: numpy.zeros(3, numpy.float32)})
    except Exception: print("its own words")
if "work" in sys.argv: session.run(None, {about.name: numpy.zeros([size if type(size) is int else 8 for size in about.shape], numpy.float32)})
if "crash" in sys.argv: ctypes.CFUNCTYPE(None)(8)()
if "raise" in sys.argv: {}["boxes"]
sys.exit(3 * ("exit" in sys.argv))
"#,
    );
    for (steps, codes, exit) in [
        ("work", "in-use", 0),
        ("cuda work", "provider-not-built,in-use", 1),
        ("hide exit", "bad-input,in-use", 1),
        ("hide work", "bad-input,in-use", 0),
        ("hide work raise", "unrecognised,bad-input,in-use", 1),
        #[cfg(unix)]
        ("cuda work crash", "crash,provider-not-built,in-use", 1),
        ("work exit", "unrecognised,in-use", 1),
    ] {
        let output =
            desk.command("doctor --json --").arg(&python).arg("app.py").args(steps.split(' ')).done().exits(exit);
        let diagnosis = output.json();
        assert_eq!(each(&diagnosis["findings"], "code").join(","), codes, "{steps}");
        assert_eq!(output.stderr.contains("its own words"), steps.contains("hide"));
        assert!(!output.stdout.contains("YOUR_"), "{}", output.stdout);
        holds(&diagnosis["runtimes"][0]["folder"], "onnxruntime");
    }
}

#[cfg(not(target_os = "macos"))]
#[test]
fn a_healthy_runtime_is_probed_and_gets_no_error() {
    let desk = Desk::new();
    desk.run("setup cpu").exits(0);
    let diagnosis = desk.run_with("doctor --json", crate::setup::cached("onnxruntime-1.32.0")).exits(0).json();
    assert_eq!(diagnosis["runtimes"][0]["version"], "1.32.0");
    assert_eq!(diagnosis["runtimes"][0]["probes"][0]["ran"], true);
}

#[cfg(not(target_os = "macos"))]
#[test]
fn the_active_environment_is_probed_through_its_own_interpreter() {
    let (desk, Some((environment, _))) = (Desk::new(), python()) else { return };
    let diagnosis = desk.command("doctor --json").env("VIRTUAL_ENV", &environment).done().exits(0).json();
    let own = items(&diagnosis["runtimes"])
        .iter()
        .find(|runtime| runtime["folder"].as_str().unwrap().contains("venv"))
        .unwrap();
    holds(&own["libraries"][0]["name"], "pybind11");
    assert_eq!(own["probes"][0]["ran"], true);
}

#[cfg(target_os = "linux")]
#[test]
fn only_an_environments_own_interpreter_is_run() {
    use std::os::unix::fs::PermissionsExt;
    for (packages, program, mark, is_run) in [
        ("x/tool/packages", "bin/tool", "pyvenv.cfg", false),
        ("x/tool/packages", "bin/python3", "pyvenv.cfg", false),
        ("lib/python3.9/site-packages", "bin/python3.9", "other", false),
        ("lib/python3.9/site-packages", "bin/python3", "lib/python3.9/os.py", false),
        ("lib/python3.9/site-packages", "bin/python3.9", "lib/python3.9/os.py", true),
        ("lib/python3.9/site-packages", "bin/python3.9", "pyvenv.cfg", true),
    ] {
        let desk = Desk::new();
        let extension = format!("{packages}/onnxruntime/capi/onnxruntime_pybind11_state.so");
        desk.library(crate::support::native::LINUX, &extension, "init", "", "");
        desk.write(mark, "");
        let program = desk.write(program, format!("#!/bin/sh\n: > {}", desk.path("ran").display()));
        std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
        let said = desk.run(&format!("doctor {packages}")).stdout;
        assert_eq!([desk.path("ran").exists(), said.contains("probe-failed")], [is_run; 2], "{program:?}: {said}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn what_only_lies_under_the_current_folder_is_read_and_not_run() {
    let desk = Desk::new();
    let source = format!(
        "#include <stdio.h>\n__attribute__((constructor)) void start(void) {{ fopen({:?}, \"w\"); }}\nvoid OrtGetApiBase(void) {{}}",
        desk.path("ran")
    );
    for library in ["downloads/libonnxruntime.so", "libonnxruntime.so", "libcuda.so.1"] {
        desk.compile(crate::support::native::LINUX, library, &source, "");
    }
    desk.command("doctor").env("LD_LIBRARY_PATH", ".").done().says("not run unless you give its path");
    assert!(!desk.path("ran").exists());
    desk.run("doctor downloads");
    assert!(desk.path("ran").exists());
}

#[test]
fn nothing_to_examine_is_said_plainly() {
    let desk = Desk::new();
    desk.run("doctor .").exits(0).says("No ONNX Runtime");
    desk.run("doctor absent").exits(2).says("cannot read");
    desk.run("doctor conv.onnx").exits(2).says("--log");
    desk.run("doctor --pid 4000000").exits(2).says("no such process");
}
