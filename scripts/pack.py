#!/usr/bin/env python3
"""Makes what a release holds, in dist/: the wheel, and the archive for people with no Python.

With --windows EXE it makes only the Windows archive of that program, from Linux.
Needs cargo, micromamba, pip and maturin.
"""

import argparse
import json
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
# The name that src/runtime/shipped.rs looks for.
FILES = "epbench-files"
# That of src/runtime/pins.tsv.
PYTHON = "3.12"
CONDA_PLATFORMS = {
    "linux-x86_64": "linux-64",
    "linux-aarch64": "linux-aarch64",
    "windows-x86_64": "win-64",
    "macos-aarch64": "osx-arm64",
}
# They come with conda-forge's Python, and pip needs none of them.
UNUSED_PACKAGES = re.compile(
    "tk|ncurses|readline|ld_impl.*|libsqlite|icu|libnsl|libxcrypt|libgomp|_openmp_mutex|tzdata|setuptools|wheel"
)
UNUSED_FOLDERS = {"include", "share", "man", "__pycache__", "idlelib", "tkinter", "ensurepip", "test", "Tools", "libs"}
UNUSED_ENDINGS = {".pdb", ".a", ".lib", ".pc"}
START_HERE = """epbench says why ONNX Runtime is slow or a provider does not load, and what makes it faster.

Unpack all of this archive: epbench needs the folder beside it.
Then give epbench a model, your program's folder or an error log. On Windows, drop one on epbench.exe.

    epbench model.onnx
    epbench tune -- YOUR_COMMAND
    epbench --help

Put this folder on PATH, or in PowerShell and on Linux write ./epbench for epbench.
The licences are in epbench-files/licences.
"""


def this_host() -> str:
    system = {"Linux": "linux", "Windows": "windows", "Darwin": "macos"}[platform.system()]
    return f"{system}-{'aarch64' if platform.machine().lower() in ('arm64', 'aarch64') else 'x86_64'}"


def run(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def write_crate_licences() -> None:
    """Those of the crates that are built into epbench. Equal texts stand once."""
    tree = run("cargo", "tree", "--locked", "--edges=normal", "--target=all", "--prefix=none", "--format={p}")
    used = {tuple(line.split()[:2]) for line in tree.splitlines()}
    crates_by_text: dict[str, list[str]] = {}
    for crate in json.loads(run("cargo", "metadata", "--locked", "--format-version=1"))["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in used:
            found = sorted(Path(crate["manifest_path"]).parent.rglob("*"))
            files = [file for file in found if file.name.upper().startswith(("LICEN", "COPYING", "NOTICE"))]
            texts = [file.read_text("utf-8", "replace") for file in files if file.is_file()]
            for text in texts or [f"Under {crate['license']}, by {', '.join(crate['authors']) or 'its authors'}."]:
                crates_by_text.setdefault(text.strip(), []).append(f"{crate['name']} {crate['version']}")
    parts = [f"{'=' * 80}\n{', '.join(crates)}\n\n{text}\n\n" for text, crates in crates_by_text.items()]
    (ROOT / "LICENSE-THIRD-PARTY").write_text("".join(parts), "utf-8")


def add_runtime(files: Path, host: str) -> None:
    """The newest pinned one, as epbench itself would fetch it."""
    pins = [line.split("\t") for line in (ROOT / "src/runtime/pins.tsv").read_text().splitlines()]
    name, version, _, tag, _, hashes = [pin for pin in pins if pin[0] == "onnxruntime" and pin[2] == host][-1]
    folder, wanted = files / f"{name}-{version}-{host}", files / "requirements.txt"
    wanted.write_text(f"{name}=={version} --hash=sha256:{hashes.split()[0]}\n")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", "--only-binary=:all:"]
    run(*pip, "--require-hashes", "--python-version", PYTHON, "--platform", tag, "--target", folder, "-r", wanted)
    wanted.unlink()
    (files / "licences/onnxruntime").mkdir()
    for licence in ("LICENSE", "ThirdPartyNotices.txt"):
        shutil.copy(folder / "onnxruntime" / licence, files / "licences/onnxruntime")


def conda_packages(prefix: Path) -> Iterator[dict[str, Any]]:
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_bytes())
        if not UNUSED_PACKAGES.fullmatch(package["name"]):
            yield package


def add_python(files: Path, host: str) -> None:
    """With pip, which fetches every other runtime by the user's own settings. uv would need a Python too."""
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch) / "python"
        # Paths that are built into its libraries must not lead to a folder that anybody may write.
        place = ["--platform", CONDA_PLATFORMS[host], "--relocate-prefix", f"/opt/{FILES}/python"]
        run("micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", *place, f"python={PYTHON}", "pip")
        for package in conda_packages(prefix):
            for name in package["files"]:
                copy_from_conda(prefix, Path(name), files / "python", host)
            licences = files / "licences" / package["name"]
            texts = Path(package["extracted_package_dir"]) / "info/licenses"
            shutil.copytree(texts, licences) if texts.is_dir() else licences.mkdir()
            about = f"{package['name']} {package['version']}, from conda-forge, is under {package['license']}.\n"
            (licences / "about.txt").write_text(about)


def copy_from_conda(prefix: Path, name: Path, to: Path, host: str) -> None:
    source = prefix / name
    if UNUSED_FOLDERS.intersection(name.parts) or name.suffix in UNUSED_ENDINGS or not source.is_file():
        return
    # Python works without it, and under Wine it crashes.
    if name.name == "_wmi.pyd":
        return
    # Installed from Linux, pip lands where Linux has it.
    if host.startswith("windows") and "site-packages" in name.parts:
        name = Path("Lib", *name.parts[name.parts.index("site-packages") :])
    (to / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, to / name, follow_symlinks=False)


def make_archive(program: Path, host: str, out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / f"epbench-{host}"
        (folder / FILES / "licences/epbench").mkdir(parents=True)
        shutil.copy(program, folder)
        (folder / "README.txt").write_text(START_HERE)
        for licence in ROOT.glob("LICENSE-*"):
            shutil.copy(licence, folder / FILES / "licences/epbench")
        add_runtime(folder / FILES, host)
        add_python(folder / FILES, host)
        kind = "zip" if host.startswith("windows") else "gztar"
        print(shutil.make_archive(str(out / folder.name), kind, scratch, folder.name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist")
    parser.add_argument("--windows", type=Path, metavar="EXE")
    arguments = parser.parse_args()
    out = arguments.out.resolve()
    write_crate_licences()
    if arguments.windows:
        make_archive(arguments.windows, "windows-x86_64", out)
        return
    run("maturin", "build", "--release", "--out", out)
    built = Path(json.loads(run("cargo", "metadata", "--no-deps", "--format-version=1"))["target_directory"])
    make_archive(built / "release" / ("epbench.exe" if sys.platform == "win32" else "epbench"), this_host(), out)


if __name__ == "__main__":
    main()
