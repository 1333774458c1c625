//! Every output, word for word, from stored records and logs. `INSTA_UPDATE=always cargo test snapshot` rewrites them.

use epbench::Report;
use insta::assert_snapshot;
use serde_json::Value;

use crate::support::{Desk, in_repository, items};

const RECORDS: [&str; 11] = [
    "example",
    "loads",
    "not-installed",
    "nvidia",
    "shapes",
    "anatomy",
    "capacity",
    "shipping",
    "replay",
    "tune",
    "program",
];

/// Each record's name, and a desk on which it is `run/result.json`.
fn stored() -> impl Iterator<Item = (&'static str, Desk)> {
    RECORDS.into_iter().map(|name| {
        let desk = Desk::new();
        desk.copy(&format!("tests/data/records/{name}.json"), "run/result.json");
        (name, desk)
    })
}

/// The library draws no chart, and so takes a fraction of the command's time.
fn opened(desk: &Desk, folder: &str) -> Report {
    Report::open([desk.path(folder)]).unwrap()
}

#[test]
fn reports() {
    let svg = regex::Regex::new("(?s)<svg.*?</svg>\n?").unwrap();
    for (name, desk) in stored() {
        assert_snapshot!(format!("{name}.screen"), opened(&desk, "run").to_string());
        assert_snapshot!(format!("{name}.terminal"), desk.run("report run --details").exits(0).stdout);
        assert_snapshot!(format!("{name}.markdown"), desk.read("run/summary.md"));
        let page = desk.read("run/report.html");
        assert_snapshot!(format!("{name}.html"), svg.replace_all(&page, "[chart]"));
        // Each chart is drawn wide, then narrow. Only `loads` has the kind that then comes first.
        let wide: Vec<_> = svg.find_iter(&page).step_by(2).map(|chart| chart.as_str()).collect();
        match name {
            "anatomy" => assert_snapshot!("anatomy.svg", wide.concat()),
            "loads" => assert_snapshot!("loads.svg", wide[0]),
            _ => {}
        }
    }
}

#[track_caller]
fn is_close(stored: &Value, computed: &Value, place: &str) {
    match (stored, computed) {
        (Value::Object(stored), Value::Object(_)) => {
            stored.iter().for_each(|(key, value)| is_close(value, &computed[key], &format!("{place}.{key}")));
        }
        (Value::Array(stored), Value::Array(computed)) => {
            assert_eq!(stored.len(), computed.len(), "{place}");
            stored.iter().zip(computed).for_each(|(stored, computed)| is_close(stored, computed, place));
        }
        // The last digits of a logarithm differ between systems.
        _ => match stored.as_f64().zip(computed.as_f64()) {
            Some((a, b)) => assert!((a - b).abs() <= 1e-9 * a.abs(), "{place}: {a} is now {b}"),
            None => assert_eq!(stored, computed, "{place}"),
        },
    }
}

#[test]
fn a_stored_analysis_is_what_its_samples_give() {
    for (name, desk) in stored() {
        let stored: Value = serde_json::from_str(&desk.read("run/result.json")).unwrap();
        let computed = serde_json::from_str::<Value>(&opened(&desk, "run").to_json()).unwrap();
        assert!(!items(&stored["candidates"]).is_empty());
        is_close(&stored["comparisons"], &computed["comparisons"], name);
    }
}

#[test]
fn format_1_is_saved_as_format_2_with_every_fact_and_opens_again() {
    for (name, desk) in stored() {
        desk.write("again/result.json", opened(&desk, "run").to_json());
        let old: Value = serde_json::from_str(&desk.read("run/result.json")).unwrap();
        let new: Value = serde_json::from_str(&desk.read("again/result.json")).unwrap();
        assert_eq!([&old["format"], &new["format"]], [1, 2]);
        assert_eq!(opened(&desk, "again").to_json(), desk.read("again/result.json"), "{name}");

        for (old, new) in items(&old["candidates"]).iter().zip(items(&new["candidates"])) {
            let moved = [
                ("/provider", "/setup/provider"),
                ("/options", "/setup/own/options"),
                ("/precision", "/setup/precision"),
                ("/on_device", "/setup/on_device"),
                ("/loss/lost", "/quality/labels/lost"),
                ("/loss/gained", "/quality/labels/gained"),
                ("/loss/top1", "/quality/loss"),
                ("/loss/high", "/quality/high"),
                ("/rounds", "/rounds"),
            ];
            for (from, to) in moved.into_iter().filter(|(from, _)| old.pointer(from).is_some()) {
                is_close(old.pointer(from).unwrap(), new.pointer(to).unwrap(), &format!("{name}: {to}"));
            }
            assert_eq!(new["failure"].is_null(), old["reason"].is_null(), "{name}");
        }
    }
}

#[test]
fn the_doctor_on_logs() {
    let (desk, logs) = (Desk::new(), in_repository("tests/data/logs"));
    let expected = std::fs::read_to_string(logs.join("expected.tsv")).unwrap();
    let diagnosis = |line: &str| {
        let file = line.split('\t').next().unwrap();
        format!("== {file}\n{}\n", desk.run_with("doctor --log", logs.join(file)).stdout)
    };
    assert_snapshot!("doctor-logs", expected.lines().skip(1).map(diagnosis).collect::<String>());
}

#[cfg(target_os = "linux")]
#[test]
fn the_doctor_on_a_windows_application() {
    use crate::support::native::WINDOWS;
    let (desk, Some(_)) = (Desk::new(), crate::support::tools::program(&[WINDOWS])) else { return };
    desk.library(WINDOWS, "app/onnxruntime.dll", "OrtGetApiBase", "", "");
    for (provider, folder, library) in [("cuda", "app/bin", "cublas64_12"), ("tensorrt", "gone", "nvinfer_10")] {
        let library = format!("{folder}/{library}.dll");
        desk.library(WINDOWS, &library, "needed", "", "");
        desk.library(WINDOWS, &format!("app/onnxruntime_providers_{provider}.dll"), "GetProvider", "needed", &library);
    }
    let text = desk.run("doctor app").exits(1).stdout;
    assert_snapshot!("doctor-files", text.replace(desk.path("").to_str().unwrap(), ""));
}
