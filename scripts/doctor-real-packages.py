#!/usr/bin/env python3
"""Runs the doctor and `setup --for` on Microsoft's and NVIDIA's real packages.

Needs Linux, `cargo build --release`, pip, about 5 GB of downloads and 12 GB of disk.
"""

import json
import os
import re
import subprocess
import time
from pathlib import Path

from common import EPBENCH, WORK, Json, check, epbench, finish, install

# The release, the Python that it has wheels for, and the CUDA and cuDNN that it is built for.
WINDOWS = [("1.13.1", "3.10", 11, 8), ("1.17.1", "3.10", 11, 8), ("1.20.2", "3.10", 12, 9), ("1.32.0", "3.12", 13, 9)]


def doctor(*arguments: object) -> Json:
    diagnosis: Json = json.loads(epbench("doctor", *arguments, "--json", accept=(0, 1)))
    return diagnosis


def errors(diagnosis: Json, code: str) -> list[Json]:
    return [found for found in diagnosis["findings"] if found["severity"] == "error" and found["code"] == code]


def bare(folder: Path, version: str, cuda: int, cudnn: int) -> None:
    diagnosis = doctor(folder)
    runtime, missing = diagnosis["runtimes"][0], [found["subject"] for found in errors(diagnosis, "missing-library")]
    needs = (runtime["needs"]["cuda"], runtime["needs"]["cudnn"])
    check(
        runtime["version"] == version and needs == (cuda, cudnn), f"{folder.name} is built for CUDA and cuDNN {needs}"
    )
    check(all(any(part in name for name in missing) for part in ("cublas", "cudnn")), f"  and misses {missing}")


def fixed_by_setup(folder: Path) -> Path:
    printed = epbench("setup", "cuda", "--for", folder)
    libraries = Path(re.findall(r"The libraries are in (.*)", printed)[0]).expanduser()
    left = [found["message"] for found in doctor(folder, "--lib-dir", libraries)["findings"] if is_about_files(found)]
    check(not left, f"after setup --for, {folder.name} has no error in its files {left or ''}")
    return libraries


def is_about_files(finding: Json) -> bool:
    return bool(finding["severity"] == "error" and finding["code"] != "driver")


def mixed_cudnn(application: Path, libraries: Path) -> None:
    old = install(WORK / "cudnn-9.1", "nvidia-cudnn-cu12==9.1.0.70") / "nvidia/cudnn/bin"
    new = install(WORK / "cudnn-9.6", "nvidia-cudnn-cu12==9.6.0.74") / "nvidia/cudnn/bin"
    stray = WORK / "stray"
    stray.mkdir(exist_ok=True)
    if not (stray / "cudnn_graph64_9.dll").exists():
        os.link(new / "cudnn_graph64_9.dll", stray / "cudnn_graph64_9.dll")
    diagnosis = doctor(application, "--lib-dir", stray, "--lib-dir", old, "--lib-dir", libraries)
    said = [found["message"] for found in errors(diagnosis, "missing-symbol") if "cudnn_cnn64_9" in found["subject"]]
    check(
        any("cudnn_graph64_9.dll" in text and "and 4 more" in text for text in said), "cuDNN 9.1 lacks 7 symbols in 9.6"
    )
    check(bool(errors(diagnosis, "mixed-versions")), "  and the cause is given as mixed releases")


def cost(application: Path, libraries: Path) -> None:
    size = sum(file.stat().st_size for folder in (application, libraries) for file in folder.rglob("*"))
    begun = time.monotonic()
    command = [EPBENCH, "doctor", str(application), "--lib-dir", str(libraries), "--no-probe"]
    usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)[2]
    seconds, megabytes = time.monotonic() - begun, usage.ru_maxrss / 1e3
    check(seconds < 2 and megabytes < 200, f"{size / 1e9:.1f} GB examined in {seconds:.2f} s and {megabytes:.0f} MB")


def main() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    for version, python, cuda, cudnn in WINDOWS:
        bare(install(WORK / f"windows-{version}", f"onnxruntime-gpu=={version}", python=python), version, cuda, cudnn)
    fixed_by_setup(WORK / "windows-1.17.1")
    mixed_cudnn(WORK / "windows-1.20.2", fixed_by_setup(WORK / "windows-1.20.2"))
    newest = install(WORK / "linux-1.32.0", "onnxruntime-gpu==1.32.0", platform="manylinux_2_28_x86_64", python="3.12")
    bare(newest, "1.32.0", 13, 9)
    fixed_by_setup(newest)
    linux = install(WORK / "linux-1.26.0", "onnxruntime-gpu==1.26.0", platform="manylinux_2_28_x86_64", python="3.12")
    bare(linux, "1.26.0", 12, 9)
    cost(linux, fixed_by_setup(linux))
    finish()


if __name__ == "__main__":
    main()
