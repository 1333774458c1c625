#!/usr/bin/env python3
"""Checks the stated limits on a 1 GB model and a record of a million samples.

Needs Linux, an idle machine, `cargo build --release`, and `pip install numpy onnx`.
"""

import json
import random
import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from common import EPBENCH, ROOT, check, epbench, finish
from onnx import TensorProto, helper, numpy_helper


def large_model(folder: Path) -> None:
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 16_000])] for name in "xy"]
    weights = [numpy_helper.from_array(np.ones((16_000, 16_000), "float32"), "w")]
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "large", ends[0], ends[1], weights)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), folder / "large.onnx"
    )
    parent = subprocess.Popen(
        [EPBENCH, "large.onnx", "--ep", "cpu", "--rounds", "1", "--out", "out"], cwd=folder, stdout=subprocess.DEVNULL
    )
    peaks = []
    while parent.poll() is None:
        peaks += re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{parent.pid}/status").read_text())
        time.sleep(0.01)
    megabytes = int(peaks[-1]) / 1e3
    check(parent.returncode == 0 and megabytes < 100, f"with a 1 GB model the parent peaks at {megabytes:.0f} MB")


def large_record(folder: Path) -> None:
    """The example, with made-up calls added."""
    record = json.loads((ROOT / "tests/data/records/example.json").read_text())
    rounds = [process for candidate in record["candidates"] for process in candidate["rounds"]]
    for process in rounds:
        times = [round(random.lognormvariate(1, 0.2), 6) for _ in range(1_000_000 // len(rounds) + 1)]
        process["blocks"].append({"kind": "steady", "shape": None, "ms": times, "start_ms": times})
    (folder / "result.json").write_text(json.dumps(record))
    begun = time.monotonic()
    epbench("report", folder)
    seconds, megabytes = time.monotonic() - begun, (folder / "report.html").stat().st_size / 1e6
    check(seconds < 5 and megabytes < 2, f"a million samples render in {seconds:.1f} s to a page of {megabytes:.2f} MB")


if __name__ == "__main__":
    for step in (large_model, large_record):
        with tempfile.TemporaryDirectory() as scratch:
            step(Path(scratch))
    finish()
