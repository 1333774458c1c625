//! The device paths, for real, on a software Vulkan device.

use crate::support::tools::needed;
use crate::support::{Desk, each, holds, items, number};

fn desk() -> Option<Desk> {
    let lavapipe = std::env::var("VK_ICD_FILENAMES").ok().filter(|file| file.contains("lvp"));
    needed("Mesa's lavapipe 26, named by VK_ICD_FILENAMES", lavapipe).map(|_| Desk::new())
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
    assert_eq!([&host_io["on_device"], &device_io["on_device"]], [false, true]);
    holds(&record["notes"][0], "software device");
}

#[test]
fn a_provider_that_gets_no_nodes_has_failed() {
    let Some(desk) = desk() else { return };
    let record = desk.run("only-cpu.onnx --ep cpu,webgpu --rounds 1 --json").exits(3).json();
    let webgpu = &record["candidates"][1];
    assert!(webgpu["status"] == "failed" && items(&webgpu["rounds"]).is_empty() && webgpu["priming"].is_null());
    holds(&webgpu["reason"], "no nodes were placed on webgpu: cpu ran them all (Hardmax)");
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
        assert!(webgpu["on_device"] == true && webgpu["agreement"]["agrees"] == true, "{}", webgpu["agreement"]);
    }
}
