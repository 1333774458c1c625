//! Windows folders seen from Linux, and the Windows build under Wine, against Wine's loader.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::loaders::errors;
use crate::support::native::{WINDOWS, windows_epbench, wine};
use crate::support::tools::{program, python};
use crate::support::{Desk, Done, each, holds, items, kept};

/// Loads a provider as ONNX Runtime does.
const LOADER: &str = r#"#include <windows.h>
    #include <stdio.h>
    int main(int count, char **arguments) {
        char path[MAX_PATH];
        GetFullPathNameA(arguments[1], MAX_PATH, path, NULL);
        printf("error %lu.", LoadLibraryExA(path, NULL, LOAD_WITH_ALTERED_SEARCH_PATH) ? 0 : GetLastError());
    }"#;
const PROVIDER: &str = "app/onnxruntime_providers_cuda.dll";

/// A CUDA 11 provider, whose libraries lie in `cuda`.
fn application() -> Option<Desk> {
    program(&[WINDOWS])?;
    let desk = Desk::new();
    desk.compile(WINDOWS, "load.exe", LOADER, "");
    desk.library(WINDOWS, "cuda/cublasLt64_11.dll", "lt", "", "");
    desk.library(WINDOWS, "cuda/cublas64_11.dll", "blas", "lt", "cuda/cublasLt64_11.dll");
    desk.library(WINDOWS, "cuda/cudnn64_8.dll", "dnn", "", "");
    let source = "int blas(void), dnn(void); int provider(void) { return blas() + dnn(); }";
    desk.compile(WINDOWS, PROVIDER, source, "cuda/cublas64_11.dll cuda/cudnn64_8.dll");
    Some(desk)
}

fn from_linux(desk: &Desk, path: &str) -> Value {
    desk.run(&format!(
        "doctor app --json{}",
        path.split_whitespace().map(|folder| format!(" --lib-dir {folder}")).collect::<String>()
    ))
    .json()
}

/// Both builds of the doctor must find exactly these errors, and the loader must give that code.
#[track_caller]
fn check(desk: &Desk, path: &str, expected: &[&str], code: u32) -> Value {
    let diagnosis = from_linux(desk, path);
    assert_eq!(errors(&diagnosis), expected);
    let path: Vec<_> =
        path.split_whitespace().map(|folder| format!("Z:{}", desk.path(folder).display()).replace('/', "\\")).collect();
    if let Some((mut loader, mut doctor)) = wine(&desk.path("load.exe")).zip(windows_epbench(desk, "doctor app --json"))
    {
        loader
            .arg(PROVIDER)
            .current_dir(desk.path(""))
            .env("WINEPATH", path.join(";"))
            .done()
            .says(&format!("error {code}."));
        let mut native = errors(&doctor.env("WINEPATH", path.join(";")).done().json());
        native.retain(|error| error != "driver nvcuda.dll");
        assert_eq!(native, expected);
    }
    diagnosis["findings"][0].clone()
}

#[test]
fn error_126_names_every_missing_file() {
    let Some(desk) = application() else { return };
    holds(
        &check(&desk, "", &["missing-library cublas64_11.dll", "missing-library cudnn64_8.dll"], 126)["fix"],
        "CUDA 11.8",
    );
    std::fs::rename(desk.path("cuda/cudnn64_8.dll"), desk.path("app/CUDNN64_8.DLL")).unwrap();
    assert_eq!(check(&desk, "cuda", &[], 0)["severity"], "note");
    std::fs::rename(desk.path("cuda/cublasLt64_11.dll"), desk.path("cuda/cublasLt64_12.dll")).unwrap();
    assert_eq!(check(&desk, "cuda", &["missing-library cublasLt64_11.dll"], 126)["cause"], "wrong-major");
}

