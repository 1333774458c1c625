//! The Windows build under Wine: with Windows' own Python and .NET, and the real CUDA provider on the null device.

mod commands;
mod first_reports;
mod loaders;
mod watch;
mod with;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::tools::needed;
use crate::support::{Done, Output, in_repository, null_device};

/// A folder of José's, on the machine of `tests/windows`. That has NVIDIA's driver, and no CUDA.
struct Pc {
    folder: TempDir,
    machine: PathBuf,
    variables: Vec<(String, String)>,
}

impl Pc {
    /// `settings` are the null device's variables, without their `NULL_`.
    fn new(settings: &str) -> Option<Self> {
        let named = |what, name| needed(&format!("{what}, named by {name}"), std::env::var_os(name));
        let machine = std::path::absolute(named("the machine of tests/windows", "EPBENCH_TEST_WINDOWS")?).unwrap();
        let exe = named("epbench.exe", "EPBENCH_TEST_EXE")?;
        let home = machine.join("prefix/drive_c/users/José");
        let folder = tempfile::Builder::new().prefix("My Programs ").tempdir_in(home).unwrap();
        let mut pc = Self { folder, machine, variables: null_device::variables(settings) };
        pc.set("NULL_CUDA_STATE", &pc.name());
        pc.set("NULL_CUDA_LOG", &pc.on_c("log"));
        pc.set("EPBENCH_CACHE", &pc.on_c("cache"));
        pc.set("WINEPATH", &pc.on_c("bin"));
        pc.copy(exe.as_ref(), "bin/epbench.exe");
        pc.copy(&in_repository("tests/data/models/conv.onnx"), "conv.onnx");

        // Wine's services keep the output of the first program open, so that one has none.
        for (program, arguments) in [("wineserver", "-p20"), ("wine", "cmd /c exit")] {
            let mut start = pc.command(program);
            start.args(arguments.split(' ')).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
        }
        Some(pc)
    }

    fn name(&self) -> String {
        self.folder.path().file_name().unwrap().to_str().unwrap().to_owned()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The same path, as Windows has it.
    fn on_c(&self, name: &str) -> String {
        format!(r"C:\users\José\{}\{}", self.name(), name.replace('/', r"\"))
    }

    fn set(&mut self, name: &str, value: &str) {
        self.variables.push((name.to_owned(), value.to_owned()));
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    fn copy(&self, file: &Path, name: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::copy(file, self.path(name)).unwrap();
    }

    /// Puts a part of the machine here. Hard links take no time, and no program can tell them from copies.
    fn install(&self, part: &str, name: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        Command::new("cp").arg("-alT").arg(self.machine.join(part)).arg(self.path(name)).done().exits(0);
    }

    /// Puts the null device's libraries whose names start with `start` into a folder.
    fn install_libraries(&self, start: &str, folder: &str) {
        for file in self.machine.join("device/lib").read_dir().unwrap().flatten() {
            let name = file.file_name().into_string().unwrap();
            if name.starts_with(start) {
                self.install(&format!("device/lib/{name}"), &format!("{folder}/{name}"));
            }
        }
    }

    /// NumPy and `onnxruntime-gpu`, for the Python in `folder`.
    fn install_packages(&self, folder: &str) {
        for part in ["packages", "device/runtime"] {
            self.install(part, &format!("{folder}/Lib/site-packages"));
        }
    }

    /// A Python in the folder `python`, and a virtual environment of it, with the packages, in `venv`.
    fn install_venv(&self) {
        self.install("python", "python");
        self.types(r"python\python.exe -m venv --without-pip venv").exits(0);
        self.install_packages("venv");
    }

    /// What pip's NVIDIA packages put into `venv`.
    fn install_nvidia_packages(&self) {
        for (start, package) in
            [("cudart", "cuda_runtime"), ("cublas", "cublas"), ("cufft", "cufft"), ("cudnn", "cudnn")]
        {
            self.install_libraries(start, &format!("venv/Lib/site-packages/nvidia/{package}/bin"));
        }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).stdin(Stdio::null());
        command.env("WINEPREFIX", self.machine.join("prefix")).env_remove("ORT_DYLIB_PATH");
        command.envs([("USER", "José"), ("LC_ALL", "C.UTF-8"), ("WINEDEBUG", "-all")]);
        // A program that crashes must end, and not wait in the debugger.
        command.env("WINEDLLOVERRIDES", "winedbg.exe=").envs(self.variables.iter().cloned());
        command
    }

    /// Types these lines into a new cmd.exe window. The exit code is the last one's.
    fn types(&self, lines: &str) -> Output {
        self.write("log", "");
        self.write("typed.bat", &format!("@echo off\n{lines}\nexit /b %ERRORLEVEL%\n").replace('\n', "\r\n"));
        let mut output = self.command("wine").args(["cmd", "/c", "typed.bat"]).done();
        // ONNX Runtime writes its log in UTF-16.
        output.stderr.retain(|letter| letter != '\0');
        output
    }

    /// The document of a command that must succeed.
    #[track_caller]
    fn json(&self, line: &str) -> Value {
        self.types(line).exits(0).json()
    }

    /// How often the device logged this during the last command.
    fn count(&self, event: &str) -> usize {
        null_device::count(&self.path("log"), event)
    }
}
