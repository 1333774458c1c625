#!/usr/bin/env python3
"""Prints the table of "The time to an answer" in docs/reference/figures.md. In each row epbench takes turns with a
peer, or with a build of the last release, and the target is a ratio of the two.

Needs Linux, an idle machine, `cargo build --release`, the null device, Hugging Face, and
`pip install numpy onnx onnxruntime huggingface_hub polygraphy rapidocr-onnxruntime "tokenizers<1"`.
The release is built once, unless $EPBENCH_RELEASED names its program. The arguments name the rows to run; with none,
all do, in about an hour. $EPBENCH_TURNS changes how often each is repeated.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import EPBENCH, NULL_DEVICE, OCR, ON_NULL_DEVICE, ROOT, WORK, Json, epbench, run
from graphs import chain, save
from onnx import helper, numpy_helper

RELEASE = "7460120"
PYTHON = sys.executable
MINI_LM = "hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx"
WASTE = ROOT / "scripts/watch-waste.py"
ONE_CALL = """import numpy, onnxruntime, sys
onnxruntime.InferenceSession(sys.argv[1]).run(None, {"x0": numpy.ones(1, "float32")})"""
# Watched and plain calls take turns in one process, by the thousand.
CALLS = """import json, numpy, onnxruntime, sys, time
session = onnxruntime.InferenceSession(sys.argv[1])
feed, runs, times = {"x0": numpy.ones(1, "float32")}, [type(session).run.__wrapped__, type(session).run], [[], []]
for turn in range(180):
    run, begun = runs[turn % 2], time.perf_counter()
    for _ in range(1000):
        run(session, None, feed)
    times[turn % 2].append((time.perf_counter() - begun) * 1e3)
print(json.dumps(times))"""
SENTENCES = """import numpy, onnxruntime, sys
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
tokenizer.no_padding()
for model in sys.argv[2:]:
    session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", model))
    for line in open(sys.argv[1]):
        ids = numpy.array([tokenizer.encode(line).ids])
        session.run(None, {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids})[0].mean(1)"""
Command = Sequence[object]
misses: list[str] = []


@dataclass
class Timed:
    seconds: float
    megabytes: float
    printed: str

    def json(self) -> Json:
        record: Json = json.loads(self.printed)
        return record


def timed(*command: object) -> Timed:
    """Runs a command in a folder of its own. From epbench, exit code 1 is an answer."""
    with tempfile.TemporaryDirectory() as scratch:
        peak, begun = Path(scratch, "peak"), time.monotonic()
        words = ["/usr/bin/time", "-q", "-f", "%M", "-o", str(peak), *map(str, command)]
        done = subprocess.run(words, cwd=scratch, capture_output=True, encoding="utf-8", check=False)
        seconds, is_epbench = time.monotonic() - begun, any("epbench" in word for word in words)
        if done.returncode > is_epbench or "Traceback" in done.stderr:
            sys.exit(f"{command} exited with {done.returncode}:\n{done.stderr[-2000:]}")
        return Timed(seconds, int(peak.read_text()) / 1e3, done.stdout)


def in_turns(turns: int, *commands: Command) -> list[list[Timed]]:
    """Each turn runs the commands in a random order, so that the machine's drift hits them alike."""
    runs: list[list[Timed]] = [[] for _ in commands]
    for _ in range(int(os.environ.get("EPBENCH_TURNS", turns))):
        for index in random.sample(range(len(commands)), len(commands)):
            runs[index].append(timed(*commands[index]))
    return runs


def median(runs: list[Timed]) -> float:
    return statistics.median(one.seconds for one in runs)


def added(plain: list[Timed], runs: list[Timed]) -> float:
    return statistics.median(one.seconds - other.seconds for one, other in zip(runs, plain, strict=True))


