#!/usr/bin/env python3
"""Measures how true epbench's verdicts are, and how soon they come: the figures of docs/reference/figures.md.

Needs Linux, an idle machine, `cargo build --release`, and `pip install numpy onnx onnxruntime scipy`.
`overhead`, `c-loop` and `peers` also need gcc, and $ORT_INCLUDE: a folder with onnxruntime_c_api.h.
`peers` needs hyperfine.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import numpy as np
from common import ROOT, WORK, Json, epbench, run
from graphs import chain, save
from onnx import helper
from scipy import stats

QUESTIONS = ("steady", "first_call", "first_result")
TWINS = ("--ep", "cpu", "--ep", "cpu")
YOLO_DIMS = (1, 3, 224, 224)
PYTHON_LOOP = """
import json, sys, time, numpy, onnxruntime
model, warmup, calls, *dims = sys.argv[1:]
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
feed = {session.get_inputs()[0].name: numpy.random.rand(*map(int, dims)).astype("float32")}
times = []
for _ in range(int(warmup) + int(calls)):
    start = time.perf_counter()
    session.run(None, feed)
    times.append((time.perf_counter() - start) * 1e3)
print(json.dumps(times[int(warmup):]))
"""


def output(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True, stderr=subprocess.DEVNULL)


def yolo() -> Path:
    epbench("model", "yolov8n-cls", "--out", WORK / "yolo.onnx", "--force")
    return WORK / "yolo.onnx"


def c_loop() -> list[str]:
    """The C loop's command, on the very library that epbench fetched."""
    output("gcc", "-O2", "-I", os.environ["ORT_INCLUDE"], ROOT / "scripts/c-loop.c", "-ldl", "-o", WORK / "c-loop")
    library = run("--ep", "cpu", "--rounds", 1)["candidates"][0]["runtime"]["path"]
    return [str(WORK / "c-loop"), os.path.expanduser(library)]


def steady(record: Json, index: int = 0) -> float:
    return float(record["candidates"][index]["phases"]["steady"]["ms"])


def ratio(logs: list[float]) -> str:
    """A mean log-ratio in percent, with its 95% interval."""
    reach = stats.t.ppf(0.975, len(logs) - 1) * stats.sem(logs)
    centre, low, high = (100 * np.expm1(np.mean(logs) + side * reach) for side in (0, -1, 1))
    return f"{centre:+.1f}% ({low:+.1f} to {high:+.1f})"


def in_turns(count: int, *measures: Callable[[], float]) -> list[list[float]]:
    results: list[list[float]] = [[] for _ in measures]
    for _ in range(count):
        for index in random.sample(range(len(measures)), len(measures)):
            results[index].append(measures[index]())
    return results


def noise(_: argparse.Namespace) -> None:
    """Splits the spread between processes into drift and lasting offsets; gives a round's own cost."""
    record = run(*TWINS, "--rounds", 60)
    rounds = [candidate["rounds"] for candidate in record["candidates"]]
    medians = [[[np.median(b["ms"]) for b in r["blocks"] if b["kind"] == "steady"] for r in side] for side in rounds]
    pairs = [np.log(a) - np.log(b) for a, b in zip(*medians, strict=True)]
    levels = np.array([[np.mean(np.log(blocks)) for blocks in side] for side in medians])
    within = np.mean([np.var(pair, ddof=1) / len(pair) for pair in pairs])
    between = np.var([np.mean(pair) for pair in pairs], ddof=1)
    print(f"processes of neighbouring rounds differ by {100 * np.std(np.diff(levels)):.1f}% (sd of the log-ratio)")
    print(f"processes that take turns differ by {100 * between**0.5:.1f}%")
    print(
        f"  lasting offsets {100 * max(between - within, 0) ** 0.5:.1f}%, noise between turns {100 * within**0.5:.1f}%"
    )

    def measured(process: Json) -> float:
        images = [process["first_image"], *process["images"]]
        steps = ("decode_ms", "preprocess_ms", "run_ms", "postprocess_ms")
        start: float = process["load_ms"] + process["provider_ms"] + process["session_ms"]
        return start + float(sum(sum(b["ms"]) for b in process["blocks"]) + sum(i[s] for i in images for s in steps))

    starts = [min(a["start_ms"], b["start_ms"]) for a, b in zip(*rounds, strict=True)]
    spent = [measured(a) + measured(b) for a, b in zip(*rounds, strict=True)]
    print(
        f"wall time outside the timed calls and phases: {np.median(np.diff(starts) - spent[:-1]) / 2:.1f} ms a process"
    )


