//! TensorRT-RTX's real plugin, as far as it goes with no GPU: up to where TensorRT itself needs a real driver.

use std::path::PathBuf;
use std::process::Command;

use super::Rig;
use crate::loaders::errors;
use crate::setup::cached;
use crate::support::native::LINUX;
use crate::support::{Done, holds, why_not};

const MODULE: &str = "onnxruntime_ep_nv_tensorrt_rtx";

/// Shows a process the desk's `sys/class/drm` in place of the system's, where the runtime looks for cards.
const LISTING: &str = r#"#define _GNU_SOURCE
    #include <dlfcn.h>
    #include <string.h>
    static const char *moved(const char *path) { return path && !strncmp(path, "/sys/class/drm", 14) ? path + 1 : path; }
    #define NEXT(name) ((long (*)())dlsym(RTLD_NEXT, #name))
    #define FIRST(name) long name(char *path, long a, long b) { return NEXT(name)(moved(path), a, b); }
    #define SECOND(name) long name(long a, char *path, long b, long c) { return NEXT(name)(a, moved(path), b, c); }
    FIRST(stat) FIRST(lstat) FIRST(realpath) FIRST(opendir) FIRST(fopen64) SECOND(openat)
    long __xstat(int version, char *path, long about) { return stat(path, about, 0); }
    long __lxstat(int version, char *path, long about) { return lstat(path, about, 0); }"#;

impl Rig {
    /// The fetched package's folder of libraries.
    fn plugin(&self) -> PathBuf {
        self.desk.run("setup tensorrt-rtx --cuda 13").exits(0).says(MODULE);
        cached("onnxruntime-ep-nv-tensorrt-rtx-cu13-0.5.0").join(MODULE)
    }

    /// With the null device before the plugin's own CUDA runtime, and the system listing its card.
    fn listed(&self, arguments: &str) -> Command {
        self.desk.write("sys/0000:01:00.0/vendor", "0x10de");
        self.desk.write("sys/0000:01:00.0/device", "0x1");
        std::fs::create_dir_all(self.desk.path("sys/class/drm/card0")).unwrap();
        let _ = std::os::unix::fs::symlink("../../../0000:01:00.0", self.desk.path("sys/class/drm/card0/device"));
        let mut command = self.bare(arguments);
        command.arg("--lib-dir").arg(self.folder.join("lib"));
        command.env("LD_PRELOAD", self.desk.compile(LINUX, "listing.so", LISTING, "-w -std=gnu11 -ldl"));
        command
    }
}

#[test]
fn the_plugin_loads_with_its_own_libraries_and_finds_no_card() {
    let Some(rig) = Rig::new("") else { return };
    rig.plugin();
    let record = rig.bare("conv.onnx --ep tensorrt-rtx --json").done().exits(3).json();
    let candidate = &record["candidates"][0];
    assert!(candidate["status"] == "unavailable" && candidate["failure"]["code"] == "no-device", "{candidate}");
    holds(&why_not(candidate), "tensorrt-rtx loaded, and found no device; it needs a GeForce RTX 30 or later");
    rig.bare("conv.onnx --ep tensorrt-rtx --runtime 1.20.1").done().exits(3).says("from 1.24");
}

#[test]
fn it_takes_epbenchs_options_and_tunes_and_begins_to_build() {
    let Some(rig) = Rig::new("") else { return };
    let library = rig.plugin().join("libonnxruntime_providers_nv_tensorrt_rtx.so");
    let specs = format!("--ep rtx:saved=1 --ep rtx:nv_foo=1 --ep plugin:library={}", library.display());
    let knobs = "--ep rtx:graph=1,nv_persistent_context_memory=1";
    let shapes = "--shape x=1x3x8x8 --shape x=1x3x16x16";
    let record = rig.listed(&format!("conv.onnx {specs} {knobs} {shapes} --json")).done().exits(3).json();
    let candidates = &record["candidates"];
    for place in [0, 2, 3] {
        holds(&why_not(&candidates[place]), "Failed to create serialized engine");
        assert_eq!(candidates[place]["device"]["name"], "Null device 0 (not a GPU)");
    }
    holds(&why_not(&candidates[1]), "tensorrt-rtx refused an option");
    assert_eq!(candidates[2]["name"], "NvTensorRTRTXExecutionProvider");
}

#[test]
fn told_which_card_it_builds_a_real_engine_with_profiles_in_epbenchs_form() {
    let Some(rig) = Rig::new("") else { return };
    rig.plugin();
    // Given by hand, because epbench takes its own back when a first session fails.
    let profiles = ["min", "opt", "max"].map(|bound| format!("nv_profile_{bound}_shapes=x:1x3x8x8")).join(",");
    let specs = format!("--ep rtx:nv_target_sm=sm89,{profiles} --ep rtx:nv_target_sm=sm89");
    let record = rig.listed(&format!("conv.onnx {specs} --shape x=1x3x8x8 --json")).done().exits(3).json();
    for (place, is_implicit) in [(0, false), (1, true)] {
        let candidate = &record["candidates"][place];
        holds(&why_not(candidate), "failed to deserialize engine");
        assert_eq!(candidate["log"].to_string().contains("No explicit optimization profile"), is_implicit);
    }
}

#[test]
fn the_doctor_finds_the_link_that_its_package_leaves_out() {
    let Some(rig) = Rig::new("") else { return };
    rig.desk.run("setup cpu").exits(0);
    let copy = |from: PathBuf, to: &str| {
        std::fs::create_dir_all(rig.desk.path(to)).unwrap();
        let files = from.read_dir().unwrap().flatten().filter(|file| file.file_type().unwrap().is_file());
        files.for_each(|file| {
            std::os::unix::fs::symlink(file.path(), rig.desk.path(to).join(file.file_name())).unwrap()
        });
    };
    copy(cached("onnxruntime-1.32.0").join("onnxruntime/capi"), "packages/onnxruntime/capi");
    copy(rig.plugin(), &format!("packages/{MODULE}"));
    rig.desk.driver(13000);
    let diagnosis = rig.desk.run("doctor packages --no-probe --lib-dir driver --json").exits(1).json();
    assert_eq!(diagnosis["runtimes"][0]["providers"][0], "tensorrt-rtx");
    // That stand-in for the driver has no NVML, and a card of compute capability 8.8.
    assert_eq!(
        errors(&diagnosis),
        ["missing-library libcudart.so.13", "driver libnvidia-ml.so.1", "gpu-architecture "]
    );
    holds(&diagnosis["findings"][0]["fix"], "ln -s libcudart.so.13.4.36 ");
}

#[test]
fn the_doctor_probes_it_beside_an_applications_runtime() {
    let Some(rig) = Rig::new("") else { return };
    rig.desk.run("setup cpu").exits(0);
    let runtime = cached("onnxruntime-1.32.0").join("onnxruntime/capi/libonnxruntime.so.1.32.0");
    let (folder, plugin) = (rig.plugin(), "libonnxruntime_providers_nv_tensorrt_rtx.so");
    std::fs::create_dir(rig.desk.path("app")).unwrap();
    std::os::unix::fs::symlink(runtime, rig.desk.path("app/libonnxruntime.so")).unwrap();
    std::os::unix::fs::symlink(folder.join(plugin), rig.desk.path("app").join(plugin)).unwrap();
    let diagnosis = rig.bare("doctor app --json --lib-dir").arg(folder).done().exits(1).json();
    assert_eq!(diagnosis["runtimes"][0]["probes"][1]["provider"], "tensorrt-rtx");
    holds(&diagnosis["findings"][0]["message"], "loaded, and found no device");
}