def row(title: str, ours: float, theirs: float, beside: str, most: float | None, unit: str = "s") -> None:
    """`most` is the target for the ratio of the two."""
    target = "" if most is None else f"{most:.2f}"
    ratio = f"{ours / theirs:.2f}"
    if most is not None and ours > most * theirs:
        misses.append(title)
        ratio = f"**{ratio}**"
    print(f"| {title} | {ours:.3g} {unit} | {theirs:.3g} {unit}, {beside} | {ratio} | {target} |", flush=True)


def count(title: str, right: Sequence[bool], least: float) -> None:
    if sum(right) < least * len(right):
        misses.append(title)
    print(f"| {title} | {sum(right)} of {len(right)} | | | {least:.0%} |", flush=True)


def released() -> Path:
    program = Path(os.environ.get("EPBENCH_RELEASED", WORK / RELEASE / "target/release/epbench"))
    if not program.exists():
        source = subprocess.run(["git", "archive", f"--prefix={RELEASE}/", RELEASE], cwd=ROOT, stdout=subprocess.PIPE)
        subprocess.run(["tar", "-x", "-C", WORK], input=source.stdout, check=True)
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=WORK / RELEASE, check=True)
    return program


def against_the_release(title: str, turns: int, most: float | None, *arguments: object) -> list[list[Timed]]:
    ours, theirs = in_turns(turns, [EPBENCH, *arguments], [released(), *arguments])
    row(title, median(ours), median(theirs), RELEASE, most)
    return [ours, theirs]


def identity() -> Path:
    return save("identity.onnx", [helper.make_node("Identity", ["x0"], ["x1"])], [1], [])


def default() -> None:
    run("--rounds", 1)
    against_the_release("The default comparison", 15, 0.5)
    run(MINI_LM, "--rounds", 1)
    against_the_release("The comparison of MiniLM", 3, None, MINI_LM)


def null_device() -> None:
    model = WORK / "yolo.onnx"
    epbench("model", "yolov8n-cls", "--out", model, "--force")
    polygraphy = [PYTHON, shutil.which("polygraphy", path=Path(PYTHON).parent), "run", model, "--onnxrt"]
    found_there = ["env", f"PYTHONPATH={NULL_DEVICE / 'runtime'}", f"LD_LIBRARY_PATH={NULL_DEVICE / 'lib'}"]
    ours, theirs = in_turns(
        7,
        [EPBENCH, "--ep", "cpu,cuda", *ON_NULL_DEVICE, "--tolerance", "200%", "--json"],
        [
            *found_there,
            *polygraphy,
            "--providers",
            "cuda",
            "--sequential-runners",
            "--warm-up",
            10,
            "--iterations",
            100,
        ],
    )
    row("`--ep cpu,cuda` on the null device", median(ours), median(theirs), "Polygraphy on `cuda`", 1)
    pairs = [one.json()["comparisons"][0] for one in ours]
    verdicts = [(pair["steady"]["verdict"], pair["first_result"]["verdict"]) for pair in pairs]
    count("Both of its verdicts are found", [found == ("faster", "slower") for found in verdicts], 1)


def gate() -> None:
    for percent in (2, 0):
        specs = ("--ep", "cpu", "--ep", f"cpu:model={chain(100 + percent)}")
        [runs] = in_turns(10, [EPBENCH, chain(100), *specs, "--max-slowdown", "1%", "--json"])
        gates = [one.json()["gate"] for one in runs]
        right = [bool(gate["failures"]) if percent else not gate["failures"] + gate["not_judged"] for gate in gates]
        count(f"`--max-slowdown 1%` is right about {percent}% more work", right, 0.9)
        row("The longest of those", max(one.seconds for one in runs), 30, "the target", 1)


def tune() -> None:
    """`watch-waste.py` has the programs."""
    goals = {"idle-spin": "cpu", "competing-pools": "time", "too-many-threads": "time", "memory-held": "memory"}
    for name, goal in goals.items():
        arguments = ("tune", "--goal", goal, "--json", "--", PYTHON, WASTE, name, "as-is")
        ours, _ = against_the_release(f"`tune` on `{name}`", 3, 0.5, *arguments)
        count("A cure is confirmed", [one.json()["spec"] is not None for one in ours], 1)


