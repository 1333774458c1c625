//! What CUDA does, and TensorRT with it.

use super::{Rig, finding, least};
use crate::support::{Done, each, holds, in_repository, items, number};

/// The bus at which an image of 1x3x224x224 floats takes 20 ms.
const SLOW_BUS: &str = "CUDA_BUS_GB_S=0.0301056";

#[test]
fn the_default_run_measures_all_three_providers_on_a_photo() {
    let Some(rig) = Rig::new("CUDA_CONTEXT_MS=200 CUDA_PLAN_MS=15") else { return };
    rig.desk.copy("tests/data/rocket.jpg", "rocket.jpg");
    let record = rig.json("--image rocket.jpg --rounds 3 --out out");
    assert_eq!(each(&record["candidates"], "name"), ["cpu", "cuda", "tensorrt"]);
    let (cuda, tensorrt) = (&record["candidates"][1], &record["candidates"][2]);
    for (gpu, provider) in [(cuda, "CUDAExecutionProvider"), (tensorrt, "TensorrtExecutionProvider")] {
        assert_eq!(gpu["placement"].as_object().unwrap().keys().collect::<Vec<_>>(), [provider]);
        assert_eq!((items(&gpu["rounds"]).len(), gpu["setup"]["precision"].as_str()), (3, Some("tf32")));
        assert!(number(&gpu["phases"]["provider"]["ms"]) >= 200.0 && number(&gpu["phases"]["decode"]["ms"]) > 0.0);
        // The device computes nothing, and that must not pass for an answer.
        assert_eq!(gpu["agreement"]["agrees"], false);
        let state = &gpu["details"]["gpu"];
        assert!(state["power_state"] == 0 && state["other_processes"] == 0, "{state}");
        assert!(number(&state["peak_memory_bytes"]) >= 602_112.0);
    }
    assert!(number(&cuda["phases"]["first_run"]["ms"]) >= 26.0 * 15.0);
    assert!(number(&tensorrt["phases"]["steady"]["ms"]) >= 0.15 + 0.27);
    let gpu = &record["machine"]["nvidia"]["gpus"][0];
    assert!(gpu["memory_bytes"] == 8u64 << 30 && gpu["idle"]["power_state"] == 8, "{gpu}");
    rig.desk.run("report out").exits(0).says("cuda and tensorrt ran on Null device 0 (not a GPU)");
    let page = rig.desk.read("out/report.html");
    assert!(page.split("<figure").all(|part| part.contains("Null device")), "a chart does not name its device");
}

#[test]
fn each_copy_is_waited_for_and_belongs_to_the_first_shape() {
    let Some(rig) = Rig::new(SLOW_BUS) else { return };
    let record = rig.json("conv.onnx --ep cuda,tensorrt --rounds 1 --shape 1x3x224x224 --shape 1x3x8x8 --out out");
    for candidate in items(&record["candidates"]) {
        let timed = &candidate["details"]["copies"];
        // Each sample has had the time of an idle wait taken off.
        let typical = |part: &str| items(&timed[part]).iter().filter(|&ms| number(ms) >= 19.0).count();
        assert!(2 * typical("upload_ms") > items(&timed["upload_ms"]).len(), "{timed}");
        assert!(least(&timed["download_ms"]) >= 20.0 && least(&timed["compute_ms"]) < 19.0, "{timed}");
        assert_eq!(candidate["copies"].is_null(), candidate["copies_shape"].is_null());
    }
    // With the device's own times, whatever else this machine was doing.
    let mut exact = record.clone();
    exact["candidates"][0]["details"]["copies"] =
        serde_json::json!({"upload_ms": [20], "compute_ms": [0.01], "download_ms": [20], "call_ms": [40.01]});
    rig.desk.write("exact.json", exact.to_string());
    let said = rig.desk.run("report exact.json --details").exits(0).says("\ncuda with 1x3x224x224  ");
    said.says("A call with 1x3x224x224 spends 20.0 ms on upload");
}

