//! What a model is fed, and what is said of it.

use serde_json::{Value, json};

use crate::support::{Desk, each, finding, holds, items};

fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{:117}\n", format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

fn inputs(desk: &Desk, arguments: &str) -> Value {
    desk.json(&format!("{arguments} --ep cpu --rounds 1"))["candidates"][0]["model"]["inputs"].take()
}

fn shapes(desk: &Desk, arguments: &str) -> Value {
    items(&inputs(desk, arguments)).iter().map(|input| input["shapes"].clone()).collect()
}

#[test]
fn impossible_shapes_are_refused_with_what_the_input_accepts() {
    let desk = Desk::new();
    for shape in ["x=1x4x8x8", "x=[3,8,8]", "x=99999x3x99999x99999", "y=1x3x8x8", "x=1x3x0x8", "depth=3"] {
        desk.run(&format!("conv.onnx --shape {shape}")).exits(2).says("\"x\"").says("[batch, 3, height, width]");
    }
    desk.run("conv.onnx --dim depth=3").exits(2).says("choose from batch, height and width");
    desk.run("conv.onnx --dim width=3 --shape 1x3x8x8").exits(2).says("width is 3 elsewhere");
}

#[test]
fn real_inputs_reach_the_model() {
    let desk = Desk::new();
    desk.write("ids.npy", npy("<i8", "1, 2", &[5i64, 7].map(i64::to_le_bytes).concat()));
    assert_eq!(shapes(&desk, "tokens.onnx --input input_ids=ids.npy"), json!([[[1, 2]], [[1, 2]]]));
    assert_eq!(shapes(&desk, "tokens.onnx --input input_ids=5,7,9"), json!([[[1, 3]], [[1, 3]]]));
    desk.write("ids.npy", npy("<i8", "1, 2", &[5i64, 4321].map(i64::to_le_bytes).concat()));
    for given in ["ids.npy", "5,4321"] {
        desk.run(&format!("tokens.onnx --ep cpu --input input_ids={given}"))
            .exits(3)
            .says("4321")
            .says("invented token_type_ids (1x2)");
    }
}

#[test]
fn only_invented_values_that_steer_the_work_are_reported() {
    let desk = Desk::new();
    let message = |arguments: &str| {
        let record = desk.json(&format!("{arguments} --ep cpu,cpu:opt=none --rounds 1"));
        assert!(each(&record["findings"], "code").iter().filter(|code| **code == "invented-input").count() < 2);
        finding(&record, "invented-input").map(|finding| finding["message"].clone())
    };
    let both = message("loop.onnx").unwrap();
    holds(&both, "invented steps=1 and speed=1. ");
    holds(&both, "--input steps=VALUE --input speed=VALUE.");
    holds(&message("loop.onnx --input steps=20").unwrap(), "invented speed=1. ");
    holds(&message("attention.onnx").unwrap(), "invented last=3 and all=4. ");
    for ordinary in
        ["loop.onnx --input steps=20 --input speed=0.5", "tokens.onnx", "conv.onnx", "types.onnx", "decoder.onnx"]
    {
        assert_eq!(message(ordinary), None, "{ordinary}");
    }
}

#[test]
fn a_decoders_sizes_stay_consistent() {
    let desk = Desk::new();
    for (flags, new, past) in [
        ("", 1, 128),
        ("--shape past_key=1x0x2", 128, 0),
        ("--dim past_sequence_length=0 --shape sequence_length=32", 32, 0),
        ("--shape attention_mask=1x201", 1, 200),
    ] {
        assert_eq!(
            shapes(&desk, &format!("decoder.onnx {flags}")),
            json!([[[1, new]], [[1, new + past]], [[1, past, 2]]])
        );
    }
}

#[test]
fn a_cache_that_grows_from_nothing_gets_one_token_a_call() {
    assert_eq!(
        shapes(&Desk::new(), "decoder.onnx --dim past_sequence_length=0..9")[1],
        json!([[1, 6], [1, 1], [1, 10]])
    );
}

#[test]
fn archives_folders_and_text_are_inputs() {
    let desk = Desk::new();
    desk.copy("tests/data/inputs/loop.npz", "samples/a.npz");
    assert_eq!(each(&inputs(&desk, "loop.onnx --input samples/a.npz"), "origin"), ["given"; 4]);
    desk.copy("tests/data/inputs/loop.npz", "samples/b.npz");
    assert_eq!(shapes(&desk, "loop.onnx --input samples")[0], json!([[2], [2]]));
    desk.write("named/steps.npy", npy("<f8", "1,", &3f64.to_le_bytes()));
    desk.copy("tests/data/inputs/input_0.pb", "named/input_0.pb");
    assert_eq!(each(&inputs(&desk, "loop.onnx --input named"), "origin"), ["given", "given", "steering", "invented"]);
    desk.copy("tests/data/inputs/text.npy", "text.npy");
    for (given, count) in [("text=a,b=c", 1), (r#"["a","b","c"]"#, 3), ("text.npy", 2)] {
        assert_eq!(shapes(&desk, &format!("text.onnx --input {given}")), json!([[[count]]]));
    }
}

#[test]
fn an_input_that_cannot_be_meant_is_refused() {
    let desk = Desk::new();
    let archive = std::fs::read(desk.copy("tests/data/inputs/loop.npz", "loop.npz")).unwrap();
    desk.write("cut.npz", &archive[..archive.len() / 2]);
    desk.write("notes/notes.pb", "not a tensor");
    for (arguments, cause) in [
        ("loop.onnx --input steps=1,2", "2 values do not fill"),
        ("loop.onnx --input input_ids=1.5", "whole numbers"),
        ("loop.onnx --input steps=absent.npy", "cannot read"),
        ("loop.onnx --input step=1", "has no input \"step\""),
        ("loop.onnx --input cut.npz", "truncated"),
        ("loop.onnx --input notes", "is not a .npy, .npz or .pb"),
        ("attention.onnx --input loop.npz", "nothing says which input"),
        ("loop.onnx --input loop.npz --dim sequence=1..9", "elsewhere"),
        ("conv.onnx --dim width=8..16 --concurrency 2", "one caller"),
        ("notes", "no .onnx file"),
    ] {
        desk.run(arguments).exits(2).says(cause);
    }
}

#[test]
fn every_candidate_gets_the_same_ever_changing_sizes() {
    let desk = Desk::new();
    for schedule in ["alternating", "sequential"] {
        let record = desk.json(&format!(
            "conv.onnx --ep cpu,cpu:opt=none --rounds 2 --dim height=8 --dim width=32..200:4 --schedule {schedule}"
        ));
        assert_eq!(each(&record["candidates"], "name"), ["cpu", "cpu:opt=none", "cpu padded", "cpu:opt=none padded"]);
        let sizes = |place: usize| -> Vec<u64> {
            let blocks = items(&record["candidates"][place]["rounds"]).iter().flat_map(|round| items(&round["blocks"]));
            let steady = blocks.filter(|block| block["kind"] == "steady");
            steady.flat_map(|block| items(&block["sizes"])).map(|sizes| sizes[0].as_u64().unwrap()).collect()
        };
        let drawn = sizes(0);
        assert!(drawn == sizes(1) && drawn.len() >= 16 && drawn.windows(2).all(|pair| pair[0] != pair[1]));
        assert!(drawn.iter().all(|size| (32..=200).contains(size) && size % 4 == 0));
        assert_eq!(record["candidates"][3]["model"]["inputs"][0]["shapes"], json!([[1, 3, 8, 200]]));
        assert_eq!(record["candidates"][3]["agreement"]["baseline"], "cpu padded");
    }
}
