//! `epbench PATH`, for each kind of path.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Desk, each};

const LOG: &str =
    r#"LoadLibrary failed with error 126 "" when trying to load "\\nas-7\apps\onnxruntime_providers_cuda.dll""#;

#[test]
fn a_log_is_explained_whatever_its_name_and_encoding() {
    let desk = Desk::new();
    desk.write("error.txt", LOG);
    desk.write("stderr", LOG.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    desk.write("docker.json", serde_json::json!({ "log": LOG }).to_string());
    for arguments in ["error.txt", "stderr", "docker.json", "doctor error.txt", "doctor -- error.txt"] {
        let output = desk.run(arguments).exits(1).says("ERROR [missing-library]").says(r"epbench doctor \\HOST\apps");
        assert_eq!(output.stderr.contains("as a log"), !arguments.starts_with("doctor"));
        assert!(!output.stdout.contains("nas-7"));
    }
    assert_eq!(each(&desk.run("--json error.txt").exits(1).json()["findings"], "code"), ["missing-library"]);
}

#[test]
fn a_record_is_shown_by_any_of_its_names() {
    let desk = Desk::new();
    desk.copy("tests/data/records/example.json", "old/result.json");
    desk.copy("tests/data/records/loads.json", "renamed.json");
    let sorted: BTreeMap<String, Value> = serde_json::from_str(&desk.read("renamed.json")).unwrap();
    desk.write("renamed.json", serde_json::to_string(&sorted).unwrap());
    // A converted model is kept beside its record.
    desk.copy("tests/data/models/conv.onnx", "old/conv-int8.onnx");
    for path in ["old", "old/result.json", "old/report.html", "renamed.json"] {
        desk.run(path).exits(0).says("as a record");
    }
    desk.run("old renamed.json --out both").exits(0).says("side by side");
    desk.run("old conv.onnx").exits(2).says("cannot go together");
}

#[test]
fn a_model_is_measured_whatever_its_name() {
    let desk = Desk::new();
    desk.copy("tests/data/models/conv.onnx", "blob");
    desk.copy("tests/data/models/conv.onnx", "both/conv.onnx");
    desk.write("both/runtimes/onnxruntime.dll", "");
    desk.write("both/result.json", r#"{"format": "png"}"#);
    desk.write("weights.safetensors", b"\x58\x26\0\0\0\0\0\0{}");
    desk.run("weights.safetensors").exits(2).says("export the model to ONNX");
    desk.copy("tests/data/records/example.json", "yolov8n-cls/result.json");
    desk.run("yolov8n-cls --ep cpu --rounds 1").exits(0).says("as a model");
    desk.run("blob --ep cpu --rounds 1").exits(0).says("as a model");
    desk.run("both --ep cpu --rounds 1").exits(0).says("as a model").says("`epbench doctor both`");
}

#[cfg(target_os = "linux")]
#[test]
fn an_application_is_examined_and_no_program_is_run() {
    use std::os::unix::fs::PermissionsExt;

    use crate::support::native::LINUX;
    let desk = Desk::new();
    let packages = "env/lib/python3.9/site-packages/onnxruntime/capi";
    desk.library(LINUX, &format!("{packages}/onnxruntime_pybind11_state.so"), "init", "", "");
    desk.write("env/pyvenv.cfg", "");
    for script in ["env/bin/python3.9", "start", "app.py"] {
        let script = desk.write(script, format!("#!/bin/sh\n: > {}", desk.path("ran").display()));
        std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    }
    std::fs::create_dir(desk.path("app")).and_then(|()| std::fs::copy("/bin/touch", desk.path("app/touch"))).unwrap();

    desk.run("env").says("as a program").says("onnxruntime_pybind11_state.so").says("only by `epbench doctor`");
    desk.run("env --no-probe").says("--no-probe was given");
    desk.run(&format!("{packages}/onnxruntime_pybind11_state.so")).says("as a library");
    desk.run("app").exits(0).says("No ONNX Runtime");
    desk.run("app/touch").exits(0).says("as a program");
    desk.run("app/touch ran").exits(2).says("epbench watch -- app/touch ran");
    desk.run("touch ran").exits(2).says("epbench watch -- touch ran");
    desk.run("./start").exits(2).says("epbench doctor -- ./start");
    desk.run("app.py").exits(2).says("epbench watch -- python app.py");
    assert!(!desk.path("ran").exists());
}