#[test]
fn an_output_that_the_cpu_makes_gets_no_split_and_no_advice_to_keep_it_on_the_device() {
    let Some(rig) = Rig::new(SLOW_BUS) else { return };
    let record = rig.json("partly-cpu.onnx --ep cuda --rounds 1");
    assert!(record["candidates"][0]["copies"].is_null() && finding(&record, "copy-bound").is_none());
    holds(&record["notes"][0], "they do not add up");
    holds(&finding(&record, "partial-placement").unwrap()["evidence"], "1 of its 2 nodes ran elsewhere: 1 Hardmax");
}

#[test]
fn data_on_the_device_leaves_out_the_copies_and_waits_for_the_kernels() {
    let Some(rig) = Rig::new(&format!("{SLOW_BUS} CUDA_KERNEL_US=2000")) else { return };
    let specs = "cuda:io=device,cuda:graph=1,tensorrt:io=device,tensorrt:graph=1";
    let record = rig.json(&format!("conv.onnx --ep {specs} --rounds 1"));
    for candidate in items(&record["candidates"]) {
        let steady = items(&candidate["rounds"][0]["blocks"]).iter().filter(|block| block["kind"] == "steady");
        let fastest = steady.map(|block| least(&block["ms"])).fold(f64::MAX, f64::min);
        assert!((2.0..20.0).contains(&fastest), "{}: {fastest}", candidate["name"]);
        assert!(candidate["setup"]["on_device"] == true && candidate["copies"].is_null());
    }
    // Of each graph: the first-ever start, its second session, the placement check and the round.
    assert_eq!(rig.count("capture"), 8);
}

#[test]
fn a_graph_gives_each_image_its_own_label() {
    let Some(rig) = Rig::new("") else { return };
    for (name, colour) in
        [("a.png", [0, 0, 255]), ("b.png", [0, 255, 0]), ("c.png", [255, 0, 0]), ("d.png", [0, 0, 99])]
    {
        let path = rig.desk.write(&format!("images/{name}"), "");
        image::RgbImage::from_pixel(4, 4, image::Rgb(colour)).save(path).unwrap();
    }
    for spec in ["cuda", "cuda:io=device", "cuda:graph=1"] {
        let answer = rig.json(&format!("classify one-pixel.onnx images --ep {spec}"));
        let labels: Vec<_> = items(&answer["images"]).iter().map(|image| &image["top"][0]["label"]).collect();
        assert_eq!(labels, ["blue", "green", "red", "blue"], "{spec}");
    }
    assert_eq!(rig.count("capture"), 1);
    let graph = &rig.json("one-pixel.onnx --ep cpu,cuda:graph=1 --image images --rounds 1")["candidates"][1];
    assert!(graph["agreement"]["max_abs_error"] == 0.0 && graph["agreement"]["labels"]["top1_same"] == 4, "{graph}");
    assert!(!items(&graph["rounds"][0]["images"]).is_empty());
}

#[test]
fn an_output_on_the_device_may_change_its_size() {
    let Some(rig) = Rig::new("") else { return };
    let images = in_repository("tests/data/images");
    let mut command = rig.command("varying-output.onnx --ep cpu,cuda:io=device --rounds 1 --json");
    let record = command.arg("--image").arg(images).done().exits(0).json();
    let agreement = &record["candidates"][1]["agreement"];
    assert!(agreement["baseline"] == "cpu" && agreement["mismatch"].is_null(), "{agreement}");
}

#[test]
fn a_graph_says_why_its_operators_have_no_times() {
    let Some(rig) = Rig::new("") else { return };
    let record = rig.json("conv.onnx --ep cuda,cuda:graph=1 --profile --rounds 1");
    let [plain, graph] = [0, 1].map(|place| &record["candidates"][place]["operators"][0]);
    assert!(number(&plain["ms"]) > 0.0 && graph["op"] == "Conv" && graph["ms"].is_null(), "{graph}");
    let said = items(&record["notes"]).iter().filter_map(|note| note.as_str()?.split_once(": no operator has a time"));
    assert_eq!(said.map(|(names, _)| names).collect::<Vec<_>>(), ["cuda:graph=1"]);
}

