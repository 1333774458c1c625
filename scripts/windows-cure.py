#!/usr/bin/env python3
"""Cures error 126 under Wine as the doctor says, with the real pip and NVIDIA's real libraries.

Those cannot compute on the null device, so it ends where the provider has loaded and asks for the card.
Needs `source .ci/tools.sh`, `for_windows build --all-targets`, 1.6 GB of downloads and 5 GB of disk.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from common import ROOT, check, finish

MACHINE = ROOT / "target/tools/windows"
EXE = ROOT / "target/windows/x86_64-pc-windows-gnu/debug/epbench.exe"
WINE = {"WINEPREFIX": str(MACHINE / "prefix"), "WINEDEBUG": "-all", "USER": "José", "LC_ALL": "C.UTF-8"}
SCRIPT = "import onnxruntime; onnxruntime.InferenceSession('model.onnx', providers=['CUDAExecutionProvider'])"
# By the folder that the doctor is given.
PROGRAMS = {"app": r"dotnet\dotnet\dotnet.exe app\Classify.dll model.onnx cuda", "python": f'python -c "{SCRIPT}"'}


def install(folder: Path) -> None:
    def link(part: str, name: str) -> None:
        shutil.copytree(MACHINE / part, folder / name, copy_function=os.link, dirs_exist_ok=True)

    for part, name in [("dotnet", "dotnet"), ("classify", "app"), ("python", "python")]:
        link(part, name)
    link("device/runtime/onnxruntime/capi", "app/runtimes/win-x64/native")
    (folder / "app/runtimes/win-x64/native/onnxruntime_pybind11_state.pyd").unlink()
    for part in ("packages", "device/runtime"):
        link(part, "python/Lib/site-packages")
    shutil.copy(EXE, folder / "python")


def typed(folder: Path, *lines: str) -> str:
    """All that these lines print in a new cmd.exe window."""
    start = ["@echo off", r"set PATH=%CD%\python;%PATH%", r"set EPBENCH_CACHE=%CD%\cache"]
    (folder / "typed.bat").write_text("\n".join([*start, *lines, ""]), newline="\r\n")
    environment = os.environ | WINE | {"WINEDLLOVERRIDES": "winedbg.exe="}
    done = subprocess.run(
        ["wine", "cmd", "/c", "typed.bat"], cwd=folder, env=environment, input=b"", capture_output=True
    )
    return (done.stdout + done.stderr).replace(b"\0", b"").decode(errors="replace")


def line_to_type(printed: str, start: str) -> str:
    return next(line.strip() for line in printed.splitlines() if line.strip().startswith(start))


def cure(folder: Path, name: str, program: str) -> None:
    check("Error 126" in typed(folder, program), f"{name} fails with error 126")
    fetch = line_to_type(typed(folder, f"epbench doctor {name}"), "epbench setup ")
    path = line_to_type(typed(folder, fetch), "set ")
    after = typed(folder, path, program)
    reached = re.search(r"CUDA failure \d+: [^;]*", after)
    check(
        bool(reached) and "Error 126" not in after,
        f"  then CUDA's own runtime answers: {reached[0] if reached else after}",
    )
    typed(folder, path, f"epbench doctor {name} --no-probe --json >diagnosis.json")
    findings = json.loads((folder / "diagnosis.json").read_bytes())["findings"]
    errors = [finding["message"] for finding in findings if finding["severity"] == "error"]
    check(not errors, f"  and the doctor finds no error in the files {errors or ''}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="My Programs ", dir=MACHINE / "prefix/drive_c/users/José") as scratch:
        install(Path(scratch))
        typed(Path(scratch), "epbench model yolov8n-cls --out model.onnx")
        for name, program in PROGRAMS.items():
            cure(Path(scratch), name, program)
    finish()
