#!/usr/bin/env python3
"""Shows that the real CUDA 12 provider accepts every option that epbench can give it.

Needs a machine with no NVIDIA driver, `cargo build --release`, and 2 GB of downloads. The provider
checks its options before it looks for a GPU, so an accepted one gets as far as the missing driver.
"""

import re

from common import ROOT, check, epbench, finish, run, why_not


def reason(option: str) -> str:
    record = run(ROOT / "tests/data/models/conv.onnx", "--ep", f"cuda:{option}", "--cuda", 12, accept=(3,))
    candidate = record["candidates"][0]
    check(
        candidate["runtime"]["version"] is not None, f"{option}: ONNX Runtime {candidate['runtime']['version']} loads"
    )
    return why_not(candidate)


def main() -> None:
    epbench("setup", "cuda", "--cuda", 12)
    entry = re.findall(r"pub static CUDA.*?};", (ROOT / "src/provider/mod.rs").read_text(), re.DOTALL)[0]
    knobs = re.findall(r'"(\w+=\w+)"', entry)
    shorthands = [f"{short}=1" for short in re.findall(r'\("(\w+)", "\w+"\)', entry)]
    check(len(knobs) > 4 and len(shorthands) > 1, "the provider's entry lists its options")
    for option in [*knobs, *shorthands, "device_id=0"]:
        said = reason(option)
        check(said.startswith("no NVIDIA driver found;"), f"  {said}")
    said = reason("use_tf33=1")
    check("refused an option" in said, f"  {said}")
    finish()


if __name__ == "__main__":
    main()
