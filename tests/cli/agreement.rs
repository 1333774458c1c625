//! The check that candidates give the right outputs.

use serde_json::{Value, json};

use crate::support::{Desk, each, finding, holds, items, number};

fn agreeing(record: &Value) -> Vec<Option<bool>> {
    items(&record["candidates"]).iter().map(|candidate| candidate["agreement"]["agrees"].as_bool()).collect()
}

#[test]
fn a_candidate_with_other_outputs_is_flagged_everywhere() {
    let desk = Desk::new();
    let record = desk.json("conv.onnx --ep cpu --ep cpu:model=conv-other-weights.onnx,label=wrong --ep cpu:model=conv-nan.onnx,label=nan --rounds 1 --out out");
    assert_eq!(each(&record["findings"], "code")[..2], ["outputs-differ"; 2]);
    assert!(number(&record["candidates"][1]["agreement"]["max_rel_error"]) > 0.3);
    assert_eq!(record["candidates"][2]["agreement"]["non_finite"], 3 * 224 * 224);
    let excluded = serde_json::json!({"code": "excluded", "candidate": "wrong", "why": "outputs-differ"});
    assert!(record["decision"]["choice"] == "cpu" && record["decision"]["caveats"][0] == excluded);
    for file in ["report.html", "summary.md", "summary.csv"] {
        assert!(desk.read(&format!("out/{file}")).replace('\\', "").contains("outputs-differ"), "{file}");
    }
    let lenient = desk.json("conv.onnx --ep cpu,cpu:model=conv-other-weights.onnx --rounds 1 --tolerance 10");
    assert_eq!(lenient["candidates"][1]["agreement"]["agrees"], true);
}

#[test]
fn lost_scores_differ_at_the_widest_tolerance_and_half_precision_agrees() {
    let desk = Desk::new();
    let lost = desk.json("detector.onnx --ep cpu,cpu:model=detector-no-scores.onnx --rounds 1 --tolerance 30%");
    holds(&finding(&lost, "outputs-differ").unwrap()["message"], "100% in the small values of \"y\"");
    for export in ["fp16", "fp16-inside"] {
        let half = desk.json(&format!("detector.onnx --ep cpu,cpu:model=detector-{export}.onnx --rounds 1"));
        let half = &half["candidates"][1];
        assert!(
            half["setup"]["precision"] == "fp16" && (1e-4..1e-2).contains(&number(&half["agreement"]["max_rel_error"]))
        );
    }
}

#[test]
fn the_reference_is_the_soundest_candidate_in_any_order() {
    let desk = Desk::new();
    for (model, other, agrees) in
        [("conv", "conv-nan", false), ("conv", "conv-other-weights", false), ("conv", "quantised", true)]
    {
        let record = desk.json(&format!("{model}.onnx --ep cpu:model={other}.onnx --ep cpu --rounds 1"));
        assert_eq!(agreeing(&record), [Some(agrees), None], "{other}");
    }
    for (model, right, agrees) in [("conv-nan", "conv", false), ("detector-fp16", "detector", true)] {
        let record = desk.json(&format!("{model}.onnx --ep cpu --ep cpu:model={right}.onnx --rounds 1"));
        assert_eq!(agreeing(&record), [Some(agrees), None], "{model}");
    }
}

#[test]
fn nan_is_found_even_when_all_have_it() {
    let desk = Desk::new();
    assert!(finding(&desk.json("conv-nan.onnx --ep cpu --rounds 1"), "not-finite").is_some());
    let record = desk.json("conv-nan.onnx --ep cpu,cpu:opt=none --rounds 1");
    assert_eq!((&each(&record["findings"], "code")[..2], agreeing(&record)), (&["not-finite"; 2][..], vec![None; 2]));
    holds(&record["notes"][0], "not compared, because they hold NaN");
}

