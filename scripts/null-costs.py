#!/usr/bin/env python3
"""Holds each cost that epbench reports against the null device's known one, for docs/reference/figures.md.

Needs Linux, an idle machine and `cargo build --release`; it builds the device. A phase of the start also holds
the runtime's own work, so it is measured again on a device whose one-off costs are zero, and that is taken off.
"""

import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from common import NULL_DEVICE, ON_NULL_DEVICE, ROOT, Json, check, finish, run

ONE_OFF_MS = {"NULL_CUDA_CONTEXT_MS": 200, "NULL_CUDA_PLAN_MS": 15, "NULL_TRT_BUILD_MS": 3000, "NULL_TRT_LOAD_MS": 100}
KERNEL_US, BUS_GB_S = 10, 4
IMAGE_BYTES = 4 * 3 * 224 * 224
# Each model's convolutions and the bytes of its output.
MODELS = {"yolov8n-cls": (26, 4 * 1000), str(ROOT / "tests/data/models/conv.onnx"): (1, IMAGE_BYTES)}
RUNS = 9

rows = ["| Model | Candidate | Figure | Known | Reported | Runtime's own | Error |", "|---|---|---|--:|--:|--:|--:|"]


def measure(model: str, spec: str, costs: dict[str, int]) -> Json:
    os.environ.update({name: str(value) for name, value in costs.items()})
    candidate: Json = run(model, "--ep", spec, "--rounds", 3, *ON_NULL_DEVICE)["candidates"][0]
    return candidate


def kernels(model: str, provider: str) -> int:
    """In one call, by the device's own count."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        os.environ["NULL_CUDA_LOG"] = str(log)
        measure(model, provider, dict.fromkeys(ONE_OFF_MS, 0))
        del os.environ["NULL_CUDA_LOG"]
        counts = [line.split()[1] for line in log.read_text().splitlines() if line.startswith("kernels")]
    return int(statistics.mode(counts))


def at(*path: str) -> Callable[[Json], float]:
    def read(candidate: Json) -> float:
        for key in path[:-1]:
            candidate = candidate[key] or {}
        # A split that is withheld can only count against it.
        return float(candidate.get(path[-1], "inf"))

    return read


def hold(title: str, known: float, read: Callable[[Json], float], real: list[Json], free: list[Json]) -> None:
    reported = statistics.median(map(read, real))
    own = statistics.median(map(read, free)) if free else 0.0
    error = reported - own - known
    shown = f"{error / known:+.1%}" if known >= 0.2 else f"{error * 1e3:+.0f} µs"
    cells = (f"{ms:.0f}" if ms >= 100 else f"{ms:.3g}" for ms in (known, reported))
    rows.append(f"| {title} | {' | '.join(cells)} | {f'{own:.3g}' if free else ''} | {shown} |")
    check(abs(error) <= max(0.1 * known, 0.02), rows[-1])


def compare(model: str, provider: str) -> None:
    convolutions, output_bytes = MODELS[model]
    upload, download = (size / BUS_GB_S / 1e6 for size in (IMAGE_BYTES, output_bytes))
    compute = kernels(model, provider) * KERNEL_US / 1e3
    zero = dict.fromkeys(ONE_OFF_MS, 0)
    pairs = [(measure(model, provider, ONE_OFF_MS), measure(model, provider, zero)) for _ in range(RUNS)]
    real, free = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    name = f"{Path(model).name} | {provider}"
    context, plan, build, load = ONE_OFF_MS.values()
    hold(f"{name} | provider", context, at("phases", "provider", "ms"), real, free)
    if provider == "cuda":
        hold(f"{name} | first call", convolutions * plan, at("phases", "first_run", "ms"), real, free)
    else:
        hold(f"{name} | first-ever session", build + load, at("first_ever", "session", "ms"), real, free)
        hold(f"{name} | session", load, at("phases", "session", "ms"), real, free)
    hold(f"{name} | warm call", upload + compute + download, at("phases", "steady", "ms"), real, [])
    for part, known in (("upload", upload), ("compute", compute), ("download", download)):
        hold(f"{name} | {part}", known, at("copies", f"{part}_ms"), real, [])
    for option in ("io=device", "graph=1"):
        resident = [measure(model, f"{provider}:{option}", zero) for _ in range(RUNS)]
        hold(f"{name}:{option} | warm call", compute, at("phases", "steady", "ms"), resident, [])


def main() -> None:
    subprocess.run([ROOT / "tests/null-cuda/build", NULL_DEVICE], check=True)
    os.environ.update(NULL_CUDA_KERNEL_US=str(KERNEL_US), NULL_CUDA_BUS_GB_S=str(BUS_GB_S))
    for model in MODELS:
        for provider in ("cuda", "tensorrt"):
            compare(model, provider)
    print("\n".join(["", *rows]))
    finish()


if __name__ == "__main__":
    main()
