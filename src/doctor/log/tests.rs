use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Codes, subject and message. The samples in tests/data/logs are checked through the command.
const FORMS: &[(&str, &str, &str)] = &[
    (
        "missing-library",
        "cublasLt64_12.dll",
        concat!(
            r#"FAIL : Error loading "C:\a b\onnxruntime_providers_cuda.dll" which depends on "#,
            r#""cublasLt64_12.dll" which is missing. (Error 126: "Das angegebene Modul wurde nicht gefunden.")"#
        ),
    ),
    (
        "missing-library",
        "onnxruntime_providers_cuda.dll",
        r#"LoadLibrary failed with error 126 "找不到指定的模块。" when trying to load "D:\x\onnxruntime_providers_cuda.dll""#,
    ),
    (
        "missing-library",
        "onnxruntime_providers_cuda.dll",
        concat!(
            r#"{"error": "LoadLibrary failed with error 126 \"\" when trying to load "#,
            r#"\"C:\\x\\onnxruntime_providers_cuda.dll\""}"#
        ),
    ),
    (
        "missing-symbol",
        "onnxruntime_providers_cuda.dll",
        r#"LoadLibrary failed with error 127 "" when trying to load "C:\x\onnxruntime_providers_cuda.dll""#,
    ),
    (
        "missing-symbol",
        "onnxruntime_providers_cuda.dll",
        concat!(
            r#"Error loading "C:\x\onnxruntime_providers_cuda.dll". (Error 127: "La procédure spécifiée est "#,
            r#"introuvable.")"#
        ),
    ),
    ("wrong-architecture", "cudnn_cnn_infer64_8.dll", "Could not load library cudnn_cnn_infer64_8.dll. Error code 193"),
    (
        "missing-symbol",
        "cudnn_cnn64_9.dll",
        concat!(
            r#"OSError: [WinError 127] The specified procedure could not be found. Error loading "#,
            r#""C:\v\torch\lib\cudnn_cnn64_9.dll" or one of its dependencies."#
        ),
    ),
    (
        "missing-library",
        "onnxruntime",
        "System.DllNotFoundException: Unable to load DLL 'onnxruntime' or one of its dependencies: The specified \
         module could not be found. (0x8007007E)",
    ),
    (
        "wrong-architecture",
        "",
        "System.BadImageFormatException: An attempt was made to load a program with an incorrect format. (0x8007000B)",
    ),
    (
        "provider-not-built",
        "",
        "System.EntryPointNotFoundException: Unable to find an entry point named \
         'OrtSessionOptionsAppendExecutionProvider_CUDA' in DLL 'onnxruntime'.",
    ),
    (
        "missing-library",
        "onnxruntime.dll",
        r"java.lang.UnsatisfiedLinkError: C:\Temp\onnxruntime-java1\onnxruntime.dll: Can't find dependent libraries",
    ),
    (
        "system-runtime",
        "",
        "ImportError: DLL load failed while importing onnxruntime_pybind11_state: A dynamic link library (DLL) \
         initialization routine failed.",
    ),
    (
        "missing-library",
        "onnxruntime_pybind11_state",
        "ImportError: DLL load failed while importing onnxruntime_pybind11_state: Не найден указанный модуль.",
    ),
    (
        "missing-library",
        "onnxruntime_binding.node",
        "Error: The specified module could not be found.\r\n\\\\?\\C:\\app\\win32\\x64\\onnxruntime_binding.node",
    ),
    (
        "missing-library",
        "libcudnn.so.9",
        "Failed to load library libonnxruntime_providers_cuda.so with error: libcudnn.so.9: Kann die \
         Shared-Object-Datei nicht öffnen\nFailed to create CUDAExecutionProvider. Require cuDNN 9.*",
    ),
    (
        "missing-library",
        "libcudnn_graph.so.9.1.0",
        "Unable to load any of {libcudnn_graph.so.9.1.0, libcudnn_graph.so.9}\nInvalid handle. Cannot load symbol \
         cudnnCreate",
    ),
    ("driver", "libcuda.so.1", "with error: libcuda.so.1: cannot open shared object file: No such file or directory"),
    (
        "system-runtime",
        "libstdc++.so.6",
        "ImportError: /usr/lib/libstdc++.so.6: version `GLIBCXX_3.4.29' not found (required by x.so)",
    ),
    (
        "missing-symbol",
        "libcudnn_cnn_infer.so.8",
        "Could not load library libcudnn_cnn_infer.so.8. Error: /opt/libcudnn_cnn_infer.so.8: undefined symbol: \
         _ZN5cudnn3ops, version libcudnn_ops_infer.so.8",
    ),
    ("mixed-versions", "", "CUDNN failure 1002: CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH"),
    ("driver", "", "CUDA failure 100: no CUDA-capable device is detected ; GPU=-1"),
    (
        "shadowed-runtime",
        "",
        "The given version [17] is not supported, only version 1 to 10 is supported in this build.",
    ),
    (
        "shadowed-runtime",
        "",
        "ort 2.0.0-rc.9 is not compatible with the ONNX Runtime binary found at `onnxruntime.dll`",
    ),
    ("cpu-fallback", "", "Falling back to ['CPUExecutionProvider'] and retrying."),
    (
        "unrecognised",
        "",
        r#"LoadLibrary failed with error 5 "" when trying to load "C:\x\onnxruntime_providers_cuda.dll""#,
    ),
    ("unrecognised", "", "Loaded cudnn64_9.dll. Using CUDAExecutionProvider; 126 images, error 0.035"),
];