def come_and_go() -> None:
    while True:
        until = time.monotonic() + random.uniform(0.2, 3)
        while time.monotonic() < until:
            pass
        time.sleep(random.uniform(0.2, 3))


def identical(args: argparse.Namespace) -> None:
    """Counts the winners that are declared between two identical candidates."""
    if args.load:
        multiprocessing.Process(target=come_and_go, daemon=True).start()
    batch = WORK / ("loaded" if args.load else "quiet") / str(int(time.time()))
    records = [run(*TWINS, "--budget", args.budget, out=batch / str(number)) for number in range(args.count)]
    decided = [[q for q in QUESTIONS if r["comparisons"][0][q]["verdict"] != "undecided"] for r in records]
    print(f"{sum(map(bool, decided))} of {args.count} with any winner: {[found for found in decided if found]}")


def difference(args: argparse.Namespace) -> None:
    """Counts how often a model that has --percent more work is found to be slower."""
    specs = [f"cpu:model={chain(length)}" for length in (100, 100 + args.percent)]
    found, seconds, logs = 0, [], []
    for _ in range(args.count):
        begun = time.monotonic()
        record = run(chain(100), "--ep", specs[0], "--ep", specs[1], "--budget", args.budget)
        seconds.append(time.monotonic() - begun)
        found += record["comparisons"][0]["steady"]["verdict"] == "slower"
        logs.append(-np.log(record["comparisons"][0]["steady"]["speedup"]))
    print(f"found {found} of {args.count}; in the long run {ratio(logs)}")
    print(f"whole command: median {np.median(seconds):.1f} s, longest {max(seconds):.1f} s")


def overhead(args: argparse.Namespace) -> None:
    """Times a one-element Identity model in C, in epbench and in Python."""
    model, bare = save("identity.onnx", [helper.make_node("Identity", ["x"], ["y"])], [1], []), c_loop()
    times = in_turns(
        args.count,
        lambda: float(output(*bare, model, 1000, 1000, 1)),
        lambda: steady(run(model, "--ep", "cpu", "--rounds", 1)),
        lambda: float(np.median(json.loads(output(sys.executable, "-c", PYTHON_LOOP, model, 1000, 1000, 1)))),
    )
    for name, values in zip(("C", "epbench", "Python"), times, strict=True):
        print(f"{name}: {1e3 * np.median(values):.2f} µs")


def against_c(args: argparse.Namespace) -> None:
    """Compares the steady median of YOLOv8n-cls with the C loop's."""
    model, bare = yolo(), c_loop()
    theirs, ours = in_turns(
        args.count,
        lambda: float(output(*bare, model, 10, 50, *YOLO_DIMS)),
        lambda: steady(run(model, "--ep", "cpu", "--rounds", 1)),
    )
    print(
        f"C {np.median(theirs):.3f} ms, epbench {np.median(ours):.3f} ms: {ratio(list(np.log(ours) - np.log(theirs)))}"
    )


def alternation(args: argparse.Namespace) -> None:
    """Compares medians from alternating turns with those from uninterrupted runs."""
    for specs in ("cpu,openvino", "cpu:threads=1,cpu:threads=2"):
        logs: list[list[float]] = [[], []]
        for _ in range(args.count):
            order = random.sample(["alternating", "sequential"], 2)
            records = {schedule: run("--ep", specs, "--rounds", 2, "--schedule", schedule) for schedule in order}
            for index in (0, 1):
                logs[index].append(np.log(steady(records["alternating"], index) / steady(records["sequential"], index)))
        for name, values in zip(specs.split(","), logs, strict=True):
            print(f"{name} in {specs}: alternated is {ratio(values)}")


def allowance(_: argparse.Namespace) -> None:
    """How far apart the quiet records of `identical` lie when they are at least ten minutes apart."""
    paths = sorted(WORK.glob("quiet/*/*/result.json"))
    records = [json.loads(path.read_text()) for path in paths]
    made = [datetime.fromisoformat(record["created"]).timestamp() for record in records]
    apart = [(a, b) for a, b in itertools.permutations(range(len(paths)), 2) if abs(made[a] - made[b]) >= 600]
    for phase in ("steady", "first_result"):
        times = [record["candidates"][0]["phases"][phase]["ms"] for record in records]
        changes = [100 * (times[b] / times[a] - 1) for a, b in apart]
        print(f"{phase}: 95% of {len(apart)} pairs slow down by less than {np.quantile(changes, 0.95):.1f}%")
    tried = random.Random(0).sample(apart, min(len(apart), 500))
    for percent in (0, 5, 10, 15, 20, 25):
        printed = [
            epbench("diff", paths[a], paths[b], "--allowance", f"{percent}%", "--json", accept=(0, 1)) for a, b in tried
        ]
        alarms = sum(json.loads(text)["regression"] for text in printed)
        print(f"with an allowance of {percent}%, diff raises {alarms} false alarms on {len(tried)} of them")


