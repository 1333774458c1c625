//! The device paths, for real, on a software Vulkan device.

use crate::support::tools::lavapipe;
use crate::support::{Desk, each, holds, items, number, why_not};

fn desk() -> Option<Desk> {
    lavapipe().map(|()| Desk::new())
}

#[test]
fn a_device_gets_its_copies_caches_and_agreement_measured() {
    let Some(desk) = desk() else { return };
    let record =
        desk.json("conv.onnx --ep cpu,webgpu,webgpu:io=device --rounds 1 --shape x=1x3x32x32 --shape x=1x3x16x16");
    let [host_io, device_io] = [1, 2].map(|place| &record["candidates"][place]);
    for candidate in [host_io, device_io] {
        assert!(number(&candidate["placement"]["WebGpuExecutionProvider"]) >= 1.0);
        assert!(candidate["agreement"]["agrees"] == true && candidate["device"]["software"] == true);
        // Each has a private shader cache, which only its own first-ever start can have filled.
        assert!(
            number(&candidate["details"]["cache_bytes"]) > 0.0
                && number(&candidate["first_ever"]["first_run"]["ms"]) > 0.0
        );
    }
    for part in ["upload_ms", "compute_ms", "download_ms", "call_ms"] {
        assert!(items(&host_io["details"]["copies"][part]).iter().any(|ms| number(ms) > 0.0), "{part}");
    }
    // On a busy machine the parts may not add up.
    assert_eq!(host_io["copies"].is_null(), record["notes"].to_string().contains("do not add up"));
    assert_eq!([&host_io["setup"]["on_device"], &device_io["setup"]["on_device"]], [false, true]);
    holds(&record["notes"][0], "software device");
}

#[test]
fn a_provider_that_gets_no_nodes_has_failed() {
    let Some(desk) = desk() else { return };
    let record = desk.run("only-cpu.onnx --ep cpu,webgpu --rounds 1 --json").exits(3).json();
    let webgpu = &record["candidates"][1];
    assert!(webgpu["status"] == "failed" && items(&webgpu["rounds"]).is_empty() && webgpu["priming"].is_null());
    holds(&why_not(webgpu), "no nodes were placed on webgpu: cpu ran them all (Hardmax)");
}

#[test]
fn a_partial_placement_names_the_operators_left_behind() {
    let Some(desk) = desk() else { return };
    let record = desk.json("partly-cpu.onnx --ep webgpu --rounds 1 --shape x=1x3x16x16 --profile");
    let place = each(&record["findings"], "code").iter().position(|code| *code == "partial-placement").unwrap();
    holds(&record["findings"][place]["evidence"], "1 Hardmax on cpu, with 2 copy nodes");
}

#[test]
fn data_on_the_device_follows_each_new_image() {
    let Some(desk) = desk() else { return };
    for photo in ["tests/data/rocket.jpg", "models/chelsea.png", "tests/data/images/palette.png"] {
        desk.copy(photo, &format!("photos/{}", photo.replace('/', "-")));
    }
    for (model, option) in [("colours.onnx", "enableGraphCapture=1"), ("varying-output.onnx", "io=device")] {
        let record = desk.json(&format!("{model} --ep cpu,webgpu:{option} --image photos --rounds 1"));
        let webgpu = &record["candidates"][1];
        assert!(
            webgpu["setup"]["on_device"] == true && webgpu["agreement"]["agrees"] == true,
            "{}",
            webgpu["agreement"]
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_same_library_runs_as_any_plugin_would() {
    let Some(desk) = desk() else { return };
    desk.run("setup webgpu").exits(0);
    let library = "onnxruntime_ep_webgpu/libonnxruntime_providers_webgpu.so";
    std::fs::copy(crate::setup::cached("onnxruntime-ep-webgpu-0.4.0").join(library), desk.path("mine.so")).unwrap();
    let specs = "--ep cpu,plugin:library=mine.so,plugin:library=mine.so,io=device,plugin:library=mine.so,device_id=1";
    let record = desk.run(&format!("conv.onnx {specs} --shape x=1x3x16x16 --rounds 1 --json")).exits(3).json();
    let candidates = items(&record["candidates"]);
    assert_eq!(
        each(&record["candidates"], "name")[1..3],
        ["WebGpuExecutionProvider", "WebGpuExecutionProvider:io=device"]
    );
    for candidate in &candidates[1..3] {
        assert!(
            number(&candidate["placement"]["WebGpuExecutionProvider"]) >= 1.0
                && candidate["agreement"]["agrees"] == true
        );
        assert_eq!(candidate["device"]["software"], true);
    }
    holds(
        &why_not(&candidates[3]),
        "mine.so has no device number 1; give one of device_id=0 (WebGpuExecutionProvider on",
    );
    desk.run("conv.onnx --ep plugin:library=mine.so --runtime 1.23.2")
        .exits(3)
        .says("\"1.24.4\"; give a newer --runtime");
    desk.run("only-cpu.onnx --ep plugin:library=mine.so").exits(3).says("no nodes were placed");
}