#[test]
fn only_the_random_outputs_are_left_out() {
    let desk = Desk::new();
    let record = desk.json("random.onnx --ep cpu,cpu:opt=none,cpu:model=random-other.onnx --rounds 1");
    assert_eq!(agreeing(&record), [None, Some(true), Some(false)]);
    assert_eq!(record["candidates"][1]["outputs"]["not_compared"], json!({"y": "random"}));
    assert_eq!(each(&record["findings"], "code").iter().filter(|code| **code == "random-outputs").count(), 1);
}

#[test]
fn empty_outputs_are_reported_and_never_agree() {
    let desk = Desk::new();
    let record = desk.json("detections.onnx --ep cpu,cpu:opt=none --rounds 1");
    assert!(finding(&record, "empty-output").is_some() && agreeing(&record) == [None; 2]);
    let record = desk.json("detections.onnx --ep cpu,cpu:opt=none --rounds 1 --input x=3");
    assert!(finding(&record, "empty-output").is_none() && agreeing(&record) == [None, Some(true)]);
}

#[test]
fn all_that_are_compared_get_the_same_inputs() {
    let desk = Desk::new();
    for (model, other) in [("colours", "colours-bare"), ("colours-bare", "colours"), ("conv", "colon-name")] {
        let record = desk.json(&format!("{model}.onnx --ep cpu,cpu:model={other}.onnx --rounds 1"));
        assert_eq!(record["candidates"][1]["agreement"]["max_abs_error"], 0.0, "{other}");
    }
    let fixed = desk.json("erf-between-any-size.onnx --ep cpu,cpu:model=erf-between.onnx --rounds 1");
    assert_eq!(agreeing(&fixed), [None, Some(true)]);
    let apart = desk.json("detector.onnx --ep cpu,cpu:model=detections.onnx --rounds 1");
    holds(&apart["notes"][0], "not compared, because its model cannot take the inputs");
}

#[test]
fn a_near_tie_is_not_counted_against_agreement() {
    let desk = Desk::new();
    image::GrayImage::from_pixel(20, 20, image::Luma([128])).save(desk.path("grey.png")).unwrap();
    let text = desk.run("colours.onnx --ep cpu,cpu:opt=none --rounds 1 --image grey.png --details").exits(0);
    assert!(!text.says("only near-ties").stdout.contains(" 0 of 1"));
}

#[test]
fn a_model_zoo_folder_gives_the_inputs_and_the_right_answer() {
    let desk = Desk::new();
    desk.copy("tests/data/models/loop.onnx", "zoo/model.onnx");
    for (set, file) in
        ["input_0", "input_1", "input_2", "input_3", "output_0"].iter().flat_map(|file| [(0, file), (1, file)])
    {
        desk.copy(&format!("tests/data/inputs/{file}.pb"), &format!("zoo/test_data_set_{set}/{file}.pb"));
    }
    let record = desk.json("zoo --ep cpu --rounds 1");
    let candidate = &record["candidates"][0];
    assert!(candidate["agreement"]["baseline"] == "the test data" && candidate["model"]["name"] == "zoo");
    assert!(agreeing(&record) == [Some(true)] && candidate["phases"]["new_shape"].is_null());
    // A gain of 2 in place of 1.
    desk.copy("tests/data/inputs/input_2.pb", "zoo/test_data_set_1/input_3.pb");
    let record = desk.json("zoo --ep cpu,cpu:opt=none --rounds 1");
    assert!(agreeing(&record) == [Some(false); 2] && record["candidates"][0]["agreement"]["max_abs_error"] == 8.0);
    assert_eq!(
        agreeing(&desk.run("zoo --ep cpu --rounds 1 --dim sequence=3 --json").exits(0).says("not used").json()),
        [None]
    );

    desk.copy("tests/data/models/text.onnx", "words/model.onnx");
    desk.copy("tests/data/inputs/text-in.pb", "words/test_data_set_0/input_0.pb");
    for (expected, agrees) in [("text-out", true), ("text-in", false)] {
        desk.copy(&format!("tests/data/inputs/{expected}.pb"), "words/test_data_set_0/output_0.pb");
        assert_eq!(agreeing(&desk.json("words --ep cpu --rounds 1")), [Some(agrees)]);
    }
}
