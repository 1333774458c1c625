name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-22.04, name: linux-x86_64, binary: epbench }
          - { os: windows-latest, name: windows-x86_64, binary: epbench.exe }
          - { os: macos-latest, name: macos-aarch64, binary: epbench }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --component clippy,rustfmt && rustup default 1.95
      - run: cargo fmt --check
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: cargo test --locked
      - run: cargo build --locked --release
      - name: Check that the program needs no Visual C++ runtime
        if: runner.os == 'Windows'
        run: |
          pip install pefile
          python -c "import pefile, sys; names = [entry.dll.lower() for entry in pefile.PE('target/release/epbench.exe').DIRECTORY_ENTRY_IMPORT]; sys.exit(any(b'vcruntime' in name or b'msvcp' in name for name in names))"
      - name: Pack
        run: |
          mkdir dist
          if [ "$RUNNER_OS" = Windows ]; then
            cp target/release/epbench.exe dist/
          else
            tar -czf "dist/epbench-${{ matrix.name }}.tar.gz" -C target/release "${{ matrix.binary }}"
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist/

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: test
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
