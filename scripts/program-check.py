#!/usr/bin/env python3
"""Holds the comparison and the search for whole programs to their targets.

Usage: program-check.py [identical [COUNT] | cures [FILE [NAME]] | piper | hyperfine]. With no argument, all of them.

Needs Linux, an idle machine, `cargo build --release`, hyperfine, Hugging Face, and
`pip install numpy onnx onnxruntime huggingface_hub piper-tts rapidocr-onnxruntime magika`.
`cures` runs the programs of `watch-waste.py`, or those of a file that takes `NAME [cured]`.
"""

import json
import math
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from common import EPBENCH, ROOT, WORK, Json, check, epbench, finish
from huggingface_hub import hf_hub_download

Command = list[str]
SENTENCE = "The quick brown fox jumps over the lazy dog."
BRIEF = """import numpy, onnxruntime, sys
session = onnxruntime.InferenceSession(sys.argv[1])
for _ in range(60): session.run(None, {"x": numpy.ones((1, 3, 400, 400), "float32")})"""
OCR = """import sys
from rapidocr_onnxruntime import RapidOCR
RapidOCR()(sys.argv[1])"""
MAGIKA = """import sys
from pathlib import Path
from magika import Magika
magika = Magika()
for file in sorted(Path(sys.argv[1]).rglob("*.rs"))[:200]: magika.identify_path(file)"""


def measure(*arguments: object, command: Command) -> tuple[Json, float]:
    """The record, and how many seconds it took."""
    with tempfile.TemporaryDirectory() as out:
        begun = time.monotonic()
        return json.loads(epbench(*arguments, "--json", "--out", out, "--", *command)), time.monotonic() - begun


def identical(count: str = "40") -> None:
    command = [sys.executable, "-c", BRIEF, str(ROOT / "tests/data/models/conv.onnx")]
    specs = ("--ep", "as-is:label=twin", "--budget", "8s")
    decisions = [measure(*specs, command=command)[0]["decision"] for _ in range(int(count))]
    winners = sum(decision["choice"] == "twin" for decision in decisions)
    check(winners <= 0.05 * len(decisions), f"identical set-ups: {winners} false winners in {len(decisions)}")


def alone(command: Command, goal: str) -> float:
    """Seconds, processor seconds or the megabytes that it holds at the end, with no epbench to measure them."""
    before, begun = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    output = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    seconds, after = time.monotonic() - begun, resource.getrusage(resource.RUSAGE_CHILDREN)
    if goal == "memory":
        return float(re.findall(r"(\d+) MB held", output)[-1])
    return seconds if goal == "time" else after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cures(file: str = "", only: str = "") -> None:
    goals = {"idle-spin": "cpu", "competing-pools": "time", "too-many-threads": "time", "memory-held": "memory"}
    programs = [([str(ROOT / "scripts/watch-waste.py"), name], goal, ["as-is"]) for name, goal in goals.items()]
    if file:
        names = ("idle_spin", "competing_pools", "too_many_threads", "arena_growth", "denormals")
        programs = [([file, name], goal, []) for name, goal in zip(names, [*goals.values(), "time"], strict=True)]
    for words, goal, uncured in (program for program in programs if only in program[0][1]):
        slow, cured = [sys.executable, *words, *uncured], [sys.executable, *words, "cured"]
        record, seconds = measure("tune", "--goal", goal, command=slow)
        spec = record["spec"] or "as-is"
        commands = (slow, cured, [EPBENCH, "with", spec, "--", *slow])
        rounds = [[alone(command, goal) for command in commands] for _ in range(3)]
        before, known, found = map(statistics.median, zip(*rounds, strict=True))
        figures = (
            f"{words[1]}, {goal}: {before:.2f}, cured {known:.2f}, with {spec} {found:.2f}; found in {seconds:.0f} s"
        )
        if known > 0.85 * before:
            print(f"skipped  {figures}; the cure gains little on this machine")
        else:
            share = (before - found) / (before - known)
            check(share >= 0.8 and seconds <= 90, f"{figures}, {share:.0%} of the gain")


