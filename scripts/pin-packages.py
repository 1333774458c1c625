#!/usr/bin/env python3
"""Print src/runtime/pins.tsv: the size and SHA-256 of every package that epbench fetches.

Needs `uv`. To add a release, list it below and redirect the output over that file.
"""

import re
import subprocess
import tomllib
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
# The native libraries are the same for every Python, so one Python's wheels serve all users.
WHEEL = re.compile(r"-(?:cp312-cp312|py3-none|py2\.py3-none)-([^-]+)\.whl$")
HOSTS: dict[str, str] = {
    "linux-x86_64": r"manylinux.*x86_64",
    "linux-aarch64": r"manylinux.*aarch64",
    "windows-x86_64": r"win_amd64",
    "windows-aarch64": r"win_arm64",
    "macos-x86_64": r"macosx.*(x86_64|universal2)",
    "macos-aarch64": r"macosx.*(arm64|universal2)",
}


def locked(name: str, version: str) -> dict[str, Any]:
    """What the index says of one release."""
    flags = "-q - --no-deps --universal --python-version 3.12 --format pylock.toml"
    done = subprocess.run(
        ["uv", "pip", "compile", *flags.split()],
        input=f"{name}=={version}",
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    package: dict[str, Any] = tomllib.loads(done.stdout)["packages"][0]
    return package


def main() -> None:
    print("# Made by scripts/pin-packages.py. name, version, host, wheel tag, bytes, SHA-256")
    for name, versions in PACKAGES.items():
        for version in versions.split():
            package = locked(name, version)
            for host, pattern in HOSTS.items():
                files = [
                    (tag[1].split(".")[0], wheel)
                    for wheel in package.get("wheels", [])
                    if (tag := WHEEL.search(wheel["url"])) and re.match(pattern, tag[1])
                ]
                if name.startswith("tensorrt") and host in ("linux-x86_64", "windows-x86_64"):
                    files = [("source", package["sdist"])]
                for platform, file in files[:1]:
                    digest = file["hashes"]["sha256"]
                    print(name, version, host, platform, file["size"], digest, sep="\t")


if __name__ == "__main__":
    main()
