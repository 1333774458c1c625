//! The measure of each kind of output, and the gates that rest on it.

use serde_json::{Value, json};

use crate::support::{Desk, finding, holds, number};

const EMBEDDERS: &str = "embedder.onnx --ep cpu:label=old --ep cpu:label=new,model=embedder-rough.onnx";

/// Each sentence is one of the embedders' words. The first word also pads.
fn with_sentences(words: std::ops::Range<usize>) -> Desk {
    let desk = Desk::new();
    let vocabulary: serde_json::Map<_, _> = (0..20).map(|word| (format!("w{word}"), json!(word))).collect();
    let tokenizer = json!({
        "version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "w0"},
    });
    desk.write("tokenizer.json", tokenizer.to_string());
    desk.write("text.txt", words.map(|word| format!("w{word}\r\n\r\n")).collect::<String>());
    desk
}

fn second(record: &Value) -> (&str, &Value) {
    let candidate = &record["candidates"][1];
    (candidate["standing"].as_str().unwrap(), &candidate["quality"])
}

#[test]
fn embeddings_are_judged_by_their_neighbours_on_every_sentence_and_without_the_padding() {
    let desk = with_sentences(0..18);
    for padding in ["", "--dim length=5 --batch 2"] {
        let record = desk.json(&format!("{EMBEDDERS} --text text.txt --rounds 1 --max-drop 5% {padding}"));
        let (standing, quality) = second(&record);
        assert!(standing == "loses-quality" && quality["kind"] == "embedding" && quality["samples"] == 18, "{quality}");
        // The third word moves by 0.24: it and the second now choose each other, and the fourth loses it.
        assert!((number(&quality["loss"]) - 3.0 / 18.0).abs() < 1e-9, "{quality}");
        assert!((number(&quality["embeddings"]["worst_cosine"]) - 0.24f64.cos()).abs() < 1e-3, "{quality}");
        holds(&record["recommendation"], "Ship old");
        holds(&record["reasons"].to_string().into(), "are embeddings. If they are not, give --kind");
    }
}

#[test]
fn a_long_file_is_used_whole_unless_its_first_part_shows_a_large_loss() {
    let desk = with_sentences(0..20);
    desk.write(
        "text.txt",
        (0..4000).map(|line| format!("w{}\n", if line < 2000 { 3 + line / 200 } else { 2 })).collect::<String>(),
    );
    let judge = |drop: &str| desk.json(&format!("{EMBEDDERS} --text text.txt --rounds 1 --max-drop {drop}"));

    // The one word that moves fills the second half of the file.
    let loss = (1.0 - 0.24f64.cos()) / 2.0;
    for (drop, standing, samples) in [("0.1%", "loses-quality", 2000), ("5%", "keeps-quality", 4000)] {
        let record = judge(drop);
        let (found, quality) = second(&record);
        assert!(found == standing && quality["samples"] == samples, "{found}: {quality}");
        assert!((number(&quality["loss"]) / loss - 1.0).abs() < 0.15, "{quality}");
        assert_eq!(record["warnings"].to_string().contains("on 2,000 of its 4,000 samples"), samples == 2000);
    }
}

#[test]
fn a_lower_precision_passes_a_strict_gate_only_by_a_measure_or_by_the_users_tolerance() {
    let desk = with_sentences(3..20);
    let gate = |flags: &str, exit| {
        let command = format!("{EMBEDDERS} --max-slowdown 10000% --strict --rounds 3 --json {flags}");
        desk.run(&command).exits(exit).json()["gate"].clone()
    };
    holds(&gate("--text text.txt --kind other", 1)["not_judged"][0], "new: quality not judged. Its error is ");
    holds(&gate("--text text.txt", 1)["not_judged"][0], "17 samples cannot prove that new loses at most 1%. About 276");
    holds(
        &gate("--text text.txt --max-drop 20%", 0)["passed"][0],
        "0.0% of the nearest neighbours of 17 samples (0.0% to 14.6%)",
    );
    holds(&gate("--text text.txt --tolerance 1%", 0)["passed"][0], "new gives outputs within 0.");

    for (model, out) in [("embedder", "old"), ("embedder-rough", "new")] {
        desk.run(&format!("{model}.onnx --ep cpu --text text.txt --rounds 1 --out {out}")).exits(0);
    }
    desk.run("diff old new --gate outputs --strict").exits(1).says("does not tell their quality");
    desk.run("diff old new --gate outputs --strict --tolerance 20%").exits(0).says("the same");
}

