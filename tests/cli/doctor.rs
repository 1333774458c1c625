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
        let output = desk.command("doctor --json --log -").stdin(log).done().exits(1);
        let findings = &output.json()["findings"];
        assert_eq!(
            (each(findings, "code").join(","), each(findings, "subject")[0]),
            (codes.to_owned(), subject),
            "{file}"
        );
        assert!(!output.stdout.contains("example"), "{file} shows its user's name");
    }
    desk.write("log.txt", "Segmentation fault");
    assert_eq!(desk.json("doctor --log log.txt")["findings"][0]["code"], "unrecognised");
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

#[test]
fn nothing_to_examine_is_said_plainly() {
    let desk = Desk::new();
    desk.run("doctor .").exits(0).says("No ONNX Runtime");
    desk.run("doctor absent").exits(2).says("cannot read");
    desk.run("doctor conv.onnx").exits(2).says("--log");
    desk.run("doctor --pid 4000000").exits(2).says("no such process");
}