fn summary(bytes: &[u8]) -> (String, String) {
    let findings = explain(bytes);
    (findings.iter().map(|finding| finding.code.name()).collect::<Vec<_>>().join(","), findings[0].subject.clone())
}

#[test]
fn each_kind_is_known_in_its_other_forms() {
    for (codes, subject, text) in FORMS {
        assert_eq!(summary(text.as_bytes()), ((*codes).to_owned(), (*subject).to_owned()), "{text}");
    }
}

#[test]
fn a_folder_keeps_its_spaces_in_the_command() {
    let text = r#"LoadLibrary failed with error 126 "" when trying to load "C:\Program Files\My App\onnxruntime_providers_cuda.dll""#;
    let spaced: String = text.chars().flat_map(|c| [c, ' ']).collect();
    for form in [text, &spaced] {
        assert!(recognise(form, None)[0].fix.contains(r#""C:\Program Files\My App""#), "{form}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(126), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_bytes_get_an_answer(bytes in prop::collection::vec(any::<u8>(), 0..2000)) {
        prop_assert_eq!(summary(&bytes).0, "unrecognised");
    }

    #[test]
    fn the_way_it_was_pasted_changes_nothing(
        (codes, subject, text) in prop::sample::select(FORMS),
        noise in "([0-9 :.]{0,60} INFO frame done\n){0,80}",
        (spaced, coloured, utf16, width) in (any::<bool>(), any::<bool>(), any::<bool>(), 20..400usize),
    ) {
        let chars: Vec<char> = text.chars().collect();
        let mut text = chars.chunks(width).map(|line| line.iter().collect::<String>()).collect::<Vec<_>>().join("\r\n");
        if coloured {
            text = format!("\x1b[1;31m{text}\x1b[m");
        }
        if spaced {
            text = text.chars().flat_map(|c| [c, ' ']).collect();
        }
        let log = format!("{noise}{text}\n[{noise}");
        let bytes = if utf16 { "\u{feff}".encode_utf16().chain(log.encode_utf16()).flat_map(u16::to_le_bytes).collect() } else { log.into_bytes() };
        prop_assert_eq!(summary(&bytes), (codes.to_owned(), subject.to_owned()));
    }
}
