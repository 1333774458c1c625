//! Builds small real libraries and programs, and runs Windows ones under Wine.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::tools::{needed, program};
use super::{Desk, Done, in_repository, kept};

pub const LINUX: &str = "cc";
pub const WINDOWS: &str = "x86_64-w64-mingw32-gcc";

impl Desk {
    /// Compiles C. `flags` are split at spaces; a name that ends in .exe makes a program.
    pub fn compile(&self, compiler: &str, name: &str, source: &str, flags: &str) -> PathBuf {
        let (path, source) = (self.write(name, ""), self.write("source.c", source));
        let mut command = Command::new(compiler);
        command.current_dir(self.path("")).arg(source).arg("-o").arg(&path);
        command.arg("-I").arg(in_repository("tests/programs"));
        if !name.ends_with(".exe") {
            command.args(["-shared", "-fPIC"]).arg(format!("-Wl,-soname,{}", path.file_name().unwrap().display()));
        }
        command.args(flags.split_whitespace()).done().exits(0);
        path
    }

    /// A library that has the function `defines`, which calls `uses` if that is given.
    pub fn library(&self, compiler: &str, name: &str, defines: &str, uses: &str, flags: &str) -> PathBuf {
        let source = match uses {
            "" => format!("int {defines}(void) {{ return 1; }}"),
            _ => format!("int {uses}(void); int {defines}(void) {{ return {uses}(); }}"),
        };
        self.compile(compiler, name, &source, flags)
    }

    /// A stand-in for NVIDIA's driver, in the folder `driver`, that has one card and runs CUDA up to `version`.
    pub fn driver(&self, version: u32) {
        const SOURCE: &str = r#"#include <string.h>
            int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }
            int cuInit(unsigned flags) { return 0; }
            int cuDeviceGetCount(int *count) { *count = 1; return 0; }
            int cuDeviceGet(int *device, int ordinal) { *device = 0; return 0; }
            int cuDeviceGetAttribute(int *value, int which, int device) { *value = 8; return 0; }
            int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "made-up GPU"); return 0; }
            int cuDeviceGetPCIBusId(char *bus, int size, int device) { strcpy(bus, "none"); return 0; }"#;
        self.compile(LINUX, "driver/libcuda.so.1", SOURCE, &format!("-DVERSION={version}"));
    }

    pub fn remove(&self, name: &str) {
        std::fs::remove_file(self.path(name)).unwrap();
    }
}

/// A command under Wine, in a prefix of the tests' own.
pub fn wine(exe: &Path) -> Option<Command> {
    fn plain() -> Command {
        let mut command = Command::new("wine");
        command.env("WINEPREFIX", kept("wine")).envs([("WINEDEBUG", "-all"), ("WINEDLLOVERRIDES", "mscoree,mshtml=")]);
        command
    }
    static PREFIX: LazyLock<()> = LazyLock::new(|| {
        const RANDOM: &str = include_str!("../../windows/random.c");
        plain().arg("wineboot").done().exits(0);
        let (desk, target) = (Desk::new(), kept("wine/drive_c/windows/system32/bcryptprimitives.dll"));
        if !target.exists() {
            std::fs::copy(desk.compile(WINDOWS, "bcryptprimitives.dll", RANDOM, "-ladvapi32"), target).unwrap();
        }
    });
    program(&["wine"]).and(program(&[WINDOWS]))?;
    LazyLock::force(&PREFIX);
    let mut command = plain();
    command.arg(exe);
    Some(command)
}

/// The Windows build of epbench, under Wine.
pub fn windows_epbench(desk: &Desk, arguments: &str) -> Option<Command> {
    let exe = needed("epbench.exe, named by EPBENCH_TEST_EXE", std::env::var_os("EPBENCH_TEST_EXE"))?;
    let mut command = wine(exe.as_ref())?;
    command.args(arguments.split_whitespace()).current_dir(desk.path(""));
    command.env_remove("EPBENCH_CACHE").env_remove("ORT_DYLIB_PATH");
    Some(command)
}
