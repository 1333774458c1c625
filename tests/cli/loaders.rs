//! Each fault in small real shared objects: the doctor's prediction against glibc's loader.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::native::LINUX;
use crate::support::tools::needed;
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
    desk.run("conv.onnx --ep cpu --runtime app")
        .exits(3)
        .says("cannot find libmiddle.so; run this command for the fix:\n    epbench doctor");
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

#[test]
fn a_library_that_only_the_loaders_cache_knows_is_found() {
    let desk = chain("");
    // In a namespace of its own, where the cache can be replaced.
    let with_cache = |program: &std::path::Path, arguments: &str| {
        let script = format!(r#"mount --bind cache /etc/ld.so.cache && exec "$0" {arguments}"#);
        let mut command = Command::new("unshare");
        command.args(["-rm", "sh", "-c", &script]).arg(program).current_dir(desk.path(""));
        command.env_remove("LD_LIBRARY_PATH").output()
    };
    Command::new("/sbin/ldconfig").args(["-X", "-C"]).arg(desk.path("cache")).arg(desk.path("lib")).done().exits(0);
    let can_replace = with_cache("true".as_ref(), "").is_ok_and(|output| output.status.success());
    let Some(()) = needed("unshare, with user namespaces", can_replace.then_some(())) else { return };
    let doctor = with_cache(env!("CARGO_BIN_EXE_epbench").as_ref(), &format!("doctor {TOP}")).unwrap();
    assert!(with_cache(&desk.path("load.exe"), TOP).unwrap().status.success() && doctor.status.success());
    holds(&String::from_utf8_lossy(&doctor.stdout).into(), "libmiddle.so  in ");
    check(&desk, "", &["missing-library libmiddle.so"], "libmiddle.so: cannot open");
}

#[test]
fn a_folder_that_cannot_be_read_is_named() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::os::unix::process::CommandExt;
    let desk = chain("");
    let allow = |name, mode| std::fs::set_permissions(desk.path(name), PermissionsExt::from_mode(mode)).unwrap();
    std::fs::copy(env!("CARGO_BIN_EXE_epbench"), desk.path("epbench")).unwrap();
    allow("", 0o755);
    allow("lib", 0);
    let doctor = |folder| {
        // Through a shell: a test that forks meanwhile keeps the new copy open for a moment.
        let mut command = Command::new("sh");
        let script = "until ./epbench --version >/dev/null 2>&1; [ $? != 126 ]; do :; done; ./epbench doctor $0";
        command.args(["-c", script, folder]).current_dir(desk.path(""));
        // Root reads everything.
        if desk.path("").metadata().unwrap().uid() == 0 {
            command.uid(65534);
        }
        command.done()
    };
    let (above, itself) = (doctor("."), doctor("lib"));
    allow("lib", 0o755);
    above.exits(0).says("lib was not searched: Permission denied");
    itself.exits(2).says("cannot read");
}

#[test]
fn pytorchs_older_copy_is_a_warning() {
    let desk = Desk::new();
    let packages = "env/lib/python3.9/site-packages";
    let cudnn = |folder: &str, version: &str| {
        let file = format!("{folder}/libcudnn.so.{version}");
        let link = desk.library(LINUX, &file, "dnn", "", "-Wl,-soname,libcudnn.so.9").with_file_name("libcudnn.so.9");
        let _ = std::fs::remove_file(&link);
        std::os::unix::fs::symlink(desk.path(file), link).unwrap();
    };
    cudnn("lib", "9.5.0");
    let runtime = format!("{packages}/onnxruntime/capi/onnxruntime_pybind11_state.so");
    desk.library(LINUX, &runtime, "init", "dnn", "lib/libcudnn.so.9");
    for (theirs, is_older) in [("9.1.0", true), ("9.8.0", false)] {
        cudnn(&format!("{packages}/torch/lib"), theirs);
        let said = desk.run("doctor env --lib-dir lib").exits(0).stdout;
        let signs = ["Warning [shadowed-runtime]", "Once PyTorch is imported", "before `import torch`"];
        assert_eq!(signs.map(|sign| said.contains(sign)), [is_older; 3], "{said}");
    }
}

#[test]
fn the_builder_resource_must_be_the_cards() {
    // The made-up card has compute capability 8.8.
    let any = "missing-library libnvinfer_builder_resource.so";
    let own = "missing-library libnvinfer_builder_resource_sm86.so.10.16.1";
    for (present, expected) in [
        (&[][..], &[any][..]),
        (&["_win"], &[any]),
        (&[""], &[]),
        (&["_sm86", "_sm120"], &[]),
        (&["_sm80", "_sm89", "_ptx", "_win_sm86"], &[own]),
    ] {
        let desk = Desk::new();
        desk.driver(13000);
        desk.compile(
            LINUX,
            "driver/libnvinfer.so.10",
            r#"const char *trt(void) { return "nvinfer_builder_resource"; }"#,
            "",
        );
        desk.library(LINUX, "app/libonnxruntime_providers_tensorrt.so", "ep", "trt", "driver/libnvinfer.so.10");
        for ending in present {
            desk.write(&format!("driver/libnvinfer_builder_resource{ending}.so.10.16.1"), "");
        }
        assert_eq!(errors(&desk.run("doctor app --lib-dir driver --json").json()), expected, "{present:?}");
    }
}