#[test]
fn a_folder_off_the_path_gets_the_lines_to_type() {
    let Some(desk) = application() else { return };
    std::fs::rename(desk.path("cuda"), desk.path("app/cuda")).unwrap();
    let missing = ["cublas64_11", "cudnn64_8", "cublasLt64_11"].map(|name| format!("missing-library {name}.dll"));
    let finding = check(&desk, "", &missing.each_ref().map(String::as_str), 126);
    assert_eq!(finding["cause"], "off-path");
    holds(&finding["fix"], "$env:PATH = ");
    holds(&finding["fix"], "set \"PATH=");
}

#[test]
fn error_127_names_the_symbol_and_both_files() {
    let Some(desk) = application() else { return };
    desk.library(WINDOWS, "old/cublasLt64_11.dll", "older", "", "");
    // Wine loads it all the same, with a stand-in that fails when it is called.
    check(&desk, "old cuda", &["shadowed-runtime cublasLt64_11.dll", "missing-symbol cublas64_11.dll"], 0);
    holds(&from_linux(&desk, "old cuda")["findings"][1]["message"], "cublas64_11.dll needs symbols that are not in");
    holds(&from_linux(&desk, "old cuda")["findings"][1]["message"], "old/cublasLt64_11.dll (error 127): lt.");
}

#[test]
fn a_library_for_another_processor_or_a_cut_one_is_named() {
    let Some(desk) = application() else { return };
    let mut bytes = std::fs::read(desk.path("cuda/cudnn64_8.dll")).unwrap();
    let machine = usize::from(bytes[0x3c]) + 4;
    bytes[machine..machine + 2].copy_from_slice(&0x14cu16.to_le_bytes());
    desk.write("cuda/cudnn64_8.dll", &bytes);
    // Wine reports any import that it cannot use as not found.
    holds(&check(&desk, "cuda", &["wrong-architecture cudnn64_8.dll"], 126)["message"], "32-bit");
    desk.write("cuda/cudnn64_8.dll", &bytes[..200]);
    check(&desk, "cuda", &["damaged-file cudnn64_8.dll"], 126);
}

#[test]
fn what_cudnn_opens_at_run_time_is_followed() {
    let Some(desk) = application() else { return };
    let naming = |name: &str, function: &str, text: &str| {
        desk.compile(WINDOWS, name, &format!("const char *{function}(void) {{ return \"{text}\"; }}"), "")
    };
    naming("cuda/cudnn64_8.dll", "dnn", "cudnn_ops_infer64_8.dll");
    check(&desk, "cuda", &["missing-library cudnn_ops_infer64_8.dll"], 0);
    naming("cuda/cudnn_ops_infer64_8.dll", "ops", "cublas64_12.dll zlibwapi.dll");
    let expected = ["mixed-versions cudnn_ops_infer64_8.dll", "missing-library zlibwapi.dll"];
    holds(&check(&desk, "cuda", &expected, 0)["message"], "built for CUDA 12, and the runtime for CUDA 11");
}

#[test]
fn a_delayed_import_and_the_systems_own_files() {
    let Some(desk) = application() else { return };
    desk.write("late.def", "LIBRARY cufft64_10.dll\nEXPORTS\nfft\n");
    Command::new("x86_64-w64-mingw32-dlltool")
        .args(["-d", "late.def", "-y", "late.a"])
        .current_dir(desk.path(""))
        .done()
        .exits(0);
    desk.library(WINDOWS, "gone/MSVCP140.dll", "cpp", "", "");
    desk.compile(
        WINDOWS,
        PROVIDER,
        "int fft(void), cpp(void); int provider(void) { return fft() + cpp(); }",
        "late.a gone/MSVCP140.dll",
    );
    // GNU ld leaves the table of delayed imports out of the header; Microsoft's linker does not.
    let mut bytes = std::fs::read(desk.path(PROVIDER)).unwrap();
    let symbols = Command::new("x86_64-w64-mingw32-objdump").args(["-p"]).arg(desk.path(PROVIDER)).done().stdout;
    let base = symbols.lines().find_map(|line| line.strip_prefix("ImageBase")).unwrap().trim().to_owned();
    let listing = Command::new("x86_64-w64-mingw32-nm").arg(desk.path(PROVIDER)).done().stdout;
    let table = &listing.lines().find(|line| line.contains("DELAY_IMPORT_DESCRIPTOR")).unwrap()[..16];
    let address = (u64::from_str_radix(table, 16).unwrap() - u64::from_str_radix(&base, 16).unwrap()) as u32;
    let entry = usize::from(bytes[0x3c]) + 24 + 112 + 13 * 8;
    bytes[entry..entry + 8].copy_from_slice(&[address, 64].map(u32::to_le_bytes).concat());
    desk.write(PROVIDER, bytes);
    let diagnosis = from_linux(&desk, "");
    assert_eq!(errors(&diagnosis), ["missing-library cufft64_10.dll"]);
    assert!(
        each(&diagnosis["findings"], "message")
            .iter()
            .any(|text| text.contains("not checked") && text.contains("msvcp140.dll"))
    );
}

