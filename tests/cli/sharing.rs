//! Only `private/` may hold what is the user's. Every place where a user's text enters gets a marker, and no shared
//! file may have one.

use std::process::Command;

use crate::program::on;
use crate::support::{Desk, Done, Output, each, holds};

/// Each marker is this, and a word that says where it was put.
const MARK: &str = "zaphod";

/// Runs it as a user whose name and home are marked too, and searches all that can be passed on.
#[track_caller]
fn shares_nothing(desk: &Desk, mut command: Command, code: i32) -> Output {
    let home = desk.write("people/zaphod-user/none", "").with_file_name("");
    let _ = std::fs::remove_dir_all(desk.path("zaphod-reports/out"));
    let output = command.envs([("HOME", &home), ("USERPROFILE", &home)]).env("USER", "zaphod-user").done().exits(code);

    let own_folder = crate::support::in_repository("").file_name().unwrap().to_str().unwrap().to_owned();
    let desks_name = desk.path("x").parent().unwrap().file_name().unwrap().to_str().unwrap().to_owned();
    let all = walkdir::WalkDir::new(desk.path("zaphod-reports/out")).min_depth(1).into_iter();
    let shared: Vec<_> = all.filter_entry(|entry| entry.file_name() != "private").map(Result::unwrap).collect();
    assert!(shared.len() >= 4, "{shared:?}");
    for file in shared {
        let name = file.file_name().to_str().unwrap();
        assert!([".json", ".md", ".html", ".csv", ".png"].iter().any(|ending| name.ends_with(ending)), "{name}");
        let text = format!("{name} {}", String::from_utf8_lossy(&std::fs::read(file.path()).unwrap())).to_lowercase();
        for marker in [MARK, &desks_name.to_lowercase(), &format!("{own_folder}/target")] {
            let around =
                |at: usize| &text[text.floor_char_boundary(at.saturating_sub(150))..text.ceil_char_boundary(at + 80)];
            assert_eq!(text.find(marker).map(around), None, "in {name}");
        }
    }
    output
}

fn desk() -> Desk {
    let desk = Desk::new();
    desk.run("setup cpu").exits(0);
    for (from, to) in [
        ("models/hues.onnx", "zaphod model/hues.onnx"),
        ("models/hues-other.onnx", "people/zaphod-user/zaphod-home/other.onnx"),
        ("models/conv.onnx", "zaphod-first/conv.onnx"),
        ("models/conv-other-weights.onnx", "zaphod-second/conv.onnx"),
        ("inputs/loop.npz", "zaphod-inputs/a.npz"),
        ("rocket.jpg", "zaphod-photos/zaphod-inner/a.jpg"),
        ("images/alpha.png", "zaphod-photos/b.png"),
        ("README.md", "zaphod-photos/zaphod-inner/cut.jpg"),
        ("README.md", "zaphod-libraries/none.so"),
    ] {
        desk.copy(&format!("tests/data/{from}"), to);
    }
    desk.write("zaphod-labels/labels.txt", "a.jpg red\nb.png blue\n");
    desk
}

const OUT: &str = "--out zaphod-reports/out";

#[test]
fn of_what_is_typed_for_models() {
    let desk = desk();
    let full = |name: &str| desk.path(name).display().to_string();
    let mut images = desk.command(&format!("{OUT} --rounds 1 --profile --max-drop 1% --lib-dir zaphod-libraries"));
    images.arg(full("zaphod model/hues.onnx")).args([
        "--image",
        "zaphod-photos",
        "--labels",
        "zaphod-labels/labels.txt",
    ]);
    let other = format!("cpu:model={}", full("people/zaphod-user/zaphod-home/other.onnx"));
    let fails = "cpu:session.intra_op_thread_affinities=zaphod-value,threads=2";
    for spec in ["cpu:session.own=zaphod/key,ep.own_dir=zaphod-cache", &other, fails, "cpu:convert=fp16"] {
        images.args(["--ep", spec]);
    }
    shares_nothing(&desk, images, 3);

    for words in [
        "text.onnx --input text=zaphod-text --ep cpu --rounds 1",
        "text.onnx --input=zaphod-word,zaphod-another --ep cpu --rounds 1",
        "loop.onnx --input zaphod-inputs --ep cpu --rounds 1",
        "zaphod-first/conv.onnx zaphod-second/conv.onnx --ep cpu --rounds 1",
        "capacity zaphod-first/conv.onnx --ep cpu:session.own=zaphod-key --slo p50=1s --budget 1s",
    ] {
        shares_nothing(&desk, desk.command(&format!("{words} {OUT}")), 0);
    }
}

