//! Programs that reach the runtime through its C API, on Linux.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::counts;
use crate::support::native::LINUX;
use crate::support::tools::{needed, node_modules, python};
use crate::support::{Desk, Done, each, finding, holds, number};

pub const LINKED: &str = include_str!("../../programs/linked.c");
pub const ASKS_FOR_DIRECTML: &str = include_str!("../../programs/directml.c");

/// A program of `tests/programs` in Rust.
pub fn example(name: &str) -> Option<PathBuf> {
    let file = Path::new(env!("CARGO_BIN_EXE_epbench")).with_file_name("examples").join(name);
    needed("the examples, which plain `cargo test` builds", file.is_file().then_some(file))
}

/// Puts the .NET program into `app`, with the runtime that is in `folder`, and gives the command that starts it.
pub fn dotnet(desk: &Desk, folder: &Path) -> Option<[PathBuf; 2]> {
    let machine = needed("the .NET of tests/windows", std::env::var_os("EPBENCH_TEST_WINDOWS"))?;
    let machine = std::path::absolute(machine).unwrap();
    Command::new("cp").arg("-rT").arg(machine.join("classify")).arg(desk.path("app")).done().exits(0);
    let native = desk.write("app/runtimes/linux-x64/native/none", "").with_file_name("");
    for file in folder.read_dir().unwrap().flatten() {
        let name = file.file_name().into_string().unwrap();
        if let Some((stem, _)) = name.split_once(".so").filter(|_| name.starts_with("lib")) {
            std::os::unix::fs::symlink(file.path(), native.join(format!("{stem}.so"))).unwrap();
        }
    }
    desk.run("model yolov8n-cls --out model.onnx").exits(0);
    Some([machine.join("sdk/lib/dotnet/dotnet"), "app/Classify.dll".into()])
}

/// The library of epbench's own runtime for the processor.
pub fn runtime(desk: &Desk) -> PathBuf {
    runtime_of(desk, "cpu")
}

fn runtime_of(desk: &Desk, spec: &str) -> PathBuf {
    let report = desk.json(&format!("conv.onnx --ep {spec} --rounds 1"));
    let path = report["candidates"][0]["runtime"]["path"].as_str().unwrap();
    path.replacen('~', &std::env::var("HOME").unwrap_or_default(), 1).into()
}

/// Links `linked.c`, as a program or as a library.
pub fn link(desk: &Desk, name: &str) {
    link_source(desk, name, LINKED);
}

pub fn link_source(desk: &Desk, name: &str, source: &str) {
    link_to(desk, "cpu", name, source);
}

/// With the runtime of that spec.
pub fn link_to(desk: &Desk, spec: &str, name: &str, source: &str) {
    let library = runtime_of(desk, spec);
    std::fs::create_dir_all(desk.path("lib")).unwrap();
    let _ = std::os::unix::fs::symlink(&library, desk.path("lib/libonnxruntime.so.1"));
    desk.compile(LINUX, name, source, "-std=gnu17 lib/libonnxruntime.so.1 -Wl,-rpath,$ORIGIN/lib,-z,now");
}

#[track_caller]
fn watch(desk: &Desk, command: &[&str]) -> Value {
    let _ = std::fs::remove_dir_all(desk.path("seen"));
    desk.command("watch --json --out seen --").args(command).done().exits(0).json()
}

#[test]
fn a_rust_program_is_seen_in_every_way_that_it_calls_and_is_replayed() {
    let (desk, Some(program)) = (Desk::new(), example("calls")) else { return };
    let output = desk.command("watch --json --out seen --runtime cpu --").arg(program).arg("cuda").done().exits(0);
    let report = output.says("true\n").json();
    assert_eq!(counts(&report), [[1.0, 4.0, 2.0], [1.0, 1.0, 1.0]]);
    let session = &report["sessions"][0];
    assert_eq!(session["options"], json!({"intra_op_num_threads": "1", "session.private_key": "HIDDEN"}));
    assert_eq!([&session["requested"][0], &session["providers"][0]], ["CUDAExecutionProvider", "CPUExecutionProvider"]);
    assert_eq!(session["first_shapes"], json!(["1x3x8x8", "1x3x16x16"]));
    holds(&finding(&report, "cpu-fallback").unwrap()["message"], "built without that provider");
    holds(&report["notes"][0], "raised an error");

    let replay = desk.json("seen --ep cpu --rounds 1 --out replay");
    let inputs = |model: usize| &replay["candidates"][model]["model"]["inputs"][0];
    assert_eq!([&inputs(0)["origin"], &inputs(1)["origin"]], ["given"; 2]);
    assert_eq!([&inputs(0)["shapes"][3], &inputs(1)["shapes"][0]], [&json!([1, 3, 16, 16]), &json!([2])]);
    assert_eq!(replay["candidates"][0]["setup"]["session"]["threads"], 1);
    assert!(
        !desk.read("replay/result.json").contains("swordfish") && !desk.read("seen/report.html").contains("swordfish")
    );
}

#[test]
fn a_dotnet_program() {
    let desk = Desk::new();
    let Some(program) = dotnet(&desk, runtime(&desk).parent().unwrap()) else { return };
    let mut command = desk.command("watch --json --out seen --");
    command.args(&program).args(["model.onnx", "cpu", "4"]).env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
    let report = command.done().exits(0).says("The call took").json();
    assert_eq!((counts(&report), &report["watched"]), (vec![[1.0, 5.0, 1.0]], &json!("dotnet Classify.dll")));
    let replay = desk.json("seen --ep cpu --rounds 1");
    assert_eq!(replay["candidates"][0]["model"]["inputs"][0]["origin"], "given");
    holds(&replay["candidates"][0]["runtime"]["path"], "linux-x64/native");
}

