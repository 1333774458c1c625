# Sourced by `build`: makes the libraries for Windows, with MinGW.

mingw=x86_64-w64-mingw32
flags+=(-static -s)

# A line for each function that the providers import from NVIDIA: the library, then the function.
if [ ! -f imports ]; then
    $mingw-objdump -p "$capi"/onnxruntime_providers_{cuda,tensorrt}.dll |
        awk '/DLL Name:/ { dll = $3; next } /^$/ { dll = "" } dll ~ /^(cu|nv)/ && !/vma:/ { print dll, $3 }' |
        sort -u >partial
    mv partial imports
fi

# The whole device is in the driver's library, which a machine has even when it has no CUDA.
$mingw-gcc "${flags[@]}" -o lib/nvcuda.dll "${device[@]}"
exported() { $mingw-objdump -p "$1" | awk '/^\t\[ *[0-9]+\] [A-Za-z_0-9]+$/ { print $NF }' | sort; }
awk '/^cu/ { print $2 }' imports | sort -u | comm -23 - <(exported lib/nvcuda.dll) | functions_that_succeed '' >rest.c
$mingw-gcc "${flags[@]}" -o lib/nvcuda.dll "${device[@]}" rest.c

# Makes a library that passes each function that it reads on to another library.
forwarding() {
    { echo EXPORTS; awk -v to="$2" '{ print $1 " = " to "." $1 }'; } >forward.def
    $mingw-gcc "${flags[@]}" -o "lib/$1" forward.def "${@:3}"
    rm forward.def
}
imported_from() { awk -v dll="$1" '$1 == dll { print $2 }' imports; }
for name in $(awk '/^cu/ && !/^cudnn/ { print $1 }' imports | sort -u); do
    imported_from "$name" | forwarding "$name" nvcuda
done
exported lib/nvcuda.dll | grep '^nvml' | forwarding nvml.dll nvcuda

$mingw-gcc "${flags[@]}" -o lib/cudnn64_9.dll "$here/cudnn.c" lib/nvcuda.dll
exported lib/cudnn64_9.dll >own
imported_from cudnn64_9.dll | sort | comm -23 - own |
    forwarding cudnn64_9.dll nvcuda "$here/cudnn.c" lib/nvcuda.dll -Wl,--export-all-symbols
rm own
$mingw-gcc "${flags[@]}" -o lib/cudnn_graph64_9.dll "$here/cudnn_graph.c"
$mingw-gcc "${flags[@]}" -o lib/cudnn_engines_precompiled64_9.dll "$here/cudnn_engines.c" lib/{cudnn_graph64_9,nvcuda}.dll

$mingw-g++ "${flags[@]}" -std=c++17 -o lib/nvinfer_10.dll "$here/tensorrt.cc" lib/nvcuda.dll
imported_from nvonnxparser_10.dll | forwarding nvonnxparser_10.dll nvinfer_10
forwarding nvinfer_builder_resource_10.dll nvinfer_10 <<<getInferLibVersion
