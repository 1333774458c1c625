#!/usr/bin/env python3
"""Watches programs that waste processor time or memory. Each must get its finding, and lose it once it is cured.

Needs Linux, an idle machine, `cargo build --release`, and `pip install numpy onnx onnxruntime`. The programs are held
to two cores. The quota needs root and cgroups.
"""

import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime as ort
from common import Json, check, epbench, finish
from onnx import TensorProto, helper, numpy_helper

CODES = {"idle-spin", "competing-pools", "too-many-threads", "memory-held", "calls-overlap"}
# The first version of cgroups has a folder for each resource.
IS_FIRST_VERSION = Path("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").exists()
QUOTA = Path("/sys/fs/cgroup", "cpu" if IS_FIRST_VERSION else "", "epbench-quota")
Call = Callable[[int], object]


def caller(threads: int, spins: bool = True, has_arena: bool = True) -> Call:
    """Calls a new session of four convolutions, with an image of the given side."""
    weights = numpy_helper.from_array(np.full((32, 32, 3, 3), 0.003, "float32"), "w")
    nodes = [helper.make_node("Conv", [f"x{n}", "w"], [f"x{n + 1}"], pads=[1] * 4) for n in range(4)]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 32, "h", "w"])] for name in ("x0", "x4")]
    graph = helper.make_graph(nodes, "convolutions", ends[0], ends[1], [weights])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = threads, has_arena
    if not spins:
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(model.SerializeToString(), options)
    return lambda side: session.run(None, {"x0": np.ones((1, 32, side, side), "float32")})


def idle_spin(is_cured: bool) -> None:
    call = caller(1 if is_cured else 2)
    for _ in range(100):
        call(16)
        time.sleep(0.03)


def competing_pools(is_cured: bool) -> None:
    for call in [caller(2, spins=not is_cured) for _ in range(3)] * 100:
        call(80)


def too_many_threads(is_cured: bool) -> None:
    for call in [caller(2 if is_cured else 12)] * 100:
        call(80)


def under_a_quota(is_cured: bool) -> None:
    (QUOTA / "cgroup.procs").write_text(str(os.getpid()))
    for call in [caller(1 if is_cured else 0)] * 300:
        call(80)


def memory_held(is_cured: bool) -> None:
    call = caller(2, has_arena=not is_cured)
    for step in range(40):
        call(800 if step == 20 else 32)
    print(f"{int(Path('/proc/self/statm').read_text().split()[1]) >> 8} MB held")


def calls_overlap(is_cured: bool) -> None:
    call, count = caller(1 if is_cured else 2), 2 if is_cured else 8
    threads = [threading.Thread(target=lambda: [call(80) for _ in range(400 // count)]) for _ in range(count)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)


PROGRAMS = {
    "idle-spin": (idle_spin, "idle-spin"),
    "competing-pools": (competing_pools, "competing-pools"),
    "too-many-threads": (too_many_threads, "too-many-threads"),
    "a quota of one core": (under_a_quota, "too-many-threads"),
    "memory-held": (memory_held, "memory-held"),
    "calls-overlap": (calls_overlap, "calls-overlap"),
}


def watch(name: str, state: str) -> tuple[set[str], Json]:
    with tempfile.TemporaryDirectory() as out:
        report = json.loads(epbench("watch", "--json", "--out", out, "--", sys.executable, __file__, name, state))
    return CODES & {finding["code"] for finding in report["findings"]}, report


def figures(report: Json) -> str:
    process, calls_ms = report["process"], report["time"]["warm_calls_ms"]
    used = f"{process['cpu_in_calls_ms'] + process['cpu_between_calls_ms']:.0f} ms of processor time"
    p50 = f"p50 {report['sessions'][0]['p50_ms']:.2f} ms"
    return f"{calls_ms:.0f} ms of calls, {p50}, {used}, {process['final_bytes'] / 1e6:.0f} MB held"


def has_quota() -> bool:
    try:
        QUOTA.mkdir(exist_ok=True)
        (QUOTA / ("cpu.cfs_quota_us" if IS_FIRST_VERSION else "cpu.max")).write_text("100000")
    except OSError as error:
        print(f"skipped  a quota: {error}")
        return False
    return True


if __name__ == "__main__" and len(sys.argv) == 3:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    PROGRAMS[sys.argv[1]][0](sys.argv[2] == "cured")
elif __name__ == "__main__":
    for name, (program, code) in PROGRAMS.items():
        if program is under_a_quota and not has_quota():
            continue
        for state, expected in (("as reported", {code}), ("cured", set())):
            found, report = watch(name, state)
            check(found == expected, f"{name}, {state}: {sorted(found)}; {figures(report)}")
    if QUOTA.exists():
        QUOTA.rmdir()
    finish()
