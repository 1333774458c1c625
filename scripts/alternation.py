#!/usr/bin/env python3
"""Shows whether taking turns changes a provider's steady median: `alternation.py PROVIDER [ARGUMENT...]`.

`gpu-check` calls it. Arguments go to epbench. Needs `cargo build --release` and an idle machine.
The two schedules cannot share a run, so the machine's drift is in every pair of runs, and a noisy
machine needs many pairs.
"""

import math
import statistics
import sys

from common import check, finish, run

LIMIT = math.log(1.05)
# The numbers of pairs at which to look, and Student's t for 99% on one side: five looks share a 5% risk.
LOOKS = {8: 3.00, 16: 2.60, 32: 2.45, 64: 2.39, 128: 2.36}


def log_ratio(provider: str, arguments: list[str], alternating_first: bool) -> float:
    medians = {}
    for schedule in sorted(("alternating", "sequential"), reverse=not alternating_first):
        record = run("--ep", f"cpu,{provider}", "--rounds", 2, "--schedule", schedule, *arguments)
        medians[schedule] = record["candidates"][1]["phases"]["steady"]["ms"]
    return math.log(medians["alternating"] / medians["sequential"])


def compare(provider: str, arguments: list[str]) -> None:
    """Passes only once the whole interval is within the limit."""
    logs: list[float] = []
    for pairs, t in LOOKS.items():
        logs += [log_ratio(provider, arguments, pair % 2 == 0) for pair in range(len(logs), pairs)]
        centre, spread = statistics.mean(logs), statistics.stdev(logs)
        margin = t * spread / math.sqrt(pairs)
        ratio, low, high = (math.exp(value) for value in (centre, centre - margin, centre + margin))
        found = f"{ratio:.3f} of uninterrupted ones ({low:.3f}-{high:.3f}; {pairs} pairs, which spread by {spread:.1%})"
        within, beyond = abs(centre) + margin < LIMIT, abs(centre) - margin > LIMIT
        if within or beyond:
            break
        print(f"      so far {found}", flush=True)
    doubt = "" if within or beyond else ". This machine is too noisy to tell"
    check(within, f"alternated medians are within 5%: {found}{doubt}")


if __name__ == "__main__":
    compare(sys.argv[1], sys.argv[2:])
    finish()