def replay() -> None:
    with tempfile.TemporaryDirectory() as capture:
        epbench("watch", "--out", capture, "--", PYTHON, "-c", OCR)
        row("A replay of RapidOCR", timed(EPBENCH, capture).seconds, 30, "its budget", 1)
        with subprocess.Popen([PYTHON, "-c", "while True: pass"]) as busy:
            try:
                row("The same beside a busy loop", timed(EPBENCH, capture).seconds, 30, "its budget", 1)
            finally:
                busy.kill()


def watching() -> None:
    plain, watched = json.loads(timed(EPBENCH, "watch", "--", PYTHON, "-c", CALLS, identity()).printed)
    extra = statistics.median(one - other for one, other in zip(watched, plain, strict=True))
    row(f"Added to a Python call of {statistics.median(plain):.1f} µs", extra, 2, "the target", 1, "µs")

    program = [PYTHON, "-c", ONE_CALL, identity()]
    for words in (["watch"], ["with", "as-is:spin=0"]):
        alone, ours, theirs = in_turns(40, program, *([one, *words, "--", *program] for one in (EPBENCH, released())))
        title = f"Added to a Python program by `{words[0]}`"
        row(title, 1e3 * added(alone, ours), 1e3 * added(alone, theirs), RELEASE, 1 / 3, "ms")


def many_threads() -> None:
    program = [PYTHON, WASTE, "too-many-threads", "as-is"]
    alone, ours = in_turns(20, program, [EPBENCH, "watch", "--", *program])
    row("A watched program with far more threads than cores", median(ours), median(alone), "unwatched", 1.02)


def doctor() -> None:
    """One log has the starts of messages that never end. The other has lines that all differ, and its error within."""
    error, words = (ROOT / "tests/data/logs/zlibwapi.txt").read_text(), (ROOT / "README.md").read_text().split()
    words = [word for word in words if word.isalpha()]
    trap = 'INFO Error loading "C:\\x\\frame 12 which depends on LoadLibrary failed with lib\n' * 1_250_000
    lines = (f"12:00:01 INFO {uuid.uuid4()} {' '.join(random.choices(words, k=9))}\n" for _ in range(500_000))
    half, log = "".join(lines), WORK / "log.txt"
    for kind, text in (("of half messages", trap + error), ("of requests", half + error + half)):
        log.write_text(text)
        ours, _ = against_the_release(f"The doctor on 100 MB {kind}", 3, 0.1, "doctor", "--log", log)
        count("It finds the error", ["zlibwapi.dll" in one.printed for one in ours], 1)
    longer = timed("sh", "-c", f"for _ in $(seq 11); do cat '{log}'; done | '{EPBENCH}' doctor --log -")
    row(
        f"Its memory with 1.1 GB, read in {longer.seconds:.0f} s",
        longer.megabytes,
        ours[0].megabytes,
        "100 MB",
        1.5,
        "MB",
    )
    log.unlink()
    against_the_release("The doctor on one error", 15, None, "doctor", "--log", ROOT / "tests/data/logs/zlibwapi.txt")


def report() -> None:
    against_the_release("`report`", 15, 1 / 3, "report", ROOT / "tests/data/records/example.json")


