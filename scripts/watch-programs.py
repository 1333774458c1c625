#!/usr/bin/env python3
"""Watches and replays other people's programs that are not in Python, or that reach the runtime through a library.

Needs Linux, npm, `cargo build --release`, and `pip install pillow`. It fetches about 500 MB.
"""

import json
import math
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

from common import WORK, Json, check, epbench, finish, run
from PIL import Image, ImageDraw, ImageFont

PYTHON, NODE = WORK / "programs-python", WORK / "programs-node"
PACKAGES = ["sherpa-onnx", "sherpa-onnx-core", "sherpa-onnx-bin", "silero-vad", "magika", "numpy"]
THROUGH_A_LIBRARY = """import numpy, sherpa_onnx, sys
settings = sherpa_onnx.VadModelConfig()
settings.silero_vad.model = sys.argv[1]
detector = sherpa_onnx.VoiceActivityDetector(settings, buffer_size_in_seconds=30)
for _ in range(100): detector.accept_waveform(numpy.random.rand(512).astype("float32"))
"""
OCR = """import Ocr from "@gutenye/ocr-node";
const lines = await (await Ocr.create()).detect(process.argv[2]);
console.log(lines.map((line) => line.text));
"""


def install() -> None:
    if not PYTHON.exists():
        subprocess.run([sys.executable, "-m", "venv", PYTHON], check=True)
        subprocess.run([PYTHON / "bin/pip", "install", "-q", "--no-deps", *PACKAGES], check=True)
    if not NODE.exists():
        subprocess.run(["npm", "i", "--silent", "--ignore-scripts", "--prefix", NODE, "@gutenye/ocr-node"], check=True)
    (NODE / "ocr.mjs").write_text(OCR)


def write_inputs(folder: Path) -> None:
    with wave.open(str(folder / "tone.wav"), "w") as sound:
        sound.setparams((1, 2, 16_000, 0, "NONE", ""))
        levels = (int(9000 * math.sin(step / 10)) for step in range(160_000))
        sound.writeframes(b"".join(level.to_bytes(2, "little", signed=True) for level in levels))
    page = Image.new("RGB", (900, 400), "white")
    for row in range(6):
        ImageDraw.Draw(page).text(
            (30, 30 + 55 * row), "cold start " * (1 + row % 3), "black", ImageFont.load_default(34)
        )
    page.save(folder / "page.png")


def watch(out: Path, *command: object) -> Json:
    report: Json = json.loads(epbench("watch", "--json", "--out", out, "--", *command))
    return report


def replays(name: str, models: int, out: Path, *command: object) -> None:
    calls = {session["name"]: session["calls"] for session in watch(out, *command)["sessions"]}
    check(len(calls) == models and all(calls.values()), f"{name}: {calls}")
    replay = run(out, "--ep", "cpu", "--budget", "4s")
    origins = {given["origin"] for candidate in replay["candidates"] for given in candidate["model"]["inputs"]}
    check(len(replay["program"]["models"]) == models and origins == {"given"}, "  replayed with its own inputs")


if __name__ == "__main__":
    install()
    detector = next(PYTHON.rglob("silero_vad.onnx"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(folder)
        sounds = (f"--silero-vad-model={detector}", folder / "tone.wav", folder / "speech.wav")
        replays("sherpa-onnx-vad, in C++", 1, folder / "a", PYTHON / "bin/sherpa-onnx-vad", *sounds)
        replays("sherpa-onnx, from Python", 1, folder / "b", PYTHON / "bin/python", "-c", THROUGH_A_LIBRARY, detector)
        replays("@gutenye/ocr-node", 2, folder / "c", "node", NODE / "ocr.mjs", folder / "page.png")
        [reason] = watch(folder / "d", PYTHON / "bin/magika", folder / "tone.wav")["reasons"]
        check("ort/load-dynamic" in reason, f"magika, in Rust: {reason}")
    finish()
