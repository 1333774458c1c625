name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  # Every lint and every test, with the null device and Wine. No test is left out here.
  linux:
    runs-on: ubuntu-latest
    container:
      image: rust:1.95-bookworm
      # The tests of the loader's cache make a user namespace.
      options: --privileged
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  # The C# that `tune` prints, against the NuGet package. This job has not been run yet.
  csharp:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: "8"
      - run: dotnet new classlib --framework net8.0 --output listings
      - run: dotnet add listings package Microsoft.ML.OnnxRuntime
      - run: awk -v folder=listings -f .ci/csharp-listings.awk src/tune/code/snapshots/*.snap
      - run: dotnet build listings

  # The wheel and the archive for each system. Windows and macOS run the tests that their own tools allow.
  native:
    strategy:
      fail-fast: false
      matrix:
        include:
          # A program needs the glibc that it was built with, and this has 2.35.
          - { os: ubuntu-latest, name: linux-x86_64, container: "ubuntu:22.04" }
          - { os: windows-latest, name: windows-x86_64 }
          - { os: macos-latest, name: macos-aarch64 }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    # The other systems are released even if macOS fails.
    continue-on-error: ${{ matrix.name == 'macos-aarch64' }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - name: Give the container a compiler and Python
        if: matrix.container
        run: |
          apt-get update
          DEBIAN_FRONTEND=noninteractive apt-get install -y build-essential curl git python3.11-venv
          python3.11 -m venv /opt/python
          echo /opt/python/bin >>"$GITHUB_PATH"
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        if: ${{ !matrix.container }}
        with:
          python-version: "3.12"
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: "1.95"
          components: clippy
      - name: Lint and test
        if: runner.os != 'Linux'
        run: |
          cargo clippy --locked --all-targets -- -D warnings
          cargo test --locked
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Make the wheel and the archive
        run: |
          pip install maturin
          python scripts/pack.py
      - name: Check that the program needs no Visual C++ runtime
        if: runner.os == 'Windows'
        run: |
          pip install pefile
          python -c "import pefile, sys; names = [entry.dll.lower() for entry in pefile.PE('target/release/epbench.exe').DIRECTORY_ENTRY_IMPORT]; sys.exit(any(b'vcruntime' in name or b'msvcp' in name for name in names))"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist/

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [linux, csharp, native]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft
        env:
          GH_TOKEN: ${{ github.token }}
