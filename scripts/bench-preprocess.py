#!/usr/bin/env python3
"""Times a 1920x1080 JPEG to a classifier's input in epbench, and in Pillow with torchvision, in turns.

Needs `cargo build --release` and `pip install pillow torchvision`.
"""

import statistics
import time

from common import ROOT, WORK, check, finish, run
from PIL import Image
from torchvision import transforms

STEPS = transforms.Compose([transforms.Resize(224), transforms.CenterCrop(224), transforms.ToTensor()])
PHOTO = WORK / "1080p.jpg"


def pillow() -> float:
    times = []
    for _ in range(20):
        begun = time.perf_counter()
        STEPS(Image.open(PHOTO).convert("RGB"))
        times.append(1e3 * (time.perf_counter() - begun))
    return statistics.median(times)


def ours() -> float:
    phases = run("--ep", "cpu", "--image", PHOTO, "--rounds", 3)["candidates"][0]["phases"]
    return float(phases["decode"]["ms"] + phases["preprocess"]["ms"])


def main() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    Image.open(ROOT / "tests/data/rocket.jpg").resize((1920, 1080), Image.Resampling.LANCZOS).save(PHOTO, quality=90)
    pairs = [(pillow(), ours()) for _ in range(7)]
    theirs, own = (statistics.median(times) for times in zip(*pairs, strict=True))
    ratio = statistics.median(first / second for first, second in pairs)
    check(ratio >= 2, f"Pillow {theirs:.1f} ms, epbench {own:.1f} ms: {ratio:.2f}x as fast")
    finish()


if __name__ == "__main__":
    main()
