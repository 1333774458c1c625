#!/usr/bin/env python3
"""Checks that the real cause of a slow program is the headline, what its edits gain, and what sampling costs.

Usage: gain-check.py [causes | edits | ocr | cost]. With no argument, all of them.

Needs Linux, an idle machine, `cargo build --release`, the tools of `.ci/tools.sh`, Hugging Face, and
`pip install numpy onnx onnxruntime huggingface_hub`. For `ocr`, run `watch-check.py` once before. For `cost`,
`EPBENCH_UNSAMPLED` names a release build of commit 7460120.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import onnxruntime
from common import EPBENCH, OCR, ROOT, WORK, Json, check, epbench, finish

Command = list[str]
TOOLS = ROOT / "target/tools"
NEW_CODES = {"padding", "could-batch", "idle-cores"}


def python(name: str, *more: str) -> Command:
    return [sys.executable, str(ROOT / "scripts/slow_programs.py"), name, *more]


def prepare() -> None:
    """Puts the programs in C# and Node into the current folder."""
    shutil.copytree(TOOLS / "windows/classify", "app")
    native = Path("app/runtimes/linux-x64/native")
    native.mkdir(parents=True)
    shutil.copy(next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*")), native / "libonnxruntime.so")
    epbench("model", "yolov8n-cls", "--out", "model.onnx")
    shutil.copy(ROOT / "tests/data/models/conv.onnx", ".")
    os.environ.update(NODE_PATH=str(TOOLS / "node/node_modules"), DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1")


DOTNET = [str(TOOLS / "windows/sdk/lib/dotnet/dotnet"), "app/Classify.dll", "model.onnx", "cpu"]
NODE = ["node", str(ROOT / "tests/programs/slow.js")]


def report(job: str, command: Command) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        result: Json = json.loads(epbench(job, "--json", "--out", folder, "--", *command))
    return result


def causes() -> None:
    cases = [
        (python("padded"), python("padded", "cured"), "padding", ""),
        (python("pixel_loop"), python("pixel_loop", "cured"), "outside-runtime", "to_tensor"),
        (python("one_at_a_time"), python("one_at_a_time", "cured"), "could-batch", ""),
        (python("one_thread"), python("one_thread", "cured"), "idle-cores", ""),
        ([*DOTNET, "60", "slow"], [*DOTNET, "60"], "outside-runtime", "Picture.Normalize"),
        (NODE, [*NODE, "cured"], "outside-runtime", "toTensor"),
    ]
    for slow, cured, code, function in cases:
        seen = report("watch", slow)
        first = [finding["code"] for finding in seen["findings"] if finding["decides"]]
        check(first == [code] and function in seen["recommendation"], seen["recommendation"])
        left = {finding["code"] for finding in report("watch", cured)["findings"]}
        check(not left & (NEW_CODES | {code}), f"  once it is cured: {sorted(left)}")
    for name in ("decoder", "paced_detector"):
        found = {finding["code"] for finding in report("watch", python(name))["findings"]}
        check(not found & NEW_CODES, f"{name}: {sorted(found)}")


def calls_ms(command: Command) -> float:
    times = report("watch", command)["time"]
    return float(times["first_calls_ms"] + times["warm_calls_ms"])


def edits() -> None:
    for name, code in (("padded", "padding"), ("one_at_a_time", "could-batch"), ("one_thread", "idle-cores")):
        tuned = report("tune", python(name))
        check(tuned["findings"][0]["code"] == code, tuned["recommendation"])
        for edit in tuned["tuning"]["examined"]["edits"]:
            said = max(twin["speedup"] for twin in edit["twins"])
            real = statistics.median(calls_ms(python(name)) / calls_ms(python(name, "cured")) for _ in range(7))
            check(abs(said / real - 1) <= 0.2, f"  it said {said:.2f}x, and the edit gives {real:.2f}x")


def ocr() -> None:
    Path("ocr.py").write_text(OCR)
    tuned = report("tune", [str(WORK / "rapidocr/bin/python"), "ocr.py"])
    check((tuned["decision"]["gain"] or {}).get("speedup", 0) >= 1.2, tuned["recommendation"])


def watched_ms(program: str, command: Command) -> float:
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([program, "watch", "--json", "--out", folder, "--", *command], capture_output=True)
    return float(json.loads(done.stdout)["time"]["wall_ms"])


def cost() -> None:
    """Holds a watched run against one under a build that samples no stacks."""
    builds = [EPBENCH, os.environ["EPBENCH_UNSAMPLED"]]
    programs = [python("pixel_loop"), python("one_thread", "cured"), [*DOTNET, "60", "slow"], [*DOTNET, "500"], NODE]
    for command in programs:
        rounds = [{build: watched_ms(build, command) for build in random.sample(builds, 2)} for _ in range(15)]
        low, middle, high = statistics.quantiles(times[builds[0]] / times[builds[1]] for times in rounds)
        name = " ".join(Path(word).name for word in command[1:])
        check(middle <= 1.02, f"{name}: sampled, it takes {middle:.3f}x as long (quartiles {low:.3f} to {high:.3f})")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (causes, edits, ocr, cost)}
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        prepare()
        for chosen in sys.argv[1:] or parts:
            parts[chosen]()
    finish()
