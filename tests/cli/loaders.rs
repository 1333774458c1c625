//! Each fault in small real shared objects: the doctor's prediction against glibc's loader.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::native::LINUX;
use crate::support::{Desk, Done, holds, items};

const LOADER: &str = r#"#include <dlfcn.h>
    #include <stdio.h>
    int main(int count, char **arguments) {
        if (!dlopen(arguments[1], RTLD_NOW)) return puts(dlerror()), 1;
        puts("loaded"), fflush(stdout), getchar();
    }"#;
const TOP: &str = "app/libtop.so";

/// Each error as "code subject".
pub fn errors(diagnosis: &Value) -> Vec<String> {
    let errors = items(&diagnosis["findings"]).iter().filter(|finding| finding["severity"] == "error");
    errors.map(|error| format!("{} {}", error["code"].as_str().unwrap(), error["subject"].as_str().unwrap())).collect()
}

/// `top` needs `middle`, which needs `leaf`. Those two lie in `lib`.
fn chain(top_flags: &str) -> Desk {
    let desk = Desk::new();
    desk.compile(LINUX, "load.exe", LOADER, "-ldl");
    desk.library(LINUX, "lib/libleaf.so.2", "leaf", "", "");
    desk.library(LINUX, "lib/libmiddle.so", "middle", "leaf", "lib/libleaf.so.2");
    desk.library(LINUX, TOP, "top", "middle", &format!("lib/libmiddle.so {top_flags}"));
    desk
}

/// The doctor must find exactly these errors, and the loader must say `loader_says`.
#[track_caller]
fn check(desk: &Desk, path: &str, expected: &[&str], loader_says: &str) -> Value {
    let path = std::env::join_paths(path.split_whitespace().map(|folder| desk.path(folder))).unwrap();
    let code = i32::from(!expected.is_empty());
    Command::new(desk.path("load.exe"))
        .arg(desk.path(TOP))
        .env("LD_LIBRARY_PATH", &path)
        .done()
        .exits(code)
        .says(loader_says);
    let diagnosis =
        desk.command(&format!("doctor {TOP} --json")).env("LD_LIBRARY_PATH", &path).done().exits(code).json();
    assert_eq!(errors(&diagnosis), expected);
    diagnosis["findings"][0].clone()
}

#[test]
fn the_search_path_and_its_absence() {
    let desk = chain("");
    check(&desk, "lib", &[], "loaded");
    assert_eq!(check(&desk, "", &["missing-library libmiddle.so"], "libmiddle.so: cannot open")["cause"], "absent");
    std::fs::rename(desk.path("lib/libleaf.so.2"), desk.path("lib/libleaf.so.3")).unwrap();
    let finding = check(&desk, "lib", &["missing-library libleaf.so.2"], "libleaf.so.2: cannot open");
    assert_eq!(finding["cause"], "wrong-major");
}

#[test]
fn rpath_is_inherited_and_runpath_is_not() {
    check(&chain("-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib"), "", &[], "loaded");
    check(
        &chain("-Wl,--enable-new-dtags,-rpath,$ORIGIN/../lib"),
        "",
        &["missing-library libleaf.so.2"],
        "libleaf.so.2: cannot open",
    );
}

#[test]
fn the_line_for_a_library_off_the_path_works() {
    let desk = chain("");
    std::fs::rename(desk.path("lib"), desk.path("app/my $libs")).unwrap();
    std::fs::copy(desk.path(TOP), desk.path("app/libonnxruntime.so")).unwrap();
    let diagnosis = desk.command("doctor app --json").env_remove("LD_LIBRARY_PATH").done().exits(1).json();
    assert_eq!(errors(&diagnosis), ["missing-library libmiddle.so", "missing-library libleaf.so.2"]);
    let line =
        diagnosis["findings"][0]["fix"].as_str().unwrap().lines().find(|line| line.contains("export LD")).unwrap();
    Command::new("sh").args(["-c", &format!("{line}; ./load.exe ./{TOP}")]).current_dir(desk.path("")).done().exits(0);
}

#[test]
fn an_older_copy_lacks_a_symbol() {
    let desk = chain("");
    desk.library(LINUX, "old/libleaf.so.2", "other", "", "");
    check(&desk, "lib old", &[], "loaded");
    let finding = check(
        &desk,
        "old lib",
        &["shadowed-runtime libleaf.so.2", "missing-symbol libmiddle.so"],
        "undefined symbol: leaf",
    );
    holds(&finding["message"], "old/libleaf.so.2 is found first");
}

#[test]
fn an_old_libstdcxx_lacks_a_version() {
    let desk = chain("");
    for (folder, version) in [("new", "GLIBCXX_3.4.99"), ("lib", "GLIBCXX_3.4")] {
        desk.write("versions", format!("{version} {{ global: thing; }};"));
        desk.library(LINUX, &format!("{folder}/libstdc++.so.6"), "thing", "", "-Wl,--version-script=versions");
    }
    desk.library(LINUX, TOP, "top", "thing", "new/libstdc++.so.6");
    holds(
        &check(&desk, "lib", &["system-runtime libstdc++.so.6"], "GLIBCXX_3.4.99' not found")["message"],
        "GLIBCXX_3.4.99",
    );
}