#[test]
fn a_kind_that_is_not_clear_is_not_guessed_and_a_flag_sets_it() {
    let desk = with_sentences(0..20);
    let record =
        desk.json("conv.onnx --ep cpu,cpu:model=conv-other-weights.onnx --input 0.5 --rounds 1 --max-drop 99%");
    let (standing, quality) = second(&record);
    assert!(standing == "differs" && quality["not_judged"] == "unknown-kind" && quality["loss"].is_null());
    holds(&finding(&record, "outputs-differ").unwrap()["advice"], "give --kind");

    // No word crosses the diagonal of the circle, and the padding does not count.
    let record = desk.json(&format!("{EMBEDDERS} --text text.txt --dim length=3 --kind token --rounds 1"));
    let (_, quality) = second(&record);
    assert!(quality["assumed"] == false && quality["choices"]["all"] == 20 && quality["loss"] == 0.0, "{quality}");
    desk.run(&format!("{EMBEDDERS} --text text.txt --batch 6 --rounds 1")).exits(0).says("left out, with 2 sentences");
    let record = desk.json(&format!("{EMBEDDERS} --text text.txt --kind detection --rounds 1"));
    assert!(second(&record).0 == "not-judged" && second(&record).1["not_judged"] == "other-shape");
}

fn save(desk: &Desk, name: &str, colour: impl Fn(u32) -> [u8; 3]) {
    image::RgbImage::from_fn(32, 32, |_, row| image::Rgb(colour(row))).save(desk.write(name, "")).unwrap();
}

#[test]
fn pixels_are_judged_by_their_choices_in_every_image() {
    let desk = Desk::new();
    // The first rows are red for both models, and in the last image two more are only for the first.
    for image in 0..210 {
        let red = |row| match row {
            0..2 => 255,
            2..4 if image == 209 => 150,
            _ => 0,
        };
        save(&desk, &format!("a/{image:03}.png"), |row| [red(row), 0, 0]);
    }
    let record = desk.json(
        "mask.onnx --ep cpu,cpu:model=mask-strict.onnx --image a --preprocess letterbox --rounds 1 --max-drop 2%",
    );
    let (standing, quality) = second(&record);
    assert!(standing == "keeps-quality" && quality["kind"] == "pixel", "{quality}");
    assert_eq!(quality["choices"], json!({"all": 210 * 1024, "changed": 64, "uncommon": 211 * 64}));
}

#[test]
fn boxes_are_lost_and_moved_and_with_label_files_give_an_map() {
    let desk = Desk::new();
    for (name, colour) in [("red", [255, 0, 0]), ("green", [0, 255, 0]), ("both", [200, 200, 0]), ("none", [0; 3])] {
        save(&desk, &format!("images/{name}.png"), |_| colour);
    }
    let both = "finder.onnx --ep cpu,cpu:model=finder-other.onnx --image images --rounds 1 --max-drop 10%";
    let record = desk.json(both);
    let (standing, quality) = second(&record);
    assert!(standing == "loses-quality" && quality["kind"] == "detection" && quality["loss"] == 1.0, "{quality}");
    assert_eq!(quality["boxes"], json!({"reference": 4, "lost": 2, "new": 0, "moved": 2}));

    let (red, green) = ("0 0.25 0.5 0.25 0.25\n", "1 0.75 0.5 0.375 0.25\n");
    for (name, labels) in [("red", red), ("green", green), ("both", &format!("{red}{green}"))] {
        desk.write(&format!("labels/{name}.txt"), labels);
    }
    let record = desk.run(&format!("{both} --json")).exits(0).says("1 of 4 images to show nothing").json();
    assert_eq!(record["candidates"][0]["map"]["map50"], 1.0);
    // The weak red boxes still rank first. The green ones overlap by 10/14, which is five of the ten levels.
    let quality = second(&record).1;
    assert!(quality["against_truth"] == true && (number(&quality["loss"]) - 0.25).abs() < 1e-9, "{quality}");
}
