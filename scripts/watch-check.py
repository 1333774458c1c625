#!/usr/bin/env python3
"""Holds `epbench watch` to its cost and its limits, and runs it on a real program: the figures of docs/figures.md.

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
# Watched and plain calls take turns in one process, so that the machine's drift cancels.
LOOP = """import json, numpy, onnxruntime, resource, sys, time
session = onnxruntime.InferenceSession(sys.argv[1])
feed, runs, times = {"x0": numpy.ones(1, "float32")}, [type(session).run.__wrapped__, type(session).run], [[], []]
for turn in range(int(sys.argv[2]) // 500):
    run, begun = runs[turn % 2], time.perf_counter()
    for _ in range(1000):
        run(session, None, feed)
    times[turn % 2].append((time.perf_counter() - begun) * 1e3)
json.dump([times, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3], open(sys.argv[3], "w"))
"""
OCR = """import sys
from rapidocr_onnxruntime import RapidOCR
print([line[1] for line in RapidOCR()(sys.argv[1])[0]])
"""


def watch(out: Path, *arguments: object) -> Json:
    report: Json = json.loads(epbench("watch", "--json", "--out", out, "--", PYTHON, "-c", *arguments))
    return report


def check_cost(language: str, limit: float, plain: list[float], watched: list[float]) -> None:
    extra = statistics.median(one - other for one, other in zip(watched, plain, strict=True))
    check(
        extra < limit, f"{language}, calls of {statistics.median(plain):.1f} µs: watching adds {extra:.2f} µs to each"
    )


def cost(folder: Path) -> None:
    model, peaks = save("identity.onnx", [helper.make_node("Identity", ["x0"], ["x1"])], [1], []), []
    library = next(ENVIRONMENT.rglob("libonnxruntime.so.1.*"))
    subprocess.run(
        ["cc", "-O2", "-std=gnu17", ROOT / "scripts/watch-cost.c", "-o", folder / "cost", "-ldl"], check=True
    )
    version = "VERS_" + library.name.split(".so.")[1]
    printed = epbench("watch", "--out", folder / "c", "--", folder / "cost", library, version, model, 90_000)
    times = [float(line) for line in printed.split()]
    check_cost("C", 2, times[::2], times[1::2])
    for calls in (90_000, 1_000_000):
        out = folder / str(calls)
        report = watch(out, LOOP, model, calls, folder / "times.json")
        (plain, watched), peak = json.loads((folder / "times.json").read_text())
        check_cost("Python", 20, plain, watched)
        check(report["sessions"][0]["calls"] == calls, f"  all {calls} are counted")
        peaks.append(peak)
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