/// A library with a version resource.
fn versioned(desk: &Desk, name: &str, defines: &str, version: &str) {
    desk.write("version.rc", format!("1 VERSIONINFO FILEVERSION {version} BEGIN END"));
    let mut windres = Command::new("x86_64-w64-mingw32-windres");
    windres.args(["version.rc", "version.o"]).current_dir(desk.path("")).done().exits(0);
    desk.library(WINDOWS, name, defines, "", "version.o");
}

#[test]
fn visual_cpp_before_14_40_is_too_old_for_what_was_built_with_that() {
    let Some(desk) = application() else { return };
    let old = &["system-runtime msvcp140.dll"][..];
    for (library, linker, expected) in [("14,36,0,0", 40, old), ("14,40,0,0", 44, &[]), ("14,29,0,0", 39, &[])] {
        versioned(&desk, "app/msvcp140.dll", "cpp", library);
        let mut bytes = std::fs::read(desk.library(WINDOWS, PROVIDER, "provider", "cpp", "app/msvcp140.dll")).unwrap();
        let version = usize::from(bytes[0x3c]) + 26;
        bytes[version..version + 2].copy_from_slice(&[14, linker]);
        desk.write(PROVIDER, bytes);
        assert_eq!(errors(&from_linux(&desk, "")), expected, "{library}");
    }
}

const SYSTEM: &str = "wine/drive_c/windows";

