"""What the scripts share: running epbench, installing packages, and reporting checks."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
EPBENCH = os.environ.get("EPBENCH", str(ROOT / "target" / "release" / "epbench"))
WORK = Path(os.environ.get("EPBENCH_WORK", ROOT / "target" / "scripts"))
NULL_DEVICE = ROOT / "target/tools/null-cuda"
ON_NULL_DEVICE = ("--runtime", NULL_DEVICE / "runtime", "--lib-dir", NULL_DEVICE / "lib")
Json = dict[str, Any]
# A program that reads five pages with RapidOCR.
OCR = """from PIL import Image, ImageDraw, ImageFont
from rapidocr_onnxruntime import RapidOCR
page = Image.new("RGB", (900, 700), "white")
for line in range(14):
    text = "The quick brown fox jumps over the lazy dog"[: 15 + 2 * line]
    ImageDraw.Draw(page).text((30, 20 + 46 * line), text, "black", ImageFont.load_default(30))
reader = RapidOCR()
for _ in range(5):
    print([text for _, text, _ in reader(page)[0]])
"""

checked: list[str] = []


def epbench(*arguments: object, accept: tuple[int, ...] = (0,)) -> str:
    """Runs the release binary (or $EPBENCH), and gives what it printed."""
    command = [EPBENCH, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if done.returncode not in accept:
        sys.exit(f"{' '.join(command)} exited with {done.returncode}:\n{done.stderr}{done.stdout[:2000]}")
    return done.stdout


def run(*arguments: object, out: Path | None = None, accept: tuple[int, ...] = (0,)) -> Json:
    """One comparison's record. Its files are kept only if `out` is given."""
    with tempfile.TemporaryDirectory() as scratch:
        record: Json = json.loads(epbench("run", *arguments, "--json", "--out", out or scratch, accept=accept))
    return record


def why_not(candidate: Json) -> str:
    """Why a candidate was not measured. It is empty if it was."""
    failure = candidate["failure"] or {}
    return "; ".join(failure[part] for part in ("cause", "fix") if failure.get(part))


def install(folder: Path, *packages: str, platform: str = "win_amd64", python: str = "3.10") -> Path:
    """Unpacks wheels of any platform into `folder`, unless that has been done."""
    if not folder.is_dir():
        staging = folder.with_name(folder.name + ".partial")
        options = ["--quiet", "--no-deps", "--no-compile", "--upgrade", "--only-binary=:all:"]
        target = ["--platform", platform, "--python-version", python, "--target", str(staging)]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, *target, *packages], check=True)
        staging.rename(folder)
    return folder


def check(holds: bool, claim: str) -> None:
    checked.append(f"{'ok  ' if holds else 'FAIL'}  {claim}")
    print(checked[-1], flush=True)


def finish() -> None:
    failures = sum(line.startswith("FAIL") for line in checked)
    sys.exit(f"{failures} failed" if failures else 0)