#[test]
fn another_architecture_is_passed_over_and_a_damaged_file_is_not() {
    let desk = chain("");
    let mut bytes = std::fs::read(desk.path("lib/libleaf.so.2")).unwrap();
    desk.write("cut/libleaf.so.2", &bytes[..100]);
    check(&desk, "cut lib", &["damaged-file libleaf.so.2"], "libleaf.so.2");
    bytes[18] = if cfg!(target_arch = "aarch64") { 62 } else { 183 };
    desk.write("other/libleaf.so.2", bytes);
    check(&desk, "other lib", &[], "loaded");
    desk.remove("lib/libleaf.so.2");
    check(&desk, "other lib", &["wrong-architecture libleaf.so.2"], "libleaf.so.2");
}

#[test]
fn cycles_and_loops_end() {
    let desk = chain("");
    desk.library(LINUX, "lib/libleaf.so.2", "leaf", "middle", "lib/libmiddle.so");
    check(&desk, "lib", &[], "loaded");
    std::os::unix::fs::symlink("..", desk.path("app/up")).unwrap();
    std::os::unix::fs::symlink("libonnxruntime.so", desk.path("app/libonnxruntime.so")).unwrap();
    desk.run("doctor app").exits(0).says("was not searched");
}

#[test]
fn a_running_application_is_examined_with_its_own_path() {
    use std::io::Read;
    let desk = chain("");
    let runtime = desk.path("app/libonnxruntime.so");
    std::fs::rename(desk.path(TOP), &runtime).unwrap();
    let mut loader = Command::new(desk.path("load.exe"));
    loader.arg(runtime).env("LD_LIBRARY_PATH", desk.path("lib")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut application = loader.spawn().unwrap();
    application.stdout.as_mut().unwrap().read_exact(&mut [0; 6]).unwrap();
    let diagnosis = desk.json(&format!("doctor --pid {}", application.id()));
    application.wait().unwrap();
    holds(&diagnosis["runtimes"][0]["libraries"][0]["needs"][0]["path"], "lib/libmiddle.so");
    desk.run("doctor app").exits(1);
}

#[test]
fn a_gpu_environment_gets_all_its_problems_at_once() {
    let desk = Desk::new();
    let packages = "env/lib/python3.9/site-packages";
    desk.library(LINUX, "gone/libcublasLt.so.12", "blas", "", "");
    desk.library(LINUX, &format!("{packages}/nvidia/cudnn/lib/libcudnn.so.9"), "dnn", "", "");
    desk.library(LINUX, &format!("{packages}/onnxruntime/capi/onnxruntime_pybind11_state.so"), "init", "", "");
    let needs = format!("-Wl,--no-as-needed gone/libcublasLt.so.12 {packages}/nvidia/cudnn/lib/libcudnn.so.9");
    desk.library(
        LINUX,
        &format!("{packages}/onnxruntime/capi/libonnxruntime_providers_cuda.so"),
        "cuda",
        "blas",
        &needs,
    );
    desk.write(&format!("{packages}/onnxruntime/__init__.py"), "__version__ = \"1.18.1\"");
    for package in ["onnxruntime-1.18.1", "onnxruntime_gpu-1.18.1"] {
        desk.write(&format!("{packages}/{package}.dist-info/METADATA"), "");
    }
    desk.driver(11040);
    let diagnosis = desk.run("doctor env --lib-dir driver --json").exits(1).json();
    let expected = [
        "conflicting-packages ",
        "missing-library libcublasLt.so.12",
        "missing-library libcudnn.so.9",
        "driver libcuda.so.1",
    ];
    assert_eq!(errors(&diagnosis), expected);
    holds(&diagnosis["findings"][3]["message"], "runs CUDA up to 11.4");
    assert_eq!(diagnosis["runtimes"][0]["version"], "1.18.1");
}

#[test]
fn run_gives_the_doctors_reason() {
    let desk = chain("");
    std::fs::rename(desk.path(TOP), desk.path("app/libonnxruntime.so")).unwrap();
    desk.run("conv.onnx --ep cpu --runtime app").exits(3).says("cannot find libmiddle.so; run `epbench doctor");
}

#[test]
fn a_provider_that_only_names_cudnns_functions_needs_it_all_the_same() {
    let desk = Desk::new();
    for (text, expected) in [("cudnnCreate", &["missing-library libcudnn.so.9"][..]), ("no such thing", &[])] {
        let source = format!("const char *wanted(void) {{ return \"{text}\"; }}");
        desk.compile(LINUX, "app/libonnxruntime_providers_cuda.so", &source, "");
        assert_eq!(errors(&desk.run("doctor app --json").json()), expected);
    }
}
