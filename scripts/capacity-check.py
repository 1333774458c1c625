#!/usr/bin/env python3
"""Holds `epbench capacity` against queueing theory and against MLPerf LoadGen, for docs/reference/figures.md.

    capacity-check.py theory      on the null device, whose calls take a constant time; must be within 15%
    capacity-check.py loadgen     on resnet18, beside LoadGen's Server scenario

Needs Linux, an idle machine and `cargo build --release`. The second needs `mlcommons-loadgen`, `numpy` and the
`onnxruntime` release that epbench fetches, and takes about seven minutes.
"""

import json
import math
import os
import queue
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from collections.abc import Callable
from decimal import Decimal, localcontext
from pathlib import Path
from typing import Any

from common import NULL_DEVICE, ON_NULL_DEVICE, ROOT, WORK, Json, check, epbench, finish

# The device's time for one call and the limit, in milliseconds.
CASES = [(2, 10), (2, 50), (5, 25), (5, 50), (10, 50)]
LOADGEN_LIMIT_MS = 200
LOADGEN_SECONDS = 8
LOADGEN_STEPS = 4
LOADGEN_THREADS = 2
# A shared machine drifts within a minute, so the two tools make short searches in turn.
TURNS = 5
BUDGET = "40s"


def capacity(*arguments: object) -> tuple[Json, float]:
    """The one candidate, and the seconds that the command took."""
    with tempfile.TemporaryDirectory() as out:
        begun = time.monotonic()
        record = json.loads(epbench("capacity", *arguments, "--json", "--out", out))
    if record["candidates"][0]["rate"] is None:
        sys.exit(" ".join([record["recommendation"], *record["reasons"]]))
    return record["candidates"][0], time.monotonic() - begun


def in_words(found: Json) -> str:
    return f"{found['rate']:.1f} ({found['low']:.1f} to {found['high'] or math.inf:.1f})"


def in_time(rate: Decimal, call: Decimal, limit: Decimal) -> Decimal:
    """Erlang's share of requests that an M/D/1 queue answers within the limit. Its terms nearly cancel."""
    works = [rate * (step * call - (limit - call)) for step in range(int((limit - call) / call) + 1)]
    terms = [
        (work**step if step else Decimal(1)) / math.factorial(step) * (-work).exp() for step, work in enumerate(works)
    ]
    return (1 - rate * call) * sum(terms)


def erlang_rate(call_ms: float, limit_ms: float) -> float:
    with localcontext(prec=80):
        call, low, high = Decimal(call_ms), Decimal(0), 1 / Decimal(call_ms)
        for _ in range(40):
            rate = (low + high) / 2
            low, high = (rate, high) if in_time(rate, call, Decimal(limit_ms)) >= Decimal("0.99") else (low, rate)
        return 1e3 * float(low)


def theory() -> None:
    subprocess.run([ROOT / "tests/null-cuda/build", NULL_DEVICE], check=True)
    model = ROOT / "tests/data/models/conv.onnx"
    for call_ms, limit_ms in CASES:
        os.environ["NULL_CUDA_KERNEL_US"] = str(1000 * call_ms)
        flags = ["--slo", f"p99={limit_ms}ms", "--shape", "1x3x8x8"]
        found, seconds = capacity(model, "--ep", "cuda", *flags, *ON_NULL_DEVICE)
        known = erlang_rate(call_ms, limit_ms)
        error = found["rate"] / known - 1
        claim = f"{call_ms} ms calls, p99 {limit_ms} ms: {in_words(found)} against {known:.1f}, {error:+.1%}"
        check(abs(error) <= 0.15, f"{claim}, in {seconds:.0f} s")


def loadgen_trial(call: Callable[[], object], rate: float) -> tuple[float, float]:
    """The p99 and the median call in milliseconds, from one run of the Server scenario with one caller."""
    import mlperf_loadgen as lg

    waiting: queue.SimpleQueue[Any] = queue.SimpleQueue()
    calls: list[float] = []

    def serve() -> None:
        while (sample := waiting.get()) is not None:
            begun = time.perf_counter()
            call()
            calls.append(time.perf_counter() - begun)
            lg.QuerySamplesComplete([lg.QuerySampleResponse(sample, 0, 0)])

    def issue(samples: list[Any]) -> None:
        for sample in samples:
            waiting.put(sample.id)

    caller = threading.Thread(target=serve)
    caller.start()
    settings, logs = lg.TestSettings(), lg.LogSettings()
    settings.scenario, settings.mode = lg.TestScenario.Server, lg.TestMode.PerformanceOnly
    settings.server_target_qps, settings.server_target_latency_ns = rate, LOADGEN_LIMIT_MS * 10**6
    settings.schedule_rng_seed = random.getrandbits(32)
    settings.min_duration_ms, settings.min_query_count = 1000 * LOADGEN_SECONDS, 299
    with tempfile.TemporaryDirectory() as out:
        logs.log_output.outdir, logs.enable_trace = out, False
        server, library = lg.ConstructSUT(issue, lambda: None), lg.ConstructQSL(1, 1, lambda _: None, lambda _: None)
        lg.StartTestWithLogSettings(server, library, settings, logs)
        waiting.put(None)
        caller.join()
        summary = (Path(out) / "mlperf_log_summary.txt").read_text()
    p99_ns = int(re.findall(r"99\.00 percentile latency \(ns\)\s*: (\d+)", summary)[0])
    return p99_ns / 1e6, 1e3 * statistics.median(calls)


def back_to_back(call: Callable[[], object]) -> float:
    """The median call in milliseconds."""
    return 1e3 * statistics.median(timeit.repeat(call, number=1, repeat=40))


def loadgen_search(call: Callable[[], object]) -> float:
    """It starts from the rate of calls back to back, and not from epbench's answer."""
    high = 1e3 / back_to_back(call)
    low = 0.4 * high
    for _ in range(LOADGEN_STEPS):
        rate, alone_ms = (low + high) / 2, back_to_back(call)
        p99, call_ms = loadgen_trial(call, rate)
        print(f"  LoadGen at {rate:.1f}: p99 {p99:.0f} ms; calls of {call_ms:.1f} ms, and {alone_ms:.1f} ms without it")
        low, high = (rate, high) if p99 <= LOADGEN_LIMIT_MS else (low, rate)
    return (low + high) / 2


def loadgen() -> None:
    import numpy
    import onnxruntime

    model = WORK / "resnet18.onnx"
    if not model.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        epbench("model", "resnet18", "--out", model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = LOADGEN_THREADS
    session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
    feeds = {session.get_inputs()[0].name: numpy.random.default_rng(0).random((1, 3, 224, 224), numpy.float32)}
    flags = ["--ep", f"cpu:threads={LOADGEN_THREADS}", "--slo", f"p99={LOADGEN_LIMIT_MS}ms", "--budget", BUDGET]
    ratios = []
    for _ in range(TURNS):
        found, _ = capacity(model, *flags)
        print(f"epbench: {in_words(found)}, with calls of {found['capacity']['alone']['median_ms']:.1f} ms")
        theirs = loadgen_search(lambda: session.run(None, feeds))
        print(f"LoadGen: {theirs:.1f}", flush=True)
        ratios.append(found["rate"] / theirs)
    error, spread = statistics.geometric_mean(ratios) - 1, f"{min(ratios) - 1:+.0%} to {max(ratios) - 1:+.0%}"
    check(abs(error) <= 0.15, f"epbench is {error:+.1%} from LoadGen; single turns are {spread}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["theory", "loadgen"]:
        {"theory": theory, "loadgen": loadgen}[part]()
    finish()