#[test]
fn of_a_search_whose_printed_code_has_the_real_values() {
    let desk = desk();
    let mut search = desk.command(&format!("tune --ep cpu:session.own=zaphod-key --budget 1s {OUT}"));
    search.arg(desk.path("people/zaphod-user/zaphod-home/other.onnx"));
    shares_nothing(&desk, search, 0).says("\"zaphod-key\"").says("zaphod-home");
    let again = desk.json("report zaphod-reports/out");
    holds(&again["tuning"]["code"]["python"], "zaphod-key");

    // Two values stay two, and what stands for one is not taken for it.
    let own = "conv.onnx --ep cpu:session.own=zaphod-a --ep cpu:session.own=zaphod-b --rounds 1";
    shares_nothing(&desk, desk.command(&format!("{own} {OUT}")), 0);
    let stored = desk.read("zaphod-reports/out/result.json").parse::<serde_json::Value>().unwrap();
    assert_eq!(each(&stored["candidates"], "name"), [1, 2].map(|n| format!("cpu:session.own=HIDDEN{n}")));
    desk.run("with cpu:session.own=HIDDEN1 -- app").exits(2).says("put that in its place");
}

const PROGRAM: &str = "options = ort.SessionOptions(); options.add_session_config_entry('session.own', 'zaphod-entry')
options.logid = 'zaphod-log'; print('zaphod-printed'); print('zaphod-complaint', file=sys.stderr)
azure = ('AzureExecutionProvider', {'azure.auth_key': 'zaphod-key'})
session = ort.InferenceSession(os.path.abspath('zaphod-first/conv.onnx'), options, [azure, 'CUDAExecutionProvider'])
call(session); call(ort.InferenceSession('zaphod-second/conv.onnx'))
ort.InferenceSession('text.onnx').run(None, {'text': ['zaphod-input']})
try: ort.InferenceSession(os.path.abspath('zaphod-absent/none.onnx'))
except Exception: pass
if session.get_session_options().intra_op_num_threads == 3: sys.exit('zaphod-error')";

#[test]
fn of_a_watched_program_and_its_replay() {
    let desk = desk();
    let Some(mut watch) = on(&desk, &format!("watch {OUT}"), PROGRAM) else { return };
    watch.arg("zaphod-argument");
    shares_nothing(&desk, watch, 0);
    std::fs::rename(desk.path("zaphod-reports"), desk.path("zaphod-captures")).unwrap();
    for words in ["zaphod-captures/out --ep cpu --rounds 1", "tune zaphod-captures/out --ep cpu --budget 1s"] {
        shares_nothing(&desk, desk.command(&format!("{words} {OUT}")), 0);
    }
}

#[test]
fn of_a_programs_runs() {
    let desk = desk();
    let specs = "--ep as-is:session.typed=zaphod-typed,threads=3 --ep as-is:for=text,model=zaphod-first/../text.onnx";
    let Some(mut runs) = on(&desk, &format!("{specs} --prepare cd>zaphod-prepared --rounds 1 {OUT}"), PROGRAM) else {
        return;
    };
    runs.arg("zaphod-argument");
    shares_nothing(&desk, runs, 3);

    let spec = "as-is:session.typed=zaphod-typed,threads=1,for=conv,model=people/zaphod-user/conv.onnx";
    desk.copy("tests/data/models/conv.onnx", "people/zaphod-user/conv.onnx");
    let slow = "session = ort.InferenceSession(MODEL); call(session)
time.sleep(0 if session.get_session_options().intra_op_num_threads == 1 else 1.5)";
    let mut search = on(&desk, &format!("tune --ep {spec} --budget 1s --details {OUT}"), slow).unwrap();
    search.arg("zaphod-argument");
    let screen = shares_nothing(&desk, search, 0).says(&format!("epbench with {spec}")).says("\"zaphod-typed\"").stdout;
    assert!(screen.lines().any(|line| line.starts_with("model = ") && line.contains("zaphod-user")), "{screen}");
}
