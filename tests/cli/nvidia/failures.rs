//! A provider that loads and then fails, and candidates that cannot share the card.

use std::process::Stdio;

use super::Rig;
use crate::support::{each, holds, items, opening, why_not};

#[test]
fn each_failure_gets_its_own_fix() {
    for (settings, arguments, status, said) in [
        ("CUDA_MEMORY_MB=4", "--ep cuda", "failed", "out of GPU memory"),
        ("CUDA_MEMORY_MB=4", "conv.onnx --ep tensorrt --batch 16", "failed", "out of GPU memory"),
        ("", "conv.onnx --ep cuda:gpu_mem_limit=100", "failed", "raise that limit"),
        ("CUDA_DEVICES=0", "conv.onnx --ep cuda", "unavailable", "CUDA finds no GPU"),
        ("CUDA_DEVICES=0", "conv.onnx --ep tensorrt:device_id=0", "unavailable", "CUDA finds no GPU"),
        ("CUDA_DRIVER=12080", "conv.onnx --ep cuda", "unavailable", "CUDA 13. Install NVIDIA's driver (580 or newer"),
        ("", "conv.onnx --ep cuda:device_id=3", "failed", "no GPU number 3; give one that CUDA has: device_id=0"),
        ("", "conv.onnx --ep cuda:use_tf33=1", "failed", "\"use_tf33\"; correct it in --ep"),
        ("", "conv.onnx --ep tensorrt:trt_max_workspace_size=much", "failed", "correct it in --ep"),
        ("", "partly-cpu.onnx --ep cuda:graph=1", "failed", "cannot be replayed as a graph"),
        ("TRT_UNSUPPORTED=Erf", "erf-between-any-size.onnx --ep tensorrt", "failed", "symbolic_shape_infer"),
        ("", "unknown-op.onnx --ep cuda", "failed", "export the model without that operator"),
        ("", "opset-99.onnx --ep cuda", "failed", "export the model again at an older opset"),
    ] {
        let Some(rig) = Rig::new(settings) else { return };
        let record = rig.run(&format!("{arguments} --json")).exits(3).json();
        let (candidate, verdict) = (&record["candidates"][0], opening(&record).to_string());
        assert_eq!(candidate["status"], status, "{arguments}");
        holds(&why_not(candidate), said);
        if record["machine"]["nvidia"]["card_present"] == true {
            holds(&record["recommendation"], said);
        }
        let all = format!("{} {verdict}", why_not(candidate));
        assert!(!all.contains("epbench setup") && all.contains("older opset") == said.contains("opset"), "{all}");
    }
}

#[test]
fn candidates_that_cannot_share_the_card_run_one_at_a_time() {
    let small = "CUDA_MEMORY_MB=500 CUDA_CONTEXT_MB=300";
    // With their memory known beforehand, no start is wasted.
    for (settings, said, contexts) in [
        (small.to_owned(), "do not fit in memory together", 8),
        (format!("{small} CUDA_WDDM=1"), "do not fit in memory together", 10),
        ("CUDA_EXCLUSIVE=1".to_owned(), "exclusive-process mode", 9),
    ] {
        let Some(rig) = Rig::new(&settings) else { return };
        let record = rig.json("conv.onnx --ep cpu,cuda,tensorrt --rounds 2");
        assert_eq!(record["settings"]["schedule"], "sequential", "{settings}");
        assert!(items(&record["candidates"]).iter().all(|candidate| items(&candidate["rounds"]).len() == 2));
        holds(&record["warnings"][0], said);
        assert_eq!(rig.count("context"), contexts, "{settings}");
    }
}

#[test]
fn another_program_on_the_card_is_reported() {
    for exclusive in [false, true] {
        let Some(rig) = Rig::new(&format!("CUDA_EXCLUSIVE={}", u8::from(exclusive))) else { return };
        // Its context is logged once it holds the card, and its first convolution never ends.
        let mut other = rig.command("conv.onnx --ep cuda");
        let mut other = other.env("NULL_CUDA_PLAN_MS", "600000").stdout(Stdio::null()).spawn().unwrap();
        while rig.count("context") == 0 && other.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        let record = rig.run("conv.onnx --ep cuda --rounds 1 --json").json();
        other.kill().unwrap();
        other.wait().unwrap();
        if exclusive {
            holds(&why_not(&record["candidates"][0]), "another program has it in exclusive-process mode")
        } else {
            assert!(each(&record["findings"], "code").contains(&"gpu-shared"), "{}", record["findings"])
        }
    }
}