def text() -> None:
    words = [word for word in (ROOT / "docs/reference/programs.md").read_text().split() if word.isalpha()]
    lines = WORK / "sentences.txt"
    sentences = [" ".join(random.choices(words, k=random.randint(5, 25))) + "\n" for _ in range(20_000)]
    for size, kind, other in (
        (20_000, "loses quality", "onnx/model_quantized.onnx"),
        (4000, "agrees", "onnx/model.onnx"),
    ):
        lines.write_text("".join(sentences[:size]))
        specs = f"cpu,cpu:label=other,model=hf:Xenova/all-MiniLM-L6-v2/{other}"
        run(MINI_LM, "--ep", specs, "--rounds", 1)
        ours, theirs = in_turns(
            1,
            [EPBENCH, MINI_LM, "--ep", specs, "--text", lines],
            [PYTHON, "-c", SENTENCES, lines, "onnx/model.onnx", other],
        )
        row(
            f"`--text` with {size:,} lines, and an export that {kind}", median(ours), median(theirs), "a Python loop", 1
        )


def slow(seconds: float) -> Path:
    """Matrix products, as many as take this long here."""

    def products(count: int) -> Path:
        nodes = [helper.make_node("MatMul", [f"x{i}", "w"], [f"x{i + 1}"]) for i in range(count)]
        weights = [numpy_helper.from_array(np.eye(1024, dtype="float32"), "w")]
        return save(f"products-{count}.onnx", nodes, [1024, 1024], weights)

    ms = run(products(10), "--ep", "cpu", "--rounds", 3)["candidates"][0]["phases"]["steady"]["ms"]
    return products(round(1e4 * seconds / ms))


def budgets() -> None:
    """Commands whose work is large for their budget."""
    nodes = [helper.make_node(("Sin", "Cos")[i % 2], [f"x{i}"], [f"x{i + 1}"]) for i in range(20_000)]
    on_cuda = ("--ep", "cuda", *ON_NULL_DEVICE, "--tolerance", "200%")
    commands: list[tuple[str, float, Command]] = [
        ("0.8 s calls, `--budget 1s`", 12, [slow(0.8), "--ep", "cpu", "--budget", "1s"]),
        ("5 s calls, `--budget 10s`", 45, [slow(5), "--ep", "cpu", "--budget", "10s"]),
        ("`tune --budget 10s`", 15, ["tune", "--budget", "10s"]),
        (
            "The same for the first result, on the null device",
            15,
            ["tune", "--budget=10s", "--goal=first-result", *on_cuda],
        ),
        ("`tune --goal throughput --budget 30s` on MiniLM", 45, ["tune", MINI_LM, "--goal=throughput", "--budget=30s"]),
        ("`--profile` on 20,000 nodes", 15, [save("long.onnx", nodes, [1, 8], []), "--ep", "cpu", "--profile"]),
    ]
    for title, most, arguments in commands:
        row(title, timed(EPBENCH, *arguments).seconds, most, "the target", 1)


def interfaces() -> None:
    """One comparison through the library and the command, and the benches."""
    cargo = ["--manifest-path", ROOT / "Cargo.toml"]
    timed("cargo", "build", "--release", "--example", "compare", *cargo)
    timed("cargo", "bench", "--no-run", *cargo)
    same = [EPBENCH, "--ep", "cpu:threads=1,cpu:threads=2", "--rounds", 5]
    ours, theirs = in_turns(5, [ROOT / "target/release/examples/compare"], same)
    row("The library's example", median(ours), median(theirs), "the command", None)
    row("`cargo bench`", timed("cargo", "bench", *cargo).seconds, 60, "Criterion's 6 s for each of ten", None)


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    measures: list[Callable[[], None]] = [default, null_device, gate, tune, replay, watching, many_threads]
    measures += [doctor, report, text, budgets, interfaces]
    if unknown := set(sys.argv[1:]) - {measure.__name__ for measure in measures}:
        sys.exit(f"there is no row {unknown.pop()}; choose from {', '.join(one.__name__ for one in measures)}")
    print("| Measure | epbench | Beside | Ratio | Target |\n|---|--:|---|--:|--:|")
    for measure in measures:
        if not sys.argv[1:] or measure.__name__ in sys.argv[1:]:
            measure()
    sys.exit(f"These fall short: {'; '.join(misses)}" if misses else 0)
