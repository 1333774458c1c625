//! Converted models, accuracy and `--max-drop`.

use serde_json::json;

use crate::support::{Desk, Done, each, finding, holds, number, why_not};

/// 40 images. `hues.onnx` is wrong on the 4 red ones among the green; `hues-other.onnx` also on 2 blue near-ties.
fn photos() -> Desk {
    let desk = Desk::new();
    let kinds = [
        ("red", 14, [200, 20, 20]),
        ("Lime_Green", 8, [20, 200, 20]),
        ("Lime_Green", 4, [200, 60, 20]),
        ("blue", 12, [20, 20, 200]),
        ("blue", 2, [200, 20, 205]),
    ];
    for (kind, (class, count, colour)) in kinds.into_iter().enumerate() {
        for number in 0..count {
            let file = desk.write(&format!("photos/{class}/{kind}-{number:02}.png"), "");
            image::RgbImage::from_pixel(4, 4, image::Rgb(colour)).save(file).unwrap();
        }
    }
    desk
}

#[test]
fn accuracy_counts_every_near_tie_and_max_drop_decides() {
    let desk = photos();
    desk.write("photos/red/cut.png", "not an image");
    desk.copy("tests/data/images/alpha.png", "photos/misc/alpha.png");
    let both = "hues.onnx --ep cpu,cpu:model=hues-other.onnx --image photos --rounds 1";
    let said = desk.run(&format!("{both} --max-drop 4% --json")).exits(0).says("cut.png");
    let strict = said.says("no label matches the folders").says("misc\":").json();
    let other = &strict["candidates"][1];
    assert_eq!(strict["candidates"][0]["accuracy"], json!({"images": 40, "top1": 0.9, "top5": 1.0}));
    assert_eq!(other["accuracy"], json!({"images": 40, "top1": 0.85, "top5": 1.0}));
    let quality = &other["quality"];
    assert!(quality["labels"] == json!({"lost": 2, "gained": 0}) && quality["loss"] == 0.05, "{quality}");
    assert_eq!(other["standing"], "loses-quality");
    holds(&strict["recommendation"], "Ship cpu: no other keeps its quality within 4%");
    holds(&finding(&strict, "accuracy-drop").unwrap()["message"], "loses 5.0% of top-1 accuracy on 40 images");

    let lenient = desk.json(&format!("{both} --max-drop 5% --out out"));
    let other = &lenient["candidates"][1];
    assert!(other["agreement"]["agrees"] == false && other["standing"] == "unproved");
    assert!(finding(&lenient, "outputs-differ").or(finding(&lenient, "accuracy-drop")).is_none());
    assert!(desk.read("out/summary.md").contains("| 85.0% | 100.0% | 5.0% (") && desk.path("out/ship.png").is_file());
    desk.run("hues.onnx --image photos --max-drop 150%").exits(2).says("100%");
    desk.run("hues.onnx --max-drop 1%").exits(2).says("give --image FOLDER");
}

#[cfg(unix)]
#[test]
fn a_linked_folder_counts_and_a_doubtful_one_is_named() {
    let desk = photos();
    std::fs::rename(desk.path("photos/blue"), desk.path("elsewhere")).unwrap();
    std::os::unix::fs::symlink(desk.path("elsewhere"), desk.path("photos/bleue\u{301}")).unwrap();
    desk.write("data.yaml", "path: x\nnames:\n  0: RED\n  1: Red\n  2: bleu\u{e9}\n");
    let said = desk.run("hues.onnx --ep cpu --image photos --labels data.yaml --rounds 1 --json").exits(0);
    let record = said.says("the folder \"red\" fits the classes 0 \"RED\" and 1 \"Red\"").json();
    assert_eq!(record["candidates"][0]["accuracy"], json!({"images": 28, "top1": 1.0, "top5": 1.0}));
}

#[test]
fn without_the_true_classes_a_changed_label_counts_as_lost() {
    let desk = photos();
    let both = "hues.onnx --ep cpu,cpu:model=hues-other.onnx --image photos --rounds 1 --max-drop 1% --json";
    for (labels, warning) in
        [("a\nb\nc", "no label matches the folders"), ("blue\nred\nlime green", "right on only 0%")]
    {
        desk.write("labels.txt", labels);
        let record = desk.run(&format!("{both} --labels labels.txt")).exits(0).says(warning).json();
        let quality = &record["candidates"][1]["quality"];
        assert!(quality["against_truth"] == false && quality["labels"]["lost"] == 2, "{quality}");
        assert_eq!(record["candidates"][1]["standing"], "loses-quality");
    }
}