#[test]
fn a_nodes_time_is_its_work_and_the_timed_calls_still_queue_theirs() {
    let Some(rig) = Rig::new("CUDA_KERNEL_US=5000") else { return };
    let record = rig.json("erf-between.onnx --ep cuda,tensorrt --profile --rounds 1");
    let [cuda, tensorrt] = [0, 1].map(|place| &record["candidates"][place]);
    assert_eq!(each(&cuda["operators"], "op"), ["Conv", "Erf"]);
    for (operator, known_ms) in items(&cuda["operators"]).iter().zip([10.0, 5.0]) {
        assert!(number(&operator["ms"]) >= known_ms, "{operator}");
    }
    assert!(cuda["details"]["floors"]["hidden"].is_null() && cuda["setup"]["variables"].is_null(), "{}", cuda["setup"]);
    assert_eq!(tensorrt["details"]["floors"]["hidden"], "compiled");
}

#[test]
fn a_profile_says_why_nodes_are_left_on_the_cpu() {
    let Some(rig) = Rig::new("") else { return };
    for (model, why) in [
        ("partly-cpu", "has no kernel for Hardmax of float32 at opset 13. They take"),
        ("computes-a-shape", "The runtime leaves 1 shape calculation on the CPU on purpose."),
    ] {
        let record = rig.json(&format!("{model}.onnx --ep cuda --profile --rounds 1"));
        let evidence = &finding(&record, "partial-placement").unwrap()["evidence"];
        holds(evidence, why);
        assert_eq!(evidence.as_str().unwrap().contains("the copies around them"), model == "partly-cpu", "{evidence}");
    }
}

#[test]
fn each_new_shape_pays_for_its_convolution() {
    let Some(rig) = Rig::new("CUDA_PLAN_MS=100") else { return };
    let record = rig.json("conv.onnx --ep cuda --rounds 1 --shape 1x3x16x16 --shape 1x3x8x8");
    assert!(number(&record["candidates"][0]["phases"]["new_shape"]["ms"]) >= 100.0);
    holds(&finding(&record, "shape-change").unwrap()["advice"], "cudnn_conv_algo_search");
}

#[test]
fn a_second_card_holds_all_the_data() {
    let Some(rig) = Rig::new("CUDA_DEVICES=2 CUDA_CAPABILITY=89,75") else { return };
    let specs = "cuda:device_id=1,cuda:device_id=1,graph=1,tensorrt:device_id=1,io=device";
    let record = rig.json(&format!("conv.onnx --ep {specs} --rounds 1"));
    for candidate in items(&record["candidates"]) {
        assert!(
            candidate["device"]["name"] == "Null device 1 (not a GPU)" && candidate["setup"]["precision"] == "fp32"
        );
        assert!(number(&candidate["details"]["gpu"]["peak_memory_bytes"]) > 0.0);
    }
    // In each process the runtime itself allocates one byte on the first card, as it registers the provider.
    assert_eq!([rig.count("context 1"), rig.count("allocate 0")], [9, 9]);
}

#[test]
fn concurrent_callers_share_the_card() {
    let Some(rig) = Rig::new("CUDA_KERNEL_US=2000") else { return };
    let record = rig.json("conv.onnx --ep cuda,tensorrt:io=device --concurrency 2 --shape 1x3x8x8 --rounds 1");
    for candidate in items(&record["candidates"]) {
        // Kernels run one after another.
        assert!(number(&candidate["latency"]["per_second"]) <= 500.0, "{}", candidate["latency"]);
    }
}

