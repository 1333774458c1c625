#!/usr/bin/env python3
"""Holds the causes of a start against the null device's known costs, under three sets of them: a table of
docs/reference/figures.md. Each cause must be within 10%, and 90% of each start attributed.

Needs Linux, an idle machine and `cargo build --release`; it builds the device.
"""

import os
import subprocess

from common import NULL_DEVICE, ON_NULL_DEVICE, ROOT, Json, check, finish, run

CONVOLUTIONS = 26
# The context, loading cuDNN, one convolution's plan, building an engine and loading one.
COSTS = [(200, 150, 15, 3000, 100), (60, 500, 2, 1200, 250), (700, 2000, 40, 2000, 600)]
VARIABLES = ["NULL_CUDA_CONTEXT_MS", "NULL_CUDNN_LOAD_MS", "NULL_CUDA_PLAN_MS", "NULL_TRT_BUILD_MS", "NULL_TRT_LOAD_MS"]
UNCACHED = "tensorrt:trt_engine_cache_enable=0"


def total(candidate: Json, cause: str) -> float:
    return float(sum(part["ms"] for part in candidate["anatomy"] if part["cause"] == cause))


def main() -> None:
    subprocess.run([ROOT / "tests/null-cuda/build", NULL_DEVICE], check=True)
    for costs in COSTS:
        os.environ.update(zip(VARIABLES, map(str, costs), strict=True))
        context, cudnn, plan, build, load = costs
        # An engine that has been built is then loaded, and the provider's log shows no line between the two.
        own = {
            "cuda": {"loading cuDNN": cudnn, "Conv": CONVOLUTIONS * plan},
            "tensorrt": {"loading the engine": load},
            UNCACHED: {"building the engine": build + load},
        }
        record = run(*(f"--ep={spec}" for spec in own), "--rounds", 5, "--tolerance", "1e30", *ON_NULL_DEVICE)
        for candidate in record["candidates"]:
            name, start = candidate["name"], candidate["phases"]["first_result"]["ms"]
            for cause, known in {"device context": context, **own[name]}.items():
                error = total(candidate, cause) / known - 1
                check(abs(error) <= 0.1, f"{name}: {cause}, known {known} ms, is {error:+.1%}")
            unexplained = total(candidate, "unexplained") / start
            check(unexplained <= 0.1, f"{name}: {unexplained:.1%} of {start:.0f} ms is unexplained")
    finish()


if __name__ == "__main__":
    main()
