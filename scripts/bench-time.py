#!/usr/bin/env python3
"""Holds the wall time of whole commands against their targets: the figures of docs/figures.md.

Needs Linux, an idle machine, `cargo build --release`, the null device, Hugging Face, and `pip install numpy onnx`.
The arguments name the measures to run; with none, all do.
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import EPBENCH, ON_NULL_DEVICE, WORK, Json, check, finish, run
from graphs import save
from onnx import helper, numpy_helper

MINI_LM = "hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx"
PATIENCE_S = 180


@dataclass
class Timed:
    seconds: float
    parent_megabytes: float
    printed: Json


def timed(*arguments: object) -> Timed:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as stdout:
        begun, peaks = time.monotonic(), ["0"]
        command = [EPBENCH, *map(str, arguments), "--json"]
        parent = subprocess.Popen(command, cwd=scratch, stdout=stdout, stderr=subprocess.DEVNULL)
        while parent.poll() is None:
            peaks += re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{parent.pid}/status").read_text())
            if time.monotonic() - begun > PATIENCE_S:
                parent.kill()
            time.sleep(0.05)
        seconds = time.monotonic() - begun
        stdout.seek(0)
        return Timed(seconds, int(peaks[-1]) / 1e3, json.load(stdout) if parent.returncode == 0 else {})


def within(target: float, title: str, *arguments: object, times: int = 1) -> list[Timed]:
    runs = [timed(*arguments) for _ in range(times)]
    seconds = [one.seconds for one in runs]
    spread = f" in the median of {times} ({min(seconds):.1f} to {max(seconds):.1f})" if times > 1 else ""
    is_met = statistics.median(seconds) <= target and all(one.printed for one in runs)
    check(is_met, f"{title}: {statistics.median(seconds):.1f} s{spread}; the target is {target} s")
    return runs


def slow(seconds: float) -> Path:
    """Matrix products, as many as take this long here."""

    def products(count: int) -> Path:
        nodes = [helper.make_node("MatMul", [f"x{i}", "w"], [f"x{i + 1}"]) for i in range(count)]
        weights = [numpy_helper.from_array(np.eye(1024, dtype="float32"), "w")]
        return save(f"products-{count}.onnx", nodes, [1024, 1024], weights)

    ms = run(products(10), "--ep", "cpu", "--rounds", 3)["candidates"][0]["phases"]["steady"]["ms"]
    return products(round(1e4 * seconds / ms))


def null_device() -> None:
    runs = within(8, "cpu,cuda on the null device", "--ep", "cpu,cuda", *ON_NULL_DEVICE, "--tolerance", "200%", times=9)
    found = [one.printed["comparisons"][0] for one in runs]
    right = sum(pair["steady"]["verdict"] == "faster" and pair["first_result"]["verdict"] == "slower" for pair in found)
    check(right == len(runs), f"  both verdicts are found in {right} of them")


def default() -> None:
    run("--rounds", 1)
    within(10, "the default comparison", times=15)


def slow_calls() -> None:
    for seconds, budget, target in ((0.8, "1s", 12), (5, "10s", 45)):
        model = slow(seconds)
        [one] = within(target, f"{seconds} s calls, --budget {budget}", model, "--ep", "cpu", "--budget", budget)
        for candidate in one.printed.get("candidates", []):
            print(f"        a call took {candidate['phases']['steady']['ms'] / 1e3:.2f} s")
        within(2 * target, "  the same on two candidates", model, "--ep", "cpu,cpu:spin=0", "--budget", budget)


def tune() -> None:
    within(15, "tune --budget 10s", "tune", "--budget", "10s", times=3)
    for goal in ("first-call", "first-result", "latency"):
        arguments = ("--goal", goal, "--ep", "cuda", *ON_NULL_DEVICE, "--tolerance", "200%")
        within(15, f"  --goal {goal} --ep cuda, on the null device", "tune", "--budget", "10s", *arguments)
    run(MINI_LM, "--ep", "cpu", "--rounds", 1)
    within(45, "tune --goal throughput --budget 30s on MiniLM", "tune", MINI_LM, "--goal=throughput", "--budget=30s")


def profile() -> None:
    nodes = [helper.make_node(("Sin", "Cos")[i % 2], [f"x{i}"], [f"x{i + 1}"]) for i in range(20_000)]
    [one] = within(15, "--profile on 20,000 nodes", save("long.onnx", nodes, [1, 8], []), "--ep", "cpu", "--profile")
    check(one.parent_megabytes <= 200, f"  the parent peaks at {one.parent_megabytes:.0f} MB; the target is 200 MB")


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    measures: list[Callable[[], None]] = [null_device, default, slow_calls, tune, profile]
    for measure in measures:
        if not sys.argv[1:] or measure.__name__ in sys.argv[1:]:
            measure()
    finish()
