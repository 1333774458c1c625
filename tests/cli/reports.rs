//! Reports from stored records, with no runtime present.

use std::collections::HashMap;
use std::process::Command;

use serde_json::Value;

use crate::support::tools::program;
use crate::support::{Desk, Done, Output, in_repository, items, why_not};

const HOSTILE: &str = "=cmd|<script>document.title='run'</script>\u{1b}[31m](x)&\"";

fn example() -> String {
    std::fs::read_to_string(in_repository("tests/data/records/example.json")).unwrap()
}

fn edited(edit: impl FnOnce(&mut Value)) -> String {
    let mut record = serde_json::from_str(&example()).unwrap();
    edit(&mut record);
    record.to_string()
}

fn report(desk: &Desk, arguments: &str) -> Output {
    desk.command(&format!("report {arguments}")).env("EPBENCH_CACHE", desk.path("no-cache")).env("PATH", "").done()
}

fn rows(desk: &Desk, file: &str) -> Vec<csv::StringRecord> {
    let text = desk.read(file);
    csv::Reader::from_reader(text.trim_start_matches('\u{feff}').as_bytes()).records().map(Result::unwrap).collect()
}

/// Every field of `stored` is in `read`, with its value.
#[track_caller]
fn is_kept(stored: &Value, read: &Value) {
    match stored {
        Value::Object(fields) => fields.iter().for_each(|(key, value)| is_kept(value, &read[key])),
        Value::Array(values) => values.iter().enumerate().for_each(|(place, value)| is_kept(value, &read[place])),
        _ => assert_eq!(stored, read),
    }
}

#[test]
fn format_1_opens_whole_and_gives_every_file() {
    let desk = Desk::new();
    desk.write("run/result.json", example());
    let (stored, read): (Value, _) =
        (serde_json::from_str(&example()).unwrap(), report(&desk, "run --json").exits(0).json());
    assert_eq!(stored["format"], 1);
    for field in ["machine", "settings", "command", "created"] {
        is_kept(&stored[field], &read[field]);
    }
    for (stored, read) in items(&stored["candidates"]).iter().zip(items(&read["candidates"])) {
        assert_eq!(why_not(read), stored["reason"].as_str().unwrap_or_default());
        for field in ["name", "status", "runtime", "model", "placement", "agreement", "details", "priming", "rounds"] {
            is_kept(&stored[field], &read[field]);
        }
    }
    assert_eq!(desk.read("run/result.json"), example());
    let charts: Vec<_> = desk
        .path("run")
        .read_dir()
        .unwrap()
        .flatten()
        .filter(|file| file.path().extension().unwrap() == "png")
        .collect();
    assert_eq!(charts.len(), 6);
    for chart in charts {
        // Text and axes are grey, and the legend is at the top.
        let picture = image::open(chart.path()).unwrap().to_rgb8();
        let is_colour = |pixel: &image::Rgb<u8>| pixel.0.iter().max().unwrap() - pixel.0.iter().min().unwrap() > 80;
        let below_legend =
            picture.enumerate_pixels().filter(|(_, y, pixel)| *y > picture.height() / 3 && is_colour(pixel));
        let colours = below_legend.fold(HashMap::<_, usize>::new(), |mut counts, (.., pixel)| {
            *counts.entry(pixel.0).or_default() += 1;
            counts
        });
        let series = colours.values().filter(|&&count| count > 300).count();
        assert!(series >= 2, "{chart:?} shows {series} series");
    }
    assert_eq!(rows(&desk, "run/summary.csv").len(), items(&stored["candidates"]).len());
    let blocks = items(&stored["candidates"])
        .iter()
        .flat_map(|candidate| items(&candidate["rounds"]))
        .flat_map(|round| items(&round["blocks"]));
    let steady: usize = blocks.filter(|block| block["kind"] == "steady").map(|block| items(&block["ms"]).len()).sum();
    assert_eq!(
        rows(&desk, "run/samples.csv").iter().filter(|row| row.iter().any(|cell| cell == "steady")).count(),
        steady
    );
}

