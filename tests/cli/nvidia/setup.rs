//! What is fetched for which card. A stand-in for pip notes each package, and downloads nothing.

use std::os::unix::fs::PermissionsExt;

use super::Rig;
use crate::support::{Done, Output};

/// For every `onnxruntime-gpu` it unpacks the null device's runtime.
const PIP: &str = r#"#!/bin/sh
[ "$1" = --version ] && exit
while [ "$1" != --target ]; do shift; done
/bin/mkdir "$2"
read -r package hash <"$4"
echo "$package" >>fetched
case $package in onnxruntime-gpu*) /bin/cp -as "$RUNTIME/onnxruntime" "$2" ;; esac
"#;

impl Rig {
    /// The command's output, and the packages that it fetched.
    fn fetching(&self, arguments: &str) -> (Output, String) {
        std::fs::set_permissions(self.desk.write("bin/pip", PIP), PermissionsExt::from_mode(0o755)).unwrap();
        self.desk.write("fetched", "");
        let mut command = self.bare(arguments);
        command.env("EPBENCH_CACHE", self.desk.path("cache")).env("PATH", self.desk.path("bin"));
        (command.env("RUNTIME", self.folder.join("runtime")).done(), self.desk.read("fetched"))
    }
}

#[test]
fn the_card_chooses_the_wheel() {
    for (card, version) in [(89, "1.32.0"), (100, "1.26.0"), (70, "1.26.0")] {
        let Some(rig) = Rig::new(&format!("CUDA_CAPABILITY={card}")) else { return };
        let (_, fetched) = rig.fetching("setup cuda");
        assert!(fetched.starts_with(&format!("onnxruntime-gpu=={version}\n")), "{card}: {fetched}");
    }
}

#[test]
fn a_large_download_is_made_unasked_only_with_yes() {
    let Some(rig) = Rig::new("") else { return };
    assert_eq!(rig.fetching("conv.onnx --ep cuda --rounds 1").1, "");
    assert!(rig.fetching("conv.onnx --ep cuda --rounds 1 --yes").1.contains("nvidia-cudnn"));
}

#[test]
fn the_driver_chooses_tensorrt_rtxs_one_package() {
    for (driver, cuda) in [(13000, 13), (12080, 12)] {
        let Some(rig) = Rig::new(&format!("CUDA_DRIVER={driver} CUDA_DEVICES=2 CUDA_CAPABILITY=61,120")) else {
            return;
        };
        assert_eq!(rig.fetching("setup tensorrt-rtx").1, format!("onnxruntime-ep-nv-tensorrt-rtx-cu{cuda}==0.5.0\n"));
        rig.fetching("setup --remove tensorrt cuda").0.exits(0).says("nothing to remove");
        rig.fetching("setup --remove rtx").0.exits(0).says("Removed");
    }
}

#[test]
fn what_cannot_work_is_refused_before_any_download() {
    for (settings, arguments, said) in [
        ("CUDA_CAPABILITY=52", "setup cuda", "no ONNX Runtime package for this system has code for the Null device"),
        ("CUDA_CAPABILITY=61", "setup tensorrt", "TensorRT 10 does not support the Null device"),
        ("CUDA_CAPABILITY=70", "conv.onnx --ep tensorrt", "(compute capability 7.0); use cuda instead"),
        ("CUDA_CAPABILITY=70", "setup tensorrt --for runtime", "use cuda instead"),
        ("CUDA_CAPABILITY=100", "setup cuda --runtime 1.32.0", "onnxruntime-gpu 1.32.0 has no code for"),
        ("CUDA_CAPABILITY=61", "setup cuda --runtime 1.30.0", "CUDA 13 does not support"),
        ("CUDA_CAPABILITY=75", "setup tensorrt-rtx", "TensorRT-RTX does not support the Null device"),
        ("CUDA_CAPABILITY=90", "conv.onnx --ep tensorrt-rtx --runtime runtime", "RTX 30 or later, so use cuda"),
        ("CUDA_DRIVER=11080", "setup tensorrt-rtx", "update the driver to 525"),
        ("CUDA_DRIVER=12080", "setup cuda --runtime 1.32.0", "update the driver to 580"),
    ] {
        let Some(rig) = Rig::new(settings) else { return };
        std::os::unix::fs::symlink(rig.folder.join("runtime"), rig.desk.path("runtime")).unwrap();
        let (output, fetched) = rig.fetching(arguments);
        output.exits(3).says(said);
        assert_eq!(fetched, "", "{arguments}");
    }
    let Some(rig) = Rig::new("CUDA_CAPABILITY=100") else { return };
    rig.fetching("setup cuda --cuda 13").0.exits(0).says("warning: onnxruntime-gpu 1.32.0 has no code for");
}

#[test]
fn the_advised_setup_command_is_all_that_is_needed() {
    for (flags, advised) in [
        ("--ep cuda --runtime 1.20.2", "setup cuda --runtime 1.20.2"),
        ("--ep tensorrt:runtime=1.22", "setup tensorrt --runtime 1.22"),
        ("--ep cuda --cuda 12", "setup cuda --cuda 12"),
        ("--ep cuda:device_id=1", "setup cuda --cuda 12"),
    ] {
        let Some(rig) = Rig::new("CUDA_DEVICES=2 CUDA_CAPABILITY=89,61") else { return };
        let run = || rig.fetching(&format!("conv.onnx {flags} --rounds 1")).0;
        run().exits(3).says(&format!("was not measured. Run:\n    epbench {advised}\n"));
        rig.fetching(advised).0.exits(0);
        run().exits(0);
    }
}