def speech() -> Command:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    model, _ = (hf_hub_download("rhasspy/piper-voices", voice + ending) for ending in ("", ".json"))
    return [sys.executable, "-m", "piper", "-m", model, "-f", str(WORK / "speech.wav"), "--", SENTENCE]


def piper() -> None:
    record, seconds = measure("tune", command=speech())
    sessions = " and ".join(f"{one['whole']['create_ms']:.0f} ms" for one in record["candidates"] if "whole" in one)
    check("saved=1" in (record["spec"] or ""), f"piper: {record['spec']} in {seconds:.0f} s; sessions took {sessions}")


def edited(package: str, file: str, old: str, new: str) -> Path:
    """A folder for PYTHONPATH, with a copy of the package in which one text is replaced."""
    found, folder = find_spec(package), Path(tempfile.mkdtemp(dir=WORK))
    assert found and found.origin, f"{package} is not installed"
    source = shutil.copytree(Path(found.origin).parent, folder / package) / file
    assert old in source.read_text(), f"{source} has changed"
    source.write_text(source.read_text().replace(old, new))
    return folder


def against_hyperfine(name: str, spec: str, command: Command, change: tuple[str, str, str, str]) -> None:
    """Both sides run from a copy. They take turns, since this machine drifts."""
    folders = [edited(*change[:3], text) for text in (change[2], change[3])]
    lines = [subprocess.list2cmdline(["env", f"PYTHONPATH={folder}", *command]) for folder in folders]
    ratios = []
    for turn in range(11):
        results = WORK / "hyperfine.json"
        order = lines[:: 1 if turn % 2 else -1]
        subprocess.run(["hyperfine", "-N", "--runs=1", "--style=none", "--export-json", results, *order], check=True)
        seconds = {one["command"]: one["mean"] for one in json.loads(results.read_bytes())["results"]}
        ratios.append(math.log(seconds[lines[0]] / seconds[lines[1]]))
    # The first turn compiles the copies. Student's t for the other ten is 2.26.
    centre, reach = statistics.mean(ratios[1:]), 2.26 * statistics.stdev(ratios[1:]) / math.sqrt(10)
    low, high = math.exp(centre - reach), math.exp(centre + reach)
    gain = measure("--ep", spec, "--rounds", 10, command=command)[0]["candidates"][1]["gain"]
    own = f"epbench {gain['speedup']:.2f} ({gain['low']:.2f} to {gain['high']:.2f})"
    check(
        low <= gain["high"] and gain["low"] <= high,
        f"{name}, {spec}: {own}, hyperfine {math.exp(centre):.2f} ({low:.2f} to {high:.2f})",
    )
    for folder in folders:
        shutil.rmtree(folder)


def hyperfine() -> None:
    for name, source in (("ocr.py", OCR), ("kinds.py", MAGIKA)):
        (WORK / name).write_text(source)
    ocr = [sys.executable, str(WORK / "ocr.py"), str(ROOT / "results/example/speed.png")]
    old = "sess_opt.enable_cpu_mem_arena = False"
    new = old.replace("False", "True; sess_opt.add_session_config_entry('session.intra_op.allow_spinning', '0')")
    against_hyperfine(
        "RapidOCR", "as-is:arena=1,spin=0", ocr, ("rapidocr_onnxruntime", "utils/infer_engine.py", old, new)
    )

    options = "(lambda options: (setattr(options, '{}', {}), options)[1])({}.SessionOptions())"
    old = "sess_options=onnxruntime.SessionOptions()"
    new = "sess_options=" + options.format(
        "graph_optimization_level", "onnxruntime.GraphOptimizationLevel(0)", "onnxruntime"
    )
    against_hyperfine("piper", "as-is:opt=none", speech(), ("piper", "voice.py", old, new))

    old = 'providers=["CPUExecutionProvider"],'
    new = f"{old} sess_options={options.format('intra_op_num_threads', 1, 'rt')},"
    kinds = [sys.executable, str(WORK / "kinds.py"), str(ROOT / "src")]
    against_hyperfine("magika", "as-is:threads=1", kinds, ("magika", "magika.py", old, new))


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    for part in sys.argv[1:2] or ("identical", "cures", "piper", "hyperfine"):
        globals()[part](*sys.argv[2:])
    finish()