#[test]
fn a_record_that_was_saved_again_opens_and_a_damaged_one_says_so() {
    let desk = Desk::new();
    let crlf = format!("\u{feff}{}", example().replace('\n', "\r\n"));
    desk.write("bom.json", &crlf);
    desk.write("utf16.json", crlf.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(report(&desk, "bom.json").exits(0).stdout, report(&desk, "utf16.json").exits(0).stdout);
    for (text, cause) in [
        (example()[..5000].to_owned(), "damaged"),
        (edited(|record| record["format"] = 3.into()), "update epbench"),
        (edited(|record| record["candidates"][0]["rounds"][0]["load_ms"] = (-1).into()), "impossible"),
        ("[1, 2]".to_owned(), "not an epbench record"),
    ] {
        desk.write("bad.json", text);
        report(&desk, "bad.json").exits(2).says(cause);
    }
}

#[test]
fn several_records_stand_side_by_side() {
    let desk = Desk::new();
    desk.write("a.json", example());
    desk.write("b.json", edited(|record| record["candidates"][0]["model"]["name"] = "other.onnx".into()));
    report(&desk, "a.json b.json --out both").exits(0).says("[2] openvino").says("models differ");
    report(&desk, "both").exits(0).says("[2] openvino");
}

fn hostile_report() -> (Desk, Output) {
    let desk = Desk::new();
    let record = edited(|record| {
        let candidates = record["candidates"].as_array_mut().unwrap();
        (candidates[0]["name"], candidates[0]["model"]["name"]) = (HOSTILE.into(), HOSTILE.into());
        candidates.last_mut().unwrap()["reason"] = HOSTILE.into();
    });
    desk.write("run/result.json", record);
    let output = report(&desk, "run --details").exits(0);
    (desk, output)
}

#[test]
fn names_stay_text_in_every_output() {
    let (desk, output) = hostile_report();
    assert!(output.stdout.contains("<script>") && !output.stdout.contains('\u{1b}'));
    let markdown = desk.read("run/summary.md");
    assert!(
        !markdown.contains("<script>") && !markdown.replace("\\]", "").contains("](x)") && !markdown.contains("cmd|"),
        "{markdown}"
    );
    for file in ["run/summary.csv", "run/samples.csv"] {
        let rows = rows(&desk, file);
        assert!(
            rows[0].iter().any(|cell| cell.starts_with("'=cmd"))
                && rows.iter().flatten().all(|cell| !cell.starts_with('='))
        );
    }
}

#[test]
fn the_page_works_offline_in_a_narrow_window_and_in_the_dark() {
    const FRAME: &str = r#"<iframe src="run/report.html" width="360" onload="
        const page = this.contentDocument, style = this.contentWindow.getComputedStyle(page.body);
        const light = colour => colour.match(/\d+/g).slice(0, 3).reduce((sum, part) => sum + +part, 0) > 384;
        document.body.textContent = 'FACTS' + JSON.stringify({
            charts: [...page.querySelectorAll('svg')].filter(svg => svg.clientWidth > 250).length, scripts: page.scripts.length, first: page.querySelector('section, figure, table').ariaLabel,
            outside: page.querySelectorAll('[src], link:not([href^=data])').length, named: page.body.innerText.includes('document.title'),
            overflows: page.documentElement.scrollWidth > 360, lightText: light(style.color), lightPage: light(style.backgroundColor),
        }) + 'FACTS'"></iframe>"#;
    let Some(chromium) = program(&["chromium", "chromium-browser", "google-chrome"]) else { return };
    let (desk, _) = hostile_report();
    let frame = desk.write("frame.html", FRAME);
    for dark in [false, true] {
        let mut browser = Command::new(&chromium);
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
            --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom";
        browser.args(flags.split_whitespace()).arg(format!("--user-data-dir={}", desk.path("profile").display()));
        browser.arg(format!("--blink-settings=preferredColorScheme={}", u8::from(!dark)));
        // Chromium will not start as root with its sandbox.
        #[cfg(unix)]
        browser.args((std::os::unix::fs::MetadataExt::uid(&frame.metadata().unwrap()) == 0).then_some("--no-sandbox"));
        let page = browser.arg(&frame).done().exits(0).stdout;
        let facts: Value = serde_json::from_str(page.split("FACTS").nth(1).unwrap()).unwrap();
        let expected = serde_json::json!({"charts": 4, "scripts": 0, "first": "Recommendation", "outside": 0, "named": true,
            "overflows": false, "lightText": dark, "lightPage": !dark});
        assert_eq!(facts, expected);
    }
}

#[test]
fn a_users_name_changes_neither_the_repeat_command_nor_what_diff_matches() {
    let desk = Desk::new();
    let model = desk.copy("tests/data/models/conv.onnx", "data/spin/conv.onnx");
    let run = |user: &str, out: &str| {
        let mut command = desk.command(&format!("--ep cpu:spin=0 --rounds 1 --json --out {out}"));
        command.arg(&model).env("USER", user).done().exits(0).json()
    };
    let (record, _) = (run("spin", "old"), run("jo-anne", "new"));
    let repeat: Vec<_> = items(&record["command"]).iter().map(|word| word.as_str().unwrap()).collect();
    assert!(
        repeat.contains(&"cpu:spin=0") && repeat.last().unwrap().replace('\\', "/").ends_with("data/USER/conv.onnx")
    );
    desk.command("").args(repeat).env("USER", "spin").done().exits(0);
    desk.run("diff old new --max-slowdown 9999%").exits(0);
}

#[test]
fn an_old_record_gets_a_setup_and_a_failure_which_then_stay() {
    let desk = Desk::new();
    desk.copy("tests/data/records/not-installed.json", "old.json");
    let first = report(&desk, "old.json --out new --json").exits(0).json();
    let tensorrt = &first["candidates"][2];
    assert_eq!(tensorrt["setup"]["behind"]["name"], "CUDAExecutionProvider");
    assert_eq!(tensorrt["failure"]["command"], "epbench setup tensorrt");
    assert_eq!(report(&desk, "new --json").exits(0).json(), first);
}