#[test]
fn a_node_program() {
    let Some(modules) = node_modules() else { return };
    let desk = Desk::new();
    desk.copy("tests/programs/calls.js", "calls.js");
    let report = desk.command("watch --json --out seen -- node calls.js").env("NODE_PATH", modules).done().exits(0);
    let report = report.says("20 calls").json();
    assert_eq!(counts(&report), [[1.0, 20.0, 2.0]]);
    assert_eq!(report["sessions"][0]["options"]["intra_op_num_threads"], "1");
    assert_eq!(each(&desk.json("seen --ep cpu --rounds 1")["candidates"], "status"), ["measured"]);
}

#[test]
fn a_program_that_links_the_runtime_is_followed_through_launchers() {
    let desk = Desk::new();
    link(&desk, "linked.exe");
    let report = watch(&desk, &["./linked.exe"]);
    assert_eq!(counts(&report), [[1.0, 5.0, 1.0]]);
    assert_eq!(report["sessions"][0]["options"], json!({"enable_cpu_mem_arena": "False"}));
    assert!(number(&report["process"]["peak_bytes"]) > 5e6 && number(&report["process"]["cpu_ms"]) > 1.0);
    assert_eq!(counts(&watch(&desk, &["sh", "-c", "./linked.exe; env ./linked.exe"])), [[2.0, 10.0, 1.0]]);
    assert_eq!(counts(&watch(&desk, &["sh", "-c", "(sleep 0.5; ./linked.exe) &"])), [[1.0, 5.0, 1.0]]);
    desk.run("watch --only-python -- ./linked.exe").exits(0).says("called").says("leave --only-python out");
    desk.remove("lib/libonnxruntime.so.1");
    desk.run("watch -- ./linked.exe").exits(127).says("A library that it needs may be missing");
}

#[test]
fn a_call_is_seen_though_its_arrays_have_moved_by_its_end() {
    let desk = Desk::new();
    link_source(&desk, "later.exe", include_str!("../../programs/later.c"));
    assert_eq!(watch(&desk, &["./later.exe"])["sessions"][0]["first_shapes"], json!(["1x3x8x8"]));
    assert_eq!(desk.json("seen --ep cpu --rounds 1")["candidates"][0]["model"]["inputs"][0]["origin"], "given");
}

#[test]
fn python_is_seen_through_a_native_library_and_through_its_binding_at_once() {
    let (desk, Some((_, python))) = (Desk::new(), python()) else { return };
    link(&desk, "libinner.so");
    let program = format!(
        "{}import ctypes; call(ort.InferenceSession(MODEL)); ctypes.CDLL('./libinner.so').main()",
        super::START
    );
    assert_eq!(counts(&watch(&desk, &[python.to_str().unwrap(), "-c", &program])), [[1.0, 1.0, 1.0], [1.0, 5.0, 1.0]]);
}

#[test]
fn looking_functions_up_works_as_it_would_unwatched() {
    let desk = Desk::new();
    let next = r#"#define _GNU_SOURCE
        #include <dlfcn.h>
        int own(void) { return 1; }
        int has_next(void) { return dlsym(RTLD_NEXT, "own") != 0; }
        int sees_itself(void) { return dlsym(RTLD_DEFAULT, "own") != 0; }"#;
    desk.compile(LINUX, "libnext.so", next, "-ldl");
    let program = r#"#define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        __thread __attribute__((tls_model("initial-exec"))) char large[1 << 16];
        int main(void) {
            void *library = dlopen("./libnext.so", RTLD_NOW);
            int (*has_next)(void) = dlsym(library, "has_next"), (*sees_itself)(void) = dlsym(library, "sees_itself");
            int has_runtime = dlsym(RTLD_DEFAULT, "OrtGetApiBase") != 0, has_error = dlerror() != 0;
            printf("%d %d %d %d %d\n", has_next(), sees_itself(), has_runtime, has_error, large[0]);
        }"#;
    for flags in ["", "-fsanitize=address"] {
        desk.compile(LINUX, "looks.exe", program, &format!("-ldl {flags}"));
        let alone = Command::new(desk.path("looks.exe"))
            .current_dir(desk.path(""))
            .env("ASAN_OPTIONS", "detect_leaks=0")
            .done()
            .exits(0);
        let watched = desk.command("watch -- ./looks.exe").env("ASAN_OPTIONS", "detect_leaks=0").done().exits(0);
        assert_eq!(watched.says("No process loaded").stdout, alone.says(" 0 1 0\n").stdout);
    }
}

#[test]
fn a_program_that_cannot_be_entered_runs_and_is_explained() {
    let desk = Desk::new();
    let prints = |text: &str| format!("#include <stdio.h>\nint main(void) {{ puts(\"ran {text}\"); return 3; }}");
    let cases = [
        (prints("onnxruntime::InferenceSession::Run"), "", "Build it with the shared library"),
        (prints("onnxruntime::InferenceSession::Run /ort-2.0.0/src"), "", "--features ort/load-dynamic"),
        (prints(""), "-static", "must be linked dynamically"),
    ];
    for (source, flags, why) in cases {
        desk.compile(LINUX, "app.exe", &source, flags);
        desk.run("watch -- ./app.exe").exits(3).says("ran ").says(why);
    }
    if cfg!(target_arch = "x86_64") {
        let exits = r#"void _start(void) { __asm__("int $0x80" : : "a"(1), "b"(3)); }"#;
        desk.compile(LINUX, "app.exe", exits, "-m32 -nostdlib -static");
        // Not every kernel runs it.
        let code = Command::new(desk.path("app.exe")).status().map(|status| status.code());
        if let Ok(Some(3)) = code {
            desk.run("watch -- ./app.exe").exits(3).says("built for 32 bits");
        }
    }
}
