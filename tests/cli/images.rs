//! Classification, on images as people have them.

use crate::support::tools::needed;
use crate::support::{Desk, Done, in_repository, items, number};

/// Softmax of (4, 0, 0), which is what `colours.onnx` gives for pure red.
const RED: f64 = 0.9647;

#[test]
fn every_kind_of_image_is_read_upright_and_a_broken_one_is_named() {
    let desk = Desk::new();
    for image in in_repository("tests/data/images").read_dir().unwrap().flatten() {
        desk.write(&format!("фото/{}", image.file_name().display()), std::fs::read(image.path()).unwrap());
    }
    let deep = image::ImageBuffer::from_fn(32, 32, |_, y| {
        image::Rgb(if y < 16 { [u16::MAX, 0, 0] } else { [0, 0, u16::MAX] })
    });
    deep.save(desk.path("фото/deep.png")).unwrap();
    desk.write("фото/notes.txt", "not an image");
    desk.write("фото/cut.jpg", &std::fs::read(in_repository("tests/data/rocket.jpg")).unwrap()[..20_000]);
    let answer = desk.run("classify colours.onnx фото --json").exits(0).says("cut.jpg").json();
    assert_eq!((items(&answer["images"]).len(), items(&answer["skipped"]).len()), (9, 1));
    for image in items(&answer["images"]) {
        assert!(
            image["top"][0]["label"] == "red" && (number(&image["top"][0]["probability"]) - RED).abs() < 0.015,
            "{image}"
        );
    }
    let record = desk.json("colours.onnx --ep cpu,cpu:opt=none --rounds 1 --image фото");
    let labels = &record["candidates"][1]["agreement"]["labels"];
    assert!(labels["images"] == 9 && labels["top1_same"] == 9, "{labels}");
    assert!(number(&record["candidates"][0]["phases"]["end_to_end"]["ms"]) > 0.0);
}

#[test]
fn another_classifier_takes_labels_and_statistics() {
    let desk = Desk::new();
    image::GrayImage::from_pixel(20, 20, image::Luma([255])).save(desk.path("grey.png")).unwrap();
    desk.write("labels.txt", "\u{feff}rot\r\ngrün\r\nblau\r\n");
    let top = &desk.json("classify colours-nhwc.onnx grey.png --labels labels.txt --mean 1,0,1 --std 1")["images"][0]["top"]
        [0];
    assert!(top["label"] == "grün" && (number(&top["probability"]) - RED).abs() < 1e-3, "{top}");
    desk.write("labels.txt", "only\n");
    desk.run("classify colours-nhwc.onnx grey.png --labels labels.txt").exits(2).says("3 classes");
    desk.copy("tests/data/inputs/palette.tiff", "palette.tiff");
    desk.run("classify colours.onnx palette.tiff").exits(2).says("save it as PNG or JPEG");
    desk.run("classify conv.onnx grey.png").exits(2).says("not one score per class");
}

#[test]
fn a_huge_image_is_refused_from_its_header() {
    let desk = Desk::new();
    let mut bytes = std::fs::read(in_repository("tests/data/images/UPPER.BMP")).unwrap();
    bytes[18..26].copy_from_slice(&[20_000u32; 2].map(u32::to_le_bytes).concat());
    desk.write("huge.bmp", bytes);
    desk.run("classify colours.onnx huge.bmp").exits(2).says("250 megapixels");
}

#[test]
fn resnet18_reproduces_pytorch() {
    let desk = Desk::new();
    desk.copy("models/chelsea.png", "chelsea.png");
    desk.copy("tests/data/rocket.jpg", "rocket.jpg");
    let output = desk.run("classify resnet18 chelsea.png rocket.jpg --top 20 --json");
    let is_unreachable = output.stderr.contains("cannot fetch timm") && !output.stderr.contains("SHA-256");
    let Some(output) = needed("Hugging Face", (!is_unreachable).then_some(output)) else { return };
    let reference: serde_json::Value = serde_json::from_str(include_str!("../data/resnet18-top5.json")).unwrap();
    let answer = output.exits(0).json();
    for (place, name) in ["chelsea.png", "rocket.jpg"].into_iter().enumerate() {
        let top = items(&answer["images"][place]["top"]);
        assert_eq!(top[0]["class"], reference[name][0]["class"]);
        for expected in items(&reference[name]) {
            let ours = top.iter().find(|label| label["class"] == expected["class"]).unwrap();
            assert!(
                (number(&ours["probability"]) - number(&expected["probability"])).abs() < 0.02,
                "{ours} {expected}"
            );
        }
    }
}

#[test]
fn weights_from_a_mirror_are_hash_checked() {
    use std::io::{Read, Write};
    let (desk, mirror) = (Desk::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let endpoint = format!("http://{}", mirror.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut stream = mirror.accept().unwrap().0;
        assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nwrong").unwrap();
    });
    let mut command = desk.command("model resnet18 --out resnet.onnx");
    command.env("HF_HOME", desk.path("hub")).env("HF_ENDPOINT", endpoint).env("NO_PROXY", "127.0.0.1");
    command.env_remove("HF_HUB_OFFLINE").done().exits(3).says("SHA-256");
    assert!(!desk.path("resnet.onnx").exists());
}
