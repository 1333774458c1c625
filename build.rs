//! Builds the recorder's library, which epbench carries inside, and sets the code page of `epbench.exe`.

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

use embed_manifest::manifest::{ActiveCodePage, ExecutionLevel};
use embed_manifest::{embed_manifest, empty_manifest};

fn main() -> Result<(), Box<dyn Error>> {
    for input in ["build.rs", "recorder", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    println!("cargo::rustc-env=EPBENCH_RECORDER={}", build_recorder()?.display());
    if env::var_os("CARGO_CFG_WINDOWS").is_none() {
        return Ok(());
    }
    // TensorRT's provider opens its cache through the code page, which would garble a name such as José.
    let manifest = empty_manifest().active_code_page(ActiveCodePage::Utf8);
    Ok(embed_manifest(manifest.requested_execution_level(ExecutionLevel::AsInvoker))?)
}

/// Stable Cargo cannot hand one target's library to another, so a second Cargo builds it.
fn build_recorder() -> Result<PathBuf, Box<dyn Error>> {
    let target = env::var("TARGET")?;
    let package = PathBuf::from(env::var("OUT_DIR")?).join("recorder");
    let source = format!("{:?}", env::current_dir()?.join("recorder/lib.rs"));
    std::fs::create_dir_all(&package)?;
    std::fs::write(package.join("Cargo.toml"), include_str!("recorder/manifest.toml").replace("SOURCE", &source))?;
    write_lock(&package)?;

    let built = package.join("target");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["rustc", "--locked", "--release", "--target", &target]);
    cargo.arg("--manifest-path").arg(package.join("Cargo.toml"));
    // In the first Cargo's folders it would wait for their lock. Clippy sees this code as an example.
    cargo.env("CARGO_TARGET_DIR", &built).env("CARGO_BUILD_BUILD_DIR", &built).env_remove("RUSTC_WORKSPACE_WRAPPER");
    if !has_standard_library(&target)? {
        cargo.arg("-Zbuild-std");
    }
    let (file, flag) = match &env::var("CARGO_CFG_TARGET_OS")?[..] {
        // It must load in a program that has no Visual C++ runtime.
        "windows" => ("epbench_recorder.dll", "-Ctarget-feature=+crt-static"),
        "macos" => ("libepbench_recorder.dylib", "-Ctarget-feature=-crt-static"),
        _ => ("libepbench_recorder.so", "-Ctarget-feature=-crt-static"),
    };
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    let linker = env::var("RUSTC_LINKER").ok().map(|linker| format!("-Clinker={linker}"));
    let flags: Vec<_> = flags.split_terminator('\x1f').chain([flag]).chain(linker.as_deref()).collect();
    if cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")).status()?.success() {
        Ok(built.join(target).join("release").join(file))
    } else {
        Err("the recorder did not build".into())
    }
}

/// Gives the recorder the part of epbench's `Cargo.lock` that it uses. It fails if that would bring in any other code.
fn write_lock(package: &Path) -> Result<(), Box<dyn Error>> {
    let all = std::fs::read_to_string("Cargo.lock")?;
    let lock = package.join("Cargo.lock");
    std::fs::write(&lock, &all)?;

    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["update", "--workspace", "--offline", "--manifest-path"]).arg(package.join("Cargo.toml"));
    if !cargo.status()?.success() {
        return Err("the recorder's dependencies could not be resolved".into());
    }
    let used = std::fs::read_to_string(&lock)?;
    if used.lines().any(|line| line.starts_with("checksum") && !all.contains(line)) {
        return Err("recorder/manifest.toml needs a package that Cargo.lock lacks; add it to Cargo.toml too".into());
    }
    Ok(())
}

/// Without one, epbench itself is being built with `-Zbuild-std`.
fn has_standard_library(target: &str) -> Result<bool, Box<dyn Error>> {
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    let mut rustc = Command::new(env::var("RUSTC")?);
    let folder =
        rustc.args(flags.split_terminator('\x1f')).args(["--print=target-libdir", "--target", target]).output()?;
    Ok(PathBuf::from(String::from_utf8(folder.stdout)?.trim()).is_dir())
}
