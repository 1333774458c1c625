//! What a newcomer sees: a short screen, one word for each thing, and charts that do not mislead.

use regex::Regex;
use serde_json::Value;

use crate::support::{Desk, in_repository};

/// A desk on which `run/result.json` is that stored record, changed.
fn edited(name: &str, edit: impl FnOnce(&mut Vec<Value>)) -> Desk {
    let stored = std::fs::read(in_repository(&format!("tests/data/records/{name}.json"))).unwrap();
    let (desk, mut record): (_, Value) = (Desk::new(), serde_json::from_slice(&stored).unwrap());
    edit(record["candidates"].as_array_mut().unwrap());
    desk.write("run/result.json", record.to_string());
    desk
}

#[test]
fn two_candidates_fit_in_16_lines_of_100_columns() {
    let pairs = [
        ("example", 1),
        ("example", 2),
        ("anatomy", 1),
        ("anatomy", 2),
        ("shapes", 1),
        ("capacity", 1),
        ("shipping", 1),
    ];
    for (name, other) in pairs {
        let said = edited(name, |all| *all = vec![all[0].clone(), all[other].clone()]).run("report run").exits(0);
        let screen = said.stdout + &said.stderr;
        let is_command = |line: &&str| line.starts_with("    epbench ");
        assert!(screen.lines().count() <= 16 && screen.lines().filter(is_command).count() == 1, "{screen}");
        assert!(screen.lines().all(|line| is_command(&line) || line.chars().count() <= 100), "{screen}");
        assert!(screen.contains("memory") && !screen.contains("p99") && screen.ends_with("report.html\n"), "{screen}");
    }
}

#[test]
fn each_thing_has_one_name_in_the_reports_and_the_manual() {
    let others = Regex::new(r"(?i)first (run|answer)\b|\bsteady (call|time|latency)|\binferences\b").unwrap();
    let docs = walkdir::WalkDir::new(in_repository("docs")).into_iter().flatten().map(|entry| entry.into_path());
    let manual = docs.filter(|path| path.is_file()).chain([in_repository("README.md")]);
    let mut texts: Vec<_> = manual.map(|file| std::fs::read_to_string(file).unwrap()).collect();
    for name in ["anatomy", "shapes", "shipping"] {
        let desk = edited(name, |_| ());
        texts.extend([desk.run("report run --details").exits(0).stdout, desk.read("run/report.html")]);
        assert!(!texts[texts.len() - 2..].concat().to_lowercase().contains("steady"), "{name}");
    }
    for text in texts {
        assert_eq!(others.find(&text).map(|found| found.as_str()), None, "{}", text.lines().next().unwrap());
    }
}

#[test]
fn a_long_name_is_whole_and_many_shapes_are_brief() {
    let name = format!("cpu:model={}/best.onnx", "exports".repeat(10));
    let desk = edited("example", |candidates| {
        candidates.truncate(2);
        candidates[1]["name"] = name.clone().into();
    });
    desk.run("report run").exits(0).says(&format!("\n{name}\n"));
    let widths: Vec<_> = (8..40).map(|width| width.to_string()).collect();
    let said = desk.run(&format!("conv.onnx --ep cpu --dim height=8 --dim width={} --rounds 1", widths.join(",")));
    said.exits(0).says("conv.onnx 1x3x8x8 to 1x3x8x39 fp32\n");
}

#[test]
fn a_far_faster_candidate_has_a_far_shorter_bar() {
    let desk = edited("example", |candidates| candidates.truncate(3));
    desk.run("report run").exits(0);
    let picture = image::open(desk.path("run/speed.png")).unwrap().to_rgb8();
    // The first three colours of the charts. The third candidate takes 23 and 37 times as long as the others.
    let area = |colour: [u8; 3]| picture.pixels().filter(|pixel| pixel.0 == colour).count() as f64;
    let [cpu, openvino, webgpu] = [[0x00, 0x72, 0xb2], [0xe6, 0x9f, 0x00], [0x00, 0x9e, 0x73]].map(area);
    assert!(
        (20.0..30.0).contains(&(webgpu / cpu)) && (30.0..50.0).contains(&(webgpu / openvino)),
        "{cpu} {openvino} {webgpu}"
    );
}

#[test]
fn the_short_help_fits_on_one_screen_and_the_long_one_has_every_flag() {
    let desk = Desk::new();
    for command in
        ["", "run", "tune", "capacity", "diff", "report", "watch", "with", "classify", "doctor", "setup", "model"]
    {
        let help = desk.run(&format!("{command} -h")).exits(0).stdout;
        assert!(help.lines().count() <= 24, "{help}");
    }
    desk.run("--help").exits(0).says("--shared-session").says("hf:OWNER/REPO/FILE");
}