#[test]
fn variants_are_made_once_judged_on_other_images_and_left_beside_the_report() {
    let desk = photos();
    let all = "hues.onnx --ep cpu,cpu:convert=int8,cpu:convert=fp16 --image photos --max-drop 1% --rounds 1 --json";
    let record = desk.run(&format!("{all} --out out")).exits(0).json();
    assert_eq!(each(&record["candidates"], "setup/precision"), ["fp32", "int8", "fp16"]);
    let int8 = &record["candidates"][1];
    assert_eq!(int8["model"]["conversion"]["calibration"], json!({"samples": 10, "of_images": true, "held_out": true}));
    // The two near-ties are bluer than any image that calibrated it, so it clips them.
    assert_eq!(
        [&int8["accuracy"]["images"], &int8["quality"]["samples"], &int8["quality"]["labels"]["lost"]],
        [40, 30, 2]
    );
    assert!(number(&int8["agreement"]["max_rel_error"]) > 0.0 && int8["agreement"]["labels"]["images"] == 30);

    // The file that is shipped is the one that was measured, and it still knows its labels.
    let file = format!("out/private/{}", int8["model"]["name"].as_str().unwrap());
    let again = format!("{file} --ep cpu,cpu:convert=fp16 --image photos --rounds 1 --json");
    let shipped = desk.run(&again).exits(3).json();
    assert_eq!(shipped["candidates"][0]["model"]["sha256"], int8["model"]["sha256"]);
    assert_eq!(shipped["candidates"][0]["accuracy"], int8["accuracy"]);
    holds(&why_not(&shipped["candidates"][1]), "is int8 already");

    // With no Python to be found, only the cache can serve; and other images are another variant.
    let without_python = |arguments: &str| desk.command(arguments).env("PATH", "").done();
    let one = "hues.onnx --ep cpu:convert=int8 --rounds 1 --json --image photos";
    assert_eq!(without_python(one).exits(0).json()["candidates"][0]["model"]["name"], int8["model"]["name"]);
    without_python(&format!("{one}/red")).exits(3).says("needs Python 3.10");
}

#[test]
fn int8_keeps_the_small_values_beside_a_transformers_outlier() {
    let record = Desk::new().json("outlier.onnx --ep cpu,cpu:convert=int8 --input 0.3 --rounds 1");
    let int8 = &record["candidates"][1];
    assert!(int8["setup"]["precision"] == "int8" && number(&int8["agreement"]["max_rel_error"]) < 0.01, "{int8}");
}

#[test]
fn a_transformer_gets_dynamic_int8_with_its_table_and_needs_no_samples() {
    let desk = Desk::new();
    let record = desk.json("transformer.onnx --ep cpu,cpu:convert=int8 --rounds 1");
    let [original, int8] = [0, 1].map(|place| &record["candidates"][place]);
    assert!(int8["model"]["conversion"]["dynamic"] == true && int8["standing"] == "not-judged", "{int8}");
    assert!(number(&int8["model"]["bytes"]) < 0.45 * number(&original["model"]["bytes"]));
    assert_eq!(int8["quality"]["not_judged"], "invented-inputs");
    desk.run("transformer.onnx --dim batch=1..8 --batch 1,2").exits(2).says("both --batch and --dim set");
}

#[test]
fn a_variant_that_fails_names_where_and_its_cure_is_measured() {
    let desk = Desk::new();
    let record = desk.json("overflows.onnx --ep cpu,cpu:convert=fp16 --input 0.5,0.75 --rounds 1");
    let departs = finding(&record, "departs").unwrap();
    holds(&departs["evidence"], "first grows at grow (Mul");
    let cure = departs["advice"].as_str().unwrap().split_once("epbench ").unwrap().1;
    let mixed = &desk.json(cure)["candidates"][2];
    assert!(mixed["setup"]["precision"] == "fp16" && mixed["standing"] == "agrees", "{mixed}");
    desk.run("overflows.onnx --ep cpu:convert=fp16,keep=grwo --input 0.5").exits(3).says("no such node");
}

#[test]
fn a_conversion_that_cannot_be_made_costs_one_row() {
    let desk = Desk::new();
    let specs = "cpu,cpu:convert=int8,cpu:convert=int8,model=unknown-op.onnx";
    let record = desk.run(&format!("conv.onnx --ep {specs} --rounds 1 --json")).exits(3).json();
    assert_eq!(each(&record["candidates"], "status"), ["measured", "failed", "failed"]);
    holds(&why_not(&record["candidates"][1]), "never on noise");
    let given = "--ep cpu:convert=int8 --input 0.5 --rounds 1";
    desk.run(&format!("unknown-op.onnx {given}")).exits(3).says("tools could not convert the model to int8");
    // As in Hugging Face's cache.
    #[cfg(unix)]
    {
        std::fs::rename(desk.path("external.bin"), desk.path("blob")).unwrap();
        std::os::unix::fs::symlink(desk.path("blob"), desk.path("external.bin")).unwrap();
    }
    desk.run(&format!("external.onnx {given} --ep cpu:convert=fp16"))
        .exits(0)
        .says("calibrated and judged on the same 1 input");
    desk.run("hues.onnx --ep cpu:convert=int8").exits(3).says("never on noise");
    desk.run("conv.onnx --ep cpu:convert=int4").exits(2).says("use fp32, fp16 or int8");
}
