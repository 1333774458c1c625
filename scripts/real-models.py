#!/usr/bin/env python3
"""Runs other people's models with no flags: a sentence encoder, and untrained Ultralytics exports.

Needs `cargo build --release` and `pip install huggingface_hub ultralytics onnx onnxruntime`.
"""

import json
import os

from common import ROOT, WORK, check, epbench, finish, run
from huggingface_hub import hf_hub_download
from PIL import Image
from ultralytics import YOLO

PHOTO = ROOT / "models/chelsea.png"


def runs(model: str, *arguments: object) -> None:
    second = run(model, "--ep", "cpu,cpu:threads=1", "--rounds", 1, *arguments)["candidates"][1]
    shapes = [given["shapes"][0] for given in second["model"]["inputs"]]
    check(
        second["agreement"]["agrees"], f"{second['model']['name']} runs on {shapes} in {second['setup']['precision']}"
    )


def main() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    os.chdir(WORK)
    for file in ("onnx/model.onnx", "onnx/model_quantized.onnx"):
        runs(hf_hub_download("Xenova/all-MiniLM-L6-v2", file))
    runs(YOLO("yolov8n.yaml").export(format="onnx", dynamic=True, simplify=False), "--image", PHOTO)
    classifier = YOLO("yolov8n-cls.yaml").export(format="onnx", imgsz=224, simplify=False)
    runs(classifier)
    theirs = YOLO(classifier, task="classify")(Image.open(PHOTO), imgsz=224)[0].probs
    ours = json.loads(epbench("classify", classifier, PHOTO, "--json"))["images"][0]["top"][0]
    same = ours["class"] == theirs.top1 and abs(ours["probability"] / float(theirs.top1conf) - 1) < 1e-3
    check(same, f"its top class is Ultralytics' own: {ours}")
    finish()


if __name__ == "__main__":
    main()
