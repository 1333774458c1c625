#!/usr/bin/env python3
"""Holds the measures of quality against other people's code, on real models.

Needs `cargo build --release` and `pip install huggingface_hub onnx onnxruntime "tokenizers<1"`. For mAP instead, also
`pip install ultralytics pycocotools`, and give an Ultralytics export and a folder `images` that has `labels` beside it.
"""

import json
import os
import re
import sys
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnx
import onnxruntime
from common import WORK, Json, check, epbench, finish, run
from huggingface_hub import hf_hub_download
from onnx import numpy_helper
from tokenizers import Tokenizer

MINILM = "Xenova/all-MiniLM-L6-v2"


def write_sentences() -> list[str]:
    """From Python's own manual."""
    found = re.split(r"(?<=[.?!]) (?=[A-Z])", re.sub(r"\s+", " ", " ".join(topics.values())))
    sentences = list(dict.fromkeys(one for one in found if 40 < len(one) < 200 and not re.search(r"\W{3}", one)))[:1000]
    Path("sentences.txt").write_text("\n".join(sentences), encoding="utf-8")
    return sentences


def embed(model: str, sentences: list[str]) -> np.ndarray:
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.no_padding()
    session, vectors = onnxruntime.InferenceSession(model), []
    for one in tokenizer.encode_batch(sentences):
        feeds = {"input_ids": [one.ids], "attention_mask": [one.attention_mask], "token_type_ids": [one.type_ids]}
        vectors.append(session.run(None, feeds)[0][0].mean(0))
    return np.array([one / np.linalg.norm(one) for one in vectors])


def neighbours_lost(expected: np.ndarray, actual: np.ndarray) -> float:
    nearest = [np.argsort(-(one @ one.T - 9 * np.eye(len(one))))[:, :10] for one in (expected, actual)]
    return float(np.mean([len(set(own) - set(wanted)) / 10 for wanted, own in zip(*nearest, strict=True)]))


def with_five_bits(source: str) -> str:
    model = onnx.load(source)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT8 and len(tensor.dims) == 2:
            rounded = np.clip(np.round(numpy_helper.to_array(tensor) / 4) * 4, -127, 127).astype(np.int8)
            tensor.CopyFrom(numpy_helper.from_array(rounded, tensor.name))
    onnx.save(model, "five-bits.onnx")
    return "five-bits.onnx"


def embeddings() -> None:
    sentences = write_sentences()
    original, public = (hf_hub_download(MINILM, f"onnx/{name}.onnx") for name in ("model", "model_quantized"))
    text = ("--text", "sentences.txt", "--tokenizer", hf_hub_download(MINILM, "tokenizer.json"))
    specs = ("--ep", f"cpu:label=public,model={public}", "--ep", "cpu:convert=int8", "--ep", "cpu")
    record = run(original, *text, *specs, "--max-drop", "20%", "--rounds", 12)
    theirs, ours, _ = record["candidates"]
    lost = neighbours_lost(embed(original, sentences), embed(public, sentences))
    found = theirs["quality"]["loss"]
    check(
        abs(found - lost) < 0.002, f"on {len(sentences)} sentences the public int8 loses {found:.2%}; NumPy: {lost:.2%}"
    )

    sizes = [one["model"]["bytes"] for one in (ours, theirs)]
    check(sizes[0] <= 1.01 * sizes[1], f"ours has {sizes[0]:,} bytes, and the public one {sizes[1]:,}")
    check(ours["quality"]["loss"] <= theirs["quality"]["high"], f"ours loses {ours['quality']['loss']:.2%}")
    speed = next(pair["steady"] for pair in record["comparisons"] if pair["candidate"] == ours["name"])
    times = [f"{one['name']} {one['phases']['steady']['ms']:.2f} ms" for one in record["candidates"]]
    check(speed["verdict"] != "slower", f"ours is {speed['speedup']:.2f}x as fast as the public one: {times}")

    rough = with_five_bits(public)
    gate = ("--ep", "cpu", "--ep", f"cpu:model={rough}", "--max-slowdown", "5%", "--strict")
    lost = run(original, *text, *gate, accept=(1,))["candidates"][1]["quality"]["loss"]
    check(lost > found, f"with weights of five bits it loses {lost:.2%}, and fails the gate")
    for name, model in [("old", original), ("new", rough)]:
        run(model, *text, "--ep", "cpu", "--rounds", 1, out=Path(name))
    said = epbench("diff", "old", "new", "--gate", "outputs", "--strict", accept=(1,))
    check("the same" not in said.split("Notes")[0], "diff does not call its outputs the same")


def by_pycocotools(model: str, images: Path, size: int) -> list[float]:
    """mAP50-95 and mAP50 of the boxes that Ultralytics' own validation finds."""
    from PIL import Image
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval
    from ultralytics import YOLO

    detector, truth, files = YOLO(model, task="detect"), COCO(), sorted(images.iterdir())
    Path("data.yaml").write_text(f"train: {images}\nval: {images}\nnames: {detector.names}", encoding="utf-8")
    folder = detector.val(data="data.yaml", imgsz=size, batch=1, rect=False, plots=False, save_json=True).save_dir
    found = json.loads((folder / "predictions.json").read_bytes())
    numbers = {file.name: number for number, file in enumerate(files)}
    found = [{**one, "image_id": numbers[one["file_name"]]} for one in found]

    boxes: list[Json] = []
    for file in files:
        width, height = Image.open(file).size
        labels = images.with_name("labels") / f"{file.stem}.txt"
        for line in labels.read_text().splitlines() if labels.exists() else []:
            kind, x, y, w, h = np.array(line.split(), float) * [1, width, height, width, height]
            own = {"category_id": int(kind) + 1, "bbox": [x - w / 2, y - h / 2, w, h], "area": w * h, "iscrowd": 0}
            boxes.append({"id": len(boxes) + 1, "image_id": numbers[file.name], **own})
    pictures, kinds = [{"id": number} for number in numbers.values()], [{"id": kind + 1} for kind in detector.names]
    truth.dataset = {"info": {}, "images": pictures, "annotations": boxes, "categories": kinds}
    truth.createIndex()
    judge = COCOeval(truth, truth.loadRes(found), "bbox")
    judge.evaluate()
    judge.accumulate()
    judge.summarize()
    return [float(one) for one in judge.stats[:2]]


def detections(model: str, images: Path) -> None:
    measured = run(model, "--image", images, "--ep", "cpu", "--rounds", 1)["candidates"][0]
    ours, size = measured["map"], measured["model"]["inputs"][0]["shapes"][0][2]
    for name, theirs in zip(("map50_95", "map50"), by_pycocotools(model, images, size), strict=True):
        check(abs(ours[name] - theirs) < 0.01, f"{name} is {ours[name]:.2%}; Ultralytics and pycocotools: {theirs:.2%}")


def main() -> None:
    given = [Path(one).resolve() for one in sys.argv[1:]]
    WORK.mkdir(parents=True, exist_ok=True)
    os.chdir(WORK)
    if given:
        detections(str(given[0]), given[1])
    else:
        embeddings()
    finish()


if __name__ == "__main__":
    main()