def gates(args: argparse.Namespace) -> None:
    """How often each gate fails identical candidates when there are too few rounds to prove anything."""
    for model, rounds in itertools.product((yolo(), chain(1)), (1, 2)):
        with tempfile.TemporaryDirectory() as scratch:
            folders = [Path(scratch, str(number)) for number in range(args.count)]
            flags = (model, *TWINS, "--rounds", rounds, "--max-slowdown", "5%")
            in_one_run = sum(bool(run(*flags, out=out, accept=(0, 1))["gate"]["failures"]) for out in folders)
            pairs = list(itertools.permutations(folders, 2))
            tried = random.Random(0).sample(pairs, min(len(pairs), 500))
            in_diff = sum(json.loads(epbench("diff", *pair, "--json", accept=(0, 1)))["regression"] for pair in tried)
        print(f"{model.name}, {rounds} rounds: {in_one_run} of {args.count} runs, {in_diff} of {len(tried)} diffs")


def peers(args: argparse.Namespace) -> None:
    """The identical-candidates test on hyperfine, on Criterion's baselines and on a Python loop."""
    model, bare = yolo(), c_loop()
    built = output("cargo", "bench", "--no-run", "--message-format=json", "--manifest-path", ROOT / "Cargo.toml")
    artefacts = [json.loads(line) for line in built.splitlines()]
    bench = next(a["executable"] for a in artefacts if a.get("executable") and a["target"]["name"] == "providers")
    winners = dict.fromkeys(["hyperfine, ratio beyond its ±", "hyperfine, Welch", "Criterion", "Python, Welch"], 0)
    for _ in range(args.count):
        with tempfile.TemporaryDirectory() as scratch:
            command = " ".join(map(str, [*bare, model, 0, 20, *YOLO_DIMS]))
            output("hyperfine", "-N", "--runs", 10, "--export-json", f"{scratch}/h.json", command, command)
            first, second = json.loads(Path(scratch, "h.json").read_text())["results"]
            factor = max(first["mean"], second["mean"]) / min(first["mean"], second["mean"])
            spread = factor * np.hypot(first["stddev"] / first["mean"], second["stddev"] / second["mean"])
            winners["hyperfine, ratio beyond its ±"] += factor - spread > 1
            winners["hyperfine, Welch"] += stats.ttest_ind(first["times"], second["times"], equal_var=False)[1] < 0.05

            os.environ.update(CRITERION_HOME=scratch, EPBENCH_EP="cpu")
            brief = ["--sample-size", 100, "--warm-up-time", 0.3, "--measurement-time", 1, "--nresamples", 10000]
            output(bench, "--bench", "^inference/", *brief, "--save-baseline", "first")
            winners["Criterion"] += "Performance has" in output(bench, "--bench", "^inference/", *brief, "-b", "first")

        loops = [json.loads(output(sys.executable, "-c", PYTHON_LOOP, model, 10, 300, *YOLO_DIMS)) for _ in range(2)]
        winners["Python, Welch"] += stats.ttest_ind(*loops, equal_var=False)[1] < 0.05
    for name, count in winners.items():
        print(f"{name}: {count} of {args.count}")


def main() -> None:
    measures: dict[str, Callable[[argparse.Namespace], None]] = {
        "noise": noise,
        "identical": identical,
        "difference": difference,
        "overhead": overhead,
        "c-loop": against_c,
        "alternation": alternation,
        "allowance": allowance,
        "gates": gates,
        "peers": peers,
    }
    epilog = "\n".join(f"{name}: {measure.__doc__}" for name, measure in measures.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=epilog, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--budget", default="20s")
    parser.add_argument("--percent", type=int, default=10)
    parser.add_argument("--load", action="store_true", help="beside a busy loop that comes and goes")
    args = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    WORK.mkdir(parents=True, exist_ok=True)
    measures[args.measure](args)


if __name__ == "__main__":
    main()
