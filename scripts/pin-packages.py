#!/usr/bin/env python3
"""Print src/runtime/pins.tsv: the size and SHA-256 of every package that epbench fetches.

Needs `uv`. To add a release, list it below and redirect the output over that file.
"""

import re
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

PACKAGES: dict[str, str] = {
    "onnxruntime": "1.19.0 1.19.2 1.20.0 1.20.1 1.21.0 1.21.1 1.22.0 1.22.1 1.23.0 1.23.1 "
    "1.23.2 1.24.1 1.24.2 1.24.3 1.24.4 1.25.0 1.25.1 1.26.0 1.27.0 1.28.0 1.29.0 1.30.0 "
    "1.31.0 1.31.1 1.32.0",
    "onnxruntime-gpu": "1.19.0 1.19.2 1.20.0 1.20.2 1.21.0 1.21.1 1.22.0 1.23.0 1.23.2 1.24.1 "
    "1.24.4 1.25.0 1.25.1 1.26.0 1.27.0 1.28.0 1.29.0 1.30.0 1.31.0 1.31.1 1.32.0",
    "onnxruntime-openvino": "1.21.0 1.22.0 1.23.0 1.24.1",
    "onnxruntime-directml": "1.24.4",
    "onnxruntime-migraphx": "1.27.1",
    "onnxruntime-ep-webgpu": "0.4.0",
    "onnxruntime-ep-nv-tensorrt-rtx-cu12": "0.5.0",
    "onnxruntime-ep-nv-tensorrt-rtx-cu13": "0.5.0",
    "onnxruntime-qnn": "2.7.0",
    "openvino": "2025.0.0 2025.1.0 2025.3.0 2025.4.1",
    "nvidia-cuda-runtime-cu11": "11.8.89",
    "nvidia-cuda-nvrtc-cu11": "11.8.89",
    "nvidia-cublas-cu11": "11.11.3.6",
    "nvidia-cufft-cu11": "10.9.0.58",
    "nvidia-curand-cu11": "10.3.0.86",
    "nvidia-cudnn-cu11": "8.9.5.29 8.9.6.50 9.10.2.21",
    "nvidia-cuda-runtime-cu12": "12.9.79",
    "nvidia-cuda-nvrtc-cu12": "12.9.86",
    "nvidia-cublas-cu12": "12.9.1.4",
    "nvidia-cufft-cu12": "11.4.1.4",
    "nvidia-curand-cu12": "10.3.10.19",
    "nvidia-nvjitlink-cu12": "12.9.86",
    "nvidia-cudnn-cu12": "8.9.7.29 9.10.2.21",
    "nvidia-cuda-runtime": "13.5.76",
    "nvidia-cuda-nvrtc": "13.5.79",
    "nvidia-cublas": "13.11.0.59",
    "nvidia-cufft": "12.5.0.65",
    "nvidia-curand": "10.4.5.76",
    "nvidia-nvjitlink": "13.5.79",
    "nvidia-cudnn-cu13": "9.29.0.40",
    "tensorrt-cu12-libs": "10.16.1.11",
    "tensorrt-cu13-libs": "10.16.1.11",
}
# The native libraries are the same for every Python, so one Python's wheels serve all but a program that imports them.
PYTHON = 12
OTHER_PYTHONS = [minor for minor in range(8, 20) if minor != PYTHON]
HOSTS: dict[str, str] = {
    "linux-x86_64": r"manylinux.*x86_64",
    "linux-aarch64": r"manylinux.*aarch64",
    "windows-x86_64": r"win_amd64",
    "windows-aarch64": r"win_arm64",
    "macos-x86_64": r"macosx.*(x86_64|universal2)",
    "macos-aarch64": r"macosx.*(arm64|universal2)",
}


def locked(name: str, version: str, python: int) -> dict[str, Any]:
    """What the index says of one release, for that Python and later ones. Empty if it is not for that Python."""
    flags = f"-q - --no-deps --universal --python-version 3.{python} --format pylock.toml"
    done = subprocess.run(
        ["uv", "pip", "compile", *flags.split()],
        input=f"{name}=={version}",
        capture_output=True,
        text=True,
        check=python == PYTHON,
    )
    if "No solution found" in done.stderr:
        return {}
    package: dict[str, Any] = tomllib.loads(done.stdout)["packages"][0]
    return package


def wheel_for(package: dict[str, Any], python: int, host: str) -> tuple[str, dict[str, Any]] | None:
    """Its platform tag, and the wheel."""
    for wheel in package.get("wheels", []):
        tag = re.search(rf"-(?:cp3{python}-cp3{python}m?|py3-none|py2\.py3-none)-([^-]+)\.whl$", wheel["url"])
        if tag and re.match(HOSTS[host], tag[1]):
            return tag[1].split(".")[0], wheel
    return None


def rows(release: tuple[str, str]) -> list[str]:
    """One for each host that the release is made for."""
    name, version = release
    is_a_runtime = re.fullmatch(r"onnxruntime(-gpu|-openvino|-directml|-migraphx)?", name)
    package = locked(name, version, PYTHON)
    # The answer for the oldest Python that a release takes has the wheels of all the later ones.
    answers = (locked(name, version, python) for python in range(OTHER_PYTHONS[0], PYTHON) if is_a_runtime)
    for_all = next(filter(None, answers), package)
    lines = []
    for host in HOSTS:
        found = wheel_for(package, PYTHON, host)
        if name.startswith("tensorrt") and host in ("linux-x86_64", "windows-x86_64"):
            found = ("source", package["sdist"])
        if found is None:
            continue
        platform, file = found
        hashes = [file["hashes"]["sha256"]]
        for python in OTHER_PYTHONS if is_a_runtime else []:
            if other := wheel_for(for_all, python, host):
                hashes.append(f"{python}:{other[1]['hashes']['sha256']}")
        lines.append("\t".join([name, version, host, platform, str(file["size"]), " ".join(hashes)]))
    return lines


def main() -> None:
    print(
        "# Made by scripts/pin-packages.py. name, version, host, wheel tag, bytes, SHA-256 and those of other Pythons"
    )
    releases = [(name, version) for name, versions in PACKAGES.items() for version in versions.split()]
    with ThreadPoolExecutor(6) as pool:
        for lines in pool.map(rows, releases):
            print(*lines, sep="\n")


if __name__ == "__main__":
    main()
