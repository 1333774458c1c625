//! What a library's file name says about it.

use crate::text::pattern;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Family {
    Runtime,
    Cuda,
    Cudnn,
    TensorRt,
    TensorRtRtx,
    Rocm,
    Zlib,
    Driver,
    VisualCpp,
    /// glibc, libstdc++ and their kin.
    LinuxRuntime,
    /// Part of Windows or of a display driver.
    Windows,
    /// The interpreter, which is loaded before any extension.
    Python,
    Other,
}

impl Family {
    pub fn from_name(name: &str) -> Self {
        let families = [
            (Self::Runtime, pattern!(r"(?i)^(lib)?onnxruntime")),
            (Self::Driver, pattern!(r"(?i)^(nvcuda\.dll|nvml\.dll|libcuda\.so|libnvidia-)")),
            (Self::Cudnn, pattern!(r"(?i)^(lib)?cudnn")),
            (Self::Cuda, pattern!(r"(?i)^(lib)?(cudart|cublas|cufft|curand|cusparse|cusolver|nvrtc|nvjitlink)")),
            (Self::TensorRt, pattern!(r"(?i)^(lib)?(nvinfer|nvonnxparser)")),
            (Self::TensorRtRtx, pattern!(r"(?i)^(lib)?tensorrt_(rtx|onnxparser_rtx|plugins|shim)")),
            (Self::Rocm, pattern!(r"(?i)^(lib)?(migraphx|amdhip64|hipblas|rocblas|miopen)")),
            (Self::Zlib, pattern!(r"(?i)^zlibwapi\.dll")),
            (Self::VisualCpp, pattern!(r"(?i)^(msvcp|msvcr|vcruntime|concrt|vcomp)1\d\d")),
            (Self::LinuxRuntime, pattern!(r"^(ld-linux|lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+|atomic|gomp)\.so)")),
            (Self::Python, pattern!(r"(?i)^(lib)?python3")),
            (
                Self::Windows,
                pattern!(
                    r"(?ix)^(api-ms-.* | ext-ms-.* | advapi32 | bcrypt | bcryptprimitives | cabinet | cfgmgr32 | combase
                    | comctl32 | comdlg32 | crypt32 | d3d9 | d3d11 | d3d12 | d3dcompiler_47 | dbghelp | directml | dwmapi
                    | dxcore | dxgi | gdi32 | imagehlp | imm32 | iphlpapi | kernel32 | kernelbase | mscoree | msvcrt | mswsock
                    | ncrypt | netapi32 | normaliz | ntdll | ole32 | oleaut32 | opencl | opengl32 | pdh | powrprof | propsys
                    | psapi | rpcrt4 | sechost | secur32 | setupapi | shcore | shell32 | shlwapi | ucrtbase | user32 | userenv
                    | uxtheme | version | vulkan-1 | winhttp | wininet | winmm | wintrust | wldap32 | ws2_32 | wsock32
                    | wtsapi32)\.dll$"
                ),
            ),
        ];
        families.into_iter().find(|(_, names)| names.is_match(name)).map_or(Self::Other, |(family, _)| family)
    }

    /// Installed with the system, so that a folder from another machine does not hold it.
    pub fn is_systems(self) -> bool {
        matches!(self, Self::Driver | Self::VisualCpp | Self::LinuxRuntime | Self::Windows)
    }

    pub fn is_nvidias(self) -> bool {
        matches!(self, Self::Cuda | Self::Cudnn | Self::TensorRt | Self::TensorRtRtx)
    }
}

/// The name without its version: `cublas64_11.dll` and `cublas64_12.dll` share one.
pub fn unversioned(name: &str) -> String {
    pattern!(r"(?:_\d+)*(\.dll)$|(\.so)[.\d]*$").replace(&name.to_lowercase(), "$1$2").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn majors_of_one_library_share_a_name() {
        let same = |a, b| unversioned(a) == unversioned(b);
        assert!(same("cublasLt64_11.dll", "CUBLASLT64_12.DLL") && same("nvinfer.dll", "nvinfer_10.dll"));
        assert!(same("libcudnn.so.8", "libcudnn.so.9.1.0") && same("nvrtc64_112_0.dll", "nvrtc64_120_0.dll"));
        assert!(!same("cublas64_11.dll", "cublasLt64_11.dll") && !same("libcudnn.so.8", "cudnn64_8.dll"));
    }
}
