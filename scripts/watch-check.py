#!/usr/bin/env python3
"""Holds `epbench watch` to its cost and its limits, and runs it on a real program, for docs/reference/figures.md.

Needs Linux, an idle machine, a C compiler, `cargo build --release`, the null device, and
`pip install numpy onnx pillow`.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import NULL_DEVICE, ON_NULL_DEVICE, ROOT, WORK, Json, check, epbench, finish, run
from graphs import save
from onnx import helper
from PIL import Image, ImageDraw, ImageFont

ENVIRONMENT = WORK / "rapidocr"
PYTHON = ENVIRONMENT / "bin/python"
LOOP = """import numpy, onnxruntime, resource, sys
session, feed = onnxruntime.InferenceSession(sys.argv[1]), {"x0": numpy.ones(1, "float32")}
for _ in range(int(sys.argv[2])):
    session.run(None, feed)
open(sys.argv[3], "w").write(str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3))
"""
OCR = """import sys
from rapidocr_onnxruntime import RapidOCR
print([line[1] for line in RapidOCR()(sys.argv[1])[0]])
"""


def watch(out: Path, *arguments: object) -> Json:
    report: Json = json.loads(epbench("watch", "--json", "--out", out, "--", PYTHON, "-c", *arguments))
    return report


def cost(folder: Path) -> None:
    model, peaks = save("identity.onnx", [helper.make_node("Identity", ["x0"], ["x1"])], [1], []), []
    library = next(ENVIRONMENT.rglob("libonnxruntime.so.1.*"))
    subprocess.run(
        ["cc", "-O2", "-std=gnu17", ROOT / "scripts/watch-cost.c", "-o", folder / "cost", "-ldl"], check=True
    )
    version = "VERS_" + library.name.split(".so.")[1]
    printed = epbench("watch", "--out", folder / "c", "--", folder / "cost", library, version, model, 90_000)
    times = [float(line) for line in printed.split()]
    extra = statistics.median(watched - plain for plain, watched in zip(times[::2], times[1::2], strict=True))
    check(extra < 2, f"C, calls of {statistics.median(times[::2]):.1f} µs: watching adds {extra:.2f} µs to each")
    for calls in (90_000, 1_000_000):
        out = folder / str(calls)
        report = watch(out, LOOP, model, calls, folder / "peak")
        check(report["sessions"][0]["calls"] == calls, f"Python: all {calls} calls are counted")
        peaks.append(float((folder / "peak").read_text()))
    megabytes = sum(file.stat().st_size for file in out.rglob("*") if file.is_file()) / 1e6
    check(megabytes < 8, f"  the folder holds {megabytes:.1f} MB")
    check(peaks[1] - peaks[0] < 8, f"  the program peaks at {peaks[1]:.0f} MB, against {peaks[0]:.0f} MB")


def real_program(folder: Path) -> None:
    page = Image.new("RGB", (900, 1400), "white")
    for row in range(24):
        text = " ".join(["Execution", "providers", "compared", "from", "a", "cold", "start"][: 1 + row % 7])
        ImageDraw.Draw(page).text((30, 30 + 55 * row), text, "black", ImageFont.load_default(34))
    page.save(folder / "page.png")
    report = watch(folder / "seen", OCR, folder / "page.png")
    sessions = {session["name"]: (session["calls"], session["shapes"]) for session in report["sessions"]}
    check(len(sessions) == 3, f"RapidOCR's models, with their calls and shapes: {sessions}")
    check(any(finding["code"] == "shape-change" for finding in report["findings"]), f"  {report['recommendation']}")
    flags: dict[str, tuple[object, ...]] = {"cpu,openvino": ()}
    flags |= {"cpu,cuda": (*ON_NULL_DEVICE, "--tolerance", "1e9")} if NULL_DEVICE.is_dir() else {}
    replays = {providers: run(folder / "seen", "--ep", providers, *more) for providers, more in flags.items()}
    for providers, replay in replays.items():
        check(len(replay["program"]["models"]) == 3, f"  {providers}: {replay['recommendation']}")
        check(" -- python" in replay["next"], f"  {replay['next']}")


if __name__ == "__main__":
    if not PYTHON.exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
        subprocess.run([PYTHON, "-m", "pip", "install", "-q", "rapidocr-onnxruntime==1.4.4"], check=True)
        # The usual build needs a display's libraries.
        headless = ["--force-reinstall", "--no-deps", "opencv-python-headless"]
        subprocess.run([PYTHON, "-m", "pip", "install", "-q", *headless], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        cost(Path(scratch))
        real_program(Path(scratch))
    finish()
