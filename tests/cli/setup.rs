//! Fetching, and the cache.

use std::path::PathBuf;
use std::process::Stdio;

use crate::support::{Desk, Done, Output, kept};

/// A package's folder in the tests' cache.
pub fn cached(package: &str) -> PathBuf {
    kept(&format!("cache/packages/{package}-{}-{}", std::env::consts::OS, std::env::consts::ARCH))
}

#[test]
fn two_fetches_at_once_leave_one_sound_package_and_a_damaged_one_is_fetched_again() {
    let desk = Desk::new();
    let command = |arguments| {
        let mut command = desk.command(arguments);
        command.env("EPBENCH_CACHE", desk.path("cache")).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    };
    command("conv.onnx --ep cpu --offline").done().exits(3).says("\n    epbench setup cpu\n");
    command("setup cpu").env("PATH", "").done().exits(3).says("needs pip or uv");
    for fetch in [(); 2].map(|()| command("setup cpu").spawn().unwrap()) {
        Output::from(fetch.wait_with_output().unwrap()).exits(0);
    }
    command("conv.onnx --ep cpu --offline --rounds 1").done().exits(0);
    let folder =
        desk.path("cache/packages").join(cached("onnxruntime-1.32.0").file_name().unwrap()).join("onnxruntime/capi");
    let is_runtime =
        |file: &PathBuf| file.to_str().is_some_and(|name| name.contains("onnxruntime.") && !name.ends_with(".py"));
    let library = folder.read_dir().unwrap().map(|file| file.unwrap().path()).find(is_runtime).unwrap();
    for mending in ["setup cpu", "conv.onnx --ep cpu --rounds 1"] {
        std::fs::File::options().write(true).open(&library).unwrap().set_len(1_000_000).unwrap();
        command("conv.onnx --ep cpu --offline")
            .done()
            .exits(3)
            .says("has 1,000,000 of its")
            .says("\n    epbench setup cpu\n");
        if cfg!(target_os = "linux") {
            command("conv.onnx --ep cpu --runtime").arg(&folder).done().exits(3).says("truncated");
        }
        command(mending).done().exits(0).says("is damaged in the cache").says("Fetching");
    }
    assert_eq!(command("setup --list").done().exits(0).stdout.matches("onnxruntime-1.32.0").count(), 1);
    command("setup --remove openvino").done().exits(0).says("nothing to remove");
    command("setup --remove cpu").done().exits(0).says("Removed onnxruntime-1.32.0");
    command("setup --list").done().exits(0).says("no packages");
}

#[cfg(unix)]
#[test]
fn uv_serves_where_there_is_no_pip() {
    let (desk, Some(uv)) = (Desk::new(), crate::support::tools::program(&["uv"])) else { return };
    let Some((_, python)) = crate::support::tools::python() else { return };
    std::os::unix::fs::symlink(uv, desk.write("bin/keep", "").with_file_name("uv")).unwrap();
    let mut command = desk.command("conv.onnx --ep cpu --rounds 1");
    command.env("EPBENCH_CACHE", desk.path("cache")).env("PATH", desk.path("bin")).env("UV_PYTHON", python);
    command.done().exits(0).says("Fetching onnxruntime");
}

#[cfg(unix)]
#[test]
fn an_interrupted_fetch_leaves_no_half_package() {
    use std::os::unix::fs::PermissionsExt;
    let desk = Desk::new();
    let script = "#!/bin/sh\n[ $1 = --version ] && exit\nwhile [ $1 != --target ]; do shift; done\n/bin/mkdir -p $2/onnxruntime\nkill -9 $PPID\n";
    std::fs::set_permissions(desk.write("bin/pip", script), PermissionsExt::from_mode(0o755)).unwrap();
    desk.command("setup cpu").env("EPBENCH_CACHE", desk.path("cache")).env("PATH", desk.path("bin")).done().exits(-1);
    desk.command("setup --list").env("EPBENCH_CACHE", desk.path("cache")).done().says("no packages");
}

#[cfg(unix)]
#[test]
fn an_old_pip_fetches_a_wheel_that_is_not_for_its_own_python() {
    let (desk, Some((_, python))) = (Desk::new(), crate::support::tools::python()) else { return };
    let mut install = std::process::Command::new(&python);
    install.args(["-m", "pip", "install", "pip==23.3.2", "--target"]).arg(desk.path("old")).done().exits(0);
    // That pip takes the version from here.
    let program = "import sys; sys.path[0] = 'old'; import pip._internal.resolution.resolvelib.candidates as own
made = own.RequiresPythonCandidate.__init__
own.RequiresPythonCandidate.__init__ = lambda self, given: made(self, given or (3, 10, 0))
from pip._internal.cli.main import main; sys.exit(main())";
    let pip = desk.write("bin/pip", format!("#!{}\n{program}", python.display()));
    std::fs::set_permissions(pip, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    desk.command("setup cpu").env("EPBENCH_CACHE", desk.path("cache")).env("PATH", desk.path("bin")).done().exits(0);
}

#[test]
fn what_cannot_be_set_up_says_why() {
    let desk = Desk::new();
    desk.run("setup gpu").exits(2).says("unknown provider");
    desk.run("setup cuda --for .").exits(2).says("holds no readable cuda provider");
    desk.run("setup cpu --runtime 1.21.7").exits(3).says("choose one of");
}

#[cfg(unix)]
#[test]
fn the_archives_runtime_and_python_serve_with_nothing_on_the_path() {
    let (desk, Some((_, python))) = (Desk::new(), crate::support::tools::python()) else { return };
    desk.run("setup cpu").exits(0);
    let (unpacked, runtime) = (tempfile::tempdir_in(kept("")).unwrap(), cached("onnxruntime-1.32.0"));
    let (program, files) = (unpacked.path().join("epbench"), unpacked.path().join("epbench-files"));
    std::fs::create_dir_all(files.join("python/bin")).unwrap();
    std::fs::hard_link(env!("CARGO_BIN_EXE_epbench"), &program).unwrap();
    let run = |arguments: &str| {
        let mut command = std::process::Command::new(&program);
        command.args(arguments.split(' ')).current_dir(desk.path("")).env_remove("ORT_DYLIB_PATH");
        command.env("PATH", "").env("EPBENCH_CACHE", desk.path("cache")).done()
    };
    run("conv.onnx --ep cpu --rounds 1").exits(3).says("unpack all of it");

    std::os::unix::fs::symlink(&runtime, files.join(runtime.file_name().unwrap())).unwrap();
    std::os::unix::fs::symlink(python.parent().unwrap().with_file_name("pyvenv.cfg"), files.join("python/pyvenv.cfg"))
        .unwrap();
    std::os::unix::fs::symlink(python.parent().unwrap().with_file_name("lib"), files.join("python/lib")).unwrap();
    std::os::unix::fs::symlink(python.canonicalize().unwrap(), files.join("python/bin/python3")).unwrap();
    run("conv.onnx --ep cpu --rounds 1 --offline").exits(0);
    run("setup webgpu").exits(0).says("Fetching onnxruntime-ep-webgpu");
}