/// An application with a Wine of its own, since Wine lets no program name another system folder.
fn application_with_a_system() -> Option<Desk> {
    let desk = application()?;
    windows_epbench(&desk, "")?;
    // Links to all but the registry, which Wine writes.
    let copy = r#"cp -as "$0" wine
        cp --remove-destination "$0"/*.reg wine
        ln -sfn ../drive_c wine/dosdevices/c:"#;
    Command::new("sh").args(["-ec", copy]).arg(kept("wine")).current_dir(desk.path("")).done().exits(0);
    Some(desk)
}

/// The Windows build's errors for a program that runs in the folder `current`.
fn while_running(desk: &Desk, path: &str) -> Option<Vec<String>> {
    const HOST: &str = r#"#include <windows.h>
        #include <process.h>
        #include <stdio.h>
        int main(int count, char **arguments) {
            char pid[20];
            sprintf(pid, "%lu", GetCurrentProcessId());
            SetEnvironmentVariableA("PATH", arguments[2]);
            return _spawnl(_P_WAIT, arguments[1], "epbench doctor --no-probe --json --pid", pid, NULL);
        }"#;
    let on_z = |path: PathBuf| format!("Z:{}", path.display()).replace('/', "\\");
    let exe = std::env::var_os("EPBENCH_TEST_EXE")?.into();
    desk.write("current/readme", "");
    let mut host = wine(&desk.compile(WINDOWS, "app/host.exe", HOST, ""))?;
    host.args([exe, desk.path(path)].map(on_z)).current_dir(desk.path("current")).env("WINEPREFIX", desk.path("wine"));
    let errors = errors(&host.done().json()).into_iter();
    Some(errors.filter(|error| !error.starts_with("driver")).collect())
}

#[test]
fn cudnn_that_the_runtime_opens_is_not_sought_in_the_current_or_the_windows_folder() {
    let Some(desk) = application_with_a_system() else { return };
    desk.compile(WINDOWS, PROVIDER, r#"const char *provider(void) { return "cudnn64_9.dll"; }"#, "");
    for (folder, is_found) in
        [("current", false), (SYSTEM, false), (&format!("{SYSTEM}/system32"), true), ("path", true), ("app", true)]
    {
        let file = format!("{folder}/cudnn64_9.dll");
        desk.library(WINDOWS, &file, "dnn", "", "");
        let Some(errors) = while_running(&desk, "path") else { return };
        assert_eq!(errors, if is_found { &[][..] } else { &["missing-library cudnn64_9.dll"] }, "{folder}");
        desk.remove(&file);
    }
}

#[test]
fn an_older_runtime_in_system32_wins_over_the_path() {
    let Some(desk) = application_with_a_system() else { return };
    desk.remove(PROVIDER);
    versioned(&desk, "app/lib/onnxruntime.dll", "api", "1,20,0,0");
    for (theirs, expected) in [("1,17,0,0", &["shadowed-runtime onnxruntime.dll"][..]), ("1,22,0,0", &[])] {
        versioned(&desk, &format!("{SYSTEM}/system32/onnxruntime.dll"), "api", theirs);
        let Some(errors) = while_running(&desk, "app/lib") else { return };
        assert_eq!(errors, expected);
    }
}

/// The real Windows package.
fn real_runtime() -> Option<PathBuf> {
    static FETCHED: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let folder = kept("onnxruntime-windows");
        let arguments = "-m pip install --no-deps --only-binary=:all: --platform win_amd64 --python-version 3.12 onnxruntime==1.31.1 --target";
        Command::new(python()?.1).args(arguments.split(' ')).arg(&folder).done().exits(0);
        Some(folder)
    });
    FETCHED.clone()
}

#[test]
fn the_windows_build_compares_reports_and_examines() {
    let desk = Desk::new();
    let Some(mut run) =
        windows_epbench(&desk, "conv.onnx --ep cpu,cpu:threads=1 --rounds 3 --out out --json --runtime")
    else {
        return;
    };
    let Some(runtime) = real_runtime() else { return };
    let record = run.arg(&runtime).done().exits(0).json();
    let second = &record["candidates"][1];
    assert!(
        second["runtime"]["version"] == "1.31.1"
            && second["agreement"]["agrees"] == true
            && items(&second["rounds"]).len() == 3
    );
    assert!(desk.read("out/report.html").contains("<svg"));
    let diagnosis = windows_epbench(&desk, "doctor --json").unwrap().arg(&runtime).done().exits(0).json();
    assert!(
        diagnosis["runtimes"][0]["version"] == "1.31.1" && diagnosis["runtimes"][0]["probes"][0]["ran"] == true,
        "{diagnosis}"
    );
    let exe = std::env::var_os("EPBENCH_TEST_EXE").unwrap();
    let imports = Command::new("x86_64-w64-mingw32-objdump").arg("-p").arg(exe).done().exits(0).stdout.to_lowercase();
    let imports: Vec<_> = imports.lines().filter(|line| line.contains("dll name:")).collect();
    assert!(
        !imports.is_empty()
            && !["vcruntime", "msvcp", "libgcc", "pthread"].iter().any(|name| imports.concat().contains(name)),
        "{imports:?}"
    );
}

#[test]
fn a_library_in_a_worker_reads_narrow_paths_as_utf_8() {
    let desk = Desk::new();
    let Some(mut run) = windows_epbench(&desk, "conv.onnx --ep cpu --runtime narrow.dll") else { return };
    // As TensorRT's provider makes its cache folder.
    let source = r#"#include <windows.h>
        __attribute__((constructor)) void start(void) { CreateDirectoryA("Jos\xc3\xa9", NULL); }"#;
    desk.compile(WINDOWS, "narrow.dll", source, "");
    run.env("LC_ALL", "C.UTF-8").done().exits(3);
    assert!(desk.path("José").is_dir());
}
