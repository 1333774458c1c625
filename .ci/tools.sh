# Sourced from the repository's root: installs the tools for every test, and sets their variables.

TOOLS="$PWD/target/tools"
WINDOWS=x86_64-pc-windows-gnu

debian=(build-essential chromium g++-mingw-w64-x86-64 libpython3-dev libvulkan1 python3-pip python3-venv
    wine wine64 wine64-preloader)
command -v npm >/dev/null || debian+=(npm)
.ci/debian "${debian[@]}"

# Debian's software Vulkan device is too old for the WebGPU provider, and OpenVINO's wheel lacks its IR front end.
if [ ! -x "$TOOLS/conda/bin/actionlint" ] || [ ! -e "$TOOLS/conda/lib/libpugixml.so.1" ]; then
    conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "install micromamba first: it fetches Mesa, actionlint, Rust's sources and a part of OpenVINO from conda-forge" >&2
        return 1
    }
    "$conda" create -y -q -p "$TOOLS/conda" -c conda-forge mesa-lavapipe=26.2.3 actionlint=1.7.12 \
        libopenvino-ir-frontend=2025.4.1 "rust-src=$(rustc --version | cut -d' ' -f2)" >/dev/null
fi

if [ ! -x "$TOOLS/python/bin/mypy" ]; then
    python3 -m venv "$TOOLS/python"
    "$TOOLS/python/bin/pip" install -q --disable-pip-version-check \
        ruff==0.17.8 mypy==2.5.0 numpy==2.4.6 onnx==1.24.0 pillow==13.0.0 uv==0.14.0
fi

# Its install script would download the CUDA provider.
if [ ! -d "$TOOLS/node/node_modules/onnxruntime-node" ]; then
    npm install --silent --ignore-scripts --prefix "$TOOLS/node" onnxruntime-node@1.31.1
fi

tests/null-cuda/build "$TOOLS/null-cuda"
tests/windows/build "$TOOLS/windows"

export EPBENCH_TEST_NULL_CUDA="$TOOLS/null-cuda" EPBENCH_TEST_WINDOWS="$TOOLS/windows"
export EPBENCH_TEST_OPENVINO_IR="$TOOLS/conda/lib" EPBENCH_TEST_QNN=1 EPBENCH_TEST_NODE="$TOOLS/node/node_modules"
export PATH="$PATH:$TOOLS/python/bin:$TOOLS/conda/bin"
export VK_ICD_FILENAMES="$TOOLS/conda/share/vulkan/icd.d/lvp_icd.x86_64.json"

# Runs a cargo command for Windows. Without that target's standard library, it is built from source.
# It has a target folder of its own, or the two builds would keep redoing each other's macros.
for_windows() {
    if [ -d "$(rustc --print target-libdir --target $WINDOWS)" ]; then
        cargo "$1" --locked --target $WINDOWS --target-dir target/windows "${@:2}"
    else
        RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT="$TOOLS/conda/lib/rustlib/src/rust/library" \
            cargo "$1" --locked -Zbuild-std --target $WINDOWS --target-dir target/windows "${@:2}"
    fi
}
