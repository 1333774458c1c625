# Sourced by `build`: makes the libraries for Linux.

provider=$capi/libonnxruntime_providers_cuda.so

# The functions that the provider imports, and those of cuDNN and the driver that it looks up by name.
if [ ! -f rest.c ] || [ "$here/build" -nt rest.c ]; then
    {
        nm -D --undefined-only "$provider" | awk '{ sub(/@.*/, "", $2); print $2 }' | grep -E '^_*cu'
        strings "$provider" | grep -E '^cu(dnn)?[A-Z]\w+$'
    } | functions_that_succeed '__attribute__((weak))' >partial.c
    mv partial.c rest.c
fi

flags+=(-fPIC)
beside=(-Llib -Wl,-rpath,'$ORIGIN',--no-as-needed)
# Its calls to itself must not reach a real CUDA runtime that a plugin brings.
gcc "${flags[@]}" -Wl,-Bsymbolic-functions -o lib/libnullcuda.so "${device[@]}" "$here/rtx.c" rest.c
g++ "${flags[@]}" -std=c++17 -o lib/libnulltensorrt.so "$here/tensorrt.cc" "${beside[@]}" -lnullcuda

# Each library that is asked for has the right name and version. Most are empty, and only lead to one of those two.
library() {
    echo "${1//-/_} { global: *; };" >version
    gcc "${flags[@]}" -o "lib/$1" -Wl,-soname,"$1",--version-script=version "${beside[@]}" "${@:2}"
    rm version
}
for name in $(readelf -d "$provider" | grep -oE 'lib(cu|nvrtc)\w*\.so\.[0-9]+') libcuda.so.1 libnvidia-ml.so.1; do
    library "$name" -lnullcuda
done
library libcudnn.so.9 "$here/cudnn.c" -lnullcuda
library libcudnn_graph.so.9 "$here/cudnn_graph.c"
library libcudnn_engines_precompiled.so.9 "$here/cudnn_engines.c" -l:libcudnn_graph.so.9 -lnullcuda
for name in libnvinfer.so.10 libnvonnxparser.so.10 libnvinfer_builder_resource.so.10.16.1; do
    library "$name" -lnulltensorrt
done