#[test]
fn tune_skips_a_graph_for_several_callers() {
    let Some(rig) = Rig::new("") else { return };
    let fixed = "cudnn_conv_algo_search=HEURISTIC,tf32=1,prefer_nhwc=0";
    let specs =
        format!("--ep cuda:graph=1,{fixed} --ep cpu:threads=1,spin=0,opt=all --goal throughput --tolerance 1e30");
    for callers in ["", "--concurrency 2,1"] {
        let tuning = rig.json(&format!("tune conv.onnx {specs} --shape 1x3x8x8 --budget 1s {callers}"));
        let names = each(&tuning["tuning"]["trials"], "name");
        let tried =
            |graph, two| names.iter().any(|name| (name.contains("graph"), name.contains("callers=2")) == (graph, two));
        assert!(tried(true, false) && tried(false, true) && !tried(true, true), "{names:?}");
    }
    rig.run("tune conv.onnx --ep cuda:graph=1 --concurrency 2").exits(2).says("or --concurrency");
}

#[test]
fn tune_tries_every_setting_and_charges_a_graph_its_copies() {
    let Some(rig) = Rig::new("CUDA_BUS_GB_S=0.602112") else { return };
    let tuning = rig.json("tune conv.onnx --ep cuda,tensorrt --budget 25s --tolerance 1e30");
    let trials: Vec<_> =
        items(&tuning["tuning"]["trials"]).iter().filter(|trial| trial["stage"] == "one change").collect();
    assert_eq!(trials.len(), 10, "{tuning}");
    // Each copy takes a millisecond.
    assert!(trials.iter().all(|trial| trial["reason"].is_null() && number(&trial["ms"]) >= 1.9), "{tuning}");
}

#[test]
fn the_doctors_probe_runs_on_both() {
    let Some(rig) = Rig::new("") else { return };
    let mut doctor = rig.bare("doctor --json");
    doctor.env("NULL_CUDA_LOG", rig.desk.path("log"));
    let diagnosis = doctor.arg(rig.folder.join("runtime")).arg("--lib-dir").arg(rig.folder.join("lib")).done();
    let probes = &diagnosis.exits(0).json()["runtimes"][0]["probes"];
    assert_eq!(each(probes, "provider"), ["cpu", "cuda", "tensorrt"]);
    assert!(items(probes).iter().all(|probe| probe["ran"] == true), "{probes}");
    assert_eq!([rig.count("plan"), rig.count("build")], [1, 1]);
}

#[test]
fn a_size_for_each_call_costs_a_plan_for_each_and_padding_does_not() {
    let Some(rig) = Rig::new("CUDA_PLAN_MS=60") else { return };
    let record = rig.json("conv.onnx --ep cpu,cuda --dim height=8 --dim width=16..64 --rounds 4 --tolerance 200%");
    let steady = |place: usize| number(&record["candidates"][place]["phases"]["steady"]["ms"]);
    assert!(steady(1) >= 60.0 && record["comparisons"][0]["steady"]["speedup"].as_f64() < Some(1.0));
    // Eight steady calls a round, and a few more at the sizes that they are held against.
    assert!((4 * 8..4 * 8 + 40).contains(&rig.count("plan")), "{}", rig.count("plan"));
    assert!(
        record["decision"]["choice"] != "cuda padded" && !record["decision"]["steps"].to_string().contains("padded")
    );
    assert!(record["notes"].to_string().contains("Padded rows have width=64."));
    holds(&finding(&record, "shape-change").unwrap()["evidence"], "when its size is new");
}

#[test]
fn callers_that_share_a_session_load_its_engine_once() {
    let Some(rig) = Rig::new("") else { return };
    let loads = |flag: &str| {
        rig.json(&format!("conv.onnx --ep tensorrt --shape 1x3x8x8 --concurrency 3 --rounds 1 {flag}"));
        rig.count("load")
    };
    // The first-ever start and the round each have two sessions fewer.
    assert_eq!(loads("") - loads("--shared-session"), 4);
}
